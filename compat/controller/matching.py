"""The first release's `controller.matching`. See compat/README.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jigcell import matching
from jigcell.geometry.curves import Points, as_curve, as_points
from jigcell.matching import COST_CAP as MISFIT
from jigcell.matching import (
    IMPOSSIBLE,
    MAX_PIECES,
    NEUTRAL,
    TYPICAL,
    Matches,
    Metric,
    ScoreTable,
    join_motions,
    match,
    mate_scores,
    turned,
)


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
    fit = matching.fit_against(piece_sides, neighbour_sides, bias, whitener)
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
