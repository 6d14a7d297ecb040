"""Bundle adjustment: one nonlinear least-squares fit of the whole calibration to all the evidence, less outliers."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum
from itertools import pairwise

import numpy as np
from scipy.optimize import least_squares

from jigcell.calibration.evidence import CalibrationRefused, Evidence, TargetObservation
from jigcell.calibration.model import TERM_PRIOR_SD_MM, TERMS, Calibration, Floats
from jigcell.config import Rig
from jigcell.config.calibration import RULER_MM
from jigcell.geometry.curves import Curve, as_curve
from jigcell.geometry.pose import Flags, affine_fit, group_means, rigid_fits

# All limits, noise floors and priors here are assumed, and checked on the simulated rigs of benchmarks/calibrating.py.
OUTLIER_SIGMAS = 4.5  # A residual beyond this many standard deviations is left out.
MAX_OUTLIER_SHARE = 0.25
_MAX_OUTLIER_ROUNDS = 4
_MAX_SCALE_ERROR = 0.01
_MAX_SQUARENESS_DEG = 3.0


class Residual(Enum):
    """Each kind of residual, with its unit and the lowest standard deviation that the fit assumes for it."""

    CORNER = "pixels", 0.15  # A corner of the target, against the other corners in the same picture.
    TARGET = "mm", 0.015  # The whole target, against where the other pictures put it.
    TARGET_ANGLE = "degrees", 0.02
    PARALLAX = "mm", 0.02  # The test piece, between two pictures from opposite sides.
    CARRY = "mm", 0.025  # The test piece, against where the arm's move should have put it.
    CARRY_ANGLE = "degrees", 0.05
    TOUCH = "mm", 0.08  # The height map, against where the cup met the table.

    def __init__(self, unit: str, min_sigma: float) -> None:
        self.unit, self.min_sigma = unit, min_sigma


_FLATTEN = "Lay the target flat on the table, uncreased."
_LOOSE = "Check the belts, the camera's mount and the arm's acceleration, and that the target is taped flat."
_SLIPS = "Check the vacuum, the cup and the belts, and that the test piece is flat."
_LIMITS = {
    Residual.CORNER: (0.6, "The target's corners miss the lens's model", _FLATTEN),
    Residual.TARGET: (0.3, "The pictures of the target miss the arm's moves", _LOOSE),
    Residual.PARALLAX: (0.4, "Two looks at the test piece disagree", _LOOSE),
    Residual.CARRY: (0.4, "The test piece misses the arm's moves", _SLIPS),
    Residual.CARRY_ANGLE: (1.5, "The test piece misses the nozzle's turns", _SLIPS),
}
"""The standard deviation beyond which a fit is refused, the message's subject, and the remedy."""


def fit(rig: Rig, start: Calibration, evidence: Evidence) -> Calibration:
    """Refine `start`, which must have the camera's orientation and the nozzle's direction roughly right."""
    measure = _ResidualFunction(evidence, start, rig.calibrating.ruler_mm / RULER_MM)
    prior_mean, prior_sd = _prior(rig, start, evidence)
    free = prior_sd > 0
    inliers: dict[Residual, Flags] = {}
    sigmas = {kind: kind.min_sigma for kind in Residual}

    def unpack(scores: Floats) -> Calibration:
        """The unknowns are z-scores: each parameter's distance from its prior mean, in standard deviations."""
        values = prior_mean.copy()
        values[free] += scores * prior_sd[free]
        return _with_parameters(start, values.tolist())

    def weighted(scores: Floats) -> Floats:
        residuals = measure(unpack(scores), inliers)
        joined = np.concatenate([each * inliers.get(kind, 1.0) / sigmas[kind] for kind, each in residuals.items()])
        return np.concatenate([joined.real, joined.imag, scores])

    scores = (_parameters(start) - prior_mean)[free] / prior_sd[free]
    for _ in range(_MAX_OUTLIER_ROUNDS):
        scores = least_squares(weighted, scores, method="lm", ftol=1e-4, max_nfev=12 * len(scores)).x
        residuals, settled = measure(unpack(scores), inliers), True
        for kind, each in residuals.items():
            sigma = max(kind.min_sigma, robust_sigma(each))
            kept = np.abs(each) < OUTLIER_SIGMAS * sigma
            settled &= bool(np.all(kept == inliers.get(kind, True))) and sigma < 1.5 * sigmas[kind]
            sigmas[kind], inliers[kind] = sigma, kept
        if settled:
            break
    calibration = unpack(scores)
    _check_residuals(residuals, inliers)
    _check_axes(calibration, rig)
    return calibration


