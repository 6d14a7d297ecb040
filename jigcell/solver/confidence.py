"""How sure each placement is, from how well the piece fits and how far it beats its rivals."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from jigcell.matching import TYPICAL
from jigcell.solver.costs import PLACING, Costs
from jigcell.solver.grid import HOLE, STEPS, Board, cells_of_pieces, facing, side_towards
from jigcell.solver.weak import blocks, meetings

SURE = 0.9
"""A placement with less confidence is in doubt."""

_MISFIT_POWER = 12
"""How sharply confidence falls with misfit. Chosen so that 0.7 gives 0.998, 1 gives SURE and 1.2 gives 0.5."""
_TEMPERATURE = 2.0
"""Neighbouring joins err together, so a margin counts for less than its nats."""
_TELLING_EXCESS = 4.5
_RIVALS = 3
_OUT_OF_REACH = 30.0


def confidences(costs: Costs, board: Board, misfit: NDArray[np.float64]) -> NDArray[np.float64]:
    """From 0 to 1 for each piece, and 0 for one that is not placed. `misfit` is from `check_fit`."""
    from_fit = 1 / (1 + (1 - SURE) / SURE * misfit**_MISFIT_POWER)
    return np.minimum(from_fit, _against_rivals(costs, board))


def _against_rivals(costs: Costs, board: Board) -> NDArray[np.float64]:
    """Each piece's confidence, from how much more the nearest different layout would cost."""
    where = cells_of_pieces(board)
    margins = np.full(costs.piece_count, -np.inf)
    margins[list(where)] = np.inf
    trial = dict(board)
    for piece, cell in where.items():
        around = facing(board, cell)
        present = costs.placing(board[cell], around)
        options = costs.options(around, costs.present)
        margins[piece] = min(margins[piece], costs.placing(HOLE, around) - present)
        for cost, rival in [option for option in options if option[1] not in (HOLE, board[cell])][:_RIVALS]:
            other = where.get(rival >> 2, cell)
            margin = cost - present if other == cell else _exchange(costs, trial, cell, other, rival, cost - present)
            for moved in (piece, rival >> 2):
                margins[moved] = min(margins[moved], margin)
    # With places to spare, a block may be held by the best of very many chance joins.
    odds = PLACING if costs.fills(board) else -np.log(costs.piece_count)
    bodies, *others = blocks(costs, board)
    # A puzzle with not one good square of four pieces has nothing to hold the rest to.
    alone = [board[cell] >> 2 for cell in bodies if bodies.isdisjoint(cell + step for step in STEPS)]
    margins[alone] = np.minimum(margins[alone], 0)
    for block in others:
        pieces = [board[cell] >> 2 for cell in block]
        margins[pieces] = np.minimum(margins[pieces], odds + _hold(costs, board, block))
    return np.asarray(expit(margins / _temperature(costs, board)))


def _temperature(costs: Costs, board: Board) -> float:
    """When even the layout's middling join is poor, the scores have misjudged these pieces and say little."""
    scores = [costs.join(a, b) + costs.neutral for _, _, a, b in meetings(board)]
    excess = max(float(np.median(scores or [TYPICAL])) - TYPICAL, 0)
    return _TEMPERATURE * (1 + (excess / _TELLING_EXCESS) ** 2)


def _exchange(costs: Costs, board: Board, cell: int, other: int, rival: int, loss_here: float) -> float:
    """What it would cost to bring the rival from the other cell, and put this cell's piece there. Restores `board`."""
    if loss_here > _OUT_OF_REACH:
        return loss_here
    mine, theirs = board[cell], board[other]
    before = costs.of_cells(board, (cell, other))
    board[cell] = rival
    around = facing(board, other)
    board[other] = min((side_towards(mine, way) for way in range(4)), key=lambda top: costs.placing(top, around))
    after = costs.of_cells(board, (cell, other))
    board[cell], board[other] = mine, theirs
    return after - before


def _hold(costs: Costs, board: Board, block: set[int]) -> float:
    """What the joins round a block gain. A block can be right within itself and still be in the wrong place."""
    gain = 0.0
    for cell in block:
        for way, side in enumerate(facing(board, cell)):
            if side is not None and cell + STEPS[way] not in block:
                gain -= costs.join(side_towards(board[cell], way), side)
    return gain
