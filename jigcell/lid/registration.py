"""Finds the puzzle's grid on the lid, from the faces alone. The picture's edges need not be in the photo.

A few detailed faces are sought at every scale and angle. More are then sought at the scale and angle that those agree
on. Each face that is found puts four corners of the grid on the lid, and a homography is grown through them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.lid.faces import CORNER_DIRECTIONS, Faces
from jigcell.lid.search import FaceSearch, Sightings, distinctiveness, refined
from jigcell.matching.sides import Floats, Ids
from jigcell.vision.markers import warped
from jigcell.vision.raster import Float32Array

PICTURE_SHARES = (0.14, 3.0)
"""The area of the pieces, as a share of the photo's. It is over 1 if the photo shows only part of the picture."""

# Chosen by trial on the development seeds of benchmarks/lid.py.
_SCALE_STEP, _ANGLES = 1.18, 8
_PROBES, _MAX_ANCHORS = 32, 300
"""The faces that are sought at every scale and angle, and at the agreed ones."""
_MAX_HYPOTHESES, _SEEDS = 3, 10
_AGREEMENT = 0.12
"""Sightings agree on a scale and angle within about this many radians, or this logarithm of the scale."""
_MIN_NCC = 0.7
_MAX_CENTRE_ERROR, _MAX_CORNER_ERROR = 0.2, 0.35
"""How far an anchor may lie from its slot, in slots."""
_MIN_ANCHORS, _MIN_FOR_PERSPECTIVE = 4, 10
_MIN_INLIER_SHARE, _CONVINCING_SHARE = 0.15, 0.4


@dataclass(frozen=True, eq=False)
class Registration:
    homography: Floats
    """From col + i * row to the lid's pixels. Columns run rightwards on the lid, within 45 degrees."""
    piece: Ids
    """The anchors: the pieces that were found on the grid."""
    slot: Curve
    top: Ids
    """Which side of each anchor faces up."""

    def on_lid(self, slots: Curve) -> Curve:
        return _mapped(self.homography, slots)


