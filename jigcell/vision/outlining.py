"""Outlines what lies in a photo. Plain image processing finds the objects, and the network finds their edges."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from jigcell.geometry.curves import centroid
from jigcell.vision.background import Background, find_background
from jigcell.vision.blobs import piece_shaped
from jigcell.vision.colours import INNER_DEPTHS, edge_colours, has_print
from jigcell.vision.face_map import FaceMap, can_map, look_again, map_faces
from jigcell.vision.faces import trace_faces
from jigcell.vision.piece_size import ALIKE, piece_size
from jigcell.vision.raster import Float32Array, Image, Mask, sample
from jigcell.vision.segment import Outline, rough_outlines, silhouettes, snapped, top_to_bottom

# Chosen by trial on rendered photos and the photo sets.
_MIN_OVERLAP = 0.3
"""The share of an outline that must lie in a face, or the reverse, for them to be the same object."""
_MAX_DISAGREEMENT_PX = 0.35
"""The standard deviation of the network's distances along an edge that is the face's."""
_MIN_GUESSED_SHARES = (0.03, 0.12)
"""A face gets a second look, and then a third, if this share of its outline is a guess."""
_MAX_SECOND_LOOKS, _MAX_SECOND_LOOK_SIZE = 6, 2.5
_GROUP_SIZES, _MIN_PART, _SEAM_ZOOM = (1.28, 4.3), 0.67, 1.45
"""In piece sizes: a face that may be a group, and its smallest piece. Groups are also seen at this higher zoom."""
_MAX_CONTACT = 4.0
"""An object with more of its outline on the photo's border, in piece sizes, is the table or the like."""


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
    piece_px = piece_size(image, background, whole)
    if not can_map(piece_px, [each.points_px for each in rough]):
        return [snapped(image, each, piece_px) for each in rough], background.mean
    single = [each for each in rough if not each.cut_off and abs(each.size_px / piece_px - 1) < ALIKE]
    if exact := _plain_edges(image, background, piece_px, single):
        rough = [each for each in rough if each not in single]
    faces = _faces(image, background, piece_px, rough, exact) if rough else []
    return top_to_bottom(exact + faces), background.mean


def _plain_edges(image: Image, background: Background, piece_px: float, rough: list[Outline]) -> list[Outline]:
    """The steepest edges round blank pieces, which are more exact than the network's, unless walls or shadows show.

    Those would make the two disagree, so the network checks a few pieces. If they are unsuitable, the result is empty.
    """
    if not rough or has_print([edge_colours(image, each.points_px, INNER_DEPTHS) for each in rough]):
        return []
    outlines = [snapped(image, each, piece_px) for each in rough]
    checked = [outlines[index].points_px for index in {0, len(rough) // 2, len(rough) - 1}]
    faces = map_faces(image, background.colour, piece_px, checked)
    depths = [sample(faces.distance, faces.from_photo(ring)[None]) for ring in checked]
    return outlines if np.mean([each.std() for each in depths]) < _MAX_DISAGREEMENT_PX else []


def _faces(
    image: Image, background: Background, piece_px: float, rough: list[Outline], done: list[Outline]
) -> list[Outline]:
    """The faces in these objects, and the steepest edge round each object that has none, such as a coin."""
    in_view = [each for each in rough if each.frame_contact_px < _MAX_CONTACT * piece_px]
    if not in_view:
        return [snapped(image, each, piece_px) for each in rough]
    faces = map_faces(image, background.colour, piece_px, [each.points_px for each in in_view])
    objects = _filled(faces, in_view)

    def is_wanted(face: Outline) -> bool:
        """Whether the face is an object's, or a piece so like the surface that plain processing missed it."""
        missed = not (done or face.cut_off) and abs(face.size_px / piece_px - 1) < ALIKE
        return _overlap(faces, face, objects) > _MIN_OVERLAP or (missed and piece_shaped(face.points_px.astype("f")))

    def traced_faces(divide: bool) -> list[Outline]:
        return [face for face in trace_faces(faces, divide) if is_wanted(face)]

    for min_share in _MIN_GUESSED_SHARES:
        doubtful = [face for face in traced_faces(False) if not face.cut_off and face.guessed_share > min_share]
        doubtful = [face for face in doubtful if face.size_px < _MAX_SECOND_LOOK_SIZE * piece_px]
        for face in sorted(doubtful, key=lambda face: face.guessed_share)[-_MAX_SECOND_LOOKS:]:
            look_again(faces, face.points_px)
        if not any(face.guessed_share > _MIN_GUESSED_SHARES[-1] for face in doubtful):
            break
    found = [_with_finer_seams(image, background, piece_px, face) for face in traced_faces(True)]
    traced = _filled(faces, found)
    others = [snapped(image, each, piece_px) for each in rough if _overlap(faces, each, traced) < _MIN_OVERLAP]
    return found + others


def _with_finer_seams(image: Image, background: Background, piece_px: float, face: Outline) -> Outline:
    """If the face may be several pieces, add the divisions that show at a higher zoom. A closed seam is very thin."""
    if face.cut_off or not _GROUP_SIZES[0] < face.size_px / piece_px < _GROUP_SIZES[1]:
        return face
    closer = trace_faces(map_faces(image, background.colour, piece_px / _SEAM_ZOOM, [face.points_px]))
    same = (each for each in closer if np.abs(centroid(each.points_px) - centroid(face.points_px)).max() < piece_px / 5)
    finer = [parts for each in same for parts in each.divisions if min(p.size_px for p in parts) > _MIN_PART * piece_px]
    return replace(face, divisions=(*face.divisions, *finer))


def _filled(faces: FaceMap, outlines: Sequence[Outline]) -> Mask:
    mask = np.zeros(faces.distance.shape, np.uint8)
    for outline in outlines:
        cv2.fillPoly(mask, [np.rint(faces.from_photo(outline.points_px)).astype(np.int32)], 1)
    return mask


def _overlap(faces: FaceMap, outline: Outline, mask: Mask) -> float:
    """The share of an outline's area that lies in a mask of the map's size."""
    rows, cols = window = faces.window(outline.points_px)
    ring = np.rint(faces.from_photo(outline.points_px) - (cols.start, rows.start)).astype(np.int32)
    if not mask[window].size:  # The outline lies outside the map.
        return 0.0
    within = mask[window][cv2.fillPoly(np.zeros_like(mask[window]), [ring], 1) > 0]
    return float(within.mean()) if within.size else 0.0
