"""The steps `lens` and `axes`: the camera's optics, and how the arm's axes lie in its picture."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from jigcell.calibration.boards import HEAD_MARK, TARGET, blur_mm, max_blur_mm
from jigcell.calibration.evidence import CalibrationRefused, Draft, TargetObservation
from jigcell.calibration.fitting import fit
from jigcell.calibration.model import Calibration, pair, table_point
from jigcell.calibration.session import CalibrationSession, target_position
from jigcell.calibration.station import find_sticker
from jigcell.config import InputError, Rig
from jigcell.geometry import degrees
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.geometry.pose import affine_fit, spread_across_line
from jigcell.vision.raster import Image

# These are assumed, and checked on the simulated rigs of benchmarks/calibrating.py.
_MIN_CORNERS, _MAX_CORNERS = 8, 80  # From each picture. More would only slow the fit.
_MIN_PICTURES = 3
_MIN_COVERAGE = 0.3  # The share of the picture that the corners must span together.
_MIN_AXES_PICTURES = 6
_MIN_SPREAD_MM = 8.0  # How far from collinear the arm's positions for those pictures must be.
_SWEEP_MM = 85.0  # How far to each side of the target's middle a head camera goes.
_HEAD_MARK_MOVES_MM = (0, 30, 30j, -30, -30j)
_MIDDLE_AND_CORNERS = (0, -1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j)


def measure_lens(session: CalibrationSession) -> None:
    """Fit the scale, tilt and distortion. A head camera moves over the target; for a fixed one the target moves."""
    station, head = session.station, session.calibration.mount == "head"
    if head:
        points = [target_position(session.rig) + 25 * way for way in _MIDDLE_AND_CORNERS]
    else:
        middle, (width, height) = complex(*session.calibration.surface.centre_mm), session.calibration.surface.size_mm
        x_mm, y_mm = max(width / 2 - 70, 40), max(height / 2 - 70, 40)
        points = [middle + complex(x_mm * way.real, y_mm * way.imag) for way in _MIDDLE_AND_CORNERS]
        station.positioner.park(session.rig.camera.park_mm)
    pictures = []
    for point in session.each("Measuring the lens", points):
        session.lay_target(points[0] if head else point)
        view = station.look(table_point(point))
        part, origin = view.around(point, 260)
        pictures.append(_observe(part, session.calibration, view.arm, origin))
    found = _require_coverage(pictures, session.calibration)
    session.calibration = _rescaled(session.calibration, found)
    session.refit(replace(session.evidence, lens=found))


def lens_from_photos(rig: Rig, draft: Draft, photos: Iterable[tuple[str, Image]], warn: Callable[[str], None]) -> Draft:
    """The step `lens` from named photos that the rig's camera took. `warn` names each one that lacks the target."""
    pictures, (width, height) = [], rig.camera.resolution_px
    for name, image in photos:
        if image.shape[:2] != (height, width):
            raise InputError(
                f"{name} is {image.shape[1]} x {image.shape[0]} pixels, and camera.resolution_px is {width} x "
                f"{height}. Use photos from the rig's own camera, at the size that it runs at."
            )
        try:
            pictures.append(_observe(image, draft.calibration, target_position(rig)))
        except CalibrationRefused as error:
            raise CalibrationRefused(f"{name}: {error}") from None
        if pictures[-1] is None:
            warn(f"Skipped {name}: the target was not found. It must show {_MIN_CORNERS} corners, not all in a line.")
    evidence = replace(draft.evidence, lens=_require_coverage(pictures, draft.calibration))
    return Draft(fit(rig, _rescaled(draft.calibration, evidence.lens), evidence), evidence)


def _observe(image: Image, calibration: Calibration, arm: complex, origin: complex = 0j) -> TargetObservation | None:
    """The target's corners, or None if too few show. `origin` is the top left pixel, if the image is a crop."""
    places, pixels = TARGET.find(image, calibration.lens.px_per_mm)
    if len(places) < _MIN_CORNERS or spread_across_line(places) < TARGET.square_mm / 3:
        return None
    blur = blur_mm(image, places, pixels)
    if blur > max_blur_mm(calibration.lens.px_per_mm):
        raise CalibrationRefused(
            f"The target's edges are blurred by {blur:.2f} mm or more. Focus the camera on the table, lock the focus, "
            "and wipe the lens."
        )
    some = np.random.default_rng(0).permutation(len(places))[:_MAX_CORNERS]
    places, pixels = places[some], (pixels[some] + origin).round(3)
    return TargetObservation(pair(arm), tuple(map(pair, places)), tuple(map(pair, pixels)))


