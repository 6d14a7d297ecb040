"""The cost of joining any two sides, stored as a shortlist for each. Costs are in nats: 1 is odds of e to 1."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from jigcell.matching.sides import Floats, Ids

# TYPICAL sets the scale. The other values were chosen by trial on the benchmarks of docs/solver.md.
TYPICAL = 12.0
"""The cost of the median true join. True joins spread about 3 to either side."""
NEUTRAL = 22.0
"""A join that costs this much is no better than no join."""
COST_CAP = 30.0
"""The cap on a join's cost, so that one damaged side cannot outweigh three good ones. Unlisted pairs cost this."""
IMPOSSIBLE = 40.0
"""Tab against tab, or blank against blank."""
_MIN_COST = 0.01
_SHORTLIST_LENGTH = 24
_SOFT_CAP_FROM = 24.0
"""Higher costs are compressed smoothly towards COST_CAP."""
_MAX_LOG_ODDS = 16.0
"""The cap on the cost of treating a flat side as not flat, or the reverse."""


@dataclass(frozen=True, eq=False)
class ScoreTable:
    keys: Ids
    """a * side count + b for each shortlisted pair in both orders, ascending, and then a sentinel."""
    values: Floats
    polarity: NDArray[np.int8]
    """As `Sides.polarity`."""
    flatness: Floats
    """The log odds that each side is flat."""
    built_mates: Ids | None = None
    """As `Sides.built_mates`, or None if nothing is built. Such a join costs nothing, and its sides join no others."""

    @cached_property
    def flat(self) -> NDArray[np.bool_]:
        return self.flatness > 0

    @cached_property
    def border(self) -> Floats:
        """The cost of each side lying on a puzzle's border."""
        return np.clip(-self.flatness, 0, _MAX_LOG_ODDS)

    @cached_property
    def inside(self) -> Floats:
        """The cost of each side not lying on a border. A join's cost includes it."""
        return np.clip(self.flatness, 0, _MAX_LOG_ODDS)

    @cached_property
    def mates(self) -> list[dict[int, float]]:
        """For each side, its candidates and their costs, the cheapest first."""
        a, b = np.divmod(self.keys[:-1], len(self.flat))
        order = np.lexsort((self.values[:-1], a))
        mates, costs = b[order].tolist(), self.cost(a, b)[order].tolist()
        starts = a.searchsorted(np.arange(len(self.flat) + 1)).tolist()
        return [dict(zip(mates[start:end], costs[start:end], strict=True)) for start, end in pairwise(starts)]

    def cost(self, a: Ids, b: Ids) -> Floats:
        """The costs of joining sides a and b, which are broadcast together."""
        wanted = a * len(self.flat) + b
        at = self.keys.searchsorted(wanted)
        otherwise = np.where((self.polarity[a] * self.polarity[b] > 0) | self.is_made_up(a, b), IMPOSSIBLE, COST_CAP)
        return np.where(self.keys[at] == wanted, self.values[at], otherwise + self.inside[a] + self.inside[b])

    def is_made_up(self, a: Ids, b: Ids) -> NDArray[np.bool_]:
        """Whether either side of each pair is joined within a built section."""
        if self.built_mates is None:
            return np.zeros(np.broadcast(a, b).shape, np.bool_)
        return np.asarray((self.built_mates[a] >= 0) | (self.built_mates[b] >= 0))

    def with_built(self, mates: Ids) -> "ScoreTable":
        """A copy with the joins of built sections, given as `built_mates`."""
        a = np.flatnonzero(mates > np.arange(len(mates)))
        return replace(self.with_costs(a, mates[a], np.full(len(a), _MIN_COST)), built_mates=mates) if len(a) else self

    def with_costs(self, a: Ids, b: Ids, costs: Floats) -> "ScoreTable":
        """A copy in which the pairs (a, b) are candidates at these costs. The last cost of a repeated pair holds.

        Pairs with a made-up side stay as they are.
        """
        count, free = len(self.flat), ~self.is_made_up(a, b)
        a, b, costs = a[free], b[free], costs[free]
        keys = np.append(self.keys, np.column_stack([a * count + b, b * count + a]))
        keys, last = np.unique(keys[::-1], return_index=True)
        return replace(self, keys=keys, values=np.append(self.values, costs.repeat(2))[::-1][last])


def as_costs(scores: Floats) -> Floats:
    """Convert scores, which are 0 for a typical true join, to costs. The cap is soft, so poor joins stay ordered."""
    costs = np.maximum(scores + TYPICAL, _MIN_COST)
    over = np.maximum(costs - _SOFT_CAP_FROM, 0)
    return np.asarray(costs + over / (1 + over / (COST_CAP - _SOFT_CAP_FROM)) - over)


def score_table(a: Ids, b: Ids, scores: Floats, polarity: NDArray[np.int8], flatness: Floats) -> ScoreTable:
    """Build the table from distinct pairs. A pair is kept if it is on the shortlist of either of its sides."""
    count, inside = len(flatness), np.clip(flatness, 0, _MAX_LOG_ODDS)
    costs = as_costs(scores) + inside[a] + inside[b]
    keep = np.unique(best_mates(a, b, costs, count, _SHORTLIST_LENGTH)[1])
    keep = keep[keep >= 0]
    a, b, costs = a[keep], b[keep], costs[keep]
    keys = np.concatenate([a * count + b, b * count + a, [np.iinfo(np.intp).max]])
    order = np.argsort(keys)
    return ScoreTable(keys[order], np.concatenate([costs, costs, [COST_CAP]])[order], polarity, flatness)


def best_mates(a: Ids, b: Ids, scores: Floats, side_count: int, count: int) -> tuple[Ids, Ids]:
    """Each side's `count` lowest-scoring mates, and the indices of those pairs in (a, b). Both are padded with -1."""
    by_score = np.argsort(scores)
    side = np.stack([a[by_score], b[by_score]], axis=1).ravel()
    order = np.sort(side * len(side) + np.arange(len(side))) % max(len(side), 1)
    side, pair = side[order], by_score[order // 2]
    rank = np.arange(len(side)) - side.searchsorted(np.arange(side_count))[side]
    side, pair, rank = side[rank < count], pair[rank < count], rank[rank < count]
    mates, pairs = np.full((2, side_count, count), -1, np.intp)
    mates[side, rank], pairs[side, rank] = a[pair] + b[pair] - side, pair
    return mates, pairs
