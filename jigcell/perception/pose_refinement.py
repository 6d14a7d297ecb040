"""Edge-based tracking: refines a known piece's pose from the picture along short search lines across its outline.

Each line shows an edge against the table, a seam against another piece, bare table, or nothing of use.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jigcell.calibration import View
from jigcell.geometry import Pose, icp
from jigcell.geometry.curves import Curve, as_points
from jigcell.geometry.pose import Flags
from jigcell.perception.piece_model import PieceModel
from jigcell.vision.raster import Float32Array, colour_norm, sample

Values = NDArray[np.float64]

# These are assumed, and checked on simulated pictures by tests/manipulation.
REACH_MM = 1.2  # How far to each side of the expected outline the search lines run.
MIN_CONTRAST = 0.35  # A colour nearer to the table's than this share of the piece's contrast counts as table.
_EDGE_SD_MM, _SEAM_SD_MM = 0.04, 0.1  # The error of one line's reading.
_INLIER_MM = 0.2  # A line with a smaller residual agrees with the pose.
_PRIOR_INLIERS = 8  # Counted in the guess's favour, so that a piece with tight, invisible seams is still seen.
_PRIOR_SD = np.array([1.0, 1.0, 0.06, 0.02, 0.05, 0.1])
"""For the fit's unknowns: x_mm, y_mm, the turn in radians, the scale, and the outward bias of edges and of seams."""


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
    sd_mm: float
    """The standard deviation of the position."""

    @property
    def seen(self) -> bool:
        return self.inlier_ratio >= 0.65


@dataclass(frozen=True)
class _Readings:
    offsets_mm: Values
    """Where each line crosses the piece's edge, outwards from the expected outline."""
    edge: Flags
    seam: Flags
    bare: Flags


def refine_pose(view: View, model: PieceModel, guess: Pose, height_mm: float) -> PoseEstimate:
    """The piece must be mostly in view and within about a millimetre of the guess."""
    pose = guess
    for _ in range(3):
        readings = _read(view, model, pose, height_mm)
        fit = _fit(model, pose, readings)
        pose = fit.pose
        x_mm, y_mm, angle, scale = fit.unknowns[:4]
        if math.hypot(x_mm, y_mm) + abs(angle) * model.radius_mm < 0.3:
            break
    shown = readings.edge | readings.seam
    inliers = shown & (np.abs(fit.residuals) < _INLIER_MM)
    lines = max(int(model.distinct.sum()), 1)
    drop_mm = view.calibration.lens.height_mm - height_mm
    sd_x, sd_y, _, sd_scale = np.sqrt(np.diag(fit.covariance))[:4]
    return PoseEstimate(
        pose,
        inlier_ratio=float((inliers.sum() + _PRIOR_INLIERS) / ((shown | readings.bare).sum() + _PRIOR_INLIERS)),
        coverage=float(inliers.sum() / lines),
        exposed_fraction=float(readings.edge.sum() / lines),
        rms_mm=float(np.sqrt(np.mean(np.minimum(fit.residuals[shown] ** 2, 0.1)))) if shown.any() else 0.0,
        rise_mm=float(scale * drop_mm),
        rise_sd_mm=float(sd_scale * drop_mm),
        sd_mm=math.hypot(sd_x, sd_y),
    )


def appearance(view: View, model: PieceModel, pose: Pose, height_mm: float) -> PieceModel:
    """The model, with the table's colour and its edge's contrast measured while the piece lies alone."""
    profiles, _, _ = _profiles(view, model, pose, height_mm)
    mat = np.atleast_1d(np.median(profiles[:, -1], axis=0))
    inner = colour_norm(profiles - mat.astype(np.float32))[:, :3].mean(axis=1)
    contrast = max(float(np.median(inner)), 1.0)
    low_contrast = np.flatnonzero(inner < 1.5 * MIN_CONTRAST * contrast)
    return PieceModel(model.outline, model.colours, tuple(mat.tolist()), contrast, tuple(low_contrast.tolist()))


