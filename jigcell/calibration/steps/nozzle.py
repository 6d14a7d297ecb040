"""The steps `nozzle` and `backlash`, which carry the test piece and see where it lands."""

from dataclasses import replace

import numpy as np

from jigcell.calibration.evidence import CalibrationRefused, PieceObservation, PlacementObservation
from jigcell.calibration.model import pair
from jigcell.calibration.positioner import has_switch
from jigcell.calibration.session import MAX_BACKLASH_DEG, MAX_BACKLASH_MM, CalibrationSession, spread_points
from jigcell.calibration.steps.table import centre_touches
from jigcell.calibration.steps.vacuum import lengthen_dwells, shorten_dwells
from jigcell.geometry import degrees, rotation
from jigcell.geometry.curves import as_points

# These are assumed, and checked on the simulated rigs of benchmarks/calibrating.py.
_MIN_PLACEMENTS, _MAX_PLACEMENTS = 13, 22  # A fixed camera, or a rig with no switch, leaves more to fit.
_FIRST_TURN_DEG = 40.0  # Small, so that the direction of the turn is unambiguous.
_TURN_DEG = 90.0  # Later placements alternate this far to each side of the middle of the nozzle's range.
_TIP_MM = 10.0  # From the piece's centre to the second point, which records its heading.
_MAX_THICKNESS_ERROR = 0.35  # As a share of the rig file's thickness. Puzzles are 1.5 to 2.3 mm thick.
_MIN_CHORD = 0.6  # A turn of less than about 35 degrees shows the axis too roughly.
_SHORT_MOVE_MM = 70.0  # Over a longer move, the camera's offset seems to change by as much as the grip is out.
_MAX_RUNOUT_MM = 1.5
_EDGE_MARGIN_MM = 10.0  # The room round the piece's edge that probing for the runout needs.
_EDGE_BISECTIONS = 6
_BACKLASH_MOVES = 6
_MIN_BACKLASH = 1e-3  # A backlash of exactly zero would switch the run-up off.


def measure_nozzle(session: CalibrationSession) -> None:
    """Hand-eye calibration: the nozzle's axis in the picture, its turn, its runout, and the pieces' thickness.

    Carrying needs no calibration: the piece is gripped again where it was released. But the arm's errors would add up
    until the cup left a narrow piece. So after a short move, whose turn shows how far the grip is from the piece's
    middle, the next pick corrects that.
    """
    station, piece = session.station, session.piece(learn_offset=True)
    dwells_s = lengthen_dwells(session)
    arm = session.calibration.table_to_arm(session.piece_at)
    low, high = station.positioner.turn_range_deg(arm)
    if high - low < 2 * _FIRST_TURN_DEG:
        raise CalibrationRefused("The nozzle turns too little to find its axis. Widen arm.workspace.turn_deg.")
    placements = _MIN_PLACEMENTS if session.calibration.mount == "head" and has_switch(session.rig) else _MAX_PLACEMENTS
    goals = spread_points(station, placements, piece.inset_mm)
    placed, heights = [_observe(session, arm, (low + high) / 2, 0)], []
    route = [session.piece_at, *goals, session.piece_at]
    off_centre = 0j
    for count, point in enumerate(session.each("Measuring the nozzle", route), 1):
        grip = session.calibration.arm_to_table(complex(*placed[-1].arm_mm)) + off_centre
        picked, seen_off = session.calibration.table_to_arm(grip), session.piece_at - grip
        station.positioner.approach(picked, placed[-1].turn_deg)
        heights.append(piece.pick())
        goal = session.calibration.table_to_arm(point)
        offset_deg = _FIRST_TURN_DEG if count == 1 else _TURN_DEG * (-1) ** (count + 1)
        low, high = station.positioner.turn_range_deg(goal)
        turn_deg = min(max((low + high) / 2 + offset_deg, low), high)
        station.positioner.approach(goal, turn_deg)
        piece.put()
        session.piece_at += point - grip
        placed.append(replace(_observe(session, goal, turn_deg, count), picked_mm=pair(picked)))
        if count == 1:
            _learn_direction(session, *placed)
        turn = rotation(session.calibration.turn_scale * (turn_deg - placed[-2].turn_deg))
        short = abs(point - grip) < _SHORT_MOVE_MM
        off_centre = _off_centre(seen_off, session.piece_at - point, turn) if short else 0j
    if has_switch(session.rig):
        session.calibration = replace(session.calibration, thickness_mm=float(np.median(np.array(heights, np.float64))))
    session.refit(replace(session.evidence, rests=tuple(placed)))
    _check_thickness(session)
    session.piece_at = session.calibration.arm_to_table(complex(*placed[-1].arm_mm))
    runout = _runout_by_probing(session) if has_switch(session.rig) else _runout_by_jogs(session)
    if abs(runout) > _MAX_RUNOUT_MM:
        raise CalibrationRefused(f"The cup is {abs(runout):.1f} mm off the nozzle's axis. Straighten the nozzle.")
    session.calibration = replace(session.calibration, runout_mm=pair(runout))
    centre_touches(session)
    shorten_dwells(session, *dwells_s)


