"""Outlines the large objects in a photo, with the holes in them, as if their seams were not there."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import label

from jigcell.geometry.curves import Curve, as_curve, as_points, unit
from jigcell.vision.background import Background
from jigcell.vision.built.knobs import PIECE_PER_KNOB, Knob, find_knobs, usual_size
from jigcell.vision.edges import ring_of
from jigcell.vision.face_map import FaceMap, can_map, map_faces
from jigcell.vision.faces import flood, reliability_along, zero_level
from jigcell.vision.foreground import foreground
from jigcell.vision.network import PIECE_PX
from jigcell.vision.raster import Float32Array, Image, Mask, disc, rescaled, shrink
from jigcell.vision.segment import frame_contact

# Chosen by trial on the development seeds of benchmarks/built.py. Areas are in pieces.
_ROUGH_PX, _ROUGH_PIECE_PX = 1300, 70
"""The first outline is made at about this size of photo, for pieces taken to be of this size in it."""
_MIN_ROUGH_SHARE = 0.00025
_PIECE_COUNTS, _MAX_SCALES = (15, 100), 4
"""If its knobs mislead, the first outline is taken to hold so many pieces. The network runs at most so often."""
_MAX_PIECES = 2500
"""In one photo. Knobs that imply more are the grain of the surface."""
_MAX_SCALE_ERROR = 1.3
"""The network runs again if the pieces turn out to differ from its size by more than this factor."""
_SEAM_PX = 3
"""Gaps of up to twice this many of the network's pixels are closed."""
_MIN_AREA, _MIN_HOLE_AREA = 1.35, 0.25
_NECK = 0.23
"""In piece sizes: wider than a tab's neck, and narrower than most pieces' waists."""
_MIN_CORE_AREA, _MIN_PART_AREA = 0.03, 0.6
_MIN_KNOBS, _MIN_ALIGNMENT = 5, 0.7


@dataclass(frozen=True, eq=False)
class Edge:
    """A closed edge, in a `FaceMap`'s pixels. It runs clockwise round an object, and anticlockwise round a hole."""

    ring: Curve
    reliability: Float32Array
    knobs: list[Knob]


@dataclass(frozen=True, eq=False)
class Region:
    """An object that is larger than one piece."""

    edges: list[Edge]
    """The outer edge, then the holes."""
    cut_off: bool
    window: tuple[slice, slice]
    mask: NDArray[np.bool_]
    """Its pixels in that window of the map."""

    @property
    def looks_built(self) -> bool:
        """Whether it has more knobs than one piece, and these face along two square axes, unlike those of a heap."""
        necks = np.array([e.ring[k.end % len(e.ring)] - e.ring[k.start] for e in self.edges for k in e.knobs])
        return len(necks) >= _MIN_KNOBS and bool(np.abs(np.mean(unit(necks) ** 4)) > _MIN_ALIGNMENT)


class Found(NamedTuple):
    faces: FaceMap
    regions: list[Region]
    """The largest first."""
    knob_px: float
    """The size of a knob in the map."""


