"""A square of the table seen from straight above at a piece's top, and the outline network's view of it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from jigcell.calibration.model import View
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.vision.face_map import FaceMap
from jigcell.vision.network import PIECE_PX, face_distances
from jigcell.vision.raster import Image, as_bgr, colour_norm, shrink

_CELL_PX = 8  # The lens's model is evaluated, and the mat is sampled, once in a cell of this size.
_MAT_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Patch:
    """Pixels are complex numbers here too. The picture's x and y are the table's."""

    view: View
    faces: FaceMap
    corner: complex
    """The point of the table at the first pixel."""
    px_per_mm: float

    def to_pixels(self, points: Curve) -> Curve:
        return (points - self.corner) * self.px_per_mm

    def to_table(self, pixels: Curve) -> Curve:
        return self.corner + pixels / self.px_per_mm

    def in_picture(self, points: Curve) -> bool:
        """Whether the camera's own picture holds all these points."""
        pixels = self.view.calibration.to_pixels(points, self.view.arm, self.view.calibration.thickness_mm)
        return bool(
            np.all((as_points(pixels) > 1) & (as_points(pixels) < np.subtract(self.view.image.shape[1::-1], 2)))
        )


def patch_of(view: View, centre: complex, radius_mm: float, piece_mm: float) -> Patch:
    """Rectify the view round a point, at the network's scale for a piece whose area is `piece_mm` squared."""
    px_per_mm = PIECE_PX / piece_mm
    cells = math.ceil(2 * radius_mm * px_per_mm / _CELL_PX)
    # One more cell all round lets `resize` interpolate up to the patch's edge.
    along = (np.arange(cells + 2) - (cells + 1) / 2) * _CELL_PX / px_per_mm
    nodes = view.calibration.to_pixels(centre + along + 1j * along[:, None], view.arm, view.calibration.thickness_mm)
    oversize = max(1, round(view.calibration.lens.px_per_mm / px_per_mm))  # Against aliasing.
    cell_px = oversize * _CELL_PX
    x, y = (
        cv2.resize(part.astype(np.float32), None, fx=cell_px, fy=cell_px)[cell_px:-cell_px, cell_px:-cell_px]
        for part in (nodes.real, nodes.imag)
    )
    large = np.asarray(cv2.remap(view.image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8)
    image = as_bgr(shrink(large, oversize))
    mat = _bare_mat(image)
    distance, error = face_distances(image, mat, np.ones(image.shape[:2], np.uint8))
    corner = centre - (1 + 1j) * (len(image) - 1) / 2 / px_per_mm
    return Patch(view, FaceMap(image, mat, 1.0, np.zeros(2), distance, error), corner, px_per_mm)


def _bare_mat(image: Image) -> Image:
    """The mat without what lies on it: a plane in each colour, fitted robustly from the colour of the patch's rim."""
    small = shrink(image, _CELL_PX).astype(np.float32)
    places = as_curve(np.indices(small.shape[:2]).transpose(1, 2, 0))
    basis = np.stack([np.ones(places.shape), places.real, places.imag], axis=-1).astype(np.float32)
    rim = np.ones(places.shape, bool)
    rim[2:-2, 2:-2] = False
    mat = np.median(small[rim], axis=0)
    for _ in range(_MAT_ROUNDS):
        misses = colour_norm(small - mat)
        bare = misses <= 2.5 * np.median(misses[rim]) + 1
        mat = basis @ np.linalg.lstsq(basis[bare], small[bare])[0]
    return np.asarray(cv2.resize(np.rint(mat).clip(0, 255).astype(np.uint8), image.shape[1::-1]), np.uint8)
