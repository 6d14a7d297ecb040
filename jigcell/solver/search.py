"""The default strategy: the frame, then a beam search of the interior, then repair."""

from collections.abc import Iterator

from jigcell.solver.costs import PLACING, Costs
from jigcell.solver.frames import filled, frames_of
from jigcell.solver.grid import Board, as_board, as_layouts, cells_of_pieces, holes_of
from jigcell.solver.growth import enclosed, grow_patch, seeds
from jigcell.solver.layout import Layout
from jigcell.solver.lns import repaired
from jigcell.solver.weak import blocks

_MOST_FAILED_SEEDS = 8
_LOOSE_PIECES = 6
"""A block up to this size is within repair's reach. A larger one may need the whole layout to be found afresh."""


def frame_beam_repair(costs: Costs, start: Board | None = None) -> Board:
    """The cheapest of a few attempts, which stop at the first that is sound. `start` is an earlier answer."""
    boards = []
    for board in _attempts(costs, start):
        boards.append(repaired(_suited(costs, board), board))
        if _is_sound(costs, boards[-1]):
            break
    # Holes count too, or chance joins strung out over a large grid could beat a tight, true layout.
    return min(boards, key=lambda board: costs.of_full_box().total(board) + PLACING * len(holes_of(board)))


def _attempts(costs: Costs, start: Board | None) -> Iterator[Board]:
    if start:
        yield start
    if frames := frames_of(costs):
        yield filled(_suited(costs, as_board(frames)), frames)
    yield _without_frames(costs)


def _suited(costs: Costs, board: Board) -> Costs:
    return costs.of_full_box() if costs.fills(board) else costs


def _is_sound(costs: Costs, board: Board) -> bool:
    faults = costs.free_pieces(board) or holes_of(board)
    return not faults and all(len(block) <= _LOOSE_PIECES for block in blocks(costs, board)[1:])


def _without_frames(costs: Costs) -> Board:
    """Grows each puzzle outwards from its surest piece, and finds its borders on the way."""
    layouts: list[Layout] = []
    free, tried = set(costs.present), set[int]()
    failures = 0
    for seed in seeds(costs):
        if seed not in free or seed in tried:
            continue
        patch = grow_patch(costs, seed, free)
        layout, borders = enclosed(costs, patch)
        # Leftovers always form a few chance patches, so a further puzzle has to look like one.
        count = len(layout.placements)
        if count >= 3 and (not layouts or (borders >= 3 and 2 * count > layout.rows * layout.cols)):
            board = repaired(costs, as_board([*layouts, layout]))
            layouts, free = as_layouts(board), costs.free_pieces(board)
        elif (failures := failures + 1) == _MOST_FAILED_SEEDS:
            break
        tried.update(cells_of_pieces(patch))
    return as_board(layouts)
