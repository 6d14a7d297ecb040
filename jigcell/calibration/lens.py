"""Pixels to rays and back: a nearly downward pinhole behind Brown's radial distortion."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from jigcell.calibration.points import Floats, Plane
from jigcell.config.camera import CameraSettings


@dataclass(frozen=True)
class Lens:
    """A ray is given by its slope: how far it moves over the table for each millimetre that it drops."""

    resolution_px: tuple[int, int]
    px_per_mm: float
    height_mm: float
    centre_px: tuple[float, float]
    roll_deg: float
    tilt_deg: tuple[float, float] = (0.0, 0.0)
    radial: tuple[float, float] = (0.0, 0.0)
    mirrored: bool = False
    """True when the table's +y is down in a picture that has +x to the right."""

    @classmethod
    def nominal(cls, camera: CameraSettings) -> "Lens":
        width, height = camera.resolution_px
        centre = ((width - 1) / 2, (height - 1) / 2)
        return cls(camera.resolution_px, camera.px_per_mm, camera.height_mm, centre, camera.roll_deg)

    def slopes(self, pixels: Plane) -> Plane:
        bent = (pixels - complex(*self.centre_px)) / (self.px_per_mm * self.height_mm)
        k1, k2 = self.radial
        bent_squared = bent.real**2 + bent.imag**2
        shrink = np.ones(np.shape(bent))
        for _ in range(4):  # Newton's method on the radius.
            r2 = shrink**2 * bent_squared
            shrink -= (shrink * (1 + r2 * (k1 + k2 * r2)) - 1) / np.maximum(1 + r2 * (3 * k1 + 5 * k2 * r2), 0.2)
        return _seen_from(self._rotation.T, np.asarray(bent * shrink, np.complex128))

    def pixels(self, slopes: Plane) -> Plane:
        ray = _seen_from(self._rotation, slopes)
        # Far outside the picture the polynomial would fold points back into it.
        r2 = np.minimum(ray.real**2 + ray.imag**2, self._widest_squared)
        bent = ray * (1 + r2 * (self.radial[0] + self.radial[1] * r2))
        return np.asarray(complex(*self.centre_px) + self.px_per_mm * self.height_mm * bent, np.complex128)

    @property
    def middle_px(self) -> complex:
        return (complex(*self.resolution_px) - (1 + 1j)) / 2

    @property
    def _widest_squared(self) -> float:
        return (1.4 * abs(self.middle_px) / (self.px_per_mm * self.height_mm)) ** 2

    @cached_property
    def _rotation(self) -> Floats:
        """From the table's x, y and down to the camera's right, down and forward."""
        roll = cv2.Rodrigues(np.radians([0.0, 0.0, -self.roll_deg]))[0]
        tilt = cv2.Rodrigues(np.radians([*self.tilt_deg, 0.0]))[0]
        return np.asarray(tilt @ np.diag([1.0, 1.0 if self.mirrored else -1.0, 1.0]) @ roll, np.float64)


def _seen_from(rotation: Floats, slopes: Plane) -> Plane:
    x, y, z = (a * slopes.real + b * slopes.imag + c for a, b, c in rotation)
    return np.asarray((x + 1j * y) / z, np.complex128)
