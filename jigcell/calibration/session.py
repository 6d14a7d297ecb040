"""What every step works with: the station, the operator, the measurements so far, and the test piece."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import shapely

from jigcell.calibration.evidence import CalibrationRefused, Evidence
from jigcell.calibration.fitting import fit
from jigcell.calibration.model import Calibration, View, pair, table_point
from jigcell.calibration.piece_template import PieceTemplate, find_face
from jigcell.calibration.positioner import has_switch
from jigcell.calibration.station import Station
from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask, TaskReply, TaskRequest
from jigcell.config.table import FIDUCIAL_PAPER_MM
from jigcell.geometry import Pose, degrees
from jigcell.geometry.curves import as_points
from jigcell.geometry.pose import spread_across_line

OperatorCallback = Callable[[TaskRequest], TaskReply]
"""Has the operator do a task, and returns when it is done and their hands are clear."""
ProgressCallback = Callable[[str, int, int], None]
"""Takes a stage's name, how much of it is done, and its total."""
_Item = TypeVar("_Item")

# These are assumed, and checked on the simulated rigs of benchmarks/calibrating.py.
MAX_BACKLASH_MM, MAX_BACKLASH_DEG = 0.6, 3.0  # Moves allow for this much until it is measured. More is refused.
_MAX_TEST_PIECES, _GRIP_ROOM_MM = 4, 1.6  # The second is how far off a person may lay a piece, by eye.
_GRID_POINTS = 21  # The candidates for `spread_points`, along each side of each area.
_REACH_MARGIN_MM = 2.0  # Keeps a point within reach when the calibration changes a little.
_ROOM_MM = 4.0  # Kept between the test piece and the edge of an area.
_CLEARANCE_MM = 1.0  # The fast descent ends this far above the piece.
_EXTRA_PRESS_SHARE = 0.15  # Of the spring's travel. Without a switch, it makes up for a height map that is still rough.


class CalibrationPiece:
    """The test piece, which the arm carries about."""

    def __init__(self, station: Station, near: complex) -> None:
        """Learn the look of the piece that lies near there."""
        self._station = station
        self._height_mm: float | None = None
        """The height of its top above the table, as the switch first measured it."""
        view = station.look(table_point(near))
        if (face := find_face(view, near)) is None:
            raise CalibrationRefused(
                "The camera sees no test piece where the cup was. Lay one there, and check camera.centre_mm in the "
                "rig file. If one is there, it is too like the mat: use another piece, or a mat of another colour."
            )
        self._template = PieceTemplate(view, face)
        self.first_pose, self.outline = self._template.first_pose, self._template.outline
        self.inset_mm = self._template.radius_mm + _ROOM_MM
        """How far inside an area it must be put."""

    def look(self, near: complex, aside: complex = 0j) -> tuple[Pose, View]:
        """Find the piece. Each part of `aside`, from -1 to 1, says how far towards the picture's edge to have it."""
        x_mm, y_mm = (max(size / 2 - self._template.radius_mm - 8, 0) for size in self._station.field_mm)
        view = self._station.look(table_point(near - complex(x_mm * aside.real, y_mm * aside.imag)))
        if pose := self._template.locate(view, near):
            return pose, view
        # Until the nozzle is calibrated, a turn can carry the piece far enough to leave the picture.
        if aside and abs((centred := self.look(near)[0].position) - near) > _ROOM_MM:
            return self.look(centred, aside)
        raise CalibrationRefused(
            f"The camera does not see the whole test piece at x {near.real:.0f}, y {near.imag:.0f}. If it is not "
            "there, check the vacuum, and lay it squarely under the cup. If it is at the picture's edge, make the "
            "table's areas smaller. Otherwise it is too like the mat: use another piece, or a mat of another colour."
        )

    def move(self, start: Pose, goal: Pose) -> bool:
        """Pick, turn and place, just as a run does. False, without a move, if the wrist cannot turn so far."""
        station, here, there = self._station, table_point(start.position), table_point(goal.position)
        (low, high), (end_low, end_high) = station.turn_range_deg(here), station.turn_range_deg(there)
        shortest_deg = degrees(goal.turn / start.turn)
        for turn_deg in (shortest_deg, shortest_deg - math.copysign(360, shortest_deg)):
            first, last = max(low, end_low - turn_deg), min(high, end_high - turn_deg)
            if first <= last:
                station.hover(here, (first + last) / 2)
                self.pick()
                station.hover(there, (first + last) / 2 + turn_deg)
                self.put()
                return True
        return False

    def pick(self) -> float | None:
        """Returns the height that `press` measured."""
        height_mm = self.press()
        self._station.arm.grip()
        self._station.arm.rise()
        return height_mm

    def put(self) -> None:
        self.press()
        self._station.arm.release()
        self._station.arm.rise()
        self._station.arm.checkpoint()

    def press(self) -> float | None:
        """Lower the cup onto the piece. On a rig with a switch, returns the contact's height above the table."""
        station = self._station
        table_mm = station.table_z_mm(table_point(station.calibration.arm_to_table(station.positioner.position)))
        top_mm = table_mm + station.calibration.thickness_mm
        deeper_mm = _EXTRA_PRESS_SHARE * station.rig.nozzle.spring_travel_mm
        # The rig file's thickness may be wrong, so the first descent is slow all the way.
        clear_mm = station.rig.arm.safe_z_mm
        if self._height_mm is not None or not has_switch(station.rig):
            clear_mm = max(top_mm, table_mm + (self._height_mm or 0)) + _CLEARANCE_MM
        if (contact_mm := station.arm.press(top_mm - deeper_mm, clear_mm)) is None:
            return None
        if self._height_mm is None:
            self._height_mm = contact_mm - table_mm
        return contact_mm - table_mm


