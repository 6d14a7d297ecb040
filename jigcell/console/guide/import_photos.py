"""Turns the pieces found in a person's photos into journal events for guided assembly."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from jigcell.events import PieceFound, PlaceInPhoto, StoredPhoto
from jigcell.geometry import Pose, degrees
from jigcell.geometry.curves import Points, as_curve, as_points, centroid, signed_area
from jigcell.matching import match
from jigcell.perception import PieceModel
from jigcell.perception.mosaic import portrait_half_px, portrait_outline
from jigcell.vision.annotate import preview
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import Detection, Photo
from jigcell.vision.drawing import TABLE, draw_plain
from jigcell.vision.piece import Piece
from jigcell.vision.raster import Image, rescaled

# All assumed.
PIECE_MM = 25.0  # Photos have no scale, so a typical piece is taken to be this wide.
_TRAY_PITCH_MM = 1.8 * PIECE_MM  # The spacing of loose pieces on the map.
_RING_STRIDE = 4  # The ring drawn round a piece in its photo uses every fourth point.
_CORNER_MARGIN = 16  # In points of an outline.


@dataclass(frozen=True)
class PhotoSet:
    """All of a run's photos, the known ones first."""

    detections: Detections
    numbers: Sequence[int]
    """Each photo's number in the run."""
    ids: Mapping[Detection, int] = field(default_factory=dict)
    """The id of each piece that the run knows already."""
    known: Sequence[StoredPhoto] = ()

    @classmethod
    def first(cls, detections: Detections) -> "PhotoSet":
        return cls(detections, range(len(detections.photos)))

    @cached_property
    def piece_ids(self) -> list[int]:
        """For each of the detections' pieces."""
        fresh = itertools.count(len(set(self.ids.values())))
        return [self.ids[seen] if seen in self.ids else next(fresh) for seen in self.detections.pieces]


def found_events(photos: PhotoSet, save_image: Callable[[str, Image], None]) -> list[PieceFound]:
    """An event for each piece, in order of id. Saves a copy of each new photo, and a portrait of each piece."""
    detections = photos.detections
    # With each photo's scale, perspective and light removed here, the journal is enough to match the pieces again.
    matches = match([detection.piece for detection in detections.pieces], photos=detections.photo_numbers)
    sizes = matches.scales * [math.sqrt(signed_area(piece.outline)) for piece in matches.pieces]
    corrected = zip(photos.piece_ids, matches.pieces, matches.scales * PIECE_MM / np.median(sizes), strict=True)
    events = []
    for index, (number, photo) in enumerate(zip(photos.numbers, detections.photos, strict=True)):
        picture = picture_of(photo)
        if index >= len(photos.known):
            save_image(f"photos/{number}.jpg", picture)
        for detection, (piece_id, piece, scale) in zip(photo.detections, corrected, strict=False):
            shift = 0 if index < len(photos.known) else _clear_of_corners(piece)
            shape = _model(piece, scale, shift)
            ring_px = np.roll(rescaled(detection.outline_px, photo.preview_scale), shift, axis=0)
            save_image(f"pieces/{piece_id}.jpg", _portrait(shape, picture, ring_px))
            event = shape.to_event(piece_id, tray_pose(piece_id, len(sizes)))
            events.append(event.model_copy(update={"seen": _place_in_photo(shape, ring_px, number, photo.name)}))
    return sorted(events, key=lambda event: event.piece)


def _clear_of_corners(piece: Piece) -> int:
    """How far to roll an outline whose first point is by a corner. A later fit could otherwise renumber its sides."""
    near = min(piece.corners[0], len(piece.outline) - piece.corners[-1]) < _CORNER_MARGIN
    return 2 * _CORNER_MARGIN if near and not piece.built else 0


def _model(piece: Piece, scale: float, shift: int) -> PieceModel:
    colours, inner_colours, reliability = (
        None if values is None else np.roll(values, shift, axis=0)
        for values in (piece.colours, piece.inner_colours, piece.reliability)
    )
    outline_mm = np.roll(as_curve((piece.outline - centroid(piece.outline)) * scale), shift)
    return PieceModel(outline_mm, colours, inner_colours=inner_colours, reliability=reliability, built=piece.built)


def tray_pose(piece: int, pieces: int) -> Pose:
    """Where a loose piece is drawn: in rows to the left of the puzzles."""
    across = math.ceil(math.sqrt(pieces))
    row, col = divmod(piece, across)
    return Pose(_TRAY_PITCH_MM * complex(col - across, row - ((pieces - 1) // across) / 2))


def picture_of(photo: Photo) -> Image:
    """A reduced copy of the photo, or a drawing of its outlines if there is none."""
    if (picture := preview(photo)) is not None:
        return picture
    width, height = (max(1, round(side * photo.preview_scale)) for side in photo.size_px)
    picture = np.full((height, width, 3), TABLE, np.uint8)
    draw_plain(picture, [rescaled(detection.outline_px, photo.preview_scale) for detection in photo.detections])
    return picture


def _place_in_photo(shape: PieceModel, outline_px: Points, photo: int, name: str) -> PlaceInPhoto:
    ring = as_curve(outline_px)
    turn = complex(np.vdot(shape.outline - shape.outline.mean(), ring - ring.mean()))
    ring_px = as_points(ring[::_RING_STRIDE]).round(1).tolist()
    return PlaceInPhoto(photo=photo, name=name, ring_px=ring_px, turn_deg=round(degrees(turn), 1))


def _portrait(shape: PieceModel, picture: Image, ring_px: Points) -> Image:
    outline, side_px = portrait_outline(shape), 2 * portrait_half_px(shape) + 1
    matrix = np.linalg.lstsq(np.column_stack([as_points(outline), np.ones(len(outline))]), ring_px)[0].T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, matrix, (side_px, side_px), None, flags, cv2.BORDER_REPLICATE), np.uint8)
