"""The first release's `controller.matching`. See compat/README.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jigcell.geometry.curves import Points, as_curve, as_points
from jigcell.matching import COST_CAP as MISFIT
from jigcell.matching import NEUTRAL, TYPICAL, Matches, match, mate_scores, registration
from jigcell.matching.registration import join_motions
from jigcell.matching.sides import turned
from jigcell.matching.table import IMPOSSIBLE, ScoreTable
from jigcell.options import Metric
from jigcell.vision.piece import MAX_PIECES


@dataclass(frozen=True)
class Motion:
    """z -> turn * z + shift, for points as x + iy."""

    turn: complex
    shift: complex

    def __call__(self, points: Points) -> Points:
        return as_points(self.turn * as_curve(points) + self.shift)


@dataclass(frozen=True)
class Fit(Motion):
    rms: float


def fit_against(
    piece_sides: Sequence[Points], neighbour_sides: Sequence[Points], bias: float = 0.0, whitener: Any = None
) -> Fit:
    fit = registration.fit_against(piece_sides, neighbour_sides, bias, whitener)
    return Fit(fit.pose.turn, fit.pose.position, fit.rms)


__all__ = [
    "IMPOSSIBLE",
    "MAX_PIECES",
    "MISFIT",
    "NEUTRAL",
    "TYPICAL",
    "Fit",
    "Matches",
    "Metric",
    "Motion",
    "ScoreTable",
    "fit_against",
    "join_motions",
    "match",
    "mate_scores",
    "turned",
]
