"""Measures where a known piece lies, from the picture along short lines across its outline.

A line shows an edge against the table, a seam against another piece, or no piece at all.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jigcell.calibration import View
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_points
from jigcell.perception.piece_model import PieceModel
from jigcell.vision.raster import Floats, length, sample

Values = NDArray[np.float64]
Flags = NDArray[np.bool_]

REACH_MM = 1.2
"""How far to each side of the expected outline the lines run."""
FAINT = 0.35
"""Anything nearer the table's colour than this share of the piece's contrast counts as table."""
_EDGE_SD_MM, _SEAM_SD_MM = 0.04, 0.1
_ON_OUTLINE_MM = 0.2
_PRIOR_SD = np.array([1.0, 1.0, 0.06, 0.02, 0.05, 0.1])
"""Of the fit's unknowns: x_mm, y_mm, the turn in radians, the scale, and how far out edges and seams appear."""


@dataclass(frozen=True)
class PoseEstimate:
    pose: Pose
    support: float
    """Of the lines that show anything, the share that agree with the pose."""
    cover: float
    """The share of all lines that agree with it."""
    free: float
    """The share of the outline with bare table beside it."""
    rms_mm: float
    rise_mm: float
    """How much higher than expected the piece is, judged by its apparent size."""
    rise_sd_mm: float
    sd_mm: float
    """How well the lines fix the position."""

    @property
    def seen(self) -> bool:
        return self.support >= 0.65


@dataclass(frozen=True)
class _Readings:
    offsets_mm: Values
    """Where each line crosses the piece's edge, outwards from the expected outline."""
    edge: Flags
    seam: Flags
    bare: Flags


def refine_pose(view: View, shape: PieceModel, guess: Pose, height_mm: float) -> PoseEstimate:
    """The piece must be mostly in view and within about a millimetre of the guess."""
    pose = guess
    for _ in range(3):
        readings = _read(view, shape, pose, height_mm)
        unknowns, spread, residuals = _fit(shape, pose, readings)
        x_mm, y_mm, angle = unknowns[:3]
        pose = pose.moved(complex(x_mm, y_mm), math.degrees(angle))
        if math.hypot(x_mm, y_mm) + abs(angle) * shape.radius_mm < 0.3:
            break
    shown = readings.edge | readings.seam
    agree = shown & (np.abs(residuals) < _ON_OUTLINE_MM)
    lines = max(int(shape.distinct.sum()), 1)
    drop_mm = view.calibration.lens.height_mm - height_mm
    # A few lines' worth of trust in the guess lets a piece with tight, invisible seams count as seen.
    return PoseEstimate(
        pose,
        support=float((agree.sum() + 8) / ((shown | readings.bare).sum() + 8)),
        cover=float(agree.sum() / lines),
        free=float(readings.edge.sum() / lines),
        rms_mm=float(np.sqrt(np.mean(np.minimum(residuals[shown] ** 2, 0.1)))) if shown.any() else 0.0,
        rise_mm=float(unknowns[3] * drop_mm),
        rise_sd_mm=float(spread[3] * drop_mm),
        sd_mm=float(math.hypot(spread[0], spread[1])),
    )


def appearance(view: View, shape: PieceModel, pose: Pose, height_mm: float) -> PieceModel:
    """The shape, with the colours at and round its edge as it lies alone on the table."""
    profiles, _, _ = _profiles(view, shape, pose, height_mm)
    mat = np.atleast_1d(np.median(profiles[:, -1], axis=0))
    inner = length(profiles - mat.astype(np.float32))[:, :3].mean(axis=1)
    contrast = max(float(np.median(inner)), 1.0)
    low_contrast = np.flatnonzero(inner < 1.5 * FAINT * contrast)
    return PieceModel(shape.outline, shape.colours, tuple(mat.tolist()), contrast, tuple(low_contrast.tolist()))


