"""The rigid transform, and closed-form fits to known correspondences. A rotation is a complex number of length 1."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve, as_points

Indices = NDArray[np.int_]
Flags = NDArray[np.bool_]
_Where = TypeVar("_Where", complex, Curve)


@dataclass(frozen=True)
class Pose:
    """Where a piece lies: takes its own coordinates, usually about its centroid, to the table's millimetres."""

    position: complex
    turn: complex = 1 + 0j

    def __call__(self, local: _Where) -> _Where:
        return self.position + self.turn * local

    @classmethod
    def from_json(cls, numbers: Sequence[float]) -> "Pose":
        x_mm, y_mm, turn_deg = numbers
        return cls(complex(x_mm, y_mm), rotation(turn_deg))

    def to_json(self) -> list[float]:
        """x_mm, y_mm and turn_deg, as the journal has them."""
        return [round(value, 4) for value in (self.position.real, self.position.imag, degrees(self.turn))]

    def moved(self, shift_mm: complex = 0j, turn_deg: float = 0.0, pivot: complex = 0j) -> "Pose":
        """This pose turned about `pivot`, which is in the piece's coordinates, then shifted on the table."""
        turn = self.turn * rotation(turn_deg)
        return Pose(self(pivot) - turn * pivot + shift_mm, turn)

    def after(self, first: "Pose") -> "Pose":
        """The transform that applies `first`, then this one."""
        return Pose(self(first.position), self.turn * first.turn)

    def inverse(self) -> "Pose":
        return Pose(-self.position / self.turn, 1 / self.turn)

    def distance_to(self, other: "Pose") -> tuple[float, float]:
        """The distance between two poses, in millimetres and in degrees."""
        return abs(self.position - other.position), abs(degrees(self.turn / other.turn))


def rotation(turn_deg: float) -> complex:
    return cmath.rect(1, math.radians(turn_deg))


def degrees(turn: complex) -> float:
    return math.degrees(cmath.phase(turn))


def similarity(source: Curve, goal: Curve) -> complex:
    """The rotation and scale, as one factor, that best take `source` about its mean to `goal`."""
    centred = source - source.mean()
    return complex(np.vdot(centred, goal) / np.vdot(centred, centred))


def rigid_fit(source: Curve, goal: Curve, weights: NDArray[np.float64] | None = None) -> Pose:
    """The rigid motion that takes the source points nearest to the goal's, by weighted least squares."""
    weights = np.ones(len(source)) if weights is None else weights
    start, end = (complex(np.average(points, weights=weights)) for points in (source, goal))
    turn = cmath.rect(1, cmath.phase(np.vdot(weights * (source - start), goal - end)))
    return Pose(end - turn * start, turn)


def affine_fit(source: Curve, goal: Curve) -> tuple[complex, complex, complex]:
    """Where the best affine map takes the origin, and what it makes of a unit step in x and in y."""
    origin, x_step, y_step = np.linalg.lstsq(np.column_stack([np.ones(len(source)), as_points(source)]), goal)[0]
    return complex(origin), complex(x_step), complex(y_step)


def rigid_fits(source: Curve, goal: Curve, group: Indices, inliers: Flags | None) -> tuple[Curve, Curve, Curve]:
    """Procrustes for each group of points: the source's mean, the goal's mean, and the rotation between them."""
    source_means, goal_means = group_means(source, group, inliers), group_means(goal, group, inliers)
    turns = group_means((goal - goal_means[group]) * (source - source_means[group]).conj(), group, inliers)
    return source_means, goal_means, turns / np.abs(turns)


def group_means(points: Curve, group: Indices, inliers: Flags | None = None) -> Curve:
    """The mean of each group's inliers, or of all its points if it has no inlier."""
    weights = np.ones(len(points)) if inliers is None else inliers + 1e-9
    sums = np.bincount(group, points.real * weights) + 1j * np.bincount(group, points.imag * weights)
    return np.asarray(sums / np.bincount(group, weights), np.complex128)


def spread_across_line(points: Curve) -> float:
    """The standard deviation of the points across their best line: 0 when they are collinear."""
    return float(np.sqrt(max(np.linalg.eigvalsh(np.cov(as_points(points).T))[0], 0))) if len(points) > 2 else 0.0
