"""The simulated camera's true geometry."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from jigcell.config.camera import CameraSettings
from jigcell.geometry.curves import Curve
from jigcell.sim.physics import RigErrors


@dataclass(frozen=True, eq=False)
class Optics:
    """A tilted pinhole camera with Brown's distortion, kept apart from calibration's model so as to test it.

    Offsets are measured on the table from the point under the lens, and depths downwards from the lens.
    """

    focal_px: float
    centre_px: complex
    radial: tuple[float, float, float]
    tangential: complex
    rotation: NDArray[np.float64]
    """Takes the table's axes to the camera's: right, down, forward."""

    def project(self, offsets: Curve, depths_mm: NDArray[np.float64] | float) -> Curve:
        x, y, z = self._rotate(self.rotation, offsets, -np.asarray(depths_mm))
        ray = np.asarray((x + 1j * y) / z, np.complex128)
        return np.asarray(
            self.centre_px + self.focal_px * (ray * self._distortion(ray) + self._decentring(ray)), np.complex128
        )

    def unproject(self, pixels: Curve) -> Curve:
        """The offset that each pixel sees for each millimetre of depth."""
        ray = seen = (pixels - self.centre_px) / self.focal_px
        for _ in range(8):
            ray = (seen - self._decentring(ray)) / self._distortion(ray)
        x, y, z = self._rotate(self.rotation.T, ray, np.ones(1))
        return np.asarray((x + 1j * y) / -z, np.complex128)

    def _distortion(self, ray: Curve) -> NDArray[np.float64]:
        # Far outside the picture the polynomial would fold points back into it.
        squared = np.minimum(ray.real**2 + ray.imag**2, 1.0)
        return 1 + squared * (self.radial[0] + squared * (self.radial[1] + squared * self.radial[2]))

    def _decentring(self, ray: Curve) -> Curve | complex:
        return self.tangential and 2 * self.tangential * ray * ray.conj() + self.tangential.conjugate() * ray**2

    @staticmethod
    def _rotate(matrix: NDArray[np.float64], xy: Curve, z: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        return [a * xy.real + b * xy.imag + c * z for a, b, c in matrix]


def true_optics(camera: CameraSettings, rig_errors: RigErrors) -> Optics:
    width, height = camera.resolution_px
    roll = Rotation.from_euler("z", -(camera.roll_deg + rig_errors.camera_roll_deg), degrees=True)
    tilt = Rotation.from_rotvec([rig_errors.camera_tilt_deg.real, rig_errors.camera_tilt_deg.imag, 0], degrees=True)
    return Optics(
        focal_px=camera.px_per_mm * camera.height_mm * rig_errors.camera_scale,
        centre_px=complex(width - 1, height - 1) / 2 + rig_errors.lens_centre_px,
        radial=(*rig_errors.lens_radial, rig_errors.lens_k3),
        tangential=rig_errors.lens_tangential,
        rotation=tilt.as_matrix() @ np.diag([1.0, -1.0, -1.0]) @ roll.as_matrix(),
    )
