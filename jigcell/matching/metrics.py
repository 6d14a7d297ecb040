"""Combines the cues measured along a seam into one score, with weights learned from the puzzle's own sure joins.

To add a cue, measure it into a field of `Seams`, add a row to `CUES`, and return its term from `Scorer.terms`.
docs/solver.md has the recipe.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.optimize import minimize

from jigcell.matching.colour import COLOUR_CUES
from jigcell.matching.registration import SAMPLE_INDICES, Seams, measure_seams
from jigcell.matching.sides import Floats, Ids, Sides
from jigcell.options import Metric
from jigcell.vision.raster import Float32Array

# The prior weights and the constants below were chosen by trial on the benchmarks of docs/solver.md.
CUES: dict[str, dict[Metric, float]] = {
    "distance": {Metric.SHAPE: 10.0},  # The RMS gap
    "xor": {Metric.AUTO: 3.0, Metric.XOR: 10.0},  # The area of gap and overlap
    "detail": {Metric.AUTO: 8.0},  # The gap, without the smooth errors that true joins also show
    "overhang": {Metric.AUTO: 2.0},  # How far the corners miss each other
    "colour step": {Metric.AUTO: 1.5, Metric.COLOUR: 2.0},
    "colour gradient": {Metric.AUTO: 6.0, Metric.COLOUR: 8.0},  # colour.py describes these
    "colour inside": {Metric.AUTO: 3.0, Metric.COLOUR: 3.0},
    "colour detail": {Metric.AUTO: 3.5, Metric.COLOUR: 4.0},
}
"""Each cue's prior weight under the metrics that use it. Cues named "colour ..." are dropped on blank pieces."""
_IS_COLOUR = np.array([name.startswith("colour") for name in CUES])
_TRUE_SPREAD = 3.0
"""The standard deviation, in nats, to which the scores of true joins are scaled."""
_BUILT_SCORE, _RULED_OUT_SCORE = -12.0, 100.0
"""For `Seams.settled`. The first is a cost of 0."""
_PRIOR_JOINS = 1000
"""The prior on the gaps' covariance, that errors are stationary along a side, counts as this many joins."""
_NOISE_FLOOR = 3e-4
"""The smallest error that an outline is taken to have, as a share of a side's length."""


@dataclass(frozen=True, eq=False)
class Scorer:
    weights: Floats
    """One for each of CUES."""
    whitener: Float32Array
    """The matrix that turns a true join's gaps into independent errors of equal variance."""
    overhang: float
    overhang_spread: float
    noise_floor: float
    offset: float = 0.0

    def terms(self, seams: Seams) -> Floats:
        """(pairs, CUES): each cue's term, lower for a better join. They are logarithms, as errors have long tails."""
        overhangs = np.log1p(((seams.overhangs - self.overhang) / (2 * self.overhang_spread)) ** 2)
        terms = {
            "distance": np.log(seams.rms + self.noise_floor),
            "xor": np.log(seams.mean_xor_width + self.noise_floor),
            "detail": np.log(np.abs(seams.weights * (seams.gaps @ self.whitener)).mean(axis=1) + self.noise_floor),
            "overhang": overhangs[:, 0] + overhangs[:, 1],
            **dict(zip(COLOUR_CUES, seams.colour.T, strict=True)),
        }
        return np.stack([terms[name] for name in CUES], axis=1, dtype=np.float64)

    def __call__(self, seams: Seams) -> Floats:
        """Each seam's score in nats, which is 0 for a typical true join."""
        measured = self.terms(seams) @ self.weights - self.offset
        return np.where(seams.settled == 0, measured, np.where(seams.settled > 0, _BUILT_SCORE, _RULED_OUT_SCORE))

    def score_pairs(self, sides: Sides, a: Ids, b: Ids) -> Floats:
        return self(measure_seams(sides, a, b, self.whitener))


