"""Removes what each photo did to its pieces, as measured across sure joins: perspective, walls and uneven light.

Both errors are linear in a few terms for each photo, which are fitted by ridge regression over all photos at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import spsolve

from jigcell.geometry import icp
from jigcell.geometry.curves import Curve, as_curve, as_points, outward_normals
from jigcell.matching.registration import NO_WHITENING, SAMPLE_INDICES, measure_seams
from jigcell.matching.sides import Floats, Ids, Sides
from jigcell.vision.piece import Piece
from jigcell.vision.raster import Float32Array

_MAX_JOINS = 2000
_STATIONS = np.s_[2::4]
"""The seam's points that are used. They lie far enough apart for their errors to be nearly independent."""
# Assumed standard deviations of the terms, in one photo and in common to all. Distortions are in side lengths.
_DISTORTION_PRIOR = np.array([0.01, 0.01, 0.01, 0.015, 0.015, 0.006, 0.004, 0.003, 0.003])
_LIGHT_PRIOR = np.array([0.04, 0.02, 0.02, 0.01, 0.008, 0.008, 0.015, 0.015])
_MIN_PHOTO_RADIUS = 2.5
"""In side lengths. A photo of one piece has little room for perspective or falloff."""
_LAB_TO_ROOTS = np.array([[1 / 116, 1 / 116, 1 / 116], [1 / 500, 0, 0], [0, 0, -1 / 200]])
"""With `_ROOTS_OF_BLACK`, from CIELAB to the cube roots of X, Y and Z, which a change of light multiplies."""
_ROOTS_OF_BLACK = 16 / 116

Terms = Callable[[Curve, Curve, Floats], Floats]
"""From points relative to their photo's centre, their normals and the photo's radius, to a model's terms."""


@dataclass(frozen=True, eq=False)
class _Stations:
    """Points of one side of each join, in their photos: (joins, stations)."""

    photos: Ids
    points: Curve
    normals: Curve
    colours: Float32Array | None


