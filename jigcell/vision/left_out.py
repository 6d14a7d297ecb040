"""What the things that were not taken for pieces may be: lost pieces, square tiles, or pieces without corners."""

from collections import Counter

import cv2
import numpy as np

from jigcell.geometry.curves import Points, signed_area
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import HARMLESS, Reason

# All assumed.
LOST_SIZE_RANGE = (0.4, 2.0)
"""The size of a lost piece, or of what shows of it, as a multiple of the photo's typical piece."""
MIN_ALIKE = 6
"""So many rejects of one kind, if they also outnumber the pieces, are taken to be the puzzle."""
MIN_TILE_FILL = 0.85
"""The share of its bounding rectangle that a tile fills. A coin fills 0.79."""
MAX_PIECE_SOLIDITY = 0.95
"""The share of its convex hull that a piece with tabs and blanks fills."""


def lost_pieces(detections: Detections) -> Counter[int]:
    """For each photo's index, about how many pieces its rejects may be, going by their size and shape."""
    job_size = _typical_size([detection.outline_px for detection in detections.pieces])
    lost = Counter[int]()
    for index, photo in enumerate(detections.photos):
        typical = _typical_size([detection.outline_px for detection in photo.detections]) or job_size
        for reject in photo.rejects:
            size = _typical_size([reject.outline_px]) / typical
            if reject.reason is Reason.CLUMP:
                lost[index] += max(1, round(size**2))
            elif reject.reason not in HARMLESS and LOST_SIZE_RANGE[0] < size < LOST_SIZE_RANGE[1]:
                lost[index] += int(_solidity(reject.outline_px) < MAX_PIECE_SOLIDITY)
    return +lost


def mostly_tiles(detections: Detections) -> bool:
    fills = [abs(cv2.contourArea(ring)) / np.prod(cv2.minAreaRect(ring)[1]) for ring in _misshapen(detections)]
    return _outnumber(sum(fill > MIN_TILE_FILL for fill in fills), detections)


def mostly_cornerless(detections: Detections) -> bool:
    solidities = [_solidity(ring) for ring in _misshapen(detections)]
    return _outnumber(sum(solidity < MAX_PIECE_SOLIDITY for solidity in solidities), detections)


def _misshapen(detections: Detections) -> list[cv2.typing.MatLike]:
    rejects = (reject for photo in detections.photos for reject in photo.rejects)
    return [reject.outline_px.astype(np.float32) for reject in rejects if reject.reason is Reason.SHAPE]


def _solidity(ring: cv2.typing.MatLike) -> float:
    points = ring.astype(np.float32)
    return cv2.contourArea(points) / cv2.contourArea(cv2.convexHull(points))


def _outnumber(count: int, detections: Detections) -> bool:
    return count >= MIN_ALIKE and count > len(detections.pieces)


def _typical_size(outlines: list[Points]) -> float:
    return float(np.sqrt(np.median([abs(signed_area(outline)) for outline in outlines]))) if outlines else 0.0
