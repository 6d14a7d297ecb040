"""Pose graph optimisation: pieces are nodes and joins are edges. Fitting all at once keeps errors from adding up."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, unit
from jigcell.matching import COST_CAP, NEUTRAL, Matches
from jigcell.matching.registration import join_motions
from jigcell.matching.sides import Ids
from jigcell.solver.layout import Layout, Placement, joins_of

# Chosen by trial on the benchmarks of docs/solver.md.
_ITERATIONS = 4
_DAMPING = 1e-7
"""Just enough to fix what the joins leave free: the pose of the whole, and of any piece without a neighbour."""


def optimize_poses(matches: Matches, layout: Layout | Sequence[Placement]) -> dict[int, Pose]:
    """For each piece, the pose that lays its outline in place, with x along the rows and y down the columns.

    Any placements of one puzzle may be given. The whole lies about upright, and its origin is arbitrary.
    """
    placements = layout.placements if isinstance(layout, Layout) else layout
    if not placements:
        return {}
    pieces = np.array([p.piece for p in placements])
    sides = matches.sides
    upright = np.array([[p.side(direction) for direction in range(4)] for p in placements])
    corners = sides.centres[upright] + sides.ends[upright, 0]
    centres = corners.mean(axis=1)
    turns = unit((corners @ np.array([-1 + 1j, 1 + 1j, 1 - 1j, -1 - 1j])).conj())
    width, height = (np.abs(corners[:, direction] - corners[:, direction + 1]).mean() for direction in (0, 1))
    positions = np.array([(p.col + 0.5) * width + 1j * (p.row + 0.5) * height for p in placements])
    if joins := joins_of(placements):
        fitted_turns, fitted_positions = _gauss_newton(matches, np.array(joins), pieces, centres, turns, positions)
        upright_turn = unit(np.asarray(np.vdot(fitted_turns, turns)))
        turns, positions = (
            fitted_turns * upright_turn,
            (fitted_positions - fitted_positions.mean()) * upright_turn + positions.mean(),
        )
    return {
        int(piece): Pose(complex(position - turn * centre), complex(turn * matches.scales[piece]))
        for piece, turn, position, centre in zip(pieces, turns, positions, centres, strict=True)
    }


def _gauss_newton(
    matches: Matches, joins: Ids, pieces: Ids, centres: Curve, turns: Curve, positions: Curve
) -> tuple[Curve, Curve]:
    """Refine each piece's turn and the position of its centre. `centres` are in the pieces' own coordinates."""
    sides = matches.sides
    a, b = sides.tab_first(*joins.T)
    node_of = np.zeros(len(matches.pieces), np.intp)
    node_of[pieces] = np.arange(len(pieces))
    i, j = node_of[a // 4], node_of[b // 4]
    turn, shift, information = join_motions(sides, a, b, matches.whitener)
    # Poor joins get little weight, so that a spoiled side cannot pull a piece away from its good joins.
    weights = 1e-4 ** np.clip((matches.table.cost(a, b) - NEUTRAL) / (COST_CAP - NEUTRAL), 0, 1)
    information *= weights[:, None, None] / information[:, 0, 0].mean()
    # Both levers run from a piece's centre to the same point of the join, the centre of side a.
    lever_i, lever_j = sides.centres[a] - centres[i], sides.centres[b] - centres[j] - shift / turn
    unknowns = np.concatenate([3 * i[:, None] + np.arange(3), 3 * j[:, None] + np.arange(3)], axis=1)
    every = np.arange(3 * len(turns))
    at = np.append(np.repeat(unknowns, 6), every), np.append(np.tile(unknowns, 6), every)
    damping = _DAMPING * np.tile([1, 1, np.mean(np.abs(lever_i) ** 2)], len(turns))
    for _ in range(_ITERATIONS):
        inverse = turns[i].conj()
        apart = (positions[j] + turns[j] * lever_j - positions[i]) * inverse - lever_i
        errors = np.stack([apart.real, apart.imag, np.angle(turns[j] * inverse / turn)], axis=1)
        by_angle = -1j * (lever_i + apart), 1j * turns[j] * lever_j * inverse
        by_unknown = np.stack([-inverse, -1j * inverse, by_angle[0], inverse, 1j * inverse, by_angle[1]], axis=1)
        jacobians = np.stack(
            [by_unknown.real, by_unknown.imag, np.broadcast_to([0, 0, -1, 0, 0, 1], by_unknown.shape)], axis=1
        )
        weighted = jacobians.transpose(0, 2, 1) @ information
        normal = csc_array((np.append(weighted @ jacobians, damping), at))
        gradient = np.bincount(unknowns.ravel(), (weighted @ errors[..., None]).ravel(), len(every))
        # The matrix is positive definite, and pivoting would only spoil its sparsity.
        factors = splu(normal, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        x, y, angle = factors.solve(-gradient).reshape(-1, 3).T
        turns, positions = turns * np.exp(1j * angle), positions + x + 1j * y
    return turns, positions
