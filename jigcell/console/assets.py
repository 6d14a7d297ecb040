"""What a page shows besides the story: M's untouched scores, and the pieces' portraits."""

import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from jigcell.matching import COST_CAP, Matches
from jigcell.solver import frame_matrix
from jigcell.vision.drawing import CARD, encoded
from jigcell.vision.raster import Image

_LARGEST_TILE_PX = 256


def scores(matches: Matches | None) -> dict[str, Any]:
    """M before any verdict, in tenths of a nat, row by row. The page applies the verdicts."""
    if matches is None:
        return {"pieces": [], "right": [], "left": [], "tenths": []}
    matrix = frame_matrix(matches)
    return {
        "pieces": matrix.pieces.tolist(),
        "right": matrix.right.tolist(),
        "left": matrix.left.tolist(),
        "tenths": np.rint(10 * np.minimum(matrix.values, COST_CAP)).astype(int).ravel().tolist(),
    }


def read_portrait(folder: Path, piece: int) -> Image | None:
    try:
        image = cv2.imdecode(np.fromfile(folder / "pieces" / f"{piece}.jpg", np.uint8), cv2.IMREAD_COLOR)
    except (OSError, cv2.error):
        return None
    return None if image is None else np.asarray(image, np.uint8)


def atlas(folder: Path, pieces: int, most_px: int) -> bytes:
    """One square JPEG of all the portraits, row by row, with the root of their number, rounded up, in each row."""
    across = max(1, math.ceil(math.sqrt(pieces)))
    tile_px = min(_LARGEST_TILE_PX, most_px // across)
    sheet = np.empty((across, tile_px, across, tile_px, 3), np.uint8)
    sheet[:] = np.full((tile_px, 3), CARD, np.uint8)
    for piece in range(pieces):
        if (portrait := read_portrait(folder, piece)) is not None:
            while len(portrait) >= 2 * tile_px:  # Several times quicker than INTER_AREA at an odd ratio.
                portrait = np.asarray(cv2.resize(portrait, None, fx=0.5, fy=0.5), np.uint8)
            sheet[piece // across, :, piece % across] = cv2.resize(portrait, (tile_px, tile_px))
    return encoded(sheet.reshape(across * tile_px, across * tile_px, 3), ".jpg")
