"""From the paths that a user gives to one list of pieces, in which each piece appears once."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from jigcell.config.errors import InputError
from jigcell.geometry.curves import Curve, as_curve, as_points, signed_area
from jigcell.vision.detect import Detection, Photo, Reason
from jigcell.vision.files import Warn, list_pages
from jigcell.vision.multiview import merge_views
from jigcell.vision.piece import MAX_PIECES
from jigcell.vision.positions_file import read_positions
from jigcell.vision.repeats import RepeatedView, merge_repeats
from jigcell.vision.workers import detect_in_pages

MAX_COPY_DISTANCE = 0.008
"""The mean distance between a photo's outlines and its copy's, in piece sizes. Assumed."""


@dataclass(frozen=True, eq=False)
class Detections:
    photos: list[Photo]
    repeats: list[tuple[str, str]]
    """The name of each photo that was left out as a copy, and of the photo it copies."""
    files: Sequence[Path] = ()
    """The files that were read."""
    merged: Sequence[RepeatedView] = ()
    """The views that were left out because another photo shows the same piece. Not those of a moving camera."""

    @property
    def pieces(self) -> list[Detection]:
        """A piece's id is its index here."""
        return [detection for photo in self.photos for detection in photo.detections]

    @property
    def photo_numbers(self) -> list[int]:
        """For each piece, the index of its photo."""
        return [number for number, photo in enumerate(self.photos) for _ in photo.detections]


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
    name_counts = Counter(path.name for path in {page.path for page in pages})
    # Results may be read on another system, so a path in them has forward slashes.
    names = [page.label(page.path.name if name_counts[page.path.name] == 1 else page.path.as_posix()) for page in pages]
    photos: list[Photo] = []
    views = 0
    report(0, len(pages))
    with closing(detect_in_pages(pages, names)) as detected:
        for photo in detected:
            photos.append(photo)
            views += len(photo.detections)
            _check_count(0 if positions else views)
            report(len(photos), len(pages))

    repeats = _find_repeats(photos)
    for index in repeats:
        photos[index] = photos[index].without(photos[index].detections, Reason.REPEATED)
    merged: list[RepeatedView] = []
    if cameras_mm is None:
        photos, merged = merge_repeats(photos)
    else:
        photos = merge_views(photos, cameras_mm)
        _check_count(sum(len(photo.detections) for photo in photos))
    copies = [(photos[copy].name, photos[first].name) for copy, first in sorted(repeats.items())]
    return Detections(photos, copies, [page.path for page in pages], merged)


def _check_count(pieces: int) -> None:
    if pieces > MAX_PIECES:
        raise InputError(f"The photos hold over {MAX_PIECES:,} pieces, the limit. Solve one puzzle at a time.")


def _find_repeats(photos: Sequence[Photo]) -> dict[int, int]:
    """Map each photo that copies an earlier one, even resized, recompressed or turned, to that one's index."""
    used = [index for index, photo in enumerate(photos) if photo.detections]
    if len(used) < 2:
        return {}
    rings = [_rings(photos[index]) for index in used]
    centres = np.array([ring.mean() for ring in rings])
    sizes = np.array([np.sqrt(signed_area(as_points(ring[0]))) for ring in rings])
    # The second moment turns twice as fast as the photo, and tells apart single pieces that are all centred.
    moments = np.array([(ring**2).mean() for ring in rings])
    spreads = np.array([[ring.std(), len(ring)] for ring in rings])

    def signatures(turn: complex) -> np.ndarray:
        return np.hstack([as_points(centres * turn), as_points(4 * moments * turn**2), spreads])

    tree = KDTree(signatures(1))
    repeats: dict[int, int] = {}
    for turn in (1, 1j, -1, -1j):
        for later, alike in enumerate(tree.query_ball_point(signatures(turn), 0.003)):
            for earlier in sorted(k for k in alike if k < later and used[later] not in repeats):
                outlines, turned = as_points(rings[earlier].ravel()), as_points(rings[later].ravel()[::8] * turn)
                if np.mean(KDTree(outlines).query(turned)[0]) < MAX_COPY_DISTANCE * sizes[earlier]:
                    repeats[used[later]] = used[earlier]
                    break
    return repeats


def _rings(photo: Photo) -> Curve:
    """The pieces' outlines relative to the photo's centre, in units of its diagonal."""
    diagonal = complex(*photo.size_px)
    return (as_curve(np.array([s.outline_px for s in photo.detections])) - (diagonal - 1 - 1j) / 2) / abs(diagonal)
