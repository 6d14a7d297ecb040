"""Separates objects from the surface by a seeded watershed. Every threshold is measured from the photo itself."""

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.vision.background import Background, attenuate_luminance, attenuation_matrix, could_be_shadow
from jigcell.vision.raster import Float32Array, Image, Mask, as_bgr, colour_norm, disc, median

# Chosen by trial on the photo sets of docs/photos.md and on rendered photos.
NOISE_MARGIN = 5.0
"""A pixel is an object if it differs from the surface by this multiple of the surface's noise."""
FLARE_SHARE = 0.12
"""Lenses and compression spill up to this share of the pieces' contrast onto the surface."""
HALO_SHARE, HALO_REACH = 0.28, 0.08
"""Within HALO_REACH piece sizes of a strong colour, up to this share of it may be glare or reflected light."""
CLEAR_SHARE = 0.4
"""A colour with this share of the pieces' contrast is never taken for a halo."""
DEEP_SHADOW = 0.42
"""A shadow that removes more than this share of the light is only ever a thin line."""
EDGE_BRIGHTNESS = 0.5
"""The weight of a step in brightness, which may be a shadow's, relative to a step in hue."""


def foreground(image: Image, background: Background, piece_px: float) -> Mask:
    """The mask of objects. Pixels that are surely object or surely surface seed a watershed, which decides the rest.

    A shadow's outer edge is soft and its edge against the piece is sharp, so the watershed gives it to the surface.
    """
    smooth = np.asarray(cv2.GaussianBlur(image, (3, 3), 0.6), np.uint8)
    share, noise = _surface_noise(smooth, background)
    colour = attenuate_luminance(background.colour, background.mean, share)
    surface = np.asarray(cv2.resize(colour, image.shape[1::-1], interpolation=cv2.INTER_LINEAR), np.float32)
    difference = attenuate_luminance(smooth.astype(np.float32), background.mean, share) - surface
    distance = colour_norm(difference)
    thumbnail = cv2.resize(distance, background.occupied.shape[::-1], interpolation=cv2.INTER_NEAREST)
    standing_out = thumbnail[(thumbnail > NOISE_MARGIN * noise) & (background.occupied > 0)]
    if not standing_out.size:
        standing_out = thumbnail[thumbnail > NOISE_MARGIN * noise]
    if not standing_out.size:
        return np.zeros(distance.shape, np.uint8)
    contrast = float(np.percentile(standing_out, 70))
    level = max(NOISE_MARGIN * noise, FLARE_SHARE * contrast)

    differs, bold = distance > level, distance > max(level, contrast / 2)
    shadowy = could_be_shadow(difference, surface, distance, level)
    lit = differs & ~shadowy & _not_halo(distance, piece_px)
    sure = np.asarray(cv2.morphologyEx(lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), np.uint8)
    sure |= _eroded(~shadowy & (distance > max(level, CLEAR_SHARE * contrast)), 1.5)
    # Shadows are thin, so a thick region is an object even if it has a shadow's colour.
    if np.ptp(background.mean) > 0.3 * background.mean.max() + 10:
        # Print seldom has exactly the hue of a vivid surface, so shadow-coloured regions must be thick by themselves.
        sure |= _eroded(lit | (differs & (distance > DEEP_SHADOW * colour_norm(surface))), 0.05 * piece_px)
        sure |= _eroded(bold & shadowy, 0.08 * piece_px) | _eroded(differs & shadowy, 0.18 * piece_px)
        bold, differs = bold & ~shadowy, differs & ~shadowy
    sure |= _eroded(bold, 0.09 * piece_px) | _eroded(differs, 0.14 * piece_px)
    bare = np.asarray(cv2.erode((distance < 0.6 * level).view(np.uint8), disc(1)), np.uint8)
    if background.mean.max() > contrast / 2:  # On a darker surface no shadow shows.
        share = min(share, EDGE_BRIGHTNESS)
    return _watershed(_watershed_input(smooth, background.mean, share), sure, bare)


def _surface_noise(image: Image, background: Background) -> tuple[float, float]:
    """The weight to give brightness, which is lower on felt or wood, and the surface's noise with that weight."""
    spots = np.flatnonzero(background.seen)
    rows, cols = np.divmod(spots[:: 1 + len(spots) // 3000], background.seen.shape[1])
    down, across = np.divide(image.shape[:2], background.seen.shape)
    found = image[((rows + 0.5) * down).astype(int), ((cols + 0.5) * across).astype(int)]
    errors = (found - background.colour[rows, cols])[None]
    tints = attenuate_luminance(errors, background.mean, 0)
    share = float(np.clip((2 * median(colour_norm(tints)) + 1) / (median(colour_norm(errors - tints)) + 1e-6), 0.25, 1))
    return share, max(1.5 * median(colour_norm(attenuate_luminance(errors, background.mean, share))), 0.7)


def _not_halo(distance: Float32Array, piece_px: float) -> NDArray[np.bool_]:
    """Mask out the blurred foot of each strong edge, and the halo that fades away beyond it."""
    levels = cv2.convertScaleAbs(distance)

    def near_top(window_px: int, share: float) -> NDArray[np.bool_]:
        return levels > cv2.convertScaleAbs(cv2.dilate(levels, np.ones((window_px,) * 2, np.uint8)), alpha=share)

    # Faint print ends in a step down to the surface, which a halo does not.
    abrupt = cv2.erode(levels, np.ones((9, 9), np.uint8)) < levels // 8
    return near_top(5, 0.55) & (abrupt | near_top(2 * round(HALO_REACH * piece_px) + 1, HALO_SHARE))


def _eroded(mask: NDArray[np.bool_], depth_px: float) -> Mask:
    """The part of a mask that is at least about `depth_px` inside it."""
    square = np.ones((2 * round(0.85 * depth_px) + 1,) * 2, np.uint8)
    return np.asarray(cv2.erode(mask.view(np.uint8), square), np.uint8)


def _watershed_input(image: Image, surface: Float32Array, share: float) -> Image:
    """The image for the watershed, with its brightness attenuated to `share`."""
    roots = np.sqrt(255 * np.arange(256.0))  # Dark print against a dark surface is a small step, but a large ratio.
    image, surface = np.asarray(cv2.LUT(image, roots.astype(np.uint8)), np.uint8), np.sqrt(255 * surface)
    if image.ndim == 2:
        return as_bgr(image)
    return np.asarray(cv2.transform(image, np.column_stack([attenuation_matrix(surface, share), [80] * 3])), np.uint8)


def _watershed(image: Image, sure: Mask, bare: Mask) -> Mask:
    # The watershed overwrites a border of one pixel, and its own line belongs to neither side.
    seeds = cv2.copyMakeBorder(np.maximum(2 * sure, bare), 1, 1, 1, 1, cv2.BORDER_REPLICATE).astype(np.int32)
    cv2.watershed(cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE), seeds)
    mask = (seeds[1:-1, 1:-1] == 2).view(np.uint8)
    return np.asarray(cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc(1)), np.uint8)
