"""Compares views of pieces by outline and print, whatever their scale, turn and light."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from jigcell.geometry.curves import Curve, as_curve, as_points, centroid, signed_area
from jigcell.vision.detect import Photo
from jigcell.vision.raster import Float32Array, Image, disc, rescaled, sample

# Lengths are in piece sizes.
# Chosen by trial on real sets and their pieces pasted on other card. `benchmarks.repeats` checks them.
PIECE_PX = 36
PATCH_PX = 2 * PIECE_PX
MIN_DETAIL = 1.2
"""A face whose `detail` is lower is plain card or plain print."""
SAME_EDGE = 0.03
"""Two outlines agree where they are this close."""

_MARGIN_PX = 4
"""The rim of a face is ignored: it shows the card's wall, and is shaded alike on all pieces."""
_RADII = np.array([0.12, 0.24, 0.36, 0.48, 0.6, 0.72])
_ANGLES = 48
_HARMONICS = 10
_OUTLINE_WEIGHT = 0.4
"""The outline's share of a signature. The print has the rest."""
_PLAIN_SIGNATURE = 2.0
"""The norm of a plain face's harmonics, in 8-bit CIELAB levels."""
_PAIRS_PER_BLOCK = 100_000
_ICP_RANGES = (0.15, 0.08, 0.05, 0.04, 0.03, 0.03)
_MIN_OVERLAP = 0.08
"""Any two prints can be made to agree in a smaller area, as a share of a piece's."""


@dataclass(frozen=True, eq=False)
class Face:
    """One view of a piece, centred and brought to a standard size, but not turned."""

    centre_px: complex
    size_px: float
    ring: Curve
    """The outline about its centroid, in piece sizes."""
    corners: Curve
    patch: Image
    """(PATCH_PX, PATCH_PX, 3), in OpenCV's 8-bit CIELAB. Black for a mask."""

    def mask(self) -> Image:
        corners = np.rint(16 * in_patch(self.ring)).astype(np.int32)
        return np.asarray(cv2.fillPoly(np.zeros((PATCH_PX, PATCH_PX), np.uint8), [corners], 1, shift=4), np.uint8)

    def detail(self) -> float:
        """How much print there is to know the piece by: the RMS of its pattern, in 8-bit CIELAB levels."""
        return _rms(_patterns([self.patch], _inner(self.mask()))[0])


@dataclass(frozen=True)
class Likeness:
    outline: float
    """The share of the two outlines that coincide."""
    pattern: float
    """The normalised cross-correlation of the two prints."""
    detail: float
    """The `detail` of the plainer view, where the two overlap."""


def faces_in(photo: Photo) -> Iterator[Face]:
    sizes = [float(np.sqrt(signed_area(detection.outline_px))) for detection in photo.detections]
    picture, scale = _reduced_preview(photo, min(sizes)) if sizes and photo.preview else (None, 1.0)
    for detection, size in zip(photo.detections, sizes, strict=True):
        centre = centroid(detection.outline_px)
        patch = np.zeros((PATCH_PX, PATCH_PX, 3), np.uint8)
        if picture is not None:
            side = max(2, round(size * scale * PATCH_PX / PIECE_PX))
            crop = cv2.getRectSubPix(picture, (side, side), rescaled(centre, scale).tolist())
            small = cv2.resize(crop, (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA)
            patch = np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2Lab), np.uint8)
        ring = as_curve(detection.outline_px - centre) / size
        yield Face(complex(*centre), size, ring[::2], ring[list(detection.piece.corners)], patch)


def _reduced_preview(photo: Photo, piece_px: float) -> tuple[Image, float]:
    """The preview and its scale. JPEG is much quicker to decode at a half or a quarter of its size."""
    flags = {1: cv2.IMREAD_COLOR, 2: cv2.IMREAD_REDUCED_COLOR_2, 4: cv2.IMREAD_REDUCED_COLOR_4}
    factor = max(f for f in flags if f == 1 or piece_px * photo.preview_scale / f >= PIECE_PX)
    picture = cv2.imdecode(np.frombuffer(photo.preview or b"", np.uint8), flags[factor])
    return np.asarray(picture, np.uint8), photo.preview_scale / factor


def most_alike(faces: Sequence[Face], count: int) -> tuple[NDArray[np.intp], Float32Array, Curve]:
    """For each face, `count` others that look most like it: their indices, correlations, and the turns onto them.

    Faces are sampled on circles, so that one Fourier transform correlates two of them at every turn.
    """
    count = min(count, len(faces) - 1)
    signatures = np.stack([_signature(face) for face in faces], axis=1)  # (harmonic, face, feature)
    turns = np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES)
    waves = turns[:, None] ** np.arange(1, _HARMONICS + 1)
    synthesis = np.hstack([waves.real, -waves.imag]).astype(np.float32)
    rows = max(1, _PAIRS_PER_BLOCK // len(faces))
    found = []
    for first in range(0, len(faces), rows):
        spectra = signatures[:, first : first + rows].conj() @ signatures.transpose(0, 2, 1)
        by_turn = np.tensordot(synthesis, np.concatenate([spectra.real, spectra.imag]), 1)
        scores = by_turn.max(axis=0)
        own = np.arange(len(scores))[:, None]
        scores[own, first + own] = -1
        best = np.argpartition(-scores, count - 1, axis=1)[:, :count]
        found.append((best, scores[own, best], turns[by_turn[:, own, best].argmax(axis=0)]))
    others, correlations, best_turns = (np.concatenate(part) for part in zip(*found, strict=True))
    return others, correlations, best_turns


def _signature(face: Face) -> NDArray[np.complex64]:
    """The angular harmonics of the silhouette and the print. A plain face's print adds almost nothing."""
    circles = sample(blurred_face(face), in_patch(_RADII * np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES)[:, None]))
    harmonics = np.fft.rfft(circles, axis=0)[1 : _HARMONICS + 1] / _ANGLES
    outline, colours = harmonics[..., 0], harmonics[..., 1:].reshape(_HARMONICS, -1)
    outline *= np.sqrt(_OUTLINE_WEIGHT) / np.linalg.norm(outline)
    colours *= np.sqrt(1 - _OUTLINE_WEIGHT) / np.hypot(np.linalg.norm(colours), _PLAIN_SIGNATURE)
    return np.hstack([outline, colours]).astype(np.complex64)


