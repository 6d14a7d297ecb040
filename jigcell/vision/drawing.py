"""Draws the finished puzzle from the photos of its pieces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from jigcell.geometry.curves import Curve, Points, as_curve, as_points
from jigcell.vision.raster import Image, as_bgr

Colour = tuple[int, int, int]
"""Blue, green, red."""

TABLE: Colour = (52, 46, 42)
CARD: Colour = (226, 234, 238)
SEAM: Colour = (30, 28, 26)
ALERT: Colour = (0, 150, 255)
WHITE: Colour = (255, 255, 255)
MAX_PICTURE_PX = 3000
"""The longer side of the largest picture drawn. Assumed to be enough for a screen."""
_LETTER_WIDTH = 0.8
"""As a share of the text's height."""


@dataclass(frozen=True, eq=False)
class Tile:
    """A piece's photo, and the map z -> turn * z + shift from its pixels (as x + iy) to the assembly's unit."""

    image: Image | None
    """Without an image, the piece is drawn in plain card."""
    outline_px: Points
    turn: complex
    """Its modulus is the size of a pixel in the assembly's unit."""
    shift: complex
    doubtful: bool = False
    skew: complex = 0
    """Adds skew * conj(z), for a photo taken at a slant."""

    def placed(self) -> Curve:
        ring = as_curve(self.outline_px)
        return self.turn * ring + self.skew * ring.conj() + self.shift


@dataclass(frozen=True)
class Note:
    position: complex
    text: str
    colour: Colour
    max_width: float = math.inf
    """In the assembly's unit. A longer text loses its start, since the names of photos differ at their ends."""


def draw_assembly(tiles: Sequence[Tile], notes: Sequence[Note] = ()) -> Image:
    """Draw the tiles with y down. Doubtful ones are ringed, and each note is centred on its position."""
    if not tiles:
        return np.full((200, 300, 3), TABLE, np.uint8)
    rings = [tile.placed() for tile in tiles]
    points = as_points(np.concatenate([*rings, np.array([note.position for note in notes], np.complex128)]))
    piece = float(np.median([np.ptp(ring.real) for ring in rings]))
    low, high = points.min(axis=0) - 0.45 * piece, points.max(axis=0) + 0.45 * piece
    scale = min(MAX_PICTURE_PX / max(high - low), 220 / piece)
    width, height = np.ceil((high - low) * scale).astype(int)
    origin, piece_px = complex(*low), piece * scale
    outlines = [as_points((ring - origin) * scale) for ring in rings]

    canvas = _table_with_shadows(width, height, outlines, piece_px)
    for tile, outline in zip(tiles, outlines, strict=True):
        _paste(canvas, tile, outline, scale, origin)
    draw_lines(canvas, outlines, SEAM, 1)
    doubtful = [outline for tile, outline in zip(tiles, outlines, strict=True) if tile.doubtful]
    draw_lines(canvas, doubtful, ALERT, max(2, round(piece_px / 40)))
    text_px = max(9.0, piece_px / 9)
    for note in notes:
        centre, text = (note.position - origin) * scale, note.text
        if len(text) > (room := max(5.0, note.max_width * scale / (_LETTER_WIDTH * text_px))):
            text = ".." + text[2 - int(room) :]
        draw_label(canvas, text, (centre.real, centre.imag), text_px, note.colour)
    return canvas


def draw_lines(canvas: Image, lines: Sequence[Points], colour: Colour, width_px: int, closed: bool = True) -> None:
    cv2.polylines(canvas, [_fixed_point(line) for line in lines], closed, colour, width_px, cv2.LINE_AA, 4)


def draw_plain(canvas: Image, outlines: Sequence[Points]) -> None:
    for outline in outlines:
        cv2.fillPoly(canvas, [_fixed_point(outline)], CARD, shift=4)


def draw_label(canvas: Image, text: str, centre: tuple[float, float], height_px: float, colour: Colour) -> None:
    """Write on a dark plate, which is legible on any print, and keep it inside the picture."""
    font, size, weight = cv2.FONT_HERSHEY_SIMPLEX, height_px / 22, max(1, round(height_px / 14))
    (width, height), _ = cv2.getTextSize(text, font, size, weight)
    pad = round(height_px / 3)
    x = max(pad, min(round(centre[0] - width / 2), canvas.shape[1] - width - pad))
    y = max(height + pad, min(round(centre[1] + height / 2), canvas.shape[0] - pad))
    cv2.rectangle(canvas, (x - pad, y - height - pad), (x + width + pad, y + pad), SEAM, cv2.FILLED)
    cv2.putText(canvas, text, (x, y), font, size, colour, weight, cv2.LINE_AA)


def encoded(image: Image, suffix: str) -> bytes:
    """The content of a ".png" or ".jpg" file."""
    return cv2.imencode(suffix, image, [cv2.IMWRITE_JPEG_QUALITY, 88] if suffix == ".jpg" else [])[1].tobytes()


def _fixed_point(points: Points) -> cv2.typing.MatLike:
    """Points with 4 fractional bits, for OpenCV's sub-pixel drawing."""
    return np.rint(points * 16).astype(np.int32)


def _table_with_shadows(width: int, height: int, outlines: Sequence[Points], piece_px: float) -> Image:
    small = np.full((height // 4 + 1, width // 4 + 1, 3), TABLE, np.uint8)
    for outline in outlines:
        cv2.fillPoly(small, [_fixed_point((outline + 0.03 * piece_px) / 4)], (16, 14, 13), shift=4)
    return np.asarray(cv2.resize(cv2.GaussianBlur(small, (0, 0), piece_px / 100), (width, height)), np.uint8)


def _paste(canvas: Image, tile: Tile, outline: Points, scale: float, origin: complex) -> None:
    if tile.image is None:
        draw_plain(canvas, [outline])
        return
    x, y = np.floor(outline.min(axis=0)).astype(int)
    right, bottom = np.ceil(outline.max(axis=0)).astype(int) + 1
    patch = canvas[y:bottom, x:right]
    turn, skew = tile.turn * scale, tile.skew * scale
    columns = np.array([turn + skew, 1j * (turn - skew), (tile.shift - origin) * scale - complex(x, y)])
    matrix = np.stack([columns.real, columns.imag])
    source = cv2.GaussianBlur(tile.image, (0, 0), 0.35 / abs(turn)) if abs(turn) < 0.7 else tile.image
    turned = cv2.warpAffine(source, matrix, patch.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    mask = np.zeros(patch.shape[:2], np.uint8)
    cv2.fillPoly(mask, [_fixed_point(outline - (x, y))], 1, shift=4)
    np.copyto(patch, as_bgr(np.asarray(turned, np.uint8)), where=mask[..., None] > 0)
