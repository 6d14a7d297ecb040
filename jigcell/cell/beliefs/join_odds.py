"""For any two sides, the likelihood ratio that they are mates, by sight and by the tests of that join."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from jigcell.events import Join
from jigcell.geometry.pose import Flags
from jigcell.matching import Matches
from jigcell.matching.matches import border_kinks, broken_border_nats
from jigcell.matching.registration import measure_seams
from jigcell.matching.sides import Floats, Ids, distinct_pairs, turned
from jigcell.vision.raster import Float32Array

# These values are assumed, and checked by benchmarks/feedback.py.
_SPOILED = 0.01
"""The ratio for a pair that matches badly or was never measured, since a true join may have a spoiled side."""
_SAME_POLARITY = 0.02
"""The share of that which is left for a tab against a tab, or a blank against a blank."""
_MAX_PAIRS = 650_000
"""Every pair is measured if there are no more. Otherwise only the shortlists are, until one runs out."""
_MAX_DENSE_SIDES, _MATES_KEPT = 1000, 48
"""With more sides than the first, each keeps only so many of its likeliest mates, so that updates stay quick."""
_BLOCK_PAIRS = 20_000
_BALANCING_ROUNDS, _NO_MATE = 8, 0.02
"""Sinkhorn's balancing makes all sides alike in their total odds. The second is the weight of having no mate."""
_KINK_PER_NOISE, _MIN_KINK_RAD = 5.0, 0.006
"""The kink in the border across a true join: this multiple of the outlines' noise over a side's length, or more."""


@dataclass(frozen=True, eq=False)
class JoinOdds:
    """A symmetric matrix over the sides, in which a pair taken at random has 1 on average."""

    listed: csr_array
    """What is added to the ratio of a spoiled pair."""
    polarity: Ids

    def spoiled(self, a: Ids, b: Ids) -> Floats:
        return np.where(self.polarity[a] * self.polarity[b] > 0, _SPOILED * _SAME_POLARITY, _SPOILED)

    def of(self, a: Ids, b: Ids) -> Floats:
        return np.asarray(self.listed[a, b] + self.spoiled(a, b)) if len(a) else np.empty(0)

    def times(self, rows: Float32Array) -> Float32Array:
        """Each row of weights over the sides, multiplied by the matrix."""
        if len(self.polarity) <= _MAX_DENSE_SIDES:
            return rows @ self._dense
        kinds = np.arange(-1, 2)
        totals = rows @ (self.polarity[:, None] == kinds).astype(np.float32)
        between = np.where(kinds[:, None] * kinds > 0, _SPOILED * _SAME_POLARITY, _SPOILED).astype(np.float32)
        return np.asarray(rows @ self.listed + (totals @ between)[:, self.polarity + 1])

    @cached_property
    def _dense(self) -> Float32Array:
        every = np.arange(len(self.polarity))
        return np.asarray(np.maximum(self.listed.toarray() + self.spoiled(every[:, None], every), 0), np.float32)


