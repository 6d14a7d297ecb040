"""Turns the pieces found in a person's photos into journal events for guided assembly."""

import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from jigcell.events import PieceFound, PlaceInPhoto
from jigcell.geometry import Pose, degrees
from jigcell.geometry.curves import Points, as_curve, as_points, centroid, signed_area
from jigcell.matching import match
from jigcell.perception import PieceModel
from jigcell.perception.mosaic import portrait_half_px, portrait_outline
from jigcell.vision.annotate import preview
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import Detection, Photo
from jigcell.vision.drawing import TABLE, draw_plain
from jigcell.vision.raster import Image, rescaled

# All assumed.
PIECE_MM = 25.0  # Photos have no scale, so a typical piece is taken to be this wide.
_TRAY_PITCH_MM = 1.8 * PIECE_MM  # The spacing of loose pieces on the map.
_RING_STRIDE = 4  # The ring drawn round a piece in its photo uses every fourth point.


def found_events(detections: Detections, save_image: Callable[[str, Image], None]) -> Iterator[PieceFound]:
    """Yield an event for each piece, and save a copy of each photo and a portrait of each piece."""
    # With each photo's scale, perspective and light removed here, the journal is enough to match the pieces again.
    matches = match([detection.piece for detection in detections.pieces], photos=detections.photo_numbers)
    pieces, scales = matches.pieces, matches.scales
    scales = scales * PIECE_MM / np.median(scales * [math.sqrt(signed_area(piece.outline)) for piece in pieces])
    number = 0
    for index, photo in enumerate(detections.photos):
        if not photo.detections:
            continue
        picture = _preview(photo)
        save_image(f"photos/{index}.jpg", picture)
        for detection in photo.detections:
            piece = pieces[number]
            outline_mm = as_curve((piece.outline - centroid(piece.outline)) * scales[number])
            shape = PieceModel(
                outline_mm, piece.colours, inner_colours=piece.inner_colours, reliability=piece.reliability
            )
            save_image(
                f"pieces/{number}.jpg", _portrait(shape, picture, rescaled(detection.outline_px, photo.preview_scale))
            )
            seen = _place_in_photo(shape, detection, index, photo)
            yield shape.to_event(number, tray_pose(number, len(pieces))).model_copy(update={"seen": seen})
            number += 1


def tray_pose(piece: int, pieces: int) -> Pose:
    """Where a loose piece is drawn: in rows to the left of the puzzles."""
    across = math.ceil(math.sqrt(pieces))
    row, col = divmod(piece, across)
    return Pose(_TRAY_PITCH_MM * complex(col - across, row - ((pieces - 1) // across) / 2))


def _preview(photo: Photo) -> Image:
    """A reduced copy of the photo, or a drawing of its outlines if there is none."""
    if (picture := preview(photo)) is not None:
        return picture
    width, height = (max(1, round(side * photo.preview_scale)) for side in photo.size_px)
    picture = np.full((height, width, 3), TABLE, np.uint8)
    draw_plain(picture, [rescaled(detection.outline_px, photo.preview_scale) for detection in photo.detections])
    return picture


def _place_in_photo(shape: PieceModel, detection: Detection, index: int, photo: Photo) -> PlaceInPhoto:
    ring = as_curve(rescaled(detection.outline_px, photo.preview_scale))
    turn = complex(np.vdot(shape.outline - shape.outline.mean(), ring - ring.mean()))
    ring_px = as_points(ring[::_RING_STRIDE]).round(1).tolist()
    return PlaceInPhoto(photo=index, name=photo.name, ring_px=ring_px, turn_deg=round(degrees(turn), 1))


def _portrait(shape: PieceModel, picture: Image, ring_px: Points) -> Image:
    outline, side_px = portrait_outline(shape), 2 * portrait_half_px(shape) + 1
    matrix = np.linalg.lstsq(np.column_stack([as_points(outline), np.ones(len(outline))]), ring_px)[0].T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, matrix, (side_px, side_px), None, flags, cv2.BORDER_REPLICATE), np.uint8)
