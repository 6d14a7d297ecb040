"""Everything that calibration measures, and the transforms between pixel, table and arm that follow from it.

Pixels and points are complex numbers, x + iy, unless typed otherwise. The fields are the keys of calibration.json.
"""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, NewType, TypeVar

import cv2
import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from jigcell.config import Rig
from jigcell.config.calibration import Step
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.vision.raster import Image

Floats = NDArray[np.float64]
Pair = tuple[float, float]
PixelPoints = NewType("PixelPoints", Floats)
"""Shape (n, 2): right and down, with pixel centres at integers."""
TablePoints = NewType("TablePoints", Floats)
"""Shape (n, 2), in millimetres."""
_Where = TypeVar("_Where", complex, Curve)

# The height map's constants are assumed, and checked on the simulated tables of benchmarks/calibrating.py.
DEGREE = 4
TERMS = tuple((i, total - i) for total in range(DEGREE + 1) for i in range(total + 1))  # Degrees in x and in y.
TERM_PRIOR_SD_MM = np.array([1.0 if sum(term) <= 2 else 0.15 for term in TERMS])
"""How large each term is expected to be. This regularises the map where nothing could be measured."""
_MAX_EXTRAPOLATION = 1.1  # Beyond this multiple of its size the map is held level, because a polynomial diverges.
_UNDISTORT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-13)
"""The fit differentiates numerically, so OpenCV must iterate nearly to rounding error."""


class TablePoint(NamedTuple):
    """A point in the table's frame, which is the arm's frame corrected for scale and squareness."""

    x_mm: float
    y_mm: float


def pair(point: complex) -> Pair:
    return float(point.real), float(point.imag)


def table_point(point: complex) -> TablePoint:
    return TablePoint(*pair(point))


@dataclass(frozen=True)
class Lens:
    """A pinhole camera that points nearly straight down, with Brown's radial distortion.

    A ray is given by its slope: how far it moves over the table for each millimetre that it drops.
    """

    resolution_px: tuple[int, int]
    px_per_mm: float
    height_mm: float
    centre_px: Pair
    roll_deg: float
    tilt_deg: Pair = (0.0, 0.0)
    radial: Pair = (0.0, 0.0)
    mirrored: bool = False
    """True when the table's +y is down in a picture that has +x to the right."""

    def unproject(self, pixels: Curve) -> Curve:
        """The slope of each pixel's ray."""
        distorted = np.asarray(pixels - complex(*self.centre_px), np.complex128) / self._focal_px
        if not distorted.size:  # OpenCV returns None for no points.
            return distorted
        points, terms = as_points(distorted).reshape(-1, 1, 2), np.array([*self.radial, 0.0, 0.0])
        rays = as_curve(cv2.undistortImagePoints(points, np.eye(3), terms, None, _UNDISTORT_UNTIL))
        return _rotate_rays(self._rotation.T, rays.reshape(distorted.shape))

    def project(self, slopes: Curve) -> Curve:
        """The pixel of each ray."""
        ray = _rotate_rays(self._rotation, slopes)
        # The radius is capped, because far outside the picture the polynomial would fold points back into it.
        r2 = np.minimum(ray.real**2 + ray.imag**2, (1.4 * abs(self.middle_px) / self._focal_px) ** 2)
        distorted = ray * (1 + r2 * (self.radial[0] + self.radial[1] * r2))
        return np.asarray(complex(*self.centre_px) + self._focal_px * distorted, np.complex128)

    @property
    def middle_px(self) -> complex:
        return (complex(*self.resolution_px) - (1 + 1j)) / 2

    @property
    def _focal_px(self) -> float:
        return self.px_per_mm * self.height_mm

    @cached_property
    def _rotation(self) -> Floats:
        """From the table's x, y and down to the camera's right, down and forward."""
        roll = cv2.Rodrigues(np.radians([0.0, 0.0, -self.roll_deg]))[0]
        tilt = cv2.Rodrigues(np.radians([*self.tilt_deg, 0.0]))[0]
        return np.asarray(tilt @ np.diag([1.0, 1.0 if self.mirrored else -1.0, 1.0]) @ roll, np.float64)


def _rotate_rays(rotation: Floats, slopes: Curve) -> Curve:
    x, y, z = (a * slopes.real + b * slopes.imag + c for a, b, c in rotation)
    return np.asarray((x + 1j * y) / z, np.complex128)


