"""Finds a known piece anywhere in part of a picture, even on top of others.

Each edge that no other piece explains votes for every pose in which it would be part of this one.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from jigcell.calibration import View
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_points, unit
from jigcell.perception.piece_model import PieceModel
from jigcell.perception.pose_refinement import PoseEstimate, from_mat, refine_pose
from jigcell.vision.raster import enlarged, shrink

_WORKING_PX_PER_MM = 6.0
_EXPLAINED_MM = 0.5
_MOST_EDGES = 2_000
_CELL_MM = 2.0
_TURNS = 36
_PEAKS = 6
_LEAST_COVER = 0.7


def detect_piece(
    view: View, shape: PieceModel, centre: complex, radius_mm: float, known: Sequence[Curve], height_mm: float
) -> PoseEstimate | None:
    """The best sighting within that distance of a point, if it is convincing. `known` are the other outlines."""
    points, normals = _unexplained(view, shape, centre, radius_mm, known, height_mm)
    if len(points) < 20:
        return None
    index = KDTree(as_points(points))
    guesses = (_icp_refine(shape, pose, points, index) for pose in _hough_poses(shape, points, normals))
    sightings = [refine_pose(view, shape, guess, height_mm) for guess in guesses]
    return min((found for found in sightings if convincing(found)), key=lambda found: found.rms_mm, default=None)


def convincing(sighting: PoseEstimate) -> bool:
    """Whether a sighting proves the piece to be there, with no other reason to think so."""
    return sighting.seen and sighting.cover >= _LEAST_COVER


def _unexplained(
    view: View, shape: PieceModel, centre: complex, radius_mm: float, known: Sequence[Curve], height_mm: float
) -> tuple[Curve, Curve]:
    """Points on edges, and the direction across each, on the table."""
    calibration = view.calibration
    crop, origin = view.around(centre, radius_mm, height_mm)
    if min(crop.shape[:2]) < 16:
        return np.empty(0, np.complex128), np.empty(0, np.complex128)
    factor = max(1, int(calibration.lens.px_per_mm / _WORKING_PX_PER_MM))
    signal = from_mat(shrink(crop, factor).astype(np.float32), shape) * np.float32(1000 / shape.contrast)
    signal = np.asarray(cv2.GaussianBlur(signal, (0, 0), 0.7), np.float32)
    dx, dy = (cv2.Sobel(signal, cv2.CV_32F, *order).clip(-3e4, 3e4).astype(np.int16) for order in ((1, 0), (0, 1)))
    edges = cv2.Canny(dx, dy, 160, 260, L2gradient=True)
    rings = [as_points(calibration.to_pixels(ring, view.arm, height_mm) - origin) for ring in known]
    width_px = round(2 * _EXPLAINED_MM * calibration.lens.px_per_mm / factor)
    cv2.polylines(edges, [np.rint(enlarged(ring, 1 / factor)).astype(np.int32) for ring in rings], True, 0, width_px)

    rows, cols = (found[:: 1 + len(found) // _MOST_EDGES] for found in np.nonzero(edges))
    pixels = origin + (cols + 1j * rows + 0.5 + 0.5j) * factor - (0.5 + 0.5j)
    across = unit(dx[rows, cols] + 1j * dy[rows, cols].astype(np.float64))
    points, beyond = calibration.to_table(np.stack([pixels, pixels + across]), view.arm, height_mm)
    return points, unit(beyond - points)


def _hough_poses(shape: PieceModel, points: Curve, normals: Curve) -> list[Pose]:
    turns = (np.stack([normals, -normals])[..., None] * shape.normals[::2].conj()).reshape(2, len(points), -1)
    centres, turns = (points[:, None] - turns * shape.ring[::2]).ravel(), turns.ravel()
    cells = (as_points(centres) - as_points(centres).min(axis=0)) // _CELL_MM
    bins = np.rint(np.angle(turns) / (2 * np.pi) * _TURNS) % _TURNS
    keys = ((cells[:, 0] * (cells[:, 1].max() + 1) + cells[:, 1]) * _TURNS + bins).astype(np.intp)
    votes = np.bincount(keys)
    poses: list[Pose] = []
    for key in np.argsort(-votes, kind="stable")[: 5 * _PEAKS]:
        voters = keys == key
        if voters.any() and len(poses) < _PEAKS:
            pose = Pose(complex(centres[voters].mean()), complex(unit(turns[voters].mean())))
            if all(mm > 2 * _CELL_MM or deg > 20 for mm, deg in map(pose.distance_to, poses)):
                poses.append(pose)
    return poses


def _icp_refine(shape: PieceModel, pose: Pose, points: Curve, index: KDTree) -> Pose:
    """The pose, moved until the outline lies on the nearest edges."""
    for within_mm in (3.0, 2.0, 1.5, 1.0, 1.0, 0.7):
        ring, normals = pose(shape.ring), pose.turn * shape.normals
        distances, nearest = index.query(as_points(ring), distance_upper_bound=within_mm)
        close = np.isfinite(distances)
        gaps = ((points[np.asarray(nearest)[close]] - ring[close]) * normals[close].conj()).real
        design = np.column_stack([normals.real, normals.imag, (shape.ring.conj() * shape.normals).imag])[close]
        x_mm, y_mm, angle = np.linalg.solve(design.T @ design + np.diag([1.0, 1.0, 100.0]), design.T @ gaps)
        pose = pose.moved(complex(x_mm, y_mm), float(np.degrees(angle)))
    return pose