def _require_coverage(taken: list[TargetObservation | None], calibration: Calibration) -> tuple[TargetObservation, ...]:
    """The pictures that show the target, if they are enough to fit the lens."""
    pictures = tuple(each for each in taken if each)
    if len(pictures) < _MIN_PICTURES:
        raise CalibrationRefused(
            f"{len(pictures)} pictures show enough of the target ({_MIN_CORNERS} corners, not all in a line), and "
            f"{_MIN_PICTURES} are needed. Lay it in view, sharply focused, and evenly lit without glare."
        )
    pixels = as_points(np.concatenate([as_curve(each.pixels) for each in pictures])).astype(np.float32)
    used_px = np.prod(calibration.surface.size_mm) * calibration.lens.px_per_mm**2
    coverage = cv2.contourArea(cv2.convexHull(pixels)) / min(np.prod(calibration.lens.resolution_px), used_px)
    if coverage < _MIN_COVERAGE:
        raise CalibrationRefused(
            f"The target was seen in only {coverage:.0%} of the picture. Show it in the middle and in each corner."
        )
    return pictures


def _rescaled(calibration: Calibration, pictures: Sequence[TargetObservation]) -> Calibration:
    """Start the fit from the scale that the pictures show, because the rig file's may be a rough guess."""
    scales = [abs(affine_fit(as_curve(each.places_mm), as_curve(each.pixels))[1]) for each in pictures]
    return replace(calibration, lens=replace(calibration.lens, px_per_mm=float(np.median(scales))))


def measure_axes(session: CalibrationSession) -> None:
    """A head camera moves over the target, which gives the picture's roll and the axes' scale and squareness."""
    if session.calibration.mount == "fixed":
        _axes_by_head_mark(session)
        return
    middle = target_position(session.rig)
    session.lay_target(middle)
    across = np.linspace(-_SWEEP_MM, _SWEEP_MM, 4).tolist()
    points = [complex(x * (-1) ** row, y) for row, y in enumerate(across) for x in across]
    views = (session.station.look(table_point(middle + at)) for at in session.each("Measuring axes", points))
    pictures = tuple(each for view in views if (each := _observe(view.image, session.calibration, view.arm)))
    arms = as_curve([each.arm_mm for each in pictures])
    remedy = "Lay it where calibrating.target_mm says, within the arm's reach."
    _require_spread(arms, _MIN_AXES_PICTURES, "the target", remedy)
    # As the arm goes one way, a point of the target goes the other way in the picture.
    middles = [affine_fit(as_curve(each.places_mm), as_curve(each.pixels))[0] for each in pictures]
    session.calibration = _oriented(session.calibration, arms, -np.array(middles))
    session.refit(replace(session.evidence, axes=pictures))


def _axes_by_head_mark(session: CalibrationSession) -> None:
    """A fixed camera measures only its roll and mirroring. Scale and squareness come from the step `nozzle`."""
    session.take_target_away()
    station, seen = session.station, []
    middle = station.nearest(complex(*session.rig.camera.centre_mm), 25.0)
    near, radii_mm = middle, (90.0, 1000.0)
    for move in session.each("Measuring axes", _HEAD_MARK_MOVES_MM):
        view = station.look_from(station.nearest(middle + move))
        if mark := find_sticker(view, HEAD_MARK, near, radii_mm):
            seen.append(mark)
            near = complex(session.calibration.sticker_on_table(seen[0]).mean())
    arms = as_curve([mark.arm_mm for mark in seen])
    _require_spread(arms, 4, "the head mark", "Stick it on top of the head, above the nozzle, level and unshaded.")
    calibration = _oriented(session.calibration, arms, np.array([as_curve(mark.corners_px).mean() for mark in seen]))
    # The mark is above the nozzle, and its size tells how far above the table.
    corners = calibration.sticker_on_table(seen[0]) - complex(*calibration.camera_mm)
    from_lens = corners.mean() * np.abs(HEAD_MARK.corners_mm).mean() / np.abs(corners - corners.mean()).mean()
    session.calibration = replace(calibration, camera_mm=pair(arms[0] - from_lens))
    session.refit(session.evidence)


def _require_spread(arms: Curve, min_count: int, what: str, remedy: str) -> None:
    if len(arms) < min_count or spread_across_line(arms) < _MIN_SPREAD_MM:
        raise CalibrationRefused(
            f"The camera saw {what} from {len(arms)} places, and needs {min_count} that are not in a line. {remedy}"
        )


def _oriented(calibration: Calibration, arms: Curve, pixels: Curve) -> Calibration:
    """Set the picture's roll and mirroring from how the pixels follow the arm's positions."""
    _, right, down = affine_fit(pixels, arms)
    if np.ptp(pixels.real) < 20 or np.ptp(pixels.imag) < 20 or not 0.5 < abs((down / right).imag) < 2:
        raise CalibrationRefused(
            "The picture does not follow the arm's x and y. Check that both motors move, and camera.mount."
        )
    lens = replace(calibration.lens, roll_deg=degrees(right), mirrored=(down / right).imag > 0)
    return replace(calibration, lens=lens)
