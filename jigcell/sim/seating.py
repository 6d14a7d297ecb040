"""Whether a pressed piece drops in beside its neighbours. Outlines alone decide."""

import cmath
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from jigcell.sim.body import EDGE_SPACING_MM, Body
from jigcell.sim.curves import as_points
from jigcell.sim.physics import Physics

Vector = NDArray[np.float64]

_REACH_MM = 1.2
"""Edges further apart than this cannot meet within a nudge, and edges this deep in each other cannot part."""
_FACE_TO_FACE = math.cos(math.radians(35))
_SEAM_MM, _SHORTEST_SEAM = 0.4, 40
"""Edges this close make a seam. A piece that touches nothing settles only into one of this many samples."""
_SETTLED = 1e-6
"""Each piece inherits its neighbours' errors and can enlarge them, so rounding must not be what starts one."""
_HOPELESS_MM = 0.4
"""A least-squares fit that leaves this much more overlap than allowed has no passable fit near it."""


def seat(body: Body, neighbours: Sequence[Body], physics: Physics) -> tuple[complex, complex] | None:
    """The position and turn in which the piece settles, or None when it rides on top."""
    allowed_mm = physics.overlap_mm + 2 * physics.clearance_mm
    nudge = np.zeros(3)
    depths, slopes, opposed = _depths(body, neighbours, nudge, physics)
    for _ in range(6):
        seam = opposed & (depths > -_SEAM_MM)
        if depths.max(initial=0) <= 0 and seam.sum() < _SHORTEST_SEAM:
            break
        nudge, before = _best_fit(depths[seam], slopes[seam], nudge), nudge
        depths, slopes, opposed = _depths(body, neighbours, nudge, physics)
        moved = np.abs(nudge - before).max()
        if moved < _SETTLED or (moved < 0.02 and depths.max(initial=0) > allowed_mm / 8):
            break
    if allowed_mm < depths.max(initial=0) < allowed_mm + _HOPELESS_MM:
        nudge = _shallowest(depths, slopes, nudge)
        depths, _, _ = _depths(body, neighbours, nudge, physics)
    return _nudged(body, nudge, physics) if depths.max(initial=0) <= allowed_mm else None


def _nudged(body: Body, nudge: Vector, physics: Physics) -> tuple[complex, complex]:
    """A nudge is (x, y, turn), each as a fraction of its limit."""
    shift = physics.nudge_mm * complex(nudge[0], nudge[1])
    return body.position + shift, body.turn * cmath.rect(1, math.radians(physics.nudge_deg) * nudge[2])


def _depths(
    body: Body, neighbours: Sequence[Body], nudge: Vector, physics: Physics
) -> tuple[Vector, Vector, NDArray[np.bool_]]:
    """How deep each nearby point of the cut lies in a neighbour's cut, and how a further nudge changes that.

    Also which points meet it face to face, as a seam's do. Near a corner the nearest edge may be another.
    """
    position, turn = _nudged(body, nudge, physics)
    arms = turn * body.edge[0][::2]
    outward = turn * body.edge[1][::2]
    depths, slopes, opposed = [np.empty(0)], [np.empty((0, 3))], [np.empty(0, bool)]
    for other in neighbours:
        local = other.from_table(position + arms)
        near = np.flatnonzero(np.abs(local) < other.radius_mm + _REACH_MM)
        ring, normals, index = other.edge
        distance, nearest = index.query(as_points(local[near]), distance_upper_bound=_REACH_MM)
        found = np.isfinite(distance)
        near, nearest = near[found], np.asarray(nearest)[found]
        offsets = (ring[nearest] - local[near]) * normals[nearest].conj()
        # A point beside its nearest sample, not before or behind it, has passed the neighbour's corner.
        facing = np.abs(offsets.imag) < 0.6 * EDGE_SPACING_MM + 0.3 * np.abs(offsets.real)
        near, nearest = near[facing], nearest[facing]
        depths.append(offsets.real[facing])
        inward = -other.turn * normals[nearest]
        opposed.append((outward[near] * inward.conj()).real > _FACE_TO_FACE)
        swing = (1j * arms[near] * inward.conj()).real * math.radians(physics.nudge_deg)
        slopes.append(np.column_stack([physics.nudge_mm * as_points(inward), swing]))
    return np.concatenate(depths), np.vstack(slopes), np.concatenate(opposed)


def _within_limits(nudge: Vector) -> Vector:
    return np.array([1 - nudge[0] ** 2 - nudge[1] ** 2, 1 - nudge[2] ** 2])


def _best_fit(depths: Vector, slopes: Vector, start: Vector) -> Vector:
    """The nudge that leaves the least gap and overlap along the seams."""
    # The damping holds a piece where its seams do not, as along a straight one.
    normal, pull = slopes.T @ slopes + 1e-6 * np.eye(3), depths @ slopes
    free = start - np.linalg.solve(normal, pull)
    if _within_limits(free).min() >= 0:
        return free

    def misfit(nudge: Vector) -> tuple[float, Vector]:
        step = nudge - start
        return float(step @ (normal @ step + 2 * pull)), 2 * (normal @ step + pull)

    fit = minimize(misfit, start, jac=True, method="SLSQP", tol=1e-9, constraints=_not_negative(_within_limits))
    return _limited(fit.x)


def _shallowest(depths: Vector, slopes: Vector, start: Vector) -> Vector:
    """The nudge whose deepest overlap is least. The fourth unknown is that depth."""
    deepest = np.argsort(depths)[-200:]
    depths, slopes = depths[deepest], slopes[deepest]

    def room(x: Vector) -> Vector:
        return np.concatenate([x[3] - depths - slopes @ (x[:3] - start), _within_limits(x)])

    def depth(x: Vector) -> float:
        return float(x[3])

    fit = minimize(depth, np.append(start, depths.max()), method="SLSQP", constraints=_not_negative(room))
    return _limited(fit.x[:3])


def _not_negative(function: Callable[[Vector], Vector]) -> Any:
    """A constraint for SLSQP. scipy's stubs do not allow one of several values, which scipy does."""
    return {"type": "ineq", "fun": function}


def _limited(nudge: Vector) -> Vector:
    """The optimiser may end a little outside its constraints."""
    return np.append(nudge[:2] / max(1.0, math.hypot(nudge[0], nudge[1])), np.clip(nudge[2], -1, 1))
