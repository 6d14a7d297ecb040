"""The proof: place the test piece at points that the fit never used, and look where it lands."""

import cmath
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibration.bench import Bench
from calibration.model import Accuracy
from calibration.outline import Pose
from calibration.points import turned
from calibration.spots import spread_spots

MOVES = 32
_GOLDEN_DEG = 137.5
"""Steps of this never repeat an angle."""


@dataclass(frozen=True)
class Trial:
    goal: complex
    miss_mm: complex
    miss_deg: float


def run_trials(bench: Bench) -> list[Trial]:
    station, specimen = bench.station, bench.specimen()
    station.positioner.allow_for(bench.calibration.backlash_mm, bench.calibration.backlash_deg)
    used = [bench.calibration.arm_to_table(complex(*rest.arm_mm)) for rest in bench.evidence.rests]
    spots = spread_spots(station, MOVES, bench.rig.pieces.largest_mm / 2, used)
    trials, pose, turns_deg = [], bench.find_piece(), itertools.count(_GOLDEN_DEG, _GOLDEN_DEG)
    for count, spot in enumerate(bench.each("Verifying", spots), 1):
        if count == MOVES // 2:
            # The calibration must outlast a homing, and the second half proves that it does.
            station.home()
        # A wrist that cannot make one turn makes the next.
        while not specimen.move(pose, goal := Pose(spot, pose.turn * turned(next(turns_deg)))):
            pass
        bench.piece_at = spot
        pose = bench.find_piece(0.5 * turned(3 * count * _GOLDEN_DEG))
        trials.append(Trial(spot, pose.centre - spot, math.degrees(cmath.phase(pose.turn / goal.turn))))
    return trials


def accuracy_of(trials: Sequence[Trial]) -> Accuracy:
    mm, deg = np.abs([trial.miss_mm for trial in trials]), np.abs([trial.miss_deg for trial in trials])
    figures = (np.percentile(mm, 95), mm.max(), np.percentile(deg, 95), deg.max())
    return Accuracy(len(trials), *(round(float(figure), 4) for figure in figures))
