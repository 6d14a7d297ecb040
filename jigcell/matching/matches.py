"""From pieces to the scores of their joins."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from jigcell.config.errors import InputError
from jigcell.geometry.curves import unit
from jigcell.matching.bias import better_correction, first_correction
from jigcell.matching.candidates import Candidates, find_candidates, joining_sides
from jigcell.matching.corner_refinement import flat_odds, revised_corners
from jigcell.matching.metrics import TERMS, Scorer, first_scorer
from jigcell.matching.registration import Singles, measure_seams
from jigcell.matching.schwartz_sharir import nearest_mates
from jigcell.matching.sides import Floats, Ids, Sides, sample_sides, turned
from jigcell.matching.table import COST_CAP, IMPOSSIBLE, ScoreTable, as_costs, score_table
from jigcell.options import Metric
from jigcell.vision.corners import side_kinds
from jigcell.vision.piece import Piece, SideKind

MAX_PIECES = 20_000

_MATES = 12
_MOST_MATES = 96
_CHEAP_PAIRS = 30_000
_WIDENING_PAIRS = 300_000
_BROKEN_BORDER = 6.0
"""Added to a join where a flat side would run on into one that is not."""


@dataclass(frozen=True, eq=False)
class Matches:
    pieces: tuple[Piece, ...]
    """As given, but for corners and kinds, which may have been revised."""
    bias: float
    """How far outlines lie outside the true cut."""
    noise: float
    """The RMS gap along a typical true join."""
    scales: Floats
    """What each piece is multiplied by to undo the drift in scale between photos."""
    scorer: Scorer
    sides: Sides
    table: ScoreTable

    @property
    def weights(self) -> dict[str, float]:
        """What each measure of a seam counts for."""
        return dict(zip(TERMS, self.scorer.weights.tolist(), strict=True))

    @property
    def whitener(self) -> Singles:
        """How the errors along a true join go together, for `fit_against`."""
        return self.scorer.whitener

    def scores(self, sides: Sides, a: Ids, b: Ids) -> Floats:
        """The uncapped scores of any pairs of sides, in nats above a typical true join's."""
        tab_first = sides.knobs[a] >= sides.knobs[b]
        return self.scorer(measure_seams(sides, np.where(tab_first, a, b), np.where(tab_first, b, a), self.whitener))

    def candidate_pairs(self) -> tuple[Ids, Floats]:
        """Return the shortlisted pairs of sides as an (n, 2) array, and their n costs.

        A side's id is 4 * piece + side. Each pair appears once, with the lower id first. Costs are in nats, and lower
        is better: a typical true join costs 12, one of 22 is no better than no join, and other pairs cost 30 or more.
        """
        a, b = np.divmod(self.table.keys[:-1], len(self.sides))
        return np.column_stack([a, b])[a < b], self.table.values[:-1][a < b]

    def with_costs(self, pairs: ArrayLike, costs: ArrayLike) -> "Matches":
        """Return a copy in which these pairs of sides, shortlisted or not, have these costs in either order.

        `pairs` is (n, 2) side ids and `costs` is n finite numbers. If a pair is given twice, its last cost holds.
        """
        pairs, costs = _checked_pairs(pairs, costs, len(self.sides))
        return replace(self, table=self.table.with_costs(pairs[:, 0], pairs[:, 1], costs))


Matcher = Callable[[Matches], Matches]
"""A user's own matcher: takes the built-in result, and returns the one to solve with."""


