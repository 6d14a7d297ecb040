"""Plane curves. A ring is a closed curve whose first point is not repeated at its end."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Points = NDArray[np.float64]
"""An (n, 2) array of x and y."""
Curve = NDArray[np.complex128]
"""Points as x + iy, along the last axis."""


def as_curve(points: ArrayLike) -> Curve:
    """From x and y along the last axis. A list of pairs will do, even an empty one."""
    pairs = np.asarray(points)
    return np.asarray(pairs if pairs.shape == (0,) else pairs[..., 0] + 1j * pairs[..., 1], np.complex128)


def as_points(curve: NDArray[np.complexfloating[Any, Any]]) -> Points:
    return np.stack([curve.real, curve.imag], axis=-1)


def unit(vectors: Curve) -> Curve:
    return np.asarray(vectors / np.maximum(np.abs(vectors), 1e-30), np.complex128)


def arc_lengths(curve: Curve) -> NDArray[np.float64]:
    """How far along the curve each point lies."""
    return np.concatenate([[0.0], np.cumsum(np.abs(curve[1:] - curve[:-1]))])


def resample_curve(curve: Curve, count: int) -> Curve:
    """`count` evenly spaced points from an open curve's start to its end."""
    along = arc_lengths(curve)
    return np.asarray(np.interp(np.arange(count) * (along[-1] / (count - 1)), along, curve), np.complex128)


def resample(points: Points, count: int, closed: bool = False) -> Points:
    curve = as_curve(points)
    if closed:
        return as_points(resample_curve(np.append(curve, curve[0]), count + 1)[:-1])
    return as_points(resample_curve(curve, count))


def signed_area(ring: Points) -> float:
    """Positive when the ring runs clockwise with y pointing down."""
    curve = as_curve(ring - ring[0])
    return float((curve[:-1].conj() * curve[1:]).imag.sum() / 2)


def centroid(ring: Points) -> Points:
    """The centre of the area that the ring encloses."""
    curve = as_curve(ring - ring[0])
    triangles = (curve[:-1].conj() * curve[1:]).imag
    centre = (triangles * (curve[:-1] + curve[1:])).sum() / (3 * triangles.sum())
    return np.asarray(ring[0] + (centre.real, centre.imag), np.float64)


def outward_normals(ring: Points) -> Points:
    """Unit normals of a ring with positive signed area."""
    curve = as_curve(ring)
    return as_points(-1j * unit(np.roll(curve, -1) - np.roll(curve, 1)))


def side_normals(sides: Curve) -> Curve:
    """Outward unit normals of open curves cut from rings with positive signed area."""
    return -1j * unit(np.asarray(np.gradient(sides, axis=-1)))
