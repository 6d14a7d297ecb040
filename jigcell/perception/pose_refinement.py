"""Edge-based tracking: refines a known piece's pose from what its search lines show of its outline and its print."""

import math
from dataclasses import dataclass

import numpy as np

from jigcell.calibration import View
from jigcell.geometry import Pose, icp
from jigcell.geometry.curves import Curve, as_points
from jigcell.geometry.pose import Flags
from jigcell.perception.piece_model import PieceModel
from jigcell.perception.search_lines import MIN_CONTRAST, SearchLines, distance_from_mat, read_lines
from jigcell.vision.raster import sample

# These are assumed, and checked on simulated pictures by tests/manipulation.
_ROUNDS = ((1.0, (1.5, 0.6, 0.3)), (0.35, (0.3, 0.15)), (0.15, (0.12, 0.12)))
"""For each round: how far from its expected place a line's peak is sought, and the scales of the robust weights."""
_MIN_PEAK = 0.25  # A peak that is lower than this share of its line's highest is taken for noise.
_INLIER_MM = 0.2  # A line with a smaller residual agrees with the pose.
_SIZE_ERROR_MM = 0.03  # Light and focus change a piece's apparent radius by this much, however many lines agree.
_PRIOR_INLIERS = 8  # Counted in the guess's favour, so that a piece with tight, invisible seams is still seen.
_PRINT_WEIGHT = 2  # A line of print tells more about which piece this is than a line of the outline does.
_PRIOR_SD = np.array([1.0, 1.0, 0.06, 0.02, 0.05, 0.1])
"""For the fit's unknowns: x_mm, y_mm, the turn in radians, the scale, and the outward bias of edges and of seams."""
_FLAT_PRIOR_SD = _PRIOR_SD * [1, 1, 1, 0.05, 1, 1]
"""The same for a piece that lies at the expected height. A free scale would blur a half-seen piece's position."""


@dataclass(frozen=True)
class PoseEstimate:
    pose: Pose
    inlier_ratio: float
    """Of the lines that show anything, the share that agree with the pose."""
    coverage: float
    """The share of all lines that agree with it."""
    exposed_fraction: float
    """The share of the outline with bare table beside it."""
    rms_mm: float
    rise_mm: float
    """How much higher than expected the piece is, judged by its apparent size."""
    rise_sd_mm: float
    rise_scatter_mm: float
    """The part of that standard deviation which is due to noise, without what light and focus may add."""
    sd_mm: float
    """The standard deviation of the position."""

    @property
    def seen(self) -> bool:
        return self.inlier_ratio >= 0.65


def refine_pose(view: View, model: PieceModel, guess: Pose, height_mm: float) -> PoseEstimate:
    """The piece must be mostly in view and within about a millimetre of the guess."""
    pose, drop_mm = guess, view.calibration.lens.height_mm - height_mm
    for _ in range(3):
        lines = read_lines(view, model, pose, height_mm)
        free, fit, found = _fit(pose, lines, view.calibration.thickness_mm / drop_mm)
        pose = fit.pose
        x_mm, y_mm, angle = fit.unknowns[:3]
        if math.hypot(x_mm, y_mm) + abs(angle) * model.radius_mm < 0.4:
            break
    inliers = found & (np.abs(fit.residuals) < _INLIER_MM)
    # The print's own edges cross many of the lines, so on a printed piece only a seam that agrees says anything.
    telling = (
        lines.edge
        | lines.bare
        | lines.printed
        | (lines.seam & (inliers | model.is_plain | (model.print_lines is None)))
    )
    worth = np.where(lines.printed, _PRINT_WEIGHT, 1)
    expected = np.append(model.distinct, np.ones(len(worth) - len(model.ring), bool)) | inliers
    sd_x, sd_y = np.sqrt(np.diag(fit.covariance))[:2]
    shown, scale_sd = found & telling, math.sqrt(free.covariance[3, 3])
    return PoseEstimate(
        pose,
        inlier_ratio=float((worth @ inliers + _PRIOR_INLIERS) / (worth @ telling + _PRIOR_INLIERS)),
        coverage=float(worth @ inliers / max(worth @ expected, 1)),
        exposed_fraction=float(lines.beside_mat.sum() / len(model.ring)),
        rms_mm=float(np.sqrt(np.mean(np.minimum(fit.residuals[shown] ** 2, 0.1)))) if shown.any() else 0.0,
        rise_mm=float(free.unknowns[3] * drop_mm),
        rise_sd_mm=max(scale_sd, _SIZE_ERROR_MM / model.radius_mm) * drop_mm,
        rise_scatter_mm=scale_sd * drop_mm,
        sd_mm=math.hypot(sd_x, sd_y),
    )


def covered(view: View, model: PieceModel, points: Curve, height_mm: float) -> float:
    """The share of those points of the table that do not show the table's colour."""
    pixels = view.calibration.to_pixels(points, view.arm, height_mm)
    values = sample(view.image, as_points(pixels.reshape(1, -1)))
    return float(np.mean(distance_from_mat(values, model) > MIN_CONTRAST * model.contrast))


def _fit(pose: Pose, lines: SearchLines, riding_scale: float) -> tuple[icp.IcpStep, icp.IcpStep, Flags]:
    """One ICP step, by iteratively reweighted least squares with Geman-McClure weights of falling scale.

    Returns the fit with a free scale, the fit to take the pose from, and which lines have a peak.
    """
    rigid_and_scale = icp.jacobian(pose.turn * lines.points, pose.turn * lines.directions)[:, [0, 1, 2, 4]]
    columns = np.column_stack([rigid_and_scale, lines.edge, lines.seam])
    expected_mm = np.zeros(len(columns))
    for within_mm, outliers_mm in _ROUNDS:
        offsets_mm, height = lines.peaks(expected_mm, within_mm)
        found = (lines.edge | lines.seam | lines.printed) & (height > _MIN_PEAK)
        for outlier_mm in outliers_mm:
            weights = found * height / lines.sd_mm**2 / (1 + ((offsets_mm - expected_mm) / outlier_mm) ** 2) ** 2
            free = icp.step(pose, columns, offsets_mm, _PRIOR_SD**-2, weights)
            expected_mm = offsets_mm - free.residuals
    resolvable = riding_scale * np.abs(lines.points).max() > 3 * _SIZE_ERROR_MM
    rides = resolvable and abs(free.unknowns[3]) > max(riding_scale / 2, 3 * math.sqrt(free.covariance[3, 3]))
    return free, free if rides else icp.step(pose, columns, offsets_mm, _FLAT_PRIOR_SD**-2, weights), found
