"""From a layout to a pose for each piece: all its joins are fitted at once, so that errors do not add up."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array
from scipy.sparse.linalg import splu

from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, unit
from jigcell.matching import COST_CAP, NEUTRAL, Matches, join_motions
from jigcell.solver.layout import Layout, Placement, joins_of

_ROUNDS = 4
_GRID_PULL = 1e-7
"""Just enough to hold still what the joins leave free: the whole, and any piece without a neighbour."""


def optimize_poses(matches: Matches, layout: Layout | Sequence[Placement]) -> dict[int, Pose]:
    """For each piece, the motion that lays its outline in place: x along the rows, y down the columns.

    Any few placements of one puzzle may be given. The whole lies about upright, and its origin is arbitrary.
    """
    placements = layout.placements if isinstance(layout, Layout) else layout
    if not placements:
        return {}
    pieces = np.array([p.piece for p in placements])
    sides = matches.sides
    upright = np.array([[p.side(way) for way in range(4)] for p in placements])
    corners = sides.centres[upright] + sides.ends[upright, 0]
    middles = corners.mean(axis=1)
    turns = unit((corners @ np.array([-1 + 1j, 1 + 1j, 1 - 1j, -1 - 1j])).conj())
    width, height = (np.abs(corners[:, way] - corners[:, way + 1]).mean() for way in (0, 1))
    spots = np.array([(p.col + 0.5) * width + 1j * (p.row + 0.5) * height for p in placements])
    if joins := joins_of(placements):
        slot = {piece: index for index, piece in enumerate(pieces.tolist())}
        ends = np.array([[slot[a >> 2], slot[b >> 2]] for a, b in joins])
        fitted_turns, fitted_spots = _fitted(matches, np.array(joins), ends, middles, turns, spots)
        level = unit(np.asarray(np.vdot(fitted_turns, turns)))
        turns, spots = fitted_turns * level, (fitted_spots - fitted_spots.mean()) * level + spots.mean()
    return {
        int(piece): Pose(complex(spot - turn * middle), complex(turn * matches.scales[piece]))
        for piece, turn, spot, middle in zip(pieces, turns, spots, middles, strict=True)
    }


def _trust(costs: NDArray[np.float64]) -> NDArray[np.float64]:
    """A spoiled side must not pull a piece away from its good ones."""
    return np.asarray(1e-4 ** np.clip((costs - NEUTRAL) / (COST_CAP - NEUTRAL), 0, 1))


def _fitted(
    matches: Matches,
    joins: NDArray[np.intp],
    ends: NDArray[np.intp],
    middles: Curve,
    turns: Curve,
    spots: Curve,
) -> tuple[Curve, Curve]:
    """Gauss-Newton on each piece's turn and on the spot where its middle lies."""
    sides = matches.sides
    swap = (sides.knobs[joins[:, 0]] < sides.knobs[joins[:, 1]])[:, None]
    (a, b), (i, j) = np.where(swap, joins[:, ::-1], joins).T, np.where(swap, ends[:, ::-1], ends).T
    turn, shift, firmness = join_motions(sides, a, b, matches.whitener)
    firmness *= _trust(matches.table.cost(a, b))[:, None, None] / firmness[:, 0, 0].mean()
    # Both arms reach the same point of the join, the centre of side a.
    arm_i, arm_j = sides.centres[a] - middles[i], sides.centres[b] - middles[j] - shift / turn
    unknowns = np.concatenate([3 * i[:, None] + np.arange(3), 3 * j[:, None] + np.arange(3)], axis=1)
    every = np.arange(3 * len(turns))
    at = np.append(np.repeat(unknowns, 6), every), np.append(np.tile(unknowns, 6), every)
    pull = _GRID_PULL * np.tile([1, 1, np.mean(np.abs(arm_i) ** 2)], len(turns))
    for _ in range(_ROUNDS):
        back = turns[i].conj()
        apart = (spots[j] + turns[j] * arm_j - spots[i]) * back - arm_i
        errors = np.stack([apart.real, apart.imag, np.angle(turns[j] * back / turn)], axis=1)
        swings = -1j * (arm_i + apart), 1j * turns[j] * arm_j * back
        slides = np.stack([-back, -1j * back, swings[0], back, 1j * back, swings[1]], axis=1)
        slopes = np.stack([slides.real, slides.imag, np.broadcast_to([0, 0, -1, 0, 0, 1], slides.shape)], axis=1)
        weighted = slopes.transpose(0, 2, 1) @ firmness
        normal = csc_array((np.append(weighted @ slopes, pull), at))
        pushes = np.bincount(unknowns.ravel(), (weighted @ errors[..., None]).ravel(), len(every))
        # The matrix is positive definite, and pivoting would only spoil its sparsity.
        factors = splu(normal, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        x, y, angle = factors.solve(-pushes).reshape(-1, 3).T
        turns, spots = turns * np.exp(1j * angle), spots + x + 1j * y
    return turns, spots
