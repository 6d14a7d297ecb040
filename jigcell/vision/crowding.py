"""A quick count of the pieces in a very crowded photo, where they are too small to show in a thumbnail."""

import cv2
import numpy as np

from jigcell.vision.blobs import piece_shaped
from jigcell.vision.raster import Image

SAMPLE_PX = 1_000
"""The side of the square, in the middle of the photo, that decides whether the whole photo is worth counting."""
SIZE_TOLERANCE = 0.15
MIN_ALIKE_SHARE = 0.7
"""A puzzle's pieces are nearly all of one size. The grain of a carpet or a board is not."""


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
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    mask = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)[1]
    # Holes are listed too, so dark pieces on a light surface are counted as well.
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    large = [contour for contour in contours if cv2.contourArea(contour) >= smallest_px**2]
    sizes = np.sqrt([cv2.contourArea(contour) for contour in large if piece_shaped(contour)])
    if not len(sizes):
        return 0
    alike = np.abs(sizes / np.median(sizes) - 1) < SIZE_TOLERANCE
    return int(alike.sum()) if alike.mean() > MIN_ALIKE_SHARE else 0
