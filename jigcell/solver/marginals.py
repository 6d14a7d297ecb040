"""Fills empty slots by loopy belief propagation on the grid, which gives the probability of each piece in each slot.

As in Cho, Avidan and Freeman, "A probabilistic image jigsaw puzzle solver", 2010, neighbouring slots exchange messages
through the joins' costs, and each piece may be used once. A piece is placed only when its slot and the empty ones
behind it agree, so one with spoiled sides is placed by its good ones, and a plain area is finished by elimination.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from jigcell.matching import COST_CAP
from jigcell.matching.sides import Ids, turned
from jigcell.solver.costs import Costs
from jigcell.solver.grid import STEPS, WALL, Grid, facing

# Chosen by trial on the benchmarks of docs/solver.md.
_SCHEDULE = ((3.5, 0.9), (2.5, 0.9), (2.0, 0.5))
"""Each stage's temperature, in nats of cost for a nat of evidence, and the probability at which it places a piece."""
_BAND = 60
"""Slots that are weighed at once, those nearest the placed pieces. Further off, chance patches would take hold."""
_MAX_PIECES = 1200
"""With more free pieces the method is too slow, and places none."""
_MAX_ROUNDS = 14
_SETTLED = 0.02
_MIN_SCORE = 4.0
"""Lower scores count as this, which keeps the odds within single precision."""
_MISSING_SCORE = 24.0
"""What a join to a piece that is not in the box is taken to score."""
_MISSING_ODDS = 0.01
"""The prior odds of such a piece in a slot, for each piece that the box lacks and one more."""
_UNUSED_ODDS, _ELSEWHERE_ODDS = 0.1, 0.01
"""The odds of a piece belonging nowhere, and in any one empty slot outside the band."""
_ALIKE_ODDS = 0.02
"""Of tab against tab, or blank against blank, relative to another pair that is not listed."""

_Float32Array = NDArray[np.float32]


