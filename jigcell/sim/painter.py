"""Turns what the camera has in view into pixels. `GreyPainter` draws the ideal world: plain card on a dark mat."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.config.camera import CameraSettings
from jigcell.geometry.curves import Curve
from jigcell.sim.body import Body
from jigcell.sim.optics import Optics
from jigcell.sim.raster import Canvas, coverage
from jigcell.sim.table import Print, Table

Window = tuple[slice, slice]

# All assumed.
_MAT, _CARD, _PAPER, _INK = 42.0, 205.0, 230.0, 25.0  # Grey levels under full light.
_SHADOW = 0.4  # How much a riding piece darkens what is under its edge.
_MESH_PX = 8  # A print is mapped exactly on a mesh of this spacing, and interpolated between.


@dataclass(frozen=True, eq=False)
class Viewpoint:
    optics: Optics
    lens: complex
    """The point of the table under the lens."""
    lens_z_mm: float


class Painter(ABC):
    """Draws one frame from the bottom up, between `begin` and `expose`. A lift is a height above the table."""

    _viewpoint: Viewpoint
    _size_px: tuple[int, int]
    """The width and height of what is drawn on."""

    def __init__(self, settings: CameraSettings, table: Table, rng: np.random.Generator, px_per_mm: float) -> None:
        self._settings, self._table, self._rng, self._px_per_mm = settings, table, rng, px_per_mm

    @abstractmethod
    def begin(self, viewpoint: Viewpoint) -> None: ...

    @abstractmethod
    def draw_pieces(self, bodies: Sequence[Body], lift_mm: float, raised: bool) -> None:
        """Draw pieces whose tops are at one height. They are `raised` unless they lie on the table."""

    @abstractmethod
    def expose(self) -> NDArray[np.uint8]:
        """The frame, with the camera's blur, noise and uneven light."""

    @abstractmethod
    def _overlay(self, window: Window, grey: Canvas | float, cover: Canvas, shade: Canvas | None) -> None:
        """Multiply the window by `shade`, then blend the grey over it."""

    def draw_flat(self, ring: Curve, lift_mm: float, grey: float, shadow: bool) -> None:
        self._draw_rings([self._project(ring, lift_mm)], [1.0], grey, shadow)

    def draw_print(self, sheet: Print, lift_mm: float) -> None:
        rows, cols = sheet.image.shape
        across = np.linspace(-0.5, 0.5, 9)
        spots = sheet.position + sheet.turn * (cols * across + 1j * rows * across[:, None]).ravel() / sheet.px_per_mm
        if (window := self._window(self._project(spots, lift_mm), 8)) is None:
            return
        view, (corner, width, height) = self._viewpoint, extent(window)
        rays = view.optics.unproject(corner + mesh(width, height))
        points = view.lens + rays * self._settings.height_mm
        for _ in range(2):
            points = view.lens + rays * (view.lens_z_mm - self._table.surface_mm(points) - lift_mm)
        texels = ((points - sheet.position) / sheet.turn).conj() * sheet.px_per_mm + complex(cols - 1, rows - 1) / 2
        # A pixel averages the ink under it.
        sigma = 0.35 * sheet.px_per_mm / self._px_per_mm
        ink = _INK + (_PAPER - _INK) / 255 * cv2.GaussianBlur(sheet.image, (0, 0), sigma).astype(np.float32)
        grey = np.zeros((height, width), np.float32)
        cv2.remap(ink, *between_nodes(texels, width, height), cv2.INTER_LINEAR, grey, cv2.BORDER_TRANSPARENT)
        self._overlay(window, grey, (grey > 0).astype(np.float32), None)

    def _draw_rings(self, rings: list[Curve], shades: list[float], grey: float, shadow: bool) -> None:
        if (window := self._window(np.concatenate(rings), 16)) is None:
            return
        corner, width, height = extent(window)
        cover = coverage([ring - corner for ring in rings], shades, width, height)
        np.minimum(cover, max(shades), out=cover)
        shade = None
        if shadow:
            shade = 1 - 2 * _SHADOW * cv2.GaussianBlur(cover, (0, 0), 0.15 * self._px_per_mm).clip(0, 0.5)
        self._overlay(window, grey, cover, None if shade is None else np.asarray(shade, np.float32))

    def _project(self, points: Curve, lift_mm: NDArray[np.float64] | float) -> Curve:
        view = self._viewpoint
        return view.optics.project(points - view.lens, view.lens_z_mm - self._table.surface_mm(points) - lift_mm)

    def _window(self, pixels: Curve, margin: int) -> Window | None:
        """The rows and columns round those pixels, or None if they are out of view."""
        left, top = max(0, int(pixels.real.min()) - margin), max(0, int(pixels.imag.min()) - margin)
        right = min(self._size_px[0], int(pixels.real.max()) + margin)
        bottom = min(self._size_px[1], int(pixels.imag.max()) + margin)
        return (slice(top, bottom), slice(left, right)) if right > left and bottom > top else None

    def _uneven_light(self) -> Canvas:
        x, y = (
            np.linspace(-1, 1, size, dtype=np.float32) - np.float32(self._rng.uniform(-0.3, 0.3))
            for size in self._settings.resolution_px
        )
        away = x**2 + y[:, None] ** 2
        return np.asarray(1 - self._table.physics.light_falloff * away / away.max(), np.float32)


