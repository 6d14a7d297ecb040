"""Picks out joins that are almost surely true, for the matcher to learn from."""

import numpy as np

from jigcell.matching.sides import Floats, Ids, turned
from jigcell.matching.table import best_mates

_TRIED = 3
_ENOUGH = 60
"""With fewer than this in rings, the clearest of the others are added."""


def mutual_best(a: Ids, b: Ids, scores: Floats, side_count: int) -> Ids:
    """The pairs whose sides prefer each other, those furthest ahead of any rival first."""
    pairs = best_mates(a, b, scores, side_count, 2)[1]
    mutual = np.flatnonzero((pairs[a, 0] == np.arange(len(a))) & (pairs[b, 0] == np.arange(len(a))))
    padded = np.append(scores, np.inf)
    lead = np.minimum(padded[pairs[a[mutual], 1]], padded[pairs[b[mutual], 1]]) - scores[mutual]
    return mutual[np.argsort(-lead, kind="stable")]


def sure_joins(a: Ids, b: Ids, scores: Floats, side_count: int) -> Ids:
    """The pairs that close a ring of four pieces round a corner, which look-alikes seldom do.

    A ring vouches for a join whatever its score, so these are a fair sample of true joins, poor ones included.
    """
    mates, pairs = best_mates(a, b, scores, side_count, _TRIED)
    start = np.arange(side_count)
    side, rings = start, np.empty((side_count, 0), np.intp)
    for step in range(4):
        there = mates[side] >= 0
        onward = turned(mates[side], 1)
        path, choice = np.nonzero(there & (onward == start[:, None]) if step == 3 else there)
        start, rings = start[path], np.column_stack([rings[path], pairs[side[path], choice]])
        side = onward[path, choice]
    order = np.lexsort((scores[rings].sum(axis=1), start))
    cheapest = rings[order[np.diff(start[order], prepend=-1) > 0]]
    agreed, votes = np.unique(np.sort(cheapest, axis=1), axis=0, return_counts=True)
    in_rings = np.bincount(agreed[votes == 4].ravel(), minlength=len(a))
    mutual = mutual_best(a, b, scores, side_count)
    in_rings[mutual] += 1
    sure = np.flatnonzero(in_rings >= 2)
    return sure if len(sure) >= _ENOUGH else np.union1d(sure, mutual[: min((len(mutual) + 1) // 2, _ENOUGH)])
