"""Curves as complex arrays, x + iy."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

Curve = NDArray[np.complex128]

NOISE_SIGMA_MM = 2.0


def as_curve(points: NDArray[np.float64]) -> Curve:
    return np.asarray(points[..., 0] + 1j * points[..., 1], np.complex128)


def as_points(curve: Curve) -> NDArray[np.float64]:
    return np.stack([curve.real, curve.imag], axis=-1)


def resample(curve: Curve, count: int) -> Curve:
    """`count` evenly spaced points from an open curve's start to its end."""
    along = np.concatenate([[0], np.cumsum(np.abs(np.diff(curve)))])
    return np.asarray(np.interp(np.linspace(0, along[-1], count), along, curve), np.complex128)


def resample_ring(ring: Curve, spacing_mm: float) -> Curve:
    closed = np.append(ring, ring[0])
    return resample(closed, round(float(np.abs(np.diff(closed)).sum()) / spacing_mm) + 1)[:-1]


def outward_normals(ring: Curve) -> Curve:
    """For a ring of positive signed area."""
    tangents = np.roll(ring, -1) - np.roll(ring, 1)
    return np.asarray(-1j * tangents / np.maximum(np.abs(tangents), 1e-12), np.complex128)


def with_outline_noise(ring: Curve, rms_mm: float, rng: np.random.Generator, spacing_mm: float = 0.2) -> Curve:
    """The ring as a camera would see it: off along its normal by a smooth error."""
    ring = resample_ring(ring, spacing_mm)
    error = gaussian_filter1d(rng.normal(size=len(ring)), NOISE_SIGMA_MM / spacing_mm, mode="wrap")
    return np.asarray(ring + outward_normals(ring) * error * rms_mm / np.sqrt(np.mean(error**2)), np.complex128)
