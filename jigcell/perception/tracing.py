"""Traces the outlines of whatever lies on the mat in one picture, and merges several views of one outline.

A piece's wall shows on the sides that face the lens. It pulls the outline outwards, so those parts count for less.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from jigcell.calibration import View
from jigcell.config.table import Area
from jigcell.geometry.curves import Curve, Points, as_curve, as_points, outward_normals, signed_area
from jigcell.perception.scene import PieceKind
from jigcell.vision.background import push_pull
from jigcell.vision.edges import ring_of, smoothed, with_spacing
from jigcell.vision.face_map import map_faces
from jigcell.vision.faces import trace_faces
from jigcell.vision.raster import Float32Array, Mask, colour_norm, crop_around, disc, rescaled, sample, shrink
from jigcell.vision.segment import Outline, find_outlines, frame_contact

# These values were chosen by trial on simulated pictures.
_COARSE_PX_PER_MM = 2.0
_FAINT_LEVELS, _CLEAR_LEVELS = 14.0, 35.0
"""Differences from the mat's colour: one that is worth a closer look, and one that is surely an object."""
_MIN_FAINT_MM2 = 6.0
_NETWORK_ZOOM = 1.2
"""The network is more exact when it sees pieces this much larger than it usually does."""
_BIAS_MM, _WALL_BIAS_MM, _WALL_SCALE_MM = -0.028, 0.125, 0.25
"""The network's outline lies outside the face by the first, plus the second times tanh(wall width / the third)."""
_WALL_VARIANCE = 1.5
"""What a wide wall adds to a point's variance, which is 1 / reliability - 1."""
_UNIT_ERROR_MM = 0.11
"""The error whose variance is 1."""
_FUSION_PX_PER_MM, _MAX_VOTE_MM = 5.0, 0.5
"""Views vote on the signed distance to the edge, on a grid. The limit keeps an outlier from outvoting the rest."""


@dataclass(frozen=True, eq=False)
class Trace:
    """An outline on the table, with positive signed area."""

    ring: Points
    cut_off: bool
    variance: NDArray[np.float64] | None = None
    """For each point, 1 / `Piece.reliability` - 1. None for a plain edge."""
    wall_share: NDArray[np.float64] | float = 0.0
    """From 0 where no wall shows, to 1 where a wide one does."""


def trace_area(view: View, area: Area, mat: Float32Array, kind: PieceKind, height_mm: float) -> list[Trace]:
    """The outlines of all that reaches into the area, and perhaps of more."""
    calibration, px_per_mm = view.calibration, view.calibration.lens.px_per_mm
    corners = np.array([complex(x, y) for x in area.x_mm for y in area.y_mm])
    corners_px = as_points(calibration.to_pixels(corners, view.arm, height_mm))
    image, origin = crop_around(view.image, corners_px, kind.largest_mm * px_per_mm)
    factor = max(1, round(px_per_mm / _COARSE_PX_PER_MM))
    if min(image.shape[:2]) < 16 * factor:
        return []
    surface, difference = _compared_with_mat(shrink(image, factor).astype(np.float32), mat)
    wanted = cv2.fillConvexPoly(
        np.zeros(difference.shape, np.uint8),
        cv2.convexHull(np.rint((corners_px - origin) / factor).astype(np.int32)),
        1,
    )
    rough = [rescaled(ring, factor) for ring in _faint_objects(difference, wanted, px_per_mm / factor)]
    if not rough:
        return []
    if kind.plain:
        outlines = find_outlines(image)
    else:
        outlines = list(trace_faces(map_faces(image, surface, kind.size_mm * px_per_mm / _NETWORK_ZOOM, rough), False))
        outlines += _objects_without_faces(difference, outlines, factor, px_per_mm / factor)
    return [_on_table(view, outline, complex(*origin), height_mm) for outline in outlines]


