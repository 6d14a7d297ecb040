"""Where to press when the outlines are too poor to aim by: at the poses that cover most of the aim's likely error.

The error is sampled from the covariance of the fit to the neighbours. A press covers the samples that it would bring
within the capture range all along the seams. Presses are chosen greedily, as for the maximum coverage problem.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from jigcell.geometry import Pose, icp
from jigcell.geometry.curves import Curve, resample_curve, unit
from jigcell.geometry.pose import Flags
from jigcell.matching.sides import Floats

# These values are assumed, and checked by benchmarks/feedback.py.
_POINTS_PER_SEAM, _INDEPENDENT_POINTS = 12, 6.0
"""An outline's error is smooth, so a seam is worth only so many independent measurements."""
_SAMPLES_PER_PRESS = 20
_SPREADS = (0.6, 1.0, 1.0, 1.0, 1.4, 1.9)
"""The samples are scaled by each of these in turn, since the size of the error is itself uncertain."""
_MACHINE_ERROR_MM = 0.07
"""The error of the arm and the camera, and of the neighbours' places within their play."""
_CAPTURE_SHARES = np.geomspace(0.4, 1.6, 9)
"""What the capture range may be, as a share of the expected one. This also takes up any error in the model."""
_PROBABILITIES = (0, 0.9, 1)
_COVERAGE, _MAX_PRESSES, _MIN_PRESSES = (0.85, 0.96, 0.99), (14, 37, 90), (4, 15, 48)
"""The coverage that is sought, and the limits of presses, for a placement of each of those probabilities.

A piece that is surely right gets many, since the other remedy is to lift its neighbours."""
_MAX_COVERAGE = 0.95
_MISS_CHANCE, _REMEMBERED = 0.35, 3
"""The chance that a press fails although it covers the error, and how many earlier searches are taken into account."""
_TIGHTENING, _MIN_TIGHTENING = 0.8, 0.6
"""A slot that is out of true leaves less room for error. So each repeat expects a smaller range, down to a limit."""


@dataclass(frozen=True)
class Cover:
    poses: list[Pose]
    coverage: float
    """The chance that one of them seats a right piece."""


@dataclass(frozen=True, eq=False)
class AimError:
    """The error of a fit to the neighbours, in x, y and the turn about `pivot`, in the piece's coordinates."""

    pivot: complex
    jacobian: Floats
    """Of the gaps along the seams."""
    covariance: Floats
    seams: int
    capture_mm: float
    """The expected capture range."""


class _Search(NamedTuple):
    offsets: Floats
    coverage: float


class CoverSearch:
    """Learns the capture range from how often the first press is enough."""

    def __init__(self) -> None:
        self._seats = Counter[tuple[bool, bool]]()
        self._searches: defaultdict[Hashable, dict[int, _Search]] = defaultdict(dict)

    def note_seated(self, seams: int, at_first_press: bool) -> None:
        self._seats[seams > 1, at_first_press] += 1

    def cover(self, key: Hashable, aim: Pose, error: AimError, probability: float, repeat: int) -> Cover:
        """`key` names the placement, and `repeat` counts its earlier searches, whose presses this one mostly avoids."""
        searches = self._searches[key]
        if repeat not in searches:
            searches[repeat] = self._plan(error, probability, list(searches.values()))
        pivot, (offsets, coverage) = error.pivot, searches[repeat]
        return Cover(
            [aim.moved(aim.turn * complex(x, y), math.degrees(turn), pivot) for x, y, turn in offsets], coverage
        )

    def forget(self, key: Hashable) -> None:
        """Call this when the placement has seated, since the next aim will be by where it did."""
        self._searches.pop(key, None)

    def _plan(self, error: AimError, probability: float, earlier: Sequence[_Search]) -> _Search:
        enough, most, least = (
            np.interp(probability, _PROBABILITIES, row) for row in (_COVERAGE, _MAX_PRESSES, _MIN_PRESSES)
        )
        samples = round(_SAMPLES_PER_PRESS * max(most, _MAX_PRESSES[1]))
        draws = (
            np.random.default_rng(len(earlier)).standard_normal((samples, 3)) * np.resize(_SPREADS, samples)[:, None]
        )
        errors = draws @ np.linalg.cholesky(error.covariance).T
        offsets = np.vstack([np.zeros(3), errors[: samples // 2]])
        gaps_mm = errors @ error.jacobian.T
        captures_mm = self._likely_captures_mm(np.abs(gaps_mm).max(axis=1), error.seams, error.capture_mm)
        captures_mm *= max(_TIGHTENING ** len(earlier), _MIN_TIGHTENING)

        def covered_by(presses: Floats) -> Flags:
            return np.asarray(cdist(presses @ error.jacobian.T, gaps_mm, "chebyshev") < captures_mm)

        weights = np.ones(samples)
        for search in earlier[-_REMEMBERED:]:
            weights[covered_by(search.offsets).any(axis=0)] *= _MISS_CHANCE
        covers, chosen = covered_by(offsets), [0]
        left, gains = weights / weights.sum(), covers @ weights / weights.sum()
        unreached = np.ones(samples, bool)
        while True:
            reached = covers[chosen[-1]]
            gains -= covers[:, reached] @ left[reached] * (1 - _MISS_CHANCE)
            left[reached] *= _MISS_CHANCE
            gains[chosen[-1]], unreached[reached] = -np.inf, False
            coverage = 1 - weights[unreached].sum() / weights.sum()
            if len(chosen) >= round(least) and (len(chosen) >= most or coverage >= enough):
                return _Search(offsets[chosen], float(coverage) * _MAX_COVERAGE)
            chosen.append(int(gains.argmax()))

    def _likely_captures_mm(self, first_misses_mm: Floats, seams: int, expected_mm: float) -> Floats:
        """One for each sample, from the posterior."""
        captures_mm = expected_mm * _CAPTURE_SHARES
        chances = (first_misses_mm < captures_mm[:, None]).mean(axis=1).clip(0.02, 0.98)
        logs = self._seats[seams > 1, True] * np.log(chances) + self._seats[seams > 1, False] * np.log1p(-chances)
        weights = np.exp(logs - logs.max())
        return np.random.default_rng(0).choice(captures_mm, len(first_misses_mm), p=weights / weights.sum())


def aim_error(seams: Sequence[Curve], gap_mm: float, capture_mm: float) -> AimError:
    """`seams` are in the piece's coordinates, and `gap_mm` is the RMS error along them."""
    curves = np.array([resample_curve(seam, 4 * _POINTS_PER_SEAM) for seam in seams])
    pivot, normals = complex(curves.mean()), unit(1j * np.gradient(curves, axis=1))
    jacobian = icp.jacobian((curves - pivot)[:, 2::4].ravel(), normals[:, 2::4].ravel())[:, :3].astype(np.float64)
    covariance = gap_mm**2 * _POINTS_PER_SEAM / _INDEPENDENT_POINTS * np.linalg.pinv(jacobian.T @ jacobian)
    covariance += np.diag(_MACHINE_ERROR_MM / np.array([1, 1, abs(curves - pivot).max()])) ** 2
    return AimError(pivot, jacobian, covariance, len(seams), capture_mm)
