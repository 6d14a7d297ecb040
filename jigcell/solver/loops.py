"""The probability of each join, by belief propagation over closed loops.

Two rules hold in every grid puzzle: a side has one mate, and four joins close a loop around each inner corner (Son,
Hays and Cooper, "Solving square jigsaw puzzles with loop constraints", 2014). Both are soft. A join gains from every
loop that its likely neighbours close, and that makes its own neighbours likelier in turn, so certainty spreads outwards
from the clearest parts even where most sides' cheapest mates are wrong.
"""

from dataclasses import dataclass

import numpy as np

from jigcell.matching.sides import Floats, Ids, turned
from jigcell.solver.costs import Costs

# Chosen by trial on the benchmarks of docs/solver.md.
_TEMPERATURE = 1.5
"""Nats of cost for each nat of evidence."""
_UNMATCHED = 26.0
"""A side is as likely to have no listed mate as to have a given one at this cost."""
_OPEN_LOOP = 0.1
"""The chance that a true loop is not found, because a piece is missing or a join is not listed."""
_CLOSED_LOOP = 0.2
"""The odds that a sure loop gives a join, for each piece in the box. In theory 2, but the messages count much twice."""
_ALONG_BORDER = 0.04
"""The same for a join whose end lies between two flat sides, where there is no loop to close."""
_MAX_ROUNDS = 60
_SETTLED = 0.01
_MIN_PROBABILITY = 1e-5
_MAX_MATES = 32
_MAX_PATHS = 8_000_000
_LOOPS_PER_PIECE = 1500
"""With d mates a side there are d * d paths of two joins from each side, and about d**4 / 4 loops close by chance."""


@dataclass(frozen=True, eq=False)
class JoinBeliefs:
    """Each candidate join once, the likeliest first."""

    joins: Ids
    """(n, 2) side ids."""
    probability: Floats
    in_loop: Floats
    """The probability of the likeliest loop through each join, taken as that of the loop's least likely join."""


def join_beliefs(costs: Costs) -> JoinBeliefs:
    # An arc is a join in one direction, from side a to side b.
    a, b, scores = costs.candidates()
    count, back = 4 * costs.piece_count, np.lexsort((a, b))
    weights = np.exp((_UNMATCHED - np.maximum(scores, 0)) / _TEMPERATURE)

    def rivals(odds: Floats) -> Floats:
        """For each arc, the summed odds of its side's other choices, having no mate among them."""
        return np.asarray(1 + np.maximum(np.bincount(a, odds, count)[a] - odds, 0))

    # Each message is damped by taking the geometric mean with its last value.
    available = np.ones(len(a))
    for _ in range(5):
        available = np.sqrt(available / rivals(weights * available)[back])
    odds = weights * available
    probability = odds / (odds + rivals(odds))
    loops = _loops(a, b, _likeliest(a, np.minimum(probability, probability[back]), count), count)

    # An arc carries the message from the loop at one end of its join, and the arc back carries that from the other.
    on_border = costs.table.flat[turned(a, -1)] & costs.table.flat[turned(b, 1)]
    unclosed = np.where(on_border, max(_ALONG_BORDER * len(costs.present), 1), _OPEN_LOOP)
    support = np.ones(len(a))
    for _ in range(_MAX_ROUNDS):
        odds = weights * available * support[back]
        p, q, r, s = (odds / (odds + rivals(odds)))[loops]
        pq, rs = p * q, r * s
        closed = np.bincount(loops.ravel(), np.concatenate([q * rs, p * rs, pq * s, pq * r]), len(a))
        support = np.sqrt(support * (unclosed + _CLOSED_LOOP * len(costs.present) * closed))
        odds = weights * support * support[back]
        available = np.sqrt(available / rivals(odds * available)[back])
        odds *= available
        before, probability = probability, odds / (odds + rivals(odds))
        if np.abs(probability - before).max(initial=0) < _SETTLED:
            break

    probability = np.minimum(probability, probability[back])
    in_loop = np.zeros(len(a))
    np.maximum.at(in_loop, loops.ravel(), np.tile(probability[loops].min(axis=0), 4))
    once = np.flatnonzero(a < b)
    once = once[np.argsort(-probability[once], kind="stable")]
    return JoinBeliefs(np.column_stack([a, b])[once], probability[once], np.maximum(in_loop, in_loop[back])[once])


def _likeliest(a: Ids, probability: Floats, count: int) -> Ids:
    """The indices of each side's likeliest arcs, as many as the limits on work allow."""
    mates = min(_MAX_MATES, (_LOOPS_PER_PIECE * count) ** 0.25, (_MAX_PATHS / count) ** 0.5)
    order = np.lexsort((-probability, a))
    rank = np.arange(len(a)) - a.searchsorted(a)
    return np.sort(order[(rank < mates) & (probability[order] > _MIN_PROBABILITY)])


def _loops(a: Ids, b: Ids, arcs: Ids, count: int) -> Ids:
    """(4, loops): the arcs of every loop, found by pairing paths of two arcs. A loop starts at its lowest side."""
    start, end = a[arcs], turned(b[arcs], 1)
    first, second = _equal_pairs(end, start)
    source, middle, target = start[first], end[first], end[second]
    out = np.flatnonzero((source < middle) & (source >> 2 < target >> 2))
    home = np.flatnonzero((target < middle) & (target >> 2 < source >> 2))
    keys = target[home] * count + source[home]
    order = np.argsort(keys)
    i, j = _equal_pairs(source[out] * count + target[out], keys[order])
    out, home = out[i], home[order[j]]
    loops = arcs[np.stack([first[out], second[out], first[home], second[home]])]
    return loops[:, a[loops[1]] >> 2 != a[loops[3]] >> 2]


def _equal_pairs(values: Ids, ascending: Ids) -> tuple[Ids, Ids]:
    """Every (i, j) with values[i] == ascending[j]."""
    low = ascending.searchsorted(values)
    counts = ascending.searchsorted(values, "right") - low
    i = np.repeat(np.arange(len(values)), counts)
    return i, np.arange(len(i)) + (low - counts.cumsum() + counts)[i]
