"""Greedy strategies: best-first growth, and the baselines `row_by_row` and `inward`."""

import heapq
from collections import Counter, deque
from collections.abc import Iterable
from itertools import compress, count

import numpy as np

from jigcell.solver.costs import Costs
from jigcell.solver.grid import HOLE, STEPS, Grid, as_grid, facing, moved, side_towards, slot_at, unpack
from jigcell.solver.layout import Layout, Placement


def grow(costs: Costs, grid: Grid, free: set[int], slots: Iterable[int], min_gain: float = 0.0) -> list[int]:
    """Fill outwards from these slots, the most certain first, and return those filled. Changes `grid` and `free`."""
    queue: list[tuple[float, int, int, int]] = []
    latest: Counter[int] = Counter()

    def consider(slot: int) -> None:
        latest[slot] += 1
        options = costs.options(facing(grid, slot), free)
        cost, top_id = options[0]
        if top_id != HOLE and next(other for other, content in options if content == HOLE) - cost > min_gain:
            heapq.heappush(queue, (cost - options[1][0], slot, latest[slot], top_id))

    for slot in slots:
        consider(slot)
    order = []
    while queue:
        _, slot, version, top_id = heapq.heappop(queue)
        if version != latest[slot]:
            continue
        if top_id >> 2 not in free:
            consider(slot)
            continue
        grid[slot] = top_id
        free.remove(top_id >> 2)
        order.append(slot)
        for step in STEPS:
            if slot + step not in grid:
                consider(slot + step)
    return order


def _enclosed(costs: Costs, patch: Grid) -> Layout:
    """The layout in the rectangle that a patch's flat sides mark out. An unseen border gets one more line of holes."""
    placed = [(unpack(slot), top_id) for slot, top_id in sorted(patch.items())]
    limits = []
    for direction in range(4):
        extents = [(-at.row, at.col, at.row, -at.col)[direction] for at, _ in placed]
        flats = Counter(compress(extents, (costs.table.flat[side_towards(top_id, direction)] for _, top_id in placed)))
        # A border has more flat sides on it than there are pieces in the line beyond it.
        lines = Counter(extents)
        support, limit = max(((count - lines[extent + 1], extent) for extent, count in flats.items()), default=(0, 0))
        limits.append(limit if support > 0 else max(extents) + 1)
    up, right, down, left = limits
    rows, cols = max(up + down + 1, 1), max(left + right + 1, 1)
    placements = (Placement(top_id >> 2, at.row + up, at.col + left, top_id & 3) for at, top_id in placed)
    return Layout(rows, cols, tuple(p for p in placements if 0 <= p.row < rows and 0 <= p.col < cols))


def row_by_row(costs: Costs) -> Grid:
    """From a corner, each slot takes the best free piece with the right flat sides. Row 0 ends at the next corner."""
    free = set(costs.present)
    patches = [_rows_from(costs, corner, free) for corner in _corners(costs) if corner >> 2 in free]
    return as_grid([_enclosed(costs, patch) for patch in patches])


def _rows_from(costs: Costs, corner: int, free: set[int]) -> Grid:
    patch: Grid = {}
    flat = costs.table.flat
    last_col: int | None = None
    for row in count():
        last_row = None if row else False
        for col in count():
            slot = slot_at(0, row, col)
            wanted = (row == 0, None if last_col is None else col == last_col, last_row, col == 0)
            options = [top_id for _, top_id in costs.options(facing(patch, slot), free)] if patch else [corner]
            top_id = next((option for option in options if option != HOLE and _has_flats(costs, option, wanted)), HOLE)
            if top_id == HOLE and (row == 0 or col == 0):
                return patch
            if top_id != HOLE:
                patch[slot] = top_id
                free.remove(top_id >> 2)
                last_row = bool(flat[side_towards(top_id, 2)])
            if col == last_col or (row == 0 and flat[side_towards(top_id, 1)]):
                last_col = col
                break
        if last_row:
            break
    return patch


def inward(costs: Costs) -> Grid:
    """Grow a patch from every corner. Exposed sides take their best mates in turn, and patches that meet are merged."""
    patches = [{slot_at(0, 0, 0): corner} for corner in _corners(costs)]
    home = {top_id >> 2: (patch, slot) for patch in patches for slot, top_id in patch.items()}
    exposed = deque(4 * piece + side for piece in home for side in range(4))
    while exposed:
        side = exposed.popleft()
        patch, slot = home[side >> 2]
        target = slot + STEPS[(side - patch[slot]) % 4]
        if target in patch or costs.table.flat[side]:
            continue
        elsewhere = {
            mate >> 2 for mate in costs.mates[side] if mate >> 2 not in home or home[mate >> 2][0] is not patch
        } - costs.absent
        top_id = costs.options(facing(patch, target), elsewhere)[0][1]
        if top_id == HOLE:
            continue
        if top_id >> 2 not in home:
            arriving = {target: top_id}
            exposed.extend(side_towards(top_id, direction) for direction in range(4))
        else:
            other, there = home[top_id >> 2]
            arriving = moved(other, there, target, top_id)
            if not patch.keys().isdisjoint(arriving):
                continue
            other.clear()
        patch.update(arriving)
        home.update({content >> 2: (patch, at) for at, content in arriving.items()})
    return as_grid([_enclosed(costs, patch) for patch in patches if patch])


def _corners(costs: Costs) -> list[int]:
    """Each corner piece, turned to be the top left one."""
    flats = [side for side in np.flatnonzero(costs.table.flat).tolist() if side >> 2 in costs.present]
    return [side for side in flats if _has_flats(costs, side, (True, False, False, True))]


def _has_flats(costs: Costs, top_id: int, wanted: Iterable[bool | None]) -> bool:
    """Whether the piece is flat in just the wanted directions. None allows either."""
    return all(w in (None, costs.table.flat[side_towards(top_id, direction)]) for direction, w in enumerate(wanted))
