"""The fiducials: where they are, and how much homing scatters, so that each later homing can be checked."""

import math
from dataclasses import replace

import numpy as np

from jigcell.calibration.boards import FIDUCIAL, HEAD_MARK
from jigcell.calibration.errors import CalibrationRefused
from jigcell.calibration.homing import find_sticker, measure_shift, measure_z_shift
from jigcell.calibration.model import References, Sticker, Touch
from jigcell.calibration.points import pair, table_point
from jigcell.calibration.probing import feel_table, has_switch
from jigcell.calibration.session import CalibrationSession
from jigcell.config import Rig

UNEVEN_MM = 2.0
"""How far from `table.z_mm` the table may be."""
_MOST_HIGH_MM = UNEVEN_MM + 1.0
"""The same, with room for the error of one homing."""
OUT_OF_REACH = "The nozzle reaches no fiducial. Move one into its reach, in table.fiducials_mm too."
_OFF_CENTRE_MM = 5.0
_RETURNS = 6
_HOMINGS, _FEWEST_HOMINGS = 14, 5
_PRECISE_MM = 0.04
"""Homing that scatters less than this needs few samples."""


def measure_fiducials(session: CalibrationSession) -> None:
    station = session.station
    station.positioner.home()
    home = station.positioner.position
    spots = sorted((complex(*at) for at in session.rig.table.fiducials_mm), key=lambda at: abs(at - home))
    fiducials = tuple(_find_fiducial(session, spot) for spot in session.each("Finding fiducials", spots))
    _require_touch(session, fiducials)
    references = References(fiducials, _find_head_mark(session) if session.calibration.mount == "fixed" else None)
    returns = [measure_shift(station, references) for _ in session.each("Measuring repeatability", range(_RETURNS))]
    shifts, z_shifts = [complex(np.mean(returns))], [0.0]
    touch = next((sticker.touch for sticker in fiducials if sticker.touch), None)
    for _ in session.each("Measuring homing", range(1, _HOMINGS)):
        station.positioner.home()
        shifts.append(measure_shift(station, references))
        z_shifts.append(measure_z_shift(station, touch) if touch else 0.0)
        if len(shifts) >= _FEWEST_HOMINGS and _scatter(shifts) < _PRECISE_MM:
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


def _find_fiducial(session: CalibrationSession, spot: complex) -> Sticker:
    sticker = find_sticker(session.station.look(table_point(spot)), FIDUCIAL, spot)
    if sticker is None:
        raise CalibrationRefused(
            f"The camera sees no fiducial at x {spot.real:.0f}, y {spot.imag:.0f}. Stick one there, wholly in view, "
            "or correct table.fiducials_mm and camera.centre_mm in the rig file."
        )
    return _touched(session, sticker)


def centre_touches(session: CalibrationSession) -> None:
    """Once the nozzle has been measured, touch again any fiducial that the rig file's camera offset made it miss."""
    if references := session.calibration.references:
        fiducials = tuple(
            _touched(session, each)
            if each.touch and abs(complex(*each.touch.arm_mm) - _over(session, each)) > _OFF_CENTRE_MM
            else each
            for each in references.fiducials
        )
        _require_touch(session, fiducials)
        session.calibration = replace(session.calibration, references=replace(references, fiducials=fiducials))


def _require_touch(session: CalibrationSession, fiducials: tuple[Sticker, ...]) -> None:
    """A switch tells a seated piece by its height, which an unmeasured homing error in z would spoil."""
    if has_switch(session.rig) and not any(sticker.touch for sticker in fiducials):
        raise CalibrationRefused(OUT_OF_REACH)


def _over(session: CalibrationSession, sticker: Sticker) -> complex:
    return session.calibration.table_to_arm(complex(session.calibration.sticker_on_table(sticker).mean()))


def _touched(session: CalibrationSession, sticker: Sticker) -> Sticker:
    positioner, arm, touch = session.station.positioner, _over(session, sticker), None
    # The margin keeps it within reach after any other homing.
    if positioner.reaches(arm, 2.0):
        positioner.approach(arm)
        if (z_mm := feel_table(session.rig, session.station.arm, session.rig.table.z_mm, UNEVEN_MM)) is not None:
            require_table_near_rig_file(session.rig, z_mm)
            touch = Touch(pair(arm), z_mm - positioner.z_shift_mm)
    return replace(sticker, touch=touch)


def require_table_near_rig_file(rig: Rig, z_mm: float) -> None:
    """The safe height and the workspace were chosen from `table.z_mm`, so they are wrong if that is."""
    high_mm = z_mm - rig.table.z_mm
    if high_mm > _MOST_HIGH_MM:
        raise CalibrationRefused(
            f"The nozzle met the table at z {z_mm:.1f}, which is {high_mm:.1f} mm above table.z_mm. Take away anything "
            f"that lies there, or set table.z_mm to {z_mm:.1f} and arm.safe_z_mm about 12 mm above that."
        )


def _find_head_mark(session: CalibrationSession) -> Sticker:
    """Straight under the lens, the mark's height makes no difference to where it seems to be."""
    under_lens = complex(*session.calibration.camera_mm)
    view = session.station.look_from(session.station.nearest(under_lens, 5.0))
    if mark := find_sticker(view, HEAD_MARK, view.arm, (45, 150)):
        return mark
    raise CalibrationRefused("The camera does not see the head mark. Stick it on top of the head, above the nozzle.")
