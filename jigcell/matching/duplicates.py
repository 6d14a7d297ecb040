"""Finds pieces that were photographed twice."""

import numpy as np
from scipy.spatial import KDTree

from jigcell.geometry.curves import as_points, unit
from jigcell.matching.matches import Matches
from jigcell.matching.sides import Ids

SAMPLE_STEP = 8
"""Every eighth sample of a side is compared: 16 a side, enough to follow a tab."""
MAX_DISTANCE = 4.0
"""Two views of a piece differ by at most this multiple of a true join's RMS gap. Uncertain corners add to it."""
MAX_SHARE_OF_RIVAL = 0.5
"""Two views must also be at least twice as alike as either is to any third piece, since dies repeat their shapes."""


def find_duplicates(matches: Matches, photos: Ids, suspects: Ids) -> list[tuple[int, int]]:
    """Pairs of pieces in different photos that have the same outline. At least one of each pair is a suspect."""
    sides = matches.sides
    if len(matches.pieces) < 2:
        return []
    outlines = (sides.points[:, :-1:SAMPLE_STEP] + sides.centres[:, None]).reshape(len(matches.pieces), 4, -1)
    # Each outline is listed four times, starting from each corner, and turned to match a circle that starts there.
    rings = np.stack([np.roll(outlines, -k, axis=1) for k in range(4)], axis=1).reshape(len(sides), -1)
    rings -= rings.mean(axis=1, keepdims=True)
    length = rings.shape[1]
    rings *= unit(rings @ np.exp(-2j * np.pi * np.arange(length) / length)).conj()[:, None]
    shapes = as_points(rings).reshape(len(rings), -1) / np.sqrt(length)

    # A piece's own four listings may all come before the two nearest other pieces.
    distances, nearest = map(np.asarray, KDTree(shapes).query(shapes[4 * suspects], 6))
    pairs = set()
    for piece, apart, others in zip(suspects.tolist(), distances, nearest // 4, strict=True):
        apart, others = apart[others != piece], others[others != piece]
        rival = apart[others != others[0]].min(initial=np.inf)
        alike = apart[0] < min(MAX_DISTANCE * matches.noise, MAX_SHARE_OF_RIVAL * rival)
        if alike and photos[others[0]] != photos[piece]:
            pairs.add((min(piece, int(others[0])), max(piece, int(others[0]))))
    return sorted(pairs)
