"""Rough measures of blobs before their corners are known, and a quick count of the pieces in a crowded photo."""

from collections.abc import Sequence

import cv2
import numpy as np

from jigcell.vision.raster import Image, as_grey

ONE_PIECE_ELONGATION = 1.75
"""Most single pieces are less elongated, and most touching pairs more. Chosen by trial on the photo sets."""
# Assumed, and tested on rendered photos of crowded pieces and of a mottled surface.
SAMPLE_PX = 1_000
"""The side of the square, in the middle of the photo, that decides whether the whole photo is worth counting."""
SIZE_TOLERANCE = 0.15
MIN_ALIKE_SHARE = 0.7
"""The share of blobs that must be within SIZE_TOLERANCE of the median size. A carpet's grain varies more."""


def elongation(ring: cv2.typing.MatLike) -> float:
    """The ratio of the axes of the ellipse with the same moments."""
    moments = cv2.moments(ring.astype(np.float32))
    spread, skew = moments["mu20"] + moments["mu02"], np.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    return float(np.sqrt((spread + skew) / max(spread - skew, 1e-9)))


def piece_shaped(contour: cv2.typing.MatLike) -> bool:
    """Whether a blob is neither convex, like a mat, a coin or a marker, nor thin, like a crease."""
    solidity = cv2.contourArea(contour) / cv2.contourArea(cv2.convexHull(contour))
    sides = cv2.minAreaRect(contour)[1]
    return 0.5 < solidity < 0.95 and max(sides) < 2.5 * min(sides)


def typical_size(rings: Sequence[cv2.typing.MatLike]) -> float:
    """The median square root of the area, weighted so that crumbs and likely clumps count for little."""
    sizes = np.sqrt([cv2.contourArea(ring.astype(np.float32)) for ring in rings])
    weights = sizes * [1 if elongation(ring) < ONE_PIECE_ELONGATION else 0.2 for ring in rings]
    order = np.argsort(sizes)
    running = np.cumsum(weights[order])
    return float(sizes[order[np.searchsorted(running, running[-1] / 2)]])


def holds_more_than(image: Image, limit: float, smallest_px: float) -> bool:
    """Whether a plain threshold shows over `limit` pieces. It may miss pieces, so False proves nothing."""
    height, width = image.shape[:2]
    if height * width < limit * smallest_px**2:
        return False
    top, left = (max(0, (side - SAMPLE_PX) // 2) for side in (height, width))
    sample = image[top : top + SAMPLE_PX, left : left + SAMPLE_PX]
    estimate = _count_pieces(sample, smallest_px) * image.size / sample.size
    return estimate > limit / 2 and _count_pieces(image, smallest_px) > limit


def _count_pieces(image: Image, smallest_px: float) -> int:
    mask = cv2.threshold(as_grey(image), 0, 255, cv2.THRESH_OTSU)[1]
    # Holes are listed too, so dark pieces on a light surface are counted as well.
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    large = [contour for contour in contours if cv2.contourArea(contour) >= smallest_px**2]
    sizes = np.sqrt([cv2.contourArea(contour) for contour in large if piece_shaped(contour)])
    if not len(sizes):
        return 0
    alike = np.abs(sizes / np.median(sizes) - 1) < SIZE_TOLERANCE
    return int(alike.sum()) if alike.mean() > MIN_ALIKE_SHARE else 0
