"""Recalibrates a bumped head camera with the table left as it is, in the same table coordinates.

The fiducials fix the table's coordinates, and give the camera's pose. Homing error hides a little of its offset from
the nozzle however many homings are averaged, so turning one loose piece measures the rest.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from jigcell.calibration.camera_pose import measure_camera_pose
from jigcell.calibration.evidence import CalibrationRefused
from jigcell.calibration.lone_piece import FIRST_TURN_DEG, LonePiece, find_lone_piece, is_one_piece_high
from jigcell.calibration.model import Accuracy, Calibration, References, pair, table_point
from jigcell.calibration.positioner import has_switch
from jigcell.calibration.reprojection import sticker_seen_from
from jigcell.calibration.session import ProgressCallback
from jigcell.calibration.station import Station, measure_shift
from jigcell.calibration.steps.verify import VerificationMove, accuracy_of
from jigcell.config import InputError, Rig
from jigcell.drivers import Camera, SafeArm
from jigcell.geometry import Pose, degrees

# These are assumed, and checked on the simulated rigs of benchmarks/recalibrating.py.
_MIN_HOMINGS = 5
_HOMINGS, _HOMINGS_WITHOUT_PIECE = 14, 40
_MEAN_HOMING_SD_MM = 0.02  # Fewer homings will do if their mean is this precise.
_MAX_SHIFT_MM = 12.0  # If it was the home switch that moved, the cup is this far out, and must still meet a fiducial.
_MAX_UNCHECKED_MM = 0.15  # The largest expected error of an offset that no piece has checked.
_REACH_MARGIN_MM = 2.0  # Keeps the view of a fiducial within reach after any other homing.
_MEASURING_TURNS, _VERIFYING_TURNS = 4, 4  # Both even, so that the piece ends as it began.
_MAX_SLIP_DEG = 3.0


@dataclass(frozen=True)
class Recalibration:
    calibration: Calibration
    piece_at: complex | None
    """Where the piece lies that was turned and put back. None if no piece lay alone."""
    accuracy: Accuracy | None
    """Over the turns of that piece that followed the measurement."""
    homing_error_mm: float
    """The RMS error of the camera's offset from the fiducials alone."""


def check_recalibration(calibration: Calibration) -> None:
    if calibration.mount != "head":
        raise InputError("--in-place is for a camera on the head. For a fixed one, clear the table and leave it out.")


def recalibrate(
    rig: Rig, arm: SafeArm, camera: Camera, old: Calibration, progress: ProgressCallback = lambda *_: None
) -> Recalibration:
    """The nozzle comes down only on a fiducial in view, and on one piece that lies alone.

    Raises `CalibrationRefused` if the result cannot be trusted.
    """
    check_recalibration(old)
    assert old.references
    frame = _TableFrame(Station(rig, arm, camera, old), old.references)
    station = frame.station
    station.positioner.home()
    station.positioner.shift_mm = complex(*old.references.usual_shift_mm)
    measure_camera_pose(station, frame.places, progress)
    frame.move_camera(0j)
    if (shift_mm := abs(complex(*station.calibration.camera_mm) - complex(*old.camera_mm))) > _MAX_SHIFT_MM:
        raise CalibrationRefused(
            f"The camera, the table or a home switch has moved by {shift_mm:.0f} mm, and the limit is "
            f"{_MAX_SHIFT_MM:g}. Put it back about where it was, or clear the table and leave out --in-place."
        )
    lone = find_lone_piece(station, progress)
    error_mm = _average_homings(frame, _HOMINGS if lone else _HOMINGS_WITHOUT_PIECE, progress)
    if lone is None and error_mm > _MAX_UNCHECKED_MM:
        raise CalibrationRefused(
            f"The fiducials give the camera's offset to only {error_mm:.2f} mm, and no piece lies alone to measure it "
            "with. Lay any piece by itself in a supply area, and do this again."
        )
    station.home()  # A run's own check. It also measures this homing's height, on a fiducial.
    accuracy = _measure_with_piece(frame, lone, progress) if lone else None
    arm.rise()
    calibration = replace(station.calibration, thickness_mm=old.thickness_mm)
    return Recalibration(calibration, lone.pose.position if lone else None, accuracy, error_mm)


