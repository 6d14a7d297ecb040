"""Measures a seated piece's seams and judges them. A piece that never seats is incorrect, whatever the rule."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import numpy as np

from jigcell.events import Join
from jigcell.geometry import Pose
from jigcell.geometry.curves import as_curve, as_points, outward_normals, resample_curve
from jigcell.manipulation.seating_search import PlacementTask, side_curve
from jigcell.matching import Matches
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.pose_refinement import PoseEstimate
from jigcell.solver import Verdict

# These values are assumed. benchmarks/sensing.py checks the resulting verdicts in the simulator.
_GAP_NOISES, _GAP_MARGIN_MM = 4.5, 0.1
"""The widest gap allowed: this multiple of a typical seam's RMS gap, plus the clearance that a cutting die leaves."""
_MIN_GAP_SHARE = 0.3
"""An outline that was traced on print has nicks, so there a gap must run along this share of the side to count."""
_PRIOR_SEAMS = 3
"""The weight, in seams, of the matcher's noise estimate. It comes from the best fits, so real seams soon replace it."""


@dataclass(frozen=True)
class SeamMeasurement:
    """What the camera measured along the seams between a seated piece and its placed neighbours."""

    piece: int
    joins: tuple[Join, ...]
    """Empty for a puzzle's first piece, whose gaps are then zero."""
    gap_mm: float
    """The widest gap along any of the seams."""
    seam_mm: float
    """The RMS gap along the worst seam."""
    noise_mm: float
    """The RMS gap of a typical seam in this run so far."""
    pose_sd_mm: float
    """The standard deviation of the piece's measured position."""
    operator_confirmed: bool
    """Whether the operator has said that the piece belongs here."""


VerdictRule = Callable[[SeamMeasurement], Verdict]


def default_verdict_rule(seams: SeamMeasurement) -> Verdict:
    """Correct, unless a seam has a gap that measuring errors cannot explain."""
    limit_mm = _GAP_NOISES * seams.noise_mm + _GAP_MARGIN_MM + 2 * seams.pose_sd_mm
    return Verdict.INCORRECT if seams.gap_mm > limit_mm and not seams.operator_confirmed else Verdict.CORRECT


class SeamGauge:
    """Measures seams from the pieces' stored outlines and measured poses, and tracks the run's typical seam."""

    def __init__(self, inventory: PieceInventory) -> None:
        self._inventory = inventory
        self._recent_mm: deque[float] = deque(maxlen=200)

    def measure(self, task: PlacementTask, found: PoseEstimate, matches: Matches) -> SeamMeasurement:
        seams = []
        for side, other_side in task.joins:
            own, other = (side, found.pose), (other_side, self._inventory.poses[other_side // 4])
            # Measure from both pieces and keep the better, because one side may have been split at a wrong corner.
            seams.append(min(_gaps_mm(*own, *other, matches), _gaps_mm(*other, *own, matches)))
        gap_mm, seam_mm = (max(values) for values in zip((0.0, 0.0), *seams, strict=True))
        noise_mm = max(median([*self._recent_mm, *[2 * matches.noise] * _PRIOR_SEAMS]), matches.noise)
        self._recent_mm.extend(rms_mm for _, rms_mm in seams)
        return SeamMeasurement(task.piece, task.joins, gap_mm, seam_mm, noise_mm, found.sd_mm, task.operator_confirmed)


def _gaps_mm(side: int, pose: Pose, other_side: int, other_pose: Pose, matches: Matches) -> tuple[float, float]:
    """The widest and the RMS gap from one side to the other piece's whole outline."""
    points = resample_curve(pose(side_curve(matches, side)), 64)[4:-4]  # Skip the ends: real corners are rounded.
    ring = other_pose(as_curve(matches.pieces[other_side // 4].outline))
    nearest = np.abs(points[:, None] - ring).argmin(axis=1)
    normals = as_curve(outward_normals(as_points(ring)))[nearest]
    gaps = ((points - ring[nearest]) * normals.conj()).real + 2 * matches.bias
    if matches.pieces[side // 4].reliability is None:
        widest_mm = np.convolve(gaps, np.ones(3) / 3, "valid").max()
    else:
        widest_mm = np.quantile(gaps, 1 - _MIN_GAP_SHARE)
    return float(widest_mm), float(np.sqrt(np.mean(gaps**2)))
