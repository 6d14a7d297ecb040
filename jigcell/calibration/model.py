"""Everything that calibration measures, and the transforms between pixel, table and arm that follow from it."""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np

from jigcell.calibration.lens import Lens
from jigcell.calibration.points import Floats, Pair, Plane, TablePoint, as_plane
from jigcell.calibration.surface import Surface
from jigcell.config import Rig
from jigcell.config.calibration import Step

_Where = TypeVar("_Where", complex, Plane)


@dataclass(frozen=True)
class Touch:
    """The empty cup on the bare table."""

    arm_mm: Pair
    z_mm: float


@dataclass(frozen=True)
class Sticker:
    """A printed marker as it was first seen. Raw pixels stay true however the lens is fitted afterwards."""

    arm_mm: Pair
    corners_px: tuple[Pair, Pair, Pair, Pair]
    touch: Touch | None = None
    """Where the cup met it, if the arm can reach and feel it."""


@dataclass(frozen=True)
class References:
    """What each homing is checked against."""

    fiducials: tuple[Sticker, ...]
    """The one nearest to home first."""
    head_mark: Sticker | None
    """What shows a fixed camera where the arm is."""
    usual_shift_mm: Pair = (0.0, 0.0)
    """The mean over `homings` of how far the arm was from where it was when the stickers were first seen."""
    scatter_mm: float = 0.0
    """The standard deviation of that shift in each axis."""
    usual_z_shift_mm: float = 0.0
    homings: int = 1
    repeatability_mm: float = 0.0
    """The standard deviation in each axis on returning to one place without homing."""


@dataclass(frozen=True)
class Accuracy:
    """What the trial moves showed."""

    moves: int
    p95_mm: float
    max_mm: float
    p95_deg: float
    max_deg: float


@dataclass(frozen=True)
class Calibration:
    """Arm positions here are those of the calibration's own homing, approached from below in every axis."""

    mount: Literal["head", "fixed"]
    safe_z_mm: float
    datum_z_mm: float
    """The arm z from which the lens's height and the height map count."""
    lens: Lens
    camera_mm: Pair
    """The point under the lens: from the nozzle's axis on a head, on the table when fixed."""
    surface: Surface
    thickness_mm: float
    axis_scale: Pair = (1.0, 1.0)
    squareness_deg: float = 0.0
    """How much more than a right angle lies between the arm's x and y."""
    turn_scale: float = 1.0
    """Table degrees for each degree of the nozzle; negative when it turns the other way."""
    runout_mm: Pair = (0.0, 0.0)
    """From the nozzle's axis to the cup's centre, at a turn of zero."""
    backlash_mm: Pair = (0.0, 0.0)
    backlash_deg: float = 0.0
    references: References | None = None
    steps: tuple[Step, ...] = ()
    """The steps that have been done."""
    accuracy: Accuracy | None = None

    @classmethod
    def nominal(cls, rig: Rig) -> "Calibration":
        """The rig exactly as its file draws it."""
        camera = rig.camera
        return cls(
            mount=camera.mount,
            safe_z_mm=rig.arm.safe_z_mm,
            datum_z_mm=rig.table.z_mm,
            lens=Lens.nominal(camera),
            camera_mm=camera.centre_mm,
            surface=Surface.flat(rig),
            thickness_mm=rig.pieces.thickness_mm,
        )

    def table_z_mm(self, point: TablePoint) -> float:
        """The arm's z with the empty cup just touching the bare table."""
        return self.datum_z_mm + self.surface.rise_at_mm(complex(*point))

    def arm_to_table(self, arm: _Where) -> _Where:
        """Where the nozzle's axis is."""
        centre, (x_axis, y_axis) = complex(*self.surface.centre_mm), self._axes
        point: _Where = centre + x_axis * (arm - centre).real + y_axis * (arm - centre).imag
        return point

    def table_to_arm(self, point: complex) -> complex:
        centre, (x_axis, y_axis) = complex(*self.surface.centre_mm), self._axes
        offset = (point - centre).conjugate()
        return centre + complex((offset * y_axis).imag, -(offset * x_axis).imag) / (x_axis.conjugate() * y_axis).imag

    def sticker_on_table(self, sticker: Sticker) -> Plane:
        return self.to_table(as_plane(sticker.corners_px), complex(*sticker.arm_mm), 0.0)

    def lens_at(self, arm: Plane | complex) -> Plane:
        """The point under the lens with the arm there."""
        arms = np.asarray(arm, np.complex128)
        carried = self.arm_to_table(arms) if self.mount == "head" else np.zeros_like(arms)
        return np.asarray(complex(*self.camera_mm) + carried, np.complex128)

    def to_table(self, pixels: Plane, arm: Plane | complex, height_mm: Floats | float) -> Plane:
        """Where the pixels' rays are at that height above the table's surface."""
        lens, slopes = self.lens_at(arm), self.lens.slopes(pixels)
        drop_mm = self.lens.height_mm - height_mm
        # The surface is so nearly level that its height at a first guess is good to a few micrometres.
        return np.asarray(lens + slopes * (drop_mm - self.surface.rise_mm(lens + slopes * drop_mm)), np.complex128)

    def to_pixels(self, points: Plane, arm: Plane | complex, height_mm: Floats | float) -> Plane:
        drop_mm = self.lens.height_mm - height_mm - self.surface.rise_mm(points)
        return self.lens.pixels((points - self.lens_at(arm)) / drop_mm)

    @cached_property
    def _axes(self) -> tuple[complex, complex]:
        """One millimetre of each axis, on the table. They share the error in squareness."""
        half = math.radians(self.squareness_deg) / 2
        return cmath.rect(self.axis_scale[0], -half), 1j * cmath.rect(self.axis_scale[1], half)
