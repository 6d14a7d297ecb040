"""Corrects the pieces by what matches: the edge finder's bias, each photo's scale, corners and flat sides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import cg

from jigcell.matching.candidates import SURELY_FLAT_AMPLITUDE, Candidates, mutual_best, non_flat_sides
from jigcell.matching.colour import COLOUR_CUES
from jigcell.matching.mate_search import nearest_mates
from jigcell.matching.registration import NO_WHITENING, measure_seams
from jigcell.matching.sides import Floats, Ids, Sides, sample_sides, turned
from jigcell.matching.table import NEUTRAL, TYPICAL
from jigcell.vision.piece import MAX_FLAT_AMPLITUDE, Piece, alternative_corners

_MAX_QUERIES = 3000
"""Tabs used for the first estimate. Assumed to be ample for a median."""
_MAX_BIAS = 0.03
"""As a share of a side's length. A larger estimate is assumed to come from wrong joins, and is ignored."""
# Scores are in nats above a typical true join. Chosen by trial on the benchmarks of docs/solver.md.
_NO_MATE_SCORE = NEUTRAL - TYPICAL + 4
_POOR_SCORE = 6.0
_MAX_ALTERNATIVES, _MAX_ALTERNATIVES_IN_ALL = 40, 1000
_CORNER_COST_NATS = 3.0
"""Converts `corner_cost` to nats."""
_MAX_SUSPECTS = 200
_MAX_DENTED_AMPLITUDE = 0.2
"""The largest `peak_to_peak` of a flat side whose outline is dented by print or a shadow."""
_MAX_GUESSED_AMPLITUDE = 0.25
"""The same where the outline is known to be a guess."""


@dataclass(frozen=True, eq=False)
class Correction:
    bias: float
    scales: Floats
    """The factor for each piece's outline."""