def _off_centre(before: complex, after: complex, turn: complex) -> complex:
    """From the nozzle's axis to the piece's middle, after a move that turned it so.

    `before` and `after` are that same vector as the camera sees it, so both include its unknown offset.
    """
    return (after - before) * turn / (turn - 1) if abs(turn - 1) > _MIN_CHORD else 0j


def _observe(session: CalibrationSession, arm: complex, turn_deg: float, count: int) -> PlacementObservation:
    """Find the released piece. A head camera looks from two sides, so that parallax gives the piece's height."""
    aside = 0.8 * complex(1, 0.7 * (-1) ** count)
    sightings = []
    for side in (aside, -aside) if session.calibration.mount == "head" else (0j,):
        pose, view = session.piece().look(session.piece_at, side)
        points = np.array([pose.position, pose.position + _TIP_MM * pose.turn])
        centre, tip = session.calibration.to_pixels(points, view.arm, session.calibration.thickness_mm)
        sightings.append(PieceObservation(pair(view.arm), pair(centre), pair(tip)))
        session.piece_at = pose.position
    return PlacementObservation(pair(arm), turn_deg, tuple(sightings))


def _learn_direction(session: CalibrationSession, before: PlacementObservation, after: PlacementObservation) -> None:
    lens = session.calibration.lens
    seen = [(complex(*each.sightings[0].centre_px), complex(*each.sightings[0].tip_px)) for each in (before, after)]
    first, second = np.diff(lens.unproject(np.array(seen))).ravel()
    asked_deg, turned_deg = after.turn_deg - before.turn_deg, degrees(second / first)
    if not 0.4 < abs(turned_deg / asked_deg) < 2.5:
        raise CalibrationRefused(
            f"The test piece turned {abs(turned_deg):.0f} degrees when the nozzle turned {asked_deg:.0f}. Lay it "
            "squarely under the cup, and check the vacuum, table.z_mm and the turn axis's steps per degree."
        )
    session.calibration = replace(session.calibration, turn_scale=turned_deg / asked_deg)


def _check_thickness(session: CalibrationSession) -> None:
    """Parallax gives only the thickness as a share of the lens's height, so a mismatch means one is wrong."""
    found_mm, nominal_mm = session.calibration.thickness_mm, session.rig.pieces.thickness_mm
    if not has_switch(session.rig) and abs(found_mm / nominal_mm - 1) > _MAX_THICKNESS_ERROR:
        raise CalibrationRefused(
            f"To the camera the test piece is {found_mm:.1f} mm thick, not {nominal_mm:g}. Measure "
            "pieces.thickness_mm and camera.height_mm, correct the rig file, and calibrate again."
        )


