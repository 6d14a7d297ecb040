"""From a contour of whole pixels to a sub-pixel outline, and the colours along it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from controller.vision.curves import arc_lengths, as_curve, outward_normals, resample, signed_area
from controller.vision.piece import Points
from controller.vision.raster import Floats, Image, crop_round, length, sample

MOST_POINTS = 4000
REACH = 4.0
"""How far the true edge may be from the contour, in the pixels that the contour was traced in."""
STEP = 0.5


def smoothed(values: NDArray[np.float64], sigma: float) -> NDArray[np.float64]:
    """Gaussian smoothing round a ring, with sigma in points."""
    margin = int(3 * sigma) + 1
    padded = values.take(np.arange(-margin, len(values) + margin), axis=0, mode="wrap")
    blurred = cv2.GaussianBlur(padded.reshape(len(padded), -1), (1, 2 * margin + 1), 0, sigmaY=sigma)
    return np.asarray(blurred[margin:-margin].reshape(values.shape), np.float64)


def evenly(ring: Points, spacing_px: float) -> Points:
    perimeter = arc_lengths(as_curve(ring))[-1]
    return resample(ring, int(np.clip(perimeter / spacing_px, 16, MOST_POINTS)), closed=True)


def ring_of(contour: cv2.typing.MatLike, sigma: float = 1.5) -> Points:
    """A traced contour without its steps, moved from the last pixels' centres out to their edge."""
    ring = contour.reshape(-1, 2).astype(np.float64)
    ring = smoothed(ring if signed_area(ring) > 0 else ring[::-1], sigma)
    return ring + 0.45 * outward_normals(ring)


def snap_to_edge(image: Image, ring: Points, pixel_px: float) -> Points:
    """Move each point along its normal to where the colour changes fastest.

    `pixel_px` is the size of the pixels that the ring was traced in.
    """
    crop, origin = crop_round(image, ring, (REACH + 4) * pixel_px)
    picture = cv2.GaussianBlur(crop.astype(np.float32), (0, 0), max(0.7, 0.4 * pixel_px))
    ring = ring - origin
    for trust in (2.0, 1.0):
        ring = evenly(ring, pixel_px)
        normals = outward_normals(smoothed(ring, 1.5))
        offsets = np.arange(-REACH, REACH + STEP, STEP)
        profiles = sample(picture, ring[:, None] + (pixel_px * offsets)[:, None] * normals[:, None])
        slopes = length(profiles[:, 2:] - profiles[:, :-2]).astype(np.float64)
        shifts, strengths = _peaks(smoothed(slopes, 1.0), offsets[1:-1], trust)
        shifts = smoothed(shifts * strengths, 1.0) / smoothed(strengths, 1.0)
        ring = smoothed(ring + (pixel_px * shifts)[:, None] * normals, 0.7)
    return evenly(ring, pixel_px) + origin


def _peaks(
    slopes: NDArray[np.float64], offsets: NDArray[np.float64], trust: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The place and height of each row's peak, preferring those within about `trust` of zero."""
    place = offsets[(slopes * np.exp(-0.5 * (offsets / trust) ** 2)).argmax(axis=1)]
    energy = slopes**3 + 1e-9
    for _ in range(3):
        weights = energy * np.exp(-0.5 * ((offsets - place[:, None]) / 1.2) ** 2)
        total = weights.sum(axis=1)
        place = weights @ offsets / total
    return place, np.cbrt(total)


def edge_colours(image: Image, ring: Points) -> Floats:
    """CIELAB just inside each point, past the blurred edge and the bevel that the die leaves."""
    size_px = np.sqrt(abs(signed_area(ring)))
    depths = max(2.0, 0.018 * size_px) * np.array([1.0, 1.4, 1.8])
    crop, origin = crop_round(image, ring, 1)
    inside = (ring - origin)[:, None] - depths[:, None] * outward_normals(smoothed(ring, 2.0))[:, None]
    values = sample(crop, inside)
    mean = (values[:, :1] + values[:, 1:2] + values[:, 2:]) / np.float32(3 * 255)
    bgr = mean if mean.ndim == 3 else cv2.merge([mean] * 3)
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab)[:, 0], np.float32)
