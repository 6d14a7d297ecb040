"""The arm and the camera together in table coordinates, and the check after each homing that keeps those true."""

import math
from functools import cached_property

import numpy as np

from jigcell.calibration.boards import FIDUCIAL, HEAD_MARK, CharucoTarget
from jigcell.calibration.model import Calibration, References, Sticker, TablePoint, Touch, View, pair, table_point
from jigcell.calibration.positioner import Positioner, probe_table
from jigcell.config import Rig
from jigcell.drivers import Camera, RigFault, SafeArm
from jigcell.geometry import rotation
from jigcell.geometry.curves import Curve, as_points
from jigcell.geometry.pose import similarity

# The homing check's limits are assumed. benchmarks/calibrating.py counts the bumps caught and the false alarms.
_BUMP_MM = 1.0  # A head camera moved this far must never pass for a homing error.
_MAX_HOMINGS = 10  # To tell such a bump from homing error.
_MAX_Z_SHIFT_MM = 1.5  # Of one homing.
_MAX_DRIFT_MM, _MAX_DRIFT_DEG, _MAX_HEIGHT_DRIFT_MM = 0.15, 0.25, 0.6  # Within these, the camera has not moved.
_RESOLVED_DEG_PX_PER_MM = 3.0  # Over the pixels a millimetre: the least turn that a sticker's corners show for sure.
_RESOLVED_SHARE_PX_PER_MM = 0.03  # The same for a change in the sticker's size, as a share of that size.
_HEAD_MARK_SD_MM = 0.01  # Pictures of the head mark are averaged until their mean is this precise,
_MAX_HEAD_MARK_PICTURES = 12  # or until there are this many.
_REMEDY = "Leave the table as it is, tighten the camera's mount, then run jigcell calibrate RIG.yaml --in-place."


class CameraMoved(RigFault):
    """The calibration no longer holds, and homing again will not mend it."""

    needs_operator = True


class Station:
    """Moves the arm and takes pictures. Runs and verification both use it, so what is verified is what runs."""

    def __init__(self, rig: Rig, arm: SafeArm, camera: Camera, calibration: Calibration) -> None:
        self.rig = rig
        self.arm = arm
        self.camera = camera
        self.calibration = calibration
        jointed = rig.arm.workspace.ring is not None
        self.positioner = Positioner(arm, calibration.backlash_mm, calibration.backlash_deg, jointed=jointed)
        self.apply_dwells()

    def apply_dwells(self) -> None:
        """Have the arm wait for the vacuum as long as the rig file or the calibration says, whichever is longer."""
        vacuum, measured = self.rig.vacuum, self.calibration
        self.arm.set_dwells(max(vacuum.grip_s, measured.grip_s), max(vacuum.release_s, measured.release_s))

    def home(self) -> None:
        """Home, then measure the homing's shift so that later moves correct it. Only a fiducial is touched.

        Raises `CameraMoved` when the calibration no longer holds, and a plain `RigFault` when no fiducial is in view.
        """
        references, positioner = self.calibration.references, self.positioner
        positioner.home()
        if references is None:
            return
        if self.calibration.mount == "head":
            positioner.shift_mm, in_view = _check_head_camera(self, references)
        else:
            in_view = _check_fixed_camera(self, references)
            positioner.shift_mm = measure_shift(self, references, _pictures_needed(references.repeatability_mm))
        # Only a fiducial that was just seen is known to have nothing lying on it.
        if touches := [sticker.touch for sticker in in_view if sticker.touch]:
            touch = min(touches, key=lambda touch: abs(complex(*touch.arm_mm) - positioner.position))
            positioner.z_shift_mm = measure_z_shift(self, touch, references.usual_z_shift_mm)
        elif any(sticker.touch for sticker in references.fiducials):
            raise _hidden("a fiducial that the nozzle can touch")

    @property
    def field_mm(self) -> tuple[float, float]:
        """The width and height of a rectangle round the point looked at that is surely in view at a piece's top."""
        lens, surface = self.calibration.lens, self.calibration.surface
        along = np.linspace(-1, 1, 65)
        square = np.concatenate([along - 1j, along + 1j, 1j * along - 1, 1j * along + 1])
        frame = lens.middle_px + lens.middle_px.real * square.real + 1j * lens.middle_px.imag * square.imag
        highest_mm = self.calibration.thickness_mm + float(np.abs(surface.terms_mm).sum())
        edge = np.abs(as_points(lens.unproject(frame) * (lens.height_mm - highest_mm) - self._middle_offset_mm))
        half = edge.max(axis=0)
        width, height = 2 * half * (edge / half).max(axis=1).min()
        return float(width), float(height)

    def look(self, point: TablePoint) -> View:
        """Centre a head camera on the point, as near as the arm reaches; or park the arm out of a fixed one's way."""
        if self.calibration.mount == "head":
            return self.look_from(self.arm_to_see(point))
        self.positioner.park(self.rig.camera.park_mm)
        return self._capture()

    def arm_to_see(self, point: TablePoint, margin_mm: float = 0.0) -> complex:
        """The arm position that best centres a head camera on the point."""
        nozzle = complex(*point) - complex(*self.calibration.camera_mm) - self._middle_offset_mm
        return self.nearest(self.calibration.table_to_arm(nozzle), margin_mm)

    def look_from(self, arm: complex) -> View:
        """Take a picture with the arm at that position, corrected for the homing's shift."""
        self.positioner.approach(arm)
        return self._capture()

    def hover(self, point: TablePoint, turn_deg: float) -> None:
        """Bring the cup's centre over the point at safe height. A positive turn goes from +x towards +y."""
        self.positioner.approach(self.arm_for(point, turn_deg), turn_deg / self.calibration.turn_scale)

    def arm_for(self, point: TablePoint, turn_deg: float) -> complex:
        runout = complex(*self.calibration.runout_mm) * rotation(turn_deg)
        return self.calibration.table_to_arm(complex(*point) - runout)

    def reaches(self, point: TablePoint) -> bool:
        """Whether `hover` can go there, whatever the turn."""
        return self.positioner.reaches(self.calibration.table_to_arm(complex(*point)), self._runout_mm)

    def turn_range_deg(self, point: TablePoint) -> tuple[float, float]:
        """The range of turns that `hover` accepts there."""
        ends = self.positioner.turn_range_deg(self.calibration.table_to_arm(complex(*point)), self._runout_mm)
        low, high = sorted(self.calibration.turn_scale * end for end in ends)
        return low, high

    def table_z_mm(self, point: TablePoint) -> float:
        """The arm's z with the empty cup just touching the bare table, since the last homing."""
        return self.calibration.table_z_mm(point) + self.positioner.z_shift_mm

    def nearest(self, arm: complex, margin_mm: float = 0.0) -> complex:
        """That arm position, or else about the nearest one within reach, with the margin to spare if possible."""
        if self.positioner.reaches(arm, margin_mm):
            return arm
        return self.positioner.nearest(arm, self._inside, margin_mm)

    @property
    def _middle_offset_mm(self) -> complex:
        """The offset from the point under the lens to what the middle of the picture shows. Tilt causes it."""
        lens = self.calibration.lens
        return complex(lens.unproject(np.array([lens.middle_px]))[0]) * (lens.height_mm - self.calibration.thickness_mm)

    @property
    def _runout_mm(self) -> float:
        """The runout's size, with 2% added because the arm's millimetres may be shorter than the table's."""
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