class Sight:
    """Turns the scorer's scores into odds. It measures no pair twice."""

    def __init__(self, matches: Matches, sharpness: float) -> None:
        self.matches, self._sharpness = matches, sharpness
        self._joining = np.flatnonzero(~matches.table.flat)
        a, b = matches.candidate_pairs()[0].T
        self._exhaustive = len(self._joining) ** 2 / 4 <= _MAX_PAIRS
        if self._exhaustive:
            a, b = np.hstack([(a, b), self._possible_pairs(self._joining)])
        self._a, self._b = distinct_pairs(matches.sides, a, b)
        self._likelihoods = self._measure(self._a, self._b)
        if self._exhaustive and len(matches.sides) > _MAX_DENSE_SIDES:
            kept = _among_best(self._a, self._likelihoods) | _among_best(self._b, self._likelihoods)
            self._a, self._b, self._likelihoods = self._a[kept], self._b[kept], self._likelihoods[kept]
        self._further: dict[int, tuple[Ids, Ids, Floats]] = {}
        count, flat = len(matches.sides), matches.table.flat
        on_frame = flat[turned(np.arange(count), 1)] | flat[turned(np.arange(count), -1)]
        self._rivals = np.maximum(np.where(on_frame, (on_frame & ~flat).sum() / 2, (~on_frame & ~flat).sum()), 1)
        """How many sides each one could join, by its flat neighbours alone."""
        matrix = _symmetric(self._a, self._b, self._likelihoods, count).astype(np.float64)
        totals = matrix.sum(axis=1)[self._joining[~matches.sides.made_up[self._joining]]]
        typical = max(float(np.median(totals)) if len(totals) else 0, 1e-12)
        self._scales = _balancing_scales(matrix / typical) * np.sqrt(self._rivals / typical)

    def odds(self, factors: Mapping[Join, float], exhausted: Collection[int] = ()) -> JoinOdds:
        """Each join in `factors` is so many times as likely as it looks.

        The `exhausted` sides, whose shortlists have run out, are measured against all others.
        """
        parts = [(self._a, self._b, self._likelihoods)]
        parts += [] if self._exhaustive else [self._past_shortlist(side) for side in sorted(exhausted)]
        a, b, likelihoods = (np.concatenate(each) for each in zip(*parts, strict=True))
        count, ratios = len(self._scales), likelihoods * self._scales[a] * self._scales[b]
        kept = np.flatnonzero(ratios > _SPOILED / 4)
        kept = kept[np.unique(a[kept] * count + b[kept], return_index=True)[1]]
        seen = JoinOdds(_symmetric(a[kept], b[kept], ratios[kept], count), self.matches.sides.polarity.astype(np.intp))
        a, b = np.array(list(factors), np.intp).reshape(-1, 2).T
        listed = seen.listed + _symmetric(a, b, seen.of(a, b) * (np.array(list(factors.values())) - 1), count)
        # Balance again, or a block of confirmed joins would seem to belong wherever it happens to lie.
        per_rival = diags_array(self._rivals**-0.5)
        scales = diags_array(_balancing_scales(per_rival @ listed.maximum(0) @ per_rival).astype(np.float32))
        return JoinOdds(csr_array(scales @ listed.maximum(0) @ scales + listed.minimum(0)), seen.polarity)

    def _past_shortlist(self, side: int) -> tuple[Ids, Ids, Floats]:
        if side not in self._further:
            a, b = distinct_pairs(self.matches.sides, *self._possible_pairs(np.array([side])))
            self._further[side] = a, b, self._measure(a, b)
        return self._further[side]

    def _possible_pairs(self, sides: Ids) -> tuple[Ids, Ids]:
        polarity = self.matches.sides.polarity
        rows, columns = np.nonzero(polarity[sides, None] * polarity[self._joining] <= 0)
        return sides[rows], self._joining[columns]

    def _measure(self, a: Ids, b: Ids) -> Floats:
        blocks = (slice(start, start + _BLOCK_PAIRS) for start in range(0, len(a), _BLOCK_PAIRS))
        return np.concatenate([np.empty(0), *(np.exp(-self._nats(a[block], b[block])) for block in blocks)])

    def _nats(self, a: Ids, b: Ids) -> Floats:
        matches, sides = self.matches, self.matches.sides
        seams = measure_seams(sides, a, b, matches.whitener)
        nats = self._sharpness * (matches.scorer(seams) + matches.edits(a, b))
        nats += broken_border_nats(a, b, matches.table.flat)
        spread = max(_KINK_PER_NOISE * matches.noise / float(np.median(abs(np.diff(sides.ends)))), _MIN_KINK_RAD)
        for pairs, kinks in border_kinks(sides, a, b, seams.turn, matches.table.flat):
            nats[pairs] += 2 * np.log1p((kinks / (2 * spread)) ** 2) - 0.5
        return np.asarray(nats.clip(-30, 60))


def _among_best(sides: Ids, likelihoods: Floats) -> Flags:
    order = np.lexsort((-likelihoods, sides))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(sides[order], sides[order])
    return ranks < _MATES_KEPT


def _balancing_scales(matrix: csr_array) -> Floats:
    """The factor for each row and column that brings every row's sum, with the weight of having no mate, to 1."""
    scales = np.ones(matrix.shape[0])
    for _ in range(_BALANCING_ROUNDS):
        scales = np.sqrt(scales / (matrix @ scales + _NO_MATE))
    return scales


def _symmetric(a: Ids, b: Ids, values: Floats, count: int) -> csr_array:
    return csr_array((np.tile(values, 2).astype(np.float32), (np.append(a, b), np.append(b, a))), (count, count))
