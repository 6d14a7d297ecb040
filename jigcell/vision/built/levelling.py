"""Removes a camera's tilt, by finding the view in which the edges of all sections run along two square axes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from jigcell.geometry.curves import Curve, Points, as_curve, as_points, unit
from jigcell.vision.built.knobs import off_knobs
from jigcell.vision.built.regions import Edge, Region
from jigcell.vision.face_map import FaceMap
from jigcell.vision.markers import warped
from jigcell.vision.network import PIECE_PX

Homography = NDArray[np.float64]

# The priors are assumed, for a phone that is held over a table.
_FOCAL_LENGTH, _FOCAL_SPREAD = 1.5, 0.35
"""In halves of the photo's diagonal, and the standard deviation of its logarithm. A 26 mm lens has 1.2."""
_TILT_SPREAD_RAD = 0.25
# Lengths are in piece sizes. Chosen by trial on the development seeds of benchmarks/built.py.
_CHORDS = ((0.2, 0.12), (1.5, 0.012))
"""The length of a chord, and the scale of its direction's error in radians. Only a flat border has the long ones."""
_MAX_BOW = 0.04
_CORNER_SPREAD = 0.04
_ROUGHER = (8.0, 3.0, 1.0)
"""The errors' scales are multiplied by each of these in turn, so that the fit finds the right minimum."""


class Corners(NamedTuple):
    """The corners of one region's cells, as far as they are known."""

    points_px: Points
    places: Points
    """The column and row of each."""


def level(
    faces: FaceMap, regions: Sequence[Region], size_px: tuple[int, int], corners: Sequence[Corners] = ()
) -> tuple[Homography, list[complex]]:
    """The homography from the photo to a view from straight above, and how each region's grid is turned in that view.

    The view has about the photo's scale and direction. No turn is more than 45 degrees. Given the `corners` of some
    regions, it also spaces those evenly, which matters where few borders are built.
    """
    found = [
        (owner, spread, _chords(edge, length))
        for owner, region in enumerate(regions)
        for edge in region.edges
        for length, spread in _CHORDS
    ]
    counts = [len(chords) for *_, chords in found]
    owners, spreads = (np.repeat([each[field] for each in found], counts) for field in (0, 1))
    ends = faces.to_photo(as_points(np.concatenate([chords for *_, chords in found])))
    seen = np.diff(as_curve(ends))[:, 0]

    def residuals(terms: NDArray[np.float64], rougher: float) -> NDArray[np.float64]:
        homography = _from_above(terms[:3], size_px)
        start, end = as_curve(warped(ends, homography)).T
        squared = start + (end - start) * np.exp(-1j * _off_axes(np.angle(end - start) - terms[3:][owners]))
        # Errors are measured in the photo. In the view, a steep tilt would flatten them all.
        expected = warped(as_points(squared), np.asarray(np.linalg.inv(homography), np.float64)) - ends[:, 0]
        errors = np.asarray(np.angle(as_curve(expected) / seen), np.float64)
        cauchy = np.sign(errors) * np.sqrt(2 * np.log1p((errors / np.minimum(rougher * spreads, 0.2)) ** 2))
        uneven = [_unevenness(each, homography) for each in corners]
        return np.concatenate([cauchy, terms[:3] / (_TILT_SPREAD_RAD, _TILT_SPREAD_RAD, _FOCAL_SPREAD), *uneven])

    votes = unit(seen) ** 4
    terms = np.array([0, 0, 0, *(np.angle(votes[owners == owner].sum()) / 4 for owner in range(len(regions)))])
    for rougher in _ROUGHER:
        terms = least_squares(residuals, terms, args=(rougher,), max_nfev=30).x
    return _from_above(terms[:3], size_px), np.exp(1j * _off_axes(terms[3:])).tolist()


def _off_axes(angles: NDArray[np.float64]) -> NDArray[np.float64]:
    return (angles + np.pi / 4) % (np.pi / 2) - np.pi / 4


def _unevenness(corners: Corners, homography: Homography) -> NDArray[np.float64]:
    """How far the corners are from an affine image of their places, in standard deviations."""
    terms = np.column_stack([warped(corners.points_px, homography), np.ones(len(corners.places))])
    errors = terms @ np.linalg.lstsq(terms, corners.places)[0] - corners.places
    # The corners on one line share most of their error.
    return np.asarray(errors.ravel() / (_CORNER_SPREAD * len(errors) ** 0.25))


def _chords(edge: Edge, length: float) -> Curve:
    """(n, 2): the ends of the straight stretches of this length that are clear of knobs."""
    count = len(edge.ring)
    span = round(length * PIECE_PX / float(np.abs(np.diff(edge.ring)).mean()))
    at = (np.arange(0, count, span // 2)[:, None] + np.arange(span)) % count
    arcs = edge.ring[at] - edge.ring[at[:, :1]]
    bows = np.abs((arcs * np.exp(-1j * np.angle(arcs[:, -1:]))).imag).max(axis=1)
    straight = off_knobs(count, edge.knobs)[at].all(axis=1) & (bows < _MAX_BOW * PIECE_PX * min(1, 3 * length))
    return np.asarray(edge.ring[at[straight][:, [0, -1]]])


def _from_above(camera: NDArray[np.float64], size_px: tuple[int, int]) -> Homography:
    """Turn a pinhole camera by a rotation vector's x and y. Its third term is the log of its relative focal length."""
    centre, focal_px = np.array(size_px) / 2, _FOCAL_LENGTH * np.exp(camera[2]) * np.hypot(*size_px) / 2
    lens = np.array([[focal_px, 0, centre[0]], [0, focal_px, centre[1]], [0, 0, 1]])
    turned = lens @ Rotation.from_rotvec([*camera[:2], 0]).as_matrix() @ np.linalg.inv(lens)
    x, y = centre - warped(centre, turned)
    return np.asarray(np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ turned, np.float64)
