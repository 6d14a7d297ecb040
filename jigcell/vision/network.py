"""Runs the small U-Net that finds the edge of a piece's face. training/outline_network.py trains it on renderings."""

import threading
from importlib.resources import files
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.vision.raster import Float32Array, Image, Mask

PIECE_PX = 96
"""The square root of a piece's area in the network's input. It was trained on about 70 to 135."""
OUTSIDE_PX = -7.0
"""The distance that the network gives for all that is further from a face."""

_STRIDE_PX = 16  # The input's sides must be multiples of this.
_TILE_PX, _CONTEXT_PX = 640, 32  # Tiles bound the memory. Each sees a little of its neighbours.
_TONES = np.sqrt(np.arange(256, dtype=np.float32) / 255 + 0.01)  # The root shows dark print on a dark surface.
_per_thread = threading.local()  # A loaded network holds its own working memory.


def network_input(image: Image, surface: Image) -> Float32Array:
    """(6, height, width): the BGR photo, and its difference from the bare surface with small steps enlarged."""
    tones = np.asarray(cv2.LUT(image, _TONES), np.float32)
    difference = tones - cv2.LUT(surface, _TONES)
    channels = np.concatenate([4 * tones - 2.5, 2 * difference / (np.abs(difference) + 0.08)], axis=2)
    return np.asarray(channels.transpose(2, 0, 1), np.float32)


def face_distances(image: Image, surface: Image, wanted: Mask) -> tuple[Float32Array, Float32Array]:
    """Each pixel's distance inside the edge of a face, and that figure's expected error, at least where `wanted`.

    The distance is negative outside a face, and falls to zero along the seam between pieces that touch or are joined.
    Where the network was not run, the error is large.
    """
    distance, log_error = np.full(wanted.shape, OUTSIDE_PX, np.float32), np.full(wanted.shape, 3, np.float32)
    for rows, cols in product(*(_tiles(length) for length in wanted.shape)):
        left, top, width, height = cv2.boundingRect(wanted[rows, cols])
        if not width:
            continue
        left, top = left + cols.start, top + rows.start
        above, before = min(top, _CONTEXT_PX), min(left, _CONTEXT_PX)
        seen = np.s_[top - above : top + height + _CONTEXT_PX, left - before : left + width + _CONTEXT_PX]
        output = _forward(network_input(image[seen], surface[seen]))[:, above : above + height, before : before + width]
        distance[top : top + height, left : left + width], log_error[top : top + height, left : left + width] = output
    return distance, np.exp(log_error.clip(-4, 3))


def _tiles(length_px: int) -> list[slice]:
    step = -(-length_px // -(-length_px // _TILE_PX))
    return [slice(start, start + step) for start in range(0, length_px, step)]


def _forward(channels: Float32Array) -> NDArray[np.float32]:
    if not hasattr(_per_thread, "network"):
        weights = (files("jigcell.vision") / "outline.onnx").read_bytes()
        _per_thread.network = cv2.dnn.readNetFromONNX(np.frombuffer(weights, np.uint8))
    padding = [(0, 0), *((0, -length % _STRIDE_PX) for length in channels.shape[1:])]
    _per_thread.network.setInput(np.ascontiguousarray(np.pad(channels, padding, mode="edge")[None]))
    return np.asarray(_per_thread.network.forward()[0], np.float32)
