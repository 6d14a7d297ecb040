"""A bumped head camera's new pose, from pictures of the fiducials, whose places on the table are known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from jigcell.calibration.boards import FIDUCIAL, blur_mm, max_blur_mm
from jigcell.calibration.evidence import CalibrationRefused
from jigcell.calibration.model import Calibration, Floats, References, Sticker, View, table_point
from jigcell.calibration.session import ProgressCallback
from jigcell.calibration.station import Station, find_sticker
from jigcell.geometry.curves import Curve, as_curve
from jigcell.geometry.pose import group_means, spread_across_line

# These are assumed, and checked on the simulated rigs of benchmarks/recalibrating.py.
_BUMP_SD = np.array([5.0, 5.0, 2.0, 2.0, 2.0, 2.0])  # The prior: x and y, roll, two tilts and height, in mm or degrees.
_CORNER_SD_MM = 0.03
_ROUND_THE_EDGE = (-1 - 1j, -1j, 1 - 1j, 1, 1 + 1j, 1j, -1 + 1j, -1)
_EDGE_ROOM_MM = 19.0  # From a fiducial's middle to the picture's edge, so that all of it is seen.
_MIN_SPREAD_SHARE = 0.08  # Of the picture's shorter side: how far from collinear the fiducials' pixels must be.
_MAX_MISFIT_MM, _MAX_APART_MM = 0.08, 0.15  # RMS over the corners, and between fiducials. The arm's scatter is added.
_MAX_RISE_MM = 5.0  # More than this is likelier a zoom or another focus, which also change the lens's distortion.
_FULL = "clear the table and run jigcell calibrate without --in-place"


@dataclass(frozen=True, eq=False)
class _Sighting:
    fiducial: int
    sticker: Sticker
    blur_mm: float


def measure_camera_pose(station: Station, places: Sequence[Curve], progress: ProgressCallback) -> None:
    """Refit the station's calibration so that it sees the fiducials' corners at those places.

    The camera's offset then includes the present homing's error, which no picture can tell from it.
    """
    old, middles = station.calibration, [complex(corners.mean()) for corners in places]
    assert old.references
    sightings = [seen for n, middle in enumerate(middles) if (seen := _sight(station, n, middle, 0j))]
    _require_focus(old, sightings)
    if len(in_view := [each.fiducial for each in sightings]) < 2:
        raise CalibrationRefused(
            f"The camera sees {len(in_view)} of the {len(places)} fiducials, and needs two. Uncover them, check the "
            "light and the focus, and point the camera about as it was."
        )
    station.calibration = _fit(old, places, sightings)  # Rough, but it keeps the next pictures' fiducials in view.
    x_mm, y_mm = (size / 2 - _EDGE_ROOM_MM for size in station.field_mm)
    looks = [(n, complex(x_mm * way.real, y_mm * way.imag)) for n in in_view for way in _ROUND_THE_EDGE]
    for done, (n, aside_mm) in enumerate(looks):
        progress("Looking at the fiducials", done, len(looks))
        if seen := _sight(station, n, middles[n], aside_mm):
            sightings.append(seen)
    station.calibration = _fit(old, places, sightings)
    _check_fit(station.calibration, old.references, places, sightings)
    if (rise_mm := abs(station.calibration.lens.height_mm - old.lens.height_mm)) > _MAX_RISE_MM:
        raise CalibrationRefused(
            f"The camera's height, zoom or focus has changed by {rise_mm:.1f} mm, and the limit is {_MAX_RISE_MM:g}. "
            f"Put it back, or {_FULL}."
        )


def _sight(station: Station, fiducial: int, middle: complex, aside_mm: complex) -> _Sighting | None:
    station.arm.checkpoint()
    view = station.look(table_point(middle - aside_mm))
    sticker = find_sticker(view, FIDUCIAL, middle)
    return _Sighting(fiducial, sticker, _blur_mm(view, sticker)) if sticker else None


def _blur_mm(view: View, sticker: Sticker) -> float:
    return blur_mm(view.image, FIDUCIAL.corners_mm, as_curve(sticker.corners_px), FIDUCIAL)


def _require_focus(calibration: Calibration, sightings: Sequence[_Sighting]) -> None:
    blur = min((each.blur_mm for each in sightings), default=0.0)
    if blur > max_blur_mm(calibration.lens.px_per_mm):
        raise CalibrationRefused(
            f"The fiducials' edges are blurred by {blur:.2f} mm or more. Wipe the lens, and put its focus back."
        )


def _fit(old: Calibration, places: Sequence[Curve], sightings: Sequence[_Sighting]) -> Calibration:
    """Perspective-n-point, with the arm's moves between the pictures known."""

    def weighted(scores: Floats) -> Floats:
        misses = _misses(_bumped(old, scores * _BUMP_SD), places, sightings).ravel() / _CORNER_SD_MM
        return np.concatenate([misses.real, misses.imag, scores])

    return _bumped(old, least_squares(weighted, np.zeros(len(_BUMP_SD)), method="lm").x * _BUMP_SD)


