"""The test piece's outline in a picture, and how it lies compared with when it was first seen."""

import cv2
import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from jigcell.calibration.boards import _as_grey as as_grey
from jigcell.calibration.model import View
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.vision.raster import Image, sample

_LEAST_AREA_MM2 = 60.0
_LEAST_CONTRAST = 25.0
_SAMPLES = 512
_SAME_SHAPE_MM = 0.25


class Shape:
    """An outline about its own centre, lying as it did when it was first seen."""

    def __init__(self, outline: Curve) -> None:
        circle = shapely.maximum_inscribed_circle(shapely.Polygon(as_points(outline)).buffer(0), 0.05)
        self.outline = outline - complex(*circle.coords[0])
        self.radius_mm = float(np.abs(self.outline).max())
        self._normals = _normals(self.outline, 2)
        self._index = KDTree(as_points(self.outline))

    def pose_of(self, outline: Curve) -> Pose | None:
        """None when the outline is of something else."""
        own, seen = self.outline - self.outline.mean(), outline - outline.mean()
        agreement = np.fft.ifft(np.fft.fft(seen) * np.fft.fft(own).conj())
        turn = complex(np.exp(1j * np.angle(agreement[np.abs(agreement).argmax()])))
        centre = complex(outline.mean() - turn * self.outline.mean())
        for _ in range(5):
            local = (outline - centre) / turn
            nearest = self._index.query(as_points(local))[1]
            normals = self._normals[nearest]
            gaps, lever = ((local - self.outline[nearest]) / normals).real, local / normals
            # Light and focus swell an outline, and a rough calibration scales it. Neither must read as a move.
            slopes = np.column_stack([normals.real, normals.imag, -lever.imag, lever.real, np.ones(len(gaps))])
            weights = 1 / np.hypot(1, gaps / (4 * np.median(np.abs(gaps)) + 0.01))
            change = np.linalg.lstsq(slopes * weights[:, None], gaps * weights)[0]
            centre, turn = centre + turn * complex(*change[:2]), turn * complex(np.exp(1j * change[2]))
        return Pose(centre, turn) if np.std(gaps - slopes @ change) < _SAME_SHAPE_MM else None


def outlines_near(view: View, point: complex, radius_mm: float) -> list[Curve]:
    """Whatever stands out from the table wholly within that distance, nearest first, at the height of a piece's top."""
    height_mm, px_per_mm = view.calibration.thickness_mm, view.calibration.lens.px_per_mm
    part, origin = view.around(point, radius_mm, height_mm)
    if min(part.shape[:2]) < 16:
        return []
    grey = as_grey(part)
    contrast = cv2.absdiff(cv2.blur(grey, (3, 3)), np.full_like(grey, np.median(grey[::4, ::4])))
    level = max(cv2.threshold(contrast, 0, 1, cv2.THRESH_OTSU)[0], _LEAST_CONTRAST)
    found = []
    for contour in cv2.findContours((contrast > level).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        whole = min(left, top, grey.shape[1] - left - width, grey.shape[0] - top - height) > 3
        if whole and cv2.contourArea(contour) > _LEAST_AREA_MM2 * px_per_mm**2:
            pixels = _on_the_edge(grey, as_curve(contour).ravel(), max(3.0, 0.3 * px_per_mm))
            found.append(_evenly(view.calibration.to_table(pixels + origin, view.arm, height_mm)))
    return sorted(found, key=lambda outline: abs(outline.mean() - point))


def _smoothed(ring: Curve, sigma: float) -> Curve:
    return as_curve(gaussian_filter1d(as_points(ring), sigma, axis=0, mode="wrap"))


def _normals(ring: Curve, sigma: float) -> Curve:
    smooth = _smoothed(ring, sigma)
    return np.asarray(-1j * np.exp(1j * np.angle(np.roll(smooth, -1) - np.roll(smooth, 1))), np.complex128)


def _on_the_edge(grey: Image, ring: Curve, reach_px: float) -> Curve:
    """Move each point to the middle of the change in brightness across it."""
    ring, normals, across = _smoothed(ring, 1.5), _normals(ring, 3), np.linspace(-reach_px, reach_px, 13)
    change = np.diff(sample(grey, as_points(ring[:, None] + normals[:, None] * across))) ** 2 + 1e-6
    return _smoothed(ring + normals * (change @ ((across[1:] + across[:-1]) / 2)) / change.sum(axis=1), 1.5)


def _evenly(ring: Curve) -> Curve:
    """Equally spaced, and anticlockwise."""
    ring = ring if np.vdot(ring, np.roll(ring, -1)).imag > 0 else ring[::-1]
    closed = np.append(ring, ring[0])
    along = np.append(0, np.cumsum(np.abs(np.diff(closed))))
    return np.asarray(np.interp(np.linspace(0, along[-1], _SAMPLES, endpoint=False), along, closed), np.complex128)
