"""Outlines the printed faces of pieces, without their walls and shadows, from the network's map of distances."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_fill_holes, label

from jigcell.geometry.curves import Points, outward_normals
from jigcell.vision.edges import MAX_POINTS, ring_of, smoothed, with_spacing
from jigcell.vision.face_map import FaceMap
from jigcell.vision.network import OUTSIDE_PX, PIECE_PX
from jigcell.vision.raster import Float32Array, Mask, colour_norm, disc, sample_along
from jigcell.vision.segment import DUST_SHARE, Outline, frame_contact

# Lengths are in the network's pixels, and areas in pieces. Chosen by trial on rendered photos and the photo sets.
HALF_RELIABLE_PX = 0.5
"""The expected error at which a point's reliability is a half."""
_SEAM_DEPTH_PX = 4.0
"""A seam is a valley in the distances that is lower than this."""
_BRIDGED_PX = (3, 9, 15)
"""Breaks in a seam of up to twice each of these are bridged, in turn."""
_MIN_SEEN_SEAM = 0.5
"""The share of a line between two parts that must be a seam that was seen."""
_MIN_CORE_AREA, _MIN_PART_AREA = 0.03, 0.45
_DIVISIBLE_AREA = (1.15, 40)
_MAX_GAP_CONTRAST = 25
"""In grey levels. A hole that differs more from the surface is no gap, but a joined tab that looks like a blank."""
_PHANTOM_ERROR_PX = 1.2
"""A part of a face with a larger expected error may be nothing but surface."""
_MIN_GAP_AREA = 0.004
_SPACING_PX = 0.7


def trace_faces(faces: FaceMap, divide: bool = True) -> Iterator[Outline]:
    """The outline of each face, or of each group of faces that touch, in the photo's pixels.

    Looking for a group's seams is slow, and is left out unless `divide` is true.
    """
    inside = (faces.distance > 0).view(np.uint8)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(inside, connectivity=4)
    for number in range(1, count):
        left, top, width, height, area = boxes[number].tolist()
        if area < (DUST_SHARE * PIECE_PX) ** 2:
            continue
        origin = max(left - 4, 0), max(top - 4, 0)
        window = np.s_[origin[1] : top + height + 4, origin[0] : left + width + 4]
        region = _Region(faces, window, origin, inside)
        whole = region.without_phantoms(labels[window] == number)
        divisible = divide and _DIVISIBLE_AREA[0] < area / PIECE_PX**2 < _DIVISIBLE_AREA[1]
        divisions = _divisions(*region.without_false_gaps(whole)) if divisible else []
        yield region.outline(whole, tuple(tuple(map(region.outline, parts)) for parts in divisions))


def zero_level(field: Float32Array, contour: cv2.typing.MatLike, max_points: int = MAX_POINTS) -> Points:
    """A contour moved onto the zero level of distances that are positive inside it."""
    ring = with_spacing(ring_of(contour, 1.0), _SPACING_PX, max_points)
    for _ in range(3):
        steps = sample_along(field, ring).clip(-0.5, 0.5)
        ring = with_spacing(
            smoothed(ring + steps[:, None] * outward_normals(smoothed(ring, 1.5)), 0.8), _SPACING_PX, max_points
        )
    return ring


def reliability_along(error: Float32Array, ring: Points) -> Float32Array:
    """The `Piece.reliability` of a ring in a map of the network's expected errors."""
    return np.asarray(1 / (1 + np.square(smoothed(sample_along(error, ring), 2.0) / HALF_RELIABLE_PX)))


