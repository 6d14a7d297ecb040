"""From a contour of whole pixels to a sub-pixel outline, and the colours along it."""

from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Points, arc_lengths, as_curve, outward_normals, resample, signed_area
from jigcell.vision.background import attenuate_luminance, distance_from_shadow
from jigcell.vision.blobs import ONE_PIECE_ELONGATION, elongation
from jigcell.vision.raster import Float32Array, Image, colour_norm, crop_around, median, sample

# A piece's size is the square root of its area. These are assumed, and checked by benchmarks/photos.py.
MAX_POINTS = 8000  # In one outline.
POINTS_PER_SIZE = 200  # An outline's points are a pixel apart, or this many to a piece's size if that is fewer.
_SEARCH_SHARE = 0.05  # How far the true edge may be from the traced contour, in piece sizes.
_HORIZON = 12  # How many neighbours on each side influence a point's choice of edge.
_MAX_SPUR_WIDTH = 0.075  # In piece sizes. The necks of tabs and blanks are twice as wide.
_MAX_SPUR_AREA = 0.015  # As a share of a piece's area.

Real = TypeVar("Real", np.float32, np.float64)


def smoothed(values: NDArray[Real], sigma: float) -> NDArray[Real]:
    """Gaussian smoothing round a ring, with sigma in points."""
    margin = int(3 * sigma) + 1
    padded = values.take(np.arange(-margin, len(values) + margin), axis=0, mode="wrap")
    rows = np.ascontiguousarray(padded.reshape(len(padded), -1).T)  # OpenCV is quick along rows, and slow across many.
    blurred = cv2.GaussianBlur(rows, (2 * margin + 1, 1), sigma)
    return np.asarray(blurred[:, margin:-margin].T.reshape(values.shape), values.dtype)


def with_spacing(ring: Points, spacing_px: float, max_points: int = MAX_POINTS) -> Points:
    perimeter = arc_lengths(as_curve(ring))[-1]
    return resample(ring, int(np.clip(perimeter / spacing_px, 16, max_points)), closed=True)


def ring_of(contour: cv2.typing.MatLike, sigma: float = 1.5) -> Points:
    """A traced contour, smoothed, and moved from the outermost pixels' centres out to their edge."""
    ring = contour.reshape(-1, 2).astype(np.float64)
    ring = smoothed(ring if cv2.contourArea(contour, oriented=True) > 0 else ring[::-1], sigma)[:: int(sigma)]
    return ring + 0.45 * outward_normals(ring)