def _runout_by_probing(session: CalibrationSession) -> complex:
    """At three turns, find by bisection how near the piece's edge the nozzle's axis is when the cup lands on it.

    Carrying cannot show runout: a held piece turns about the axis, wherever the cup is.
    """
    station = session.station
    pose = session.find_piece()
    outline = pose.turn * session.piece().outline
    tip = complex(outline[np.abs(outline).argmax()])
    edge, outwards = pose.position + tip, tip / abs(tip)
    if not station.positioner.reaches(session.calibration.table_to_arm(edge), _EDGE_MARGIN_MM):
        return 0j
    low, high = station.positioner.turn_range_deg(session.calibration.table_to_arm(edge), _EDGE_MARGIN_MM)
    offset_deg = min(120, (high - low) / 2)
    rows, limits = [], []
    for turn_deg in session.each("Measuring runout", [(low + high) / 2 + sign * offset_deg for sign in (-1, 0, 1)]):
        gap_mm, step_mm = session.rig.nozzle.cup_diameter_mm / 2, _MAX_RUNOUT_MM
        for _ in range(_EDGE_BISECTIONS):
            station.positioner.approach(session.calibration.table_to_arm(edge + gap_mm * outwards), turn_deg)
            on_piece = (session.piece().press() or 0) > session.calibration.thickness_mm / 2
            gap_mm, step_mm = gap_mm + (step_mm if on_piece else -step_mm), step_mm / 2
        along = rotation(session.calibration.turn_scale * turn_deg) / outwards
        rows.append([1, -along.real, along.imag])
        limits.append(gap_mm)
    station.arm.rise()
    # A soft cup may push the piece, which spoils the measurement. Runout does not affect placing, so 0 is safe.
    if abs(session.find_piece().position - pose.position) > 0.3:
        return 0j
    return complex(*np.linalg.lstsq(np.array(rows), np.array(limits))[0][1:])


def _runout_by_jogs(session: CalibrationSession) -> complex:
    calibration = session.calibration
    offsets = [
        (calibration.sticker_on_table(jog.fiducial).mean() - calibration.arm_to_table(complex(*jog.touch.arm_mm)))
        / rotation(calibration.turn_scale * jog.turn_deg)
        for jog in session.evidence.jogs
    ]
    return complex(np.mean(offsets)) if offsets else 0j


def measure_backlash(session: CalibrationSession) -> None:
    """Pick and place at one position, arriving from opposite sides: the piece moves by the backlash."""
    station, piece = session.station, session.piece()
    poses = [session.find_piece()]
    arm = session.calibration.table_to_arm(session.piece_at)
    turn_deg = sum(station.positioner.turn_range_deg(arm)) / 2
    for move in session.each("Measuring backlash", range(_BACKLASH_MOVES)):
        station.positioner.approach(arm, turn_deg, from_above=move % 2 == 1)
        piece.pick()
        station.positioner.approach(arm, turn_deg, from_above=move % 2 == 0)
        piece.put()
        poses.append(session.find_piece())
    signs = (-1) ** np.arange(_BACKLASH_MOVES)
    turns = np.array([pose.turn for pose in poses])
    play_mm = np.median(as_points(np.diff([pose.position for pose in poses]) * signs), axis=0).clip(_MIN_BACKLASH)
    play_deg = np.median(np.angle(turns[1:] / turns[:-1], deg=True) * signs) / session.calibration.turn_scale
    if play_mm.max() > MAX_BACKLASH_MM or play_deg > MAX_BACKLASH_DEG:
        raise CalibrationRefused(
            f"The backlash is {play_mm[0]:.2f} mm in x, {play_mm[1]:.2f} mm in y and {play_deg:.1f} degrees, and "
            f"the limits are {MAX_BACKLASH_MM} and {MAX_BACKLASH_DEG}. Tighten the belts, pulleys and couplings."
        )
    session.calibration = replace(
        session.calibration, backlash_mm=pair(complex(*play_mm)), backlash_deg=max(float(play_deg), _MIN_BACKLASH)
    )
