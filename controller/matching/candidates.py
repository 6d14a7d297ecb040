"""The pairs of sides that have been measured, and how they score."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from controller.matching.metrics import Scorer, learn
from controller.matching.schwartz_sharir import nearest_mates
from controller.matching.seams import Seams, joined, measure_seams
from controller.matching.sides import Floats, Ids, Sides
from controller.matching.sure import sure_joins
from controller.matching.table import best_mates
from controller.options import Metric

SURELY_FLAT = 0.02
"""No side with less relief than this is given mates."""
_MOST_LESSONS = 2000
_RIVALS = 8


@dataclass(frozen=True, eq=False)
class Candidates:
    sides: Sides
    a: Ids
    b: Ids
    seams: Seams
    scorer: Scorer
    sure: Ids
    """Which of the pairs are almost surely true."""

    @cached_property
    def scores(self) -> Floats:
        return self.scorer(self.seams)

    def relearned(self, metric: Metric) -> "Candidates":
        sure = sure_joins(self.a, self.b, self.scores, len(self.sides))
        if not len(sure):
            return self
        taught = sure[:: 1 + len(sure) // _MOST_LESSONS]
        rivals = best_mates(self.a, self.b, self.scores, len(self.sides), _RIVALS)[1][self.a[taught]]
        real = (rivals >= 0) & (rivals != taught[:, None])
        true = measure_seams(self.sides, self.a[taught], self.b[taught], self.scorer.whitener)
        scorer = learn(self.scorer, true, self.seams[taught], self.seams[rivals.ravel()], real, metric)
        return replace(self, scorer=scorer, sure=sure)

    def widened(self, seekers: Ids, among: Ids, count: int) -> "Candidates":
        """With each seeker's `count` nearest mates too."""
        a, b = nearest_mates(self.sides, seekers, among, count)
        known = np.sort(np.append(self.a * len(self.sides) + self.b, len(self.sides) ** 2))
        keys = a * len(self.sides) + b
        new = known[known.searchsorted(keys)] != keys
        seams = joined([self.seams, measure_seams(self.sides, a[new], b[new], self.scorer.whitener)])
        return replace(self, a=np.append(self.a, a[new]), b=np.append(self.b, b[new]), seams=seams)

    def unsettled(self) -> Ids:
        """The sides that should have a mate and have no sure one."""
        return np.setdiff1d(joining_sides(self.sides), np.append(self.a[self.sure], self.b[self.sure]))


def joining_sides(sides: Sides) -> Ids:
    return np.flatnonzero(sides.reliefs > SURELY_FLAT)


def find_candidates(sides: Sides, scorer: Scorer, count: int) -> Candidates:
    a, b = nearest_mates(sides, joining_sides(sides), joining_sides(sides), count)
    return Candidates(sides, a, b, measure_seams(sides, a, b, scorer.whitener), scorer, np.empty(0, np.intp))
