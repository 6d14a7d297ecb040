"""Scores how well the sides of pieces join. A side's id is 4 * piece + side."""

from jigcell.matching.fit import Fit, fit_against
from jigcell.matching.matches import Matcher, Matches, match, mate_scores
from jigcell.matching.registration import join_motions
from jigcell.matching.sides import turned
from jigcell.matching.table import COST_CAP, IMPOSSIBLE, NEUTRAL, TYPICAL, ScoreTable
from jigcell.options import Metric
from jigcell.vision.piece import MAX_PIECES

__all__ = [
    "COST_CAP",
    "IMPOSSIBLE",
    "MAX_PIECES",
    "NEUTRAL",
    "TYPICAL",
    "Fit",
    "Matcher",
    "Matches",
    "Metric",
    "ScoreTable",
    "fit_against",
    "join_motions",
    "match",
    "mate_scores",
    "turned",
]
