"""The table's height map: probed with the contact switch, or else begun from the fiducials."""

from dataclasses import replace

import numpy as np

from calibration.bench import Bench
from calibration.errors import CalibrationRefused
from calibration.evidence import Jog
from calibration.feeling import feel_table, has_switch
from calibration.fitting import MOST_OUTLIERS, OUTLIER_SIGMAS, scatter
from calibration.model import Sticker, Touch
from calibration.points import Floats, Plane, pair, table_point
from calibration.spots import spread_spots
from calibration.steps.fiducials import OUT_OF_REACH, UNEVEN_MM, require_table_near_rig_file
from calibration.surface import LIKELY_MM, Surface
from config.calibration import Chore

_TOUCHES = 48
_SWITCH_MM = 0.025
"""The least scatter that is believed of a touch."""
_ROUGH_SHARE = 0.05
"""Of a piece's thickness. The cell takes twice this for the limit of seated."""


def measure_table(bench: Bench) -> None:
    if not has_switch(bench.rig):
        _from_fiducials(bench)
        return
    station, heights = bench.station, []
    spots = spread_spots(station, _TOUCHES, bench.rig.nozzle.cup_diameter_mm)
    for spot in bench.each("Probing the table", spots):
        station.positioner.approach(bench.calibration.table_to_arm(spot))
        heights.append(feel_table(bench.rig, station.arm, bench.calibration.datum_z_mm, UNEVEN_MM))
    rises = np.array(heights, np.float64) - station.positioner.z_shift_mm - bench.calibration.datum_z_mm
    limit_mm = _ROUGH_SHARE * bench.rig.pieces.thickness_mm
    surface = fit_surface(bench.calibration.surface, np.array(spots), rises, limit_mm)
    bench.calibration = replace(bench.calibration, surface=surface)
    bench.refit(replace(bench.evidence, probed=True, touches=(), jogs=()))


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


def _from_fiducials(bench: Bench) -> None:
    """The camera fills in the rest, from the parallax of the test piece."""
    references = bench.calibration.references
    fiducials = references.fiducials if references else ()
    unfelt = [sticker for sticker in fiducials if not sticker.touch]
    jogs = tuple(jog for sticker in unfelt if (jog := _jog_to(bench, sticker)))
    touches = (*(sticker.touch for sticker in fiducials if sticker.touch), *(jog.touch for jog in jogs))
    if not touches:
        raise CalibrationRefused(OUT_OF_REACH)
    bench.refit(replace(bench.evidence, probed=False, touches=touches, jogs=jogs))


def _jog_to(bench: Bench, fiducial: Sticker) -> Jog | None:
    station = bench.station
    arm = station.arm_for(table_point(complex(bench.calibration.sticker_on_table(fiducial).mean())), 0.0)
    if not station.positioner.reaches(arm, 5.0):
        return None
    z_mm = bench.rig.arm.safe_z_mm  # Nothing senses the table, so the operator leads the whole way down.
    floor_mm = max(bench.rig.table.z_mm - UNEVEN_MM, bench.rig.arm.workspace.z_mm[0])
    station.positioner.approach(arm)
    while nudge := bench.ask(Chore.JOG, arm).nudge_mm:
        goal, goal_z_mm = arm + complex(*nudge[:2]), z_mm + nudge[2]
        if not (station.positioner.reaches(goal) and floor_mm <= goal_z_mm <= bench.rig.arm.safe_z_mm):
            bench.ask(Chore.JOG_REFUSED)
            continue
        if goal != arm:
            station.positioner.approach(goal)
        arm, z_mm = goal, goal_z_mm
        station.arm.jog_z(z_mm)
    station.arm.rise()
    require_table_near_rig_file(bench.rig, z_mm)
    return Jog(Touch(pair(arm), z_mm - station.positioner.z_shift_mm), station.arm.pose.turn_deg, fiducial)
