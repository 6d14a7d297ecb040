"""Finds the surface that the pieces lie on, and models its colour under uneven light and in shadow.

Shadows are told from pieces by colour: a shadow dims the surface, but hardly changes its hue.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.vision.blobs import piece_shaped, typical_size
from jigcell.vision.raster import Float32Array, Image, Mask, channel_sum, colour_norm, median, shrink

# Chosen by trial on the photo sets of docs/photos.md and on rendered photos.
THUMBNAIL_PX = 400
"""The surface is searched for at about this size, at which felt and card look smooth."""
ROUGHNESS_LIMITS = (1.5, 3.0, 6.0, 12.0)
"""Gradient thresholds to try, in grey levels per thumbnail pixel. The one that shows most piece-like holes wins."""
MIN_THUMBNAIL_PIECE_PX = 18
"""If pieces are smaller than this in the thumbnail, the search is repeated in a larger one."""
MIN_HOLE_PX = 30
"""The smallest hole in the surface that may be a piece, in the photo's own pixels."""
MAX_LIGHT_GRADIENT = 3.0
"""The steepest gradient that uneven light is taken to cause, in grey levels per thumbnail pixel."""
GROWTH_ROUNDS = 10
MIN_SURFACE_REACH = 0.15
"""The share of the photo that a surface round a large object must span. Assumed."""

DEEPEST_SHADOW, USUAL_SHADOW = 0.35, 0.5
"""The share of the surface's brightness left in the darkest shadow, and in most. Chosen by trial on the photo sets."""


@dataclass(frozen=True, eq=False)
class Background:
    colour: Float32Array
    """A small picture of the whole image as it would look with nothing on the surface."""
    seen: Mask
    """Where in that picture the surface is bare."""
    mean: Float32Array
    """The surface's mean colour."""
    occupied: Mask
    """A thumbnail of where whole pieces seem to lie."""
    piece_px: float | None
    """The square root of a typical piece's area, if any whole piece is in view."""

    def colour_at(self, share: NDArray[np.float64]) -> Float32Array:
        """The surface's colour at a point given as shares of the image's width and height."""
        x, y = (np.clip(share, 0, 0.999) * self.colour.shape[1::-1]).astype(int)
        return np.asarray(self.colour[y, x], np.float32)


@dataclass(frozen=True, eq=False)
class _Region:
    score: float
    mask: Mask
    holes: list[cv2.typing.MatLike]
    """The contours of the region's piece-shaped holes."""

    def occupied(self) -> Mask:
        return np.asarray(cv2.fillPoly(np.zeros_like(self.mask), self.holes, 1), np.uint8)


@dataclass(frozen=True, eq=False)
class _Segmentation:
    factor: int
    thumbnail: Float32Array
    roughness: Float32Array
    region: _Region
    smooth: Mask


def find_background(image: Image) -> Background:
    """The surface is the smooth region with the most piece-shaped holes in it, whatever its colour or share."""
    found = _segment(image, max(1, round(np.sqrt(image.shape[0] * image.shape[1]) / THUMBNAIL_PX)))
    if found.factor > 1 and _is_crowded(found):
        finer = _segment(image, max(1, round(found.factor / 3)))
        if finer.region.score * finer.factor > 1.3 * found.region.score * found.factor:
            found = finer
    region = found.region
    piece_px = typical_size(region.holes) if region.holes else None
    occupied = region.occupied()
    possible = (region.mask | found.smooth) & ~occupied
    colour, seen = _fit_light(found.thumbnail, region.mask, possible, found.roughness, piece_px or THUMBNAIL_PX / 6)
    mean = np.asarray(colour[seen > 0].mean(axis=0), np.float32)
    return Background(colour, seen, mean, occupied, piece_px * found.factor if piece_px else None)


