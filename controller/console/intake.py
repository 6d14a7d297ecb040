"""From a person's photos to the cell's stock. Lengths are in units that make a typical piece 25 "millimetres"."""

import math
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from controller.matching import match
from controller.motion import Pose, Record, Shape
from controller.motion.mosaic import portrait_half_px, portrait_outline
from controller.motion.pose import degrees
from controller.vision.annotate import preview
from controller.vision.curves import as_curve, as_points, centroid, signed_area
from controller.vision.photo import Photo, Sighting
from controller.vision.photos import Haul
from controller.vision.pictures import TABLE, draw_plain
from controller.vision.piece import Points
from controller.vision.raster import Image, enlarged

PIECE_MM = 25.0
_TRAY_PITCH_MM = 1.8 * PIECE_MM
_RING_STRIDE = 4


def found_records(haul: Haul, keep: Callable[[str, Image], None]) -> Iterator[Record]:
    """The fields of each piece's `found` record. The photos and the portraits are kept on the way."""
    pieces = [sighting.piece for sighting in haul.pieces]
    # With the photos brought to one scale here, the journal alone is enough to match the pieces again.
    scales = (
        match(pieces, photos=haul.photo_numbers).scales if len(set(haul.photo_numbers)) > 1 else np.ones(len(pieces))
    )
    scales = scales * PIECE_MM / np.median(scales * [math.sqrt(signed_area(piece.outline)) for piece in pieces])
    number = 0
    for index, photo in enumerate(haul.photos):
        if not photo.sightings:
            continue
        picture = _picture(photo)
        keep(f"photos/{index}.jpg", picture)
        for sighting in photo.sightings:
            outline = sighting.piece.outline
            shape = Shape(as_curve((outline - centroid(outline)) * scales[number]), sighting.piece.colours)
            keep(f"pieces/{number}.jpg", _portrait(shape, picture, enlarged(sighting.outline_px, photo.preview_scale)))
            seen = {"photo": index, "name": photo.name, **_as_seen(shape, sighting, photo.preview_scale)}
            yield {"piece": number, "pose": tray_pose(number, len(pieces)).written(), **shape.written(), "seen": seen}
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


def _as_seen(shape: Shape, sighting: Sighting, scale: float) -> Record:
    ring = as_curve(enlarged(sighting.outline_px, scale))
    turn = complex(np.vdot(shape.outline - shape.outline.mean(), ring - ring.mean()))
    return {"ring_px": as_points(ring[::_RING_STRIDE]).round(1).tolist(), "turn_deg": round(degrees(turn), 1)}


def _portrait(shape: Shape, picture: Image, ring_px: Points) -> Image:
    outline, side_px = portrait_outline(shape), 2 * portrait_half_px(shape) + 1
    matrix = np.linalg.lstsq(np.column_stack([as_points(outline), np.ones(len(outline))]), ring_px)[0].T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, matrix, (side_px, side_px), None, flags, cv2.BORDER_REPLICATE), np.uint8)
