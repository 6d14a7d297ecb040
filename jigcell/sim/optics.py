"""The simulated camera's true geometry: a tilted pinhole behind a distorting lens."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from jigcell.config.camera import CameraSettings
from jigcell.sim.curves import Curve
from jigcell.sim.rig_errors import RigErrors


@dataclass(frozen=True, eq=False)
class Optics:
    """Offsets are from the point under the lens, and depths from the lens down."""

    focal_px: float
    centre_px: complex
    radial: tuple[float, float]
    rotation: NDArray[np.float64]
    """From table axes to the camera's: right, down, forward."""

    def project(self, offsets: Curve, depths_mm: NDArray[np.float64] | float) -> Curve:
        x, y, z = self._turned(self.rotation, offsets, -np.asarray(depths_mm))
        ray = np.asarray((x + 1j * y) / z, np.complex128)
        return np.asarray(self.centre_px + self.focal_px * ray * self._stretch(ray), np.complex128)

    def slopes(self, pixels: Curve) -> Curve:
        """The offset that each pixel sees for each millimetre of depth."""
        ray = seen = (pixels - self.centre_px) / self.focal_px
        for _ in range(8):
            ray = seen / self._stretch(ray)
        x, y, z = self._turned(self.rotation.T, ray, np.ones(1))
        return np.asarray((x + 1j * y) / -z, np.complex128)

    def _stretch(self, ray: Curve) -> NDArray[np.float64]:
        # Far outside the picture the polynomial would fold points back into it.
        squared = np.minimum(ray.real**2 + ray.imag**2, 1.0)
        return 1 + squared * (self.radial[0] + self.radial[1] * squared)

    @staticmethod
    def _turned(matrix: NDArray[np.float64], xy: Curve, z: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        return [a * xy.real + b * xy.imag + c * z for a, b, c in matrix]


def true_optics(camera: CameraSettings, flaws: RigErrors) -> Optics:
    width, height = camera.resolution_px
    roll = Rotation.from_euler("z", -(camera.roll_deg + flaws.camera_roll_deg), degrees=True)
    tilt = Rotation.from_rotvec([flaws.camera_tilt_deg.real, flaws.camera_tilt_deg.imag, 0], degrees=True)
    return Optics(
        focal_px=camera.px_per_mm * camera.height_mm * flaws.camera_scale,
        centre_px=complex(width - 1, height - 1) / 2 + flaws.lens_centre_px,
        radial=flaws.lens_radial,
        rotation=tilt.as_matrix() @ np.diag([1.0, -1.0, -1.0]) @ roll.as_matrix(),
    )
