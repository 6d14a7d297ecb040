"""The colours just inside an outline, and whether they are a picture's or blank card's."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Points, outward_normals, signed_area
from jigcell.vision.edges import smoothed
from jigcell.vision.raster import Float32Array, Image, crop_around, sample

# Chosen by trial on the photo sets of docs/photos.md.
OUTER_DEPTHS, INNER_DEPTHS = (0.022, 0.031, 0.04), (0.05, 0.058, 0.066)
"""Where colours are sampled, in piece sizes. The first is past the blurred edge and the bevel that the die leaves."""
_MIN_COLOUR_SIZE_PX = 90  # In a smaller piece, the blur sets the depths.
LIGHTNESS_WEIGHT = np.array([0.4, 1, 1], np.float32)
"""Weights for CIELAB. Shading changes lightness much more than it does hue."""
MIN_PRINT_VARIATION = 2.0
"""Blank card varied by 0.3 along an outline, striped backs by 3, and pictures by 14 or more."""


def edge_colours(image: Image, ring: Points, depths: tuple[float, ...] = OUTER_DEPTHS) -> Float32Array:
    """CIELAB inside each point: the median over three depths, which a thin glint does not reach."""
    size_px = np.sqrt(abs(signed_area(ring)))
    depths_px = max(size_px, _MIN_COLOUR_SIZE_PX) * np.array(depths)
    crop, origin = crop_around(image, ring, 1)
    inside = (ring - origin)[:, None] - depths_px[:, None] * outward_normals(smoothed(ring, 2.0))[:, None]
    values = np.sort(sample(cv2.GaussianBlur(crop, (0, 0), 0.3 + 0.003 * size_px), inside), axis=1)[:, 1:2] / 255
    bgr = values if values.ndim == 3 else cv2.merge([values] * 3)
    return np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab)[:, 0], np.float32)


def has_print(rings: Sequence[Float32Array], photos: NDArray[np.intp] | None = None) -> bool:
    """Whether pieces show a picture, given the `edge_colours` of each, and its photo if there are several."""
    colours = np.stack([smoothed(ring[np.arange(64) * len(ring) // 64], 1.0) for ring in rings])
    usual = np.median(colours, axis=1)
    within = np.linalg.norm((colours - usual[:, None]) * LIGHTNESS_WEIGHT, axis=2).mean(axis=1)
    # A picture that is one slow gradient hardly varies within a piece. Between photos, so does the light's colour.
    hues, photos = usual[:, 1:], np.zeros(len(rings), np.intp) if photos is None else photos
    for photo in np.unique(photos):
        hues[photos == photo] -= np.median(hues[photos == photo], axis=0)
    between = np.median(np.linalg.norm(hues, axis=1))
    return bool(max(np.percentile(within, 75), between / 3) > MIN_PRINT_VARIATION)
