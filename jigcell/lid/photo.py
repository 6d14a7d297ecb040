"""Reads the photo of a lid, and tells such a photo from photos of pieces."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from jigcell.config.errors import InputError
from jigcell.lid.faces import PieceImage
from jigcell.vision.annotate import preview
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import Photo
from jigcell.vision.files import KINDS, list_pages, read_photo
from jigcell.vision.raster import Image, rescaled

MIN_LID_PX = 100
"""Along the shorter side."""
_WORKING_PX = 1600
"""Along the longer side. It leaves 12 pixels across each of 3,000 pieces, on a lid that fills a fifth of the photo."""
_MAX_ELONGATION = 8


def read_lid(path: Path) -> Image:
    """The photo as displayed, reduced to the size that is worked with."""
    if path.is_dir():
        raise InputError(f"--lid {path} is a folder. Give one photo of the box's picture, as {KINDS}.")
    if not path.exists():
        raise InputError(f"--lid {path} does not exist. Check the path.")
    if len(list_pages([path])) > 1:
        raise InputError(f"--lid {path} has several pages. Give a file with only the box's picture.")
    image = read_photo(path)
    if not _is_usable_size(image):
        raise InputError(
            f"--lid {path} is {image.shape[1]} x {image.shape[0]} pixels. Give a photo of the box's picture that is "
            f"at least {MIN_LID_PX} pixels each way, and at most {_MAX_ELONGATION} times as long as it is wide."
        )
    return reduced(image, _WORKING_PX)


def lid_in(photo: Photo, path: Path) -> Image | None:
    """A photo that was searched for pieces, as a lid. `path` is its file."""
    try:
        return read_lid(path)
    except InputError:  # It is one page of several, or too small.
        picture = preview(photo)
        return reduced(picture, _WORKING_PX) if picture is not None and _is_usable_size(picture) else None


def _is_usable_size(image: Image) -> bool:
    return bool(min(image.shape[:2]) >= max(MIN_LID_PX, max(image.shape[:2]) / _MAX_ELONGATION))


def reduced(image: Image, longer_px: int) -> Image:
    factor = min(1.0, longer_px / max(image.shape[:2]))
    size = [max(1, round(factor * side)) for side in image.shape[1::-1]]
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)


def piece_images(detections: Detections) -> Iterator[PieceImage | None]:
    """Each piece in its photo, or None for one that was given as a mask."""
    for photo in detections.photos:
        picture = preview(photo) if photo.detections else None
        for seen in photo.detections:
            ring = rescaled(seen.outline_px, photo.preview_scale)
            yield None if picture is None else PieceImage(picture, seen.piece.outline, ring)