def find_sticker(
    view: View, board: CharucoTarget, near: complex, radii_mm: tuple[float, ...] = (22, 45)
) -> Sticker | None:
    """Search within each radius in turn, because a small crop is quicker and holds no other sticker."""
    for radius_mm in radii_mm:
        part, origin = view.around(near, radius_mm)
        _, pixels = board.find(part, view.calibration.lens.px_per_mm)
        if len(pixels) == 4:
            a, b, c, d = map(pair, pixels + origin)
            return Sticker(pair(view.arm), (a, b, c, d))
    return None


def _pictures_needed(repeatability_mm: float) -> int:
    """With a fixed camera, the arm's scatter in this measurement would offset every placement, so it is averaged."""
    return min(max(math.ceil((repeatability_mm / _HEAD_MARK_SD_MM) ** 2), 2), _MAX_HEAD_MARK_PICTURES)


def measure_shift(station: Station, references: References, pictures: int = 1) -> complex:
    """This homing's shift in x and y, measured on the head mark or else on the first fiducial in view."""
    mark = references.head_mark
    for sticker in [mark] if mark else references.fiducials:
        then = station.calibration.sticker_on_table(sticker)
        seen = [_look_again(station, sticker, HEAD_MARK if mark else FIDUCIAL) for _ in range(pictures)]
        if moves := [now.mean() - then.mean() for now in seen if now is not None]:
            # A head mark rides with the arm, and looks larger for being nearer to the lens.
            gain = np.abs(HEAD_MARK.corners_mm).mean() / np.abs(then - then.mean()).mean() if mark else -1
            return complex(gain * np.mean(moves))
    raise _hidden("the head mark" if mark else "any fiducial")


def measure_z_shift(station: Station, touch: Touch, usual_mm: float = 0.0) -> float:
    station.positioner.approach(complex(*touch.arm_mm))
    z_mm = probe_table(station.rig, station.arm, touch.z_mm + usual_mm, _MAX_Z_SHIFT_MM)
    if z_mm is None or abs(z_mm - touch.z_mm - usual_mm) > _MAX_Z_SHIFT_MM:
        raise RigFault(
            f"The nozzle did not feel the fiducial at x {touch.arm_mm[0]:.0f}, y {touch.arm_mm[1]:.0f} within "
            f"{_MAX_Z_SHIFT_MM} mm of its known height. Check the cup, its sensor and the pump; if the nozzle or the "
            "table was changed, run jigcell calibrate."
        )
    return z_mm - touch.z_mm


