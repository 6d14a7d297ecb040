"""Whether a guided run's photos show the whole box, and what else is wrong with them, in a puzzler's words."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jigcell.app.solution import Solved
from jigcell.console.wording import counted
from jigcell.options import BoxHints
from jigcell.solver import causes
from jigcell.solver.missing_lines import MissingLine
from jigcell.vision.piece import SideKind

_MAX_NAMED = 3
"""Photos named in one sentence, which must suit a phone."""
_MIN_BORDER_RATIO = 0.93
"""A whole puzzle of n pieces has at least 4√n flat sides. On whole real sets, 0.97 of that or more were seen."""
_MIN_SHARE_OF_COUNT = 0.97
"""So much of the box's count is the whole box, since counts are rounded. Assumed."""


@dataclass(frozen=True)
class Census:
    pieces: int
    corners: int
    size_known: bool
    part_of_box: bool
    """Whether so many pieces are in no photo that a piece's true neighbour may well be one of them."""
    missing: int | None
    """How many are, if that is known."""

    @property
    def warning(self) -> str | None:
        if self.missing:
            missing = f"{counted(self.missing, 'piece')} {'seems' if self.missing == 1 else 'seem'} to be missing"
            return f"{missing}: the photos show {self.pieces:,} of about {self.pieces + self.missing:,}."
        corners = f", with {self.corners} of the 4 corners" if self.corners < 4 else ""
        return f"Pieces seem to be missing: the photos show {self.pieces:,}{corners}." if self.part_of_box else None


def census_of(solved: Solved, hints: BoxHints) -> Census:
    solution, count = solved.solution, len(solved.pieces)
    flats = [piece.kinds.count(SideKind.FLAT) for piece in solved.pieces]
    corners, room = flats.count(2), len(solution.holes) - len(solution.strays)
    roomy = room > causes.MAX_MISSING_SHARE * count
    if solution.complete or _is_size_known(solved, corners, roomy):
        return Census(count, corners, True, roomy, max(room, 0))
    if expected := math.prod(hints.size) if hints.size else hints.pieces:
        short = count < _MIN_SHARE_OF_COUNT * expected
        return Census(count, corners, False, short or corners < 3, expected - count if short else None)
    explained = any(isinstance(c, causes.PartOfPuzzle | MissingLine | causes.FewPiecesFit) for c in solved.causes)
    short_border = sum(flats) < _MIN_BORDER_RATIO * 4 * math.sqrt(count) or corners < 3
    return Census(count, corners, False, explained or roomy or short_border, None)


def _is_size_known(solved: Solved, corners: int, roomy: bool) -> bool:
    """Whether the layouts are believable, and either have whole frames, or three corners each and few holes."""
    layouts = solved.solution.layouts
    if not layouts or len(solved.credible) < len(layouts) or any(isinstance(c, MissingLine) for c in solved.causes):
        return False
    open_frame = any(
        row in (0, layouts[puzzle].rows - 1) or col in (0, layouts[puzzle].cols - 1)
        for puzzle, row, col in solved.solution.holes
    )
    return not open_frame or (corners >= 3 * len(layouts) and not roomy)


def page_warnings(solved: Solved, census: Census) -> Iterator[str]:
    if census.warning:
        whole = (
            " If none is, type the count that is printed on the box."
            if census.corners > 2 and not census.missing
            else ""
        )
        built = "" if any(piece.built for piece in solved.pieces) else ", and of any part that is built"
        yield f"{census.warning} Add photos of the other loose pieces{built}.{whole}"
    for cause in solved.causes:
        if is_credible(cause, solved, census) and (words := _in_words(cause, solved)):
            yield words


def is_credible(cause: causes.Cause, solved: Solved, census: Census) -> bool:
    """A piece whose neighbours are missing matches nothing, however good its photo is and whichever way up it lies."""
    if isinstance(cause, causes.NoTabs | causes.NoGrid):  # The seams within a built part are drawn straight.
        return not any(piece.built for piece in solved.pieces)
    by_chance = causes.PartOfPuzzle | causes.PoorOutlines | causes.MirroredPieces | causes.ForeignPieces
    return not (census.part_of_box and isinstance(cause, by_chance))


def _in_words(cause: causes.Cause, solved: Solved) -> str | None:
    match cause:
        case causes.RepeatedPieces(pairs):
            where = _photos_of([piece for pair in pairs for piece in pair], solved)
            return f"The same pieces seem to be in two photos ({where}). If so, they will be left over at the end."
        case causes.MirroredPhotos(photos):
            names = ", ".join(solved.detections.photos[number].name for number in photos[:_MAX_NAMED])
            return f"The pieces in {names} are mirrored, compared with the rest. Photograph them again, face up."
        case causes.MirroredPieces(pieces):
            return (
                f"A piece in {_photos_of(pieces, solved)} seems to lie face down. Turn it over, and add a photo of it."
            )
        case causes.ForeignPieces(pieces):
            return f"A piece in {_photos_of(pieces, solved)} may be from another puzzle."
        case causes.PoorOutlines():
            return "These pieces are hard to tell apart, so expect more tries. Sharper photos, or the lid, would help."
        case causes.NoGrid() | causes.NoTabs():
            return "The guide needs pieces that have tabs, and that are cut in rows and columns. These seem not to be."
    return None


def _photos_of(pieces: Sequence[int], solved: Solved) -> str:
    seen = solved.detections.pieces
    names = list(dict.fromkeys(seen[piece].image for piece in pieces))
    return ", ".join(names[:_MAX_NAMED]) + (" and others" if len(names) > _MAX_NAMED else "")
