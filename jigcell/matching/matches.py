"""The matcher: from pieces to the costs of their joins. metrics.py says how to add a cue."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from jigcell.config.errors import InputError
from jigcell.geometry.curves import unit
from jigcell.matching.built import rough_scales, sections_of, with_section_borders
from jigcell.matching.candidates import Candidates, candidates_given, find_candidates, non_flat_sides
from jigcell.matching.corrections import (
    Correction,
    flat_log_odds,
    initial_correction,
    refine_correction,
    revised_corners,
)
from jigcell.matching.mate_search import nearest_mates
from jigcell.matching.metrics import CUES, Scorer, initial_scorer
from jigcell.matching.photo_errors import without_photo_errors
from jigcell.matching.sides import Floats, Ids, Sides, sample_sides, turned
from jigcell.matching.table import COST_CAP, IMPOSSIBLE, ScoreTable, as_costs, score_table
from jigcell.options import Metric
from jigcell.vision.colours import has_print
from jigcell.vision.piece import MAX_PIECES, Piece, SideKind, side_kinds
from jigcell.vision.raster import Float32Array

# Mates measured for each side, and budgets of pairs for a pass. Chosen by trial on the benchmarks of docs/solver.md.
MIN_MATES = 12
_MAX_MATES = 96
_SECOND_PASS_PAIRS = 30_000
_EXTENSION_PAIRS = 300_000
_CLEAR_UNMATCHED_SHARE = 0.03
_BROKEN_BORDER_NATS = 6.0
"""Added to a join across which a flat side would continue into one that is not flat."""


@dataclass(frozen=True, eq=False)
class Matches:
    pieces: tuple[Piece, ...]
    """The pieces as given, with their corners and side kinds revised, and without their photos' errors."""
    bias: float
    """How far outlines lie outside the true cut."""
    noise: float
    """The RMS gap along a typical true join."""
    scales: Floats
    """The factor for each piece that removes the differences in scale between photos."""
    scorer: Scorer
    sides: Sides
    table: ScoreTable
    before_lid: ScoreTable | None = None
    """The table without a lid's evidence, if it has any. The fit check reads this, so a lid cannot excuse a misfit."""
    unedited: ScoreTable | None = None
    """The table before any call of `with_costs`, if there was one."""

    @property
    def weights(self) -> dict[str, float]:
        """The learned weight of each cue."""
        return dict(zip(CUES, self.scorer.weights.tolist(), strict=True))

    @property
    def whitener(self) -> Float32Array:
        """The learned whitening matrix of a join's gaps, for `fit_against`."""
        return self.scorer.whitener

    def scores(self, sides: Sides, a: Ids, b: Ids) -> Floats:
        """The uncapped scores of any pairs of sides, in nats above a typical true join's."""
        return self.scorer.score_pairs(sides, *sides.tab_first(a, b))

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
        return replace(
            self, table=self.table.with_costs(pairs[:, 0], pairs[:, 1], costs), unedited=self.unedited or self.table
        )

    def edits(self, a: Ids, b: Ids) -> Floats:
        """The nats that `with_costs` has added to these pairs, for a lid or for a user's matcher."""
        return self.table.cost(a, b) - self.unedited.cost(a, b) if self.unedited else np.zeros(len(a))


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


def match(
    pieces: Sequence[Piece], metric: Metric = Metric.AUTO, photos: Sequence[int] | None = None, rectified: bool = False
) -> Matches:
    """Score the joins between these pieces. Given each piece's photo, the photos may differ in scale.

    `rectified` pieces are already free of perspective and uneven light, and keep their outlines as they are.
    Each built section gets a scale of its own, as if it were in a photo of its own.
    """
    if not 0 < len(pieces) <= MAX_PIECES:
        raise InputError(f"Cannot match {len(pieces):,} pieces: give between 1 and {MAX_PIECES:,} at a time.")
    # The work already runs on several threads, and BLAS's threads would only compete with them.
    with threadpool_limits(1, "blas"):
        run = _match_with_sections if any(piece.built for piece in pieces) else _match
        return run(pieces, Metric(metric), _numbered(photos, pieces), rectified)


