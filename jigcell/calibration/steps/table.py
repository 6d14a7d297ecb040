"""The table's height map: probed with the contact switch, or else begun from the fiducials."""

from dataclasses import replace

import numpy as np

from jigcell.calibration.errors import CalibrationRefused
from jigcell.calibration.evidence import Jog
from jigcell.calibration.fitting import MOST_OUTLIERS, OUTLIER_SIGMAS, scatter
from jigcell.calibration.model import Sticker, Touch
from jigcell.calibration.points import Floats, Plane, pair, table_point
from jigcell.calibration.probing import feel_table, has_switch
from jigcell.calibration.session import CalibrationSession
from jigcell.calibration.spots import spread_spots
from jigcell.calibration.steps.fiducials import OUT_OF_REACH, UNEVEN_MM, require_table_near_rig_file
from jigcell.calibration.surface import LIKELY_MM, Surface
from jigcell.config.calibration import OperatorTask

_TOUCHES = 48
_SWITCH_MM = 0.025
"""The least scatter that is believed of a touch."""
_ROUGH_SHARE = 0.05
"""Of a piece's thickness. The cell takes twice this for the limit of seated."""


def measure_table(session: CalibrationSession) -> None:
    if not has_switch(session.rig):
        _from_fiducials(session)
        return
    station, heights = session.station, []
    spots = spread_spots(station, _TOUCHES, session.rig.nozzle.cup_diameter_mm)
    for spot in session.each("Probing the table", spots):
        station.positioner.approach(session.calibration.table_to_arm(spot))
        heights.append(feel_table(session.rig, station.arm, session.calibration.datum_z_mm, UNEVEN_MM))
    rises = np.array(heights, np.float64) - station.positioner.z_shift_mm - session.calibration.datum_z_mm
    limit_mm = _ROUGH_SHARE * session.rig.pieces.thickness_mm
    surface = fit_surface(session.calibration.surface, np.array(spots), rises, limit_mm)
    session.calibration = replace(session.calibration, surface=surface)
    session.refit(replace(session.evidence, probed=True, touches=(), jogs=()))


def fit_surface(surface: Surface, spots: Plane, rises_mm: Floats, limit_mm: float) -> Surface:
    """A touch on a crumb or a stray piece is left out."""
    basis = surface.basis(spots)
    weights: Floats = np.ones(len(spots))

    def solve() -> tuple[Floats, Floats]:
        rows = np.vstack([basis * weights[:, None], np.diag(_SWITCH_MM / LIKELY_MM)])
        terms = np.linalg.lstsq(rows, np.append(rises_mm * weights, np.zeros(len(LIKELY_MM))))[0]
        return np.asarray(terms, np.float64), rises_mm - basis @ terms

    # Least absolute misses first, because a plain fit bends to meet an outlier near the table's edge.
    for _ in range(30):
        weights = np.sqrt(_SWITCH_MM / np.maximum(np.abs(solve()[1]), _SWITCH_MM))
    misses = solve()[1]
    weights = (np.abs(misses) < OUTLIER_SIGMAS * max(scatter(misses), _SWITCH_MM)).astype(np.float64)
    terms, misses = solve()
    rough_mm = float(np.sqrt(np.sum((weights * misses) ** 2) / max(weights.sum() - len(terms), 1)))
    if rough_mm > limit_mm or weights.mean() < 1 - MOST_OUTLIERS:
        raise CalibrationRefused(
            f"The table's heights miss a smooth surface by {np.std(misses):.2f} mm, too much to tell a seated piece. "
            "Clear the table, use a flat and firm mat, and check the contact switch."
        )
    return replace(surface, terms_mm=tuple(terms.tolist()))


def _from_fiducials(session: CalibrationSession) -> None:
    """The camera fills in the rest, from the parallax of the test piece."""
    references = session.calibration.references
    fiducials = references.fiducials if references else ()
    unfelt = [sticker for sticker in fiducials if not sticker.touch]
    jogs = tuple(jog for sticker in unfelt if (jog := _jog_to(session, sticker)))
    touches = (*(sticker.touch for sticker in fiducials if sticker.touch), *(jog.touch for jog in jogs))
    if not touches:
        raise CalibrationRefused(OUT_OF_REACH)
    session.refit(replace(session.evidence, probed=False, touches=touches, jogs=jogs))


def _jog_to(session: CalibrationSession, fiducial: Sticker) -> Jog | None:
    station = session.station
    arm = station.arm_for(table_point(complex(session.calibration.sticker_on_table(fiducial).mean())), 0.0)
    if not station.positioner.reaches(arm, 5.0):
        return None
    z_mm = session.rig.arm.safe_z_mm  # Nothing senses the table, so the operator leads the whole way down.
    floor_mm = max(session.rig.table.z_mm - UNEVEN_MM, session.rig.arm.workspace.z_mm[0])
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
    require_table_near_rig_file(session.rig, z_mm)
    return Jog(Touch(pair(arm), z_mm - station.positioner.z_shift_mm), station.arm.pose.turn_deg, fiducial)
