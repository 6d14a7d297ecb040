"""Noticing a photo that was given twice, even if the copy was resized, recompressed or turned."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from jigcell.geometry.curves import Curve, as_curve, as_points, signed_area
from jigcell.vision.detect import Photo

SAME_OUTLINE = 0.008
"""Copies' outlines lie within this share of a piece's size of each other, on average."""


def find_repeats(photos: Sequence[Photo]) -> dict[int, int]:
    """For each photo whose pieces lie exactly as in an earlier one, that one's index."""
    used = [index for index, photo in enumerate(photos) if photo.sightings]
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
                if _apart(rings[later] * turn, rings[earlier]) < SAME_OUTLINE * sizes[earlier]:
                    repeats[used[later]] = used[earlier]
                    break
    return repeats


def _rings(photo: Photo) -> Curve:
    """The pieces' outlines about the photo's centre, in diagonals."""
    frame = complex(*photo.size_px)
    return (as_curve(np.array([s.outline_px for s in photo.sightings])) - (frame - 1 - 1j) / 2) / abs(frame)


def _apart(one: Curve, other: Curve) -> float:
    return float(np.mean(KDTree(as_points(other.ravel())).query(as_points(one.ravel()[::8]))[0]))
