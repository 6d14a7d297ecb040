"""Removes a camera's tilt, using four square ArUco markers of one size that lie anywhere on the surface."""

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Points, as_curve
from jigcell.vision.raster import Image, as_grey, rescaled, shrink

FAMILIES = (
    cv2.aruco.DICT_4X4_1000,
    cv2.aruco.DICT_5X5_1000,
    cv2.aruco.DICT_6X6_1000,
    cv2.aruco.DICT_7X7_1000,
    cv2.aruco.DICT_ARUCO_ORIGINAL,
    cv2.aruco.DICT_APRILTAG_36h11,
)
MIN_MARKERS = 3
"""One of the four may be hidden or unreadable."""
# The two limits are assumed, and tested on rendered photos.
SEARCH_PX = 1000
"""Markers are first searched for in a copy of about this size."""
MAX_CORNER_ERROR = 0.04
"""Markers whose corners miss equal squares by more than this share of a side are bent, unequal or misread."""


def find_markers(image: Image) -> NDArray[np.float64]:
    """The corners of the markers in view, as an (n, 4, 2) array, each clockwise on screen."""
    grey = as_grey(image)
    coarsest = max(1, round(max(grey.shape) / SEARCH_PX))
    markers: list[Points] = []
    # A small copy hides creases and tape, and a larger one shows small markers.
    for factor in sorted({coarsest, (coarsest + 1) // 2}, reverse=True):
        for found in _detect_markers(shrink(grey, factor)):
            marker = _refine_corners(grey, rescaled(found, factor), factor)
            if not any(covers(other, marker) for other in markers):
                markers.append(marker)
        if len(markers) >= 4:
            break
    return np.reshape(markers, (-1, 4, 2))


def covers(marker: Points, ring: Points) -> bool:
    return bool(np.linalg.norm(ring.mean(axis=0) - marker.mean(axis=0)) < np.ptp(marker, axis=0).max() / 2)


def _detect_markers(grey: Image) -> NDArray[np.float64]:
    """The markers of the family with the most in view."""
    settings = cv2.aruco.DetectorParameters()
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 13
    best = np.empty((0, 4, 2))
    for family in FAMILIES:
        detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(family), settings)
        found, _, other_squares = detector.detectMarkers(grey)
        if len(found) > len(best):
            best = np.array(found, np.float64).reshape(-1, 4, 2)
        if len(best) >= MIN_MARKERS or len(found) + len(other_squares) < MIN_MARKERS:
            break
    return best


def _refine_corners(grey: Image, marker: Points, factor: int) -> Points:
    stop = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01)
    corners = cv2.cornerSubPix(grey, marker[:, None].astype(np.float32), (2 * factor + 2,) * 2, (-1, -1), stop)
    return np.asarray(corners, np.float64).reshape(4, 2)


def rectifying_homography(markers: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The homography that makes the markers equal squares, and keeps scale and direction at their centre."""
    if len(markers) < MIN_MARKERS:
        return None
    from scipy.optimize import least_squares  # Slow to import, and most photos have no markers.

    centre = markers.mean(axis=(0, 1))
    spread = float(np.abs(markers - centre).max())
    to_unit = np.array([[1, 0, -centre[0]], [0, 1, -centre[1]], [0, 0, spread]]) / spread
    square = np.array([1, 1j, -1, -1j])

    def homography(terms: NDArray[np.float64]) -> NDArray[np.float64]:
        stretch, shear, tilt_x, tilt_y = terms
        rectify = np.array([[1 + stretch, shear, 0], [shear, 1 - stretch, 0], [tilt_x, tilt_y, 1]])
        return np.asarray(np.linalg.inv(to_unit) @ rectify @ to_unit)

    def residuals(terms: NDArray[np.float64]) -> NDArray[np.float64]:
        corners = as_curve(warped(markers, homography(terms)))
        corners -= corners.mean(axis=1, keepdims=True)
        pose = (corners * square.conj()).mean(axis=1, keepdims=True)
        radius = np.abs(pose).mean()
        error = (corners / radius - pose / np.abs(pose) * square) / np.sqrt(2)
        return np.concatenate([error.real.ravel(), error.imag.ravel()])

    fit = least_squares(residuals, np.zeros(4))
    return homography(fit.x) if np.abs(fit.fun).max() < MAX_CORNER_ERROR else None


def warped(points: Points, homography: NDArray[np.float64]) -> Points:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:], np.float64)
