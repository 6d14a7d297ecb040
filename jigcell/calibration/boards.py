"""The printed ChArUco boards, and finding their corners in a picture."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.vision.raster import Image, sample

_MARKER_SHARE = 0.75  # Of a square's width. Fixed by the targets that have been printed.
_MARKER_BITS = 6  # Across one marker of OpenCV's 4x4 dictionary, its border included.
_BIT_PX = 4.0
"""Markers are read at about this many pixels a bit (assumed), or failing that twice as many, for speed."""


@dataclass(frozen=True)
class CharucoTarget:
    """A ChArUco board. Places on it are in millimetres from its middle, to the right and down the page."""

    squares: tuple[int, int]
    square_mm: float
    first_id: int
    margin_mm: float = 3.0

    def image(self, px_per_mm: int) -> Image:
        """The board with its white margin. Edges fall on whole pixels when `px_per_mm` is even."""
        margin = round(self.margin_mm * px_per_mm)
        width, height = (round(count * self.square_mm * px_per_mm) for count in self.squares)
        return np.pad(np.asarray(self._charuco.generateImage((width, height)), np.uint8), margin, constant_values=255)

    @cached_property
    def corners_mm(self) -> Curve:
        corners = as_curve(np.asarray(self._charuco.getChessboardCorners()).reshape(-1, 3)[:, :2])
        return np.asarray(corners - corners.mean(), np.complex128)

    def find(self, image: Image, px_per_mm: float) -> tuple[Curve, Curve]:
        """The corners in view: their places on the board, and their pixels. The picture may be mirrored."""
        ids: NDArray[np.int_] = np.empty(0, int)
        pixels: Curve = np.empty(0, np.complex128)
        if min(image.shape[:2]) < 16:
            return pixels, pixels
        grey = _as_grey(image)
        shrink = max(1, int(px_per_mm * self.square_mm * _MARKER_SHARE / _MARKER_BITS / _BIT_PX))
        for factor, mirror in itertools.product((shrink, shrink // 2 or 0.5), (False, True)):
            ids, pixels = max((ids, pixels), self._read(grey, factor, mirror), key=lambda found: len(found[0]))
            if len(ids) >= min(8, len(self.corners_mm)):
                break
        # The sub-pixel window must not take in the markers beside a corner.
        half = max(2, round(0.7 * px_per_mm * self.square_mm * (1 - _MARKER_SHARE) / 2))
        room = np.minimum(as_points(pixels), grey.shape[::-1] - as_points(pixels)).min(axis=1) > half + 3
        if not room.any():
            return pixels[room], pixels[room]
        stop = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.002)
        start = as_points(pixels[room]).astype(np.float32).reshape(-1, 1, 2)
        refined = cv2.cornerSubPix(grey, start, (half, half), (-1, -1), stop)
        return self.corners_mm[ids[room]], as_curve(refined).ravel()

    def _read(self, grey: Image, factor: float, mirror: bool) -> tuple[NDArray[np.int_], Curve]:
        rows, columns = (int(size // factor * factor) for size in grey.shape)
        method = cv2.INTER_AREA if factor >= 1 else cv2.INTER_CUBIC
        small = cv2.resize(grey[:rows, :columns], None, fx=1 / factor, fy=1 / factor, interpolation=method)
        corners, ids, _, _ = self._detector.detectBoard(cv2.flip(small, 1) if mirror else small)
        if ids is None or not len(ids):
            return np.empty(0, int), np.empty(0, np.complex128)
        order = np.argsort(np.ravel(ids))
        pixels = as_curve(corners).ravel()[order]
        pixels = small.shape[1] - 1 - pixels.conj() if mirror else pixels
        return np.ravel(ids).astype(int)[order], (pixels + 0.5 + 0.5j) * factor - (0.5 + 0.5j)

    @cached_property
    def _charuco(self) -> cv2.aruco.CharucoBoard:
        ids = self.first_id + np.arange(self.squares[0] * self.squares[1] // 2, dtype=np.int32)
        markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_250)
        return cv2.aruco.CharucoBoard(self.squares, self.square_mm, _MARKER_SHARE * self.square_mm, markers, ids)

    @cached_property
    def _detector(self) -> cv2.aruco.CharucoDetector:
        settings = cv2.aruco.DetectorParameters()
        settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 15
        settings.minMarkerPerimeterRate = 0.01
        # A marker and the white square round it are closer than the default allows two candidates to be.
        settings.minMarkerDistanceRate = 0.03
        return cv2.aruco.CharucoDetector(self._charuco, detectorParams=settings)


TARGET = CharucoTarget((15, 19), 12.0, 0)
FIDUCIAL = CharucoTarget((3, 3), 8.0, 200)
HEAD_MARK = CharucoTarget((3, 3), 8.0, 210)


def _as_grey(image: Image) -> Image:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)


def blur_mm(image: Image, places: Curve, pixels: Curve) -> float:
    """The sigma of the Gaussian blur that the target's edges show, taken in the worse of its two directions."""
    across = np.linspace(-1, 1, 13)
    half_mm = TARGET.square_mm * (1 - _MARKER_SHARE) / 2 * 0.7
    blurs = [0.0]
    for direction in (1, 1j):
        first, second = np.nonzero(np.abs(places - places[:, None] - direction * TARGET.square_mm) < 0.1)
        if len(first):
            normal = 1j * (pixels[second] - pixels[first]) / TARGET.square_mm * half_mm
            middles = (pixels[first] + pixels[second]) / 2
            edges = sample(_as_grey(image), as_points(middles[:, None] + normal[:, None] * across))
            steepest = np.abs(np.diff(edges)).max(axis=1) / (half_mm * (across[1] - across[0]))
            blurs.append(float(np.median(np.ptp(edges, axis=1) / (steepest + 1e-6))) / np.sqrt(2 * np.pi))
    return max(blurs)