def _checked_pairs(pairs: ArrayLike, costs: ArrayLike, side_count: int) -> tuple[Ids, Floats]:
    expected = "Give an (n, 2) array of side ids and n costs."
    try:
        ids, values = np.asarray(pairs), np.asarray(costs, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The pairs or their costs are not arrays of numbers. {expected}") from error
    if not ids.size and not values.size:
        return np.empty((0, 2), np.intp), np.empty(0)
    if values.ndim != 1 or ids.shape != (len(values), 2):
        raise InputError(f"The pairs have shape {ids.shape} and their costs {values.shape}. {expected}")
    if ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= side_count:
        raise InputError(f"Side ids must be integers from 0 to {side_count - 1}. Use 4 * piece + side.")
    if len(within := ids[ids[:, 0] // 4 == ids[:, 1] // 4]):
        raise InputError(f"Sides {within[0, 0]} and {within[0, 1]} are of one piece. Pair sides of different pieces.")
    if not np.isfinite(values).all():
        raise InputError(f"A cost is NaN or infinite. Give finite costs: {IMPOSSIBLE:g} marks an impossible join.")
    return ids.astype(np.intp), values


def match(pieces: Sequence[Piece], metric: Metric = Metric.AUTO, photos: Sequence[int] | None = None) -> Matches:
    """Score the joins between these pieces. Given each piece's photo, the photos may differ in scale."""
    if not 0 < len(pieces) <= MAX_PIECES:
        raise InputError(f"Cannot match {len(pieces):,} pieces: give between 1 and {MAX_PIECES:,} at a time.")
    photo = np.zeros(len(pieces), np.intp) if photos is None else np.unique(photos, return_inverse=True)[1]
    # The work is spread over threads in blocks, and the linear algebra library's own would only contend with them.
    with threadpool_limits(1, "blas"):
        return _match(pieces, Metric(metric), photo)


def mate_scores(matches: Matches, piece: Piece, ignoring: Iterable[int] = ()) -> Floats:
    """The cost of the best mate for each of another piece's sides, or NaN for a flat side.

    A piece that belongs scores about TYPICAL all round, and a stray well above. So a piece lies face down if its
    mirror image scores better than it does. The pieces in `ignoring` are not tried.
    """
    if piece.colours is None and matches.sides.colours is not None:
        raise ValueError("these matches were scored with colours, so the piece needs them too")
    sides = matches.sides.followed_by(sample_sides([piece], matches.bias))
    first = len(matches.sides)
    among = joining_sides(matches.sides)
    seekers = first + np.flatnonzero(np.array(piece.kinds) != SideKind.FLAT)
    a, b = nearest_mates(sides, seekers, among[~np.isin(among // 4, list(ignoring))], 2 * _MATES)
    best = np.full(4, np.nan)
    best[seekers - first] = COST_CAP
    np.minimum.at(
        best, np.maximum(a, b) - first, as_costs(matches.scorer(measure_seams(sides, a, b, matches.whitener)))
    )
    return best


def _match(pieces: Sequence[Piece], metric: Metric, photos: Ids) -> Matches:
    correction = first_correction(pieces, photos)
    sides = sample_sides(pieces, correction.bias, correction.scales)
    found = find_candidates(sides, first_scorer(float(np.median(sides.lengths))), _MATES)
    found = found.relearned(Metric.AUTO).relearned(Metric.AUTO)
    pieces = revised_corners(pieces, found, correction)
    correction = better_correction(correction, sides, found.a[found.sure], found.b[found.sure], photos)

    sides = sample_sides(pieces, correction.bias, correction.scales)
    found = found.resampled(sides).relearned(Metric.AUTO)
    joining = joining_sides(sides)
    found = _widened(found.widened(joining, joining, _each(joining, _MATES, _CHEAP_PAIRS)).relearned(Metric.AUTO))
    flatness = flat_odds(found)
    flat = flatness > 0
    before_flat, after_flat = (np.flatnonzero(flat[turned(np.arange(len(flat)), way)] & ~flat) for way in (1, -1))
    found = found.widened(before_flat, after_flat, 3 * _MATES).relearned(metric)

    return Matches(
        _with_kinds(pieces, side_kinds(flat, sides.knobs)),
        correction.bias,
        float(np.median(found.seams.rms[found.sure])) if len(found.sure) else 0.0,
        correction.scales,
        found.scorer,
        sides,
        score_table(found.a, found.b, found.scores + _border_scores(found, flat), sides.polarity, flatness),
    )


def _widened(found: Candidates) -> Candidates:
    """Looks further for the sides that have no sure mate, among each other, for as long as that settles many."""
    for _ in range(5):
        loose = found.unsettled()
        found = found.widened(loose, loose, _each(loose, 2 * _MATES, _WIDENING_PAIRS)).relearned(Metric.AUTO)
        if not _MOST_MATES < len(found.unsettled()) < 0.9 * len(loose):
            break
    return found


def _each(seekers: Ids, least: int, pairs: int) -> int:
    """How many mates each seeker can be given within about this many pairs."""
    return min(_MOST_MATES, max(least, pairs // max(len(seekers), 1)))


def _border_scores(found: Candidates, flat: NDArray[np.bool_]) -> Floats:
    """Where a join reaches the border, both pieces must have a flat side there, and in one line."""
    points = found.sides.points
    third = points.shape[1] // 3
    along = unit((points[:, -third:-4].mean(axis=1) - points[:, 4:third].mean(axis=1)).astype(np.complex128))
    scores = np.zeros(len(found.a))
    for way in (1, -1):
        mine, theirs = turned(found.a, way), turned(found.b, -way)
        scores += _BROKEN_BORDER * (flat[mine] != flat[theirs])
        both = np.flatnonzero(flat[mine] & flat[theirs])
        kinks = np.angle(found.seams.turn[both] * along[theirs[both]] / along[mine[both]])
        sure = np.abs(kinks[np.isin(both, found.sure)])
        spread = 1.5 * float(np.median(np.append(sure, [0.01] * 3))) + 0.002
        scores[both] += 2 * np.log1p((kinks / (2 * spread)) ** 2) - 0.5
    return scores


def _with_kinds(pieces: Sequence[Piece], kinds: list[SideKind]) -> tuple[Piece, ...]:
    return tuple(
        replace(piece, kinds=(a, b, c, d))
        for piece, a, b, c, d in zip(pieces, *(kinds[side::4] for side in range(4)), strict=True)
    )