def covered(view: View, model: PieceModel, points: Curve, height_mm: float) -> float:
    """The share of those points of the table that do not show the table's colour."""
    pixels = view.calibration.to_pixels(points, view.arm, height_mm)
    values = sample(view.image, as_points(pixels.reshape(1, -1)))
    return float(np.mean(distance_from_mat(values, model) > MIN_CONTRAST * model.contrast))


def distance_from_mat(values: Float32Array, model: PieceModel) -> Float32Array:
    return colour_norm(values - np.array(model.mat, np.float32))


def _profiles(view: View, model: PieceModel, pose: Pose, height_mm: float) -> tuple[Float32Array, Values, Flags]:
    """The picture along each line, from inside to outside; how far out each sample is; and which lines are in view."""
    ring, normals = pose(model.ring), pose.turn * model.normals
    at, beyond = view.calibration.to_pixels(np.stack([ring, ring + normals]), view.arm, height_mm)
    steps = min(max(math.ceil(REACH_MM * view.calibration.lens.px_per_mm), 7), 24)
    offsets_mm = np.linspace(-REACH_MM, REACH_MM, 2 * steps + 1)
    pixels = as_points(at[:, None] + (beyond - at)[:, None] * offsets_mm)
    ends = pixels[:, [0, -1]]
    return sample(view.image, pixels), offsets_mm, np.all((ends > 0) & (ends < view.image.shape[1::-1]), axis=(1, 2))


def _read(view: View, model: PieceModel, pose: Pose, height_mm: float) -> _Readings:
    profiles, offsets_mm, in_view = _profiles(view, model, pose, height_mm)
    usable = model.distinct & in_view
    signal = distance_from_mat(profiles, model).astype(np.float64)
    inner, outer = signal[:, :3].mean(axis=1), signal[:, -3:].mean(axis=1)
    bare = usable & (inner < MIN_CONTRAST * model.contrast)
    edge = usable & ~bare & (outer < 0.4 * inner)

    fall = np.maximum(-np.gradient(signal, axis=1), 0)
    edge_at, _ = _peak(np.maximum(fall - 0.25 * fall.max(axis=1, keepdims=True), 0), offsets_mm)
    dip = 1 - signal / np.maximum(np.minimum(inner, outer), 1)[:, None]
    seam_at, width_mm = _peak(np.maximum(dip - 0.05, 0), offsets_mm)
    seam = usable & ~bare & ~edge & (dip.max(axis=1) > 0.12)
    return _Readings(np.where(edge, edge_at, seam_at - width_mm / 2), edge, seam, bare)


def _peak(values: Values, offsets_mm: Values) -> tuple[Values, Values]:
    """The centroid and the area of each row's highest run of positive values."""
    humps = np.cumsum(values <= 0, axis=1)
    highest = values * (humps == np.take_along_axis(humps, values.argmax(axis=1)[:, None], axis=1))
    total = highest.sum(axis=1)
    return highest @ offsets_mm / np.maximum(total, 1e-9), total * (offsets_mm[1] - offsets_mm[0])


def _fit(model: PieceModel, pose: Pose, readings: _Readings) -> icp.IcpStep:
    """One ICP step, by iteratively reweighted least squares with Geman-McClure weights of falling scale."""
    rigid_and_scale = icp.jacobian(pose.turn * model.ring, pose.turn * model.normals)[:, [0, 1, 2, 4]]
    columns = np.column_stack([rigid_and_scale, readings.edge, readings.seam])
    precision = readings.edge / _EDGE_SD_MM**2 + readings.seam / _SEAM_SD_MM**2
    residuals: icp.Reals = readings.offsets_mm
    for outlier_mm in (1.5, 0.6, 0.3, 0.15, 0.1, 0.1):
        weights = precision / (1 + (residuals / outlier_mm) ** 2) ** 2
        fit = icp.step(pose, columns, readings.offsets_mm, _PRIOR_SD**-2, weights)
        residuals = fit.residuals
    return fit
