"""Tells a photo of the lid from photos of pieces, which have pieces' shapes and lie on a plain background."""

from enum import IntEnum

import cv2
import numpy as np

from jigcell.geometry.curves import signed_area
from jigcell.lid.faces import as_lab
from jigcell.lid.photo import reduced
from jigcell.vision.annotate import preview
from jigcell.vision.detect import Photo
from jigcell.vision.piece import corner_cost
from jigcell.vision.raster import Float32Array, rescaled

# Set on the photo sets of docs/photos.md, and on real and rendered lids.
_THUMBNAIL_PX = 400
_SAME_COLOUR = 14.0
_CHANNEL_WEIGHTS = np.array([0.5, 1, 1], np.float32)
"""Of CIELAB. Lightness counts for less, because of shadows."""
_SURROUND = (0.06, 0.2)
"""The band round the outlines in which the background is judged, in piece sizes."""
_MAX_PLAIN, _MIN_VARIED = 0.12, 0.3
"""Values of `_variety`. Round real pieces it reached 0.06."""
_PIECE_COST, _HOPELESS_COST = 3.8, 8.0
"""A photo's median `corner_cost` reached 3.6 for real pieces, and 4 to 12 for shapes in a picture."""
_FEW, _MANY = 3, 8


class Content(IntEnum):
    PIECES = 0
    UNCLEAR = 1
    """Only finding the other photos' pieces in it can show that it is the lid."""
    PICTURE = 2
    """Whatever was found in it is no piece."""


def content_of(photo: Photo) -> Content:
    picture = preview(photo)
    if picture is None:
        return Content.PIECES
    lab = as_lab(reduced(picture, _THUMBNAIL_PX)) * _CHANNEL_WEIGHTS
    rings = [rescaled(seen.outline_px[::4], lab.shape[1] / photo.size_px[0]) for seen in photo.detections]
    outside = np.ones(lab.shape[:2], np.uint8)
    for ring in rings:
        cv2.fillPoly(outside, [np.rint(ring).astype(np.int32)], 0)
    overall = _variety(lab[outside > 0])
    if overall < _MAX_PLAIN:
        return Content.PIECES
    if not rings:
        return Content.UNCLEAR
    near, far = np.multiply(_SURROUND, np.median([np.sqrt(abs(signed_area(ring))) for ring in rings]))
    distances = cv2.distanceTransform(outside, cv2.DIST_L2, 3)
    around = _variety(lab[(distances > near) & (distances < far + 1.5)])
    cost = np.median([corner_cost(seen.piece) for seen in photo.detections])
    if around < _MAX_PLAIN and len(rings) >= (_FEW if cost < _PIECE_COST else _MANY):
        return Content.PIECES
    if overall > _MIN_VARIED and cost > (_PIECE_COST if around > _MIN_VARIED else _HOPELESS_COST):
        return Content.PICTURE
    return Content.UNCLEAR


def _variety(colours: Float32Array) -> float:
    """The share of the colours that differ from their median."""
    if not len(colours):
        return 0.0
    some = colours[:: 1 + len(colours) // 10_000]
    return float((np.linalg.norm(some - np.median(some, axis=0), axis=1) > _SAME_COLOUR).mean())
