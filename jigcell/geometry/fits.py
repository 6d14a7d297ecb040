"""Closed-form least-squares fits between points whose correspondence is known."""

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve, as_points

Indices = NDArray[np.int_]
Flags = NDArray[np.bool_]


def similarity(source: Curve, goal: Curve) -> complex:
    """The rotation and scale, as one factor, that best take `source` about its mean to `goal`."""
    centred = source - source.mean()
    return complex(np.vdot(centred, goal) / np.vdot(centred, centred))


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
