"""What every step works with: the station, the operator, and the measurements so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from jigcell.calibration.calibration_piece import CalibrationPiece
from jigcell.calibration.evidence import Evidence
from jigcell.calibration.fitting import fit
from jigcell.calibration.model import Calibration
from jigcell.calibration.points import pair
from jigcell.calibration.spots import target_spot
from jigcell.calibration.station import Station
from jigcell.config.calibration import OperatorTask, TaskReply, TaskRequest
from jigcell.geometry import Pose

Operator = Callable[[TaskRequest], TaskReply]
"""Does a chore, and returns when it is done and all hands are clear."""
Progress = Callable[[str, int, int], None]
"""Takes a stage's name, how much of it is done, and its total."""
_Item = TypeVar("_Item")

MOST_BACKLASH_MM, MOST_BACKLASH_DEG = 0.6, 3.0
"""What the run-up allows for until the backlash has been measured."""


class CalibrationSession:
    def __init__(self, station: Station, evidence: Evidence, operator: Operator, progress: Progress) -> None:
        self.station, self.rig, self.evidence, self.operator = station, station.rig, evidence, operator
        self.piece_at = 0j
        """Roughly where the test piece lies."""
        self._target_at: complex | None = None
        self._progress = progress
        self._piece: CalibrationPiece | None = None
        station.positioner.allow_for((MOST_BACKLASH_MM, MOST_BACKLASH_MM), MOST_BACKLASH_DEG)

    @property
    def calibration(self) -> Calibration:
        return self.station.calibration

    @calibration.setter
    def calibration(self, calibration: Calibration) -> None:
        self.station.calibration = calibration

    def refit(self, evidence: Evidence) -> None:
        self.calibration, self.evidence = fit(self.rig, self.calibration, evidence), evidence

    def ask(self, chore: OperatorTask, at: complex = 0j) -> TaskReply:
        return self.operator(TaskRequest(chore=chore, at_mm=pair(at)))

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

        With `learn_offset`, its being under the cup says where the camera is, however wrong the rig file has that.
        """
        if self._piece is None:
            station = self.station
            station.positioner.approach(station.nearest(self.calibration.table_to_arm(target_spot(self.rig)), 30.0))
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
