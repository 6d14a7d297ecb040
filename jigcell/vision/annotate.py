"""Annotates a photo with what was found in it, and cuts its pieces out for the picture of the assembly."""

from collections.abc import Sequence

import cv2
import numpy as np

from jigcell.geometry.curves import Curve, as_curve, signed_area
from jigcell.vision.detect import HARMLESS, Detection, Photo, Reason
from jigcell.vision.drawing import ALERT, SEAM, TABLE, WHITE, Colour, Tile, draw_label, draw_lines, draw_plain
from jigcell.vision.piece import Piece, SideKind
from jigcell.vision.raster import Image, crop_around, rescaled

SIDE_COLOURS: dict[SideKind, Colour] = {
    SideKind.FLAT: (60, 230, 255),
    SideKind.TAB: (255, 60, 255),
    SideKind.BLANK: (255, 220, 40),
}
SIDE_SIGNS = {SideKind.FLAT: "F", SideKind.TAB: "T", SideKind.BLANK: "B"}
GREY: Colour = (190, 190, 190)


def preview(photo: Photo) -> Image | None:
    if photo.preview is None:
        return None
    return np.asarray(cv2.imdecode(np.frombuffer(photo.preview, np.uint8), cv2.IMREAD_COLOR), np.uint8)


def annotated(photo: Photo, picture: Image | None, pieces: Sequence[Piece], first_id: int) -> Image:
    """Mark ids, corners, side kinds and rejects on a photo's preview. `pieces` has the detections' final corners."""
    rings = [rescaled(detection.outline_px, photo.preview_scale) for detection in photo.detections]
    rejects = [rescaled(reject.outline_px, photo.preview_scale) for reject in photo.rejects]
    if picture is None:
        width, height = (max(1, round(side * photo.preview_scale)) for side in photo.size_px)
        canvas = cv2.repeat(np.full((1, width, 3), TABLE, np.uint8), height, 1).astype(np.uint8, copy=False)
        draw_plain(canvas, [ring[::2] for ring in rings + rejects])
    else:
        canvas = picture.copy()
    piece_px = float(np.median([np.sqrt(signed_area(ring)) for ring in rings])) if rings else 150.0
    text_px = max(8.0, piece_px / 13)
    for reject, ring in zip(photo.rejects, rejects, strict=True):
        draw_lines(canvas, [ring], GREY if reject.reason in HARMLESS else ALERT, 2)
    for number, (piece, ring) in enumerate(zip(pieces, rings, strict=True), first_id):
        centre = ring.mean(axis=0)
        for side, kind in enumerate(piece.kinds):
            points = ring[piece.side_indices(side)]
            draw_lines(canvas, [points[::3]], SIDE_COLOURS[kind], 2, closed=False)
            draw_label(canvas, SIDE_SIGNS[kind], tuple(points[len(points) // 2]), 0.8 * text_px, SIDE_COLOURS[kind])
        for x, y in np.rint(ring[list(piece.corners)]).astype(int).tolist():
            cv2.circle(canvas, (x, y), round(text_px / 3) + 1, SEAM, cv2.FILLED, cv2.LINE_AA)
            cv2.circle(canvas, (x, y), round(text_px / 3) - 1, WHITE, cv2.FILLED, cv2.LINE_AA)
        draw_label(canvas, str(number), tuple(centre), 1.3 * text_px, WHITE)
    for reject, ring in zip(photo.rejects, rejects, strict=True):
        spot = ring[ring[:, 1].argmin()] if reject.reason is Reason.LARGE else ring.mean(axis=0)
        draw_label(canvas, reject.reason, tuple(spot), text_px, GREY if reject.reason in HARMLESS else ALERT)
    return canvas


def cut_out(detection: Detection, picture: Image | None, scale: float, placed: Curve, max_px: float) -> Tile:
    """The tile that lays a piece's outline on the complex points `placed`.

    `picture` is the photo at `scale`. The crop is reduced to `max_px` across, so that a large job fits in memory.
    """
    ring, crop = rescaled(detection.outline_px, scale), None
    if picture is not None:
        crop, origin = crop_around(picture, ring, 3)
        factor = min(1.0, max_px / max(crop.shape))
        crop = np.asarray(cv2.resize(crop, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), np.uint8)
        ring = rescaled(ring - origin, factor)
    curve = as_curve(ring[::8])
    turn, skew, shift = np.linalg.lstsq(np.stack([curve, curve.conj(), np.ones(len(curve))], axis=1), placed[::8])[0]
    return Tile(crop, ring[::2], complex(turn), complex(shift), skew=complex(skew))
