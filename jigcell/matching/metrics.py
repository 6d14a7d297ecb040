"""Turns what was measured along a seam into one score, with weights learned from the puzzle's own sure joins."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.optimize import minimize

from jigcell.matching.registration import STATIONS, Seams, Singles
from jigcell.matching.sides import Floats
from jigcell.options import Metric

TERMS = ("distance", "xor", "detail", "overhang", "colour step", "colour pattern")
"""`detail` is the distance once the smooth errors that true joins show have been discounted."""

_USUAL_WEIGHTS = {
    Metric.AUTO: (0.0, 3.0, 8.0, 2.0, 1.5, 5.0),
    Metric.SHAPE: (10.0, 0.0, 0.0, 0.0, 0.0, 0.0),
    Metric.XOR: (0.0, 10.0, 0.0, 0.0, 0.0, 0.0),
    Metric.COLOUR: (0.0, 0.0, 0.0, 0.0, 2.0, 8.0),
}
_COLOUR = slice(4, 6)
_TRUE_SPREAD = 3.0
_PRIOR_JOINS = 1000
"""With fewer joins than this, errors are taken to be mostly alike all along a side, to avoid overfitting."""
_FINEST = 3e-4
"""No outline is taken to be truer than this share of a side's length."""


@dataclass(frozen=True, eq=False)
class Scorer:
    weights: Floats
    """One for each of TERMS."""
    whitener: Singles
    """Multiplies a true join's gaps into independent errors of one size."""
    overhang: float
    overhang_spread: float
    finest: float
    offset: float = 0.0

    def terms(self, seams: Seams) -> Floats:
        """Logarithms all, because errors on real pieces have long tails."""
        detail = np.abs(seams.gaps @ self.whitener).mean(axis=1)
        lengths = (np.log(length + self.finest) for length in (seams.rms, seams.mean_xor_width, detail))
        ends = np.log1p(((seams.overhangs - self.overhang) / (2 * self.overhang_spread)) ** 2)
        colours = np.log1p(seams.colour_step), np.log(seams.colour_pattern + 0.01)
        return np.stack([*lengths, ends[:, 0] + ends[:, 1], *colours], axis=1, dtype=np.float64)

    def __call__(self, seams: Seams) -> Floats:
        """In nats, and 0 for a typical true join."""
        return np.asarray(self.terms(seams) @ self.weights - self.offset)


def first_scorer(side_length: float) -> Scorer:
    """For before anything is known: shape alone, with errors that are smooth."""
    weights = np.array(_USUAL_WEIGHTS[Metric.AUTO])
    weights[_COLOUR] = 0
    whitener = _whitener(np.empty((0, len(STATIONS)), np.float32))
    return Scorer(weights, whitener, 0.0, 0.008 * side_length, _FINEST * side_length)


def learn(scorer: Scorer, true: Seams, rivals: Seams, real: NDArray[np.bool_], metric: Metric) -> Scorer:
    """A better scorer, from sure joins and a few rivals of each. `real` is (joins, few), and false for padding."""
    overhang = float(np.median(true.overhangs))
    spread = 1.5 * float(np.median(np.abs(true.overhangs - overhang))) + 5 * scorer.finest
    scorer = replace(scorer, whitener=_whitener(true.gaps), overhang=overhang, overhang_spread=spread)

    true_terms = scorer.terms(true)
    leads = scorer.terms(rivals).reshape(*real.shape, -1) - true_terms[:, None]
    weights = np.array(_USUAL_WEIGHTS[metric])
    if not _colour_tells(leads[real][:, _COLOUR] @ np.array(_USUAL_WEIGHTS[Metric.COLOUR][_COLOUR])):
        weights = np.array(_USUAL_WEIGHTS[Metric.SHAPE if metric is Metric.COLOUR else metric])
        weights[_COLOUR] = 0
    weights = _fitted(weights, leads, real)
    # Sure joins are all but separable from their rivals, so the fit fixes the weights' ratios and not their size.
    variance = (1.48 * np.median(np.abs(true_terms @ weights - np.median(true_terms @ weights)))) ** 2
    weights *= _TRUE_SPREAD / np.sqrt((len(real) * variance + 20 * _TRUE_SPREAD**2) / (len(real) + 20))
    return replace(scorer, weights=weights, offset=float(np.median(true_terms @ weights)))


def _colour_tells(leads: Floats) -> bool:
    """Whether true joins beat their rivals in colour far more often than chance. On blank pieces they do not."""
    return len(leads) > 0 and float(np.mean(leads > 0.5)) > 0.7


def _fitted(usual: Floats, leads: Floats, real: NDArray[np.bool_]) -> Floats:
    """The weights under which the sure joins are likeliest to beat their rivals. A weight of 0 stays 0."""
    used = usual > 0
    leads = leads[..., used] * usual[used]

    def loss(factors: Floats) -> tuple[float, Floats]:
        odds = np.exp(np.minimum(-leads @ factors, 200)) * real
        total = 1 + odds.sum(axis=1, keepdims=True)
        slope = 2 * (factors - 1) - np.einsum("jr,jrt->t", odds / total, leads)
        return float(np.log(total).sum() + ((factors - 1) ** 2).sum()), slope

    count = int(used.sum())
    weights = usual.copy()
    weights[used] *= minimize(loss, np.ones(count), jac=True, bounds=[(0.01, 4)] * count).x
    return weights


def _whitener(gaps: Singles) -> Singles:
    """The inverse root of the gaps' covariance. With few joins it leans on their spectrum, and on a usual one."""
    count = gaps.shape[1]
    sizes = np.sqrt((gaps.astype(np.float64) ** 2).mean(axis=1, keepdims=True))
    errors = gaps / (np.maximum(sizes, np.median(sizes) if len(gaps) else 0) + 1e-30)
    waves = dct(np.eye(count), norm="ortho")
    usual = 1 / (1 + (np.arange(count) / 5) ** 4) + 0.01
    spectrum = (((errors @ waves) ** 2).sum(axis=0) + 2 * usual / usual.mean()) / (len(gaps) + 2)
    covariance = (errors.T @ errors + _PRIOR_JOINS * (waves * spectrum) @ waves.T) / (len(gaps) + _PRIOR_JOINS)
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray((axes / np.sqrt(variances / variances.mean() + 0.001)) @ axes.T, np.float32)