class GreyPainter(Painter):
    _picture: Canvas

    def __init__(self, settings: CameraSettings, table: Table, rng: np.random.Generator) -> None:
        super().__init__(settings, table, rng, settings.px_per_mm)
        self._size_px = settings.resolution_px
        self._light = self._uneven_light()
        # Each frame takes a random slice of this, which is much faster than drawing new noise.
        self._noise = table.physics.sensor_noise * rng.standard_normal(2 * self._light.size, np.float32)

    def begin(self, viewpoint: Viewpoint) -> None:
        self._viewpoint, self._picture = viewpoint, np.full(self._light.shape, _MAT, np.float32)

    def draw_pieces(self, bodies: Sequence[Body], lift_mm: float, raised: bool) -> None:
        rings = [self._project(body.on_table(body.seen), lift_mm) for body in bodies]
        self._draw_rings(rings, [body.shade for body in bodies], _CARD, shadow=raised)

    def expose(self) -> NDArray[np.uint8]:
        picture = self._picture
        picture *= self._light
        cv2.GaussianBlur(picture, (5, 5), self._table.physics.blur_px, dst=picture)
        start = self._rng.integers(picture.size)
        noise = self._noise[start : start + picture.size].reshape(picture.shape)
        return np.asarray(cv2.add(picture, noise, dtype=cv2.CV_8U), np.uint8)

    def _overlay(self, window: Window, grey: Canvas | float, cover: Canvas, shade: Canvas | None) -> None:
        part = self._picture[window]
        if shade is not None:
            part *= shade
        cover *= grey - part
        part += cover


def extent(window: Window) -> tuple[complex, int, int]:
    """A window's top left pixel, width and height."""
    rows, cols = window
    return complex(cols.start, rows.start), cols.stop - cols.start, rows.stop - rows.start


def mesh(width: int, height: int) -> Curve:
    """Pixels at which to compute a smooth mapping exactly, for `between_nodes`."""
    xs, ys = (_MESH_PX * (np.arange(-1, size // _MESH_PX + 2) + 0.5) - 0.5 for size in (width, height))
    return np.asarray(xs + 1j * ys[:, None], np.complex128)


def between_nodes(nodes: Curve, width: int, height: int) -> tuple[Canvas, Canvas]:
    """The x and y of a mapping at every pixel, from its values on the `mesh`."""
    inner = np.s_[_MESH_PX : _MESH_PX + height, _MESH_PX : _MESH_PX + width]
    x, y = (cv2.resize(m.astype(np.float32), None, fx=_MESH_PX, fy=_MESH_PX)[inner] for m in (nodes.real, nodes.imag))
    return np.asarray(x, np.float32), np.asarray(y, np.float32)
