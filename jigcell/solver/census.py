"""What the pieces' shapes say about a box before any two are joined: how it was cut, and whether it is all there."""

import math
from dataclasses import dataclass

import numpy as np

from jigcell.matching import Matches

MIN_PIECES = 12
"""Fewer pieces say too little about their box."""
MIN_TAB_ANGLE_RAD = 1.0
"""A tab's flank is steeper than this to its side's chord. Real cuts had medians of 1.8 to 2.1, and waves up to 0.6."""
MAX_UNEQUAL = 0.22
"""The log ratio of a piece's opposite sides. Real grids had medians of up to 0.14, and other cuts from 0.32."""
MAX_BEND_RAD = 0.7
"""How far a piece's most bent side turns between its ends. Grids had medians up to 0.52, and other cuts from 0.79."""
WHOLE_BORDER_RANGE = (0.8, 1.25)
"""The `border_ratio` of one whole puzzle, allowing for a few misjudged sides and for sides of 4 to 1. Assumed."""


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
    """Whether three quarters of the sides have neither a tab nor a blank."""
    sides = matches.sides.points
    if len(matches.pieces) < MIN_PIECES:
        return False
    ends = sides.shape[1] // 10  # Corners are rounded, and so steep too.
    headings = np.angle(np.diff(sides[:, ends:-ends:4]) / (sides[:, -1:] - sides[:, :1]))
    return bool(np.percentile(np.abs(headings).max(axis=1), 75) < MIN_TAB_ANGLE_RAD)


def lacks_corners(matches: Matches) -> bool:
    """Whether the typical piece is no parallelogram with tabs: its opposite sides differ, or a side turns a corner."""
    sides = matches.sides.points.reshape(len(matches.pieces), 4, -1)
    chords = np.abs(sides[..., -1] - sides[..., 0])
    unequal = np.abs(np.log(chords[:, :2] / chords[:, 2:])).max(axis=1)
    near, far = sides.shape[-1] // 40, sides.shape[-1] // 7
    bends = np.angle((sides[..., -1 - near] - sides[..., -1 - far]) / (sides[..., far] - sides[..., near])).max(axis=1)
    return len(sides) >= MIN_PIECES and bool(np.median(unequal) > MAX_UNEQUAL or np.median(bends) > MAX_BEND_RAD)
