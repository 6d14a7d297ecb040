"""The candidate pairs of sides: finding and measuring them, and picking the "sure" ones by loop consistency.

A sure join is almost certainly true. The matcher trains its scorer and its embedding on them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from jigcell.matching.mate_search import MIN_EMBEDDING_JOINS, embedding_mates, learn_embedding, nearest_mates
from jigcell.matching.metrics import Scorer, train_scorer
from jigcell.matching.registration import Seams, concatenate_seams, measure_seams
from jigcell.matching.sides import Floats, Ids, Sides, distinct_pairs, turned
from jigcell.matching.table import ScoreTable, best_mates
from jigcell.options import Metric

# Chosen by trial on the benchmarks of docs/solver.md.
_MATES_FOLLOWED = 3
"""How many of each side's best mates a loop may pass through."""
_MIN_SURE_JOINS = 60
"""If loops give fewer sure joins, the clearest mutual best matches are added."""
_MAX_SURE_SPREAD = 6.0
"""In nats: two standard deviations of true joins."""
SURELY_FLAT_AMPLITUDE = 0.02
"""A side with a smaller `peak_to_peak` gets no mates."""
_MAX_TRAINING_PAIRS = 2000
_RIVALS = 8
"""How many of its tab's best mates each sure join is trained against."""
_MATES_REMEASURED = 4
_MAX_EXHAUSTIVE_PAIRS = 4_000_000
"""Above this many queries times targets, only the embedding is searched."""


def mutual_best(a: Ids, b: Ids, scores: Floats, side_count: int) -> Ids:
    """The indices of the pairs whose sides are each other's best mate, by falling margin over the second best."""
    pairs = best_mates(a, b, scores, side_count, 2)[1]
    mutual = np.flatnonzero((pairs[a, 0] == np.arange(len(a))) & (pairs[b, 0] == np.arange(len(a))))
    padded = np.append(scores, np.inf)
    margins = np.minimum(padded[pairs[a[mutual], 1]], padded[pairs[b[mutual], 1]]) - scores[mutual]
    return mutual[np.argsort(-margins, kind="stable")]


