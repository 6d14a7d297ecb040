"""Judges a camera's picture for an owner who is setting it up: its focus, its light, and the bare mat."""

import cv2
import numpy as np

from jigcell.drivers import Check
from jigcell.vision.raster import Float32Array, Image, as_grey, shrink

# All assumed. Levels are of 255.
_SMALL_PX = 240  # About the width to which a picture is shrunk, which also removes its noise.
_BLANK_SD, _BLACK = 2.0, 8
_SATURATED, _MAX_SATURATED_SHARE = 253, 0.05
_MIN_PAPER = 90  # White paper must be brighter.
_MIN_EVENNESS = 0.5  # The darkest part of a bare mat, over its brightest.
_MARK, _MAX_MARKED_SHARE = 14, 0.05  # A pixel that differs by this much from its surroundings is a mark.
_MIN_EDGE = 10.0  # With less contrast, the middle of the picture shows nothing to focus on.


def sharpness(image: Image) -> float:
    """From 0 to 1: the steepest edges in the middle of the picture, as a share of their contrast for each pixel."""
    height, width = image.shape[:2]
    middle = as_grey(image[height // 4 : -height // 4, width // 4 : -width // 4]).astype(np.float32)
    middle = np.asarray(cv2.GaussianBlur(middle, (3, 3), 0), np.float32)
    dark, bright = np.percentile(middle[::4, ::4], (2, 98))
    if bright - dark < _MIN_EDGE:
        return 0.0
    slopes = cv2.magnitude(cv2.Sobel(middle, -1, 1, 0), cv2.Sobel(middle, -1, 0, 1)) / 8
    # After the smoothing above, a perfect edge rises by 3/8 of its contrast in one pixel.
    return min(float(np.percentile(slopes[::2, ::2], 99.5) / (bright - dark)) * 8 / 3, 1.0)


def check_light(image: Image, *, paper: bool = False) -> Check:
    """With `paper`, the picture shows the printed target."""
    grey = _small(image)
    if grey.std() < _BLANK_SD and grey.mean() < _BLACK:
        return Check("warning", "The picture is black. Take the lens cap off, and switch the light on.")
    if (as_grey(image[::4, ::4]) >= _SATURATED).mean() > _MAX_SATURATED_SHARE:
        return Check("warning", "Part of the picture is pure white. Dim or diffuse the light, or move it to the side.")
    if paper and np.percentile(grey, 95) < _MIN_PAPER:
        return Check("warning", "White paper looks dark. Add light, or raise the camera's exposure.")
    return Check("ok", "The exposure is good.")


def check_mat(image: Image) -> list[Check]:
    """The picture must show only the bare mat."""
    grey = _small(image)
    surroundings = cv2.medianBlur(grey.astype(np.uint8), 31).astype(np.float32)
    darkest, brightest = np.percentile(surroundings, (2, 98)) + _BLACK
    even = Check("ok", "The light is even.")
    if darkest / brightest < _MIN_EVENNESS:
        even = Check("warning", "One part is under half as bright as another. Light the table from two sides.")
    plain = Check("ok", "The mat is plain.")
    if (np.abs(grey - surroundings) > _MARK).mean() > _MAX_MARKED_SHARE:
        plain = Check("warning", "The mat shows a pattern or marks. Clear it, or cover it with plain, matt card.")
    return [even, plain]


def _small(image: Image) -> Float32Array:
    return as_grey(shrink(image, max(1, image.shape[1] // _SMALL_PX))).astype(np.float32)
