"""Finding the surface that the pieces lie on, and its colour under the photo's uneven light."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from controller.vision.raster import Floats, Image, Mask, length, shrink

THUMBNAIL_PX = 400
"""The surface is looked for at about this size, where felt and card look smooth."""
ROUGHNESS_LADDER = (1.5, 3.0, 6.0, 12.0)
"""Limits of "smooth" to try, in levels a thumbnail pixel. The one that shows the most piece-like holes wins."""
CREEP_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Background:
    colour: Floats
    """A small picture of the whole frame as it would look with nothing on the surface."""
    seen: Mask
    """A thumbnail of where the surface is bare."""
    piece_px: float | None
    """The square root of a typical piece's area, if any whole piece is in view."""

    def colour_at(self, share: NDArray[np.float64]) -> Floats:
        """The surface's colour at a point given as shares of the frame's width and height."""
        x, y = (np.clip(share, 0, 0.999) * self.colour.shape[1::-1]).astype(int)
        return np.asarray(self.colour[y, x], np.float32)


def find_background(image: Image) -> Background:
    """The surface is the smooth region with the most piece-shaped holes in it, whatever its colour or share."""
    factor = max(1, round(np.sqrt(image.shape[0] * image.shape[1]) / THUMBNAIL_PX))
    thumbnail = shrink(image, factor)
    smooth = np.asarray(cv2.GaussianBlur(thumbnail.astype(np.float32), (3, 3), 0), np.float32)
    slopes = [length(cv2.Sobel(smooth, -1, dx, 1 - dx, scale=1 / 8)) for dx in (0, 1)]
    roughness = cv2.magnitude(slopes[0], slopes[1])
    best, region, holes, even = -1.0, np.ones(roughness.shape, np.uint8), np.empty(0), ROUGHNESS_LADDER[0]
    for limit in ROUGHNESS_LADDER:
        score, found, found_holes = _best_region((roughness < limit).view(np.uint8))
        if score > 1.15 * best:  # A looser limit leaks into the pieces, so it must be clearly better.
            best, region, holes, even = score, found, found_holes, limit
    piece_px = typical_size(holes) if len(holes) else None
    colour, seen = _fit_light(smooth, region, (roughness < even).view(np.uint8), piece_px or THUMBNAIL_PX / 6)
    return Background(colour, seen, piece_px * factor if piece_px else None)


def typical_size(areas: NDArray[np.float64]) -> float:
    """The median of the areas' square roots, weighted by them so that crumbs count for little."""
    sizes = np.sort(np.sqrt(areas))
    running = np.cumsum(sizes)
    return float(sizes[np.searchsorted(running, running[-1] / 2)])


def _best_region(smooth: Mask) -> tuple[float, Mask, NDArray[np.float64]]:
    """The likeliest connected region's score, its mask and the areas of its piece-shaped holes."""
    contours, tree = cv2.findContours(smooth, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    region = np.zeros_like(smooth)
    if not areas.any():
        return 0.0, region + 1, np.empty(0)
    parents = tree[0, :, 3]
    is_hole = parents >= 0
    bare = np.where(is_hole, 0, areas) - np.bincount(parents[is_hole], areas[is_hole], len(areas))
    pieces = np.array([i for i in np.flatnonzero(is_hole & (areas > 60)) if _piece_shaped(contours[i])], np.intp)
    # Area only breaks ties, as when every piece in view is cut off.
    scores = np.bincount(parents[pieces], np.sqrt(areas[pieces]), len(areas)) + 20 * bare / smooth.size
    best = int(scores.argmax())
    cv2.drawContours(region, contours, best, 1, cv2.FILLED, hierarchy=tree, maxLevel=1)
    return float(scores[best]), region & smooth, areas[pieces[parents[pieces] == best]]


def _piece_shaped(contour: cv2.typing.MatLike) -> bool:
    """Neither convex, like a mat, a coin or a marker, nor stringy, like a crease."""
    solidity = cv2.contourArea(contour) / cv2.contourArea(cv2.convexHull(contour))
    sides = cv2.minAreaRect(contour)[1]
    return 0.5 < solidity < 0.95 and max(sides) < 2.5 * min(sides)


def _fit_light(thumbnail: Floats, region: Mask, smooth: Mask, piece_px: float) -> tuple[Floats, Mask]:
    """Spread the region's colour over the frame, leaving out what stands out from it, such as print it leaked into."""
    factor = int(np.clip(piece_px / 8, 1, 4))
    if np.count_nonzero(shrink(region * np.uint8(255), factor) == 255) < 16:
        factor = 1
    small, piece_px = shrink(thumbnail, factor), piece_px / factor
    bare, could_be = (shrink(mask * np.uint8(255), factor) == 255 for mask in (region, region | smooth))
    kept, tolerance = bare, 0.0
    for reach in (2.0, 1.0, 0.5):
        error = length(small - _spread(small, kept, reach * piece_px))
        tolerance = 3 * float(np.median(error[bare])) + 2
        kept = bare & (error <= tolerance)
    # Then creep back into dim corners, broad shadows and the pockets between pieces.
    for _ in range(CREEP_ROUNDS):
        colour = _spread(small, kept, 0.2 * piece_px)
        joining = could_be & ~kept & (length(small - colour) <= tolerance + 1)
        if np.count_nonzero(joining) < 3:
            break
        kept |= joining
    return colour, kept.view(np.uint8)


def _spread(values: Floats, known: NDArray[np.bool_], reach_px: float) -> Floats:
    """A local mean of the known values, which reaches further where there are none nearby."""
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