def remove_spurs(ring: Points, piece_px: float) -> Points:
    """Cut across narrow detours: a fibre or a crumb against the edge, or a line of print in the surface's colour."""
    ring = with_spacing(ring, piece_px / 70)
    curve, index = as_curve(ring), np.arange(len(ring))
    spans = np.arange(6, min(64, len(ring) // 4), 2)
    widths = np.abs(curve.take(index[:, None] + spans, mode="wrap") - curve[:, None]) * (70 / piece_px)
    savings = np.where(widths < 70 * _MAX_SPUR_WIDTH, spans - 3.5 * widths, 0)
    if not savings.size:
        return ring
    # The notches between pieces that touch are kept, because they show where to separate them.
    alone = signed_area(ring) < 1.6 * piece_px**2 and elongation(ring) < ONE_PIECE_ELONGATION
    kept = np.ones(len(ring), bool)
    best = savings.max(axis=1)
    for start in np.argsort(-best)[: np.count_nonzero(best > 0)]:
        detour = (start + np.arange(spans[savings[start].argmax()] + 1)) % len(ring)
        if kept[detour].all():
            area = signed_area(ring[detour]) / piece_px**2
            kept[detour[1:-1]] = not (-_MAX_SPUR_AREA * alone < area < _MAX_SPUR_AREA)
    return ring[kept]


def snap_to_edge(image: Image, ring: Points, surface: Float32Array, piece_px: float) -> Points:
    """Move a traced ring onto the piece's edge: choose the right edge, then find its steepest slope."""
    detail_px = max(1.0, piece_px / POINTS_PER_SIZE)
    crop, origin = crop_around(image, ring, _SEARCH_SHARE * piece_px + 6 * detail_px)
    picture = cv2.GaussianBlur(crop.astype(np.float32), (0, 0), max(0.7, 0.4 * detail_px))
    ring = with_spacing(_likeliest_edge(picture, ring - origin, surface, piece_px), detail_px)
    normals = detail_px * outward_normals(smoothed(ring, 1.5))
    offsets = np.linspace(-3.5, 3.5, 15, dtype=np.float32)
    profiles = _profiles(picture, ring, normals, offsets)
    shifts, strengths = _peaks(smoothed(colour_norm(profiles[:, 2:] - profiles[:, :-2]), 1.0), offsets[1:-1])
    usual = median(shifts)
    # Smooth more where the steepest slope jumps between glints and the card's wall.
    sigma = 1.0 + 8 * float(np.abs(shifts - usual).mean())
    shifts = smoothed(np.clip(shifts, usual - 1, usual + 1) * strengths, sigma) / smoothed(strengths, sigma)
    return with_spacing(smoothed(ring + shifts[:, None] * normals, 0.7), detail_px) + origin


def _likeliest_edge(picture: cv2.typing.MatLike, ring: Points, surface: Float32Array, piece_px: float) -> Points:
    """The smooth path near the ring where the colour changes most sharply from background or shadow to piece."""
    ring = smoothed(with_spacing(ring, max(1.0, piece_px / 70)), 1.0)
    normals = outward_normals(smoothed(ring, 1.0))
    offsets = np.linspace(-1, 1, 21, dtype=np.float32) * np.float32(max(3.0, _SEARCH_SHARE * piece_px))
    profiles = _profiles(picture, ring, normals, offsets)
    # Both measures saturate, so that bold print further in does not outscore a faint edge.
    foreign = distance_from_shadow(profiles, surface)
    foreign /= foreign + 0.25 * float(colour_norm(profiles[:, :2] - surface).mean()) + 1
    slopes = colour_norm(attenuate_luminance(profiles[:, 2:] - profiles[:, :-2], surface, 0.5))
    slopes /= slopes + float(slopes.max(axis=1).mean()) + 1e-3
    gains = np.maximum(foreign[:, :-2] - foreign[:, 2:], 0) + 0.7 * slopes
    gains /= float(gains.max(axis=1).mean()) + 1e-6
    path = _best_path(gains - 0.3 * np.square(offsets[1:-1] / offsets[-1]))
    weights = (gains * gains + 1e-6) * (np.abs(np.arange(gains.shape[1]) - path[:, None]) <= 1)
    shifts = smoothed(weights @ offsets[1:-1] / weights.sum(axis=1), 0.7)
    return smoothed(ring + shifts[:, None] * normals, 0.5)


def _best_path(gains: Float32Array) -> NDArray[np.intp]:
    """Each row's column on the path of most gain, less penalties for changing column: Viterbi over `_HORIZON` rows."""
    greedy = np.asarray(gains.argmax(axis=1))
    if np.abs(np.diff(greedy)).max() <= 2:
        return greedy
    both_ways = np.stack([gains.T, gains.T[:, ::-1]])
    total = both_ways
    for _ in range(_HORIZON):
        before = np.concatenate([total[..., -1:], total[..., :-1]], axis=2)
        for step, penalty in ((1, 0.25), (2, 0.7)):
            moved = before - penalty
            np.maximum(before[:, step:], moved[:, :-step], out=before[:, step:])
            np.maximum(before[:, :-step], moved[:, step:], out=before[:, :-step])
        total = before + both_ways
    return np.asarray((total[0] + total[1, :, ::-1] - gains.T).argmax(axis=0))


def _profiles(picture: cv2.typing.MatLike, ring: Points, normals: Points, offsets: Float32Array) -> Float32Array:
    """The colours along each point's normal."""
    x, y = (np.stack([ring[:, k], normals[:, k]], 1).astype(np.float32) @ [offsets**0, offsets] for k in (0, 1))
    return np.asarray(cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32)


def _peaks(slopes: Float32Array, offsets: Float32Array) -> tuple[Float32Array, Float32Array]:
    """The offset and height of each row's peak, by mean shift from the highest one near zero."""
    place = offsets[(slopes * np.exp(-0.5 * (offsets / 1.2) ** 2)).argmax(axis=1)]
    energy = slopes * slopes * slopes + 1e-9
    for _ in range(3):
        weights = energy * np.exp(-0.5 * np.square((offsets - place[:, None]) / 1.2))
        total = weights @ np.ones_like(offsets)
        place = weights @ offsets / total
    return place, np.cbrt(total)


def edge_contrast(image: Image, ring: Points) -> float:
    """The step in colour across the ring that two thirds of its points exceed, ignoring the picture's border."""
    ring = resample(ring, 200, closed=True)
    reach_px = max(2.0, 0.012 * np.sqrt(abs(signed_area(ring))))
    crop, origin = crop_around(image, ring, reach_px + 1)
    across = reach_px * np.array([[-1], [1]]) * outward_normals(ring)[:, None]
    sides = sample(crop, (ring - origin)[:, None] + across)
    steps = colour_norm(smoothed(sides[:, :1] - sides[:, 1:], 1.0))[:, 0]
    in_view = ((ring > 1) & (ring < np.array(image.shape[1::-1]) - 2)).all(axis=1)
    return float(np.sort(steps[in_view])[in_view.sum() // 3]) if in_view.any() else 0.0
