"""Fills polygons with exact edges. OpenCV's anti-aliased fill is half a pixel too large, which would bias outlines."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from jigcell.sim.curves import Curve

_LINES = 8
"""Scan lines in each column of pixels."""


def coverage(rings: Sequence[Curve], weights: Sequence[float], width: int, height: int) -> NDArray[np.float32]:
    """The weighted sum of how much of each pixel each ring covers. Pixel centres are at whole numbers.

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
    cell = row * width + line // _LINES
    np.add.at(steps.ravel(), cell, (step * (1 - y + row)).astype(np.float32))
    np.add.at(steps.ravel(), cell + width, (step * (y - row)).astype(np.float32))
    # Whole rows at a time are several times quicker than `cumsum` down the columns.
    for above, below in pairwise(steps[:height]):
        below += above
    return steps[:height]
