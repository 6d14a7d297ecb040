"""Renders what the simulated camera sees: plain card on a dark mat, blurred, noisy and unevenly lit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from shapely.geometry.polygon import orient

from jigcell.config.camera import CameraSettings
from jigcell.geometry.curves import Curve, as_curve
from jigcell.sim.head import Head
from jigcell.sim.physics import RigErrors
from jigcell.sim.table import ForeignObject, Print

Canvas = NDArray[np.float32]

# All assumed.
_MAT, _CARD, _PAPER, _INK, _METAL = 42.0, 205.0, 230.0, 25.0, 95.0  # Grey levels under full light.
_SHADOW = 0.4  # How much a riding piece darkens what is under its edge.
_HEAD_RADIUS_MM, _HEAD_HEIGHT_MM = 22.0, 40.0  # The head, as a fixed camera sees it.
_MESH_PX = 8  # A print is mapped exactly on a mesh of this spacing, and interpolated between.
_LINES = 8  # Vertical scan lines in each column of pixels. Coverage along each line is exact.


@dataclass(frozen=True, eq=False)
class Optics:
    """A tilted pinhole camera with Brown's radial distortion, kept apart from calibration's model so as to test it.

    Offsets are measured on the table from the point under the lens, and depths downwards from the lens.
    """

    focal_px: float
    centre_px: complex
    radial: tuple[float, float]
    rotation: NDArray[np.float64]
    """Takes the table's axes to the camera's: right, down, forward."""

    def project(self, offsets: Curve, depths_mm: NDArray[np.float64] | float) -> Curve:
        x, y, z = self._rotate(self.rotation, offsets, -np.asarray(depths_mm))
        ray = np.asarray((x + 1j * y) / z, np.complex128)
        return np.asarray(self.centre_px + self.focal_px * ray * self._distortion(ray), np.complex128)

    def unproject(self, pixels: Curve) -> Curve:
        """The offset that each pixel sees for each millimetre of depth."""
        ray = seen = (pixels - self.centre_px) / self.focal_px
        for _ in range(8):
            ray = seen / self._distortion(ray)
        x, y, z = self._rotate(self.rotation.T, ray, np.ones(1))
        return np.asarray((x + 1j * y) / -z, np.complex128)

    def _distortion(self, ray: Curve) -> NDArray[np.float64]:
        # Far outside the picture the polynomial would fold points back into it.
        squared = np.minimum(ray.real**2 + ray.imag**2, 1.0)
        return 1 + squared * (self.radial[0] + self.radial[1] * squared)

    @staticmethod
    def _rotate(matrix: NDArray[np.float64], xy: Curve, z: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        return [a * xy.real + b * xy.imag + c * z for a, b, c in matrix]


def true_optics(camera: CameraSettings, rig_errors: RigErrors) -> Optics:
    width, height = camera.resolution_px
    roll = Rotation.from_euler("z", -(camera.roll_deg + rig_errors.camera_roll_deg), degrees=True)
    tilt = Rotation.from_rotvec([rig_errors.camera_tilt_deg.real, rig_errors.camera_tilt_deg.imag, 0], degrees=True)
    return Optics(
        focal_px=camera.px_per_mm * camera.height_mm * rig_errors.camera_scale,
        centre_px=complex(width - 1, height - 1) / 2 + rig_errors.lens_centre_px,
        radial=rig_errors.lens_radial,
        rotation=tilt.as_matrix() @ np.diag([1.0, -1.0, -1.0]) @ roll.as_matrix(),
    )


class SimulatedCamera:
    """Implements `Camera`."""

    def __init__(
        self, settings: CameraSettings, head: Head, wait: Callable[[float], None], rng: np.random.Generator
    ) -> None:
        self.optics = true_optics(settings, head.table.rig_errors)
        self.offset_mm = complex(*settings.centre_mm) + head.table.rig_errors.camera_offset_mm
        """From the head to the lens; from the origin for a fixed camera. Change it to bump the camera."""
        self._settings, self._head, self._table, self._wait, self._rng = settings, head, head.table, wait, rng
        self._width, self._height = settings.resolution_px
        self._lens_z_mm = self._table.z_mm + settings.height_mm
        self._light = self._uneven_light()
        # Each frame takes a random slice of this, which is much faster than drawing new noise.
        self._noise = self._table.physics.sensor_noise * rng.standard_normal(2 * self._light.size, np.float32)

    def capture(self) -> NDArray[np.uint8]:
        self._wait(self._table.physics.exposure_s)
        return self.render()

    def close(self) -> None:
        """There is no device to release."""

    def render(self) -> NDArray[np.uint8]:
        """Draw the present view without advancing the clock."""
        lens = self.offset_mm + (self._head.position if self._settings.mount == "head" else 0)
        picture = np.full((self._height, self._width), _MAT, np.float32)
        reach_mm = 0.7 * abs(complex(self._width, self._height)) / self._settings.px_per_mm
        for sheet in self._table.prints:
            if abs(sheet.position - lens) < reach_mm + max(sheet.image.shape) / sheet.px_per_mm:
                self._draw_print(picture, sheet, lens)
        bodies = self._table.near(lens, reach_mm)
        objects = sorted(self._table.objects, key=lambda thing: thing.top_mm)
        for level in sorted({body.level for body in bodies}):
            layer = [body for body in bodies if body.level == level]
            lift_mm = (level + 1) * self._table.physics.thickness_mm
            while objects and objects[0].top_mm < lift_mm:
                self._draw_object(picture, objects.pop(0), lens)
            rings = [self._project(body.on_table(body.seen), lift_mm, lens) for body in layer]
            self._draw_rings(picture, rings, [body.shade for body in layer], _CARD, shadow=level > 0)
        for thing in objects:
            self._draw_object(picture, thing, lens)
        if self._settings.mount == "fixed":
            self._draw_head(picture, lens)
        picture *= self._light
        cv2.GaussianBlur(picture, (5, 5), self._table.physics.blur_px, dst=picture)
        start = self._rng.integers(picture.size)
        noise = self._noise[start : start + picture.size].reshape(picture.shape)
        return np.asarray(cv2.add(picture, noise, dtype=cv2.CV_8U), np.uint8)

    def _uneven_light(self) -> Canvas:
        x = np.linspace(-1, 1, self._width, dtype=np.float32) - np.float32(self._rng.uniform(-0.3, 0.3))
        y = np.linspace(-1, 1, self._height, dtype=np.float32) - np.float32(self._rng.uniform(-0.3, 0.3))
        away = x**2 + y[:, None] ** 2
        return np.asarray(1 - self._table.physics.light_falloff * away / away.max(), np.float32)

    def _project(self, points: Curve, lift_mm: float, lens: complex) -> Curve:
        return self.optics.project(points - lens, self._lens_z_mm - self._table.surface_mm(points) - lift_mm)

    def _window(self, pixels: Curve, margin: int) -> tuple[int, int, int, int] | None:
        """Left, top, width and height of the part of the picture round those pixels."""
        left, top = max(0, int(pixels.real.min()) - margin), max(0, int(pixels.imag.min()) - margin)
        right = min(self._width, int(pixels.real.max()) + margin)
        bottom = min(self._height, int(pixels.imag.max()) + margin)
        return (left, top, right - left, bottom - top) if right > left and bottom > top else None

    def _draw_rings(self, picture: Canvas, rings: list[Curve], shades: list[float], grey: float, shadow: bool) -> None:
        window = self._window(np.concatenate(rings), 16)
        if window is None:
            return
        left, top, width, height = window
        part = picture[top : top + height, left : left + width]
        cover = coverage([ring - complex(left, top) for ring in rings], shades, width, height)
        np.minimum(cover, max(shades), out=cover)
        if shadow:
            part *= 1 - 2 * _SHADOW * cv2.GaussianBlur(cover, (0, 0), 0.15 * self._settings.px_per_mm).clip(0, 0.5)
        cover *= grey - part
        part += cover

    def _draw_object(self, picture: Canvas, thing: ForeignObject, lens: complex) -> None:
        # The lens model holds only near the field of view, so the outline is cut off a little outside it.
        half = 0.6 * complex(self._width, self._height) / self._settings.px_per_mm
        low, high = lens - half, lens + half
        for part in shapely.get_parts(shapely.clip_by_rect(thing.footprint, low.real, low.imag, high.real, high.imag)):
            ring = as_curve(shapely.get_coordinates(orient(part).exterior.segmentize(1.0)))
            self._draw_rings(picture, [self._project(ring, thing.top_mm, lens)], [1.0], thing.grey, shadow=True)

    def _draw_head(self, picture: Canvas, lens: complex) -> None:
        """Draw the head and the piece that it holds, which block a fixed camera's view."""
        lift_mm = max(self._head.pose.z_mm - self._table.z_mm, 0)
        if held := self._head.held:
            ring = self._project(held.on_table(held.seen), lift_mm, lens)
            self._draw_rings(picture, [ring], [held.shade], _CARD, shadow=True)
        rim = self._head.position + _HEAD_RADIUS_MM * np.exp(1j * np.linspace(0, 2 * np.pi, 48, endpoint=False))
        lift_mm = min(lift_mm + _HEAD_HEIGHT_MM, self._settings.height_mm / 2)
        self._draw_rings(picture, [self._project(rim, lift_mm, lens)], [1.0], _METAL, shadow=False)
        if mark := self._head.mark:
            self._draw_print(picture, replace(mark, position=self._head.position + mark.position), lens, lift_mm)

    def _draw_print(self, picture: Canvas, sheet: Print, lens: complex, lift_mm: float = 0.0) -> None:
        rows, cols = sheet.image.shape
        across = np.linspace(-0.5, 0.5, 9)
        spots = sheet.position + sheet.turn * (cols * across + 1j * rows * across[:, None]).ravel() / sheet.px_per_mm
        window = self._window(self._project(spots, lift_mm, lens), 8)
        if window is None:
            return
        left, top, width, height = window
        xs, ys = (_MESH_PX * (np.arange(-1, size // _MESH_PX + 2) + 0.5) - 0.5 for size in (width, height))
        rays = self.optics.unproject(left + xs + 1j * (top + ys[:, None]))
        points = lens + rays * self._settings.height_mm
        for _ in range(2):
            points = lens + rays * (self._lens_z_mm - self._table.surface_mm(points) - lift_mm)
        texels = ((points - sheet.position) / sheet.turn).conj() * sheet.px_per_mm + complex(cols - 1, rows - 1) / 2
        inner = np.s_[_MESH_PX : _MESH_PX + height, _MESH_PX : _MESH_PX + width]
        x, y = (
            cv2.resize(m.astype(np.float32), None, fx=_MESH_PX, fy=_MESH_PX)[inner] for m in (texels.real, texels.imag)
        )
        # A pixel averages the ink under it.
        sigma = 0.35 * sheet.px_per_mm / self._settings.px_per_mm
        ink = _INK + (_PAPER - _INK) / 255 * cv2.GaussianBlur(sheet.image, (0, 0), sigma).astype(np.float32)
        part = picture[top : top + height, left : left + width].copy()
        cv2.remap(ink, x, y, cv2.INTER_LINEAR, dst=part, borderMode=cv2.BORDER_TRANSPARENT)
        picture[top : top + height, left : left + width] = part


def coverage(rings: Sequence[Curve], weights: Sequence[float], width: int, height: int) -> NDArray[np.float32]:
    """The weighted sum of how much of each pixel each ring covers. Pixel centres are at whole numbers.

    This is a scan-line rasteriser: OpenCV's anti-aliased fill is half a pixel too large, which would bias outlines.
    Rings must have negative signed area, as a table outline has in a picture, where y points down.
    """
    steps = np.zeros((height + 2, width), np.float32)
    if not rings:
        return steps[:height]
    start = np.concatenate(rings)
    end = np.concatenate([np.roll(ring, -1) for ring in rings])
    weight = np.repeat(weights, [len(ring) for ring in rings])
    first, last = (np.clip(np.ceil((p.real + 0.5) * _LINES - 0.5), 0, width * _LINES).astype(int) for p in (start, end))
    crossings = np.abs(last - first)
    edge = np.repeat(np.arange(len(start)), crossings)
    line = np.minimum(first, last)[edge] + np.arange(len(edge)) - (np.cumsum(crossings) - crossings)[edge]
    run = (end - start)[edge]
    y = start.imag[edge] + ((line + 0.5) / _LINES - 0.5 - start.real[edge]) * run.imag / run.real
    y = np.clip(y + 0.5, 0, height)
    row = y.astype(int)
    step = -np.sign(run.real) * weight[edge] / _LINES
    pixel = row * width + line // _LINES
    np.add.at(steps.ravel(), pixel, (step * (1 - y + row)).astype(np.float32))
    np.add.at(steps.ravel(), pixel + width, (step * (y - row)).astype(np.float32))
    # Adding whole rows is several times faster than `cumsum` down the columns.
    for above, below in pairwise(steps[:height]):
        below += above
    return steps[:height]
