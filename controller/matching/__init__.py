"""Sides to scores. A side's id is 4 * its piece's index + its own."""

from controller.matching.fit import Fit, Motion, fit_against
from controller.matching.matches import MAX_PIECES, Matches, match, mate_scores
from controller.matching.seams import join_motions
from controller.matching.sides import turned
from controller.matching.table import IMPOSSIBLE, MISFIT, NEUTRAL, TYPICAL, ScoreTable
from controller.options import Metric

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
