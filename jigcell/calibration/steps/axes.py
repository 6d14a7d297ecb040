"""Table to arm: how the arm's axes lie in the picture, and their scale and squareness."""

import cmath
import math
from dataclasses import replace

import numpy as np

from jigcell.calibration.boards import HEAD_MARK
from jigcell.calibration.errors import CalibrationRefused
from jigcell.calibration.homing import find_sticker
from jigcell.calibration.model import Calibration
from jigcell.calibration.points import Plane, as_plane, linear_fit, pair, spread, table_point
from jigcell.calibration.session import CalibrationSession
from jigcell.calibration.spots import target_spot
from jigcell.calibration.steps.lens import read_sheet

_LEAST_VIEWS = 6
_LEAST_SPREAD_MM = 8.0
_OVER_TARGET_MM = 85.0
_MARK_MOVES = (0, 30, 30j, -30, -30j)


def measure_axes(session: CalibrationSession) -> None:
    if session.calibration.mount == "head":
        _by_target(session)
    else:
        _by_head_mark(session)


def _by_target(session: CalibrationSession) -> None:
    session.lay_target(target_spot(session.rig))
    across = np.linspace(-_OVER_TARGET_MM, _OVER_TARGET_MM, 4).tolist()
    spots = [complex(x * (-1) ** row, y) for row, y in enumerate(across) for x in across]
    views = (
        session.station.look(table_point(target_spot(session.rig) + at)) for at in session.each("Measuring axes", spots)
    )
    sheets = tuple(sheet for view in views if (sheet := read_sheet(view.image, session.calibration, view.arm)))
    arms = as_plane([sheet.arm_mm for sheet in sheets])
    _require_spread(
        arms, _LEAST_VIEWS, "the target", "Lay it where calibrating.target_mm says, within the arm's reach."
    )
    # As the arm goes one way, a point of the target goes the other way in the picture.
    middles = [linear_fit(as_plane(sheet.places_mm), as_plane(sheet.pixels))[0] for sheet in sheets]
    session.calibration = _oriented(session.calibration, arms, -np.array(middles))
    session.refit(replace(session.evidence, axes=sheets))


def _by_head_mark(session: CalibrationSession) -> None:
    """This gives direction and mirroring. Scale and squareness come from carrying the test piece."""
    session.take_target_away()
    station, seen = session.station, []
    middle = station.nearest(complex(*session.rig.camera.centre_mm), 25.0)
    near, radii_mm = middle, (90.0, 1000.0)
    for move in session.each("Measuring axes", _MARK_MOVES):
        view = station.look_from(station.nearest(middle + move))
        if mark := find_sticker(view, HEAD_MARK, near, radii_mm):
            seen.append(mark)
            near = complex(session.calibration.sticker_on_table(seen[0]).mean())
    arms = as_plane([mark.arm_mm for mark in seen])
    _require_spread(arms, 4, "the head mark", "Stick it on top of the head, above the nozzle, level and unshaded.")
    calibration = _oriented(session.calibration, arms, np.array([as_plane(mark.corners_px).mean() for mark in seen]))
    # The mark is above the nozzle, and its size tells how far above the table.
    corners = calibration.sticker_on_table(seen[0]) - complex(*calibration.camera_mm)
    from_lens = corners.mean() * np.abs(HEAD_MARK.corners_mm).mean() / np.abs(corners - corners.mean()).mean()
    session.calibration = replace(calibration, camera_mm=pair(arms[0] - from_lens))
    session.refit(session.evidence)


def _require_spread(arms: Plane, least: int, what: str, remedy: str) -> None:
    if len(arms) < least or spread(arms) < _LEAST_SPREAD_MM:
        raise CalibrationRefused(
            f"The camera saw {what} from {len(arms)} places, and needs {least} that are not in a line. {remedy}"
        )


def _oriented(calibration: Calibration, arms: Plane, pixels: Plane) -> Calibration:
    _, right, down = linear_fit(pixels, arms)
    if np.ptp(pixels.real) < 20 or np.ptp(pixels.imag) < 20 or not 0.5 < abs((down / right).imag) < 2:
        raise CalibrationRefused(
            "The picture does not follow the arm's x and y. Check that both motors move, and camera.mount."
        )
    lens = replace(calibration.lens, roll_deg=math.degrees(cmath.phase(right)), mirrored=(down / right).imag > 0)
    return replace(calibration, lens=lens)
