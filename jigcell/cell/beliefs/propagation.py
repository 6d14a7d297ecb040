"""Loopy belief propagation over a window of slots.

A slot's state is a hole, or a `top_id`: the id of the side that faces up. Its factors are a prior, the odds of the join
with each neighbour, the rule that a piece is in one slot at most, and each placement that has failed there. A placed
piece is in doubt like any other, so "a neighbour is wrong" needs no rule of its own.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jigcell.cell.beliefs.join_odds import JoinOdds
from jigcell.matching.sides import Floats, Ids, turned
from jigcell.vision.raster import Float32Array

# These values are assumed, and checked by benchmarks/feedback.py.
_ROUNDS, _DAMPING = 10, 0.25
"""More rounds would count the same evidence again, each time that it has gone round a loop of four slots."""
_TINY = 1e-12
"""Smaller weights are raised to this, because denormal numbers are slow."""


@dataclass(frozen=True, eq=False)
class Window:
    """Arrays have a row for each slot, and -1 where there is nothing. A second axis of 4 is the direction."""

    priors: Float32Array
    """(slots, top ids), on any scale."""
    hole_priors: Floats
    neighbours: Ids
    """(slots, 4): the row of the next slot, if that is in the window."""
    facing: Ids
    """(slots, 4): the side of a placed piece that faces the slot. Outside the window, that piece is taken as right."""
    claims: Floats
    """For each piece, the relative weight of its belonging outside the window."""
    failed_at: Ids
    """(failures, 2): the row and the top id of each placement that failed against several neighbours."""
    failed_against: Ids
    """(failures, 4): their sides."""
    failure_ratios: Floats


@dataclass(frozen=True, eq=False)
class Marginals:
    states: Float32Array
    """(slots, top ids): the probability of each."""
    holes: Floats
    with_neighbours: Float32Array
    """(slots, top ids): the probability that it is right, and that the slot's placed neighbours are right too."""


def propagate(window: Window, odds: JoinOdds) -> Marginals:
    count, sides = window.priors.shape
    failures, (rows, ways) = _Failures(window, odds), np.nonzero(window.neighbours >= 0)
    back = window.neighbours[rows, ways], (ways + 2) % 4
    fixed = (window.neighbours < 0) & (window.facing >= 0)
    heard = fixed | (window.neighbours >= 0)
    # What each neighbour believes without this slot: a weight for each side that it may show, and the rest for a hole.
    shown = np.zeros((count, 4, sides), np.float32)
    shown[*np.nonzero(fixed), window.facing[fixed]] = 1
    available = np.tile(1 / window.claims, (count, 1)).astype(np.float32)
    messages = np.ones_like(shown)
    for round_ in range(_ROUNDS + 1):
        unknown = (1 - shown.sum(axis=2, keepdims=True)).clip(0)
        messages[heard] = odds.times(shown[heard]) + unknown[heard]
        if round_:
            failures.tell_neighbours(messages, shown)
        by_top = _by_top(np.maximum(messages, _TINY**0.5), 1)
        priors = window.priors * available.repeat(4, axis=1)
        priors *= ((1 - window.hole_priors) / (priors.sum(axis=1) + _TINY**2))[:, None].astype(np.float32)
        unfailed = np.maximum(priors * by_top.prod(axis=1), _TINY**2)
        failures.weigh(by_top, shown)
        states = failures.applied(unfailed, failures.shares)
        totals = states.sum(axis=1) + window.hole_priors
        states /= totals[:, None]
        if round_ == _ROUNDS:
            break
        cavities = failures.applied_to_cavities(unfailed[:, None] / by_top)
        cavities /= (cavities.sum(axis=2) + window.hole_priors[:, None])[..., None].astype(np.float32)
        keep = _DAMPING if round_ else 0.0
        shown[rows, ways] = keep * shown[rows, ways] + (1 - keep) * np.maximum(_by_top(cavities, -1)[back], _TINY)
        available = _availability(states, available, window.claims)
    placed = window.facing >= 0
    only_placed = np.zeros((int(placed.sum()), sides), np.float32)
    only_placed[np.arange(len(only_placed)), window.facing[placed]] = shown[*np.nonzero(placed), window.facing[placed]]
    messages[placed] = np.minimum(odds.times(only_placed), np.maximum(messages[placed], 0))
    joint = failures.applied(priors * _by_top(messages, 1).prod(axis=1), failures.shares_as_placed())
    return Marginals(states, window.hole_priors / totals, np.minimum(joint / totals[:, None], states, dtype=np.float32))


