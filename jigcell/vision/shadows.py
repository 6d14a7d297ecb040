"""Telling shadows from pieces by colour: a shadow dims the surface and leaves its hue much as it was."""

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.vision.raster import Floats, channel_sum, length

DEEPEST_SHADOW, USUAL_SHADOW = 0.35, 0.5
"""The least share of the surface's brightness that any shadow keeps, and that most do."""


def muting(surface: Floats, share: float) -> Floats:
    """The matrix that leaves a colour only this share of its brightness, measured along the surface's colour."""
    hue = surface + 1
    return np.asarray(np.eye(3) - (1 - share) * np.outer(hue, hue) / (hue @ hue), np.float32)


def muted(colours: Floats, surface: Floats, share: float) -> Floats:
    """A picture in which shadows and grain count for less than hue. A grey one has nothing else, and stays as it is."""
    if colours.ndim == 2 or share == 1:
        return colours
    return np.asarray(cv2.transform(colours, muting(surface, share)), np.float32)


def could_be_shadow(difference: Floats, surface: Floats, distance: Floats, level: float) -> NDArray[np.bool_]:
    """Darker than the surface, in the same hue. `distance` is the length of `difference`, and `level` its noise."""
    brightness = length(surface) + np.float32(1e-3)
    dimming = -difference if surface.ndim == 2 else channel_sum(difference * surface) / (-3 * brightness)
    darker = (dimming > 0) & (dimming < (1 - DEEPEST_SHADOW) * brightness)
    if surface.ndim == 2:
        return darker
    drift = 0.25 * np.minimum(dimming, 0.3 * brightness)
    return darker & (distance * distance - dimming * dimming < np.square(0.6 * level + drift))


def unlike_shadow(colours: Floats, surface: Floats) -> Floats:
    """How far each colour is from any that one surface colour takes in shadow. A shadow's hue drifts as it deepens."""
    brightness = float(np.sqrt(np.square(surface).mean())) + 1e-3
    along = colours if colours.ndim == 2 else colours @ (surface / (3 * brightness))
    dimmed = np.clip(along, USUAL_SHADOW * brightness, brightness)
    apart = length(colours - np.multiply.outer(dimmed, surface / brightness))
    return np.asarray(np.maximum(apart - 0.15 * (brightness - dimmed), 0), np.float32)
