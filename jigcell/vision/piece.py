"""A piece as the matcher sees it: an outline cut into four sides."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Points

MAX_PIECES = 20_000
"""The most pieces in one job: twice the largest that is benchmarked."""


class SideKind(IntEnum):
    BLANK = -1
    FLAT = 0
    TAB = 1


SideKinds = tuple[SideKind, SideKind, SideKind, SideKind]


@dataclass(frozen=True, eq=False)
class Piece:
    """Lengths are in one unit for all pieces: pixels for photos, and millimetres in the robot cell."""

    outline: Points
    """Evenly spaced, not closed, with positive signed area: clockwise when y points down."""
    corners: tuple[int, int, int, int]
    """Ascending indices into the outline. Side k runs from corner k to corner k + 1."""
    kinds: SideKinds
    colours: NDArray[np.float32] | None = None
    """CIELAB (L from 0 to 100) just inside each outline point."""

    def side_indices(self, side: int) -> NDArray[np.intp]:
        """The outline indices of a side, both corners included."""
        count = len(self.outline)
        start, end = self.corners[side % 4], self.corners[(side + 1) % 4]
        return (start + np.arange((end - start) % count + 1)) % count

    def side(self, side: int) -> Points:
        return self.outline[self.side_indices(side)]