@dataclass(frozen=True)
class Surface:
    """The height map: the bare table's height above the rig file's `table.z_mm`, as a Legendre series."""

    centre_mm: Pair
    size_mm: Pair
    terms_mm: tuple[float, ...] = (0.0,) * len(TERMS)

    def __post_init__(self) -> None:
        if len(self.terms_mm) != len(TERMS) or min(self.size_mm) <= 0:
            raise ValueError(f"a height map has a positive size and {len(TERMS)} terms")

    @classmethod
    def flat(cls, rig: Rig) -> "Surface":
        """A level map that spans the rig's areas, fiducials and target."""
        areas = (*rig.table.supply, rig.table.assembly)
        corners = [corner for area in areas for corner in zip(area.x_mm, area.y_mm, strict=True)]
        points = np.array([*corners, *rig.table.fiducials_mm, rig.calibrating.target_mm or corners[0]], np.float64)
        (left, low), (right, high) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return cls(((left + right) / 2, (low + high) / 2), (right - left, high - low))

    def covers(self, rig: Rig) -> bool:
        """Whether the map spans all that the rig file puts on the table."""
        wanted = Surface.flat(rig)
        reach = np.abs(np.subtract(wanted.centre_mm, self.centre_mm)) + np.divide(wanted.size_mm, 2)
        return bool(np.all(reach <= _MAX_EXTRAPOLATION * np.divide(self.size_mm, 2)))

    def rise_mm(self, points: Curve | complex) -> Floats:
        coefficients = np.zeros((DEGREE + 1, DEGREE + 1))
        coefficients[tuple(zip(*TERMS, strict=True))] = self.terms_mm
        return np.asarray(legendre.legval2d(*self._normalised(points), coefficients), np.float64)

    def basis(self, points: Curve) -> Floats:
        """The value of each term at each point."""
        along_x, along_y = (legendre.legvander(t, DEGREE) for t in self._normalised(points))
        return np.stack([along_x[:, i] * along_y[:, j] for i, j in TERMS], axis=1)

    def _normalised(self, points: Curve | complex) -> tuple[Floats, Floats]:
        """Coordinates that run from -1 to 1 across the map."""
        offset = points - complex(*self.centre_mm)
        u, v = 2 * offset.real / self.size_mm[0], 2 * offset.imag / self.size_mm[1]
        return np.clip(u, -_MAX_EXTRAPOLATION, _MAX_EXTRAPOLATION), np.clip(v, -_MAX_EXTRAPOLATION, _MAX_EXTRAPOLATION)


@dataclass(frozen=True)
class Touch:
    """Where the empty cup met the bare table."""

    arm_mm: Pair
    z_mm: float


@dataclass(frozen=True)
class Sticker:
    """A fiducial or head mark in one picture. Its corners stay in pixels, so they outlast a new fit of the lens."""

    arm_mm: Pair
    corners_px: tuple[Pair, Pair, Pair, Pair]
    touch: Touch | None = None
    """Where the cup met it, if the arm can reach and probe it."""


@dataclass(frozen=True)
class References:
    """What each homing is checked against. A homing's shift is its offset from the one that first saw the stickers."""

    fiducials: tuple[Sticker, ...]
    """The one nearest to home first."""
    head_mark: Sticker | None
    """The sticker on the head, which shows a fixed camera where the arm is."""
    usual_shift_mm: Pair = (0.0, 0.0)
    """The mean shift over `homings` homings."""
    scatter_mm: float = 0.0
    """The standard deviation of the shift in each axis."""
    usual_z_shift_mm: float = 0.0
    homings: int = 1
    repeatability_mm: float = 0.0
    """The standard deviation in each axis on returning to one place without homing."""


@dataclass(frozen=True)
class Accuracy:
    """The placing error over the verification's moves."""

    moves: int
    p95_mm: float
    max_mm: float
    p95_deg: float
    max_deg: float


