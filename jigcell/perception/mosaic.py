"""Orthophotos, which show the table from straight above with +y up: a stitched mosaic, and portraits of pieces."""

import cv2
import numpy as np

from jigcell.calibration import View
from jigcell.config.table import Area
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_points
from jigcell.perception.piece_model import PieceModel
from jigcell.vision.drawing import MAX_PICTURE_PX, TABLE
from jigcell.vision.raster import Image, as_bgr, shrink

# The resolutions, the border round a mosaic and its tiles, and the warp's mesh spacing. All are assumed.
PORTRAIT_PX_PER_MM = 8.0
_MAX_PX_PER_MM = 4.0
_MARGIN_MM = 12.0
_MESH_PX = 32


class Mosaic:
    def __init__(self, area: Area) -> None:
        width_mm, height_mm = (size + 2 * _MARGIN_MM for size in area.size_mm)
        self._scale = min(_MAX_PX_PER_MM, MAX_PICTURE_PX / max(width_mm, height_mm))
        self._top_left = complex(area.x_mm[0] - _MARGIN_MM, area.y_mm[1] + _MARGIN_MM)
        self.image = np.full((round(height_mm * self._scale), round(width_mm * self._scale), 3), TABLE, np.uint8)
        self._painted = np.zeros(self.image.shape[:2], bool)

    def add(self, view: View, tile: Area, height_mm: float) -> None:
        """Paint that tile, and those parts of a margin round it that are still unpainted."""
        rows, cols = self._window(tile, _MARGIN_MM)
        top_left = self._top_left + complex(cols.start, -rows.start) / self._scale
        size = self.image[rows, cols].shape[1::-1]
        patch = as_bgr(rectified(view, Pose(top_left), self._scale, (size[0], size[1]), height_mm))
        self._painted[self._window(tile, 0)] = False
        np.copyto(self.image[rows, cols], patch, where=~self._painted[rows, cols, None])
        self._painted[rows, cols] = True

    def _window(self, tile: Area, margin_mm: float) -> tuple[slice, slice]:
        left, right = (x - self._top_left.real for x in (tile.x_mm[0] - margin_mm, tile.x_mm[1] + margin_mm))
        top, bottom = (self._top_left.imag - y for y in (tile.y_mm[1] + margin_mm, tile.y_mm[0] - margin_mm))
        top, bottom, left, right = (max(0, round(mm * self._scale)) for mm in (top, bottom, left, right))
        return slice(top, bottom), slice(left, right)


def portrait_outline(shape: PieceModel) -> Curve:
    """The piece's outline in the pixels of its portrait."""
    return shape.outline.conj() * PORTRAIT_PX_PER_MM + portrait_half_px(shape) * (1 + 1j)


def portrait_half_px(shape: PieceModel) -> int:
    return int(round(shape.radius_mm, 1) * PORTRAIT_PX_PER_MM) + 3


def rectified(view: View, top_left: Pose, px_per_mm: float, size_px: tuple[int, int], height_mm: float) -> Image:
    """Warp a view to an orthophoto. The mapping is exact at the nodes of a mesh, and interpolated between them."""
    xs, ys = (_MESH_PX * (np.arange(-1, size // _MESH_PX + 2) + 0.5) - 0.5 for size in size_px)
    grid = np.asarray((xs - 1j * ys[:, None]) / px_per_mm, np.complex128)
    mesh = view.calibration.to_pixels(top_left(grid), view.arm, height_mm)
    factor = max(1, int(view.calibration.lens.px_per_mm / px_per_mm))
    mesh = (mesh + 0.5 + 0.5j) / factor - (0.5 + 0.5j)
    maps = cv2.resize(as_points(mesh).astype(np.float32), None, fx=_MESH_PX, fy=_MESH_PX)
    x, y = cv2.split(maps[_MESH_PX : _MESH_PX + size_px[1], _MESH_PX : _MESH_PX + size_px[0]])
    source = shrink(view.image, factor)
    return np.asarray(cv2.remap(source, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8)
