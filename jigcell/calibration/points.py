"""The coordinate types at the package's border. Inside it, pixels and table points are complex numbers, x + iy."""

from typing import NamedTuple, NewType

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Pair = tuple[float, float]

PixelPoints = NewType("PixelPoints", Floats)
"""Shape (n, 2): right and down, with pixel centres at integers."""
TablePoints = NewType("TablePoints", Floats)
"""Shape (n, 2), in millimetres."""


class TablePoint(NamedTuple):
    """A point in the table's frame, which is the arm's frame corrected for scale and squareness."""

    x_mm: float
    y_mm: float


def pair(point: complex) -> Pair:
    return float(point.real), float(point.imag)


def table_point(point: complex) -> TablePoint:
    return TablePoint(*pair(point))
