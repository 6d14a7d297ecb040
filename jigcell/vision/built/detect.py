"""Sorts a photo of a partly built puzzle into the cells of its sections, loose pieces and rejects."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from jigcell.geometry.curves import Points, as_points, resample, signed_area
from jigcell.vision.background import Background, surrounding_surfaces
from jigcell.vision.built.knobs import PIECE_PER_KNOB
from jigcell.vision.built.levelling import Corners, Homography, level
from jigcell.vision.built.mesh import Mesh
from jigcell.vision.built.regions import Found, Region, find_regions
from jigcell.vision.built.sections import Cell, read_mesh, sections_in
from jigcell.vision.built.view import View, upright_view
from jigcell.vision.colours import INNER_DEPTHS, OUTER_DEPTHS, edge_colours
from jigcell.vision.detect import (
    MAX_FAINT_GUESSED_SHARE,
    SIZE_RANGE,
    Classifier,
    Detection,
    Photo,
    Reason,
    Reject,
    as_photo,
    detect_pieces,
)
from jigcell.vision.face_map import FaceMap
from jigcell.vision.faces import trace_faces
from jigcell.vision.files import read_photo
from jigcell.vision.markers import warped
from jigcell.vision.network import OUTSIDE_PX, PIECE_PX
from jigcell.vision.piece import OUTLINE_POINTS, BuiltCell, built_piece
from jigcell.vision.piece_size import ALIKE
from jigcell.vision.raster import Image, disc
from jigcell.vision.segment import top_to_bottom

# All assumed.
_MAX_SURFACES = 2
_MIN_LOOSE, _MAX_CLUMP = 2, 4
_LEFTOVER_RADIUS = 0.2
"""In piece sizes. Where a disc of this radius fits in a section's region but in no cell, something touches it."""


def detect_built(path: Path, name: str, page: int | None = None) -> Photo:
    """Read a photo of built sections. Each of their cells is a detection, and so is each loose piece beside them.

    A photo without any section is read as `detect_pieces` reads it.
    """
    image, unread = read_photo(path, page), None
    for number, surface in enumerate(islice(surrounding_surfaces(image), _MAX_SURFACES)):
        for found in find_regions(image, surface, thorough=number == 0):
            photo = _sorted(image, name, surface, found)
            if photo and any(detection.piece.built for detection in photo.detections):
                return photo
            if not photo and _holds_loose_pieces(found):
                return detect_pieces(path, name, page)
            unread = unread or photo
    return unread or detect_pieces(path, name, page)


def _holds_loose_pieces(found: Found) -> bool:
    """Whether several objects are of one piece's size, and none is much larger."""
    boxes = cv2.connectedComponentsWithStats((found.faces.distance > 0).view(np.uint8))[2]
    sizes = np.sqrt(boxes[1:, cv2.CC_STAT_AREA]) / (PIECE_PER_KNOB * found.knob_px)
    large = any(not region.cut_off and region.mask.sum() > _MAX_CLUMP * PIECE_PX**2 for region in found.regions)
    return not large and int(np.count_nonzero(np.abs(sizes - 1) < ALIKE)) >= _MIN_LOOSE


def _sorted(image: Image, name: str, surface: Background, found: Found) -> Photo | None:
    """None if nothing is like a section."""
    faces, regions, knob_px = found
    whole = [region for region in regions if not region.cut_off]
    levelling, read = _read(faces, whole, knob_px, (image.shape[1], image.shape[0]))
    rejects: list[Reject] = []
    sections: list[list[Detection]] = []
    used = []
    for region, view, mesh in read:
        if parts := sections_in(mesh):
            first = len(sections)
            sections += [[_detection(image, name, view, first + k, c) for c in part] for k, part in enumerate(parts)]
            rejects += _leftovers(faces, region, [cell for section in sections[first:] for cell in section])
            used.append(region)
    for region in regions:
        if region not in used and region.looks_built:
            reason = Reason.CUT_OFF if region.cut_off else Reason.SHAPE
            rejects.append(Reject(_in_photo(faces, as_points(region.edges[0].ring)), reason))
            used.append(region)
    if not used:
        return None
    cells = [cell for section in sections for cell in section]
    sizes_px = [np.sqrt(signed_area(cell.piece.outline)) for cell in cells]
    piece_px = float(np.median(sizes_px)) if cells else PIECE_PX / faces.zoom
    loose, others = _loose(image, name, _without(faces, used), levelling if cells else np.eye(3), piece_px)
    return as_photo(image, name, cells + loose, rejects + others, piece_px, surface.mean)


