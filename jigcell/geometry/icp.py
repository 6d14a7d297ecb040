"""Point-to-line ICP (iterative closest point), with one Gauss-Newton step for each round of correspondences.

A gap is the distance along a point's normal to where the point should be. `align` is the whole algorithm. Callers that
find their gaps in another way repeat `step`, or use `pseudo_inverse` to solve many problems at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.geometry.pose import Pose

Reals = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]


@dataclass(frozen=True)
class IcpStep:
    pose: Pose
    unknowns: Reals
    """One for each column of the Jacobian."""
    covariance: Reals
    residuals: Reals
    """The gaps that the step leaves."""


def jacobian(points: Complexes, normals: Complexes) -> Reals:
    """How far each point moves along its normal for one unit of each unknown, in the precision of the input.

    The last axis holds x, y, the turn about the origin in radians, an even outward offset, and the log of the scale.
    """
    lever = points.conj() * normals
    return np.stack([normals.real, normals.imag, lever.imag, np.ones_like(lever.real), lever.real], axis=-1)


def pseudo_inverse(
    jacobians: Reals, damping: Reals, weights: Reals | None = None, relative_damping: float = 0.0
) -> tuple[Any, Reals]:
    """The matrix that takes gaps to unknowns by damped least squares, and their covariance. Leading axes are a batch.

    `damping` is each unknown's prior information, 1 / variance. `relative_damping` is Marquardt's lambda.
    """
    weighted = jacobians.swapaxes(-1, -2) if weights is None else jacobians.swapaxes(-1, -2) * weights
    information = (weighted @ jacobians).astype(np.float64)
    covariance = np.linalg.inv(information + relative_damping * np.eye(len(damping)) * information + np.diag(damping))
    return covariance.astype(jacobians.dtype) @ weighted, covariance


def step(
    pose: Pose, columns: Reals, gaps: Reals, damping: Reals, weights: Reals | None = None, pivot: complex = 0j
) -> IcpStep:
    """Move the pose to close the gaps. `columns` is a Jacobian about `pivot`, a point in the piece's coordinates."""
    inverse, covariance = pseudo_inverse(columns, damping, weights)
    unknowns = inverse @ gaps
    moved = pose.moved(complex(*unknowns[:2]), math.degrees(unknowns[2]), pivot)
    return IcpStep(moved, unknowns, covariance, gaps - columns @ unknowns)


def align(
    pose: Pose, ring: Curve, normals: Curve, tree: KDTree, ranges: Sequence[float], damping: Reals, robust: bool = False
) -> IcpStep:
    """Move a piece's ring onto the nearest points in the tree, in one round for each of the search `ranges`.

    Fits as many of the Jacobian's unknowns as `damping` has. Only the first three move the pose.
    With `robust`, Cauchy weights discount gaps that are far larger than the median.
    """
    for max_distance in ranges:
        distances, nearest = tree.query(as_points(pose(ring)), distance_upper_bound=max_distance)
        close = np.isfinite(distances)
        points, across = pose.turn * ring[close], pose.turn * normals[close]
        gaps = ((as_curve(tree.data[np.asarray(nearest)[close]]) - pose.position - points) * across.conj()).real
        weights = 1 / (1 + (gaps / (4 * np.median(np.abs(gaps)) + 0.01)) ** 2) if robust else None
        result = step(pose, jacobian(points, across)[:, : len(damping)], gaps, damping, weights)
        pose = result.pose
    return result
