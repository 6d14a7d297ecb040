"""What the user gives from the puzzle's box: a photo of its lid, and its size and count."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jigcell.app.frontend import Frontend
from jigcell.app.options import BoxOptions, rows_and_cols
from jigcell.config.errors import InputError
from jigcell.console.assets import read_portrait
from jigcell.events import RunStarted
from jigcell.geometry.curves import as_points
from jigcell.lid import MAX_LID_PIECES, PieceImage, Place, count_sure, places_on_lid, read_lid
from jigcell.matching import Matches
from jigcell.options import MIN_BOX_PIECES, NO_HINTS, BoxHints
from jigcell.outputs import LID_COPY
from jigcell.perception import PieceInventory
from jigcell.perception.mosaic import portrait_outline
from jigcell.vision.piece import MAX_PIECES
from jigcell.vision.raster import Image


@dataclass(frozen=True, eq=False)
class Lid:
    path: Path
    image: Image


@dataclass(frozen=True)
class Box:
    lid: Lid | None = None
    hints: BoxHints = NO_HINTS

    @property
    def input_files(self) -> list[Path]:
        return [self.lid.path] if self.lid else []

    def recorded_in(self, start: RunStarted) -> RunStarted:
        """A run's first event, with what a resume needs of the box."""
        given = {"lid": self.lid and self.lid.path.name, "box_size": self.hints.size, "box_pieces": self.hints.pieces}
        return start.model_copy(update={name: value for name, value in given.items() if value})


NO_BOX = Box()


def read_box(options: BoxOptions) -> Box:
    """Check the options and read the lid. Call this before any slow work, and before anything moves."""
    size, count = None if options.size is None else rows_and_cols(options.size), options.pieces
    if size and size[0] * size[1] > MAX_PIECES:
        raise InputError(f"--size {options.size} is over {MAX_PIECES:,} pieces, the limit. Count pieces, not mm.")
    if count is not None and not MIN_BOX_PIECES <= count <= MAX_PIECES:
        raise InputError(f"--pieces {count} is out of range. Give the box's count, {MIN_BOX_PIECES} to {MAX_PIECES:,}.")
    return Box(Lid(options.lid, read_lid(options.lid)) if options.lid else None, BoxHints(size, count))


def locate_pieces(
    name: str, lid: Image, matches: Matches, images: Iterable[PieceImage | None], frontend: Frontend
) -> list[Place]:
    """The pieces' places on the lid. If there are none, the user is told that the lid is ignored."""
    if len(matches.pieces) > MAX_LID_PIECES:
        frontend.warn(f"Ignored the lid {name}: a lid is used for at most {MAX_LID_PIECES:,} pieces.")
        return []
    frontend.progress("Comparing with the lid")
    places = places_on_lid(lid, matches, images)
    if places:
        frontend.say(f"Found {count_sure(places)} of {len(matches.pieces)} pieces on the lid {name}.")
    else:
        frontend.warn(f"Ignored the lid {name}: the pieces were not found in it. Check that it shows their picture.")
    return places


def locate_inventory(
    folder: Path, start: RunStarted, frontend: Frontend, inventory: PieceInventory, matches: Matches
) -> Sequence[Place]:
    """The places of a run's pieces, from the portraits and the copy of the lid in its folder."""
    if start.lid is None:
        return []
    try:
        lid = read_lid(folder / LID_COPY)
    except InputError:
        frontend.warn(f"Ignored the lid {start.lid}: its copy, {folder / LID_COPY}, is missing or damaged.")
        return []
    # Rows run along the table's y axis, which points up unless the camera sees the table mirrored.
    return locate_pieces(
        start.lid, lid if start.mirrored else lid[::-1], matches, _portraits(folder, inventory), frontend
    )


def _portraits(folder: Path, inventory: PieceInventory) -> Iterator[PieceImage | None]:
    for piece, shape in enumerate(inventory.shapes):
        portrait = read_portrait(folder, piece)
        yield None if portrait is None else PieceImage(portrait, shape.points, as_points(portrait_outline(shape)))
