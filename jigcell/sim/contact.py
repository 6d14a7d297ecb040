"""Contact between cardboard pieces: it only pushes, and friction holds a piece wherever a push has left it.

A press is quasi-static. The pieces make the smallest displacements, in the least-squares sense, that remove their
overlaps. So a push first takes up the play in a join, and then moves the next piece. A gap exerts no force.
"""

import cmath
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_points
from jigcell.sim.body import Body
from jigcell.sim.physics import Physics

Vector = NDArray[np.float64]

# These belong to the solver and not to the physics.
_SAMPLE_STEP = 5  # A seam uses every fifth sample of an edge, about one in 0.6 mm.
_STIFFNESS = 25.0  # Of one contact point, relative to a piece's resistance to sliding.
_TOLERANCE_MM = 0.003  # A smaller overlap or movement counts as none.
_MAX_SLIDE_MM = 0.04  # A seam's points are paired again when its pieces have slid further on each other.
_MAX_ROUNDS, _MAX_NEWTON_STEPS = 60, 30
_GYRATION = 0.55  # A piece's radius of gyration, as a share of its radius.
_JOINED_GAP_MM, _JOINED_POINTS = 0.3, 15  # Two pieces are joined if they are this close at so many points.


@dataclass(frozen=True, eq=False)
class _Seam:
    """Points of one piece, each paired with the nearest point of another and its normal, in their own coordinates."""

    relative: Pose
    points: Curve
    opposite: Curve
    normals: Curve
    joined: bool