def surrounding_surfaces(image: Image) -> Iterator[Background]:
    """Surfaces that a large object may lie on: the smooth regions that reach furthest round, such as table and mat.

    `find_background` would not do, since such an object leaves no piece-shaped hole, and may have a plain sky.
    """
    thumbnail = _thumbnail(image, max(1, round(np.sqrt(image.shape[0] * image.shape[1]) / THUMBNAIL_PX)))
    roughness = _roughness(thumbnail)
    found: list[tuple[float, Mask, Mask]] = []
    for measure, limit in _trials(thumbnail, roughness):
        smooth = (measure < limit).view(np.uint8)
        _, labels, boxes, _ = cv2.connectedComponentsWithStats(smooth, connectivity=4)
        for number in 1 + np.flatnonzero(boxes[1:, 2] * boxes[1:, 3] > MIN_SURFACE_REACH * smooth.size):
            region = (labels == number).view(np.uint8)
            reach = cv2.contourArea(cv2.convexHull(cv2.findNonZero(region))) / smooth.size
            possible = (measure < max(limit, MAX_LIGHT_GRADIENT)).view(np.uint8)
            # A looser limit leaks into the object, so it must show clearly more of the same surface.
            same = [k for k, (_, other, _) in enumerate(found) if 2 * (other & region).sum() > other.sum()]
            if not same:
                found.append((reach, region, possible))
            elif reach > 1.15 * max(found[k][0] for k in same):
                found[same[0]] = reach, region, possible
    for _, region, possible in sorted(found, key=lambda each: -each[0]):
        alike = _near_quadratic_fit(thumbnail, region)
        colour, seen = _fit_light(thumbnail, region & alike, possible, roughness, THUMBNAIL_PX / 8)
        yield Background(colour, seen, np.asarray(colour[seen > 0].mean(axis=0), np.float32), region * 0, None)


def _near_quadratic_fit(thumbnail: Float32Array, region: Mask) -> NDArray[np.bool_]:
    """Where the colour is near a robust quadratic fit to the region's. Plain print that it leaked into is not."""
    y, x = np.indices(region.shape) / THUMBNAIL_PX
    terms, colours = np.stack([x**0, x, y, x * x, x * y, y * y], axis=-1), np.atleast_3d(thumbnail)
    errors = np.abs(colours - np.median(colours[region > 0], axis=0)).max(axis=2)
    for _ in range(3):
        kept = (region > 0) & (errors <= 3 * np.median(errors[region > 0]))
        errors = np.abs(colours - terms @ np.linalg.lstsq(terms[kept][::7], colours[kept][::7])[0]).max(axis=2)
    return np.asarray(errors <= 6 * np.median(errors[region > 0]) + 2)


def _thumbnail(image: Image, factor: int) -> Float32Array:
    return np.asarray(cv2.GaussianBlur(shrink(image, factor).astype(np.float32), (3, 3), 0), np.float32)


def _trials(thumbnail: Float32Array, roughness: Float32Array) -> list[tuple[Float32Array, float]]:
    """Measures of roughness, each with a limit below which a pixel is smooth, the strictest first."""
    trials = [(roughness, limit) for limit in ROUGHNESS_LIMITS]
    if thumbnail.ndim == 3:  # Grain and hard shadows are smooth in hue, so try the hue's gradient too.
        of_hue = _roughness(attenuate_luminance(thumbnail, np.median(thumbnail[::8, ::8], axis=(0, 1)), 0.2))
        trials = sorted(trials + [(of_hue, limit) for limit in ROUGHNESS_LIMITS[:2]], key=lambda trial: trial[1])
    return trials


def _segment(image: Image, factor: int) -> _Segmentation:
    thumbnail = _thumbnail(image, factor)
    roughness = _roughness(thumbnail)
    region, smooth = _Region(-1, np.empty(0, np.uint8), []), roughness < 0
    for measure, limit in _trials(thumbnail, roughness):
        found = _best_region(
            (measure < limit).view(np.uint8), measure > 2 * limit, max(60, (MIN_HOLE_PX / factor) ** 2)
        )
        if found.score > 1.15 * region.score:  # A looser limit leaks into the pieces, so it must be clearly better.
            region, smooth = found, measure < max(limit, MAX_LIGHT_GRADIENT)
    return _Segmentation(factor, thumbnail, roughness, region, smooth.view(np.uint8))


def _is_crowded(found: _Segmentation) -> bool:
    """Whether pieces may be too small for the thumbnail."""
    rough, holes = found.roughness > ROUGHNESS_LIMITS[0], found.region.holes
    if not holes:
        return bool(rough.mean() > 0.2)
    size_px = typical_size(holes)
    alike = np.abs(np.sqrt([cv2.contourArea(hole) for hole in holes]) / size_px - 1) < 0.2
    if size_px < MIN_THUMBNAIL_PIECE_PX or (alike.sum() >= 4 and alike.mean() > 0.5):
        return size_px < MIN_THUMBNAIL_PIECE_PX
    # Small pieces merge into holes of all sizes, which are rough throughout.
    return bool(rough[found.region.occupied() > 0].mean() > 0.7)


def _roughness(picture: Float32Array) -> Float32Array:
    across, down = (colour_norm(cv2.Sobel(picture, -1, dx, 1 - dx, scale=1 / 8)) for dx in (1, 0))
    return np.asarray(cv2.magnitude(across, down), np.float32)


