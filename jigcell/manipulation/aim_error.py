"""Where to press when the outlines are too poor to aim by: at the poses that cover most of the aim's likely error.

The error is sampled from the covariance of the fit to the neighbours. A press covers the samples that it would bring
within the capture range all along the seams. Presses are chosen greedily, as for the maximum coverage problem.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from jigcell.geometry import Pose, icp
from jigcell.geometry.curves import Curve, resample_curve, unit
from jigcell.matching.sides import Floats

# These values are assumed, and checked by benchmarks/feedback.py.
_POINTS_PER_SEAM, _INDEPENDENT_POINTS = 12, 6.0
"""An outline's error is smooth, so a seam is worth only so many independent measurements."""
_SAMPLES, _CANDIDATES = 600, 300
_SPREADS = (0.6, 1.0, 1.0, 1.6)
"""The samples are scaled by each of these in turn, since the size of the error is itself uncertain."""
_MACHINE_ERROR_MM = 0.07
"""The error of the arm and the camera, and of the neighbours' places within their play."""
_CAPTURE_SHARES = np.geomspace(0.4, 1.6, 9)
"""What the capture range may be, as a share of the expected one. This also takes up any error in the model."""
_COVERAGE, _MAX_PRESSES, _MIN_PRESSES = (0.85, 0.97), (14, 40), (4, 16)
"""The coverage that is sought, and the limits of presses, for a placement of probability 0 and of probability 1."""
_MAX_COVERAGE = 0.95
_WIDENING = 0.2
"""Each repeat allows for this share more error."""


@dataclass(frozen=True)
class Cover:
    poses: list[Pose]
    coverage: float
    """The chance that one of them seats a right piece."""


class CoverSearch:
    """Learns the capture range from how often the first press is enough."""

    def __init__(self) -> None:
        self._seats = Counter[tuple[bool, bool]]()

    def note_seated(self, seams: int, at_first_press: bool) -> None:
        self._seats[seams > 1, at_first_press] += 1

    def cover(
        self, aim: Pose, seams: Sequence[Curve], gap_mm: float, capture_mm: float, probability: float, repeat: int
    ) -> Cover:
        """`seams` are in the piece's coordinates, and `gap_mm` is the RMS error along them.

        `repeat` counts the earlier searches for this placement, which had other poses.
        """
        pivot, jacobian, covariance = _aim_error(seams, gap_mm)
        draws = np.random.default_rng(repeat).standard_normal((_SAMPLES + _CANDIDATES, 3)) * (1 + _WIDENING * repeat)
        errors, offsets = np.split(draws @ np.linalg.cholesky(covariance).T, [_SAMPLES])
        errors *= np.resize(_SPREADS, _SAMPLES)[:, None]
        offsets[0] = 0
        misses_mm = cdist(offsets @ jacobian.T, errors @ jacobian.T, "chebyshev")
        covers = misses_mm < self._likely_captures_mm(misses_mm[0] / (1 + _WIDENING * repeat), len(seams), capture_mm)
        enough, most, least = (np.interp(probability, (0, 1), ends) for ends in (_COVERAGE, _MAX_PRESSES, _MIN_PRESSES))
        chosen, left = [0], ~covers[0]
        while len(chosen) < round(least) or (len(chosen) < most and 1 - left.mean() < enough):
            gains = covers[:, left].sum(axis=1)
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
            left &= ~covers[chosen[-1]]
        poses = [aim.moved(aim.turn * complex(x, y), math.degrees(turn), pivot) for x, y, turn in offsets[chosen]]
        return Cover(poses, float(1 - left.mean()) * _MAX_COVERAGE)

    def _likely_captures_mm(self, first_misses_mm: Floats, seams: int, expected_mm: float) -> Floats:
        """One for each sample, from the posterior."""
        captures_mm = expected_mm * _CAPTURE_SHARES
        chances = (first_misses_mm < captures_mm[:, None]).mean(axis=1).clip(0.02, 0.98)
        logs = self._seats[seams > 1, True] * np.log(chances) + self._seats[seams > 1, False] * np.log1p(-chances)
        weights = np.exp(logs - logs.max())
        return np.random.default_rng(0).choice(captures_mm, _SAMPLES, p=weights / weights.sum())


def _aim_error(seams: Sequence[Curve], gap_mm: float) -> tuple[complex, Floats, Floats]:
    """The seams' centre, the Jacobian of their gaps by x, y and the turn about it, and the covariance of those."""
    curves = np.array([resample_curve(seam, 4 * _POINTS_PER_SEAM) for seam in seams])
    pivot, normals = complex(curves.mean()), unit(1j * np.gradient(curves, axis=1))
    jacobian = icp.jacobian((curves - pivot)[:, 2::4].ravel(), normals[:, 2::4].ravel())[:, :3].astype(np.float64)
    covariance = gap_mm**2 * _POINTS_PER_SEAM / _INDEPENDENT_POINTS * np.linalg.pinv(jacobian.T @ jacobian)
    return pivot, jacobian, covariance + np.diag(_MACHINE_ERROR_MM / np.array([1, 1, abs(curves - pivot).max()])) ** 2
