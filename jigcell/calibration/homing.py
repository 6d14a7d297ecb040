"""The check after each homing: how far out the arm is, and whether the camera has been moved."""

import math
from typing import TYPE_CHECKING

import numpy as np

from jigcell.calibration.boards import FIDUCIAL, HEAD_MARK, CharucoTarget
from jigcell.calibration.errors import CameraMoved
from jigcell.calibration.model import References, Sticker, Touch
from jigcell.calibration.points import Plane, pair, similarity, table_point
from jigcell.calibration.probing import feel_table
from jigcell.calibration.view import View
from jigcell.drivers import RigFault

if TYPE_CHECKING:
    from jigcell.calibration.station import Station

BUMP_MM = 1.0
"""A head camera moved this far must never pass for a homing error."""
_Z_HOMING_MM = 1.5
_MOST_HOMINGS = 10
_STILL_MM = 0.15
_STILL_DEG = 0.25
_STILL_HEIGHT_MM = 0.6
_MARK_ERROR_MM = 0.01
_MOST_LOOKS = 12
_REMEDY = "Tighten the camera's mount, then run jigcell calibrate."


def home_and_check(station: "Station") -> None:
    references = station.calibration.references
    station.positioner.home()
    if references is None:
        return
    if station.calibration.mount == "head":
        station.positioner.shift_mm, in_view = _shift_by_fiducials(station, references)
    else:
        in_view = _check_fixed_camera(station, references)
        station.positioner.shift_mm = measure_shift(station, references, looks_needed(references.repeatability_mm))
    # Only a fiducial that was just seen is known to be bare.
    if touches := [sticker.touch for sticker in in_view if sticker.touch]:
        touch = min(touches, key=lambda touch: abs(complex(*touch.arm_mm) - station.positioner.position))
        station.positioner.z_shift_mm = measure_z_shift(station, touch, references.usual_z_shift_mm)
    elif any(sticker.touch for sticker in references.fiducials):
        raise _hidden("a fiducial that the nozzle can touch")


def find_sticker(
    view: View, board: CharucoTarget, near: complex, radii_mm: tuple[float, ...] = (22, 45)
) -> Sticker | None:
    for radius_mm in radii_mm:
        part, origin = view.around(near, radius_mm)
        _, pixels = board.find(part, view.calibration.lens.px_per_mm)
        if len(pixels) == 4:
            a, b, c, d = map(pair, pixels + origin)
            return Sticker(pair(view.arm), (a, b, c, d))
    return None


def looks_needed(repeatability_mm: float) -> int:
    """A fixed camera takes an error in the arm's place for an error in the nozzle's, so it is averaged away."""
    return min(max(math.ceil((repeatability_mm / _MARK_ERROR_MM) ** 2), 2), _MOST_LOOKS)


def measure_shift(station: "Station", references: References, looks: int = 1) -> complex:
    """How far the arm is from where it was when the stickers were first seen, by the first of them in view."""
    mark = references.head_mark
    for sticker in [mark] if mark else references.fiducials:
        then = station.calibration.sticker_on_table(sticker)
        seen = [_look_again(station, sticker, HEAD_MARK if mark else FIDUCIAL) for _ in range(looks)]
        if moves := [now.mean() - then.mean() for now in seen if now is not None]:
            # A head mark rides with the arm, and looks larger for being nearer to the lens.
            gain = np.abs(HEAD_MARK.corners_mm).mean() / np.abs(then - then.mean()).mean() if mark else -1
            return complex(gain * np.mean(moves))
    raise _hidden("the head mark" if mark else "any fiducial")


def measure_z_shift(station: "Station", touch: Touch, usual_mm: float = 0.0) -> float:
    station.positioner.approach(complex(*touch.arm_mm))
    z_mm = feel_table(station.rig, station.arm, touch.z_mm + usual_mm, _Z_HOMING_MM)
    if z_mm is None or abs(z_mm - touch.z_mm - usual_mm) > _Z_HOMING_MM:
        raise RigFault(
            f"The nozzle did not feel the fiducial at x {touch.arm_mm[0]:.0f}, y {touch.arm_mm[1]:.0f} within "
            f"{_Z_HOMING_MM} mm of its known height. Check the cup and its sensor; if the nozzle or the table was "
            "changed, run jigcell calibrate."
        )
    return z_mm - touch.z_mm