def _look_again(station: Station, sticker: Sticker, board: CharucoTarget) -> Curve | None:
    """Return to where the sticker was first seen from, and find its corners on the table."""
    arm = complex(*sticker.arm_mm)
    if abs(station.positioner.position - arm) < 0.5:
        # Only a fresh arrival gives a fresh sample of the arm's scatter.
        station.positioner.approach(station.nearest(arm - 2 - 2j))
    return _corners_now(station.look_from(arm), sticker, board)


def _corners_now(view: View, sticker: Sticker, board: CharucoTarget) -> Curve | None:
    found = find_sticker(view, board, complex(view.calibration.sticker_on_table(sticker).mean()))
    return view.calibration.sticker_on_table(found) if found else None


def _check_head_camera(station: Station, references: References) -> tuple[complex, list[Sticker]]:
    """The homing's shift, and the fiducials in view.

    In one picture a moved head camera looks just like homing error. Only the latter averages out, so this homes again.
    """
    usual = complex(*references.usual_shift_mm)
    shifts = [measure_shift(station, references)]
    while not _is_homing_error(offset_mm := abs(sum(shifts) / len(shifts) - usual), len(shifts), references):
        if len(shifts) == _MAX_HOMINGS:
            raise CameraMoved(
                f"The camera, the table or a home switch has moved by {offset_mm:.1f} mm since calibration. {_REMEDY}"
            )
        station.positioner.home()
        shifts.append(measure_shift(station, references))
    seen = {sticker: _look_again(station, sticker, FIDUCIAL) for sticker in references.fiducials}
    pairs = [(station.calibration.sticker_on_table(sticker), now) for sticker, now in seen.items() if now is not None]
    if not pairs:
        raise _hidden("any fiducial")
    changes = np.array([similarity(then, now) for then, now in pairs])
    resolution_deg = _RESOLVED_DEG_PX_PER_MM / station.calibration.lens.px_per_mm
    if (turn_deg := abs(np.median(np.angle(changes, deg=True)))) > max(_MAX_DRIFT_DEG, resolution_deg):
        raise CameraMoved(f"The camera has turned by {turn_deg:.1f} degrees since calibration. {_REMEDY}")
    lens = station.calibration.lens
    resolution_mm = _RESOLVED_SHARE_PX_PER_MM / lens.px_per_mm * lens.height_mm
    if (rise_mm := abs(np.median(np.abs(changes)) - 1) * lens.height_mm) > max(_MAX_HEIGHT_DRIFT_MM, resolution_mm):
        raise CameraMoved(f"The camera's height or focus has changed by {rise_mm:.1f} mm since calibration. {_REMEDY}")
    moves = np.array([shifts[-1], *(then.mean() - now.mean() for then, now in pairs)])
    if (apart_mm := np.abs(moves - moves[:, None]).max()) > 2 * _MAX_DRIFT_MM + 6 * references.repeatability_mm:
        raise RigFault(
            f"The fiducials disagree by {apart_mm:.1f} mm about where the arm is. Check the belts, and that the arm "
            "is square; if a fiducial or the table was moved, run jigcell calibrate."
        )
    return complex(moves.mean()), [sticker for sticker, now in seen.items() if now is not None]


def _is_homing_error(offset_mm: float, homings: int, references: References) -> bool:
    """Whether homing scatter explains a mean offset and, while more homings are allowed, a bump is ruled out."""
    sigma_mm = references.scatter_mm * math.sqrt(1 / homings + 1 / references.homings)
    explained = offset_mm < max(4 * sigma_mm, _MAX_DRIFT_MM)
    return explained and (offset_mm < _BUMP_MM - 3.5 * sigma_mm or homings == _MAX_HOMINGS)


def _check_fixed_camera(station: Station, references: References) -> list[Sticker]:
    """The fiducials in view."""
    view = station.look(table_point(0j))
    seen = [(sticker, _corners_now(view, sticker, FIDUCIAL)) for sticker in references.fiducials]
    moves = np.array([np.mean(now - view.calibration.sticker_on_table(then)) for then, now in seen if now is not None])
    if not len(moves):
        raise _hidden("any fiducial")
    # A slight, even drift moves the head mark too, so it is corrected along with the homing's shift.
    if abs(moves.mean()) > 2 * _MAX_DRIFT_MM or np.abs(moves - moves.mean()).max() > _MAX_DRIFT_MM:
        max_mm = np.abs(moves).max()
        raise CameraMoved(
            f"The camera, the table or a fiducial has moved by {max_mm:.1f} mm since calibration. "
            "Tighten the camera's mount, then run jigcell calibrate."
        )
    return [sticker for sticker, now in seen if now is not None]


def _hidden(what: str) -> RigFault:
    return RigFault(
        f"The camera cannot see {what}. Uncover it and check the light; if the camera was moved, run jigcell calibrate."
    )