def _bumped(old: Calibration, bump: Floats) -> Calibration:
    x, y, roll, tilt_x, tilt_y, rise = bump.tolist()
    lens = replace(
        old.lens,
        height_mm=old.lens.height_mm + rise,
        px_per_mm=old.lens.px_per_mm * old.lens.height_mm / (old.lens.height_mm + rise),  # The focal length stays.
        roll_deg=old.lens.roll_deg + roll,
        tilt_deg=(old.lens.tilt_deg[0] + tilt_x, old.lens.tilt_deg[1] + tilt_y),
    )
    return replace(old, lens=lens, camera_mm=(old.camera_mm[0] + x, old.camera_mm[1] + y))


def _misses(calibration: Calibration, places: Sequence[Curve], sightings: Sequence[_Sighting]) -> Curve:
    """For each sighting, how far each corner appears from its place."""
    pixels = np.array([as_curve(each.sticker.corners_px) for each in sightings])
    arms = as_curve([each.sticker.arm_mm for each in sightings])[:, None]
    known = np.array([places[each.fiducial] for each in sightings], np.complex128)
    return np.asarray(calibration.to_table(pixels, arms, 0.0) - known, np.complex128)


def _check_fit(
    calibration: Calibration, references: References, places: Sequence[Curve], sightings: Sequence[_Sighting]
) -> None:
    pixels = np.array([as_curve(each.sticker.corners_px).mean() for each in sightings])
    if spread_across_line(pixels) < _MIN_SPREAD_SHARE * min(calibration.lens.resolution_px):
        raise CalibrationRefused(
            "The arm cannot bring the fiducials into enough parts of the picture to show the camera's tilt. Uncover "
            f"them all, or {_FULL}."
        )
    misses = _misses(calibration, places, sightings)
    numbers, groups = np.unique([each.fiducial for each in sightings], return_inverse=True)
    moves = group_means(misses.mean(axis=1), groups)
    apart_mm = np.abs(moves - moves[:, None])
    if apart_mm.max() > _MAX_APART_MM + 4 * references.repeatability_mm:
        odd = places[numbers[apart_mm.sum(axis=1).argmax()]].mean()
        which = f"The fiducial at x {odd.real:.0f}, y {odd.imag:.0f}" if len(moves) > 2 else "One fiducial"
        raise CalibrationRefused(
            f"{which} has moved by {apart_mm.max():.1f} mm against the rest, or the arm is no longer square. Check "
            f"the belts; if a fiducial or the table was moved, {_FULL}."
        )
    misfit_mm = float(np.sqrt(np.mean(np.abs(misses - moves[groups, None]) ** 2)))
    if misfit_mm > _MAX_MISFIT_MM + 2 * references.repeatability_mm:
        raise CalibrationRefused(
            f"No pose of the camera explains the fiducials to better than {misfit_mm:.2f} mm. Tighten its mount; if "
            f"the lens was turned or changed, {_FULL}."
        )