def _look_again(station: "Station", sticker: Sticker, board: CharucoTarget) -> Plane | None:
    """Where its corners now seem to be."""
    arm = complex(*sticker.arm_mm)
    if abs(station.positioner.position - arm) < 0.5:
        # Only a fresh arrival gives a fresh sample of the arm's scatter.
        station.positioner.approach(station.nearest(arm - 2 - 2j))
    return _corners_now(station.look_from(arm), sticker, board)


def _corners_now(view: View, sticker: Sticker, board: CharucoTarget) -> Plane | None:
    found = find_sticker(view, board, complex(view.calibration.sticker_on_table(sticker).mean()))
    return view.calibration.sticker_on_table(found) if found else None


def _shift_by_fiducials(station: "Station", references: References) -> tuple[complex, list[Sticker]]:
    """In one picture a moved head camera looks just like a homing error. But only the latter averages out."""
    usual = complex(*references.usual_shift_mm)
    shifts = [measure_shift(station, references)]
    while not _is_homing_error(away_mm := abs(sum(shifts) / len(shifts) - usual), len(shifts), references):
        if len(shifts) == _MOST_HOMINGS:
            raise CameraMoved(
                f"The camera, the table or a home switch has moved by {away_mm:.1f} mm since calibration. {_REMEDY}"
            )
        station.positioner.home()
        shifts.append(measure_shift(station, references))
    seen = {sticker: _look_again(station, sticker, FIDUCIAL) for sticker in references.fiducials}
    pairs = [(station.calibration.sticker_on_table(sticker), now) for sticker, now in seen.items() if now is not None]
    if not pairs:
        raise _hidden("any fiducial")
    changes = np.array([similarity(then, now) for then, now in pairs])
    if (turn_deg := abs(np.median(np.angle(changes, deg=True)))) > _STILL_DEG:
        raise CameraMoved(f"The camera has turned by {turn_deg:.1f} degrees since calibration. {_REMEDY}")
    if (rise_mm := abs(np.median(np.abs(changes)) - 1) * station.calibration.lens.height_mm) > _STILL_HEIGHT_MM:
        raise CameraMoved(f"The camera's height or focus has changed by {rise_mm:.1f} mm since calibration. {_REMEDY}")
    moves = np.array([shifts[-1], *(then.mean() - now.mean() for then, now in pairs)])
    if (apart_mm := np.abs(moves - moves[:, None]).max()) > 2 * _STILL_MM + 6 * references.repeatability_mm:
        raise RigFault(
            f"The fiducials disagree by {apart_mm:.1f} mm about where the arm is. Check the belts, and that the arm "
            "is square; if a fiducial or the table was moved, run jigcell calibrate."
        )
    return complex(moves.mean()), [sticker for sticker, now in seen.items() if now is not None]


def _is_homing_error(away_mm: float, homings: int, references: References) -> bool:
    """Whether a mean shift is one that homing explains and, unless time is up, one that no bump could give."""
    sigma_mm = references.scatter_mm * math.sqrt(1 / homings + 1 / references.homings)
    return away_mm < max(4 * sigma_mm, _STILL_MM) and (away_mm < BUMP_MM - 3.5 * sigma_mm or homings == _MOST_HOMINGS)


def _check_fixed_camera(station: "Station", references: References) -> list[Sticker]:
    view = station.look(table_point(0j))
    seen = [(sticker, _corners_now(view, sticker, FIDUCIAL)) for sticker in references.fiducials]
    moves = np.array([np.mean(now - view.calibration.sticker_on_table(then)) for then, now in seen if now is not None])
    if not len(moves):
        raise _hidden("any fiducial")
    # A slight, even drift moves the head mark too, and so is taken off with the homing error.
    if abs(moves.mean()) > 2 * _STILL_MM or np.abs(moves - moves.mean()).max() > _STILL_MM:
        most_mm = np.abs(moves).max()
        raise CameraMoved(
            f"The camera, the table or a fiducial has moved by {most_mm:.1f} mm since calibration. {_REMEDY}"
        )
    return [sticker for sticker, now in seen if now is not None]


def _hidden(what: str) -> RigFault:
    return RigFault(
        f"The camera cannot see {what}. Uncover it and check the light; if the camera was moved, run jigcell calibrate."
    )
