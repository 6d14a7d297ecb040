"""The simulated camera: what is in view and in which order it is drawn. A `Painter` turns that into pixels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.polygon import orient

from jigcell.config.camera import CameraSettings
from jigcell.geometry.curves import as_curve
from jigcell.sim.appearance import Appearance
from jigcell.sim.colour_painter import ColourPainter
from jigcell.sim.head import Head
from jigcell.sim.optics import true_optics
from jigcell.sim.painter import GreyPainter, Painter, Viewpoint
from jigcell.sim.sprites import Sprites
from jigcell.sim.table import ForeignObject

_HEAD_RADIUS_MM, _HEAD_HEIGHT_MM, _HEAD_GREY = 22.0, 40.0, 95.0  # The head, as a fixed camera sees it. Assumed.


class SimulatedCamera:
    """Implements `Camera`. It gives grey pictures of blank card on a black mat, and otherwise BGR."""

    def __init__(
        self,
        settings: CameraSettings,
        head: Head,
        wait: Callable[[float], None],
        rng: np.random.Generator,
        appearance: Appearance,
        sprites: Sprites,
    ) -> None:
        self.optics = true_optics(settings, head.table.rig_errors)
        self.offset_mm = complex(*settings.centre_mm) + head.table.rig_errors.camera_offset_mm
        """From the head to the lens; from the origin for a fixed camera. Change it to bump the camera."""
        self._settings, self._head, self._table, self._wait = settings, head, head.table, wait
        self._lens_z_mm = self._table.z_mm + settings.height_mm
        self._field_mm = complex(*settings.resolution_px) / settings.px_per_mm
        self._painter: Painter = (
            GreyPainter(settings, head.table, rng)
            if appearance.is_grey
            else ColourPainter(settings, head.table, rng, appearance, sprites)
        )

    def capture(self) -> NDArray[np.uint8]:
        self._wait(self._table.physics.exposure_s)
        return self.render()

    def close(self) -> None:
        """There is no device to release."""

    def render(self) -> NDArray[np.uint8]:
        """Draw the present view without advancing the clock."""
        lens = self.offset_mm + (self._head.position if self._settings.mount == "head" else 0)
        painter, reach_mm = self._painter, 0.7 * abs(self._field_mm)
        painter.begin(Viewpoint(self.optics, lens, self._lens_z_mm))
        for sheet in self._table.prints:
            if abs(sheet.position - lens) < reach_mm + max(sheet.image.shape) / sheet.px_per_mm:
                painter.draw_print(sheet, 0.0)
        bodies = self._table.near(lens, reach_mm)
        objects = sorted(self._table.objects, key=lambda thing: thing.top_mm)
        for level in sorted({body.level for body in bodies}):
            lift_mm = (level + 1) * self._table.physics.thickness_mm
            while objects and objects[0].top_mm < lift_mm:
                self._draw_object(objects.pop(0), lens)
            painter.draw_pieces([body for body in bodies if body.level == level], lift_mm, raised=level > 0)
        for thing in objects:
            self._draw_object(thing, lens)
        if self._settings.mount == "fixed":
            self._draw_head()
        return painter.expose()

    def _draw_object(self, thing: ForeignObject, lens: complex) -> None:
        # The lens model holds only near the field of view, so the outline is cut off a little outside it.
        low, high = lens - 0.6 * self._field_mm, lens + 0.6 * self._field_mm
        for part in shapely.get_parts(shapely.clip_by_rect(thing.footprint, low.real, low.imag, high.real, high.imag)):
            ring = as_curve(shapely.get_coordinates(orient(part).exterior.segmentize(1.0)))
            self._painter.draw_flat(ring, thing.top_mm, thing.grey, shadow=True)

    def _draw_head(self) -> None:
        """Draw the head and the piece that it holds, which block a fixed camera's view."""
        lift_mm = max(self._head.pose.z_mm - self._table.z_mm - self._table.physics.table_high_mm, 0)
        if held := self._head.held:
            self._painter.draw_pieces([held], lift_mm, raised=True)
        rim = self._head.position + _HEAD_RADIUS_MM * np.exp(1j * np.linspace(0, 2 * np.pi, 48, endpoint=False))
        lift_mm = min(lift_mm + _HEAD_HEIGHT_MM, self._settings.height_mm / 2)
        self._painter.draw_flat(rim, lift_mm, _HEAD_GREY, shadow=False)
        if mark := self._head.mark:
            self._painter.draw_print(replace(mark, position=self._head.position + mark.position), lift_mm)
