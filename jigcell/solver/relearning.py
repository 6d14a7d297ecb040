"""Solves again with a scorer that has learned from the parts of the last solution that are sure."""

from collections.abc import Callable, Sequence

import numpy as np

from jigcell.matching import NEUTRAL, Matches, relearn
from jigcell.options import Metric
from jigcell.solver.confidence import SURE
from jigcell.solver.layout import joins_of
from jigcell.solver.solution import Solution

# Chosen by trial on benchmarks/printed.py.
_MAX_ROUNDS = 3
_MIN_JOINS = 12
_MIN_ISLAND_PIECES = 9
"""Smaller islands form by chance where scores are poor."""
_MIN_PROGRESS = 0.03
"""Another round is tried only if the last one added this share to the sure joins."""

Attempt = tuple[Matches, Solution]


def solve_relearning(
    matches: Matches, attempt: Callable[[Matches], Attempt], metric: Metric, photos: Sequence[int]
) -> Attempt:
    """The best of several attempts. `attempt` adds any other evidence to the built-in matches, and solves."""
    best = attempt(matches)
    joins = sure_joins(best[1])
    for _ in range(_MAX_ROUNDS):
        if best[1].complete or len(joins) < _MIN_JOINS:
            break
        matches = relearn(matches, joins, metric, photos)
        again = attempt(matches)
        known, joins = len(joins), sure_joins(again[1])
        if again[1].complete or len(joins) > known:
            best = again
        if len(joins) < (1 + _MIN_PROGRESS) * known:
            break
    return best


def sure_joins(solution: Solution) -> list[tuple[int, int]]:
    """The joins within large islands, and the good joins between pieces that are surely placed."""
    sure = np.repeat(solution.confidence >= SURE, 4)
    placed = [(a, b) for (a, b), cost in solution.joins.items() if sure[a] and sure[b] and cost < NEUTRAL]
    large = [island for island in solution.islands if len(island.placements) >= _MIN_ISLAND_PIECES]
    return placed + [join for island in large for join in joins_of(island.placements)]
