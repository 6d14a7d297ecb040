"""Tells shadows from pieces by colour: a shadow dims the surface, but hardly changes its hue."""

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.vision.raster import Float32Array, channel_sum, colour_norm

DEEPEST_SHADOW, USUAL_SHADOW = 0.35, 0.5
"""The share of the surface's brightness left in the darkest shadow, and in most. Chosen by trial on the photo sets."""


def attenuation_matrix(surface: Float32Array, share: float) -> Float32Array:
    """The matrix that scales brightness, measured along the surface's colour, by `share`."""
    hue = surface + 1
    return np.asarray(np.eye(3) - (1 - share) * np.outer(hue, hue) / (hue @ hue), np.float32)


def attenuate_luminance(colours: Float32Array, surface: Float32Array, share: float) -> Float32Array:
    """Scale brightness by `share`, so that shadows and grain count for less than hue. A grey image is unchanged."""
    if colours.ndim == 2 or share == 1:
        return colours
    return np.asarray(cv2.transform(colours, attenuation_matrix(surface, share)), np.float32)


def could_be_shadow(
    difference: Float32Array, surface: Float32Array, distance: Float32Array, level: float
) -> NDArray[np.bool_]:
    """Where the image is darker than the surface, in the same hue.

    `distance` is the length of `difference`, and `level` is its noise.
    """
    brightness = colour_norm(surface) + np.float32(1e-3)
    dimming = -difference if surface.ndim == 2 else channel_sum(difference * surface) / (-3 * brightness)
    darker = (dimming > 0) & (dimming < (1 - DEEPEST_SHADOW) * brightness)
    if surface.ndim == 2:
        return darker
    drift = 0.25 * np.minimum(dimming, 0.3 * brightness)
    return darker & (distance * distance - dimming * dimming < np.square(0.6 * level + drift))


def distance_from_shadow(colours: Float32Array, surface: Float32Array) -> Float32Array:
    """How far each colour is from the surface's colour in shadow. A shadow's hue may drift more as it deepens."""
    brightness = float(np.sqrt(np.square(surface).mean())) + 1e-3
    along = colours if colours.ndim == 2 else colours @ (surface / (3 * brightness))
    dimmed = np.clip(along, USUAL_SHADOW * brightness, brightness)
    apart = colour_norm(colours - np.multiply.outer(dimmed, surface / brightness))
    return np.asarray(np.maximum(apart - 0.15 * (brightness - dimmed), 0), np.float32)
