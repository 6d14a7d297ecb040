"""Errors that many outlines share: the bias of the edge finder, and each photo's scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.linalg import cg

from jigcell.matching.loops import mutual_best
from jigcell.matching.registration import EVEN, measure_seams
from jigcell.matching.schwartz_sharir import nearest_mates
from jigcell.matching.sides import Floats, Ids, Sides, sample_sides
from jigcell.vision.corners import FLAT_BELOW
from jigcell.vision.piece import Piece

_MOST_SEEKERS = 3000
_MOST_BIAS = 0.03
"""As a share of a side's length. Anything larger was measured on sides that do not belong together."""


@dataclass(frozen=True, eq=False)
class Correction:
    bias: float
    scales: Floats
    """For each piece."""


def first_correction(pieces: Sequence[Piece], photos: Ids) -> Correction:
    """From sides that match when their size, and any even gap between them, is ignored."""
    sides = sample_sides(pieces)
    lengths = sides.lengths
    shrink = (1 / lengths[:, None]).astype(np.float32)
    alike = replace(sides, points=sides.points * shrink, lengths=np.ones(len(sides)), colours=None)
    tabs = np.flatnonzero((sides.reliefs > FLAT_BELOW) & (sides.knobs > 0))
    seekers = tabs[:: 1 + len(tabs) // max(_MOST_SEEKERS, 20 * int(photos.max()))]
    a, b = nearest_mates(alike, seekers, np.flatnonzero((sides.reliefs > FLAT_BELOW) & (sides.knobs < 0)), 6)
    seams = measure_seams(alike, a, b, EVEN)
    best = mutual_best(a, b, np.log(seams.rest + 1e-9, dtype=np.float64), len(sides))
    best = best[: (3 * len(best) + 3) // 4]
    a, b, seams = a[best], b[best], seams[best]
    log_scales = _log_scales(photos, a, b, np.log(lengths[a] / lengths[b]) + seams.log_scale)
    return Correction(_bias(seams.even_gap * lengths[a], sides), np.exp(log_scales))


def better_correction(applied: Correction, sides: Sides, a: Ids, b: Ids, photos: Ids) -> Correction:
    """From sure joins between sides that were sampled with the `applied` correction."""
    seams = measure_seams(sides, a, b, EVEN)
    before = np.log(applied.scales)
    log_scales = _log_scales(photos, a, b, before[b // 4] - before[a // 4] + seams.log_scale)
    bias = _bias(seams.even_gap.astype(np.float64) - 2 * applied.bias, sides)
    return Correction(bias, np.exp(log_scales))


def _bias(even_gaps: Floats, sides: Sides) -> float:
    bias = -float(np.median(even_gaps)) / 2 if len(even_gaps) else 0.0
    return bias if abs(bias) < _MOST_BIAS * np.median(sides.lengths) else 0.0


def _log_scales(photos: Ids, a: Ids, b: Ids, log_ratios: Floats) -> Floats:
    """Each piece's, by robust least squares on the ratios across joins.

    How much photos really differ is estimated too, so scans of one scale are left alone.
    """
    count, joins = int(photos.max()) + 1, len(a)
    if not (photos[a // 4] != photos[b // 4]).any():
        return np.zeros(len(photos))
    ends = np.tile(np.arange(joins), 2), np.concatenate([photos[b // 4], photos[a // 4]])
    across = csr_array((np.repeat([1.0, -1.0], joins), ends), shape=(joins, count))
    weights, stiffness, found = np.ones(joins), 0.1, np.zeros(count)
    for _ in range(8):
        normal = across.T @ diags_array(weights) @ across
        found = cg(normal + stiffness * eye_array(count), across.T @ (weights * log_ratios), found, rtol=1e-4)[0]
        errors = log_ratios - across @ found
        freedom = float((normal.diagonal() / (normal.diagonal() + stiffness)).sum())
        variance = (1.48 * np.median(np.abs(errors))) ** 2 / max(1 - freedom / joins, 0.1) + 1e-8
        weights = 1 / (1 + errors**2 / (6 * variance))
        stiffness = float(np.clip(variance * freedom / (found @ found + 1e-12), 1e-3, 1e4))
    return np.asarray(found[photos] - np.median(found[photos]))