def blurred_face(face: Face) -> Float32Array:
    """Four channels: the silhouette, and the print less its mean."""
    mask = face.mask()
    inner = _inner(mask)
    colours = (face.patch - np.array(cv2.mean(face.patch, inner)[:3])) * inner[..., None]
    return np.asarray(
        cv2.GaussianBlur(np.dstack([mask, colours]).astype(np.float32), (0, 0), 0.055 * PIECE_PX), np.float32
    )


def compare(first: Face, second: Face, turn: complex) -> Likeness:
    """Compare two views, given about how the first is turned onto the second."""
    return likeness_under(first, second, align_outlines(first, second, turn * first.ring))


def align_outlines(first: Face, second: Face, start: Curve) -> cv2.typing.MatLike:
    """The affine map between two patches, by trimmed ICP. `start` is a guess at where it takes the first outline."""
    source = np.column_stack([in_patch(first.ring), np.ones(len(first.ring))])
    tree, laid = KDTree(in_patch(second.ring)), in_patch(start)
    for reach in _ICP_RANGES:
        distances, nearest = tree.query(laid)
        close = distances <= max(reach * PIECE_PX, np.percentile(distances, 40))
        matrix = np.linalg.lstsq(source[close], tree.data[nearest][close])[0]
        laid = source @ matrix
    return np.asarray(matrix.T)


def likeness_under(first: Face, second: Face, matrix: cv2.typing.MatLike) -> Likeness:
    """`matrix` is the affine map from the first patch to the second."""
    laid, ring = in_patch(first.ring) @ matrix[:, :2].T + matrix[:, 2], in_patch(second.ring)
    apart = np.append(KDTree(ring).query(laid)[0], KDTree(laid).query(ring)[0])
    patch = np.asarray(cv2.warpAffine(first.patch, matrix, (PATCH_PX, PATCH_PX)), np.uint8)
    one, other = _patterns([patch, second.patch], common_area(first, second, matrix))
    correlation = np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9)
    detail = min(_rms(one), _rms(other)) if len(one) > _MIN_OVERLAP * PIECE_PX**2 else 0.0
    return Likeness(float(np.mean(apart < SAME_EDGE * PIECE_PX)), float(correlation), detail)


def common_area(first: Face, second: Face, matrix: cv2.typing.MatLike) -> Image:
    return _inner(np.asarray(cv2.warpAffine(first.mask(), matrix, (PATCH_PX, PATCH_PX)), np.uint8) & second.mask())


def in_patch(points: Curve) -> NDArray[np.float64]:
    return as_points(points) * PIECE_PX + (PATCH_PX - 1) / 2


def _inner(mask: Image) -> Image:
    return np.asarray(cv2.erode(mask, disc(_MARGIN_PX)), np.uint8)


def _patterns(patches: Sequence[Image], mask: Image) -> Float32Array:
    """Each print's gradient within the mask, in the direction in which the prints change least.

    A horizon or a stripe looks the same on every piece that it crosses, so it must not count. Nor must uneven light,
    or the halo that a camera's sharpening leaves inside any outline.
    """
    y, x = np.nonzero(mask[1:-1, 1:-1])

    def gradients(image: Image, sigma_px: float) -> Float32Array:
        smooth = np.atleast_3d(cv2.GaussianBlur(image.astype(np.float32), (2 * int(2.5 * sigma_px) + 1,) * 2, sigma_px))
        return np.stack([smooth[y + 1, x + 2] - smooth[y + 1, x], smooth[y + 2, x + 1] - smooth[y, x + 1]], axis=-1)

    prints = np.stack([gradients(patch, 0.9) for patch in patches], axis=1)  # (pixel, patch, channel, direction)
    flat = prints.reshape(-1, 2)
    direction = np.linalg.eigh(flat.T @ flat)[1][:, 0]
    shading = np.column_stack([np.ones(len(x)), *(gradients(mask, sigma) @ direction for sigma in (1.5, 4.0))])
    patterns = (prints @ direction).reshape(len(x), 3 * len(patches))
    patterns = patterns - shading @ np.linalg.lstsq(shading, patterns)[0]
    return np.asarray(patterns.reshape(len(x), len(patches), 3).swapaxes(0, 1), np.float32)


def _rms(pattern: Float32Array) -> float:
    return float(np.linalg.norm(pattern) / np.sqrt(max(len(pattern), 1)))