def initial_correction(pieces: Sequence[Piece], photos: Ids, printed: bool) -> Correction:
    """Estimate the correction from mutual best matches, found with scale and a uniform gap left free."""
    sides = sample_sides(pieces, printed=printed)
    lengths = sides.lengths
    shrink = (1 / lengths[:, None]).astype(np.float32)
    unit_sides = replace(sides, points=sides.points * shrink, lengths=np.ones(len(sides)))
    shaped = (sides.amplitudes > MAX_FLAT_AMPLITUDE) & ~sides.made_up
    tabs, blanks = np.flatnonzero(shaped & (sides.tab_scores > 0)), np.flatnonzero(shaped & (sides.tab_scores < 0))
    queries = tabs[:: 1 + len(tabs) // max(_MAX_QUERIES, 20 * int(photos.max()))]
    a, b = nearest_mates(unit_sides, queries, blanks, 6)
    seams = measure_seams(unit_sides, a, b, NO_WHITENING)
    scores = np.log(seams.residual_rms + 1e-9, dtype=np.float64) + seams.colour[:, COLOUR_CUES.index("colour gradient")]
    best = mutual_best(a, b, scores, len(sides))
    best = best[: (3 * len(best) + 3) // 4]
    a, b, seams = a[best], b[best], seams[best]
    log_scales = _log_scales(photos, a, b, np.log(lengths[a] / lengths[b]) + seams.log_scale)
    return Correction(_bias(seams.even_gap * lengths[a], sides), np.exp(log_scales))


def refine_correction(applied: Correction, sides: Sides, a: Ids, b: Ids, photos: Ids) -> Correction:
    """Estimate the correction again from the sure joins (a, b). `sides` were sampled with `applied`."""
    seams = measure_seams(sides, a, b, NO_WHITENING)
    before = np.log(applied.scales)
    log_scales = _log_scales(photos, a, b, before[b // 4] - before[a // 4] + seams.log_scale)
    bias = _bias(seams.even_gap.astype(np.float64) - 2 * applied.bias, sides)
    return Correction(bias, np.exp(log_scales))


def _bias(even_gaps: Floats, sides: Sides) -> float:
    bias = -float(np.median(even_gaps)) / 2 if len(even_gaps) else 0.0
    return bias if abs(bias) < _MAX_BIAS * np.median(sides.lengths) else 0.0


def _log_scales(photos: Ids, a: Ids, b: Ids, log_ratios: Floats) -> Floats:
    """Each piece's log scale, by iteratively reweighted ridge regression on the size ratios across joins.

    The ridge weight is estimated too, so scans that share one scale are left alone.
    """
    count, joins = int(photos.max()) + 1, len(a)
    if not (photos[a // 4] != photos[b // 4]).any():
        return np.zeros(len(photos))
    ends = np.tile(np.arange(joins), 2), np.concatenate([photos[b // 4], photos[a // 4]])
    incidence = csr_array((np.repeat([1.0, -1.0], joins), ends), shape=(joins, count))
    weights, ridge, estimate = np.ones(joins), 0.1, np.zeros(count)
    for _ in range(8):
        normal = incidence.T @ diags_array(weights) @ incidence
        estimate = cg(normal + ridge * eye_array(count), incidence.T @ (weights * log_ratios), estimate, rtol=1e-4)[0]
        errors = log_ratios - incidence @ estimate
        freedom = float((normal.diagonal() / (normal.diagonal() + ridge)).sum())
        variance = (1.48 * np.median(np.abs(errors))) ** 2 / max(1 - freedom / joins, 0.1) + 1e-8
        weights = 1 / (1 + errors**2 / (6 * variance))
        ridge = float(np.clip(variance * freedom / (estimate @ estimate + 1e-12), 1e-3, 1e4))
    return np.asarray(estimate[photos] - np.median(estimate[photos]))


def revised_corners(pieces: Sequence[Piece], found: Candidates, correction: Correction) -> list[Piece]:
    """A wrong corner spoils two adjacent sides. Where two such sides match nothing, try other corners for the piece."""
    best = _best_scores(found.sides.amplitudes, found.a, found.b, found.scores)
    spoiled = np.minimum(best, np.roll(best, 1, axis=1)).max(axis=1)
    spoiled[found.sides.sections[::4] >= 0] = -np.inf
    suspects = np.argsort(-spoiled, kind="stable")[: min(_MAX_SUSPECTS, int((spoiled > _POOR_SCORE).sum()))]
    alternatives = [(n, *other) for n in suspects for other in alternative_corners(pieces[n], _MAX_ALTERNATIVES)]
    alternatives, revised = alternatives[:_MAX_ALTERNATIVES_IN_ALL], list(pieces)
    if not alternatives:
        return revised
    owners = np.array([index for index, _, _ in alternatives])
    tried = sample_sides([other for _, other, _ in alternatives], correction.bias, correction.scales[owners])
    sides, owners = found.sides.concatenate(tried), np.append(np.arange(len(pieces)), owners)
    joining = non_flat_sides(sides)
    # Two sides with wrong corners match each other too easily, so only the original sides are targets.
    queries, targets = joining[np.isin(owners[joining // 4], suspects)], joining[joining < len(found.sides)]
    a, b = nearest_mates(sides, queries, targets, 16)
    apart = owners[a // 4] != owners[b // 4]
    a, b = a[apart], b[apart]
    totals = _best_scores(sides.amplitudes, a, b, found.scorer.score_pairs(sides, a, b)).sum(axis=1)
    to_beat = totals[: len(pieces)] - _POOR_SCORE
    for (index, other, extra_cost), total in zip(alternatives, totals[len(pieces) :], strict=True):
        if total + _CORNER_COST_NATS * extra_cost < to_beat[index]:
            revised[index], to_beat[index] = other, total + _CORNER_COST_NATS * extra_cost
    return revised


def _best_scores(amplitudes: Floats, a: Ids, b: Ids, scores: Floats) -> Floats:
    """(pieces, 4): the score of each side's best mate. A flat side scores as poor, as it confirms no corner."""
    best = np.where(amplitudes < MAX_FLAT_AMPLITUDE, _POOR_SCORE, _NO_MATE_SCORE)
    np.minimum.at(best, np.append(a, b), np.tile(scores, 2))
    return np.asarray(best.reshape(-1, 4))


def flat_log_odds(found: Candidates) -> Floats:
    """The log odds that each side is flat.

    A shallow wave looks like a worn flat side. But only a flat side continues, across the next join, into another.
    """
    amplitudes = np.maximum(found.sides.amplitudes, 1e-6)
    low = amplitudes[amplitudes < 2 * MAX_FLAT_AMPLITUDE]
    limit = max(MAX_FLAT_AMPLITUDE, 2.5 * float(np.median(low))) if len(low) else MAX_FLAT_AMPLITUDE
    # Most cuts have no shallow inner sides at all, and then a side that is nearly flat is flat.
    shallow = np.sum((amplitudes >= 2 * MAX_FLAT_AMPLITUDE) & (amplitudes < _MAX_DENTED_AMPLITUDE))
    limit *= 1 + 1 / (1 + (10 * shallow / max(len(low), 1)) ** 2)
    side, mate, scores = np.append(found.a, found.b), np.append(found.b, found.a), np.tile(found.scores, 2)
    odds = 5 * np.log(limit / amplitudes)
    for step in (1, -1):
        continues_flat = amplitudes[turned(mate, -step)] < 1.2 * limit
        best = np.full((2, len(amplitudes)), _NO_MATE_SCORE)
        np.minimum.at(best, (continues_flat.astype(np.intp), turned(side, step)), scores)
        odds += np.clip(0.5 * (best[0] - best[1]), -2.5, 5)
    odds = np.where(amplitudes <= SURELY_FLAT_AMPLITUDE, np.maximum(odds, _POOR_SCORE), odds)
    odds = np.where(amplitudes < _MAX_DENTED_AMPLITUDE, odds, -np.inf)
    # A guessed outline may have cut off a tab, or have dented a flat side deeply.
    guessed = found.sides.guessed & (amplitudes < _MAX_GUESSED_AMPLITUDE)
    return np.where(guessed, np.clip(odds, -_POOR_SCORE, _POOR_SCORE / 2), odds)