def register(lid: Float32Array, faces: Faces) -> Registration | None:
    """The grid that the most faces agree with, if any. Chance can produce one, so the caller must check it."""
    ranked = np.argsort(-distinctiveness(faces), kind="stable")[:_MAX_ANCHORS]
    sought, best = faces[ranked], None
    for similarity in _hypotheses(
        lid, faces[ranked[: 3 * _PROBES : max(1, min(3, len(faces) // 100))][:_PROBES]], len(faces)
    ):
        search, piece_px = FaceSearch(sought, np.angle([similarity])), abs(similarity)
        candidates = Sightings.joined([search.at_scale(lid, piece_px * step, 2) for step in (0.88, 1, 1.14)])
        found = refined(lid, piece_px, sought, candidates.best(4)).best(1)
        grid = _grid_through(found[np.flatnonzero(found.score > _MIN_NCC)], sought, similarity)
        if grid and len(grid.piece) >= (len(best.piece) + 1 if best else _MIN_INLIER_SHARE * len(ranked)):
            best = Registration(grid.homography, ranked[grid.piece], grid.slot, grid.top)
            if len(best.piece) >= _CONVINCING_SHARE * len(ranked):
                break
    return best


def _hypotheses(lid: Float32Array, probes: Faces, piece_count: int) -> Iterator[complex]:
    """The likeliest scales and angles of a piece on the lid, as similarities within 45 degrees of upright."""
    smallest, largest = np.log(np.array(PICTURE_SHARES) * lid.shape[0] * lid.shape[1] / piece_count) / 2
    search = FaceSearch(probes, np.arange(_ANGLES) * np.pi / 2 / _ANGLES)
    scales = np.exp(np.arange(smallest, largest, np.log(_SCALE_STEP))).tolist()
    found = Sightings.joined([refined(lid, px, probes, search.at_scale(lid, px, 3)) for px in scales]).best(1)
    logs, votes = np.log(found.similarity), np.arctanh(found.score.clip(0, 0.99)) ** 2
    apart = logs - logs[:, None]
    apart = apart.real + 1j * _within_45_degrees(apart.imag)
    agreement = np.exp(-0.5 * np.abs(apart / _AGREEMENT) ** 2)
    for _ in range(_MAX_HYPOTHESES):
        mode = int((agreement @ votes).argmax())
        weights = agreement[mode] * votes
        if weights.sum() < 1e-3:
            return
        mean = logs[mode] + weights @ apart[mode] / weights.sum()
        yield complex(np.exp(np.clip(mean.real, smallest, largest) + 1j * _within_45_degrees(mean.imag)))
        votes = votes * (1 - agreement[mode]) ** 2


def _within_45_degrees(radians: Floats) -> Floats:
    return (radians + np.pi / 4) % (np.pi / 2) - np.pi / 4


def _grid_through(found: Sightings, faces: Faces, similarity: complex) -> Registration | None:
    """Grow a grid from each of several sightings, and keep the one that fills the most slots."""
    if len(found) < _MIN_ANCHORS:
        return None
    top = -np.rint(np.angle(found.similarity / similarity) / (np.pi / 2)).astype(np.intp) % 4
    corners = np.take_along_axis(found.on_lid(faces.corners[found.piece]), (top[:, None] + np.arange(4)) % 4, axis=1)
    distances = np.abs(found.centre - found.centre[:, None]) / abs(similarity)
    quality = np.arctanh(found.score.clip(0, 0.99)) ** 2
    seeds = np.argsort(-quality * (np.exp(-((distances / 3) ** 2)) @ quality), kind="stable")[:_SEEDS]
    homography, inliers, slots = max((_grown(corners, distances[seed]) for seed in seeds), key=lambda fit: len(fit[1]))
    if len(inliers) < _MIN_ANCHORS:
        return None
    return Registration(homography, found.piece[inliers], slots, top[inliers])


def _grown(corners: Curve, distances: Floats) -> tuple[Floats, Ids, Curve]:
    """Fit a homography to the anchors within a growing distance of one. Returns it, its inliers and their slots."""
    nearest = np.argsort(distances, kind="stable")[:9]
    across, down = (
        complex(*np.median(as_points(corners[nearest] @ axis / 2), axis=0))
        for axis in (CORNER_DIRECTIONS.real, CORNER_DIRECTIONS.imag)
    )
    homography = np.vstack([as_points(np.array([across, down, corners[nearest[0]].mean()])).T, [0, 0, 1]])
    radius, last_rounds = 2.5, 3
    while last_rounds:
        if np.linalg.cond(homography) > 1e12:
            return homography, np.empty(0, np.intp), np.empty(0, np.complex128)
        on_grid = _mapped(np.linalg.inv(homography), corners)
        slots = np.round(on_grid.mean(axis=1))
        errors = on_grid - slots[:, None] - CORNER_DIRECTIONS / 2
        close = (np.abs(errors.mean(axis=1)) < _MAX_CENTRE_ERROR) & (np.abs(errors).max(axis=1) < _MAX_CORNER_ERROR)
        inliers = np.flatnonzero(close & (distances < radius))
        inliers = inliers[np.unique(slots[inliers], return_index=True)[1]]
        if len(inliers) > 2:
            homography = _fitted((slots[inliers, None] + CORNER_DIRECTIONS / 2).ravel(), corners[inliers].ravel())
        last_rounds -= bool(radius > distances.max())
        radius *= 1.35
    return homography, inliers, slots[inliers]


def _fitted(on_grid: Curve, on_lid: Curve) -> Floats:
    if len(on_grid) >= 4 * _MIN_FOR_PERSPECTIVE:
        homography = cv2.findHomography(as_points(on_grid), as_points(on_lid))[0]
        if homography is not None:
            return np.asarray(homography, np.float64)
    affine = np.linalg.lstsq(np.column_stack([as_points(on_grid), np.ones(len(on_grid))]), as_points(on_lid))[0]
    return np.vstack([affine.T, [0, 0, 1]])


def _mapped(homography: Floats, points: Curve) -> Curve:
    return as_curve(warped(as_points(points.ravel()), homography)).reshape(points.shape)
