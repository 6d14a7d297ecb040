"""Scores how well the sides of pieces join. A side's id is 4 * piece + side."""

from jigcell.matching.built import built_joins
from jigcell.matching.matches import Matcher, Matches, match, mate_scores, relearn
from jigcell.matching.table import COST_CAP, NEUTRAL, TYPICAL

__all__ = ["COST_CAP", "NEUTRAL", "TYPICAL", "Matcher", "Matches", "built_joins", "match", "mate_scores", "relearn"]
