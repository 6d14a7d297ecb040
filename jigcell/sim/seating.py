"""The ideal world's seat, which centres a piece between fixed neighbours, judged by outlines alone.

The piece's true outline is fitted to its neighbours' by point-to-line ICP, within the small displacement (a "nudge")
that a press allows. A nudge is (x, y, turn), each as a fraction of its limit in `Physics`.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from jigcell.geometry import Pose
from jigcell.geometry.curves import as_points
from jigcell.sim.body import Body
from jigcell.sim.physics import Physics

Vector = NDArray[np.float64]

# These belong to the fit and not to the physics. They were chosen by trial on simulated puzzles.
_OPPOSED_COSINE = math.cos(math.radians(35))  # Edges face each other if their normals are opposite to within this.
_MAX_SEAM_GAP_MM = 0.4  # Facing edges this close form a seam.
_MIN_SEAM_SAMPLES = 40  # A piece that overlaps nothing is drawn into a seam only if the seam is this long.
_CONVERGED = 1e-6  # Tight, because a piece inherits its neighbours' errors and can amplify them.
_MAX_EXCESS_MM = 0.4  # If least squares exceeds the allowed overlap by more than this, no nearby pose will do.


def seat(body: Body, neighbours: Sequence[Body], physics: Physics) -> Pose | None:
    """The pose in which the piece settles, or None when it rides on top."""
    allowed_mm = physics.overlap_mm + 2 * physics.clearance_mm
    nudge = np.zeros(3)
    depths, jacobian, opposed = _penetration(body, neighbours, nudge, physics)
    for _ in range(6):
        seam = opposed & (depths > -_MAX_SEAM_GAP_MM)
        if depths.max(initial=0) <= 0 and seam.sum() < _MIN_SEAM_SAMPLES:
            break
        nudge, before = _least_squares_nudge(depths[seam], jacobian[seam], nudge), nudge
        depths, jacobian, opposed = _penetration(body, neighbours, nudge, physics)
        moved = np.abs(nudge - before).max()
        if moved < _CONVERGED or (moved < 0.02 and depths.max(initial=0) > allowed_mm / 8):
            break
    if allowed_mm < depths.max(initial=0) < allowed_mm + _MAX_EXCESS_MM:
        nudge = _minimax_nudge(depths, jacobian, nudge)
        depths, _, _ = _penetration(body, neighbours, nudge, physics)
    return _nudged(body, nudge, physics) if depths.max(initial=0) <= allowed_mm else None


def _nudged(body: Body, nudge: Vector, physics: Physics) -> Pose:
    shift = physics.nudge_mm * complex(nudge[0], nudge[1])
    return Pose(body.position + shift, body.turn * cmath.rect(1, math.radians(physics.nudge_deg) * nudge[2]))


def _penetration(
    body: Body, neighbours: Sequence[Body], nudge: Vector, physics: Physics
) -> tuple[Vector, Vector, NDArray[np.bool_]]:
    """For each point of the piece near a neighbour: its depth in the neighbour, that depth's Jacobian by the nudge,
    and whether the two edges face each other. Near a corner the nearest edge may be one that does not.
    """
    pose = _nudged(body, nudge, physics)
    levers = pose.turn * body.edge[0][::2]
    outward = pose.turn * body.edge[1][::2]
    depths, jacobian, opposed = [np.empty(0)], [np.empty((0, 3))], [np.empty(0, bool)]
    for other in neighbours:
        near, nearest, inside_mm = other.depths_of((pose.position + levers - other.position) / other.turn)
        depths.append(inside_mm)
        inward = -other.turn * other.edge[1][nearest]
        opposed.append((outward[near] * inward.conj()).real > _OPPOSED_COSINE)
        by_turn = (1j * levers[near] * inward.conj()).real * math.radians(physics.nudge_deg)
        jacobian.append(np.column_stack([physics.nudge_mm * as_points(inward), by_turn]))
    return np.concatenate(depths), np.vstack(jacobian), np.concatenate(opposed)


def _slack(nudge: Vector) -> Vector:
    return np.array([1 - nudge[0] ** 2 - nudge[1] ** 2, 1 - nudge[2] ** 2])


def _least_squares_nudge(depths: Vector, jacobian: Vector, start: Vector) -> Vector:
    """The nudge that leaves the least gap and overlap along the seams."""
    # Damping keeps the piece still in any direction that its seams leave free, such as along a straight one.
    normal, gradient = jacobian.T @ jacobian + 1e-6 * np.eye(3), depths @ jacobian
    free = start - np.linalg.solve(normal, gradient)
    if _slack(free).min() >= 0:
        return free

    def cost(nudge: Vector) -> tuple[float, Vector]:
        step = nudge - start
        return float(step @ (normal @ step + 2 * gradient)), 2 * (normal @ step + gradient)

    fit = minimize(cost, start, jac=True, method="SLSQP", tol=1e-9, constraints=_not_negative(_slack))
    return _clamped(fit.x)


def _minimax_nudge(depths: Vector, jacobian: Vector, start: Vector) -> Vector:
    """The nudge that minimises the deepest overlap. The optimiser's fourth unknown is that depth."""
    deepest = np.argsort(depths)[-200:]
    depths, jacobian = depths[deepest], jacobian[deepest]

    def room(x: Vector) -> Vector:
        return np.concatenate([x[3] - depths - jacobian @ (x[:3] - start), _slack(x)])

    fit = minimize(itemgetter(3), np.append(start, depths.max()), method="SLSQP", constraints=_not_negative(room))
    return _clamped(fit.x[:3])


def _not_negative(function: Callable[[Vector], Vector]) -> Any:
    """A constraint for SLSQP. It is typed `Any` because scipy's stubs reject vector-valued constraints."""
    return {"type": "ineq", "fun": function}


def _clamped(nudge: Vector) -> Vector:
    """The optimiser may end a little outside its constraints."""
    return np.append(nudge[:2] / max(1.0, math.hypot(nudge[0], nudge[1])), np.clip(nudge[2], -1, 1))
