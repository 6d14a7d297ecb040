"""Pixel and table coordinates. Inside the package both are complex numbers, x + iy."""

import cmath
import math
from typing import Any, NamedTuple, NewType

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Plane = NDArray[np.complexfloating[Any, Any]]
Image = NDArray[np.uint8]
Pair = tuple[float, float]

PixelPoints = NewType("PixelPoints", Floats)
"""Shape (n, 2): right and down, with pixel centres at integers."""
TablePoints = NewType("TablePoints", Floats)
"""Shape (n, 2), in millimetres."""


class TablePoint(NamedTuple):
    """The table's frame is metric and square, and otherwise as near to the arm's as may be."""

    x_mm: float
    y_mm: float


def as_plane(points: ArrayLike) -> Plane:
    pairs = np.asarray(points, np.float64).reshape(-1, 2)
    return np.asarray(pairs[:, 0] + 1j * pairs[:, 1], np.complex128)


def as_pairs(points: Plane) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)


def pair(point: complex) -> Pair:
    return float(point.real), float(point.imag)


def table_point(point: complex) -> TablePoint:
    return TablePoint(*pair(point))


def turned(degrees: float) -> complex:
    return cmath.rect(1, math.radians(degrees))


def similarity(source: Plane, goal: Plane) -> complex:
    """The turn and scale that best take one set of points, about its middle, to the other."""
    centred = source - source.mean()
    return complex(np.vdot(centred, goal) / np.vdot(centred, centred))


def linear_fit(source: Plane, goal: Plane) -> tuple[complex, complex, complex]:
    """What the best affine map makes of the origin, of one step in x, and of one step in y."""
    origin, x_step, y_step = np.linalg.lstsq(np.column_stack([np.ones(len(source)), as_pairs(source)]), goal)[0]
    return complex(origin), complex(x_step), complex(y_step)


def spread(points: Plane) -> float:
    """How far the points stray from one line, as their standard deviation across it."""
    return float(np.sqrt(max(np.linalg.eigvalsh(np.cov(as_pairs(points).T))[0], 0))) if len(points) > 2 else 0.0
