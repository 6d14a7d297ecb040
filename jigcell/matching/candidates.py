"""The pairs of sides that have been measured, and how they score."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jigcell.matching.embedding import FEWEST_JOINS, learn_embedding, likeliest_mates
from jigcell.matching.loops import sure_joins
from jigcell.matching.metrics import Scorer, learn
from jigcell.matching.registration import Seams, joined, measure_seams
from jigcell.matching.schwartz_sharir import nearest_mates
from jigcell.matching.sides import Floats, Ids, Sides, distinct_pairs
from jigcell.matching.table import best_mates
from jigcell.options import Metric

SURELY_FLAT = 0.02
"""No side with less relief than this is given mates."""
_MOST_LESSONS = 2000
_RIVALS = 8
_CARRIED = 4
_QUICK_SEARCH = 4_000_000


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
        scorer = learn(self.scorer, self.seams[taught], self.seams[rivals.ravel()], real, metric)
        return replace(self, scorer=scorer, sure=sure)

    def widened(self, seekers: Ids, among: Ids, count: int) -> "Candidates":
        """With each seeker's `count` nearest mates too."""
        a, b = self._likely_mates(seekers, among, count)
        known = np.sort(np.append(self.a * len(self.sides) + self.b, len(self.sides) ** 2))
        keys = a * len(self.sides) + b
        new = known[known.searchsorted(keys)] != keys
        seams = joined([self.seams, measure_seams(self.sides, a[new], b[new], self.scorer.whitener)])
        return replace(self, a=np.append(self.a, a[new]), b=np.append(self.b, b[new]), seams=seams)

    def _likely_mates(self, seekers: Ids, among: Ids, count: int) -> tuple[Ids, Ids]:
        if len(self.sure) < FEWEST_JOINS:
            return nearest_mates(self.sides, seekers, among, count)
        embedding = learn_embedding(self.sides, self.a[self.sure], self.b[self.sure])
        likeliest = likeliest_mates(embedding, self.sides, seekers, among, count)
        if len(seekers) * len(among) > _QUICK_SEARCH:
            return likeliest
        # The embedding knows only the usual errors, so a side with an unusual one still needs the plain search.
        nearest = nearest_mates(self.sides, seekers, among, count // 2)
        return distinct_pairs(self.sides, *np.concatenate([likeliest, nearest], axis=1))

    def resampled(self, sides: Sides) -> "Candidates":
        """The best of these pairs, measured again on the same sides as they have now been corrected."""
        best = np.union1d(self.sure, best_mates(self.a, self.b, self.scores, len(sides), _CARRIED)[1])
        a, b = distinct_pairs(sides, self.a[best[best >= 0]], self.b[best[best >= 0]])
        return _measured(sides, a, b, self.scorer)

    def unsettled(self) -> Ids:
        """The sides that should have a mate and have no sure one."""
        return np.setdiff1d(joining_sides(self.sides), np.append(self.a[self.sure], self.b[self.sure]))


def joining_sides(sides: Sides) -> Ids:
    return np.flatnonzero(sides.reliefs > SURELY_FLAT)


def find_candidates(sides: Sides, scorer: Scorer, count: int) -> Candidates:
    """Each tab's nearest mates. A join has one tab, so that is half the work of a search from both of its sides."""
    joining = joining_sides(sides)
    return _measured(sides, *nearest_mates(sides, joining[sides.polarity[joining] >= 0], joining, count), scorer)


def _measured(sides: Sides, a: Ids, b: Ids, scorer: Scorer) -> Candidates:
    return Candidates(sides, a, b, measure_seams(sides, a, b, scorer.whitener), scorer, np.empty(0, np.intp))
