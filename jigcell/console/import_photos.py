"""From a person's photos to the cell's stock. Lengths are in units that make a typical piece 25 "millimetres"."""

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
from jigcell.vision.raster import Image, enlarged

PIECE_MM = 25.0
_TRAY_PITCH_MM = 1.8 * PIECE_MM
_RING_STRIDE = 4


def found_events(detections: Detections, keep: Callable[[str, Image], None]) -> Iterator[PieceFound]:
    """An event for each piece. The photos and the portraits are kept on the way."""
    pieces = [sighting.piece for sighting in detections.pieces]
    # With the photos brought to one scale here, the journal alone is enough to match the pieces again.
    scales = (
        match(pieces, photos=detections.photo_numbers).scales
        if len(set(detections.photo_numbers)) > 1
        else np.ones(len(pieces))
    )
    scales = scales * PIECE_MM / np.median(scales * [math.sqrt(signed_area(piece.outline)) for piece in pieces])
    number = 0
    for index, photo in enumerate(detections.photos):
        if not photo.sightings:
            continue
        picture = _picture(photo)
        keep(f"photos/{index}.jpg", picture)
        for sighting in photo.sightings:
            outline = sighting.piece.outline
            shape = PieceModel(as_curve((outline - centroid(outline)) * scales[number]), sighting.piece.colours)
            keep(f"pieces/{number}.jpg", _portrait(shape, picture, enlarged(sighting.outline_px, photo.preview_scale)))
            seen = _place_in_photo(shape, sighting, index, photo)
            yield shape.to_event(number, tray_pose(number, len(pieces))).model_copy(update={"seen": seen})
            number += 1


def tray_pose(piece: int, pieces: int) -> Pose:
    """Where a loose piece is drawn: in rows to the left of the puzzles."""
    across = math.ceil(math.sqrt(pieces))
    row, col = divmod(piece, across)
    return Pose(_TRAY_PITCH_MM * complex(col - across, row - ((pieces - 1) // across) / 2))


def _picture(photo: Photo) -> Image:
    if (picture := preview(photo)) is not None:
        return picture
    width, height = (max(1, round(side * photo.preview_scale)) for side in photo.size_px)
    picture = np.full((height, width, 3), TABLE, np.uint8)
    draw_plain(picture, [enlarged(sighting.outline_px, photo.preview_scale) for sighting in photo.sightings])
    return picture


def _place_in_photo(shape: PieceModel, sighting: Detection, index: int, photo: Photo) -> PlaceInPhoto:
    ring = as_curve(enlarged(sighting.outline_px, photo.preview_scale))
    turn = complex(np.vdot(shape.outline - shape.outline.mean(), ring - ring.mean()))
    ring_px = as_points(ring[::_RING_STRIDE]).round(1).tolist()
    return PlaceInPhoto(photo=index, name=photo.name, ring_px=ring_px, turn_deg=round(degrees(turn), 1))


def _portrait(shape: PieceModel, picture: Image, ring_px: Points) -> Image:
    outline, side_px = portrait_outline(shape), 2 * portrait_half_px(shape) + 1
    matrix = np.linalg.lstsq(np.column_stack([as_points(outline), np.ones(len(outline))]), ring_px)[0].T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, matrix, (side_px, side_px), None, flags, cv2.BORDER_REPLICATE), np.uint8)
