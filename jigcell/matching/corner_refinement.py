"""Second thoughts about corners and flat sides, once it is known what matches what."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jigcell.matching.bias import Correction
from jigcell.matching.candidates import SURELY_FLAT, Candidates, joining_sides
from jigcell.matching.registration import measure_seams
from jigcell.matching.schwartz_sharir import nearest_mates
from jigcell.matching.sides import Floats, sample_sides, turned
from jigcell.matching.table import NEUTRAL, TYPICAL
from jigcell.vision.corners import FLAT_BELOW, other_corners
from jigcell.vision.piece import Piece

_NO_MATE = NEUTRAL - TYPICAL + 4
_POOR = 6.0
_CHOICES = 5
_LOOKS = 3.0
"""Nats for each unit by which a choice of corners looks worse."""
_MOST_SUSPECTS = 200
_DEEPEST_FLAT = 0.2
"""A flat side can seem this deep where print or a shadow has bitten into its outline."""


def revised_corners(pieces: Sequence[Piece], found: Candidates, correction: Correction) -> list[Piece]:
    """A wrong corner spoils two sides. Pieces with two that match nothing get other corners, if those do better."""
    best = _best_scores(found.sides.reliefs, found.a, found.b, found.scores)
    spoiled = np.minimum(best, np.roll(best, 1, axis=1)).max(axis=1)
    suspects = np.argsort(-spoiled, kind="stable")[: min(_MOST_SUSPECTS, int((spoiled > _POOR).sum()))]
    others = [(int(index), *other) for index in suspects for other in other_corners(pieces[index], _CHOICES)]
    revised = list(pieces)
    if not others:
        return revised
    owners = np.array([index for index, _, _ in others])
    tried = sample_sides([other for _, other, _ in others], correction.bias, correction.scales[owners])
    sides, owners = found.sides.followed_by(tried), np.append(np.arange(len(pieces)), owners)
    joining = joining_sides(sides)
    # Two sides that are both cut wrongly match all too easily, so mates come from the sides as they stand.
    seekers, among = joining[np.isin(owners[joining // 4], suspects)], joining[joining < len(found.sides)]
    a, b = nearest_mates(sides, seekers, among, 16)
    apart = owners[a // 4] != owners[b // 4]
    a, b = a[apart], b[apart]
    totals = _best_scores(sides.reliefs, a, b, found.scorer(measure_seams(sides, a, b, found.scorer.whitener))).sum(
        axis=1
    )
    to_beat = totals[: len(pieces)] - _POOR
    for (index, other, worse), total in zip(others, totals[len(pieces) :], strict=True):
        if total + _LOOKS * worse < to_beat[index]:
            revised[index], to_beat[index] = other, total + _LOOKS * worse
    return revised


def _best_scores(reliefs: Floats, a: NDArray[np.intp], b: NDArray[np.intp], scores: Floats) -> Floats:
    """(pieces, 4): the score of each side's best mate. A flat side needs none, but is no proof of good corners."""
    best = np.where(reliefs < FLAT_BELOW, _POOR, _NO_MATE)
    np.minimum.at(best, np.append(a, b), np.tile(scores, 2))
    return np.asarray(best.reshape(-1, 4))


def flat_odds(found: Candidates) -> Floats:
    """The log odds that each side is flat. A shallow wave looks like a worn flat side, but runs on into no other."""
    reliefs = np.maximum(found.sides.reliefs, 1e-6)
    low = reliefs[reliefs < 2 * FLAT_BELOW]
    limit = max(FLAT_BELOW, 2.5 * float(np.median(low))) if len(low) else FLAT_BELOW
    # Most cuts have no shallow inner sides at all, and then a side that is nearly flat is flat.
    shallow = np.sum((reliefs >= 2 * FLAT_BELOW) & (reliefs < _DEEPEST_FLAT))
    limit *= 1 + 1 / (1 + (10 * shallow / max(len(low), 1)) ** 2)
    side, mate, scores = np.append(found.a, found.b), np.append(found.b, found.a), np.tile(found.scores, 2)
    odds = 5 * np.log(limit / reliefs)
    for way in (1, -1):
        runs_on = reliefs[turned(mate, -way)] < 1.2 * limit
        best = np.full((2, len(reliefs)), _NO_MATE)
        np.minimum.at(best, (runs_on.astype(np.intp), turned(side, way)), scores)
        odds += np.clip(0.5 * (best[0] - best[1]), -2.5, 5)
    odds = np.where(reliefs <= SURELY_FLAT, np.maximum(odds, _POOR), odds)
    return np.where(reliefs < _DEEPEST_FLAT, odds, -np.inf)
