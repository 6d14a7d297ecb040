"""What the pieces' shapes say about a box before any two are joined: how it was cut, and whether it is all there."""

import math
from dataclasses import dataclass

import numpy as np

from jigcell.matching import Matches
from jigcell.vision.piece import corner_cost

MIN_PIECES = 12
"""Fewer pieces say too little about their box."""
MIN_TAB_ANGLE_RAD = 1.0
"""A tab's flank is steeper than this to its side's chord. Real cuts had medians of 1.8 to 2.1, and waves up to 0.6."""
MAX_GRID_CORNER_COST = 4.0
"""The median `corner_cost` of real grids was up to 3.4, and that of irregular cuts from 4.8."""
WHOLE_BORDER_RANGE = (0.8, 1.25)
"""The `border_ratio` of one whole puzzle, allowing for a few misjudged sides and for sides of 4 to 1. Assumed."""
_MAX_SAMPLED = 200


@dataclass(frozen=True)
class BorderCensus:
    corners: int
    border_ratio: float
    """The count of flat sides over 4√n, which is what a square puzzle of n pieces has."""

    @property
    def like_one_puzzle(self) -> bool:
        return WHOLE_BORDER_RANGE[0] <= self.border_ratio <= WHOLE_BORDER_RANGE[1] and 3 <= self.corners <= 5

    @property
    def like_a_part(self) -> bool:
        return self.border_ratio < WHOLE_BORDER_RANGE[0] and self.corners < 4


def border_census(matches: Matches, spoiled: frozenset[int], lost: int) -> BorderCensus:
    """A `spoiled` outline may hide a flat side, so such pieces are taken to have their share, as are `lost` ones."""
    flat = matches.table.flat.reshape(-1, 4)
    clear = np.delete(flat, list(spoiled), axis=0)
    flat_sides = max(flat.sum(), clear.sum() * len(flat) / max(len(clear), 1))
    corners = int((flat & np.roll(flat, 1, axis=1)).any(axis=1).sum())
    return BorderCensus(corners, float(flat_sides / len(flat) * math.sqrt(len(flat) + lost) / 4))


def lacks_tabs(matches: Matches) -> bool:
    sides = matches.sides.points[~matches.table.flat]
    if len(matches.pieces) < MIN_PIECES or not len(sides):
        return False
    ends = sides.shape[1] // 10  # Corners are rounded, and so steep too.
    headings = np.angle(np.diff(sides[:, ends:-ends:4]) / (sides[:, -1:] - sides[:, :1]))
    return bool(np.median(np.abs(headings).max(axis=1)) < MIN_TAB_ANGLE_RAD)


def lacks_corners(matches: Matches) -> bool:
    """Whether most pieces have no four corners like those of a grid."""
    sample = matches.pieces[:: 1 + len(matches.pieces) // _MAX_SAMPLED]
    return len(sample) >= MIN_PIECES and bool(np.median([corner_cost(p) for p in sample]) > MAX_GRID_CORNER_COST)