def find_regions(image: Image, background: Background, thorough: bool) -> Iterator[Found]:
    """The regions as the network sees them at the size of piece that their knobs give, and if `thorough` at others."""
    factor = max(1, round(np.sqrt(image.shape[0] * image.shape[1]) / _ROUGH_PX))
    rough = foreground(shrink(image, factor), background, _ROUGH_PIECE_PX)
    contours = cv2.findContours(rough, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    rings = [rescaled(ring_of(c), factor) for c in contours if cv2.contourArea(c) > _MIN_ROUGH_SHARE * rough.size]
    knobs = [knob for ring in rings for knob in find_knobs(as_curve(ring))]
    waiting = [PIECE_PER_KNOB * usual_size(knobs)] if knobs else []
    # Shadows can fill the blanks of a first outline, and stripes can add false ones.
    waiting += [factor * np.sqrt(np.count_nonzero(rough) / pieces) for pieces in _PIECE_COUNTS if thorough]
    tried: list[float] = []

    def is_new(piece_px: float) -> bool:
        fits = can_map(piece_px, rings) and np.count_nonzero(rough) * (factor / piece_px) ** 2 < _MAX_PIECES
        return bool(fits) and all(abs(np.log(piece_px / px)) > np.log(_MAX_SCALE_ERROR) for px in tried)

    while waiting and len(tried) < _MAX_SCALES:
        if not is_new(piece_px := waiting.pop(0)):
            continue
        tried.append(piece_px)
        faces = map_faces(image, background.colour, piece_px, rings)
        regions = sorted(_regions(faces), key=lambda region: -int(region.mask.sum()))
        knobs = [knob for region in regions for edge in region.edges for knob in find_knobs(edge.ring)]
        size = usual_size(knobs) if knobs else PIECE_PX / PIECE_PER_KNOB
        if is_new(measured_px := PIECE_PER_KNOB * size / faces.zoom) and len(tried) < _MAX_SCALES:
            waiting.insert(0, measured_px)
        else:
            yield Found(faces, [_with_knobs(region, size) for region in regions], size)


def _with_knobs(region: Region, size: float) -> Region:
    return replace(region, edges=[replace(edge, knobs=find_knobs(edge.ring, size)) for edge in region.edges])


def _regions(faces: FaceMap) -> Iterator[Region]:
    inside = np.asarray(
        cv2.morphologyEx((faces.distance > 0).view(np.uint8), cv2.MORPH_CLOSE, disc(_SEAM_PX)), np.uint8
    )
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(inside, connectivity=4)
    for number in range(1, count):
        left, top, width, height, area = boxes[number].tolist()
        if area > _MIN_AREA * PIECE_PX**2:
            window = np.s_[max(top - 4, 0) : top + height + 4, max(left - 4, 0) : left + width + 4]
            parts = _apart(labels[window] == number, faces.distance[window])
            yield from (_region(faces, window, part, inside) for part in parts if part.sum() > _MIN_AREA * PIECE_PX**2)


def _apart(mask: NDArray[np.bool_], distance: Float32Array) -> Iterator[NDArray[np.bool_]]:
    """The objects in a mask that merely touch, at a tab or a corner. Joined pieces share a whole side."""
    clearance = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((clearance > _NECK * PIECE_PX / 2).view(np.uint8))
    areas, beyond = boxes[:, cv2.CC_STAT_AREA], np.zeros_like(mask)
    cores = [core for core in 1 + np.argsort(areas[1:]) if areas[core] > _MIN_CORE_AREA * PIECE_PX**2]
    for core in cores[:-1]:
        left, top, width, height, _ = (boxes[core] + PIECE_PX * np.array([-1, -1, 2, 2, 0])).tolist()
        near = np.s_[max(top, 0) : top + height, max(left, 0) : left + width]
        seeds = np.where(np.isin(labels[near], cores), labels[near], 0).astype(np.int32)
        beyond[near] |= flood(seeds, np.where(mask[near], distance[near].clip(0.01), np.float32(-1))) == core
    # Less than a piece beyond a neck is the far half of a piece with a narrow waist.
    parts = label(beyond)[0]
    others = 1 + np.flatnonzero(np.bincount(parts.ravel())[1:] > _MIN_PART_AREA * PIECE_PX**2)
    yield mask & ~np.isin(parts, others)
    for other in others:
        yield from _apart(parts == other, distance)


def _region(faces: FaceMap, window: tuple[slice, slice], mask: NDArray[np.bool_], inside: Mask) -> Region:
    contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    outer, *holes = sorted(contours, key=cv2.contourArea, reverse=True)
    holes = [hole for hole in holes if cv2.contourArea(hole) > _MIN_HOLE_AREA * PIECE_PX**2]
    field = np.where(mask, 1, -1).astype(np.float32) * np.abs(faces.distance[window])
    origin, edges = complex(window[1].start, window[0].start), []
    for contour, sign in [(outer, 1), *((hole, -1) for hole in holes)]:
        ring = zero_level(sign * field, contour, max_points=4 * len(contour))[::sign]
        edges.append(Edge(as_curve(ring) + origin, reliability_along(faces.error[window], ring), []))
    cut_off = frame_contact(outer + as_points(np.array(origin)).astype(np.int32), inside) > 0
    return Region(edges, cut_off, window, mask)