def robust_sigma(residuals: Curve | Floats) -> float:
    """The standard deviation in each axis, from the median size: 1.177 sigma in two dimensions, 0.674 in one."""
    return float(np.median(np.abs(residuals))) / (1.177 if np.imag(residuals).any() else 0.674)


class _ResidualFunction:
    """The poses of the target and the test piece are not unknowns of the fit: each is solved in closed form."""

    def __init__(self, evidence: Evidence, start: Calibration, print_scale: float) -> None:
        self._evidence = evidence
        self._px_per_mm = start.lens.px_per_mm  # Not the fitted scale, or the fit would shrink that to lower the cost.
        # One entry for each corner in each picture of the target.
        pictures = (*evidence.lens, *evidence.axes)
        self._picture = np.repeat(np.arange(len(pictures)), [len(each.pixels) for each in pictures])
        self._places = print_scale * np.concatenate([_places_on_table(each, start) for each in pictures])
        self._pixels = np.concatenate([as_curve(each.pixels) for each in pictures])
        self._arms = as_curve([each.arm_mm for each in pictures])[self._picture]
        # One entry for each picture of the test piece.
        seen = [each for placement in evidence.rests for each in placement.sightings]
        self._placement = np.repeat(np.arange(len(evidence.rests)), [len(each.sightings) for each in evidence.rests])
        self._seen_from = as_curve([each.arm_mm for each in seen])
        self._seen_px = np.array([as_curve([s.centre_px for s in seen]), as_curve([s.tip_px for s in seen])])
        # One entry for each placement.
        self._released_at = as_curve([each.arm_mm for each in evidence.rests])
        self._turns = np.radians([each.turn_deg for each in evidence.rests])
        # One entry for each move between two placements.
        self._picked_at = as_curve([after.picked_mm or before.arm_mm for before, after in pairwise(evidence.rests)])

    def __call__(self, calibration: Calibration, inliers: Mapping[Residual, Flags]) -> dict[Residual, Curve]:
        residuals = self._of_target(calibration, inliers)
        if self._evidence.rests:
            residuals |= self._of_piece(calibration)
        if touches := self._evidence.touches:
            rises = calibration.surface.rise_mm(calibration.arm_to_table(as_curve([each.arm_mm for each in touches])))
            residuals[Residual.TOUCH] = calibration.datum_z_mm + rises - np.array([each.z_mm for each in touches]) + 0j
        return residuals

    def _of_target(self, calibration: Calibration, inliers: Mapping[Residual, Flags]) -> dict[Residual, Curve]:
        points, picture = calibration.to_table(self._pixels, self._arms, 0.0), self._picture
        on_paper, on_table, turns = rigid_fits(self._places, points, picture, inliers.get(Residual.CORNER))
        fitted = on_table[picture] + turns[picture] * (self._places - on_paper[picture])
        residuals = {Residual.CORNER: (points - fitted) * self._px_per_mm}
        if self._evidence.axes:
            # The target lay still for these pictures, so one pose must explain them all.
            on_paper, on_table, turns = (part[len(self._evidence.lens) :] for part in (on_paper, on_table, turns))
            one_group = np.zeros(len(turns), int)
            middle, centre, turn = rigid_fits(on_paper, on_table, one_group, inliers.get(Residual.TARGET))
            residuals[Residual.TARGET] = on_table - centre - turn * (on_paper - middle)
            residuals[Residual.TARGET_ANGLE] = np.angle(turns / turn, deg=True).astype(np.complex128)
        return residuals

    def _of_piece(self, calibration: Calibration) -> dict[Residual, Curve]:
        centres, tips = calibration.to_table(self._seen_px, self._seen_from, calibration.thickness_mm)
        centre, heading = group_means(centres, self._placement), group_means(tips - centres, self._placement)
        nozzle = np.exp(1j * calibration.turn_scale * self._turns)
        # In the nozzle's frame, the piece has the same pose before and after each move.
        grip, twist = (centre - calibration.arm_to_table(self._released_at)) / nozzle, heading / nozzle
        picked = (centre[:-1] - calibration.arm_to_table(self._picked_at)) / nozzle[:-1]
        residuals = {Residual.CARRY: grip[1:] - picked}
        residuals[Residual.CARRY_ANGLE] = np.angle(twist[1:] / twist[:-1], deg=True).astype(np.complex128)
        if (same_placement := np.diff(self._placement) == 0).any():
            residuals[Residual.PARALLAX] = np.diff(centres)[same_placement]
        return residuals


