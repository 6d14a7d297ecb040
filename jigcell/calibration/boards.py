"""The ChArUco target and stickers: finding their corners in a picture, and printing them at true scale."""

import io
import itertools
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ImageDraw, ImageFont

from jigcell.config.calibration import RULER_MM
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.vision.raster import Image, as_grey, sample

PAPERS_MM = {"a4": (210.0, 297.0), "letter": (215.9, 279.4)}
PX_PER_MM = 30  # 762 dots an inch: finer than an office printer's 600, so that only the printer's own grid shows.
_MAX_BLUR_MM, _MAX_BLUR_PX = 0.22, 2.0  # A sigma. The larger of the two applies. Assumed.
_STICKER_PITCH_MM = 42.0  # Leaves room for scissors.
_MARKER_SHARE = 0.75  # Of a square's width. Fixed by the targets that have been printed.
_MARKER_BITS = 6  # Across one marker of OpenCV's 4x4 dictionary, its border included.
_BIT_PX = 4.0  # For speed, markers are read at about this many pixels a bit (assumed), or failing that twice as many.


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
        grey = as_grey(image)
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


def max_blur_mm(px_per_mm: float) -> float:
    return max(_MAX_BLUR_MM, _MAX_BLUR_PX / px_per_mm)


def blur_mm(image: Image, places: Curve, pixels: Curve, board: CharucoTarget = TARGET) -> float:
    """The sigma of the Gaussian blur that the board's edges show, taken in the worse of its two directions."""
    across = np.linspace(-1, 1, 13)
    half_mm = board.square_mm * (1 - _MARKER_SHARE) / 2 * 0.7
    blurs = [0.0]
    for direction in (1, 1j):
        first, second = np.nonzero(np.abs(places - places[:, None] - direction * board.square_mm) < 0.1)
        if len(first):
            normal = 1j * (pixels[second] - pixels[first]) / board.square_mm * half_mm
            middles = (pixels[first] + pixels[second]) / 2
            edges = sample(as_grey(image), as_points(middles[:, None] + normal[:, None] * across))
            steepest = np.abs(np.diff(edges)).max(axis=1) / (half_mm * (across[1] - across[0]))
            blurs.append(float(np.median(np.ptp(edges, axis=1) / (steepest + 1e-6))) / np.sqrt(2 * np.pi))
    return max(blurs)


def target_pdf(paper: str) -> bytes:
    file = io.BytesIO()
    first, second = pages(paper)
    first.save(file, "PDF", resolution=PX_PER_MM * 25.4, save_all=True, append_images=[second], title="jigcell target")
    return file.getvalue()


def pages(paper: str) -> tuple[PIL.Image.Image, PIL.Image.Image]:
    """The target's page and the stickers' page. Positions are from the middle, so they suit either paper."""
    target, stickers = _Page(paper), _Page(paper)
    target.board(TARGET, 0, -12)
    target.ruler(108)
    target.text("jigcell target. Print at 100%, not 'fit to page'. Tape it down flat, without creases.", 0, 124)
    stickers.text("Fiducials: cut along the frames, and stick one at each of table.fiducials_mm.", 0, -100)
    for row in range(2):
        for column in range(4):
            stickers.board(FIDUCIAL, (column - 1.5) * _STICKER_PITCH_MM, row * _STICKER_PITCH_MM - 72, framed=True)
    stickers.text("Head marks, for a fixed camera only: stick one on top of the head, above the nozzle.", 0, 20)
    for column in range(2):
        stickers.board(HEAD_MARK, (column - 0.5) * _STICKER_PITCH_MM, 48, framed=True)
    stickers.ruler(108)
    return target.image, stickers.image


class _Page:
    def __init__(self, paper: str) -> None:
        width, height = (round(size * PX_PER_MM) for size in PAPERS_MM[paper])
        self.image = PIL.Image.new("1", (width, height), 1)
        self._draw = ImageDraw.Draw(self.image)

    def board(self, board: CharucoTarget, x_mm: float, y_mm: float, *, framed: bool = False) -> None:
        picture = PIL.Image.fromarray(board.image(PX_PER_MM) > 127)
        x, y = self._at(x_mm, y_mm)
        left, top = x - picture.width // 2, y - picture.height // 2
        self.image.paste(picture, (left, top))
        if framed:
            self._draw.rectangle((left, top, left + picture.width, top + picture.height), outline=0, width=4)

    def ruler(self, y_mm: float) -> None:
        for mm in range(int(RULER_MM) + 1):
            x, y = self._at(mm - RULER_MM / 2, y_mm)
            length_mm = 4 if mm % 10 == 0 else 3 if mm % 5 == 0 else 2
            self._draw.rectangle((x - 3, y, x + 2, y + length_mm * PX_PER_MM), fill=0)
            if mm % 10 == 0:
                self.text(str(mm), mm - RULER_MM / 2, y_mm + 6.5)
        self.text(f"This ruler must measure {RULER_MM:.0f} mm.", 0, y_mm + 11.5)

    def text(self, words: str, x_mm: float, y_mm: float) -> None:
        self._draw.text(self._at(x_mm, y_mm), words, fill=0, font=ImageFont.load_default(3.2 * PX_PER_MM), anchor="mm")

    def _at(self, x_mm: float, y_mm: float) -> tuple[int, int]:
        return self.image.width // 2 + round(x_mm * PX_PER_MM), self.image.height // 2 + round(y_mm * PX_PER_MM)
