"""Each piece's printed face, as a small upright picture at one scale for all pieces.

Lengths here are in *piece sizes*: the root of the median piece's area. Points are complex, with y down.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from jigcell.geometry.curves import Curve, Points, as_curve, as_points, signed_area, unit
from jigcell.matching import Matches
from jigcell.matching.sides import Ids
from jigcell.vision.raster import Float32Array, Image, as_bgr, crop_around, rescaled

CORNER_DIRECTIONS = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
"""From a slot's centre to its corners, clockwise from the top left."""

_FACE_PX, _PX_PER_PIECE, _OVERSAMPLING = 32, 20, 3
_RIM_PX = 3
"""Left out along the outline, where the card's wall and the background show. It is 5% of a piece, oversampled."""


class PieceImage(NamedTuple):
    """A picture that shows a piece."""

    image: Image
    outline: Points
    """In the piece's own coordinates."""
    outline_px: Points
    """The same points in the picture."""


@dataclass(frozen=True, eq=False)
class Faces:
    """Each face has side 0 on top, and the mean of its corners in the middle."""

    colours: Float32Array
    """(pieces, pixels, 3): CIELAB, multiplied by the coverage."""
    coverage: Float32Array
    """(pieces, pixels): the share of each pixel that is on the face. All 0 for a piece without a picture."""
    corners: Curve
    """(pieces, 4)"""

    def __len__(self) -> int:
        return len(self.corners)

    def __getitem__(self, pieces: Ids) -> "Faces":
        return Faces(self.colours[pieces], self.coverage[pieces], self.corners[pieces])

    def sampled(self, points: Curve, blur: float) -> tuple[Float32Array, Float32Array]:
        """Each face's colours at those points after a Gaussian blur, and a weight that is 0 off the face."""
        sigmas = np.abs(points[:, None] - square_grid(1 / _PX_PER_PIECE, _FACE_PX / _PX_PER_PIECE / 2).ravel()) / blur
        # Far tails would be denormal numbers, which are very slow to multiply.
        kernel = np.exp(-0.5 * np.minimum(sigmas, 6).astype(np.float32) ** 2)
        kernel /= 2 * np.pi * (blur * _PX_PER_PIECE) ** 2
        cover = self.coverage @ kernel.T
        colours = np.tensordot(self.colours, kernel, (1, 1)).transpose(0, 2, 1)
        return colours / np.maximum(cover, 1e-6)[..., None], np.clip(2 * cover - 0.8, 0, 1)


def cut_faces(matches: Matches, images: Iterable[PieceImage | None]) -> Faces:
    """`images` has an entry for each piece."""
    count = len(matches.pieces)
    size = np.median(matches.scales * [np.sqrt(signed_area(piece.outline)) for piece in matches.pieces])
    faces = Faces(
        np.zeros((count, _FACE_PX**2, 3), np.float32),
        np.zeros((count, _FACE_PX**2), np.float32),
        np.zeros((count, 4), np.complex128),
    )
    for number, (piece, seen) in enumerate(zip(matches.pieces, images, strict=True)):
        corners = as_curve(piece.outline)[list(piece.corners)]
        centre = corners.mean()
        to_face = unit(np.asarray(np.vdot(corners - centre, CORNER_DIRECTIONS))) * matches.scales[number] / size
        faces.corners[number] = (corners - centre) * to_face
        if seen is not None:
            outline = (as_curve(seen.outline) - centre) * to_face
            faces.colours[number], faces.coverage[number] = _cut_face(seen, outline)
    return faces


def as_lab(image: Image) -> Float32Array:
    return np.asarray(cv2.cvtColor(as_bgr(image).astype(np.float32) / 255, cv2.COLOR_BGR2Lab), np.float32)


def square_grid(step: float, reach: float) -> Curve:
    """Points `step` apart, symmetric about 0, up to `reach` along each axis."""
    count = round(2 * reach / step)
    along = (np.arange(count) - (count - 1) / 2) * step
    return np.asarray(along + 1j * along[:, None], np.complex128)


def centred(colours: Float32Array, weights: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Samples (..., points, 3) less their weighted mean, and that mean."""
    mean = (weights[..., None, :] @ colours) / np.maximum(weights.sum(axis=-1), 1e-6)[..., None, None]
    return colours - mean, mean[..., 0, :]


def energy(colours: Float32Array, weights: Float32Array) -> Float32Array:
    """The weighted sum of the squares of samples (..., points, 3)."""
    return np.asarray(np.einsum("...pc,...pc,...p->...", colours, colours, weights))


def _cut_face(seen: PieceImage, outline: Curve) -> tuple[Float32Array, Float32Array]:
    """`outline` is in the face's coordinates."""
    side_px, px_per_piece = _FACE_PX * _OVERSAMPLING, _PX_PER_PIECE * _OVERSAMPLING
    ring = as_points(outline * px_per_piece) + (side_px - 1) / 2
    crop, origin = crop_around(seen.image, seen.outline_px, 2)
    factor = min(1.0, float(np.sqrt(abs(signed_area(ring) / signed_area(seen.outline_px)))))
    crop = np.asarray(cv2.resize(crop, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA), np.uint8)
    source = rescaled(seen.outline_px - origin, factor)
    to_crop = np.linalg.lstsq(np.column_stack([ring, np.ones(len(ring))])[::8], source[::8])[0].T
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    face = np.asarray(cv2.warpAffine(crop, to_crop, (side_px, side_px), None, flags, cv2.BORDER_REPLICATE), np.uint8)
    mask = np.zeros((side_px, side_px), np.uint8)
    cv2.fillPoly(mask, [np.rint(ring).astype(np.int32)], 1)
    inside = (cv2.distanceTransform(mask, cv2.DIST_L2, 3) > _RIM_PX).astype(np.float32)
    colours, coverage = (
        np.asarray(cv2.resize(each, (_FACE_PX, _FACE_PX), interpolation=cv2.INTER_AREA), np.float32)
        for each in (as_lab(face) * inside[..., None], inside)
    )
    return colours.reshape(-1, 3), coverage.ravel()