def _places_on_table(picture: TargetObservation, calibration: Calibration) -> Curve:
    """The corners' places on the paper, mirrored if need be: the page has y down, and the arm may be of either hand."""
    places = as_curve(picture.places_mm)
    _, right, down = affine_fit(places, calibration.lens.unproject(as_curve(picture.pixels)))
    return places if (down / right).imag > 0 else places.conj()


def _parameters(c: Calibration) -> Floats:
    lens = c.lens
    optics = [lens.px_per_mm, lens.height_mm, *lens.centre_px, lens.roll_deg, *lens.tilt_deg, *lens.radial]
    arm = [*c.camera_mm, *c.axis_scale, c.squareness_deg, c.turn_scale]
    return np.array([*optics, *arm, c.thickness_mm, *c.surface.terms_mm])


def _with_parameters(c: Calibration, values: list[float]) -> Calibration:
    """The inverse of `_parameters`."""
    scale, height, u, v, roll, tilt_x, tilt_y, k1, k2 = values[:9]
    x, y, scale_x, scale_y, squareness, turn_scale, thickness, *terms = values[9:]
    lens = replace(c.lens, px_per_mm=scale, height_mm=height, centre_px=(u, v), roll_deg=roll)
    return replace(
        c,
        lens=replace(lens, tilt_deg=(tilt_x, tilt_y), radial=(k1, k2)),
        camera_mm=(x, y),
        axis_scale=(scale_x, scale_y),
        squareness_deg=squareness,
        turn_scale=turn_scale,
        thickness_mm=thickness,
        surface=replace(c.surface, terms_mm=tuple(terms)),
    )


def _prior(rig: Rig, start: Calibration, evidence: Evidence) -> tuple[Floats, Floats]:
    """Each parameter's mean and standard deviation. The latter is 0 for one that the evidence cannot yet show."""
    nominal = Calibration.nominal(rig)
    lens = replace(nominal.lens, px_per_mm=start.lens.px_per_mm, roll_deg=start.lens.roll_deg)
    mean = replace(start, lens=lens, axis_scale=nominal.axis_scale, squareness_deg=0.0)
    if not evidence.probed:
        mean = replace(mean, thickness_mm=nominal.thickness_mm, surface=nominal.surface)
    moved, carried = bool(evidence.axes or evidence.rests), bool(evidence.rests)
    centre_sd_px = abs(lens.middle_px) / 20
    # Only touched heights show the lens's. Left free without them, it would mimic distortion that the model lacks.
    height_sd_mm = lens.height_mm / 20 * evidence.probed
    optics = [lens.px_per_mm, height_sd_mm, centre_sd_px, centre_sd_px, 20 * moved, 5, 5, 0.5, 0.5]
    arm = [100 * carried, 100 * carried, 0.1 * moved, 0.1 * moved, 5 * moved, carried]
    heights = np.zeros(1 + len(TERMS)) if evidence.probed else [carried, *TERM_PRIOR_SD_MM]
    return _parameters(mean), np.array([*optics, *arm, *heights], np.float64)


def _check_residuals(residuals: dict[Residual, Curve], inliers: dict[Residual, Flags]) -> None:
    for kind, (limit, what, remedy) in _LIMITS.items():
        if kind in residuals and (sigma := robust_sigma(residuals[kind])) > limit:
            raise CalibrationRefused(f"{what} by {sigma:.2f} {kind.unit}, and the limit is {limit}. {remedy}")
        if kind in residuals and (share := 1 - inliers[kind].mean()) > MAX_OUTLIER_SHARE:
            raise CalibrationRefused(f"{what} in {share:.0%} of the measurements. {remedy}")


def _check_axes(calibration: Calibration, rig: Rig) -> None:
    x, y = calibration.axis_scale
    if max(abs(x - 1), abs(y - 1)) > _MAX_SCALE_ERROR:
        ruler_mm = rig.calibrating.ruler_mm / ((x + y) / 2)
        cause = (
            f"If the arm is right, the printed ruler is {ruler_mm:.1f} mm long: print again at 100%, or set "
            "calibrating.ruler_mm to what it measures. Otherwise correct"
            if abs(x - y) < _MAX_SCALE_ERROR / 2
            else "Correct"
        )
        raise CalibrationRefused(
            f"By the target, 100 mm of the arm is {100 * x:.1f} mm in x and {100 * y:.1f} mm in y. "
            f"{cause} the firmware's steps per millimetre."
        )
    if abs(calibration.squareness_deg) > _MAX_SQUARENESS_DEG:
        raise CalibrationRefused(
            f"The arm's axes are {abs(calibration.squareness_deg):.1f} degrees out of square. Square them."
        )
