"""Aligns a piece's print with a stored picture of it. No wall or shadow reaches the print, so neither biases this."""

import cmath

import cv2
import numpy as np
from scipy.linalg import eigh

from jigcell.calibration.model import Floats
from jigcell.calibration.patch import Patch
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_points
from jigcell.vision.raster import Float32Array, disc

# Chosen by trial on the simulated rigs of benchmarks/calibrating.py.
_RIM_MM = 1.3  # The rounded edge is left out, because its shading changes as the piece turns.
_BLUR_PX = 0.7
_MAX_ROUNDS, _SETTLED_PX = 10, 0.005
_MIN_AGREEMENT = 0.5
"""How alike the two pictures' gradients must be, for every way of moving. Noise gives 0, and so do parallel stripes."""
_HOPELESS_AGREEMENT = 0.1


class PrintTemplate:
    """Lucas-Kanade alignment over shift, turn and scale, with changes of lighting projected out."""

    def __init__(self, patch: Patch, pose: Pose, outline: Curve) -> None:
        """`outline` is in the piece's coordinates, and `pose` is where the piece lies in this patch."""
        self._px_per_mm = patch.px_per_mm
        self._half_px = int(np.abs(outline).max() * patch.px_per_mm) + 2
        ring = np.rint(as_points(outline * patch.px_per_mm) + self._half_px).astype(np.int32)
        face = cv2.fillPoly(np.zeros((2 * self._half_px + 1,) * 2, np.uint8), [ring], 1)
        rows, columns = np.nonzero(cv2.erode(face, disc(_RIM_MM * patch.px_per_mm)))
        self._inside = rows * len(face) + columns
        self._x, self._y = (np.repeat(each - self._half_px, 3).astype(np.float32) for each in (columns, rows))
        self._colours, jacobian = self._sample(_smooth(patch), patch, pose.position, pose.turn)
        channels = np.tile(np.eye(3, dtype=np.float32), (len(rows), 1)).T
        shades = np.vstack([channels, self._colours])
        self._lighting = np.linalg.qr(np.vstack([shades, shades * self._x, shades * self._y]).T)[0]
        self._jacobian = self._without_lighting(jacobian)
        self._information = self._jacobian @ self._jacobian.T + np.eye(4)

    def align(self, patch: Patch, guess: Pose) -> Pose | None:
        """The pose near the guess at which the print matches. None if it does not, or is too plain to tell."""
        picture, position, turn = _smooth(patch), guess.position, guess.turn
        for _ in range(_MAX_ROUNDS):
            colours, jacobian = self._sample(picture, patch, position, turn)
            gain = np.float32((self._colours.mean() + 1) / (colours.mean() + 1))
            # The two pictures' noise is independent, so this product holds only what both show.
            shared = gain * self._jacobian @ jacobian.T
            shared = (shared + shared.T) / 2
            if _agreement(shared, self._information) < _HOPELESS_AGREEMENT:
                return None
            x, y, angle, growth = np.linalg.solve(
                (self._information + 2 * shared) / 3, self._jacobian @ (self._colours - gain * colours)
            )
            position += turn * complex(x, y) / self._px_per_mm
            turn *= cmath.exp(complex(growth, angle))
            if abs(complex(x, y)) + abs(angle) * self._half_px < _SETTLED_PX:
                break
        # Both pictures' detail counts. Otherwise the piece's edge, seen at a wrong turn, can match a blank face.
        seen = gain * self._without_lighting(jacobian)
        agreement = _agreement(shared, (self._information + seen @ seen.T) / 2)
        return Pose(position, turn / abs(turn)) if agreement > _MIN_AGREEMENT else None

    def _without_lighting(self, jacobian: Float32Array) -> Float32Array:
        return np.asarray(jacobian - jacobian @ self._lighting @ self._lighting.T, np.float32)

    def _sample(
        self, picture: Float32Array, patch: Patch, position: complex, turn: complex
    ) -> tuple[Float32Array, Float32Array]:
        """The face's colours in one row, and their derivatives by x, y, the turn and the log of the scale."""
        step = turn * patch.px_per_mm / self._px_per_mm
        start = (position - patch.corner) * patch.px_per_mm - step * self._half_px * (1 + 1j)
        matrix = np.array([[step.real, -step.imag, start.real], [step.imag, step.real, start.imag]])
        size = (2 * self._half_px + 1,) * 2
        upright = cv2.warpAffine(picture, matrix, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        planes = upright, cv2.Sobel(upright, -1, 1, 0, scale=1 / 8), cv2.Sobel(upright, -1, 0, 1, scale=1 / 8)
        colours, dx, dy = (np.asarray(each, np.float32).reshape(-1, 3).take(self._inside, 0).ravel() for each in planes)
        return colours, np.stack([dx, dy, dy * self._x - dx * self._y, dx * self._x + dy * self._y])


def _agreement(shared: Float32Array, information: Floats) -> float:
    """The share of the information that both pictures hold, for the way of moving where that is least."""
    return float(eigh(shared, information, eigvals_only=True)[0])


def _smooth(patch: Patch) -> Float32Array:
    return np.asarray(cv2.GaussianBlur(patch.faces.image.astype(np.float32), (0, 0), _BLUR_PX), np.float32)
