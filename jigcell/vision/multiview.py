"""Merges the overlapping photos of a moving camera, keeping one view of each piece."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from jigcell.config.errors import InputError
from jigcell.geometry.curves import Curve, Points, as_curve, as_points, centroid, signed_area
from jigcell.vision.detect import Photo, Reason

SAME_PIECE_DISTANCE = 0.5
"""Views closer than this, in piece sizes, show one piece. Two pieces that do not overlap are further apart."""


def most_central(
    centres: Points, off_axis: NDArray[np.float64], photo: NDArray[np.intp], same_within: float
) -> list[int]:
    """The indices of one view of each piece: the one nearest the lens's axis, where the piece's walls show least.

    `centres` are on the table. Views within `same_within` of each other show one piece, unless one photo has both.
    """
    if not len(centres):
        return []
    tree = KDTree(centres)
    taken = np.zeros(len(centres), bool)
    chosen = []
    for view in np.argsort(off_axis, kind="stable"):
        if taken[view]:
            continue
        chosen.append(int(view))
        near = np.array([other for other in tree.query_ball_point(centres[view], same_within) if not taken[other]])
        near = near[np.argsort(np.linalg.norm(centres[near] - centres[view], axis=1), kind="stable")]
        taken[near[np.unique(photo[near], return_index=True)[1]]] = True
    return sorted(chosen)


def merge_views(photos: Sequence[Photo], cameras_mm: Curve) -> list[Photo]:
    """Keep each piece's most central whole view. The camera's scale, roll and mirroring are found from the pieces."""
    photos = [photo.without([s for s in photo.detections if s.clipped], Reason.CUT_OFF) for photo in photos]
    views = [detection for photo in photos for detection in photo.detections]
    if len(views) < 2:
        return photos
    owner = np.repeat(np.arange(len(photos)), [len(photo.detections) for photo in photos])
    axes = np.array([complex(*photo.size_px) / 2 for photo in photos])
    centres = as_curve(np.array([centroid(view.outline_px) for view in views]))
    size = float(np.median([np.sqrt(signed_area(view.outline_px)) for view in views]))
    shapes = (as_curve(np.array([view.outline_px[::4] for view in views])) - centres[:, None]) / size
    centres -= axes[owner]
    cameras_px = _cameras_px(centres, owner, cameras_mm, _similar_views(shapes), size)
    if cameras_px is None:
        return photos
    chosen = most_central(as_points(centres + cameras_px[owner]), np.abs(centres), owner, SAME_PIECE_DISTANCE * size)
    kept = {views[index] for index in chosen}
    return [photo.without([s for s in photo.detections if s not in kept], Reason.SEEN_BETTER) for photo in photos]


def _similar_views(shapes: Curve) -> NDArray[np.intp]:
    """The pairs of views with the same shape and orientation, by Fourier features. Most show one piece twice."""
    waves = np.outer([3.0, 6.0], np.exp(1j * np.pi * np.arange(6) / 6)).ravel()
    spectra = np.stack([np.exp(1j * (shapes * wave).real).mean(axis=1) for wave in waves], axis=1)
    points = np.hstack([spectra.real, spectra.imag])
    return np.asarray(KDTree(points).query_pairs(0.12, output_type="ndarray"), np.intp)


def _cameras_px(
    centres: Curve, owner: NDArray[np.intp], cameras_mm: Curve, pairs: NDArray[np.intp], size: float
) -> Curve | None:
    """The camera positions in pixels, by a RANSAC-style fit to the pairs. None if no piece was seen twice."""
    first, second = pairs[owner[pairs[:, 0]] != owner[pairs[:, 1]]].T
    if not len(first):
        return None
    seen_px = centres[first] - centres[second]
    best, cameras_px = 0, np.zeros_like(cameras_mm)
    for cameras in (cameras_mm, cameras_mm.conj()):
        moved = cameras[owner[second]] - cameras[owner[first]]
        for guess in np.flatnonzero(moved)[:: 1 + len(moved) // 200]:
            agree = np.abs(seen_px[guess] / moved[guess] * moved - seen_px) < SAME_PIECE_DISTANCE * size / 2
            if agree.sum() > best:
                best = agree.sum()
                cameras_px = cameras * np.vdot(moved[agree], seen_px[agree]) / np.vdot(moved[agree], moved[agree])
    miss = np.abs(cameras_px[owner[second]] - cameras_px[owner[first]] - seen_px)
    if len(miss) >= 6 and np.mean(miss > SAME_PIECE_DISTANCE * size) > 0.3:
        raise InputError("The positions do not agree with the photos. Check that each line names the right photo.")
    return cameras_px