def _read(
    faces: FaceMap, regions: list[Region], knob_px: float, size_px: tuple[int, int]
) -> tuple[Homography, list[tuple[Region, View, Mesh]]]:
    """The levelling, and the regions that are grids. The first reading's corners level the photo for the second."""
    levelling, read, corners = np.eye(3), [], list[Corners]()
    for _ in range(2 if regions else 0):
        levelling, turns = level(faces, regions, size_px, corners)
        views = [upright_view(faces, *each, levelling, knob_px) for each in zip(regions, turns, strict=True)]
        meshes = [read_mesh(view, knob_px) if view else None for view in views]
        read = [(r, view, mesh) for r, view, mesh in zip(regions, views, meshes, strict=True) if view and mesh]
        corners = [_corners(view, mesh) for _, view, mesh in read]
    return levelling, read


def _corners(view: View, mesh: Mesh) -> Corners:
    rows, cols = np.nonzero(cv2.dilate(np.pad(mesh.filled, (0, 1)).view(np.uint8), np.ones((2, 2), np.uint8)))
    return Corners(
        warped(as_points(mesh.nodes[rows, cols]), view.to_photo), np.column_stack([cols, rows]).astype(float)
    )


def _detection(image: Image, name: str, view: View, section: int, cell: Cell) -> Detection:
    ring = warped(as_points(cell.ring), view.to_photo)
    outer, inner = (edge_colours(image, ring, depths) for depths in (OUTER_DEPTHS, INNER_DEPTHS))
    built = BuiltCell(section, cell.row, cell.col)
    return Detection(built_piece(view.rectified(cell.ring), built, outer, inner, cell.reliability), ring, name)


def _in_photo(faces: FaceMap, ring: Points) -> Points:
    return resample(faces.to_photo(ring), OUTLINE_POINTS, closed=True)


def _leftovers(faces: FaceMap, region: Region, cells: list[Detection]) -> Iterator[Reject]:
    """Whatever touches a section and is not part of it."""
    mask, corner = region.mask.astype(np.uint8), (region.window[1].start, region.window[0].start)
    for cell in cells:
        cv2.fillPoly(mask, [np.rint(faces.from_photo(cell.outline_px) - corner).astype(np.int32)], 0)
    opened = cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc(_LEFTOVER_RADIUS * PIECE_PX))
    for contour in cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        yield Reject(_in_photo(faces, contour[::-1, 0].astype(np.float64) + corner), Reason.CLUMP)


def _without(faces: FaceMap, regions: list[Region]) -> FaceMap:
    distance = faces.distance.copy()
    for region in regions:
        distance[region.window][region.mask] = OUTSIDE_PX
    return replace(faces, distance=distance)


def _loose(
    image: Image, name: str, faces: FaceMap, levelling: Homography, piece_px: float
) -> tuple[list[Detection], list[Reject]]:
    classifier, detections, rejects = Classifier(image, False, name, levelling), [], []
    for outline in top_to_bottom(trace_faces(faces)):
        if outline.size_px < SIZE_RANGE[0] * piece_px and outline.guessed_share > MAX_FAINT_GUESSED_SHARE:
            continue  # A stain, or the surface's grain.
        result = classifier.divided(outline) or classifier.classify(
            outline, classifier.as_piece(outline), piece_px, False
        )
        if isinstance(result, Reason):
            rejects.append(Reject(resample(outline.points_px, OUTLINE_POINTS, closed=True), result))
        else:
            detections += result
    return detections, rejects
