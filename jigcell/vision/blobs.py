"""Rough measures of a shape, from before its corners are known."""

from collections.abc import Sequence

import cv2
import numpy as np

ONE_PIECE_ELONGATION = 1.75
"""Most single pieces are less elongated than this, and most pairs that touch are more."""


def elongation(ring: cv2.typing.MatLike) -> float:
    """The ratio of the axes of the ellipse with the same moments."""
    moments = cv2.moments(ring.astype(np.float32))
    spread, skew = moments["mu20"] + moments["mu02"], np.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    return float(np.sqrt((spread + skew) / max(spread - skew, 1e-9)))


def piece_shaped(contour: cv2.typing.MatLike) -> bool:
    """Neither convex, like a mat, a coin or a marker, nor stringy, like a crease."""
    solidity = cv2.contourArea(contour) / cv2.contourArea(cv2.convexHull(contour))
    sides = cv2.minAreaRect(contour)[1]
    return 0.5 < solidity < 0.95 and max(sides) < 2.5 * min(sides)


def typical_size(rings: Sequence[cv2.typing.MatLike]) -> float:
    """The median root of the area, weighted so that crumbs and likely clumps count for little."""
    sizes = np.sqrt([cv2.contourArea(ring.astype(np.float32)) for ring in rings])
    weights = sizes * [1 if elongation(ring) < ONE_PIECE_ELONGATION else 0.2 for ring in rings]
    order = np.argsort(sizes)
    running = np.cumsum(weights[order])
    return float(sizes[order[np.searchsorted(running, running[-1] / 2)]])
