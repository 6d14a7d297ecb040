"""What every step works with: the station, the operator, and the measurements so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from jigcell.calibration.calibration_piece import CalibrationPiece
from jigcell.calibration.evidence import CalibrationRefused, Evidence
from jigcell.calibration.fitting import fit
from jigcell.calibration.model import Calibration
from jigcell.calibration.points import pair
from jigcell.calibration.station import Station
from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask, TaskReply, TaskRequest
from jigcell.geometry import Pose
from jigcell.geometry.pose import spread_across_line

Operator = Callable[[TaskRequest], TaskReply]
"""Has the operator do a task, and returns when it is done and their hands are clear."""
ProgressCallback = Callable[[str, int, int], None]
"""Takes a stage's name, how much of it is done, and its total."""
_Item = TypeVar("_Item")

# These are assumed, and checked on the simulated rigs of benchmarks/calibrating.py.
MAX_BACKLASH_MM, MAX_BACKLASH_DEG = 0.6, 3.0  # Moves allow for this much until it is measured. More is refused.
_GRID_POINTS = 21  # The candidates for `spread_points`, along each side of each area.
_REACH_MARGIN_MM = 2.0  # Keeps a point within reach when the calibration changes a little.


class CalibrationSession:
    def __init__(self, station: Station, evidence: Evidence, operator: Operator, progress: ProgressCallback) -> None:
        self.station = station
        self.rig = station.rig
        self.evidence = evidence
        self._operator = operator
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
        return self._operator(TaskRequest(chore=task, at_mm=pair(at)))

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
            self.ask(OperatorTask.LAY_PIECE, station.positioner.position)
            self._piece = CalibrationPiece(station, under_cup)
            self.piece_at = self._piece.first_pose.position
            if learn_offset:
                camera = complex(*self.calibration.camera_mm) + under_cup - self.piece_at
                self.calibration, self.piece_at = replace(self.calibration, camera_mm=pair(camera)), under_cup
        return self._piece

    def find_piece(self, aside: complex = 0j) -> Pose:
        pose, _ = self.piece().look(self.piece_at, aside)
        self.piece_at = pose.position
        return pose


def spread_points(station: Station, count: int, inset_mm: float, avoiding: Sequence[complex] = ()) -> list[complex]:
    """Reachable points in the table's areas, by farthest-point sampling, in nearest-neighbour order of visit."""
    grid: list[complex] = []
    for area in (*station.rig.table.supply, station.rig.table.assembly):
        xs, ys = (np.linspace(-1, 1, _GRID_POINTS) * max(size / 2 - inset_mm, 0) for size in area.size_mm)
        grid += np.unique(complex(*area.centre_mm) + xs + 1j * ys[:, None]).tolist()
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
