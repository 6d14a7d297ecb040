"""One least-squares fit of the whole calibration to all the evidence so far, with outliers left out."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from jigcell.calibration.errors import CalibrationRefused
from jigcell.calibration.evidence import Evidence
from jigcell.calibration.model import Calibration
from jigcell.calibration.points import Floats, Plane
from jigcell.calibration.residuals import Kind, Mask, Residuals
from jigcell.calibration.surface import LIKELY_MM, TERMS
from jigcell.config import Rig
from jigcell.config.calibration import RULER_MM

OUTLIER_SIGMAS = 4.5
MOST_OUTLIERS = 0.25
_ROUNDS = 4
_SCALE_LIMIT = 0.01
_SQUARENESS_LIMIT_DEG = 3.0
_LOOSE = "Check the belts, the camera's mount and the arm's acceleration, and that the target is taped flat."
_SLIPS = "Check the vacuum, the cup and the belts, and that the test piece is flat."
_LIMITS = {
    Kind.CORNER: (0.6, "The target's corners miss the lens's model", "Lay the target flat on the table, uncreased."),
    Kind.SHEET: (0.3, "The pictures of the target miss the arm's moves", _LOOSE),
    Kind.PARALLAX: (0.4, "Two looks at the test piece disagree", _LOOSE),
    Kind.CARRY: (0.4, "The test piece misses the arm's moves", _SLIPS),
    Kind.CARRY_ANGLE: (1.5, "The test piece misses the nozzle's turns", _SLIPS),
}
"""The scatter beyond which a fit is refused, what to call it, and the remedy."""


def fit(rig: Rig, start: Calibration, evidence: Evidence) -> Calibration:
    """`start` must have the camera's orientation and the nozzle's direction roughly right."""
    residuals = Residuals(evidence, start, rig.calibrating.ruler_mm / RULER_MM)
    likely, doubt = _prior(rig, start, evidence)
    free = doubt > 0
    kept: dict[Kind, Mask] = {}
    sigmas = {kind: kind.floor for kind in Kind}

    def unpack(steps: Floats) -> Calibration:
        values = likely.copy()
        values[free] += steps * doubt[free]
        return _with_values(start, values)

    def weighted(steps: Floats) -> Floats:
        misses = residuals(unpack(steps), kept)
        joined = np.concatenate([miss * kept.get(kind, 1.0) / sigmas[kind] for kind, miss in misses.items()])
        return np.concatenate([joined.real, joined.imag, steps])

    steps = (_values(start) - likely)[free] / doubt[free]
    for _ in range(_ROUNDS):
        steps = least_squares(weighted, steps, method="lm", ftol=1e-4, max_nfev=12 * len(steps)).x
        misses, before = residuals(unpack(steps), kept), (dict(kept), dict(sigmas))
        for kind, miss in misses.items():
            sigmas[kind] = max(kind.floor, scatter(miss))
            kept[kind] = np.abs(miss) < OUTLIER_SIGMAS * sigmas[kind]
        if all(np.all(kept[k] == before[0].get(k, True)) and sigmas[k] < 1.5 * before[1][k] for k in misses):
            break
    calibration = unpack(steps)
    _judge_misses(misses, kept)
    _judge_axes(calibration, rig)
    return calibration


def scatter(misses: Plane | Floats) -> float:
    """The standard deviation in each direction, from the median, which outliers do not move."""
    return float(np.median(np.abs(misses))) / (1.177 if np.imag(misses).any() else 0.674)


def _values(c: Calibration) -> Floats:
    lens = c.lens
    optics = [lens.px_per_mm, lens.height_mm, *lens.centre_px, lens.roll_deg, *lens.tilt_deg, *lens.radial]
    arm = [*c.camera_mm, *c.axis_scale, c.squareness_deg, c.turn_scale]
    return np.array([*optics, *arm, c.thickness_mm, *c.surface.terms_mm])


def _with_values(c: Calibration, values: Floats) -> Calibration:
    scale, height, u, v, roll, tilt_x, tilt_y, k1, k2, x, y, along_x, along_y, skew, turn, thickness, *terms = (
        values.tolist()
    )
    lens = replace(c.lens, px_per_mm=scale, height_mm=height, centre_px=(u, v), roll_deg=roll)
    return replace(
        c,
        lens=replace(lens, tilt_deg=(tilt_x, tilt_y), radial=(k1, k2)),
        camera_mm=(x, y),
        axis_scale=(along_x, along_y),
        squareness_deg=skew,
        turn_scale=turn,
        thickness_mm=thickness,
        surface=replace(c.surface, terms_mm=tuple(terms)),
    )


def _prior(rig: Rig, start: Calibration, evidence: Evidence) -> tuple[Floats, Floats]:
    """What each value is likely to be, and by how much that may be out: 0 for a value that is not to be fitted."""
    drawn, probed = Calibration.nominal(rig), evidence.probed
    lens = replace(drawn.lens, px_per_mm=start.lens.px_per_mm, roll_deg=start.lens.roll_deg)
    likely = replace(start, lens=lens, axis_scale=drawn.axis_scale, squareness_deg=0.0)
    if not probed:
        likely = replace(likely, thickness_mm=drawn.thickness_mm, surface=drawn.surface)
    moved, carried, off_centre_px = (
        bool(evidence.axes or evidence.rests),
        bool(evidence.rests),
        abs(lens.middle_px) / 20,
    )
    optics = [lens.px_per_mm, lens.height_mm / 20, off_centre_px, off_centre_px, 20 * moved, 5, 5, 0.5, 0.5]
    arm = [100 * carried, 100 * carried, 0.1 * moved, 0.1 * moved, 5 * moved, carried]
    heights = np.zeros(1 + len(TERMS)) if probed else [carried, *LIKELY_MM]
    return _values(likely), np.array([*optics, *arm, *heights], np.float64)


def _judge_misses(misses: dict[Kind, Plane], kept: dict[Kind, Mask]) -> None:
    for kind, (limit, what, remedy) in _LIMITS.items():
        if kind in misses and (typical := scatter(misses[kind])) > limit:
            raise CalibrationRefused(f"{what} by {typical:.2f} {kind.unit}, and the limit is {limit}. {remedy}")
        if kind in misses and (share := 1 - kept[kind].mean()) > MOST_OUTLIERS:
            raise CalibrationRefused(f"{what} in {share:.0%} of the measurements. {remedy}")


def _judge_axes(calibration: Calibration, rig: Rig) -> None:
    x, y = calibration.axis_scale
    if max(abs(x - 1), abs(y - 1)) > _SCALE_LIMIT:
        ruler_mm = rig.calibrating.ruler_mm / ((x + y) / 2)
        cause = (
            f"If the arm is right, the printed ruler is {ruler_mm:.1f} mm long: print again at 100%, or set "
            "calibrating.ruler_mm to what it measures. Otherwise correct"
            if abs(x - y) < _SCALE_LIMIT / 2
            else "Correct"
        )
        raise CalibrationRefused(
            f"By the target, 100 mm of the arm is {100 * x:.1f} mm in x and {100 * y:.1f} mm in y. "
            f"{cause} the firmware's steps per millimetre."
        )
    if abs(calibration.squareness_deg) > _SQUARENESS_LIMIT_DEG:
        raise CalibrationRefused(
            f"The arm's axes are {abs(calibration.squareness_deg):.1f} degrees out of square. Square them."
        )