def relearn(
    matches: Matches, joins: ArrayLike, metric: Metric = Metric.AUTO, photos: Sequence[int] | None = None
) -> Matches:
    """Match again, given some (n, 2) joins that are almost certainly true, such as those of a partial solution.

    They train the scorer and measure the photos' errors. The other sides, being fewer, are searched more thoroughly.
    """
    known = np.asarray(joins, np.intp).reshape(-1, 2)
    with threadpool_limits(1, "blas"):
        found = candidates_given(matches.sides, matches.scorer, known, matches.table, MIN_MATES // 2).retrained()
        correction, numbers = Correction(matches.bias, matches.scales), _numbered(photos, matches.pieces)
        return _second_pass(matches.pieces, correction, numbers, Metric(metric), found, rectified=False)


def _numbered(photos: Sequence[int] | None, pieces: Sequence[Piece]) -> Ids:
    """A number from 0 for each piece's photo, or for its section."""
    numbers = np.zeros(len(pieces), np.intp) if photos is None else np.unique(photos, return_inverse=True)[1]
    sections = sections_of(pieces)
    return np.unique(np.where(sections < 0, numbers, len(pieces) + sections), return_inverse=True)[1]


def mate_scores(matches: Matches, piece: Piece, ignoring: Iterable[int] = ()) -> Floats:
    """The cost of the best mate for each side of a further piece, or NaN for a flat side.

    A piece that belongs scores about TYPICAL on every side, and a stray well above. So a piece lies face down if its
    mirror image scores better than it does. The pieces in `ignoring` are not tried.
    """
    if piece.colours is None and matches.sides.colours is not None:
        raise ValueError("these matches were scored with colours, so the piece needs them too")
    sides = matches.sides.concatenate(sample_sides([piece], matches.bias))
    first = len(matches.sides)
    targets = non_flat_sides(matches.sides)
    queries = first + np.flatnonzero(np.array(piece.kinds) != SideKind.FLAT)
    a, b = nearest_mates(sides, queries, targets[~np.isin(targets // 4, list(ignoring))], 2 * MIN_MATES)
    best = np.full(4, np.nan)
    best[queries - first] = COST_CAP
    np.minimum.at(best, np.maximum(a, b) - first, as_costs(matches.scorer.score_pairs(sides, a, b)))
    return best


def _match_with_sections(pieces: Sequence[Piece], metric: Metric, photos: Ids, rectified: bool) -> Matches:
    """A section may be at a very different scale, and have few joins to measure that by. So scale it first."""

    def scaled(pieces: Sequence[Piece], factors: Floats) -> tuple[Piece, ...]:
        return tuple(replace(piece, outline=piece.outline * k) for piece, k in zip(pieces, factors, strict=True))

    rough = rough_scales(pieces, rectified)
    matches = _match(scaled(pieces, rough), metric, photos, rectified)
    outlines = scaled(matches.pieces, 1 / rough)
    return replace(matches, pieces=outlines, scales=matches.scales * rough)


def _match(pieces: Sequence[Piece], metric: Metric, photos: Ids, rectified: bool) -> Matches:
    # The first pass finds enough sure joins to correct the corners, the bias and the scales.
    colours = [piece.colours for piece in pieces if piece.colours is not None]
    printed = len(colours) == len(pieces) and has_print(colours, photos)
    correction = initial_correction(pieces, photos, printed)
    sides = sample_sides(pieces, correction.bias, correction.scales, printed)
    found = find_candidates(sides, initial_scorer(float(np.median(sides.lengths)), printed), MIN_MATES)
    found = found.retrained().retrained()
    pieces = revised_corners(pieces, found, correction)
    correction = refine_correction(correction, sides, found.a[found.sure], found.b[found.sure], photos)
    sides = sample_sides(pieces, correction.bias, correction.scales, printed)
    return _second_pass(pieces, correction, photos, metric, found.remeasured(sides).retrained(), rectified)


def _second_pass(
    pieces: Sequence[Piece], correction: Correction, photos: Ids, metric: Metric, found: Candidates, rectified: bool
) -> Matches:
    """Remove the photos' errors, search more widely, and lastly search among the sides of the frame's joins."""
    sides = found.sides
    if sides.reliability is not None and len(found.sure) and not rectified:
        joins = np.column_stack([found.a, found.b])[found.sure]
        pieces = without_photo_errors(pieces, sides, correction.scales, photos, joins)
        sides = sample_sides(pieces, correction.bias, correction.scales, printed=sides.colours is not None)
        found = found.remeasured(sides).retrained()
    found = _extend_search(found)
    flatness = with_section_borders(pieces, flat_log_odds(found))
    flat = flatness > 0
    ids = np.flatnonzero(~flat & ~sides.made_up)
    before_flat, after_flat = (ids[flat[turned(ids, step)]] for step in (1, -1))
    found = found.extended(before_flat, after_flat, 3 * MIN_MATES).retrained(metric)

    kinds = side_kinds(flat, sides.tab_scores)
    table = score_table(found.a, found.b, found.scores + _border_scores(found, flat), sides.polarity, flatness)
    return Matches(
        tuple(replace(piece, kinds=four) for piece, four in zip(pieces, kinds, strict=True)),
        correction.bias,
        float(np.median(found.seams.rms[found.sure])) if len(found.sure) else 0.0,
        correction.scales,
        found.scorer,
        sides,
        table.with_built(sides.built_mates),
    )


def _extend_search(found: Candidates) -> Candidates:
    """Find more mates for all sides, then among the unmatched sides for as long as a round matches a tenth of them."""

    def extended(found: Candidates, ids: Ids, min_mates: int, pair_budget: int) -> Candidates:
        count = min(_MAX_MATES, max(min_mates, pair_budget // max(len(ids), 1)))
        return found.extended(ids, ids, count).retrained()

    # Where nearly every side of a large puzzle has its mate, a few rivals are enough.
    joining = non_flat_sides(found.sides)
    clear = len(found.unmatched_sides()) < _CLEAR_UNMATCHED_SHARE * len(joining)
    if clear and len(joining) * MIN_MATES > _SECOND_PASS_PAIRS:
        found = extended(found, joining, MIN_MATES // 4, 0)
    else:
        found = extended(found, joining, MIN_MATES, _SECOND_PASS_PAIRS)
    for _ in range(5):
        if not len(unmatched := found.unmatched_sides()):
            break
        found = extended(found, unmatched, 2 * MIN_MATES, _EXTENSION_PAIRS)
        if not _MAX_MATES < len(found.unmatched_sides()) < 0.9 * len(unmatched):
            break
    return found


def _border_scores(found: Candidates, flat: NDArray[np.bool_]) -> Floats:
    """Extra scores for joins that reach the border, where both pieces must have flat sides that are collinear."""
    scores = broken_border_nats(found.a, found.b, flat)
    for both, kinks in border_kinks(found.sides, found.a, found.b, found.seams.turn, flat):
        sure = np.abs(kinks[np.isin(both, found.sure)])
        spread = 1.5 * float(np.median(np.append(sure, [0.01] * 3))) + 0.002
        scores[both] += 2 * np.log1p((kinks / (2 * spread)) ** 2) - 0.5
    return scores


def broken_border_nats(a: Ids, b: Ids, flat: NDArray[np.bool_]) -> Floats:
    broken = [flat[turned(a, step)] != flat[turned(b, -step)] for step in (1, -1)]
    return np.asarray(_BROKEN_BORDER_NATS * np.sum(broken, axis=0))


def border_kinks(
    sides: Sides, a: Ids, b: Ids, turns: NDArray[np.complex64], flat: NDArray[np.bool_]
) -> Iterator[tuple[Ids, Floats]]:
    """For each end of the joins: the indices of those with two flat sides there, and the angle between the two."""
    points = sides.points
    third = points.shape[1] // 3
    along = unit((points[:, -third:-4].mean(axis=1) - points[:, 4:third].mean(axis=1)).astype(np.complex128))
    for step in (1, -1):
        mine, theirs = turned(a, step), turned(b, -step)
        both = np.flatnonzero(flat[mine] & flat[theirs])
        yield both, np.angle(turns[both] * along[theirs[both]] / along[mine[both]])