class _TableFrame:
    """Changes a station's calibration so that the camera goes on seeing the fiducials at their old places."""

    def __init__(self, station: Station, references: References) -> None:
        self.station, self.references = station, references
        self.places = [station.calibration.sticker_on_table(sticker) for sticker in references.fiducials]

    def move_camera(self, by_mm: complex) -> None:
        """Add to the camera's offset. The arm is then that much further back, for the lens to be where it was."""
        station, references = self.station, self.references
        station.calibration = replace(
            station.calibration, camera_mm=pair(complex(*station.calibration.camera_mm) + by_mm)
        )
        station.positioner.shift_mm -= by_mm
        arms = (station.arm_to_see(table_point(complex(place.mean())), _REACH_MARGIN_MM) for place in self.places)
        fiducials = tuple(
            sticker_seen_from(station.calibration, sticker, place, arm)
            for sticker, place, arm in zip(references.fiducials, self.places, arms, strict=True)
        )
        usual_mm = pair(complex(*references.usual_shift_mm) - by_mm)
        self.references = replace(references, fiducials=fiducials, usual_shift_mm=usual_mm)
        station.calibration = replace(station.calibration, references=self.references)


def _average_homings(frame: _TableFrame, most: int, progress: ProgressCallback) -> float:
    """Take the homing's error out of the offset, given that homing is on average as it was. Returns the RMS error."""
    station, old = frame.station, frame.references
    homings = min(max(math.ceil((old.scatter_mm / _MEAN_HOMING_SD_MM) ** 2), _MIN_HOMINGS), most)
    shifts = [station.positioner.shift_mm]
    while len(shifts) < homings:
        progress("Averaging the homing's error", len(shifts), homings)
        station.arm.checkpoint()
        station.positioner.home()
        shifts.append(measure_shift(station, old))
    station.positioner.shift_mm = shifts[-1]
    mean = complex(np.mean(shifts))
    frame.references = replace(old, usual_shift_mm=pair(mean), homings=min(homings, old.homings))
    frame.move_camera(mean - complex(*old.usual_shift_mm))
    return old.scatter_mm * math.sqrt(2 / homings + 2 / old.homings)


def _measure_with_piece(frame: _TableFrame, lone: LonePiece, progress: ProgressCallback) -> Accuracy:
    """An error e in the offset makes a piece that is turned by r miss by e (r - 1)."""
    station, limits = frame.station, frame.station.rig.calibrating
    _feel_height(station, lone)
    turns_deg = [FIRST_TURN_DEG, *[lone.turn_deg, 0.0] * ((_MEASURING_TURNS + _VERIFYING_TURNS) // 2)]
    pose, weight, trials = lone.piece.look(lone.pose.position)[0], 0.0, []
    for done, turn_deg in enumerate(turns_deg):
        progress("Turning the piece", done, len(turns_deg))
        if done == 1 + _MEASURING_TURNS:
            station.home()
        goal = lone.turned(turn_deg)
        chord, pose = goal.turn / pose.turn - 1, _move(lone, pose, goal)
        if done <= _MEASURING_TURNS:
            weight += abs(chord) ** 2  # Recursive least squares.
            frame.move_camera(chord.conjugate() * (pose.position - goal.position) / weight)
        else:
            trials.append(
                VerificationMove(goal.position, pose.position - goal.position, degrees(pose.turn / goal.turn))
            )
    accuracy = accuracy_of(trials)
    if accuracy.p95_mm > limits.tolerance_mm or accuracy.p95_deg > limits.tolerance_deg:
        raise CalibrationRefused(
            f"The trial turns missed by {accuracy.p95_mm:.2f} mm and {accuracy.p95_deg:.2f} degrees, and the limits "
            f"are {limits.tolerance_mm:g} and {limits.tolerance_deg:g}. Tighten the camera's mount and the nozzle."
        )
    return accuracy


def _feel_height(station: Station, lone: LonePiece) -> None:
    """Work at this piece's thickness, which need not be the test piece's. A switch checks it before any grip."""
    at = table_point(lone.pose.position)
    station.hover(at, sum(station.turn_range_deg(at)) / 2)
    felt_mm = lone.piece.press() if has_switch(station.rig) else None
    station.arm.rise()
    if felt_mm is not None and not is_one_piece_high(station, felt_mm):
        raise CalibrationRefused(
            f"The piece at x {at.x_mm:.0f}, y {at.y_mm:.0f} looks {lone.height_mm:.1f} mm high, but the nozzle stopped "
            f"{felt_mm:.1f} mm above the table. If a home switch or the table was moved, put it back."
        )
    station.calibration = replace(station.calibration, thickness_mm=felt_mm or lone.height_mm)


def _move(lone: LonePiece, start: Pose, goal: Pose) -> Pose:
    """Returns where the piece landed."""
    pose = lone.piece.look(goal.position)[0] if lone.piece.move(start, goal) else start
    if pose.distance_to(goal)[1] > _MAX_SLIP_DEG:
        raise CalibrationRefused(
            f"The piece at x {goal.position.real:.0f}, y {goal.position.imag:.0f} did not turn with the nozzle. Check "
            "the cup and the vacuum."
        )
    return pose
