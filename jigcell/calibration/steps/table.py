"""The steps `fiducials` and `table`: the references that each homing is checked against, and the height map."""

import math
from dataclasses import replace

import numpy as np

from jigcell.calibration.boards import FIDUCIAL, HEAD_MARK
from jigcell.calibration.evidence import CalibrationRefused, ManualTouch
from jigcell.calibration.fitting import MAX_OUTLIER_SHARE, OUTLIER_SIGMAS, robust_sigma
from jigcell.calibration.model import TERM_PRIOR_SD_MM, Floats, References, Sticker, Surface, Touch, pair, table_point
from jigcell.calibration.positioner import has_switch, probe_table
from jigcell.calibration.session import CalibrationSession, spread_points
from jigcell.calibration.station import find_sticker, measure_shift, measure_z_shift
from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask
from jigcell.geometry.curves import Curve

# These are assumed, and checked on the simulated rigs of benchmarks/calibrating.py.
_MAX_UNEVEN_MM = 2.0  # How far from `table.z_mm` the table may be.
_MAX_HIGH_MM = _MAX_UNEVEN_MM + 1.0  # The same, with room for the error of one homing.
_MAX_OFF_CENTRE_MM = 5.0  # A touch further than this from its fiducial's middle is made again.
_RETURNS = 6  # Arrivals at one place, to measure repeatability.
_MIN_HOMINGS, _MAX_HOMINGS = 5, 14  # To measure the homing's scatter.
_PRECISE_HOMING_MM = 0.04  # With less scatter than this, the minimum is enough.
_TOUCHES = 48  # For the height map.
_TOUCH_SD_MM = 0.025  # The lowest standard deviation that the fit assumes for a touch.
_MAX_ROUGHNESS_SHARE = 0.05  # Of a piece's thickness: half of the margin within which a piece counts as seated.
_OUT_OF_REACH = "The nozzle reaches no fiducial. Move one into its reach, in table.fiducials_mm too."


def measure_fiducials(session: CalibrationSession) -> None:
    """Find and touch each fiducial, then measure how much arriving and homing scatter."""
    station = session.station
    station.positioner.home()
    home = station.positioner.position
    points = sorted((complex(*at) for at in session.rig.table.fiducials_mm), key=lambda at: abs(at - home))
    fiducials = tuple(_find_fiducial(session, point) for point in session.each("Finding fiducials", points))
    _require_touch(session, fiducials)
    references = References(fiducials, _find_head_mark(session) if session.calibration.mount == "fixed" else None)
    returns = [measure_shift(station, references) for _ in session.each("Measuring repeatability", range(_RETURNS))]
    shifts, z_shifts = [complex(np.mean(returns))], [0.0]
    touch = next((sticker.touch for sticker in fiducials if sticker.touch), None)
    for _ in session.each("Measuring homing", range(1, _MAX_HOMINGS)):
        station.positioner.home()
        shifts.append(measure_shift(station, references))
        z_shifts.append(measure_z_shift(station, touch) if touch else 0.0)
        if len(shifts) >= _MIN_HOMINGS and _scatter(shifts) < _PRECISE_HOMING_MM:
            break
    references = replace(
        references,
        usual_shift_mm=pair(complex(np.mean(shifts))),
        scatter_mm=_scatter(shifts),
        usual_z_shift_mm=float(np.mean(z_shifts)),
        homings=len(shifts),
        repeatability_mm=_scatter(returns),
    )
    session.calibration = replace(session.calibration, references=references)
    station.home()


def _scatter(shifts: list[complex]) -> float:
    return float(np.std(shifts, ddof=1)) / math.sqrt(2)


def _find_fiducial(session: CalibrationSession, point: complex) -> Sticker:
    sticker = find_sticker(session.station.look(table_point(point)), FIDUCIAL, point)
    if sticker is None:
        raise CalibrationRefused(
            f"The camera sees no fiducial at x {point.real:.0f}, y {point.imag:.0f}. Stick one there, wholly in view, "
            "or correct table.fiducials_mm and camera.centre_mm in the rig file."
        )
    return _touched(session, sticker)


def centre_touches(session: CalibrationSession) -> None:
    """Touch again each fiducial that was touched off centre because the camera's offset was not yet measured."""
    if references := session.calibration.references:
        fiducials = tuple(
            _touched(session, each)
            if each.touch and abs(complex(*each.touch.arm_mm) - _arm_over(session, each)) > _MAX_OFF_CENTRE_MM
            else each
            for each in references.fiducials
        )
        _require_touch(session, fiducials)
        session.calibration = replace(session.calibration, references=replace(references, fiducials=fiducials))


def _require_touch(session: CalibrationSession, fiducials: tuple[Sticker, ...]) -> None:
    """A switch judges seating by height, so each homing's error in z must be measurable on a fiducial."""
    if has_switch(session.rig) and not any(sticker.touch for sticker in fiducials):
        raise CalibrationRefused(_OUT_OF_REACH)


def _arm_over(session: CalibrationSession, sticker: Sticker) -> complex:
    return session.calibration.table_to_arm(complex(session.calibration.sticker_on_table(sticker).mean()))


def _touched(session: CalibrationSession, sticker: Sticker) -> Sticker:
    positioner, arm, touch = session.station.positioner, _arm_over(session, sticker), None
    # The margin keeps it within reach after any other homing.
    if positioner.reaches(arm, 2.0):
        positioner.approach(arm)
        if (z_mm := probe_table(session.rig, session.station.arm, session.rig.table.z_mm, _MAX_UNEVEN_MM)) is not None:
            _require_table_near_rig_file(session.rig, z_mm)
            touch = Touch(pair(arm), z_mm - positioner.z_shift_mm)
    return replace(sticker, touch=touch)


