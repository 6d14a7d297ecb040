"""Calibrating a simulated rig, by the same procedures as a real one, and measuring how well that went."""

from typing import Any

import numpy as np

from jigcell.calibration import Calibration, CalibrationRefused, Station
from jigcell.calibration.boards import FIDUCIAL, HEAD_MARK, TARGET
from jigcell.calibration.calibration_piece import CalibrationPiece
from jigcell.calibration.procedure import calibrate
from jigcell.cli.terminal import Report
from jigcell.drivers import SafeArm
from jigcell.geometry import Pose
from jigcell.sim.accuracy import MOVES, placement_errors
from jigcell.sim.operator import Prints, SimulatedOperator
from jigcell.sim.simulation import Simulation
from jigcell.sim.table import Print

_PRINT_PX_PER_MM = 10
_REACH_MARGIN_MM = 8.0
"""The cup goes to the piece's roomiest point, which is not quite its middle."""


def simulated_operator(simulation: Simulation, seed: int = 1, print_scale: float = 1.0) -> SimulatedOperator:
    """The person at the simulated rig, with the target and the stickers printed at that scale."""
    boards = (TARGET, FIDUCIAL, HEAD_MARK)
    prints = Prints(*(Print(board.image(_PRINT_PX_PER_MM), _PRINT_PX_PER_MM / print_scale, 0j) for board in boards))
    return SimulatedOperator(simulation.rig, simulation.mechanism, prints, seed)


def calibrate_simulation(
    simulation: Simulation, arm: SafeArm, seed: int = 1, report: Report = lambda *_: None
) -> Calibration:
    """Leaves the fiducials in place and the pieces where they were. Raises `CalibrationRefused` if the proof fails."""
    outcome = calibrate(simulation.rig, arm, simulation.camera, simulated_operator(simulation, seed), progress=report)
    if outcome.shortfall:
        raise CalibrationRefused(outcome.shortfall)
    return outcome.calibration


def true_errors(
    simulation: Simulation, arm: SafeArm, calibration: Calibration, seed: int = 1, moves: int = MOVES
) -> dict[str, Any]:
    """`placement_error_mm` and `placement_error_deg`, as the simulator measures them."""
    placer = _Placer(Station(simulation.rig, arm, simulation.camera, calibration), seed)
    return placement_errors(simulation.rig, simulated_operator(simulation, seed), placer, seed, moves)


class _Placer:
    """Implements `Placer`. Like the cell, it seldom has a piece in the very middle of the picture."""

    def __init__(self, station: Station, seed: int) -> None:
        self._station, self._rng = station, np.random.default_rng(seed)
        self._specimen: CalibrationPiece | None = None
        self._goal = Pose(0j, 1 + 0j)

    def home(self) -> None:
        self._station.home()

    def reaches(self, point: complex) -> bool:
        return self._station.positioner.reaches(self._station.calibration.table_to_arm(point), _REACH_MARGIN_MM)

    def note_goal(self, near: complex) -> None:
        self._goal = self._find(near)[1]

    def put_back(self, near: complex) -> bool:
        specimen, pose = self._find(near)
        return specimen.move(pose, self._goal)

    def _find(self, near: complex) -> tuple[CalibrationPiece, Pose]:
        self._specimen = self._specimen or CalibrationPiece(self._station, near)
        return self._specimen, self._specimen.look(near, complex(*self._rng.uniform(-0.5, 0.5, 2)))[0]
