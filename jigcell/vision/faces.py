"""Outlines the printed faces of pieces, without their walls and shadows, from the network's map of distances."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Points, outward_normals
from jigcell.vision.edges import ring_of, smoothed, with_spacing
from jigcell.vision.face_map import FaceMap
from jigcell.vision.network import OUTSIDE_PX, PIECE_PX
from jigcell.vision.raster import Float32Array, Mask, rescaled, sample
from jigcell.vision.segment import DUST_SHARE, Outline, frame_contact

# Lengths are in the network's pixels, and areas in pieces. Chosen by trial on rendered photos and the photo sets.
HALF_RELIABLE_PX = 0.5
"""The expected error at which a point's reliability is a half."""
_SEAM_LEVELS_PX = (2.0, 4.0, 5.5)
"""A seam is looked for as a valley in the distances that is lower than each of these in turn."""
_MIN_CORE_AREA = 0.2
_MIN_DIVISIBLE_AREA = 1.15
_MIN_GAP_AREA = 0.004
_SPACING_PX = 0.7


def trace_faces(faces: FaceMap) -> Iterator[Outline]:
    """The outline of each face, or of each group of faces that touch, in the photo's pixels."""
    inside = (faces.distance > 0).view(np.uint8)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(inside, connectivity=4)
    for label in range(1, count):
        left, top, width, height, area = boxes[label].tolist()
        if area < (DUST_SHARE * PIECE_PX) ** 2:
            continue
        origin = max(left - 4, 0), max(top - 4, 0)
        window = np.s_[origin[1] : top + height + 4, origin[0] : left + width + 4]
        region = _Region(faces, window, origin, inside)
        whole = labels[window] == label
        divisions = _divisions(faces.distance[window], whole) if area > _MIN_DIVISIBLE_AREA * PIECE_PX**2 else []
        yield region.outline(whole, tuple(tuple(map(region.outline, parts)) for parts in divisions))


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
        field = np.where(mask, distance, -np.abs(distance))
        ring = with_spacing(ring_of(contour, 1.0), _SPACING_PX)
        for _ in range(3):
            steps = sample(field, ring[None])[0].clip(-0.5, 0.5)
            ring = with_spacing(
                smoothed(ring + steps[:, None] * outward_normals(smoothed(ring, 1.5)), 0.8), _SPACING_PX
            )
        errors = smoothed(sample(self.faces.error[self.window], ring[None])[0], 2.0)
        gaps = [ring_of(hole) for hole in holes if cv2.contourArea(hole) > _MIN_GAP_AREA * PIECE_PX**2]
        return Outline(
            self._in_photo(ring),
            frame_contact(contour + self.origin, self.inside) / self.faces.zoom,
            None,
            tuple(map(self._in_photo, gaps)),
            reliability=1 / (1 + np.square(errors / HALF_RELIABLE_PX)),
            divisions=divisions,
        )

    def _in_photo(self, ring: Points) -> Points:
        return rescaled(ring + self.origin, 1 / self.faces.zoom)


def _divisions(distance: Float32Array, whole: NDArray[np.bool_]) -> list[list[NDArray[np.bool_]]]:
    """The masks of the parts into which seams divide a region, for each level that shows more parts than the last."""
    divisions, most = [], 1
    for level_px in _SEAM_LEVELS_PX:
        _, labels, boxes, _ = cv2.connectedComponentsWithStats((whole & (distance > level_px)).view(np.uint8))
        cores = 1 + np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] > _MIN_CORE_AREA * PIECE_PX**2)
        if len(cores) > most:
            flooded = _flooded(
                np.where(np.isin(labels, cores), labels, 0), np.where(whole, distance, OUTSIDE_PX), level_px
            )
            divisions.append([flooded == core for core in cores])
            most = len(cores)
    return divisions


def _flooded(cores: NDArray[np.integer], distance: Float32Array, from_level_px: float) -> Float32Array:
    """A watershed of the distances: the labelled cores grow downhill until they meet."""
    labels = cores.astype(np.float32)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    for level_px in np.linspace(from_level_px, 0, 1 + round(3 * from_level_px)):
        waiting = (distance > level_px) & (labels == 0)
        while (reached := waiting & ((grown := cv2.dilate(labels, cross)) > 0)).any():
            labels[reached] = grown[reached]
            waiting &= ~reached
    return labels
