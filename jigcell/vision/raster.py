"""Small operations on images, which work for both grey and colour."""

from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Points

Image = NDArray[np.uint8]
"""Grey (height, width) or BGR (height, width, 3)."""
Mask = NDArray[np.uint8]
Float32Array = NDArray[np.float32]
Level = TypeVar("Level", np.uint8, np.float32)


def shrink(image: NDArray[Level], factor: int) -> NDArray[Level]:
    """Downsample by averaging square blocks. Rows and columns that are left over are dropped."""
    factor = min(factor, *image.shape[:2])
    if factor == 1:
        return image
    rows, cols = image.shape[0] // factor, image.shape[1] // factor
    whole = image[: rows * factor, : cols * factor]
    return np.asarray(cv2.resize(whole, (cols, rows), interpolation=cv2.INTER_AREA), image.dtype)


def rescaled(points: Points, factor: float) -> Points:
    """Where points lie once their picture is resized by a factor, with pixel centres at integers."""
    return (points + 0.5) * factor - 0.5


def channel_sum(values: cv2.typing.MatLike) -> Float32Array:
    return np.asarray(cv2.transform(values, np.ones((1, 3))) if values.ndim == 3 else values, np.float32)


def colour_norm(vectors: cv2.typing.MatLike) -> Float32Array:
    """The size of each pixel's colour difference, as the root mean square of its channels."""
    if vectors.ndim == 2:
        return np.asarray(np.abs(vectors), np.float32)
    return np.asarray(np.sqrt(channel_sum(vectors * vectors) / np.float32(3)), np.float32)


def median(values: Float32Array) -> float:
    """The middle value, or 0 if there is none. Several times quicker than NumPy's on small arrays."""
    return float(np.partition(values.ravel(), values.size // 2)[values.size // 2]) if values.size else 0.0


def as_bgr(image: Image) -> Image:
    return image if image.ndim == 3 else np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), np.uint8)


def as_grey(image: Image) -> Image:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def disc(radius_px: float) -> Mask:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius_px) + 1,) * 2), np.uint8)


def crop_around(image: Image, points: Points, margin_px: float) -> tuple[Image, Points]:
    """A view of the image around some points, and the position of its first pixel."""
    last = np.array(image.shape[1::-1]) - 1
    low = np.clip(np.floor(points.min(axis=0) - margin_px), 0, last).astype(int)
    high = np.clip(np.ceil(points.max(axis=0) + margin_px), 0, last).astype(int)
    return image[low[1] : high[1] + 1, low[0] : high[0] + 1], low.astype(np.float64)


def sample(image: cv2.typing.MatLike, points: Points) -> Float32Array:
    """Interpolated values at a (rows, columns, 2) array of points."""
    x, y = points[..., 0].astype(np.float32), points[..., 1].astype(np.float32)
    return np.asarray(cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32)


def sample_along(image: cv2.typing.MatLike, points: Points) -> Float32Array:
    """Interpolated values at any number of points. OpenCV takes fewer than 2**15 in a row."""
    return np.concatenate([sample(image, part[None])[0] for part in np.array_split(points, 1 + len(points) // 2**14)])
