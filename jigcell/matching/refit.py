"""Fits the scorer again from joins that the arm has confirmed, and measures how far its scores can be believed."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import logsumexp

from jigcell.matching.colour import COLOUR_CUES
from jigcell.matching.matches import Matches
from jigcell.matching.metrics import CUES, Scorer
from jigcell.matching.registration import SAMPLE_INDICES
from jigcell.matching.sides import Floats, Ids
from jigcell.vision.raster import Float32Array

# These values are assumed, and checked by benchmarks/feedback.py.
PRIOR_SHARPNESS = 0.35
"""Scores times the sharpness are log odds. The matcher's scale comes from the clearest joins, so it is below 1."""
_SHARPNESSES = np.geomspace(0.15, 1.2, 25)
_PRIOR_WEIGHT = 4.0
_SMOOTHINGS, _WHITE_SHARES = (1.5, 2.1, 2.6), (1e-2, 2e-3, 5e-4)
"""The models of an outline's error that are tried: noise smoothed over so many samples, plus a share of white noise."""
_MIN_GAIN_NATS = 2.0
"""Another model must explain the joins by this much better than the matcher's own."""
_MAX_JOINS, _RIVALS = 128, 48
_POOR_MODEL, _POOR_WEIGHTS = (2.1, 2e-3), {"xor": 1.0, "detail": 7.3, "overhang": 2.6}
"""The model and the cues' weights, in log odds, for poor outlines. Fitted to simulated ones."""


def for_poor_outlines(matches: Matches) -> Matches:
    """The matches with a scorer that does not rest on the matcher's own sure joins.

    With poor outlines many of those are false. They were chosen for their small gaps, so they understate the smooth
    error and the worth of the corners. Printed pieces keep their scorer, which has the colours to go by.
    """
    if _is_printed(matches):
        return matches
    scorer = replace(matches.scorer, whitener=_whitener(*_POOR_MODEL), weights=_poor_weights(), offset=0.0)
    pairs, costs = matches.candidate_pairs()
    measured, loose = ~matches.sides.made_up[pairs[:, 0]], np.count_nonzero(matches.sides.sections[::4] < 0)
    if not len(best := pairs[measured][np.argsort(costs[measured], kind="stable")[:loose]]):
        return matches
    offset = float(np.median(scorer.score_pairs(matches.sides, *matches.sides.tab_first(*best.T))))
    return replace(matches, scorer=replace(scorer, offset=offset))


def _is_printed(matches: Matches) -> bool:
    return any(weight for name, weight in matches.weights.items() if name in COLOUR_CUES)


def _poor_weights() -> Floats:
    return np.array([_POOR_WEIGHTS.get(name, 0.0) / PRIOR_SHARPNESS for name in CUES])


def refit(matches: Matches, joins: Ids) -> tuple[Matches, float]:
    """The matches with the scorer that best tells these (n, 2) true joins from rivals, and its sharpness.

    The table of costs stays as it is. Joins within built sections are made up, and teach nothing.
    """
    sides = matches.sides
    if not len(joins := joins[~sides.made_up[joins].any(axis=1)]):
        return matches, PRIOR_SHARPNESS
    tabs, blanks = sides.tab_first(*joins[:: 1 + len(joins) // (_MAX_JOINS + 1)].T)
    pool = np.flatnonzero(~matches.table.flat & (sides.polarity <= 0) & ~sides.made_up)
    rivals = np.random.default_rng(0).choice(pool if len(pool) else blanks, (len(tabs), _RIVALS))
    mates = np.column_stack([blanks, rivals])

    def fitted(scorer: Scorer, handicap: float) -> tuple[float, float, Scorer]:
        scores = scorer.score_pairs(sides, tabs.repeat(mates.shape[1]), mates.ravel()).reshape(mates.shape)
        scores[:, 1:][rivals == blanks[:, None]] = np.inf
        losses = _log_losses(scores) + _PRIOR_WEIGHT * np.log(_SHARPNESSES / PRIOR_SHARPNESS) ** 2
        centred = replace(scorer, offset=scorer.offset + float(np.median(scores[:, 0])))
        return float(losses.min()) + handicap, float(_SHARPNESSES[losses.argmin()]), centred

    weights = matches.scorer.weights if _is_printed(matches) else _poor_weights()
    models = product(_SMOOTHINGS, _WHITE_SHARES)
    others = (replace(matches.scorer, whitener=_whitener(*model), weights=weights) for model in models)
    fits = [fitted(matches.scorer, 0), *(fitted(scorer, _MIN_GAIN_NATS) for scorer in others)]
    _, sharpness, scorer = min(fits, key=lambda fit: fit[0])
    return replace(matches, scorer=scorer), sharpness


def _log_losses(scores: Floats) -> Floats:
    """For each sharpness, the log loss of choosing the first of each row."""
    margins = scores - scores[:, :1]
    return np.asarray(logsumexp(-_SHARPNESSES[:, None, None] * margins, axis=2).sum(axis=1))


def _whitener(smoothing: float, white_share: float) -> Float32Array:
    at = np.arange(len(SAMPLE_INDICES))
    covariance = np.exp(-(((at[:, None] - at) / (2 * smoothing)) ** 2)) + white_share * np.eye(len(at))
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray((axes / np.sqrt(variances)) @ axes.T, np.float32)
