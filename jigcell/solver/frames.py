"""Proposes frames, and fills them."""

import math
from collections.abc import Iterable, Sequence

from jigcell.matching import Matches
from jigcell.solver.beam import KBEST, beam_fill
from jigcell.solver.costs import Costs
from jigcell.solver.frame_tsp import rectangle_tours
from jigcell.solver.grid import HOLE, Board, as_board, as_layouts, holes_of
from jigcell.solver.layout import Frame, Layout, Placement
from jigcell.solver.matrix import FrameMatrix, matrix_of
from jigcell.solver.verdicts import JoinVerdict

DEADLINE_S = 0.25
_MOST_FRAME_PIECES = 2000
_RIGHT_COUNT = 20.0
"""How much dearer a frame may be and still be preferred, if it holds exactly as many pieces as there are."""


def propose_frames(
    matches: Matches, findings: Iterable[JoinVerdict] = (), deadline_s: float = DEADLINE_S
) -> list[Frame]:
    """The cheapest frames on M, one for each puzzle. A frame that lacks a piece does not close, and is left out."""
    return frames_of(Costs(matches.table, findings), deadline_s)


def fill_interior(
    matches: Matches, frames: Sequence[Frame], findings: Iterable[JoinVerdict] = (), width: int = KBEST
) -> list[Layout]:
    """Fills these frames, as they are, from one pool of pieces."""
    return as_layouts(filled(Costs(matches.table, findings), frames, width))


def frames_of(costs: Costs, deadline_s: float = DEADLINE_S) -> list[Frame]:
    flat_pieces = int(costs.table.flat.reshape(-1, 4).any(axis=1).sum())
    if not 4 <= flat_pieces <= _MOST_FRAME_PIECES:
        return []
    matrix = matrix_of(costs)
    tours = rectangle_tours(matrix.values, matrix.is_corner, deadline_s)
    frames = [_frame(matrix, cycle) for cycle in tours.cycles]
    height = _height(len(matrix.pieces), costs.piece_count)
    if height and matrix.is_corner.sum() == 4 and frames and frames[0].rows * frames[0].cols != costs.piece_count:
        counted = rectangle_tours(matrix.values, matrix.is_corner, deadline_s, height)
        if counted.cost < tours.cost + _RIGHT_COUNT:
            return [_frame(matrix, counted.cycles[0])]
    return frames


def filled(costs: Costs, frames: Sequence[Frame], width: int = KBEST) -> Board:
    board = as_board(frames)
    return beam_fill(costs, {cell: top for cell, top in board.items() if top != HOLE}, holes_of(board), width)


def _height(frame_pieces: int, pieces: int) -> int | None:
    """The shorter side of the rectangle that has this perimeter and this area, if there is one."""
    sides = range(2, math.isqrt(pieces) + 1)
    return next(
        (rows for rows in sides if pieces % rows == 0 and 2 * (rows + pieces // rows - 2) == frame_pieces), None
    )


def _frame(matrix: FrameMatrix, cycle: list[int]) -> Frame:
    _, second, third, _ = (position for position, index in enumerate(cycle) if matrix.is_corner[index])
    placements = []
    row = col = heading = 0
    for index in cycle:
        heading += int(matrix.is_corner[index])
        placements.append(Placement(int(matrix.pieces[index]), row, col, int(matrix.right[index] - heading) % 4))
        row, col = row + (0, 0, 1, 0, -1)[heading], col + (0, 1, 0, -1, 0)[heading]
    return Frame(third - second + 1, second + 1, tuple(placements))
