"""Measures a camera about which nothing is known, well enough for the rig file. Calibration then starts from that."""

from dataclasses import dataclass, replace

import numpy as np

from jigcell.calibration.boards import HEAD_MARK, TARGET
from jigcell.calibration.evidence import CalibrationRefused
from jigcell.calibration.model import Calibration
from jigcell.calibration.session import CalibrationPiece
from jigcell.calibration.station import Station
from jigcell.drivers import ArmPoint, Camera, SafeArm
from jigcell.geometry import degrees
from jigcell.geometry.pose import affine_fit, spread_across_line
from jigcell.vision.raster import Image

# All assumed.
_SCALES_PX_PER_MM = (12.0, 6.0, 24.0, 3.0)  # Tried in turn, until the target is found.
_MIN_CORNERS = 8
_HEAD_MOVES_MM, _MARK_MOVES_MM = (0, 25, 25j), (-40, 40, 40j)
_MAX_SCALE_RATIO = 1.3  # Between the scale that the target shows and the one that the arm's moves show.
_MIN_MARK_DISTANCE = 0.4  # From the lens to a head mark, as a share of the way to the table.
_FOCAL_OVER_DIAGONAL = (0.3, 6.0)  # From a very wide lens to a long one.
_PARALLAX_SIDES = (0.8, 0.8 + 0.6j, 0.8 - 0.6j)


@dataclass(frozen=True)
class Mounting:
    """How a camera's picture lies on the table. The fields have the meanings of the rig file's."""

    px_per_mm: float
    centre_mm: complex
    roll_deg: float
    mirrored: bool
    height_mm: float


def find_target(image: Image) -> tuple[float, complex]:
    """The picture's scale, and the pixel of the target's middle, which may lie outside the picture."""
    for guess in _SCALES_PX_PER_MM:
        places, pixels = TARGET.find(image, guess)
        if len(places) >= _MIN_CORNERS and spread_across_line(places) >= TARGET.square_mm / 3:
            middle, right, _ = affine_fit(places, pixels)
            return abs(right), middle
    raise CalibrationRefused(
        "The camera does not see the target. Jog or move it into view, and focus on it. The picture must span at least "
        "80 x 60 mm, so raise a camera that shows fewer than five squares across."
    )


def mounting_on_head(arm: SafeArm, camera: Camera, target_at: complex) -> Mounting:
    """From three pictures of the target, whose middle lies at that place. The height is only a typical lens's."""
    start = complex(arm.pose.x_mm, arm.pose.y_mm)
    moves, middles = np.array(_HEAD_MOVES_MM, np.complex128), []
    for move in moves:
        _go(arm, start + move)
        px_per_mm, middle = find_target(image := camera.capture())
        middles.append(middle)
    # As the arm goes one way, the target goes the other way in the picture.
    centre, right, down = affine_fit(np.array(middles) - _middle_px(image), target_at - start - moves)
    remedy = "If the camera is not on the head, choose it again, as a fixed one."
    _require_following(px_per_mm * right, px_per_mm * down, 1 / _MAX_SCALE_RATIO, remedy)
    height_mm = abs(complex(*image.shape[:2])) / px_per_mm
    return Mounting(px_per_mm, centre, degrees(right), (down / right).imag > 0, height_mm)