class CalibrationSession:
    def __init__(self, station: Station, evidence: Evidence, ask: OperatorCallback, progress: ProgressCallback) -> None:
        self.station = station
        self.rig = station.rig
        self.evidence = evidence
        self._operator = ask
        self.piece_at = 0j
        """Roughly where the test piece lies."""
        self._target_at: complex | None = None
        self._progress = progress
        self._piece: CalibrationPiece | None = None
        station.positioner.allow_for((MAX_BACKLASH_MM, MAX_BACKLASH_MM), MAX_BACKLASH_DEG)

    @property
    def calibration(self) -> Calibration:
        return self.station.calibration

    @calibration.setter
    def calibration(self, calibration: Calibration) -> None:
        self.station.calibration = calibration

    def refit(self, evidence: Evidence) -> None:
        self.calibration, self.evidence = fit(self.rig, self.calibration, evidence), evidence

    def ask(self, task: OperatorTask, at: complex = 0j) -> TaskReply:
        return self._operator(TaskRequest(task=task, at_mm=pair(at)))

    def lay_target(self, at: complex) -> None:
        if at != self._target_at:
            self.ask(OperatorTask.LAY_TARGET, at)
            self._target_at = at

    def take_target_away(self) -> None:
        if self._target_at is not None:
            self.ask(OperatorTask.CLEAR)
            self._target_at = None

    def each(self, stage: str, items: Sequence[_Item]) -> Iterator[_Item]:
        """Go through the items with progress shown, and a safe point to pause at before each."""
        for done, item in enumerate(items):
            self._progress(stage, done, len(items))
            self.station.arm.checkpoint()
            yield item

    def piece(self, *, learn_offset: bool = False) -> CalibrationPiece:
        """The test piece, which the operator lays under the cup when it is first needed.

        With `learn_offset`, the camera's offset is reset so that the piece appears where the cup is.
        """
        if self._piece is None:
            station = self.station
            station.positioner.approach(station.nearest(self.calibration.table_to_arm(target_position(self.rig)), 30.0))
            under_cup = self.calibration.arm_to_table(station.positioner.position)
            self._piece = self._broad_piece(under_cup)
            self.piece_at = self._piece.first_pose.position
            if learn_offset:
                camera = complex(*self.calibration.camera_mm) + under_cup - self.piece_at
                self.calibration, self.piece_at = replace(self.calibration, camera_mm=pair(camera)), under_cup
        return self._piece

    def _broad_piece(self, under_cup: complex) -> CalibrationPiece:
        """Ask for another piece if the first is so narrow that the cup would miss it until the rig is calibrated."""
        arm = self.station.positioner.position
        for _ in range(_MAX_TEST_PIECES):
            self.station.positioner.approach(arm)
            self.ask(OperatorTask.LAY_PIECE, arm)
            piece = CalibrationPiece(self.station, under_cup)
            circle = shapely.maximum_inscribed_circle(shapely.Polygon(as_points(piece.outline)).buffer(0), 0.1)
            if circle.length > self.rig.nozzle.cup_diameter_mm / 2 + _GRIP_ROOM_MM:
                break
        return piece

    def find_piece(self, aside: complex = 0j) -> Pose:
        pose, _ = self.piece().look(self.piece_at, aside)
        self.piece_at = pose.position
        return pose


def spread_points(station: Station, count: int, inset_mm: float, avoiding: Sequence[complex] = ()) -> list[complex]:
    """Reachable points in the table's areas, by farthest-point sampling, in nearest-neighbour order of visit."""
    table, grid = station.rig.table, list[complex]()
    # A piece in a narrow strip would lie mostly outside it, and one beside a fiducial cannot be outlined.
    for area in (*(area for area in table.supply if min(area.size_mm) > inset_mm), table.assembly):
        xs, ys = (np.linspace(-1, 1, _GRID_POINTS) * max(size / 2 - inset_mm, 0) for size in area.size_mm)
        grid += np.unique(complex(*area.centre_mm) + xs + 1j * ys[:, None]).tolist()
    fiducials = [complex(*at) for at in table.fiducials_mm]
    grid = [at for at in grid if all(abs(at - each) > inset_mm + FIDUCIAL_PAPER_MM for each in fiducials)]
    to_arm = station.calibration.table_to_arm
    reachable = np.array([at for at in grid if station.positioner.reaches(to_arm(at), _REACH_MARGIN_MM)])
    if spread_across_line(reachable) < 5:
        raise CalibrationRefused(
            "What the arm reaches of the table's areas is too small, or lies on one line. Correct table.supply, "
            "table.assembly or arm.workspace in the rig file."
        )
    distances = np.abs(reachable[:, None] - np.array(avoiding or [reachable.mean()])).min(axis=1)
    chosen = []
    for _ in range(count):
        chosen.append(complex(reachable[distances.argmax()]))
        distances = np.minimum(distances, np.abs(reachable - chosen[-1]))
    route = [station.positioner.position]
    while chosen:
        route.append(chosen.pop(int(np.abs(np.subtract(chosen, route[-1])).argmin())))
    return route[1:]


def target_position(rig: Rig) -> complex:
    return complex(*(rig.calibrating.target_mm or rig.table.assembly.centre_mm))
