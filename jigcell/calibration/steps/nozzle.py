"""The nozzle: where its axis is in the picture, how it turns, its runout, and the pieces' thickness."""

import cmath
import math
from dataclasses import replace

import numpy as np

from jigcell.calibration.errors import CalibrationRefused
from jigcell.calibration.evidence import PlacementObservation, Sighting
from jigcell.calibration.points import pair, turned
from jigcell.calibration.probing import has_switch
from jigcell.calibration.session import CalibrationSession
from jigcell.calibration.spots import spread_spots
from jigcell.calibration.steps.fiducials import centre_touches

_SPOTS, _SPOTS_WHEN_MORE_IS_UNKNOWN = 13, 22
_FIRST_TURN_DEG = 40.0
_SWING_DEG = 90.0
_TIP_MM = 10.0
_THICKNESS_SHARE = 0.2
_MOST_RUNOUT_MM = 1.5
_ROUND_EDGE_MM = 10.0
_EDGE_HALVINGS = 6


def measure_nozzle(session: CalibrationSession) -> None:
    """The piece is always gripped again just where it was let go, so no calibration is needed to carry it."""
    station, piece = session.station, session.piece(learn_offset=True)
    arm = session.calibration.table_to_arm(session.piece_at)
    low, high = station.positioner.turn_range_deg(arm)
    if high - low < 2 * _FIRST_TURN_DEG:
        raise CalibrationRefused("The nozzle turns too little to find its axis. Widen arm.workspace.turn_deg.")
    plain = session.calibration.mount == "head" and has_switch(session.rig)
    spots = spread_spots(station, _SPOTS if plain else _SPOTS_WHEN_MORE_IS_UNKNOWN, session.rig.pieces.largest_mm / 2)
    rests, heights = [_rest(session, arm, (low + high) / 2, 0)], []
    for count, spot in enumerate(session.each("Measuring the nozzle", [session.piece_at, *spots, session.piece_at]), 1):
        station.positioner.approach(complex(*rests[-1].arm_mm), rests[-1].turn_deg)
        heights.append(piece.pick())
        goal = session.calibration.table_to_arm(spot)
        swing_deg = _FIRST_TURN_DEG if count == 1 else _SWING_DEG * (-1) ** (count + 1)
        low, high = station.positioner.turn_range_deg(goal)
        turn_deg = min(max((low + high) / 2 + swing_deg, low), high)
        station.positioner.approach(goal, turn_deg)
        piece.put()
        session.piece_at += spot - session.calibration.arm_to_table(complex(*rests[-1].arm_mm))
        rests.append(_rest(session, goal, turn_deg, count))
        if count == 1:
            _learn_direction(session, *rests)
    if has_switch(session.rig):
        session.calibration = replace(session.calibration, thickness_mm=float(np.median(np.array(heights, np.float64))))
    session.refit(replace(session.evidence, rests=tuple(rests)))
    _judge_thickness(session)
    session.piece_at = session.calibration.arm_to_table(complex(*rests[-1].arm_mm))
    runout = _runout_by_feel(session) if has_switch(session.rig) else _runout_by_jogs(session)
    if abs(runout) > _MOST_RUNOUT_MM:
        raise CalibrationRefused(f"The cup is {abs(runout):.1f} mm off the nozzle's axis. Straighten the nozzle.")
    session.calibration = replace(session.calibration, runout_mm=pair(runout))
    centre_touches(session)


def _rest(session: CalibrationSession, arm: complex, turn_deg: float, count: int) -> PlacementObservation:
    """A head camera looks from two sides, and the parallax says how near the piece's top is."""
    aside = 0.8 * complex(1, 0.7 * (-1) ** count)
    sightings = []
    for side in (aside, -aside) if session.calibration.mount == "head" else (0j,):
        pose, view = session.piece().look(session.piece_at, side)
        points = np.array([pose.position, pose.position + _TIP_MM * pose.turn])
        centre, tip = session.calibration.to_pixels(points, view.arm, session.calibration.thickness_mm)
        sightings.append(Sighting(pair(view.arm), pair(centre), pair(tip)))
        session.piece_at = pose.position
    return PlacementObservation(pair(arm), turn_deg, tuple(sightings))


