"""Small pictures of each piece, lit for the way that it lies, from which the colour camera's frames are put together.

The edge's sizes and shades were matched by eye to enlarged photos of a real puzzle: see docs/simulator.md.
"""

import cmath
import math
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.sim.appearance import MAT_COLOURS, Appearance
from jigcell.sim.body import Body
from jigcell.sim.cut import Cut
from jigcell.sim.picture import fractal_noise, generate_picture, with_patches
from jigcell.sim.raster import Canvas, blurred, coverage, facing, shifted

Layer = NDArray[np.uint8]
"""BGR multiplied by the opacity, and in the fourth channel the transparency."""

_CARD, _BACK, _WALL = (200, 205, 210), (150, 165, 175), (107, 112, 120)  # BGR: a blank face, a back, and the cut edge.
_BEVEL_MM, _BEVEL_SHADING, _GLINT = 0.37, 0.27, 0.5
_SHADOW_MM, _SHADOW_BLUR_MM, _SHADOW_DEPTH = 0.7, 0.22, 0.4
_AMBIENT_DEPTH = 0.15  # The light is also a little dimmer all round a piece's foot, over the bevel's width.
_PRINT_GRAIN = 0.02
SHADOW_REACH_MM = 1.5
_PICTURE_PX_PER_MM, _MAX_PICTURE_PX = 6.0, 8e6
_LAMP_STEPS = 24  # A piece is lit again when it has turned by one of so many steps of a circle.
_MAX_KEPT = 160  # Bounds the memory, at about a megabyte a piece.
_EDGE_BLUR_PX = 0.45


@dataclass(frozen=True, eq=False)
class Sprite:
    corner: complex
    """The point of the piece at the top left pixel."""
    lamp: complex
    """The direction towards the lamp in the sprite, which has y down."""
    face: Layer
    foot: Layer | None
    """The wall where it meets the table, with its shadow."""
    wall: Layer | None


class Sprites:
    def __init__(self, appearance: Appearance, cuts: Sequence[Cut], seed: Sequence[int]) -> None:
        self._appearance, self._cuts, self._seed = appearance, cuts, seed
        self._lamp = cmath.rect(1, np.random.default_rng(seed).uniform(0, math.tau))
        self._kept: OrderedDict[Body, Sprite] = OrderedDict()

    def of(self, body: Body, px_per_mm: float) -> Sprite:
        lamp = (self._lamp / body.turn).conjugate()
        sprite = self._kept.pop(body, None)
        if sprite is None or (sprite.foot is not None and abs(lamp - sprite.lamp) > math.tau / _LAMP_STEPS):
            sprite = self._draw(body, px_per_mm, lamp)
        self._kept[body] = sprite
        if len(self._kept) > _MAX_KEPT:
            self._kept.popitem(last=False)
        return sprite

    @cached_property
    def pictures(self) -> list[tuple[NDArray[np.uint8], complex, float]]:
        """For each cut: its print, the point of the cut at its top left, and its pixels per millimetre."""
        return [self._picture(cut, number) for number, cut in enumerate(self._cuts)]

    def _picture(self, cut: Cut, number: int) -> tuple[NDArray[np.uint8], complex, float]:
        (width_mm, height_mm), source = cut.size_mm, self._appearance.picture
        px_per_mm = min(_PICTURE_PX_PER_MM, math.sqrt(_MAX_PICTURE_PX / (width_mm * height_mm)))
        width, height = round(width_mm * px_per_mm), round(height_mm * px_per_mm)
        if isinstance(source, str):
            rng, piece_px = np.random.default_rng([*self._seed, 1, number]), math.sqrt(width * height / len(cut.pieces))
            picture = generate_picture(rng, height, width, piece_px)
            picture = with_patches(picture, MAT_COLOURS[self._appearance.mat], rng, piece_px)
        else:  # The picture fills the puzzle, and what overhangs is cut off.
            zoom = max(width / source.shape[1], height / source.shape[0])
            top, left = (
                int((size - wanted / zoom) / 2) for size, wanted in zip(source.shape, (height, width), strict=False)
            )
            crop = source[top : source.shape[0] - top, left : source.shape[1] - left]
            method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
            picture = np.asarray(cv2.resize(crop, (width, height), interpolation=method), np.uint8)
        origin = complex(*np.vstack([piece.outline_mm for piece in cut.pieces]).min(axis=0))
        return picture, origin, px_per_mm

    def _draw(self, body: Body, px_per_mm: float, lamp: complex) -> Sprite:
        margin = (1 + SHADOW_REACH_MM) * (1 - 1j)
        corner = complex(body.seen.real.min(), body.seen.imag.max()) - margin
        ring = (body.seen - corner).conj() * px_per_mm
        shape = round(ring.imag.max() + margin.real * px_per_mm), round(ring.real.max() + margin.real * px_per_mm)
        cover = blurred(coverage([ring], [1.0], shape[1], shape[0]).clip(0, 1), _EDGE_BLUR_PX)
        colours = self._print(body, corner, px_per_mm, shape)
        if not self._appearance.card_edges:
            return Sprite(corner, lamp, _layer(colours, cover, cover), None, None)
        rng = np.random.default_rng([*self._seed, 2, body.puzzle, body.row, body.col])
        wear = fractal_noise(rng, shape, 3 * px_per_mm, 0.8)
        bevel_px = _BEVEL_MM * px_per_mm
        rounded = blurred(cover, bevel_px)
        lit = facing(rounded, lamp, bevel_px)
        grain = _PRINT_GRAIN * fractal_noise(rng, shape, max(1.0, 0.3 * px_per_mm), 1.0)
        glints = _GLINT * np.exp(-np.square((lit - 0.75) / 0.2)) * np.clip(0.5 + 0.6 * wear, 0, 1.5)
        shade = (1 + _BEVEL_SHADING * lit + grain) * (1 - glints)
        colours = colours * shade[..., None] + 255 * glints[..., None]
        walls = np.array(_WALL, np.float32) * (1 + 0.4 * lit + 0.07 * wear)[..., None]
        cast = np.maximum(*(shifted(cover, -lamp * share * _SHADOW_MM * px_per_mm) for share in (0.5, 1)))
        light = (1 - _SHADOW_DEPTH * blurred(cast, _SHADOW_BLUR_MM * px_per_mm)) * (1 - _AMBIENT_DEPTH * rounded)
        foot = _layer(walls, cover, 1 - light * (1 - cover))
        return Sprite(corner, lamp, _layer(colours, cover, cover), foot, _layer(walls, cover, cover))

    def _print(self, body: Body, corner: complex, px_per_mm: float, shape: tuple[int, int]) -> Canvas:
        if body.face_down or self._appearance.is_blank:
            plain = _CARD if self._appearance.is_blank else _BACK
            return np.full((*shape, 3), body.shade * np.array(plain), np.float32)
        picture, origin, picture_px_per_mm = self.pictures[body.puzzle]
        start, step = ((corner + body.home).conjugate() - origin) * picture_px_per_mm, picture_px_per_mm / px_per_mm
        matrix = np.array([[step, 0, start.real - 0.5], [0, step, start.imag - 0.5]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(picture, matrix, shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT).astype("f")


def _layer(colours: NDArray[np.floating], cover: Canvas, opacity: NDArray[np.floating]) -> Layer:
    planes = [cv2.multiply(plane, cover, dtype=cv2.CV_8U) for plane in cv2.split(colours.astype(np.float32))]
    return np.asarray(cv2.merge([*planes, cv2.convertScaleAbs(1 - opacity, alpha=255)]), np.uint8)
