"""The arm and the camera together, in table coordinates."""

from functools import cached_property

from jigcell.calibration.homing import home_and_check
from jigcell.calibration.model import Calibration
from jigcell.calibration.points import TablePoint, turned
from jigcell.calibration.positioner import Positioner
from jigcell.calibration.view import View, field_mm, middle_offset_mm
from jigcell.config import Rig
from jigcell.drivers import Camera, RigFault, SafeArm


class Station:
    """The one path by which the cell, and the proof of a calibration, move and look."""

    def __init__(self, rig: Rig, arm: SafeArm, camera: Camera, calibration: Calibration) -> None:
        self.rig, self.arm, self.camera, self.calibration = rig, arm, camera, calibration
        jointed = rig.arm.workspace.ring is not None
        self.positioner = Positioner(arm, calibration.backlash_mm, calibration.backlash_deg, jointed=jointed)

    def home(self) -> None:
        """Home, and take off the homing's error, touching nothing but a fiducial.

        Raises `CameraMoved` when the calibration no longer holds, and a plain `RigFault` when no fiducial is in view.
        """
        home_and_check(self)

    @property
    def field_mm(self) -> tuple[float, float]:
        """The width and height of a rectangle round the point looked at that is surely in view at a piece's top."""
        return field_mm(self.calibration)

    def look(self, point: TablePoint) -> View:
        """Centre a head camera on the point, as near as the arm reaches; or park the arm out of a fixed one's way."""
        if self.calibration.mount == "head":
            nozzle = complex(*point) - complex(*self.calibration.camera_mm) - middle_offset_mm(self.calibration)
            return self.look_from(self.nearest(self.calibration.table_to_arm(nozzle)))
        self.positioner.park(self.rig.camera.park_mm)
        return self._capture()

    def look_from(self, arm: complex) -> View:
        """Take a picture with the arm there, as the calibration counts it."""
        self.positioner.approach(arm)
        return self._capture()

    def hover(self, point: TablePoint, turn_deg: float) -> None:
        """Bring the cup's centre over the point at safe height. A positive turn goes from +x towards +y."""
        self.positioner.approach(self.arm_for(point, turn_deg), turn_deg / self.calibration.turn_scale)

    def arm_for(self, point: TablePoint, turn_deg: float) -> complex:
        runout = complex(*self.calibration.runout_mm) * turned(turn_deg)
        return self.calibration.table_to_arm(complex(*point) - runout)

    def reaches(self, point: TablePoint) -> bool:
        """Whether `hover` can go there, whatever the turn."""
        return self.positioner.reaches(self.calibration.table_to_arm(complex(*point)), self._runout_mm)

    def turn_range_deg(self, point: TablePoint) -> tuple[float, float]:
        """The turns that `hover` takes there."""
        ends = self.positioner.turn_range_deg(self.calibration.table_to_arm(complex(*point)), self._runout_mm)
        low, high = sorted(self.calibration.turn_scale * end for end in ends)
        return low, high

    def table_z_mm(self, point: TablePoint) -> float:
        """The arm's z with the empty cup just touching the bare table, since the last homing."""
        return self.calibration.table_z_mm(point) + self.positioner.z_shift_mm

    def nearest(self, arm: complex, margin_mm: float = 0.0) -> complex:
        """That arm position, or else about the nearest one within reach, with the margin to spare if it can be had."""
        if self.positioner.reaches(arm, margin_mm):
            return arm
        return self.positioner.nearest(arm, self._inside, margin_mm)

    @property
    def _runout_mm(self) -> float:
        """In the arm's millimetres, which may be a little shorter than the table's."""
        return 1.02 * abs(complex(*self.calibration.runout_mm))

    @cached_property
    def _inside(self) -> complex:
        """Somewhere that the arm reaches."""
        for area in (self.rig.table.assembly, *self.rig.table.supply):
            if self.positioner.reaches(centre := complex(*area.centre_mm), 2.0):
                return centre
        raise RigFault("The arm reaches the middle of none of the table's areas. Correct them in the rig file.")

    def _capture(self) -> View:
        image = self.camera.capture()
        width, height = self.calibration.lens.resolution_px
        if image.shape[:2] != (height, width):
            raise RigFault(
                f"The camera gives {image.shape[1]} x {image.shape[0]} pixels, not {width} x {height}. "
                "Correct camera.resolution_px in the rig file, and run jigcell calibrate."
            )
        return View(image, self.calibration, self.positioner.position)