def loop_consistent_joins(a: Ids, b: Ids, scores: Floats, side_count: int, built: Ids | None = None) -> Ids:
    """The indices of the pairs that lie on 4-cycles: four pieces that meet at a corner. Wrong joins seldom do.

    A join needs two cycles, or one and a mutual best match. A cycle counts if it is the cheapest through each of its
    joins. Scores are not thresholded, so the result is a fair sample of true joins, poor ones included.

    A cycle may also pass through the joins of built sections, given as each side's `built` mate or -1.
    """
    measured, mutual = len(a), mutual_best(a, b, scores, side_count)
    if built is not None:
        made_up = np.flatnonzero(built > np.arange(side_count))
        a, b, scores = np.append(a, made_up), np.append(b, built[made_up]), np.append(scores, np.zeros(len(made_up)))
    mates, pairs = best_mates(a, b, scores, side_count, _MATES_FOLLOWED)
    start = np.arange(side_count)
    side, loops = start, np.empty((side_count, 0), np.intp)
    for step in range(4):
        exists = mates[side] >= 0
        onward = turned(mates[side], 1)
        path, choice = np.nonzero(exists & (onward == start[:, None]) if step == 3 else exists)
        start, loops = start[path], np.column_stack([loops[path], pairs[side[path], choice]])
        side = onward[path, choice]
    order = np.lexsort((scores[loops].sum(axis=1), start))
    cheapest = loops[order[np.diff(start[order], prepend=-1) > 0]]
    agreed, votes = np.unique(np.sort(cheapest, axis=1), axis=0, return_counts=True)
    support = np.bincount(agreed[votes == 4].ravel(), minlength=len(a))[:measured]
    support[mutual] += 1
    sure = np.flatnonzero(support >= 2)
    clearest = mutual[: min((len(mutual) + 1) // 2, _MIN_SURE_JOINS)]
    if built is not None and (built >= 0).any() and len(clearest):
        # Beside a built section, a handful of pieces may be all that was photographed, and most have no mate.
        clearest = clearest[scores[clearest] < np.quantile(scores[clearest], 0.25) + _MAX_SURE_SPREAD]
    return sure if len(sure) >= _MIN_SURE_JOINS else np.union1d(sure, clearest)


@dataclass(frozen=True, eq=False)
class Candidates:
    sides: Sides
    a: Ids
    b: Ids
    seams: Seams
    scorer: Scorer
    sure: Ids
    """The indices of the pairs that `loop_consistent_joins` picked, or that are `known`."""
    known: Ids | None = None
    """For each side, its mate by a join that was given as true, or -1."""

    @cached_property
    def scores(self) -> Floats:
        return self.scorer(self.seams)

    def retrained(self, metric: Metric = Metric.AUTO) -> "Candidates":
        sure = loop_consistent_joins(self.a, self.b, self.scores, len(self.sides), self.sides.built_mates)
        if self.known is not None:
            unclaimed = (self.known[self.a[sure]] < 0) & (self.known[self.b[sure]] < 0)
            sure = np.union1d(sure[unclaimed], np.flatnonzero(self.known[self.a] == self.b))
        if not len(sure):
            return self
        train_set = sure[:: 1 + len(sure) // _MAX_TRAINING_PAIRS]
        rivals = best_mates(self.a, self.b, self.scores, len(self.sides), _RIVALS)[1][self.a[train_set]]
        valid = (rivals >= 0) & (rivals != train_set[:, None])
        scorer = train_scorer(self.scorer, self.seams[train_set], self.seams[rivals.ravel()], valid, metric)
        return replace(self, scorer=scorer, sure=sure)

    def extended(self, queries: Ids, targets: Ids, count: int) -> "Candidates":
        """Add each query's `count` nearest targets to the pairs."""
        a, b = self._likely_mates(queries, targets, count)
        known = np.sort(np.append(self.a * len(self.sides) + self.b, len(self.sides) ** 2))
        keys = a * len(self.sides) + b
        new = known[known.searchsorted(keys)] != keys
        seams = concatenate_seams([self.seams, measure_seams(self.sides, a[new], b[new], self.scorer.whitener)])
        return replace(self, a=np.append(self.a, a[new]), b=np.append(self.b, b[new]), seams=seams)

    def _likely_mates(self, queries: Ids, targets: Ids, count: int) -> tuple[Ids, Ids]:
        if len(self.sure) < MIN_EMBEDDING_JOINS:
            return nearest_mates(self.sides, queries, targets, count)
        embedding = learn_embedding(self.sides, self.a[self.sure], self.b[self.sure])
        learned = embedding_mates(embedding, self.sides, queries, targets, count)
        if len(queries) * len(targets) > _MAX_EXHAUSTIVE_PAIRS:
            return learned
        # The embedding models only common errors, so a side with a rare one still needs Schwartz-Sharir.
        nearest = nearest_mates(self.sides, queries, targets, count // 2)
        return distinct_pairs(self.sides, *np.concatenate([learned, nearest], axis=1))

    def remeasured(self, sides: Sides) -> "Candidates":
        """Keep the sure pairs and each side's best few, and measure them again on the corrected `sides`."""
        best = np.union1d(self.sure, best_mates(self.a, self.b, self.scores, len(sides), _MATES_REMEASURED)[1])
        a, b = distinct_pairs(sides, self.a[best[best >= 0]], self.b[best[best >= 0]])
        return replace(_measured(sides, a, b, self.scorer), known=self.known)

    def unmatched_sides(self) -> Ids:
        """The sides that are not flat and have no sure mate."""
        return np.setdiff1d(non_flat_sides(self.sides), np.append(self.a[self.sure], self.b[self.sure]))


def non_flat_sides(sides: Sides) -> Ids:
    """The sides that need a mate. Made-up ones have theirs."""
    return np.flatnonzero((sides.amplitudes > SURELY_FLAT_AMPLITUDE) & ~sides.made_up)


def find_candidates(sides: Sides, scorer: Scorer, count: int) -> Candidates:
    """Pair each tab with its `count` nearest mates. Every join has a tab, so the blanks need no search of their own."""
    joining = non_flat_sides(sides)
    return _measured(sides, *nearest_mates(sides, joining[sides.polarity[joining] >= 0], joining, count), scorer)


def candidates_given(sides: Sides, scorer: Scorer, joins: Ids, table: ScoreTable, count: int) -> Candidates:
    """These (n, 2) true joins, and each side's `count` best mates in the table."""
    pairs = [(side, mate) for side, mates in enumerate(table.mates) for mate in islice(mates, count)]
    known = np.full(len(sides), -1)
    known[joins] = joins[:, ::-1]
    every = np.vstack([joins, np.array(pairs, np.intp).reshape(-1, 2)])
    a, b = every[~sides.made_up[every].any(axis=1)].T
    return replace(_measured(sides, *distinct_pairs(sides, a, b), scorer), known=known)


def _measured(sides: Sides, a: Ids, b: Ids, scorer: Scorer) -> Candidates:
    return Candidates(sides, a, b, measure_seams(sides, a, b, scorer.whitener), scorer, np.empty(0, np.intp))