def _by_top(values: Float32Array, sign: int) -> Float32Array:
    """Index (slots, 4, sides) by top id in place of the side that faces each way. A `sign` of -1 does the reverse."""
    sides = np.arange(values.shape[2])
    return np.stack([values[:, way].take(turned(sides, sign * way), axis=1) for way in range(4)], axis=1)


def _availability(states: Float32Array, available: Float32Array, claims: Floats) -> Float32Array:
    """(slots, pieces): how free each piece is for each slot, given how much the other slots want it."""
    pieces = sum(states[:, top::4] for top in range(4))
    wanted = pieces / (np.maximum(1 - pieces, 1e-5) * available.astype(np.float64))
    new = 1 / (claims + (wanted.sum(axis=0) - wanted).clip(0))
    return np.asarray(np.maximum(np.sqrt(available * new), _TINY), np.float32)


class _Failures:
    """Each failure is a factor on a slot and its neighbours, which differs from 1 only if all are as they were then."""

    def __init__(self, window: Window, odds: JoinOdds) -> None:
        self._window, self._strengths = window, 1 - window.failure_ratios
        self._rows, self._tops = window.failed_at.T
        self._joined: NDArray[np.bool_] = window.failed_against >= 0
        self._which, self._ways = np.nonzero(self._joined)
        self._mine, self._theirs = turned(self._tops[self._which], self._ways), window.failed_against[self._joined]
        self._odds = odds.of(self._mine, self._theirs)
        self.shares = np.ones(self._joined.shape)
        """(failures, 4): the probability that each neighbour is the same as then, if the piece is in that slot."""

    def weigh(self, by_top: Float32Array, shown: Float32Array) -> None:
        rows = self._rows[self._which]
        same = self._odds * shown[rows, self._ways, self._theirs]
        self.shares[self._joined] = np.minimum(same / by_top[rows, self._ways, self._tops[self._which]], 1)

    def shares_as_placed(self) -> Floats:
        facing = self._window.facing[self._rows]
        return np.where(self._joined & (facing >= 0), facing == self._window.failed_against, self.shares)

    def applied(self, weights: Float32Array, shares: Floats) -> Float32Array:
        weights = weights.copy()
        np.multiply.at(weights, (self._rows, self._tops), 1 - self._strengths * shares.prod(axis=1))
        return weights

    def applied_to_cavities(self, cavities: Float32Array) -> Float32Array:
        """Neighbours that had no part in a failure hear of it this way, and the others by `tell_neighbours`."""
        which, ways = np.nonzero(~self._joined)
        factors = 1 - self._strengths * self.shares.prod(axis=1)
        np.multiply.at(cavities, (self._rows[which], ways, self._tops[which]), factors[which])
        return cavities

    def tell_neighbours(self, messages: Float32Array, shown: Float32Array) -> None:
        """Take from each neighbour the support that the failed piece gave it."""
        others = np.where(np.arange(4) == self._ways[:, None], 1, self.shares[self._which]).prod(axis=1)
        rows = self._window.neighbours[self._rows[self._which], self._ways]
        joins = np.column_stack([rows, (self._ways + 2) % 4, self._theirs, self._mine])[rows >= 0]
        distinct, first, index = np.unique(joins, axis=0, return_index=True, return_inverse=True)
        left = np.ones(len(distinct))
        np.multiply.at(left, index, (1 - self._strengths[self._which] * others)[rows >= 0])
        row, way, theirs, mine = distinct.T
        np.subtract.at(messages, (row, way, theirs), self._odds[rows >= 0][first] * shown[row, way, mine] * (1 - left))
