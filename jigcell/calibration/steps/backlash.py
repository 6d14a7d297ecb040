"""Backlash: how far the test piece is carried when the arm arrives at one place from opposite sides."""

from dataclasses import replace

import numpy as np

from jigcell.calibration.errors import CalibrationRefused
from jigcell.calibration.points import as_pairs, pair
from jigcell.calibration.session import MOST_BACKLASH_DEG, MOST_BACKLASH_MM, CalibrationSession

_MOVES = 6
_LEAST = 1e-3
"""A backlash of exactly zero would switch the run-up off."""


def measure_backlash(session: CalibrationSession) -> None:
    station, piece = session.station, session.piece()
    poses = [session.find_piece()]
    arm = session.calibration.table_to_arm(session.piece_at)
    turn_deg = sum(station.positioner.turn_range_deg(arm)) / 2
    for move in session.each("Measuring backlash", range(_MOVES)):
        station.positioner.approach(arm, turn_deg, from_above=move % 2 == 1)
        piece.pick()
        station.positioner.approach(arm, turn_deg, from_above=move % 2 == 0)
        piece.put()
        poses.append(session.find_piece())
    signs = (-1) ** np.arange(_MOVES)
    turns = np.array([pose.turn for pose in poses])
    slack_mm = np.median(as_pairs(np.diff([pose.position for pose in poses]) * signs), axis=0).clip(_LEAST)
    slack_deg = np.median(np.angle(turns[1:] / turns[:-1], deg=True) * signs) / session.calibration.turn_scale
    if slack_mm.max() > MOST_BACKLASH_MM or slack_deg > MOST_BACKLASH_DEG:
        raise CalibrationRefused(
            f"The backlash is {slack_mm[0]:.2f} mm in x, {slack_mm[1]:.2f} mm in y and {slack_deg:.1f} degrees, and "
            f"the limits are {MOST_BACKLASH_MM} and {MOST_BACKLASH_DEG}. Tighten the belts, pulleys and couplings."
        )
    session.calibration = replace(
        session.calibration, backlash_mm=pair(complex(*slack_mm)), backlash_deg=max(float(slack_deg), _LEAST)
    )