def _best_region(smooth: Mask, steep: NDArray[np.bool_], min_area: float) -> _Region:
    """The connected part of a mask that is most like a surface with pieces on it."""
    contours, tree = cv2.findContours(smooth, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    region = np.zeros_like(smooth)
    if not areas.any():
        return _Region(0, region + 1, [])
    parents = tree[0, :, 3]
    is_hole = parents >= 0
    bare = np.where(is_hole, 0, areas) - np.bincount(parents[is_hole], areas[is_hole], len(areas))
    holes = np.flatnonzero(is_hole & (areas > min_area)).tolist()
    pieces = np.array([i for i in holes if piece_shaped(contours[i]) and _has_edge(contours[i], steep)], np.intp)
    # Area only breaks ties, as when every piece in view is cut off.
    scores = np.bincount(parents[pieces], np.sqrt(areas[pieces]), len(areas)) + 20 * bare / smooth.size
    best = int(scores.argmax())
    cv2.drawContours(region, contours, best, 1, cv2.FILLED, hierarchy=tree, maxLevel=1)
    return _Region(
        float(scores[best]), region & smooth, [contours[i] for i in pieces[parents[pieces] == best].tolist()]
    )


def _has_edge(contour: cv2.typing.MatLike, steep: NDArray[np.bool_]) -> bool:
    """Whether a hole has a steep edge. A patch of the surface's grain is only a little rougher than the limit."""
    x, y, width, height = cv2.boundingRect(contour)
    return bool(np.count_nonzero(steep[y : y + height, x : x + width]) > 0.7 * cv2.arcLength(contour, closed=True))


def _fit_light(
    thumbnail: Float32Array, region: Mask, possible: Mask, roughness: Float32Array, piece_px: float
) -> tuple[Float32Array, Mask]:
    """The surface's colour over the whole image, and where it is bare. Outliers, such as print, are left out."""
    factor = int(np.clip(piece_px / 12, 1, 4))
    if np.count_nonzero(shrink(region * np.uint8(255), factor) == 255) < 16:
        factor = 1
    small, piece_px = shrink(thumbnail, factor), piece_px / factor
    bare, allowed = (shrink(mask * np.uint8(255), factor) == 255 for mask in (region, possible))
    kept = bare
    for reach in (2.0, 0.5):
        error = small - push_pull(small, kept, reach * piece_px)
        tolerance = 3 * median(colour_norm(error)[bare]) + 2
        kept = bare & (colour_norm(error) <= tolerance)
    mean = small[kept].mean(axis=0)
    kept |= bare & (colour_norm(small - np.median(small[kept], axis=0)) <= tolerance)
    hue_tolerance = (
        3 * median(colour_norm(attenuate_luminance(error, mean, 0))[kept]) + 3 if small.ndim == 3 else np.inf
    )
    # Grow the region into dim corners, broad shadows and pockets between pieces, where the gradient explains the error.
    slack = np.minimum(shrink(roughness, factor), MAX_LIGHT_GRADIENT) * np.float32(0.2 * piece_px * factor) * bare
    for _ in range(GROWTH_ROUNDS):
        colour = push_pull(small, kept, 0.12 * piece_px)
        error = small - colour
        joining = allowed & ~kept & (colour_norm(error) <= tolerance + 1 + slack)
        joining &= colour_norm(attenuate_luminance(error, mean, 0)) <= hue_tolerance
        if np.count_nonzero(joining) < 3:
            break
        kept |= joining
    return colour, kept.view(np.uint8)


def push_pull(values: Float32Array, known: NDArray[np.bool_], reach_px: float) -> Float32Array:
    """Push-pull interpolation: a local mean of the known values, over a wider area where none are near."""
    weights = known.astype(np.float32)
    if values.ndim == 3:
        weights = np.asarray(cv2.merge([weights] * 3), np.float32)
    levels = [(values * weights, weights)]
    while max(levels[-1][0].shape[:2]) > 1:
        sums, counts = (np.asarray(cv2.pyrDown(level), np.float32) for level in levels[-1])
        levels.append((sums, counts))
    finest = int(np.clip(round(np.log2(max(reach_px, 1) / 0.8)), 0, len(levels) - 1))
    mean = levels[-1][0] / np.maximum(levels[-1][1], 1e-12)
    for index in reversed(range(len(levels) - 1)):
        sums, counts = levels[index]
        mean = np.asarray(cv2.pyrUp(mean, dstsize=sums.shape[1::-1]), np.float32)
        if index >= finest:
            mean = (sums + 0.02 * mean) / (counts + 0.02)
    return np.asarray(mean, np.float32)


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
