"""Fills the most certain place first. It needs no frame, so it also finds puzzles whose frames have gaps."""

import heapq
from collections import Counter
from collections.abc import Iterable

from jigcell.matching import NEUTRAL
from jigcell.solver.costs import PLACING, Costs
from jigcell.solver.grid import HOLE, STEPS, Board, cell_at, facing, place_of, side_towards
from jigcell.solver.layout import Layout, Placement


def grow(costs: Costs, board: Board, free: set[int], cells: Iterable[int], least_gain: float = 0.0) -> list[int]:
    """Spreads from these undecided cells, and returns those that it filled, in order. Changes `board` and `free`."""
    queue: list[tuple[float, int, int, int]] = []
    latest: Counter[int] = Counter()

    def consider(cell: int) -> None:
        latest[cell] += 1
        options = costs.options(facing(board, cell), free)
        cost, top = options[0]
        if top != HOLE and next(other for other, content in options if content == HOLE) - cost > least_gain:
            heapq.heappush(queue, (cost - options[1][0], cell, latest[cell], top))

    for cell in cells:
        consider(cell)
    order = []
    while queue:
        _, cell, version, top = heapq.heappop(queue)
        if version != latest[cell]:
            continue
        if top >> 2 not in free:
            consider(cell)
            continue
        board[cell] = top
        free.remove(top >> 2)
        order.append(cell)
        for step in STEPS:
            if cell + step not in board:
                consider(cell + step)
    return order


def seeds(costs: Costs) -> list[int]:
    """The pieces, those whose best mates are furthest ahead of their rivals first."""

    def lead(side: int) -> float:
        best, second, *_ = (*costs.mates[side].values(), NEUTRAL, NEUTRAL)
        return min(second, NEUTRAL) - min(best, NEUTRAL)

    return sorted(sorted(costs.present), key=lambda piece: -sum(lead(4 * piece + side) for side in range(4)))


def grow_patch(costs: Costs, seed: int, free: set[int]) -> Board:
    """As many of the free pieces as will join on to this one, with no walls."""
    start = cell_at(0, 0, 0)
    patch = {start: 4 * seed}
    grow(costs, patch, free - {seed}, [start + step for step in STEPS], PLACING)
    return patch


def enclosed(costs: Costs, patch: Board) -> tuple[Layout, int]:
    """The rectangle that a patch's flat sides mark out, and how many of its four borders were seen.

    Where none was seen, the puzzle goes on for at least one more line of holes.
    """
    places = [(place_of(cell), top) for cell, top in sorted(patch.items())]
    limits, seen = [], 0
    for way in range(4):
        reaches = [(-place.row, place.col, place.row, -place.col)[way] for place, _ in places]
        flats = Counter(
            reach for reach, (_, top) in zip(reaches, places, strict=True) if costs.table.flat[side_towards(top, way)]
        )
        # A border has more flat sides on it than there are pieces in the line beyond it.
        lines = Counter(reaches)
        support, limit = max(((count - lines[reach + 1], reach) for reach, count in flats.items()), default=(0, 0))
        seen += support > 0
        limits.append(limit if support > 0 else max(reaches) + 1)
    up, right, down, left = limits
    rows, cols = max(up + down + 1, 1), max(left + right + 1, 1)
    placements = (Placement(top >> 2, place.row + up, place.col + left, top & 3) for place, top in places)
    return Layout(rows, cols, tuple(p for p in placements if 0 <= p.row < rows and 0 <= p.col < cols)), seen
