"""Drawing operations that the simulator's renderers share."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve

Canvas = NDArray[np.float32]
"""Levels as (height, width), or BGR as (height, width, 3)."""

_LINES = 8  # Vertical scan lines in each column of pixels. Coverage along each line is exact.


def coverage(rings: Sequence[Curve], weights: Sequence[float], width: int, height: int) -> NDArray[np.float32]:
    """The weighted sum of how much of each pixel each ring covers. Pixel centres are at whole numbers.

    This is a scan-line rasteriser: OpenCV's anti-aliased fill is half a pixel too large, which would bias outlines.
    Rings must have negative signed area, as a table outline has in a picture, where y points down.
    """
    steps = np.zeros((height + 2, width), np.float32)
    if not rings:
        return steps[:height]
    start = np.concatenate(rings)
    end = np.concatenate([np.roll(ring, -1) for ring in rings])
    weight = np.repeat(weights, [len(ring) for ring in rings])
    first, last = (np.clip(np.ceil((p.real + 0.5) * _LINES - 0.5), 0, width * _LINES).astype(int) for p in (start, end))
    crossings = np.abs(last - first)
    edge = np.repeat(np.arange(len(start)), crossings)
    line = np.minimum(first, last)[edge] + np.arange(len(edge)) - (np.cumsum(crossings) - crossings)[edge]
    run = (end - start)[edge]
    y = start.imag[edge] + ((line + 0.5) / _LINES - 0.5 - start.real[edge]) * run.imag / run.real
    y = np.clip(y + 0.5, 0, height)
    row = y.astype(int)
    step = -np.sign(run.real) * weight[edge] / _LINES
    pixel = row * width + line // _LINES
    np.add.at(steps.ravel(), pixel, (step * (1 - y + row)).astype(np.float32))
    np.add.at(steps.ravel(), pixel + width, (step * (y - row)).astype(np.float32))
    # Adding whole rows is several times faster than `cumsum` down the columns.
    for above, below in pairwise(steps[:height]):
        below += above
    return steps[:height]


def facing(relief: Canvas, direction: complex, width_px: float) -> Canvas:
    """How steeply a step, blurred over `width_px`, falls in this direction: at most the direction's length."""
    slope_x, slope_y = (cv2.Sobel(relief, -1, dx, 1 - dx, scale=-2.5 * width_px / 8) for dx in (1, 0))
    return np.asarray(direction.real * slope_x + direction.imag * slope_y, np.float32)


def tinted(brightness: Canvas, colour: tuple[float, float, float]) -> Canvas:
    return np.asarray(cv2.merge([brightness * np.float32(channel) for channel in colour]), np.float32)


def blurred(canvas: Canvas, sigma_px: float) -> Canvas:
    reach = int(3 * sigma_px + 0.7)
    return np.asarray(cv2.GaussianBlur(canvas, (2 * reach + 1,) * 2, sigma_px), np.float32)


def shifted(canvas: Canvas, offset_px: complex) -> Canvas:
    matrix = np.array([[1, 0, offset_px.real], [0, 1, offset_px.imag]])
    return np.asarray(cv2.warpAffine(canvas, matrix, canvas.shape[1::-1], borderMode=cv2.BORDER_REPLICATE), np.float32)
