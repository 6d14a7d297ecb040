"""Compares a picture with what should be on the table, and finds the patches that neither pieces nor mat explain."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from jigcell.calibration import View
from jigcell.config.table import Area
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_points
from jigcell.perception.mosaic import rectified
from jigcell.perception.piece_model import SAMPLE_MM, Face, PieceModel
from jigcell.perception.search_lines import MIN_CONTRAST
from jigcell.vision.raster import Float32Array, Mask, colour_norm, disc

Flags = NDArray[np.bool_]

_PX_PER_MM = 2.0
"""The resolution of the comparison. Chosen to give four pixels across a sample of a face."""
_EDGE_MM = 1.5
"""Pixels this close to a piece's free edge are ignored. Chosen to cover the smoothing and 0.5 mm of pose error."""
_MIN_WIDTH_MM = 3.0
"""Thinner patches are seams, shadows or blur. Chosen as the width of a small screwdriver's shaft."""
MIN_AREA_MM2 = 25.0
"""Smaller patches are taken for dust. Chosen to be close to the limit in `blobs`."""
_LIGHT_RATIO = 1.5
"""The most by which the light on one spot differs between two views. The simulator's vignetting reaches 1.43."""
_SHADING_RATIO = 1.2
"""The same, once a piece's overall brightness has been matched. The simulator's vignetting leaves up to 1.15."""
_NOISE_LEVELS = 10.0
"""Grey levels allowed on top of those ratios, for dark colours. Four times the simulated sensor's noise."""
FIDUCIAL_MM = 20.0
"""The radius that is ignored round a fiducial. Assumed to cover its sticker, and the error in sticking it down."""


@dataclass(frozen=True, eq=False)
class Patch:
    """A connected part of the table that does not look as it should."""

    points: Curve
    """The table position of each of its pixels."""
    colours: Float32Array
    """One row for each pixel."""
    bare: Flags
    """Which pixels have the mat's colour. There, a piece is missing or something of that colour covers it."""

    @property
    def middle(self) -> complex:
        """The pixel nearest to the centroid."""
        return complex(self.points[np.abs(self.points - self.points.mean()).argmin()])

    def within(self, region: shapely.Geometry) -> Flags:
        return np.asarray(shapely.contains_xy(region, self.points.real, self.points.imag))

    def coloured_like(self, faces: Sequence[Face]) -> Flags:
        """Which pixels have a colour that is within the range of one of those faces."""
        alike = np.zeros(len(self.points), bool)
        for face in faces:
            alike |= _between(self.colours, face.colours.min(axis=0), face.colours.max(axis=0), _LIGHT_RATIO)
        return alike


def area_mm2(pixels: Flags) -> float:
    return float(pixels.sum()) / _PX_PER_MM**2


