"""Finds a built section that has been moved too far to track, by matching the silhouette of its free edges."""

import cv2
import numpy as np
import shapely

from jigcell.calibration import View
from jigcell.geometry import Pose, rotation
from jigcell.geometry.curves import as_points
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.mosaic import rectified
from jigcell.perception.search_lines import MIN_CONTRAST, distance_from_mat

MAX_SHIFT_MM, MAX_TURN_DEG = 22.0, 6.0
"""How far the part of a section that is in view may have moved. A larger shift could be mistaken by a whole piece."""
# These values are assumed, and tested only in the simulator.
_PX_PER_MM, _TURN_STEP_DEG = 2.0, 1.0
_REACH_MM = 55.0  # The pieces this near to the point of interest are matched.
_INSIDE_MM, _OUTSIDE_MM = (-1.2, -0.5), (1.0, 1.8)  # Where the silhouette is sampled, along the outline's normals.
_CANDIDATES, _DISTINCT_MM = 3, 3.0


def candidate_motions(
    view: View, inventory: PieceInventory, section: set[int], near: complex, height_mm: float
) -> list[Pose]:
    """The motions of the section that best explain where the mat shows round that point, the best first."""
    pieces = [piece for piece in inventory.near(near, _REACH_MM / 2) if piece in section]
    around = [inventory.footprint(piece) for piece in inventory.near(near, _REACH_MM + 10) if piece in inventory.placed]
    built = shapely.union_all(shapely.buffer(around, 0.4))
    points, signs = [np.empty(0, np.complex128)], [np.empty(0)]
    for shape, pose in ((inventory.shapes[piece], inventory.poses[piece]) for piece in pieces):
        outside = pose(shape.ring + _OUTSIDE_MM[1] * shape.normals)
        free = shape.distinct & ~shapely.contains_xy(built, outside.real, outside.imag)
        for offset_mm in (*_INSIDE_MM, *_OUTSIDE_MM):
            points.append(pose(shape.ring + offset_mm * shape.normals)[free] - near)
            signs.append(np.full(free.sum(), -np.sign(offset_mm)))
    samples, expected = np.concatenate(points), np.concatenate(signs)
    if not len(samples):
        return []
    half_px, shift_px = int(np.abs(samples).max() * _PX_PER_MM) + 2, round(MAX_SHIFT_MM * _PX_PER_MM)
    size_px = 2 * (half_px + shift_px) + 1
    corner = Pose(near - (1 - 1j) * (half_px + shift_px) / _PX_PER_MM)
    image = rectified(view, corner, _PX_PER_MM, (size_px, size_px), height_mm).astype(np.float32)
    model = inventory.shapes[pieces[0]]
    covered = np.clip(distance_from_mat(image, model) / (2 * MIN_CONTRAST * model.contrast), 0, 1).astype(np.float32)
    turns = [rotation(deg) for deg in np.arange(-MAX_TURN_DEG, MAX_TURN_DEG + 0.1, _TURN_STEP_DEG).tolist()]
    scores = []
    for turn in turns:
        template = np.zeros((2 * half_px + 1,) * 2, np.float32)
        cols, rows = np.rint(as_points((turn * samples).conj() * _PX_PER_MM) + half_px).astype(int).T
        np.add.at(template, (rows, cols), expected)
        scores.append(cv2.matchTemplate(covered, template, cv2.TM_CCORR))
    best, best_turn, motions = np.max(scores, axis=0), np.argmax(scores, axis=0), []
    for _ in range(_CANDIDATES):
        col, row = cv2.minMaxLoc(best)[3]
        turn, shift_mm = turns[best_turn[row, col]], complex(col - shift_px, shift_px - row) / _PX_PER_MM
        motions.append(Pose(near + shift_mm - turn * near, turn))
        cv2.circle(best, (col, row), round(_DISTINCT_MM * _PX_PER_MM), float(best.min()), cv2.FILLED)
    return motions