@dataclass(frozen=True, eq=False)
class _Region:
    faces: FaceMap
    window: tuple[slice, slice]
    origin: tuple[int, int]
    inside: Mask

    def outline(self, mask: NDArray[np.bool_], divisions: tuple[tuple[Outline, ...], ...] = ()) -> Outline:
        """Trace the zero level of the distances round a mask in the window."""
        contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        contour, *holes = sorted(contours, key=cv2.contourArea, reverse=True)
        distance = self.faces.distance[self.window]
        field = np.where(mask, 1, -1).astype(np.float32) * np.abs(distance)
        ring = zero_level(field, contour)
        gaps = [ring_of(hole) for hole in holes if cv2.contourArea(hole) > _MIN_GAP_AREA * PIECE_PX**2]
        return Outline(
            self._in_photo(ring),
            frame_contact(contour + self.origin, self.inside) / self.faces.zoom,
            None,
            tuple(map(self._in_photo, gaps)),
            reliability=reliability_along(self.faces.error[self.window], ring),
            divisions=divisions,
        )

    def contrast(self) -> Float32Array:
        """How far each pixel of the window is from the surface's colour."""
        return colour_norm(self.faces.image[self.window].astype(np.float32) - self.faces.surface[self.window])

    def without_phantoms(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The mask without guessed parts that look like the surface and stick out, as dust on felt can cause."""
        guessed = mask & (self.faces.error[self.window] > _PHANTOM_ERROR_PX)
        if np.count_nonzero(guessed) < _MIN_GAP_AREA * PIECE_PX**2:
            return mask
        guessed &= self.contrast() < _MAX_GAP_CONTRAST
        seen = cv2.morphologyEx((mask & ~guessed).view(np.uint8), cv2.MORPH_OPEN, disc(3))
        if np.count_nonzero(seen) < _MIN_PART_AREA * PIECE_PX**2:
            return mask
        hull = cv2.fillConvexPoly(np.zeros_like(seen), cv2.convexHull(cv2.findNonZero(seen)), 1)
        parts, count = label(mask & (seen == 0))
        sizes, outside = (np.bincount(parts.ravel(), weights, count + 1) for weights in (None, hull.ravel() == 0))
        phantom = (2 * outside > sizes) & (2 * np.bincount(parts.ravel(), guessed.ravel()) > sizes)
        phantom &= sizes > _MIN_GAP_AREA * PIECE_PX**2
        return np.asarray(mask & ~phantom[parts])

    def without_false_gaps(self, mask: NDArray[np.bool_]) -> tuple[Float32Array, NDArray[np.bool_]]:
        """The distances in the window and the mask, with those holes filled in which the surface does not show."""
        holes, count = label(binary_fill_holes(mask) & ~mask)
        contrast, distance = self.contrast(), self.faces.distance[self.window]
        false = [hole for hole in range(1, count + 1) if np.median(contrast[holes == hole]) > _MAX_GAP_CONTRAST]
        filled = mask | np.isin(holes, false)
        return np.where(filled, np.abs(distance), np.float32(OUTSIDE_PX)), filled

    def _in_photo(self, ring: Points) -> Points:
        return self.faces.to_photo(ring + self.origin)


def _divisions(distance: Float32Array, whole: NDArray[np.bool_]) -> list[list[NDArray[np.bool_]]]:
    """Ways in which seams divide a region, as the masks of the parts. Each has more parts than the one before."""
    clearance = cv2.distanceTransform((distance > _SEAM_DEPTH_PX).view(np.uint8), cv2.DIST_L2, 3)
    divisions: list[list[NDArray[np.bool_]]] = [[whole]]
    for bridged_px in _BRIDGED_PX:
        _, labels, boxes, _ = cv2.connectedComponentsWithStats((clearance > bridged_px).view(np.uint8))
        cores = 1 + np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] > _MIN_CORE_AREA * PIECE_PX**2)
        # The second round leaves out the cores that gave mere scraps.
        for _ in range(2):
            if len(cores) <= len(divisions[-1]):
                break
            flooded = flood(np.where(np.isin(labels, cores), labels, 0), distance)
            large = np.bincount(flooded.ravel(), minlength=cores.max() + 1)[cores] > _MIN_PART_AREA * PIECE_PX**2
            if large.all() and np.mean(distance[_borders(flooded)] < _SEAM_DEPTH_PX) > _MIN_SEEN_SEAM:
                divisions.append([flooded == core for core in cores])
            if large.all():
                break
            cores = cores[large]
    return divisions[1:]


def flood(cores: NDArray[np.integer], distance: Float32Array) -> NDArray[np.uint16]:
    """A watershed of the distances: the labelled cores grow downhill until they meet."""
    labels = cores.astype(np.uint16)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    for level_px in np.linspace(_SEAM_DEPTH_PX + 2, 0, 13):
        waiting = (distance > level_px) & (labels == 0)
        while (reached := waiting & ((grown := cv2.dilate(labels, cross)) > 0)).any():
            np.copyto(labels, grown, where=reached)
            waiting &= ~reached
    return labels


def _borders(labels: NDArray[np.uint16]) -> NDArray[np.bool_]:
    """The pixels that lie beside one with another label, both being labelled."""
    return np.asarray((labels > 0) & (cv2.dilate(labels, np.ones((3, 3), np.uint8)) > labels))
