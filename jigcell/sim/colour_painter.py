"""Draws printed cardboard on a coloured mat, fast enough for every frame of a run.

The scene is first drawn as an upright pinhole camera would see it, where each sprite needs only an affine warp. One
remap then adds the tilt and the lens. The two interpolations together blur about as much as `Physics.blur_px`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.config.camera import CameraSettings
from jigcell.geometry.curves import Curve
from jigcell.sim.appearance import MAT_COLOURS, Appearance
from jigcell.sim.body import Body
from jigcell.sim.optics import Optics, true_optics
from jigcell.sim.painter import Painter, Viewpoint, Window, between_nodes, extent, mesh
from jigcell.sim.physics import RigErrors
from jigcell.sim.raster import Canvas, blurred
from jigcell.sim.sprites import SHADOW_REACH_MM, Layer, Sprite, Sprites
from jigcell.sim.table import Table

_ZOOM = 0.75  # The pinhole picture's resolution, as a share of the camera's.
_GRAIN, _GRAIN_MM, _GRAIN_TILE_PX = 0.025, 0.15, 256  # The felt's texture: its contrast, size and period. Assumed.
_WALL_STEP_MM = 0.45  # A wall that shows wider than this is filled in with a second copy, half way up.
_NOISE_ROWS = 64  # Each frame takes the noise from a random start within so many spare rows.


class ColourPainter(Painter):
    _canvas: NDArray[np.uint8]
    _mat: NDArray[np.uint8]
    _pinhole: Optics
    _to_canvas: tuple[Canvas, Canvas]

    def __init__(
        self, settings: CameraSettings, table: Table, rng: np.random.Generator, appearance: Appearance, sprites: Sprites
    ) -> None:
        super().__init__(settings, table, rng, _ZOOM * settings.px_per_mm)
        self._appearance, self._sprites = appearance, sprites
        self._optics: Optics | None = None
        self._light = cv2.merge([cv2.convertScaleAbs(self._uneven_light(), alpha=255)] * 3)
        width, height = settings.resolution_px
        noise = rng.standard_normal(3 * width * (height + _NOISE_ROWS), np.float32)
        self._noise = cv2.convertScaleAbs(noise, alpha=table.physics.sensor_noise, beta=128).ravel()
        grain = np.tile(rng.standard_normal((_GRAIN_TILE_PX,) * 2, np.float32), (3, 3))
        grain = blurred(grain, max(_GRAIN_MM * self._px_per_mm, 0.5))[(np.s_[_GRAIN_TILE_PX:-_GRAIN_TILE_PX],) * 2]
        shade = 1 + appearance.card_edges * _GRAIN * grain / grain.std()
        self._felt = cv2.convertScaleAbs(shade[..., None] * np.array([*MAT_COLOURS[appearance.mat], 0], np.float32))

    def begin(self, viewpoint: Viewpoint) -> None:
        if viewpoint.optics is not self._optics:
            self._aim(viewpoint.optics)
        self._viewpoint = replace(viewpoint, optics=self._pinhole)
        origin = self._pinhole.project(np.array([-viewpoint.lens]), self._settings.height_mm)[0]
        left, top = (round(-px) % _GRAIN_TILE_PX for px in (origin.real, origin.imag))
        np.copyto(self._canvas, self._mat[top : top + self._size_px[1], left : left + self._size_px[0]])

    def draw_pieces(self, bodies: Sequence[Body], lift_mm: float, raised: bool) -> None:
        thickness_mm, lens = self._table.physics.thickness_mm, self._viewpoint.lens
        centres = self._project(np.array([body.position for body in bodies]), lift_mm)
        shown = [
            (body, self._sprites.of(body, self._px_per_mm), lift_mm + body.proud * thickness_mm)
            for body, centre in zip(bodies, centres, strict=True)
            if self._window(np.array([centre]), math.ceil(1.1 * (body.radius_mm + 2) * self._px_per_mm))
        ]
        for body, sprite, top_mm in shown:
            if sprite.foot is not None:
                self._stamp(body, sprite, sprite.foot, top_mm - thickness_mm, SHADOW_REACH_MM)
        positions = np.array([body.position for body in bodies])
        for body, sprite, top_mm in shown:
            enclosed = np.count_nonzero(np.abs(positions - body.position) < 1.5 * body.radius_mm) > 4
            lean_mm = abs(body.position - lens) * thickness_mm / self._settings.height_mm
            if sprite.wall is not None and lean_mm > _WALL_STEP_MM and not enclosed:
                self._stamp(body, sprite, sprite.wall, top_mm - thickness_mm / 2, 0.0)
        for body, sprite, top_mm in shown:
            self._stamp(body, sprite, sprite.face, top_mm, 0.0)

    def expose(self) -> NDArray[np.uint8]:
        frame = cv2.cvtColor(cv2.remap(self._canvas, *self._to_canvas, cv2.INTER_LINEAR), cv2.COLOR_BGRA2BGR)
        cv2.multiply(frame, self._light, dst=frame, scale=1 / 255)
        start = self._rng.integers(len(self._noise) - frame.size)
        cv2.addWeighted(frame, 1, self._noise[start : start + frame.size].reshape(frame.shape), 1, -128, dst=frame)
        return np.asarray(frame, np.uint8)

    def _aim(self, optics: Optics) -> None:
        """Make a pinhole camera that sees all that the true one does, and the map between their pixels."""
        width, height = self._settings.resolution_px
        pinhole = replace(true_optics(self._settings, RigErrors()), focal_px=self._px_per_mm * self._settings.height_mm)
        nodes = pinhole.project(optics.unproject(mesh(width, height)), 1.0)
        corner = complex(nodes.real.min(), nodes.imag.min())
        nodes -= corner
        self._optics, self._pinhole = optics, replace(pinhole, centre_px=pinhole.centre_px - corner)
        self._size_px = math.ceil(nodes.real.max()), math.ceil(nodes.imag.max())
        x, y = (np.ascontiguousarray(each) for each in between_nodes(nodes, width, height))
        self._to_canvas = x, y
        self._mat = np.tile(self._felt, (*(size // _GRAIN_TILE_PX + 2 for size in self._size_px[::-1]), 1))
        self._canvas = np.empty((*self._size_px[::-1], 4), np.uint8)

    def _stamp(self, body: Body, sprite: Sprite, layer: Layer, lift_mm: float, margin_mm: float) -> None:
        """Warp one of a piece's layers into place at that height, and blend it over the canvas."""
        centre, right, down = self._project(body.on_table(np.array([0, 1, -1j])), lift_mm)

        def pixels(local: Curve) -> Curve:
            return np.asarray(centre + (right - centre) * local.real - (down - centre) * local.imag, np.complex128)

        if (window := self._window(pixels(body.seen[::3]), 6 + round(margin_mm * self._px_per_mm))) is None:
            return
        corner, width, height = extent(window)
        origin, x_step, y_step = pixels(sprite.corner + np.array([0, 1, -1j]) / self._px_per_mm) - corner
        columns = np.array([x_step - origin, y_step - origin, origin])
        warped = cv2.warpAffine(
            layer, np.stack([columns.real, columns.imag]), (width, height), borderValue=(0, 0, 0, 255)
        )
        part = self._canvas[window]
        cv2.multiply(part, cv2.cvtColor(cv2.extractChannel(warped, 3), cv2.COLOR_GRAY2BGRA), dst=part, scale=1 / 255)
        cv2.add(part, warped, dst=part)

    def _overlay(self, window: Window, grey: Canvas | float, cover: Canvas, shade: Canvas | None) -> None:
        part, levels = self._canvas[window], (255 * (1 - cover) * (1 if shade is None else shade), grey * cover)
        kept, added = (cv2.cvtColor(cv2.convertScaleAbs(each), cv2.COLOR_GRAY2BGRA) for each in levels)
        cv2.multiply(part, kept, dst=part, scale=1 / 255)
        cv2.add(part, added, dst=part)