def fill_likeliest(costs: Costs, grid: Grid, slots: Sequence[int], free: set[int]) -> None:
    """Fill those of these undecided slots that become clear, working inwards. Changes `grid` and `free`."""
    if len(free) > _MAX_PIECES:
        return
    a, b, scores = costs.candidates()
    scores = np.clip(scores - costs.table.inside[a] - costs.table.inside[b], _MIN_SCORE, COST_CAP)
    for temperature, min_probability in _SCHEDULE:
        excess = np.expm1((COST_CAP - scores) / temperature).astype(np.float32)
        odds = csr_array((excess, (a, b)), (4 * costs.piece_count,) * 2)
        while free and (empty := _nearest_first(grid, slots)):
            band, pieces = empty[:_BAND], sorted(free)
            sides = (4 * np.array(pieces)[:, None] + np.arange(4)).ravel()
            evidence = _evidence(costs, odds, temperature, grid, band, sides)
            probability = _marginals(costs, odds, temperature, evidence, band, sides, len(empty))
            for state, column in np.argwhere(probability > min_probability).tolist():
                if pieces[state // 4] in free:
                    free.remove(pieces[state // 4])
                    grid[band[column]] = int(sides[state])
            if len(pieces) - len(free) <= len(band) // 30:
                break


def _nearest_first(grid: Grid, slots: Sequence[int]) -> list[int]:
    """The slots that are still undecided, in order of their distance from the placed pieces."""
    left = {slot for slot in slots if slot not in grid}
    order, ring = [], {slot for slot in left if any(grid.get(slot + step, WALL) >= 0 for step in STEPS)}
    while ring:
        order += sorted(ring)
        left -= ring
        ring = left.intersection(slot + step for slot in ring for step in STEPS)
    return order + sorted(left)


def _evidence(
    costs: Costs, odds: csr_array, temperature: float, grid: Grid, band: Sequence[int], sides: Ids
) -> _Float32Array:
    """(top ids, slots): the odds that walls and placed pieces give each, against a piece that is not in the box."""
    table, evidence = costs.table, np.ones((len(sides), len(band)))
    around = [facing(grid, slot) for slot in band]
    for direction in range(4):
        mine = turned(sides, direction)
        theirs = np.array([-1 if four[direction] is None else four[direction] for four in around])
        evidence *= np.exp(-np.where(theirs == WALL, table.border[mine, None], table.inside[mine, None]) / temperature)
        joined = np.flatnonzero(theirs >= 0)
        alike = table.polarity[mine, None] * table.polarity[theirs[joined]] > 0
        listed = odds[theirs[joined]][:, mine].toarray().T
        evidence[:, joined] *= (listed + np.where(alike, _ALIKE_ODDS, 1)) * _unlisted_odds(temperature)
    return evidence.astype(np.float32)


def _unlisted_odds(temperature: float) -> float:
    return float(np.exp((_MISSING_SCORE - COST_CAP) / temperature))


def _marginals(
    costs: Costs,
    odds: csr_array,
    temperature: float,
    evidence: _Float32Array,
    band: Sequence[int],
    sides: Ids,
    empty: int,
) -> _Float32Array:
    """(top ids, slots): the probabilities. `empty` counts all undecided slots, in the band or not."""
    column = {slot: number for number, slot in enumerate(band)}
    # A slot whose neighbour is not in the band hears from a further column of ones.
    senders = [[column.get(slot + step, len(band)) for slot in band] for step in STEPS]
    among, states = odds[sides][:, sides], np.arange(len(sides))
    joins = [among[turned(states, direction)][:, turned(states, direction + 2)] for direction in range(4)]
    polarities = [costs.table.polarity[turned(sides, direction)] for direction in range(4)]
    kinds = [np.stack([polarity > 0, polarity < 0, polarity == 0]).astype(np.float32) for polarity in polarities]
    allowed = np.array([[_ALIKE_ODDS, 1, 1], [1, _ALIKE_ODDS, 1], [1, 1, 1]], np.float32)
    missing = _MISSING_ODDS * (1 + max(empty - len(sides) // 4, 0))
    unused = _UNUSED_ODDS + _ELSEWHERE_ODDS * (empty - len(band))

    # Each message is damped by taking the geometric mean with its last value.
    messages, sent = [np.ones_like(evidence)] * 4, np.ones((len(sides), len(band) + 1), np.float32)
    available, probability = np.ones((len(sides) // 4, len(band)), np.float32), np.zeros_like(evidence)
    for done in range(_MAX_ROUNDS):
        belief = evidence * messages[0] * messages[1] * messages[2] * messages[3]
        by_piece = belief.reshape(-1, 4, len(band)).sum(axis=1)
        claims = by_piece / (missing + _sum_of_others(by_piece * available, 0))
        available = np.sqrt(available / (unused + _sum_of_others(claims, 1)))
        belief *= available.repeat(4, axis=0)
        before, probability = probability, belief / (missing + belief.sum(axis=0))
        if done > 3 and np.abs(probability - before).max() < _SETTLED:
            break
        for direction in range(4):
            back = (direction + 2) % 4
            cavity = belief / messages[back]
            total = missing + cavity.sum(axis=0)
            heard = joins[direction] @ cavity + kinds[direction].T @ (allowed @ (kinds[back] @ cavity))
            sent[:, :-1] = (_unlisted_odds(temperature) * heard + missing) / total
            updated = np.sqrt(messages[direction] * sent.take(senders[direction], axis=1))
            belief *= updated / messages[direction]
            messages[direction] = updated
    return probability


def _sum_of_others(values: _Float32Array, axis: int) -> _Float32Array:
    """For each entry, the sum of the rest along an axis. Doubles keep it accurate beside one very large entry."""
    return np.asarray(np.maximum(values.sum(axis=axis, keepdims=True, dtype=np.float64) - values, 0), np.float32)
