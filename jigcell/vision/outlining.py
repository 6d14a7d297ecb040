"""Outlines what lies in a photo. Plain image processing finds the objects, and the network finds their edges."""

from collections.abc import Sequence

import cv2
import numpy as np

from jigcell.geometry.curves import Points, signed_area
from jigcell.vision.background import Background, find_background
from jigcell.vision.blobs import piece_shaped, typical_size
from jigcell.vision.face_map import FaceMap, look_again, map_faces
from jigcell.vision.faces import trace_faces
from jigcell.vision.piece import NotAPiece, corner_cost, split_into_sides
from jigcell.vision.raster import Float32Array, Image, Mask, rescaled
from jigcell.vision.segment import Outline, rough_outlines, silhouettes, snapped, top_to_bottom

# Chosen by trial on rendered photos and the photo sets.
_MIN_ALIKE = 4
"""With fewer objects of one size, that size may be a fragment's or a group's, and others are tried."""
_GUESS_RATIOS = (1.5, 1.0, 0.65, 0.42)
_MIN_OVERLAP = 0.3
"""The share of an outline that must lie in a face, or the reverse, for them to be the same object."""
_GUESSED_RELIABILITY = 0.15
_MIN_GUESSED_SHARE = 0.03
"""A face gets a second look if this share of its outline has less than `_GUESSED_RELIABILITY`."""
_MAX_SECOND_LOOKS = 6


def outline_photo(image: Image, limit: float) -> tuple[list[Outline], Float32Array | None]:
    """The outlines from top to bottom, and the surface's mean colour, or None if the picture is a mask.

    Raises `TooManyOutlines` if there are more than `limit`.
    """
    if (outlines := silhouettes(image, limit)) is not None:
        return outlines, None
    background = find_background(image)
    rough = rough_outlines(image, background, background.piece_px or min(image.shape[:2]) / 6, limit)
    whole = [outline.points_px for outline in rough if not outline.cut_off] or [o.points_px for o in rough]
    if not whole:
        return [], background.mean
    piece_px = _piece_size(image, background, whole)
    faces = map_faces(image, background.colour, piece_px, [outline.points_px for outline in rough])
    objects = _filled(faces, rough)

    def is_wanted(face: Outline) -> bool:
        lone_piece = abs(_size(face.points_px) / piece_px - 1) < 0.3 and piece_shaped(face.points_px.astype(np.float32))
        return _overlap(faces, face, objects) > _MIN_OVERLAP or (lone_piece and not face.cut_off)

    found = [face for face in trace_faces(faces) if is_wanted(face)]
    doubtful = [face for face in found if not face.cut_off and _guessed_share(face) > _MIN_GUESSED_SHARE]
    if doubtful:
        for face in sorted(doubtful, key=_guessed_share)[-_MAX_SECOND_LOOKS:]:
            look_again(faces, face.points_px)
        found = [face for face in trace_faces(faces) if is_wanted(face)]
    traced = _filled(faces, found)
    others = [snapped(image, each, piece_px) for each in rough if _overlap(faces, each, traced) < _MIN_OVERLAP]
    return top_to_bottom(found + others), background.mean


def _piece_size(image: Image, background: Background, rings: list[Points]) -> float:
    """The square root of a piece's area. If the objects do not show it, the size at which the network sees pieces."""
    usual_px, sizes_px = typical_size(rings), np.array([_size(ring) for ring in rings])
    alike = np.abs(sizes_px / usual_px - 1) < 0.25
    if alike.sum() >= _MIN_ALIKE and np.sum(sizes_px[alike] ** 2) > 0.1 * np.sum(sizes_px**2):
        return usual_px
    largest_px = float(sizes_px.max())
    large = [ring for ring, size_px in zip(rings, sizes_px, strict=True) if size_px > largest_px / 4]
    best = (0.0, largest_px)
    for ratio in _GUESS_RATIOS:
        faces = trace_faces(map_faces(image, background.colour, ratio * largest_px, large))
        for parts in (parts for face in faces for parts in ((face,), *face.divisions)):
            size_px = typical_size([part.points_px for part in parts])
            best = max(best, (sum(map(_evidence, parts)), size_px))
    return best[1]


def _evidence(face: Outline) -> float:
    """How much of the photo this face explains as a piece."""
    try:
        cost = corner_cost(split_into_sides(face.points_px))
    except NotAPiece:
        return 0.0
    return signed_area(face.points_px) * (1 - _guessed_share(face)) / (3 + cost)


def _guessed_share(face: Outline) -> float:
    return 0.0 if face.reliability is None else float(np.mean(face.reliability < _GUESSED_RELIABILITY))


def _size(ring: Points) -> float:
    return float(np.sqrt(abs(signed_area(ring))))


def _filled(faces: FaceMap, outlines: Sequence[Outline]) -> Mask:
    mask = np.zeros(faces.distance.shape, np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [np.rint(rescaled(outline.points_px, faces.zoom)).astype(np.int32)], 1)
    return mask


def _overlap(faces: FaceMap, outline: Outline, mask: Mask) -> float:
    """The share of an outline's area that lies in a mask of the map's size."""
    rows, cols = window = faces.window(outline.points_px)
    ring = np.rint(rescaled(outline.points_px, faces.zoom) - (cols.start, rows.start)).astype(np.int32)
    within = mask[window][cv2.fillPoly(np.zeros_like(mask[window]), [ring], 1) > 0]
    return float(within.mean()) if within.size else 0.0
