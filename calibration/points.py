"""Pixel and table coordinates. Inside the package both are complex numbers, x + iy."""

from typing import NamedTuple, NewType

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Plane = NDArray[np.complex128]
Image = NDArray[np.uint8]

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


def table_point(point: complex) -> TablePoint:
    return TablePoint(float(point.real), float(point.imag))


def rigid_fit(source: Plane, goal: Plane) -> tuple[complex, complex]:
    """The turn and shift that bring `turn * source + shift` nearest to `goal`."""
    turn = np.exp(1j * np.angle(np.vdot(source - source.mean(), goal - goal.mean())))
    return complex(turn), complex(goal.mean() - turn * source.mean())
