"""Proposes frames as tours on the matrix M, which scores each frame piece against the next, and fills them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jigcell.matching import Matches
from jigcell.matching.sides import turned
from jigcell.solver.beam import KBEST, beam_fill
from jigcell.solver.costs import ALMOST_INFINITY, Costs, JoinVerdict, Verdict
from jigcell.solver.frame_tsp import rectangle_tours
from jigcell.solver.grid import HOLE, Grid, as_grid, as_layouts, holes_of
from jigcell.solver.layout import Frame, Layout, Placement

# Chosen by trial on the benchmarks of docs/solver.md.
DEADLINE_S = 0.25
_MAX_FRAME_PIECES = 2000
_EXACT_COUNT_BONUS = 20.0
"""Nats by which a frame may cost more and still be preferred, if it has exactly one slot for each piece."""


@dataclass(frozen=True, eq=False)
class FrameMatrix:
    """Right and left are as seen with the flat side up, so the frame runs clockwise from each right side to a left."""

    pieces: NDArray[np.intp]
    """The K pieces with one flat side, or with two that meet."""
    is_corner: NDArray[np.bool_]
    right: NDArray[np.intp]
    left: NDArray[np.intp]
    """Side ids."""
    values: NDArray[np.float64]
    """M[i, j] scores the right side of pieces[i] against the left side of pieces[j]."""


def frame_matrix(matches: Matches, verdicts: Iterable[JoinVerdict] = ()) -> FrameMatrix:
    return _matrix_of(Costs(matches.table, verdicts))


def _matrix_of(costs: Costs) -> FrameMatrix:
    flat = costs.table.flat.reshape(-1, 4).copy()
    flat[list(costs.absent)] = False
    first = flat & ~np.roll(flat, 1, axis=1)
    pieces = np.flatnonzero((first.sum(axis=1) == 1) & (flat.sum(axis=1) <= 2))
    flats, first_flat = flat[pieces].sum(axis=1), 4 * pieces + first[pieces].argmax(axis=1)
    right, left = turned(first_flat, flats), turned(first_flat, -1)
    values = costs.table.cost(right[:, None], left)
    np.fill_diagonal(values, ALMOST_INFINITY)
    row_of, column_of = ({side: index for index, side in enumerate(sides.tolist())} for sides in (right, left))
    for tested in costs.verdicts:
        for a, b in (tested.join, tested.join[::-1]):
            _apply_verdict(values, row_of.get(a), column_of.get(b), tested.verdict)
    return FrameMatrix(pieces, flats == 2, right, left, values)


def _apply_verdict(values: NDArray[np.float64], i: int | None, j: int | None, verdict: Verdict) -> None:
    """Apply a verdict to M[i, j]. An index is None if that side is not a frame piece's right or left side."""
    if verdict == Verdict.CORRECT:
        if i is not None:
            values[i, :] = ALMOST_INFINITY
        if j is not None:
            values[:, j] = ALMOST_INFINITY
    if i is not None and j is not None:
        values[i, j] = 0.0 if verdict == Verdict.CORRECT else ALMOST_INFINITY


def propose_frames(
    matches: Matches, verdicts: Iterable[JoinVerdict] = (), deadline_s: float = DEADLINE_S
) -> list[Frame]:
    """The cheapest frames on M, one for each puzzle. A frame that lacks a piece does not close, and is left out."""
    return frames_of(Costs(matches.table, verdicts), deadline_s)


def fill_interior(
    matches: Matches, frames: Sequence[Frame], verdicts: Iterable[JoinVerdict] = (), width: int = KBEST
) -> list[Layout]:
    """Fill these frames by beam search from one pool of pieces. The frames themselves are not changed."""
    return as_layouts(filled(Costs(matches.table, verdicts), frames, width))


def frames_of(costs: Costs, deadline_s: float = DEADLINE_S) -> list[Frame]:
    flat_pieces = int(costs.table.flat.reshape(-1, 4).any(axis=1).sum())
    if not 4 <= flat_pieces <= _MAX_FRAME_PIECES:
        return []
    matrix = _matrix_of(costs)
    tours = rectangle_tours(matrix.values, matrix.is_corner, deadline_s)
    frames = [_frame(matrix, cycle) for cycle in tours.cycles]
    height = _height(len(matrix.pieces), costs.piece_count)
    if height and matrix.is_corner.sum() == 4 and frames and frames[0].rows * frames[0].cols != costs.piece_count:
        counted = rectangle_tours(matrix.values, matrix.is_corner, deadline_s, height)
        if counted.cost < tours.cost + _EXACT_COUNT_BONUS:
            return [_frame(matrix, counted.cycles[0])]
    return frames


def filled(costs: Costs, frames: Sequence[Frame], width: int = KBEST) -> Grid:
    grid = as_grid(frames)
    return beam_fill(costs, {slot: top for slot, top in grid.items() if top != HOLE}, holes_of(grid), width)


def _height(frame_pieces: int, pieces: int) -> int | None:
    """The shorter side of the rectangle that has this perimeter and this area, if there is one."""
    sides = range(2, math.isqrt(pieces) + 1)
    return next((rows for rows in sides if rows * (frame_pieces / 2 + 2 - rows) == pieces), None)


def _frame(matrix: FrameMatrix, cycle: list[int]) -> Frame:
    _, second, third, _ = (position for position, index in enumerate(cycle) if matrix.is_corner[index])
    placements = []
    row = col = heading = 0
    for index in cycle:
        heading += int(matrix.is_corner[index])
        placements.append(Placement(int(matrix.pieces[index]), row, col, int(matrix.right[index] - heading) % 4))
        row, col = row + (0, 0, 1, 0, -1)[heading], col + (0, 1, 0, -1, 0)[heading]
    return Frame(third - second + 1, second + 1, tuple(placements))