class TopView:
    """Part of a picture, as seen from straight above and smoothed to the resolution of a `Face`."""

    def __init__(self, view: View, area: Area, height_mm: float) -> None:
        self._top_left = complex(area.x_mm[0], area.y_mm[1])
        width, height = (max(int(size * _PX_PER_MM), 1) for size in area.size_mm)
        image = rectified(view, Pose(self._top_left), _PX_PER_MM, (width, height), height_mm).astype(np.float32)
        smoothed = cv2.GaussianBlur(image, (0, 0), 0.3 * SAMPLE_MM * _PX_PER_MM)
        self._image = np.asarray(np.atleast_3d(smoothed), np.float32)

    def anomalies(
        self, pieces: Iterable[tuple[PieceModel, Pose]], mat: PieceModel, fiducials: Iterable[complex]
    ) -> list[Patch]:
        """The patches that show neither those pieces nor bare table.

        A piece comes before any that it lies on. `mat` is any piece, for the table's colour.
        """
        covered, explained = np.zeros(self._image.shape[:2], np.uint8), np.zeros(self._image.shape[:2], bool)
        for shape, pose in pieces:
            self._compare(shape, pose, covered, explained)
        colour = np.array(mat.mat, np.float32)
        difference = self._image - colour
        near_mat = (
            colour_norm(difference if difference.shape[2] > 1 else difference[..., 0]) < MIN_CONTRAST * mat.contrast
        )
        bare = near_mat & _between(self._image, colour, colour, _LIGHT_RATIO)
        explained |= bare & (covered == 0)
        explained |= cv2.morphologyEx(covered, cv2.MORPH_GRADIENT, disc(_EDGE_MM * _PX_PER_MM)) > 0
        unexplained = (~explained).astype(np.uint8)
        for fiducial in fiducials:
            at = self._pixels(np.array([fiducial]))[0]
            cv2.circle(unexplained, (round(at.real), round(at.imag)), round(FIDUCIAL_MM * _PX_PER_MM), 0, cv2.FILLED)
        return self._patches(unexplained, bare)

    def _pixels(self, points: Curve) -> Curve:
        return np.asarray((points - self._top_left).conj() * _PX_PER_MM, np.complex128)

    def _compare(self, shape: PieceModel, pose: Pose, covered: Mask, explained: Flags) -> None:
        """Mark the pixels that the piece covers, and those of them that look like its face."""
        ring = as_points(self._pixels(pose(shape.ring)))
        left, top = np.clip(ring.min(axis=0) - 1, 0, covered.shape[::-1]).astype(int)
        right, bottom = np.clip(ring.max(axis=0) + 2, 0, covered.shape[::-1]).astype(int)
        if left == right or top == bottom:
            return
        window = np.s_[top:bottom, left:right]
        mask = np.zeros_like(covered[window])
        cv2.fillPoly(mask, [np.rint(ring - (left, top)).astype(np.int32)], 1)
        rows, cols = np.nonzero(mask)
        visible = covered[window][rows, cols] == 0
        covered[window] |= mask
        rows, cols = rows + top, cols + left
        if shape.face is None or shape.face.channels != self._image.shape[2] or not visible.any():
            # An older journal has no faces, and another camera's cannot be compared.
            explained[rows[visible], cols[visible]] = True
            return
        local = (self._top_left + (cols - 1j * rows) / _PX_PER_MM - pose.position) / pose.turn
        side = len(shape.face.samples)
        col, row = np.clip(as_points(local.conj()) / SAMPLE_MM + side / 2, 0, side - 1).astype(int).T
        low, high = (np.atleast_3d(limit)[row, col] for limit in shape.face.limits)
        seen = self._image[rows, cols]
        gain = np.median(((seen.sum(axis=1) + 1) / ((low + high).sum(axis=1) / 2 + 1))[visible])
        gain = np.clip(gain, 1 / _LIGHT_RATIO, _LIGHT_RATIO)
        explained[rows, cols] |= _between(seen, gain * low, gain * high, _SHADING_RATIO)

    def _patches(self, unexplained: Mask, bare: Flags) -> list[Patch]:
        thick = cv2.morphologyEx(unexplained, cv2.MORPH_OPEN, disc(_MIN_WIDTH_MM * _PX_PER_MM / 2 - 1))
        # Growing the patches joins the parts of an object that lies across a piece's edge.
        count, labels = cv2.connectedComponents(cv2.dilate(thick, disc((_EDGE_MM + 1) * _PX_PER_MM)))
        patches = []
        for label in range(1, count):
            if area_mm2(pixels := (labels == label) & (thick > 0)) >= MIN_AREA_MM2:
                rows, cols = np.nonzero(pixels)
                points = np.asarray(self._top_left + (cols - 1j * rows) / _PX_PER_MM, np.complex128)
                patches.append(Patch(points, self._image[pixels], bare[pixels]))
        return patches


def _between(values: Float32Array, low: Float32Array, high: Float32Array, ratio: float) -> Flags:
    """Whether every channel is within the limits, once they have been widened by the ratio."""
    return np.asarray(np.all((values >= low / ratio - _NOISE_LEVELS) & (values <= high * ratio + _NOISE_LEVELS), -1))
