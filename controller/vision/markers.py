"""Undoing a camera's tilt by four square ArUco markers of one size, wherever they lie on the surface."""

import cv2
import numpy as np
from numpy.typing import NDArray

from controller.vision.curves import as_curve
from controller.vision.piece import Points
from controller.vision.raster import Image, enlarged, shrink

FAMILIES = (
    cv2.aruco.DICT_4X4_1000,
    cv2.aruco.DICT_5X5_1000,
    cv2.aruco.DICT_6X6_1000,
    cv2.aruco.DICT_7X7_1000,
    cv2.aruco.DICT_ARUCO_ORIGINAL,
    cv2.aruco.DICT_APRILTAG_36h11,
)
SEARCH_PX = 1000
WORST_FIT = 0.04
"""Markers whose corners miss equal squares by more than this share of a side are bent, unequal or misread."""


def find_markers(image: Image) -> NDArray[np.float64]:
    """The corners of the markers in view, as an (n, 4, 2) array, each clockwise on screen."""
    grey = image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
    factor = max(1, max(grey.shape) // SEARCH_PX // 2 + (max(grey.shape) > 1.5 * SEARCH_PX))
    small = shrink(grey, factor)
    settings = cv2.aruco.DetectorParameters()
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 23
    best = np.empty((0, 4, 2))
    for family in FAMILIES:
        detector = cv2.aruco.ArucoDetector(cv2.aruco.getPredefinedDictionary(family), settings)
        found, _, other_squares = detector.detectMarkers(small)
        if len(found) > len(best):
            best = enlarged(np.array(found, np.float64).reshape(-1, 4, 2), factor)
        if len(best) >= 4 or len(found) + len(other_squares) < 4:
            break
    if len(best):
        stop = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01)
        corners = cv2.cornerSubPix(
            grey, best.reshape(-1, 1, 2).astype(np.float32), (2 * factor + 2,) * 2, (-1, -1), stop
        )
        best = np.asarray(corners, np.float64).reshape(-1, 4, 2)
    return best


def levelling(markers: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """The homography that makes the markers equal squares, keeping the size and direction of things amid them."""
    if len(markers) < 4:
        return None
    from scipy.optimize import least_squares  # Slow to import, and most photos have no markers.

    centre = markers.mean(axis=(0, 1))
    spread = float(np.abs(markers - centre).max())
    to_unit = np.array([[1, 0, -centre[0]], [0, 1, -centre[1]], [0, 0, spread]]) / spread
    square = np.array([1, 1j, -1, -1j])

    def homography(terms: NDArray[np.float64]) -> NDArray[np.float64]:
        stretch, shear, tilt_x, tilt_y = terms
        level = np.array([[1 + stretch, shear, 0], [shear, 1 - stretch, 0], [tilt_x, tilt_y, 1]])
        return np.asarray(np.linalg.inv(to_unit) @ level @ to_unit)

    def misses(terms: NDArray[np.float64]) -> NDArray[np.float64]:
        corners = as_curve(warped(markers, homography(terms)))
        corners -= corners.mean(axis=1, keepdims=True)
        pose = (corners * square.conj()).mean(axis=1, keepdims=True)
        radius = np.abs(pose).mean()
        miss = (corners / radius - pose / np.abs(pose) * square) / np.sqrt(2)
        return np.concatenate([miss.real.ravel(), miss.imag.ravel()])

    fit = least_squares(misses, np.zeros(4))
    return homography(fit.x) if np.abs(fit.fun).max() < WORST_FIT else None


def warped(points: Points, homography: NDArray[np.float64]) -> Points:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:], np.float64)