@dataclass(frozen=True)
class Calibration:
    """Arm positions here are corrected for the homing's shift, and approached from below in every axis."""

    mount: Literal["head", "fixed"]
    safe_z_mm: float
    datum_z_mm: float
    """The arm z from which the lens's height and the height map count."""
    lens: Lens
    camera_mm: Pair
    """The point under the lens: from the nozzle's axis on a head, on the table when fixed."""
    surface: Surface
    thickness_mm: float
    axis_scale: Pair = (1.0, 1.0)
    squareness_deg: float = 0.0
    """How much more than a right angle lies between the arm's x and y."""
    turn_scale: float = 1.0
    """Table degrees for each degree of the nozzle; negative when it turns the other way."""
    runout_mm: Pair = (0.0, 0.0)
    """From the nozzle's axis to the cup's centre, at a turn of zero."""
    backlash_mm: Pair = (0.0, 0.0)
    backlash_deg: float = 0.0
    references: References | None = None
    steps: tuple[Step, ...] = ()
    """The steps that have been done."""
    accuracy: Accuracy | None = None
    grip_s: float = 0.0
    release_s: float = 0.0
    """The waits that the vacuum needs, with a margin. Each is 0 if the rig file's was long enough."""

    @classmethod
    def nominal(cls, rig: Rig) -> "Calibration":
        """The rig exactly as its rig file describes it."""
        camera = rig.camera
        centre_px = ((camera.resolution_px[0] - 1) / 2, (camera.resolution_px[1] - 1) / 2)
        return cls(
            mount=camera.mount,
            safe_z_mm=rig.arm.safe_z_mm,
            datum_z_mm=rig.table.z_mm,
            lens=Lens(camera.resolution_px, camera.px_per_mm, camera.height_mm, centre_px, camera.roll_deg),
            camera_mm=camera.centre_mm,
            surface=Surface.flat(rig),
            thickness_mm=rig.pieces.thickness_mm,
        )

    def table_z_mm(self, point: TablePoint) -> float:
        """The arm's z with the empty cup just touching the bare table."""
        return self.datum_z_mm + float(self.surface.rise_mm(complex(*point)))

    def arm_to_table(self, arm: _Where) -> _Where:
        """Where on the table the nozzle's axis is, with the arm there."""
        centre, (x_axis, y_axis) = complex(*self.surface.centre_mm), self._axes
        point: _Where = centre + x_axis * (arm - centre).real + y_axis * (arm - centre).imag
        return point

    def table_to_arm(self, point: complex) -> complex:
        centre, (x_axis, y_axis) = complex(*self.surface.centre_mm), self._axes
        offset = (point - centre).conjugate()
        return centre + complex((offset * y_axis).imag, -(offset * x_axis).imag) / (x_axis.conjugate() * y_axis).imag

    def sticker_on_table(self, sticker: Sticker) -> Curve:
        return self.to_table(as_curve(sticker.corners_px), complex(*sticker.arm_mm), 0.0)

    def lens_at(self, arm: Curve | complex) -> Curve:
        """The point under the lens with the arm there."""
        arms = np.asarray(arm, np.complex128)
        carried = self.arm_to_table(arms) if self.mount == "head" else np.zeros_like(arms)
        return np.asarray(complex(*self.camera_mm) + carried, np.complex128)

    def to_table(self, pixels: Curve, arm: Curve | complex, height_mm: Floats | float) -> Curve:
        """Where the pixels' rays are at that height above the table's surface."""
        lens, slopes = self.lens_at(arm), self.lens.unproject(pixels)
        drop_mm = self.lens.height_mm - height_mm
        # The surface is so nearly level that its height at a first guess is good to a few micrometres.
        return np.asarray(lens + slopes * (drop_mm - self.surface.rise_mm(lens + slopes * drop_mm)), np.complex128)

    def to_pixels(self, points: Curve, arm: Curve | complex, height_mm: Floats | float) -> Curve:
        drop_mm = self.lens.height_mm - height_mm - self.surface.rise_mm(points)
        return self.lens.project((points - self.lens_at(arm)) / drop_mm)

    @cached_property
    def _axes(self) -> tuple[complex, complex]:
        """One millimetre of each of the arm's axes, on the table. Each takes half of the error in squareness."""
        half = math.radians(self.squareness_deg) / 2
        return cmath.rect(self.axis_scale[0], -half), 1j * cmath.rect(self.axis_scale[1], half)


@dataclass(frozen=True, eq=False)
class View:
    """A picture, and where its pixels are. Heights are above the table: 0 for paper, the thickness for a piece."""

    image: Image
    calibration: Calibration
    arm: complex
    """Where the arm was, corrected for the homing's shift."""

    @property
    def axis(self) -> TablePoint:
        """The point under the lens."""
        return table_point(complex(self.calibration.lens_at(self.arm)))

    def to_table(self, pixels: PixelPoints, height_mm: float) -> TablePoints:
        return TablePoints(as_points(self.calibration.to_table(as_curve(pixels).ravel(), self.arm, height_mm)))

    def to_pixels(self, points: TablePoints, height_mm: float) -> PixelPoints:
        return PixelPoints(as_points(self.calibration.to_pixels(as_curve(points).ravel(), self.arm, height_mm)))

    def around(self, point: complex, radius_mm: float, height_mm: float = 0.0) -> tuple[Image, complex]:
        """The part of the picture within that distance of a point in x and y, and the pixel at its top left."""
        rim = point + radius_mm * np.exp(2j * np.pi * np.arange(16) / 16).astype(np.complex128)
        pixels = as_points(self.calibration.to_pixels(rim, self.arm, height_mm))
        size = self.image.shape[1::-1]
        left, top = np.clip(pixels.min(axis=0), 0, size).astype(int)
        right, bottom = np.clip(pixels.max(axis=0) + 1, 0, size).astype(int)
        return self.image[top:bottom, left:right], complex(left, top)
