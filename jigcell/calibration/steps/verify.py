"""The proof: place the test piece at points that the fit never used, and look where it lands."""

import cmath
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jigcell.calibration.model import Accuracy
from jigcell.calibration.points import turned
from jigcell.calibration.session import CalibrationSession
from jigcell.calibration.spots import spread_spots
from jigcell.geometry import Pose

MOVES = 32
_GOLDEN_DEG = 137.5
"""Steps of this never repeat an angle."""


@dataclass(frozen=True)
class VerificationMove:
    goal: complex
    miss_mm: complex
    miss_deg: float


def run_trials(session: CalibrationSession) -> list[VerificationMove]:
    station, piece = session.station, session.piece()
    station.positioner.allow_for(session.calibration.backlash_mm, session.calibration.backlash_deg)
    used = [session.calibration.arm_to_table(complex(*rest.arm_mm)) for rest in session.evidence.rests]
    spots = spread_spots(station, MOVES, session.rig.pieces.largest_mm / 2, used)
    trials, pose, turns_deg = [], session.find_piece(), itertools.count(_GOLDEN_DEG, _GOLDEN_DEG)
    for count, spot in enumerate(session.each("Verifying", spots), 1):
        if count == MOVES // 2:
            # The calibration must outlast a homing, and the second half proves that it does.
            station.home()
        # A wrist that cannot make one turn makes the next.
        while not piece.move(pose, goal := Pose(spot, pose.turn * turned(next(turns_deg)))):
            pass
        session.piece_at = spot
        pose = session.find_piece(0.5 * turned(3 * count * _GOLDEN_DEG))
        trials.append(VerificationMove(spot, pose.position - spot, math.degrees(cmath.phase(pose.turn / goal.turn))))
    return trials


def accuracy_of(trials: Sequence[VerificationMove]) -> Accuracy:
    mm, deg = np.abs([trial.miss_mm for trial in trials]), np.abs([trial.miss_deg for trial in trials])
    figures = (np.percentile(mm, 95), mm.max(), np.percentile(deg, 95), deg.max())
    return Accuracy(len(trials), *(round(float(figure), 4) for figure in figures))