def covered(view: View, shape: PieceModel, points: Curve, height_mm: float) -> float:
    """The share of those points of the table that show something other than its own colour."""
    pixels = view.calibration.to_pixels(points, view.arm, height_mm)
    values = sample(view.image, as_points(pixels.reshape(1, -1)))
    return float(np.mean(from_mat(values, shape) > FAINT * shape.contrast))


def from_mat(values: Floats, shape: PieceModel) -> Floats:
    return length(values - np.array(shape.mat, np.float32))


def _profiles(view: View, shape: PieceModel, pose: Pose, height_mm: float) -> tuple[Floats, Values, Flags]:
    """The picture along each line, from inside to outside; how far out each sample is; and which lines are in view."""
    ring, normals = pose(shape.ring), pose.turn * shape.normals
    at, beyond = view.calibration.to_pixels(np.stack([ring, ring + normals]), view.arm, height_mm)
    steps = min(max(math.ceil(REACH_MM * view.calibration.lens.px_per_mm), 7), 24)
    offsets_mm = np.linspace(-REACH_MM, REACH_MM, 2 * steps + 1)
    pixels = as_points(at[:, None] + (beyond - at)[:, None] * offsets_mm)
    ends = pixels[:, [0, -1]]
    return sample(view.image, pixels), offsets_mm, np.all((ends > 0) & (ends < view.image.shape[1::-1]), axis=(1, 2))


def _read(view: View, shape: PieceModel, pose: Pose, height_mm: float) -> _Readings:
    profiles, offsets_mm, in_view = _profiles(view, shape, pose, height_mm)
    usable = shape.distinct & in_view
    signal = from_mat(profiles, shape).astype(np.float64)
    inner, outer = signal[:, :3].mean(axis=1), signal[:, -3:].mean(axis=1)
    bare = usable & (inner < FAINT * shape.contrast)
    edge = usable & ~bare & (outer < 0.4 * inner)

    fall = np.maximum(-np.gradient(signal, axis=1), 0)
    edge_at, _ = _peak(np.maximum(fall - 0.25 * fall.max(axis=1, keepdims=True), 0), offsets_mm)
    dip = 1 - signal / np.maximum(np.minimum(inner, outer), 1)[:, None]
    seam_at, width_mm = _peak(np.maximum(dip - 0.05, 0), offsets_mm)
    seam = usable & ~bare & ~edge & (dip.max(axis=1) > 0.12)
    return _Readings(np.where(edge, edge_at, seam_at - width_mm / 2), edge, seam, bare)


def _peak(values: Values, offsets_mm: Values) -> tuple[Values, Values]:
    """The middle and the area of each row's highest hump."""
    humps = np.cumsum(values <= 0, axis=1)
    highest = values * (humps == np.take_along_axis(humps, values.argmax(axis=1)[:, None], axis=1))
    total = highest.sum(axis=1)
    return highest @ offsets_mm / np.maximum(total, 1e-9), total * (offsets_mm[1] - offsets_mm[0])


def _fit(shape: PieceModel, pose: Pose, readings: _Readings) -> tuple[Values, Values, Values]:
    """The unknowns, their standard deviations, and each line's residual."""
    normals, levers = pose.turn * shape.normals, shape.ring.conj() * shape.normals
    design = np.column_stack([normals.real, normals.imag, levers.imag, levers.real, readings.edge, readings.seam])
    trust = readings.edge / _EDGE_SD_MM**2 + readings.seam / _SEAM_SD_MM**2
    residuals = readings.offsets_mm
    for outlier_mm in (1.5, 0.6, 0.3, 0.15, 0.1, 0.1):
        weighted = design.T * (trust / (1 + (residuals / outlier_mm) ** 2) ** 2)
        covariance = np.linalg.inv(weighted @ design + np.diag(_PRIOR_SD**-2))
        unknowns = covariance @ weighted @ readings.offsets_mm
        residuals = readings.offsets_mm - design @ unknowns
    return unknowns, np.sqrt(np.diag(covariance)), residuals
