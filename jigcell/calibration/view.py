"""A picture, and where on the table its pixels are."""

from dataclasses import dataclass

import numpy as np

from jigcell.calibration.model import Calibration
from jigcell.calibration.points import PixelPoints, TablePoint, TablePoints, table_point
from jigcell.geometry.curves import as_curve, as_points
from jigcell.vision.raster import Image


@dataclass(frozen=True, eq=False)
class View:
    """Heights are above the table's surface at each point: 0 for paper, the thickness for a piece's top."""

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


def middle_offset_mm(calibration: Calibration) -> complex:
    """The offset from the point under the lens to what the middle of the picture shows. Tilt causes it."""
    lens = calibration.lens
    return complex(lens.unproject(np.array([lens.middle_px]))[0]) * (lens.height_mm - calibration.thickness_mm)


def field_mm(calibration: Calibration) -> tuple[float, float]:
    """The size of an upright rectangle, centred in the picture, that is always in view at a piece's top."""
    lens, surface = calibration.lens, calibration.surface
    along = np.linspace(-1, 1, 65)
    square = np.concatenate([along - 1j, along + 1j, 1j * along - 1, 1j * along + 1])
    frame = lens.middle_px + lens.middle_px.real * square.real + 1j * lens.middle_px.imag * square.imag
    highest_mm = calibration.thickness_mm + float(np.abs(surface.terms_mm).sum())
    edge = np.abs(as_points(lens.unproject(frame) * (lens.height_mm - highest_mm) - middle_offset_mm(calibration)))
    half = edge.max(axis=0)
    width, height = 2 * half * (edge / half).max(axis=1).min()
    return float(width), float(height)
