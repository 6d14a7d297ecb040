"""Deciding which pixels are not the surface. Every level is measured from the photo itself."""

import cv2
import numpy as np

from controller.vision.background import Background
from controller.vision.raster import Floats, Image, Mask, as_bgr, channel_sum, disc, length

NOISE_MARGIN = 5.0
"""A pixel is surely something once it differs from the surface by this many times the surface's own scatter."""
GLOW = 0.12
"""Lenses and compression spill up to this share of the pieces' contrast onto the surface."""
HALO, HALO_REACH = 0.35, 0.08
"""Within this share of a piece's size from strong colour, up to this share of it may be glare or reflected light."""
DEEPEST_SHADOW = 0.35
"""The least share of the surface's brightness that a shadow keeps."""


def foreground(image: Image, background: Background, piece_px: float) -> Mask:
    """Mark what is surely surface and surely not, and let the sharpest edge between the two divide the rest.

    A shadow is soft where it ends and sharp where it meets its piece, so it falls to the surface.
    """
    size = image.shape[1::-1]
    smooth = np.asarray(cv2.GaussianBlur(image, (3, 3), 0.6), np.uint8)
    surface = np.asarray(cv2.resize(background.colour, size, interpolation=cv2.INTER_LINEAR), np.float32)
    difference = smooth - surface
    distance = length(difference)
    seen = cv2.resize(background.seen, size, interpolation=cv2.INTER_NEAREST)
    noise = max(1.5 * float(np.median(distance[::3, ::3][seen[::3, ::3] > 0][::7].tolist() or [0.0])), 0.7)
    standing_out = distance[::3, ::3][distance[::3, ::3] > NOISE_MARGIN * noise]
    if not standing_out.size:
        return np.zeros(distance.shape, np.uint8)
    contrast = float(np.percentile(standing_out, 70))
    level = max(NOISE_MARGIN * noise, GLOW * contrast)

    differs = distance > level
    # The foot of a strong edge differs from the surface too, but it is only that edge's blur.
    past_edge = distance > 0.55 * cv2.dilate(distance, np.ones((5, 5), np.uint8))
    halo = 2 * round(HALO_REACH * piece_px) + 1
    abrupt = cv2.erode(distance, np.ones((5, 5), np.uint8)) < 0.25 * distance
    past_edge &= abrupt | (distance > HALO * cv2.dilate(distance, np.ones((halo, halo), np.uint8)))
    lit = differs & past_edge & ~_could_be_shadow(difference, surface, distance, level)
    sure = cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    # Shadows are fringes, so whatever is thick is an object, even in a shadow's colour.
    sure |= _core((distance > max(level, contrast / 2)).view(np.uint8), 0.05 * piece_px)
    sure |= _core(differs.view(np.uint8), 0.14 * piece_px)
    bare = cv2.erode((distance < 0.6 * level).view(np.uint8), disc(1))
    return _flooded(smooth, np.asarray(sure, np.uint8), np.asarray(bare, np.uint8))


def unlike_shadow(colours: Floats, surface: Floats) -> Floats:
    """How far each colour is from any that the surface takes in shadow. A shadow's hue drifts as it deepens."""
    brightness = float(np.sqrt(np.square(surface).mean())) + 1e-3
    along = colours if colours.ndim == 2 else colours @ (surface / (3 * brightness))
    dimmed = np.clip(along, DEEPEST_SHADOW * brightness, brightness)
    apart = length(colours - np.multiply.outer(dimmed, surface / brightness))
    return np.asarray(np.maximum(apart - 0.15 * (brightness - dimmed), 0), np.float32)


def _could_be_shadow(difference: Floats, surface: Floats, distance: Floats, level: float) -> np.ndarray:
    """Darker than the surface, in the same hue."""
    brightness = length(surface) + np.float32(1e-3)
    dimming = -difference if surface.ndim == 2 else channel_sum(difference * surface) / (-3 * brightness)
    darker = (dimming > 0) & (dimming < (1 - DEEPEST_SHADOW) * brightness)
    if surface.ndim == 2:
        return darker
    return darker & (distance * distance - dimming * dimming < np.square(0.6 * level + 0.25 * dimming))


def _core(mask: Mask, depth_px: float) -> Mask:
    """The part of a mask that is at least that far inside it."""
    return np.asarray(cv2.distanceTransform(mask, cv2.DIST_L2, 3) > depth_px).view(np.uint8)


def _flooded(image: Image, sure: Mask, bare: Mask) -> Mask:
    # The watershed overwrites a border of one pixel, and its own line belongs to neither side.
    seeds = cv2.copyMakeBorder(np.maximum(2 * sure, bare), 1, 1, 1, 1, cv2.BORDER_REPLICATE).astype(np.int32)
    cv2.watershed(cv2.copyMakeBorder(as_bgr(image), 1, 1, 1, 1, cv2.BORDER_REPLICATE), seeds)
    mask = (seeds[1:-1, 1:-1] == 2).view(np.uint8)
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc(1)), np.uint8)
