"""Finds a piece among others when one of its two views has a badly spoiled outline.

The centroid and the size of such a view are wrong, so it is found by what is left: a sound side, or features of print.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from jigcell.vision.likeness import Face, Likeness, align_outlines, blurred_face, common_area, in_patch, likeness_under
from jigcell.vision.raster import Float32Array, sample

_MAX_TRIED = 5
"""Guesses of each kind for one face."""
_MIN_FEATURES = 3


class PartialSearch:
    def __init__(self, faces: Sequence[Face]) -> None:
        self._faces = faces
        self._sides = np.stack([_side_signatures(face) for face in faces])
        self._features = [_features(face) for face in faces]

    def tries(self, wanted: int, among: Sequence[int]) -> Iterator[tuple[int, Likeness]]:
        """The likeliest of these faces to show the same piece as the `wanted` one, each with its likeness."""
        for guesses in (self._by_sides(wanted, among), self._by_features(wanted, among)):
            for other, matrix in guesses:
                pair = self._faces[wanted], self._faces[other]
                fits = (likeness_under(*pair, each) for each in (matrix, _refined(*pair, matrix)))
                yield other, max(fits, key=lambda fit: fit.pattern)

    def _by_sides(self, wanted: int, among: Sequence[int]) -> Iterator[tuple[int, cv2.typing.MatLike]]:
        face, scores = self._faces[wanted], self._sides[among] @ self._sides[wanted].T
        for best in np.argsort(-scores, axis=None)[:_MAX_TRIED]:
            index, theirs, mine = map(int, np.unravel_index(best, scores.shape))
            other = self._faces[among[index]]
            old, new = np.roll(face.corners, -mine), np.roll(other.corners, -theirs)
            laid = (face.ring - old[0]) * (new[1] - new[0]) / (old[1] - old[0]) + new[0]
            yield among[index], align_outlines(face, other, laid)

    def _by_features(self, wanted: int, among: Sequence[int]) -> Iterator[tuple[int, cv2.typing.MatLike]]:
        spots, descriptors = self._features[wanted]
        owners = np.repeat(among, [len(self._features[other][0]) for other in among])
        if min(len(spots), len(owners)) < _MIN_FEATURES:
            return
        # All SIFT descriptors have one length, so the nearest has the largest product.
        products = descriptors @ np.concatenate([self._features[other][1] for other in among]).T
        voted, votes = np.unique(owners[products.argmax(axis=1)], return_counts=True)
        for other in voted[np.argsort(-votes)[:_MAX_TRIED]].tolist():
            nearest = products[:, owners == other].argmax(axis=1)
            mutual = products[:, owners == other].argmax(axis=0)[nearest] == np.arange(len(spots))
            if mutual.sum() >= _MIN_FEATURES:
                goals = self._features[other][0][nearest[mutual]]
                matrix = cv2.estimateAffinePartial2D(spots[mutual], goals, ransacReprojThreshold=2)[0]
                if matrix is not None and 0.4 < np.linalg.det(matrix[:, :2]) < 2.5:
                    yield other, matrix


def _side_signatures(face: Face) -> Float32Array:
    """For each side, the silhouette and the print around it, sampled in the frame of its two corners."""
    along, inwards = np.meshgrid(np.linspace(0.05, 0.95, 12), np.linspace(-0.3, 0.4, 9))
    chords = np.roll(face.corners, -1) - face.corners
    points = face.corners[:, None] + chords[:, None] * (along + 1j * inwards).ravel()
    cover, colours = np.split(sample(blurred_face(face), in_patch(points)), [1], axis=2)
    colours = colours - cover * colours.sum(axis=1, keepdims=True) / (cover.sum(axis=1, keepdims=True) + 1e-6)
    parts = (cover - 0.5).reshape(4, -1), colours.reshape(4, -1)
    return np.hstack([part / (np.linalg.norm(part, axis=1, keepdims=True) + 1e-6) for part in parts])


def _features(face: Face) -> tuple[Float32Array, Float32Array]:
    """The positions of the print's SIFT features in the patch, and their descriptors."""
    sift = cv2.SIFT.create(contrastThreshold=0.01, sigma=1.2)
    keypoints, descriptors = sift.detectAndCompute(face.patch[..., 0], face.mask())
    spots = np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2)
    return spots, np.asarray(descriptors if keypoints else np.empty((0, 128)), np.float32)


def _refined(first: Face, second: Face, matrix: cv2.typing.MatLike) -> cv2.typing.MatLike:
    """Improve an affine map between the patches by enhanced correlation (ECC) of their lightness."""
    stop = (cv2.TERM_CRITERIA_COUNT, 10, 0.0)
    lightness, both = (first.patch[..., 0], second.patch[..., 0]), common_area(first, second, matrix)
    try:
        return cv2.findTransformECC(*lightness, matrix.astype(np.float32), cv2.MOTION_AFFINE, stop, both, 3)[1]
    except cv2.error:  # It diverged, as it may on two different prints.
        return matrix
