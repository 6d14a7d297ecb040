"""Deciding which pixels are not the surface. Every level is measured from the photo itself."""

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.vision.background import Background
from jigcell.vision.raster import Floats, Image, Mask, as_bgr, disc, length, median
from jigcell.vision.shadows import could_be_shadow, muted, muting

NOISE_MARGIN = 5.0
"""A pixel is surely something once it differs from the surface by this many times the surface's own scatter."""
GLOW = 0.12
"""Lenses and compression spill up to this share of the pieces' contrast onto the surface."""
HALO, HALO_REACH = 0.28, 0.08
"""Up to this share of a strong colour may be glare or reflected light, within this share of a piece's size of it."""
CLEAR = 0.4
"""A colour with this share of the pieces' contrast is no halo, however strong its neighbours."""
DEEP = 0.42
"""A shadow that takes more than this share of the light is only ever a thin line."""
EDGE_BRIGHTNESS = 0.5
"""What a step in brightness, which may be a shadow's, counts for against a step in hue."""


def foreground(image: Image, background: Background, piece_px: float) -> Mask:
    """Mark what is surely surface and surely not, and let the sharpest edge between the two divide the rest.

    A shadow is soft where it ends and sharp where it meets its piece, so it falls to the surface.
    """
    smooth = np.asarray(cv2.GaussianBlur(image, (3, 3), 0.6), np.uint8)
    share, noise = _scatter(smooth, background)
    colour = muted(background.colour, background.mean, share)
    surface = np.asarray(cv2.resize(colour, image.shape[1::-1], interpolation=cv2.INTER_LINEAR), np.float32)
    difference = muted(smooth.astype(np.float32), background.mean, share) - surface
    distance = length(difference)
    glimpse = cv2.resize(distance, background.occupied.shape[::-1], interpolation=cv2.INTER_NEAREST)
    standing_out = glimpse[(glimpse > NOISE_MARGIN * noise) & (background.occupied > 0)]
    if not standing_out.size:
        standing_out = glimpse[glimpse > NOISE_MARGIN * noise]
    if not standing_out.size:
        return np.zeros(distance.shape, np.uint8)
    contrast = float(np.percentile(standing_out, 70))
    level = max(NOISE_MARGIN * noise, GLOW * contrast)

    differs, bold = distance > level, distance > max(level, contrast / 2)
    shadowy = could_be_shadow(difference, surface, distance, level)
    lit = differs & ~shadowy & _own_colour(distance, piece_px)
    sure = np.asarray(cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), np.uint8)
    sure |= _core(~shadowy & (distance > max(level, CLEAR * contrast)), 1.5)
    # Shadows are fringes, so whatever is thick is an object, even in a shadow's colour.
    if np.ptp(background.mean) > 0.3 * background.mean.max() + 10:
        # Print seldom has just the hue of a vivid surface, so there it must be thick without a piece's help.
        sure |= _core(lit | (differs & (distance > DEEP * length(surface))), 0.05 * piece_px)
        sure |= _core(bold & shadowy, 0.08 * piece_px) | _core(differs & shadowy, 0.18 * piece_px)
        bold, differs = bold & ~shadowy, differs & ~shadowy
    sure |= _core(bold, 0.09 * piece_px) | _core(differs, 0.14 * piece_px)
    bare = np.asarray(cv2.erode((distance < 0.6 * level).view(np.uint8), disc(1)), np.uint8)
    if background.mean.max() > contrast / 2:  # On a darker surface no shadow shows.
        share = min(share, EDGE_BRIGHTNESS)
    return _flooded(_relief(smooth, background.mean, share), sure, bare)


def _scatter(image: Image, background: Background) -> tuple[float, float]:
    """What brightness should count for, which is less on felt or wood, and how much the surface then scatters."""
    spots = np.flatnonzero(background.seen)
    rows, cols = np.divmod(spots[:: 1 + len(spots) // 3000], background.seen.shape[1])
    down, across = np.divide(image.shape[:2], background.seen.shape)
    found = image[((rows + 0.5) * down).astype(int), ((cols + 0.5) * across).astype(int)]
    errors = (found - background.colour[rows, cols])[None]
    tints = muted(errors, background.mean, 0)
    share = float(np.clip((2 * median(length(tints)) + 1) / (median(length(errors - tints)) + 1e-6), 0.25, 1))
    return share, max(1.5 * median(length(muted(errors, background.mean, share))), 0.7)


def _own_colour(distance: Floats, piece_px: float) -> NDArray[np.bool_]:
    """Leaves out the foot of a strong edge, which is only its blur, and the halo that fades away beyond it."""
    levels = cv2.convertScaleAbs(distance)

    def near_top(window_px: int, share: float) -> NDArray[np.bool_]:
        return levels > cv2.convertScaleAbs(cv2.dilate(levels, np.ones((window_px,) * 2, np.uint8)), alpha=share)

    # Faint print ends in a step down to the surface, which a halo does not.
    abrupt = cv2.erode(levels, np.ones((9, 9), np.uint8)) < levels // 8
    return near_top(5, 0.55) & (abrupt | near_top(2 * round(HALO_REACH * piece_px) + 1, HALO))


def _core(mask: NDArray[np.bool_], depth_px: float) -> Mask:
    """The part of a mask that is about that far inside it, or further."""
    square = np.ones((2 * round(0.85 * depth_px) + 1,) * 2, np.uint8)
    return np.asarray(cv2.erode(mask.view(np.uint8), square), np.uint8)


def _relief(image: Image, surface: Floats, share: float) -> Image:
    """The picture whose edges hold back the flood, with that share of its brightness."""
    roots = np.sqrt(255 * np.arange(256.0))  # Dark print against a dark surface is a small step, but a large ratio.
    image, surface = np.asarray(cv2.LUT(image, roots.astype(np.uint8)), np.uint8), np.sqrt(255 * surface)
    if image.ndim == 2:
        return as_bgr(image)
    return np.asarray(cv2.transform(image, np.column_stack([muting(surface, share), [80] * 3])), np.uint8)


def _flooded(relief: Image, sure: Mask, bare: Mask) -> Mask:
    # The watershed overwrites a border of one pixel, and its own line belongs to neither side.
    seeds = cv2.copyMakeBorder(np.maximum(2 * sure, bare), 1, 1, 1, 1, cv2.BORDER_REPLICATE).astype(np.int32)
    cv2.watershed(cv2.copyMakeBorder(relief, 1, 1, 1, 1, cv2.BORDER_REPLICATE), seeds)
    mask = (seeds[1:-1, 1:-1] == 2).view(np.uint8)
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc(1)), np.uint8)