def mounting_when_fixed(arm: SafeArm, camera: Camera, middle: complex, px_per_mm: float, low_z_mm: float) -> Mounting:
    """From the head mark, as it moves about the `middle` of the picture, at safe height and at a lower one.

    The mark's scale is the focal length over its distance from the lens, so two heights give the focal length.
    """
    arms, high, low = middle + np.array(_MARK_MOVES_MM, np.complex128), [], []
    for point in arms:
        _go(arm, point)
        high.append(_find_head_mark(image := camera.capture(), px_per_mm))
        drop_mm = arm.pose.z_mm - low_z_mm
        arm.jog_z(low_z_mm)
        low.append(_find_head_mark(camera.capture(), px_per_mm))
    arm.rise()
    centre, right, down = affine_fit(np.array(high) - _middle_px(image), arms)
    remedy = "If the camera is on the head, choose it again, and say so."
    _require_following(px_per_mm * right, px_per_mm * down, _MIN_MARK_DISTANCE, remedy)
    high_mm_per_px, low_mm_per_px = (float(np.std(arms) / np.std(pixels)) for pixels in (high, low))
    focal_px = drop_mm / max(low_mm_per_px - high_mm_per_px, 1e-9)
    _require_lens(focal_px, image.shape[:2], "Stick the head mark on a part that goes down with the nozzle.")
    return Mounting(px_per_mm, centre, degrees(right), (down / right).imag > 0, focal_px / px_per_mm)


def height_by_parallax(station: Station, piece: CalibrationPiece, near: complex, thickness_mm: float) -> float:
    """A head camera's height. A piece's top is nearer to the lens than the table is, so it passes by faster."""
    calibration, ratios = station.calibration, []
    for side in _PARALLAX_SIDES:
        (one, view), (other, other_view) = (piece.look(near, sign * side) for sign in (1, -1))
        baseline = complex(*view.axis) - complex(*other_view.axis)
        ratios.append(1 - ((one.position - other.position) / baseline).real)
    # The pictures were read as if the piece's top were at the calibration's thickness and height.
    share = 1 - (1 - calibration.thickness_mm / calibration.lens.height_mm) / float(np.mean(ratios))
    height_mm = thickness_mm / max(share, 1e-9)
    remedy = "Check that the piece lies flat, that the belts are tight, and that the camera's mount is firm."
    _require_lens(height_mm * calibration.lens.px_per_mm, calibration.lens.resolution_px, remedy)
    return height_mm


def mounting_of(calibration: Calibration, arm: complex) -> Mounting:
    """What the rig file should say of a calibrated camera."""
    lens = calibration.lens
    seen = complex(calibration.to_table(np.array([lens.middle_px]), arm, 0.0)[0])
    nozzle = calibration.arm_to_table(arm) if calibration.mount == "head" else 0
    return Mounting(lens.px_per_mm, seen - nozzle, lens.roll_deg, lens.mirrored, lens.height_mm)


def with_mirroring(calibration: Calibration, mirrored: bool) -> Calibration:
    """The rig file does not say whether the picture is mirrored."""
    return replace(calibration, lens=replace(calibration.lens, mirrored=mirrored))


def _go(arm: SafeArm, point: complex) -> None:
    if not arm.reaches(goal := ArmPoint(point.real, point.imag)):
        raise CalibrationRefused("The arm has too little room to move here. Jog it nearer to the middle of the table.")
    arm.travel(goal)


def _middle_px(image: Image) -> complex:
    return complex(image.shape[1] - 1, image.shape[0] - 1) / 2


def _find_head_mark(image: Image, px_per_mm: float) -> complex:
    _, pixels = HEAD_MARK.find(image, px_per_mm)
    if len(pixels) < len(HEAD_MARK.corners_mm):
        raise CalibrationRefused("The camera does not see the head mark. Stick it on top of the head, level and lit.")
    return complex(pixels.mean())


def _require_following(right: complex, down: complex, least: float, remedy: str) -> None:
    """`right` and `down` are the arm's moves for what is one millimetre of the table in the picture."""
    if not all(least < abs(move) < _MAX_SCALE_RATIO for move in (right, down)):
        raise CalibrationRefused(
            f"The picture does not follow the arm's moves. {remedy} Otherwise check that the target was printed at "
            "100%, and the firmware's steps per millimetre."
        )


def _require_lens(focal_px: float, size_px: tuple[int, ...], remedy: str) -> None:
    if not _FOCAL_OVER_DIAGONAL[0] < focal_px / abs(complex(*size_px)) < _FOCAL_OVER_DIAGONAL[1]:
        raise CalibrationRefused(f"The camera's height could not be measured. {remedy}")