class Contacts:
    """Works out pushes, and remembers the seams between pieces, which are slow to find."""

    def __init__(self, physics: Physics) -> None:
        self._physics = physics
        self._seams: dict[tuple[Body, Body], _Seam] = {}

    def too_far_off(self, body: Body, others: Iterable[Body]) -> bool:
        """Whether the piece overlaps another by more than their rounded edges can guide in."""
        deepest = (self._overlaps(body, body.pose, other, other.pose)[0].max(initial=0) for other in others)
        return any(depth_mm > self._physics.nudge_mm for depth_mm in deepest)

    def press_in(self, body: Body, near: Callable[[Body], Sequence[Body]]) -> dict[Body, Pose] | None:
        """The new poses of the piece and of all that it pushes, or None if it jams. `near` lists neighbours."""
        poses = {body: body.pose}
        pairs: dict[tuple[Body, Body], float] = {}  # Each pair's overlap before the press, which friction holds.
        moves = np.zeros(3)
        explored: set[Body] = set()
        for _ in range(_MAX_ROUNDS):
            for one in [each for each in poses if each not in explored]:
                explored.add(one)
                for other in near(one):
                    if other not in explored:
                        before = self._overlaps(one, one.pose, other, other.pose)[0].max(initial=0)
                        pairs[one, other] = 0.0 if one is body else float(before)
            excess_mm, jacobian = self._constraints(pairs, poses)
            moves, was = np.pad(moves, (0, jacobian.shape[1] - len(moves))), len(moves)
            solved = _least_displacement(excess_mm - jacobian @ moves, jacobian, moves)
            settled = was == len(moves) and np.abs(solved - moves).max() < _TOLERANCE_MM
            moves = solved
            for each, (x_mm, y_mm, arc_mm) in zip(list(poses), moves.reshape(-1, 3), strict=True):
                turn = cmath.rect(1, arc_mm / (_GYRATION * each.radius_mm))
                poses[each] = Pose(each.position + complex(x_mm, y_mm), each.turn * turn)
            if settled:
                break
        jammed = any(
            self._overlaps(a, poses[a], b, poses.get(b, b.pose))[0].max(initial=0) > self._physics.overlap_mm
            for (a, b), before_mm in pairs.items()
            if before_mm <= self._physics.overlap_mm
        )
        return None if jammed else poses

    def joins(self, body: Body, pose: Pose, others: Iterable[Body]) -> bool:
        """Whether the piece, at that pose, lies along another."""
        return any(self._seam(body, pose, other, other.pose).joined for other in others)

    def section(self, body: Body, flat: Sequence[Body]) -> list[Body]:
        """All of the `flat` pieces that are joined to this one, which is among them, directly or through others."""
        centres = np.array([each.position for each in flat])
        radii = np.array([each.radius_mm for each in flat])
        a, b = KDTree(as_points(centres)).query_pairs(2 * radii.max(), output_type="ndarray").T
        close = np.abs(centres[a] - centres[b]) < radii[a] + radii[b]
        a, b, poses = a[close], b[close], [each.pose for each in flat]
        joined = np.array(
            [self._seam(flat[i], poses[i], flat[j], poses[j]).joined for i, j in zip(b, a, strict=True)], bool
        )
        links = coo_array((np.ones(joined.sum()), (a[joined], b[joined])), (len(flat),) * 2)
        labels = connected_components(links, directed=False)[1]
        return [flat[index] for index in np.flatnonzero(labels == labels[flat.index(body)]).tolist()]

    def _constraints(self, pairs: dict[tuple[Body, Body], float], poses: dict[Body, Pose]) -> tuple[Vector, Vector]:
        """Each point's new overlap, and its Jacobian by the pieces' moves. Newly pushed pieces are added to `poses`."""
        seams = []
        for (a, b), before_mm in pairs.items():
            depths_mm, points, normals = self._overlaps(a, poses[a], b, poses.get(b, b.pose))
            if b in poses or depths_mm.max(initial=0) > before_mm + _TOLERANCE_MM:
                poses.setdefault(b, b.pose)
                seams.append((a, b, depths_mm - before_mm, points, normals))
        column = {each: 3 * index for index, each in enumerate(poses)}
        excess, jacobians = [np.empty(0)], [np.empty((0, 3 * len(poses)))]
        for a, b, excess_mm, points, normals in seams:
            rows = np.zeros((len(points), 3 * len(poses)))
            for each, sign in ((a, -1), (b, 1)):
                lever = ((points - poses[each].position).conj() * normals).imag / (_GYRATION * each.radius_mm)
                rows[:, column[each] : column[each] + 3] = sign * np.column_stack([normals.real, normals.imag, lever])
            excess.append(excess_mm)
            jacobians.append(rows)
        return np.concatenate(excess), np.vstack(jacobians)

    def _overlaps(self, a: Body, a_pose: Pose, b: Body, b_pose: Pose) -> tuple[Vector, Curve, Curve]:
        """How deep each point of the seam is in b, where it is, and b's outward normal there. A gap is negative."""
        seam = self._seam(a, a_pose, b, b_pose)
        points, normals = a_pose(seam.points), b_pose.turn * seam.normals
        depths_mm = ((b_pose(seam.opposite) - points) * normals.conj()).real - 2 * self._physics.clearance_mm
        return depths_mm, points, normals

    def _seam(self, a: Body, a_pose: Pose, b: Body, b_pose: Pose) -> _Seam:
        position, turn = (a_pose.position - b_pose.position) / b_pose.turn, a_pose.turn / b_pose.turn
        seam = self._seams.get((a, b))
        if (
            seam
            and abs(position - seam.relative.position) + a.radius_mm * abs(turn - seam.relative.turn) < _MAX_SLIDE_MM
        ):
            return seam
        relative, points = Pose(position, turn), a.edge[0][::_SAMPLE_STEP]
        near, nearest, depths_mm = b.depths_of(relative(points))
        joined = np.count_nonzero(depths_mm > -_JOINED_GAP_MM) >= _JOINED_POINTS
        seam = self._seams[a, b] = _Seam(relative, points[near], b.edge[0][nearest], b.edge[1][nearest], bool(joined))
        return seam


def _least_displacement(overlaps_mm: Vector, jacobian: Vector, start: Vector) -> Vector:
    """Minimise |x|² + stiffness * |max(overlaps + jacobian @ x, 0)|², by Newton's method with backtracking."""

    def energy(x: Vector) -> float:
        return float(x @ x + _STIFFNESS * np.square(np.maximum(overlaps_mm + jacobian @ x, 0)).sum())

    x = start
    for _ in range(_MAX_NEWTON_STEPS):
        touching = overlaps_mm + jacobian @ x > 0
        rows = jacobian[touching]
        step = -np.linalg.solve(np.eye(len(x)) / _STIFFNESS + rows.T @ rows, overlaps_mm[touching] @ rows) - x
        before = energy(x)
        while np.abs(step).max() > 1e-5 and energy(x + step) > before:
            step /= 2
        if np.abs(step).max() <= 1e-5:
            break
        x = x + step
    return x