def fused(traces: Sequence[Trace]) -> Trace:
    """One outline from several whole views: where the weighted mean of their signed distances is zero."""
    every = np.vstack([trace.ring for trace in traces])
    origin = every.min(axis=0) - 4 * _MAX_VOTE_MM
    shape = np.ceil((every.max(axis=0) + 4 * _MAX_VOTE_MM - origin) * _FUSION_PX_PER_MM).astype(int)[::-1]
    polygons = [np.rint((trace.ring - origin) * _FUSION_PX_PER_MM).astype(np.int32) for trace in traces]
    masks = np.array([cv2.fillPoly(np.zeros(shape, np.uint8), [polygon], 1) for polygon in polygons])
    reach = disc(_MAX_VOTE_MM * _FUSION_PX_PER_MM + 1)
    band = cv2.dilate(masks.max(axis=0), reach) > cv2.erode(masks.min(axis=0), reach)
    points = as_curve(np.argwhere(band)[:, ::-1] / _FUSION_PX_PER_MM + origin)
    votes, weights = np.array(
        [_vote(trace, points, mask[band] > 0) for trace, mask in zip(traces, masks, strict=True)]
    ).swapaxes(0, 1)
    mean = np.average(votes, axis=0, weights=weights)
    disagreement = np.average((votes - mean) ** 2, axis=0, weights=weights) / _UNIT_ERROR_MM**2
    depth, variance = np.where(masks[0], _MAX_VOTE_MM, -_MAX_VOTE_MM).astype(np.float32), np.zeros(shape, np.float32)
    depth[band], variance[band] = mean, 1 / weights.sum(axis=0) + disagreement / len(traces)
    contours, _ = cv2.findContours((depth > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return traces[0]
    ring = with_spacing(ring_of(max(contours, key=cv2.contourArea), 1.0), 1.0)
    for _ in range(3):
        steps = (_FUSION_PX_PER_MM * sample(depth, ring[None])[0]).clip(-0.6, 0.6)
        ring = with_spacing(smoothed(ring + steps[:, None] * outward_normals(smoothed(ring, 1.5)), 0.5), 1.0)
    return Trace(ring / _FUSION_PX_PER_MM + origin, False, smoothed(sample(variance, ring[None])[0].astype(float), 2.0))


def wall_widths_mm(view: View, points: Curve, normals: Curve, height_mm: float) -> NDArray[np.float64]:
    """How far beyond each point of a face's edge the foot of its wall shows. It is 0 where the face hides the wall."""
    slope = view.calibration.thickness_mm / (view.calibration.lens.height_mm - height_mm)
    return np.maximum(((complex(*view.axis) - points) * normals.conj()).real * slope, 0.0)


def _vote(trace: Trace, points: Curve, inside: NDArray[np.bool_]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """How far inside one outline each point is, and the weight of that."""
    assert trace.variance is not None
    apart_mm, nearest = KDTree(trace.ring).query(as_points(points))
    normals = as_curve(outward_normals(trace.ring))[nearest]
    depth_mm = ((as_curve(trace.ring)[nearest] - points) * normals.conj()).real
    depth_mm = np.where(apart_mm < _MAX_VOTE_MM, depth_mm, np.where(inside, _MAX_VOTE_MM, -_MAX_VOTE_MM))
    # A wall costs some precision. It also proves that there is an edge, so far from the outline it is no handicap.
    walls = _WALL_VARIANCE * np.broadcast_to(trace.wall_share, len(trace.ring))[nearest] ** 2
    return depth_mm, 1 / (trace.variance[nearest] + np.where(apart_mm < _MAX_VOTE_MM, walls, 0) + 0.05)


def _compared_with_mat(coarse: Float32Array, mat: Float32Array) -> tuple[Float32Array, Float32Array]:
    """The bare mat's colour at each pixel, following slow changes in the light, and each pixel's distance from it."""
    surface = np.asarray(np.zeros_like(coarse) + mat, np.float32)
    for limit in (_CLEAR_LEVELS, _FAINT_LEVELS / 2):
        like = (colour_norm(coarse - surface) < limit).view(np.uint8)
        if (bare := cv2.erode(like, disc(2)) > 0).any():
            surface = push_pull(coarse, bare, 12 * _COARSE_PX_PER_MM)
    return surface, colour_norm(coarse - surface)


def _faint_objects(difference: Float32Array, wanted: Mask | cv2.typing.MatLike, px_per_mm: float) -> list[Points]:
    """Rough outlines of what differs from the mat and reaches the wanted pixels. Camouflaged print has a faint rim."""
    differs = (difference > _FAINT_LEVELS).view(np.uint8)
    count, labels = cv2.connectedComponents(cv2.dilate(differs, disc(px_per_mm)))
    areas_mm2 = np.bincount(labels[differs > 0], minlength=count) / px_per_mm**2
    reaching = np.bincount(labels[wanted > 0], minlength=count) > 0
    kept = np.take(reaching & (areas_mm2 > _MIN_FAINT_MM2), np.asarray(labels, np.intp)).view(np.uint8)
    contours, _ = cv2.findContours(kept, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [contour.reshape(-1, 2).astype(np.float64) for contour in contours]


def _objects_without_faces(
    difference: Float32Array, faces: Sequence[Outline], factor: int, px_per_mm: float
) -> list[Outline]:
    """Rough outlines of things that the network does not take for pieces, such as coins and tools."""
    clear = cv2.morphologyEx((difference > _CLEAR_LEVELS).view(np.uint8), cv2.MORPH_OPEN, disc(px_per_mm))
    traced = np.zeros_like(clear)
    for face in faces:
        cv2.fillPoly(traced, [np.rint(rescaled(face.points_px, 1 / factor)).astype(np.int32)], 1)
    count, labels = cv2.connectedComponents(clear)
    missed = np.bincount(labels[traced > 0], minlength=count) < 0.3 * np.bincount(labels.ravel())
    mask = (np.take(missed, np.asarray(labels, np.intp)) & (labels > 0)).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    large = (contour for contour in contours if len(contour) > 16)
    return [Outline(rescaled(ring_of(each), factor), frame_contact(each, mask), None) for each in large]


def _on_table(view: View, outline: Outline, origin: complex, height_mm: float) -> Trace:
    ring = view.calibration.to_table(as_curve(outline.points_px) + origin, view.arm, height_mm)
    order = slice(None, None, 1 if signed_area(as_points(ring)) > 0 else -1)
    ring = ring[order]
    if outline.reliability is None:
        return Trace(as_points(ring), outline.cut_off)
    normals = as_curve(outward_normals(smoothed(as_points(ring), 1.5)))
    wall_share = np.tanh(wall_widths_mm(view, ring, normals, height_mm) / _WALL_SCALE_MM)
    ring = ring - (_BIAS_MM + _WALL_BIAS_MM * wall_share) * normals
    return Trace(as_points(ring), outline.cut_off, 1 / outline.reliability[order].astype(float) - 1, wall_share)