def _require_table_near_rig_file(rig: Rig, z_mm: float) -> None:
    """The safe height and the workspace were chosen from `table.z_mm`, so a wrong value makes them unsafe."""
    high_mm = z_mm - rig.table.z_mm
    if high_mm > _MAX_HIGH_MM:
        raise CalibrationRefused(
            f"The nozzle met the table at z {z_mm:.1f}, which is {high_mm:.1f} mm above table.z_mm. Take away anything "
            f"that lies there, or set table.z_mm to {z_mm:.1f} and arm.safe_z_mm about 12 mm above that."
        )


def _find_head_mark(session: CalibrationSession) -> Sticker:
    """Look with the mark straight under the lens, where its unknown height causes no parallax."""
    under_lens = complex(*session.calibration.camera_mm)
    view = session.station.look_from(session.station.nearest(under_lens, 5.0))
    if mark := find_sticker(view, HEAD_MARK, view.arm, (45, 150)):
        return mark
    raise CalibrationRefused("The camera does not see the head mark. Stick it on top of the head, above the nozzle.")


def measure_table(session: CalibrationSession) -> None:
    if not has_switch(session.rig):
        _heights_from_fiducials(session)
        return
    station, heights = session.station, []
    points = spread_points(station, _TOUCHES, session.rig.nozzle.cup_diameter_mm)
    for point in session.each("Probing the table", points):
        station.positioner.approach(session.calibration.table_to_arm(point))
        heights.append(probe_table(session.rig, station.arm, session.calibration.datum_z_mm, _MAX_UNEVEN_MM))
    rises = np.array(heights, np.float64) - station.positioner.z_shift_mm - session.calibration.datum_z_mm
    limit_mm = _MAX_ROUGHNESS_SHARE * session.rig.pieces.thickness_mm
    surface = fit_surface(session.calibration.surface, np.array(points), rises, limit_mm)
    session.calibration = replace(session.calibration, surface=surface)
    session.refit(replace(session.evidence, probed=True, touches=(), jogs=()))


def fit_surface(surface: Surface, points: Curve, rises_mm: Floats, limit_mm: float) -> Surface:
    """Fit the height map robustly, so that a touch on a crumb or a stray piece is left out."""
    basis = surface.basis(points)
    weights: Floats = np.ones(len(points))

    def solve() -> tuple[Floats, Floats]:
        rows = np.vstack([basis * weights[:, None], np.diag(_TOUCH_SD_MM / TERM_PRIOR_SD_MM)])
        terms = np.linalg.lstsq(rows, np.append(rises_mm * weights, np.zeros(len(TERM_PRIOR_SD_MM))))[0]
        return np.asarray(terms, np.float64), rises_mm - basis @ terms

    # Least absolute deviations first, by IRLS, because a plain fit bends to meet an outlier near the table's edge.
    for _ in range(30):
        weights = np.sqrt(_TOUCH_SD_MM / np.maximum(np.abs(solve()[1]), _TOUCH_SD_MM))
    residuals = solve()[1]
    weights = (np.abs(residuals) < OUTLIER_SIGMAS * max(robust_sigma(residuals), _TOUCH_SD_MM)).astype(np.float64)
    terms, residuals = solve()
    rough_mm = float(np.sqrt(np.sum((weights * residuals) ** 2) / max(weights.sum() - len(terms), 1)))
    if rough_mm > limit_mm or weights.mean() < 1 - MAX_OUTLIER_SHARE:
        raise CalibrationRefused(
            f"The table's heights miss a smooth surface by {np.std(residuals):.2f} mm, too much to tell a seated "
            "piece. Clear the table, use a flat and firm mat, and check the contact switch."
        )
    return replace(surface, terms_mm=tuple(terms.tolist()))


def _heights_from_fiducials(session: CalibrationSession) -> None:
    """Without a switch only the fiducials' heights are measured. The test piece's parallax later gives the rest."""
    references = session.calibration.references
    fiducials = references.fiducials if references else ()
    untouched = [sticker for sticker in fiducials if not sticker.touch]
    jogs = tuple(jog for sticker in untouched if (jog := _jog_to(session, sticker)))
    touches = (*(sticker.touch for sticker in fiducials if sticker.touch), *(jog.touch for jog in jogs))
    if not touches:
        raise CalibrationRefused(_OUT_OF_REACH)
    session.refit(replace(session.evidence, probed=False, touches=touches, jogs=jogs))


def _jog_to(session: CalibrationSession, fiducial: Sticker) -> ManualTouch | None:
    station = session.station
    arm = station.arm_for(table_point(complex(session.calibration.sticker_on_table(fiducial).mean())), 0.0)
    if not station.positioner.reaches(arm, 5.0):
        return None
    z_mm = session.rig.arm.safe_z_mm  # Nothing senses the table, so the operator leads the whole way down.
    floor_mm = max(session.rig.table.z_mm - _MAX_UNEVEN_MM, session.rig.arm.workspace.z_mm[0])
    station.positioner.approach(arm)
    while nudge := session.ask(OperatorTask.JOG, arm).nudge_mm:
        goal, goal_z_mm = arm + complex(*nudge[:2]), z_mm + nudge[2]
        if not (station.positioner.reaches(goal) and floor_mm <= goal_z_mm <= session.rig.arm.safe_z_mm):
            session.ask(OperatorTask.JOG_REFUSED)
            continue
        if goal != arm:
            station.positioner.approach(goal)
        arm, z_mm = goal, goal_z_mm
        station.arm.jog_z(z_mm)
    station.arm.rise()
    _require_table_near_rig_file(session.rig, z_mm)
    return ManualTouch(Touch(pair(arm), z_mm - station.positioner.z_shift_mm), station.arm.pose.turn_deg, fiducial)
