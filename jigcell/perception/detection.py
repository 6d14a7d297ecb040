"""Finds a known piece anywhere in part of a picture, even on top of others.

A generalised Hough transform proposes poses: each edge point that no other piece explains votes for every pose that
puts it on this piece's outline. ICP and then `refine_pose` sharpen the poses with the most votes.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from jigcell.calibration import View
from jigcell.geometry import Pose, icp
from jigcell.geometry.curves import Curve, as_points, unit
from jigcell.perception.piece_model import PieceModel
from jigcell.perception.pose_refinement import PoseEstimate, refine_pose
from jigcell.perception.search_lines import distance_from_mat
from jigcell.vision.raster import rescaled, shrink

# These are assumed, and checked on simulated faults by tests/manipulation.
_WORKING_PX_PER_MM = 6.0  # A finer picture is reduced towards this.
_EXPLAINED_MM = 0.5  # An edge this near to a known outline belongs to it.
_MAX_EDGE_POINTS = 2_000
_BIN_MM, _TURN_BINS = 2.0, 36  # The Hough accumulator's resolution.
_MAX_PEAKS = 6
_ICP_RANGES_MM = (3.0, 2.0, 1.5, 1.0, 1.0, 0.7)  # How far away a matched edge may be, in each round.
_ICP_DAMPING = np.array([1.0, 1.0, 100.0])  # For x, y and the turn in radians.
_MIN_COVERAGE = 0.7


def detect_piece(
    view: View, model: PieceModel, centre: complex, radius_mm: float, known: Sequence[Curve], height_mm: float
) -> PoseEstimate | None:
    """The best convincing pose within `radius_mm` of `centre`, if any. `known` are the other outlines."""
    points, normals = _unexplained_edges(view, model, centre, radius_mm, known, height_mm)
    if len(points) < 20:
        return None
    index = KDTree(as_points(points))
    peaks = _hough_poses(model, points, normals)
    guesses = (icp.align(pose, model.ring, model.normals, index, _ICP_RANGES_MM, _ICP_DAMPING).pose for pose in peaks)
    estimates = [refine_pose(view, model, guess, height_mm) for guess in guesses]
    return min((found for found in estimates if convincing(found)), key=lambda found: found.rms_mm, default=None)


def convincing(estimate: PoseEstimate) -> bool:
    """Whether the picture alone shows that the piece is there, without any expectation that it is."""
    return estimate.seen and estimate.coverage >= _MIN_COVERAGE


def _unexplained_edges(
    view: View, model: PieceModel, centre: complex, radius_mm: float, known: Sequence[Curve], height_mm: float
) -> tuple[Curve, Curve]:
    """Canny edge points that lie on no known outline, and their normals, in table coordinates."""
    calibration = view.calibration
    crop, origin = view.around(centre, radius_mm, height_mm)
    if min(crop.shape[:2]) < 16:
        return np.empty(0, np.complex128), np.empty(0, np.complex128)
    factor = max(1, int(calibration.lens.px_per_mm / _WORKING_PX_PER_MM))
    signal = distance_from_mat(shrink(crop, factor).astype(np.float32), model) * np.float32(1000 / model.contrast)
    signal = np.asarray(cv2.GaussianBlur(signal, (0, 0), 0.7), np.float32)
    dx, dy = (cv2.Sobel(signal, cv2.CV_32F, *order).clip(-3e4, 3e4).astype(np.int16) for order in ((1, 0), (0, 1)))
    edges = cv2.Canny(dx, dy, 160, 260, L2gradient=True)
    rings = [as_points(calibration.to_pixels(ring, view.arm, height_mm) - origin) for ring in known]
    width_px = round(2 * _EXPLAINED_MM * calibration.lens.px_per_mm / factor)
    cv2.polylines(edges, [np.rint(rescaled(ring, 1 / factor)).astype(np.int32) for ring in rings], True, 0, width_px)

    rows, cols = (found[:: 1 + len(found) // _MAX_EDGE_POINTS] for found in np.nonzero(edges))
    pixels = origin + (cols + 1j * rows + 0.5 + 0.5j) * factor - (0.5 + 0.5j)
    across = unit(dx[rows, cols] + 1j * dy[rows, cols].astype(np.float64))
    points, beyond = calibration.to_table(np.stack([pixels, pixels + across]), view.arm, height_mm)
    return points, unit(beyond - points)


def _hough_poses(model: PieceModel, points: Curve, normals: Curve) -> list[Pose]:
    """The highest distinct peaks. An edge's normal may point either way, so each point votes with both."""
    turns = (np.stack([normals, -normals])[..., None] * model.normals[::2].conj()).reshape(2, len(points), -1)
    centres, turns = (points[:, None] - turns * model.ring[::2]).ravel(), turns.ravel()
    x_bins, y_bins = ((as_points(centres) - as_points(centres).min(axis=0)) // _BIN_MM).T
    turn_bins = np.rint(np.angle(turns) / (2 * np.pi) * _TURN_BINS) % _TURN_BINS
    keys = ((x_bins * (y_bins.max() + 1) + y_bins) * _TURN_BINS + turn_bins).astype(np.intp)
    votes = np.bincount(keys)
    poses: list[Pose] = []
    for key in np.argsort(-votes, kind="stable")[: 5 * _MAX_PEAKS]:
        voters = keys == key
        if voters.any() and len(poses) < _MAX_PEAKS:
            pose = Pose(complex(centres[voters].mean()), complex(unit(turns[voters].mean())))
            if all(mm > 2 * _BIN_MM or deg > 20 for mm, deg in map(pose.distance_to, poses)):
                poses.append(pose)
    return poses