def _learn_direction(session: CalibrationSession, before: PlacementObservation, after: PlacementObservation) -> None:
    lens = session.calibration.lens
    seen = [(complex(*rest.sightings[0].centre_px), complex(*rest.sightings[0].tip_px)) for rest in (before, after)]
    first, second = np.diff(lens.slopes(np.array(seen))).ravel()
    asked_deg, turned_deg = after.turn_deg - before.turn_deg, math.degrees(cmath.phase(second / first))
    if not 0.4 < abs(turned_deg / asked_deg) < 2.5:
        raise CalibrationRefused(
            f"The test piece turned {abs(turned_deg):.0f} degrees when the nozzle turned {asked_deg:.0f}. Lay it "
            "squarely under the cup, and check the vacuum, table.z_mm and the turn axis's steps per degree."
        )
    session.calibration = replace(session.calibration, turn_scale=turned_deg / asked_deg)


def _judge_thickness(session: CalibrationSession) -> None:
    """Parallax gives only the thickness as a share of the lens's height, so without a switch both must be known."""
    found_mm, drawn_mm = session.calibration.thickness_mm, session.rig.pieces.thickness_mm
    if not has_switch(session.rig) and abs(found_mm / drawn_mm - 1) > _THICKNESS_SHARE:
        raise CalibrationRefused(
            f"To the camera the test piece is {found_mm:.1f} mm thick, not {drawn_mm:g}. Measure "
            "pieces.thickness_mm and camera.height_mm, correct the rig file, and calibrate again."
        )


def _runout_by_feel(session: CalibrationSession) -> complex:
    """Find, at several turns, how near the piece's edge the nozzle's axis is when the cup first lands on it.

    Carrying cannot show runout: a held piece turns about the axis, wherever the cup is.
    """
    station = session.station
    pose = session.find_piece()
    outline = pose.turn * session.piece().shape.outline
    tip = complex(outline[np.abs(outline).argmax()])
    edge, outwards = pose.position + tip, tip / abs(tip)
    if not station.positioner.reaches(session.calibration.table_to_arm(edge), _ROUND_EDGE_MM):
        return 0j
    low, high = station.positioner.turn_range_deg(session.calibration.table_to_arm(edge), _ROUND_EDGE_MM)
    swing_deg = min(120, (high - low) / 2)
    rows, limits = [], []
    for turn_deg in session.each("Measuring runout", [(low + high) / 2 + way * swing_deg for way in (-1, 0, 1)]):
        gap_mm, step_mm = session.rig.nozzle.cup_diameter_mm / 2, _MOST_RUNOUT_MM
        for _ in range(_EDGE_HALVINGS):
            station.positioner.approach(session.calibration.table_to_arm(edge + gap_mm * outwards), turn_deg)
            on_piece = (session.piece().press() or 0) > session.calibration.thickness_mm / 2
            gap_mm, step_mm = gap_mm + (step_mm if on_piece else -step_mm), step_mm / 2
        along = turned(session.calibration.turn_scale * turn_deg) / outwards
        rows.append([1, -along.real, along.imag])
        limits.append(gap_mm)
    station.arm.rise()
    # A soft cup may shove the piece, and then the measurement is void. Placing is right without it.
    if abs(session.find_piece().position - pose.position) > 0.3:
        return 0j
    return complex(*np.linalg.lstsq(np.array(rows), np.array(limits))[0][1:])


def _runout_by_jogs(session: CalibrationSession) -> complex:
    calibration = session.calibration
    offsets = [
        (calibration.sticker_on_table(jog.fiducial).mean() - calibration.arm_to_table(complex(*jog.touch.arm_mm)))
        / turned(calibration.turn_scale * jog.turn_deg)
        for jog in session.evidence.jogs
    ]
    return complex(np.mean(offsets)) if offsets else 0j