def initial_scorer(side_length: float, printed: bool) -> Scorer:
    """The scorer before any training. It assumes smooth outline errors."""
    weights = _prior_weights(Metric.AUTO, printed)
    whitener = _whitener(np.empty((0, len(SAMPLE_INDICES)), np.float32))
    return Scorer(weights, whitener, 0.0, 0.008 * side_length, _NOISE_FLOOR * side_length)


def train_scorer(scorer: Scorer, true: Seams, rivals: Seams, valid: NDArray[np.bool_], metric: Metric) -> Scorer:
    """Train on sure joins and their rivals. `valid` is (joins, rivals of each), and is false for padding."""
    overhang = float(np.median(true.overhangs))
    spread = 1.5 * float(np.median(np.abs(true.overhangs - overhang))) + 5 * scorer.noise_floor
    scorer = replace(scorer, whitener=_whitener(true.gaps), overhang=overhang, overhang_spread=spread)

    true_terms = scorer.terms(true)
    margins = scorer.terms(rivals).reshape(*valid.shape, -1) - true_terms[:, None]
    weights = _fit_weights(_prior_weights(metric, printed=bool(true.colour.any())), margins, valid)
    # Sure joins are almost separable from their rivals, so the fit fixes only the weights' ratios. Set their scale.
    variance = (1.48 * np.median(np.abs(true_terms @ weights - np.median(true_terms @ weights)))) ** 2
    weights *= _TRUE_SPREAD / np.sqrt((len(valid) * variance + 20 * _TRUE_SPREAD**2) / (len(valid) + 20))
    return replace(scorer, weights=weights, offset=float(np.median(true_terms @ weights)))


def _prior_weights(metric: Metric, printed: bool) -> Floats:
    if metric is Metric.COLOUR and not printed:
        metric = Metric.SHAPE
    weights = np.array([weights.get(metric, 0.0) for weights in CUES.values()]) * (printed | ~_IS_COLOUR)
    # A photo of print has a less exact edge, whose fine detail is mostly noise.
    return np.asarray(weights * np.where(printed & (np.array(list(CUES)) == "detail"), 0.4, 1))


def _fit_weights(prior: Floats, margins: Floats, valid: NDArray[np.bool_]) -> Floats:
    """Softmax regression, regularised towards the prior, so that sure joins beat their rivals. Zero weights stay 0."""
    used = prior > 0
    margins = margins[..., used] * prior[used]

    def loss(factors: Floats) -> tuple[float, Floats]:
        odds = np.exp(np.minimum(-margins @ factors, 200)) * valid
        total = 1 + odds.sum(axis=1, keepdims=True)
        slope = 2 * (factors - 1) - np.einsum("jr,jrt->t", odds / total, margins)
        return float(np.log(total).sum() + ((factors - 1) ** 2).sum()), slope

    count = int(used.sum())
    weights = prior.copy()
    weights[used] *= minimize(loss, np.ones(count), jac=True, bounds=[(0.01, 4)] * count).x
    return weights


def _whitener(gaps: Float32Array) -> Float32Array:
    """The inverse square root of the gaps' covariance. With few joins it shrinks towards a smooth DCT spectrum."""
    count = gaps.shape[1]
    sizes = np.sqrt((gaps.astype(np.float64) ** 2).mean(axis=1, keepdims=True))
    errors = gaps / (np.maximum(sizes, np.median(sizes) if len(gaps) else 0) + 1e-30)
    basis = dct(np.eye(count), norm="ortho")
    prior = 1 / (1 + (np.arange(count) / 5) ** 4) + 0.01
    spectrum = (((errors @ basis) ** 2).sum(axis=0) + 2 * prior / prior.mean()) / (len(gaps) + 2)
    covariance = (errors.T @ errors + _PRIOR_JOINS * (basis * spectrum) @ basis.T) / (len(gaps) + _PRIOR_JOINS)
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray((axes / np.sqrt(variances / variances.mean() + 0.001)) @ axes.T, np.float32)
