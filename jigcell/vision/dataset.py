"""From the paths a user gives to one list of pieces, each once and all at one scale."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from jigcell.config.errors import InputError
from jigcell.vision.detect import MOST_PIECES, Detection, Photo, Reason
from jigcell.vision.files import Page, list_pages
from jigcell.vision.listing import Warn
from jigcell.vision.positions import merge_views, read_positions
from jigcell.vision.repeats import find_repeats
from jigcell.vision.workers import examine_all


@dataclass(frozen=True, eq=False)
class Detections:
    photos: list[Photo]
    repeats: list[tuple[str, str]]
    """The name of each photo that was left out as a copy, and of the photo it copies."""
    files: Sequence[Path] = ()
    """The files that were read."""

    @property
    def pieces(self) -> list[Detection]:
        """A piece's id is its index here."""
        return [sighting for photo in self.photos for sighting in photo.sightings]

    @property
    def photo_numbers(self) -> list[int]:
        """For each piece, the index of its photo."""
        return [number for number, photo in enumerate(self.photos) for _ in photo.sightings]


def find_pieces(
    paths: Sequence[Path],
    positions: Path | None = None,
    report: Callable[[int, int], None] = lambda done, total: None,
    warn: Warn = lambda line: None,
) -> Detections:
    """Find the pieces in photos and folders of photos. `positions` is a moving camera's CSV file.

    `warn` is given lines that name whatever is skipped.
    """
    pages = list_pages(paths, warn)
    page_paths = [page.path.with_name(page.label(page.path.name)) for page in pages]
    cameras_mm = read_positions(positions, page_paths, warn) if positions else None
    photos: list[Photo] = []
    views = 0
    report(0, len(pages))
    with closing(examine_all(pages, _names(pages))) as examined:
        for photo in examined:
            photos.append(photo)
            views += len(photo.sightings)
            _check_count(0 if positions else views)
            report(len(photos), len(pages))

    repeats = find_repeats(photos)
    for index in repeats:
        photos[index] = photos[index].without(photos[index].sightings, Reason.REPEATED)
    if cameras_mm is not None:
        photos = merge_views(photos, cameras_mm)
        _check_count(sum(len(photo.sightings) for photo in photos))
    copies = [(photos[copy].name, photos[first].name) for copy, first in sorted(repeats.items())]
    return Detections(photos, copies, [page.path for page in pages])


def _check_count(pieces: int) -> None:
    if pieces > MOST_PIECES:
        raise InputError(f"The photos hold over {MOST_PIECES:,} pieces, the limit. Solve one puzzle at a time.")


def _names(pages: list[Page]) -> list[str]:
    """The file's name alone, unless another file has it too."""
    shared = Counter(path.name for path in {page.path for page in pages})
    return [page.label(page.path.name if shared[page.path.name] == 1 else str(page.path)) for page in pages]