def without_photo_errors(pieces: Sequence[Piece], sides: Sides, scales: Floats, photos: Ids, joins: Ids) -> list[Piece]:
    """The pieces as they would look from straight above, in even light. `joins` are (n, 2) side ids, the tab first."""
    a, b = joins[:: 1 + len(joins) // _MAX_JOINS].T
    side_length = float(np.median(sides.lengths))
    rings = [as_curve(piece.outline) * scale for piece, scale in zip(pieces, scales, strict=True)]
    centres, radii = _extents(np.array([ring.mean() for ring in rings]), photos, side_length)
    seams, at = measure_seams(sides, a, b, NO_WHITENING), SAMPLE_INDICES[_STATIONS]
    points, normals = sides.points[a][:, at].astype(np.complex128), sides.normals[a][:, at].astype(np.complex128)
    turn, shift = seams.turn[:, None], seams.shift[:, None]
    facing = np.abs((sides.points[b] * turn + shift)[:, None] - points[..., None]).argmin(axis=2)

    def stations(ids: Ids, samples: Ids) -> _Stations:
        rows, photo = ids[:, None], photos[ids // 4]
        places = sides.points[rows, samples] + (sides.centres[ids] - centres[photo])[:, None]
        colours = None if sides.colours is None else sides.colours[rows, samples]
        return _Stations(photo, places / side_length, sides.normals[rows, samples].astype(np.complex128), colours)

    ends = stations(a, at[None]), stations(b, facing)

    def fitted(terms: Terms, signs: tuple[int, int], targets: Floats, projection: Floats, prior: Floats) -> Floats:
        both = [sign * terms(e.points, e.normals, radii[e.photos, None]) for sign, e in zip(signs, ends, strict=True)]
        design = projection @ np.concatenate(both, axis=2)
        return _ridge(design, projection @ targets, ends[0].photos, ends[1].photos, len(radii), prior)

    # What a rigid motion of one piece would explain is no evidence of distortion.
    rigid = icp.jacobian(points, normals)[..., :3]
    not_rigid = np.eye(len(at)) - rigid @ np.linalg.pinv(rigid, 1e-3)
    gaps = seams.gaps[:, _STATIONS, None].astype(np.float64) / side_length
    distortion = fitted(_distortion_terms, (1, 1), gaps, not_rigid, _DISTORTION_PRIOR)[..., 0]
    light = None
    if ends[0].colours is not None and ends[1].colours is not None:
        steps = np.log(_roots(ends[1].colours) / _roots(ends[0].colours))
        light = fitted(_light_terms, (1, -1), steps, np.eye(len(at)), _LIGHT_PRIOR)

    corrected = []
    for piece, ring, scale, photo in zip(pieces, rings, scales, photos, strict=True):
        outwards, places = as_curve(outward_normals(piece.outline)), (ring - centres[photo]) / side_length
        moves = _displacements(places, outwards, radii[photo]) @ distortion[photo] * side_length / scale
        level = replace(piece, outline=piece.outline + as_points(moves - moves.mean()))
        if light is not None:
            gains = np.exp(_light_terms(places, outwards, radii[photo]) @ light[photo])
            level = replace(
                level, colours=_relit(piece.colours, gains), inner_colours=_relit(piece.inner_colours, gains)
            )
        corrected.append(level)
    return corrected


def _extents(centres: Curve, photos: Ids, side_length: float) -> tuple[Curve, Floats]:
    """The middle of each photo's pieces, and their radius in side lengths."""
    middles = (np.bincount(photos, centres.real) + 1j * np.bincount(photos, centres.imag)) / np.bincount(photos)
    radii = np.full(len(middles), _MIN_PHOTO_RADIUS)
    np.maximum.at(radii, photos, np.abs(centres - middles[photos]) / side_length)
    return np.asarray(middles, np.complex128), radii


def _displacements(points: Curve, normals: Curve, radius: Floats) -> Curve:
    """How each term moves a point: scale, stretch, shear, two tilts, the lens, then an edge bias by its direction."""
    near = points / radius
    warps = [points, points.conj(), 1j * points.conj(), points * near.real, points * near.imag, points * abs(near) ** 2]
    return np.stack([*warps, normals, normals * (normals**2).real, normals * (normals**2).imag], axis=-1)


def _distortion_terms(points: Curve, normals: Curve, radius: Floats) -> Floats:
    return np.asarray((_displacements(points, normals, radius) * normals[..., None].conj()).real)


def _light_terms(points: Curve, normals: Curve, radius: Floats) -> Floats:
    """Exposure, a quadratic falloff, and the shading of a rounded edge by the way that it faces."""
    near = points / radius
    falloff = [near.real, near.imag, abs(near) ** 2, (near**2).real, (near**2).imag]
    return np.stack([np.ones(near.shape), *falloff, normals.real, normals.imag], axis=-1)


def _ridge(design: Floats, targets: Floats, first: Ids, second: Ids, photo_count: int, prior: Floats) -> Floats:
    """(photos, terms, channels), by iteratively reweighted ridge regression with a part common to all photos.

    `design` is (joins, stations, the terms of the first photo and then of the second), and `targets` ends in channels.
    """
    joins, stations, count = len(design), design.shape[1], len(prior)
    values = np.concatenate([design, design[..., :count] + design[..., count:]], axis=2)
    blocks = np.column_stack([first, second, np.full(joins, photo_count)])
    columns = np.repeat((count * blocks[..., None] + np.arange(count)).reshape(joins, -1), stations, axis=0)
    starts = 3 * count * np.arange(joins * stations + 1)
    matrix = csr_array((values.ravel(), columns.ravel(), starts), shape=(joins * stations, count * (photo_count + 1)))
    targets = targets.reshape(joins * stations, -1)
    estimate, penalty = (
        np.zeros((matrix.shape[1], targets.shape[1])),
        diags_array(np.tile(prior, photo_count + 1) ** -2),
    )
    for _ in range(4):
        squares = np.square(targets - matrix @ estimate).mean(axis=1)
        # A point is weighted by its own error and its seam's, since a seam's errors are partly shared.
        variances = 4 * np.median(squares) + squares + np.repeat(squares.reshape(joins, -1).mean(axis=1), stations)
        weighted = matrix.T @ diags_array(1 / (variances + 1e-12))
        estimate = spsolve((weighted @ matrix + penalty).tocsc(), weighted @ targets).reshape(estimate.shape)
    terms = estimate.reshape(photo_count + 1, count, -1)
    return np.asarray(terms[:-1] + terms[-1])


def _roots(colours: Float32Array) -> Floats:
    return np.asarray(np.maximum(colours @ _LAB_TO_ROOTS + _ROOTS_OF_BLACK, 0.05))


def _relit(colours: Float32Array | None, gains: Floats) -> NDArray[np.float32] | None:
    if colours is None:
        return None
    return np.asarray((_roots(colours) * gains - _ROOTS_OF_BLACK) @ np.linalg.inv(_LAB_TO_ROOTS), np.float32)
