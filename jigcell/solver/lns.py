"""Improves a finished board: lifts its worst regions, refills them, and keeps each change that lowers the cost."""

from collections.abc import Iterable, Iterator
from itertools import islice

from jigcell.solver.beam import beam_fill
from jigcell.solver.costs import PLACING, Costs
from jigcell.solver.grid import (
    HOLE,
    STEPS,
    WALL,
    Board,
    cells_of_pieces,
    facing,
    holes_of,
    side_towards,
    with_neighbours,
)
from jigcell.solver.growth import grow
from jigcell.solver.verdicts import Verdict
from jigcell.solver.weak import blocks, groups, poor_cells

_LIFTS = 2000
_LIFTS_A_PIECE = 4
_WIDTH = 60
_LARGE_REGION = 40


def repaired(costs: Costs, board: Board) -> Board:
    """The work is bounded by the cells lifted, so a hopeless board does not take long."""
    budget = _LIFTS + _LIFTS_A_PIECE * costs.piece_count
    board = _obeying(costs, board)
    regions = _regions(costs, board)
    while budget > 0 and (lifted := next(regions, None)):
        budget -= len(lifted) + len(board) // 20
        if better := _refilled(costs, board, lifted):
            board, regions = better, _regions(costs, better)
    return board


def despite_bans(costs: Costs, board: Board) -> Board:
    """Mends the holes and misfits that only a ban keeps a well-fitting piece out of. Such a ban is probably wrong."""
    lenient = Costs(costs.table, [f for f in costs.findings if f.verdict == Verdict.CORRECT], costs.absent)
    lifted = {
        cell
        for cell, top in board.items()
        if top == HOLE or (top >= 0 and lenient.placing(top, facing(board, cell)) > -PLACING)
    }
    trial = {cell: top for cell, top in board.items() if cell not in lifted}
    grow(lenient, trial, costs.free_pieces(trial), sorted(lifted), PLACING)
    unfilled = {cell for cell in lifted if cell not in trial}
    # A misfit that found nothing better stays where it was.
    moved = cells_of_pieces(trial)
    trial |= {cell: HOLE if board[cell] >> 2 in moved else board[cell] for cell in unfilled}
    return _best_of_both(lenient, board, trial, lifted)


def _obeying(costs: Costs, board: Board) -> Board:
    """Makes each confirmed join that is lacking by moving one piece to the other. No search would choose to."""
    where = cells_of_pieces(board)
    for side, mate in costs.confirmed.items():
        if (cell := where.get(side >> 2)) is None:
            continue
        way = (side - board[cell]) % 4
        target, top = cell + STEPS[way], side_towards(mate, 2 - way)
        if board[target] not in (top, WALL):
            changes = {where.get(mate >> 2, target): HOLE} | {target: top}
            board = _best_of_both(costs, board, board | changes, changes)
            where = cells_of_pieces(board)
    return board


def _regions(costs: Costs, board: Board) -> Iterator[set[int]]:
    """Ever larger sets of cells to lift. All weak spots go together, because each may hold what another needs."""
    poor = poor_cells(costs, board) | set(holes_of(board))
    loose = poor.union(*blocks(costs, board)[1:])
    wider = with_neighbours(board, poor)
    tried: list[set[int]] = [set()]
    widest = with_neighbours(board, wider)
    for cells in (poor, loose, wider | loose, widest, with_neighbours(board, widest)):
        if cells not in tried:
            tried.append(cells)
            yield cells | _wanted(costs, board, cells)


def _wanted(costs: Costs, board: Board, cells: set[int]) -> set[int]:
    """Where the pieces lie that the sides round these cells like best."""
    where = cells_of_pieces(board)
    rim = (
        side
        for cell in cells
        for step, side in zip(STEPS, facing(board, cell), strict=True)
        if side is not None and side >= 0 and cell + step not in cells
    )
    return {where[mate >> 2] for side in rim for mate in islice(costs.mates[side], 1) if mate >> 2 in where}


def _refilled(costs: Costs, board: Board, lifted: set[int]) -> Board | None:
    """A cheaper board that differs only in these cells, if one is found."""
    rest = {cell: top for cell, top in board.items() if cell not in lifted}
    greedy = dict(rest)
    order = grow(costs, greedy, costs.free_pieces(rest), sorted(lifted))
    unfilled = sorted(lifted.difference(order))
    best = _best_of_both(costs, board, greedy | dict.fromkeys(unfilled, HOLE), lifted)
    if best == board:
        best = _best_of_both(costs, best, beam_fill(costs, rest, _by_region(order + unfilled), _WIDTH), lifted)
    return None if best == board else best


def _by_region(order: list[int]) -> list[int]:
    """One region at a time, the small ones first. A large one goes row by row, which keeps the beam's edge short."""
    turn = {cell: index for index, cell in enumerate(order)}
    regions = groups(order, [(cell, cell + step) for cell in order for step in STEPS if cell + step in turn])
    return [
        cell
        for region in sorted(regions, key=len)
        for cell in (sorted(region, key=turn.__getitem__) if len(region) < _LARGE_REGION else sorted(region))
    ]


def _best_of_both(costs: Costs, old: Board, new: Board, cells: Iterable[int]) -> Board:
    """Changes that neither touch nor trade pieces are independent, so each is taken or left on its own merit."""
    changed = {cell for cell in cells if old[cell] != new[cell]}
    came_from = {old[cell] >> 2: cell for cell in changed if old[cell] >= 0}
    links = [(cell, cell + step) for cell in changed for step in STEPS if cell + step in changed]
    links += [(cell, came_from[new[cell] >> 2]) for cell in changed if new[cell] >> 2 in came_from]
    best = dict(old)
    for group in groups(changed, links):
        if costs.of_cells(new, group) < costs.of_cells(old, group) - 1e-3:
            best.update({cell: new[cell] for cell in group})
    return best
