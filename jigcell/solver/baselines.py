"""Two greedy strategies that never take a choice back, for the default to be measured against."""

from collections import deque
from itertools import count

from jigcell.solver.costs import Costs
from jigcell.solver.grid import HOLE, STEPS, Board, as_board, cell_at, facing, place_of, side_towards
from jigcell.solver.growth import enclosed
from jigcell.solver.layout import Layout


def row_by_row(costs: Costs) -> Board:
    """From a corner, each place takes the best free piece of its class. The first row ends at the next corner."""
    free = set(costs.present)
    layouts: list[Layout] = []
    for corner in _corners(costs):
        if corner >> 2 in free:
            layouts.append(enclosed(costs, _rows_from(costs, corner, free))[0])
    return as_board(layouts)


def _rows_from(costs: Costs, corner: int, free: set[int]) -> Board:
    patch: Board = {}
    flat = costs.table.flat
    last_col: int | None = None
    for row in count():
        last_row = None if row else False
        for col in count():
            cell = cell_at(0, row, col)
            wanted = (row == 0, None if last_col is None else col == last_col, last_row, col == 0)
            tops = [top for _, top in costs.options(facing(patch, cell), free) if top != HOLE] if patch else [corner]
            top = next(
                (t for t in tops if all(w in (None, flat[side_towards(t, way)]) for way, w in enumerate(wanted))), HOLE
            )
            if top == HOLE and (row == 0 or col == 0):
                return patch
            if top != HOLE:
                patch[cell] = top
                free.remove(top >> 2)
                last_row = bool(flat[side_towards(top, 2)])
            if col == last_col or (row == 0 and flat[side_towards(top, 1)]):
                last_col = col
                break
        if last_row:
            break
    return patch


def inward(costs: Costs) -> Board:
    """A patch grows from every corner. Exposed sides take their best mates in turn, and patches that meet unite."""
    patches = [{cell_at(0, 0, 0): corner} for corner in _corners(costs)]
    home = {top >> 2: (patch, cell) for patch in patches for cell, top in patch.items()}
    exposed = deque(4 * piece + side for piece in home for side in range(4))
    while exposed:
        side = exposed.popleft()
        patch, cell = home[side >> 2]
        target = cell + STEPS[(side - patch[cell]) % 4]
        if target in patch or costs.table.flat[side]:
            continue
        elsewhere = {
            mate >> 2 for mate in costs.mates[side] if mate >> 2 not in home or home[mate >> 2][0] is not patch
        } - costs.absent
        top = costs.options(facing(patch, target), elsewhere)[0][1]
        if top == HOLE:
            continue
        if top >> 2 not in home:
            arriving = {target: top}
            exposed.extend(side_towards(top, way) for way in range(4))
        else:
            other, there = home[top >> 2]
            arriving = _moved(other, there, target, top)
            if not patch.keys().isdisjoint(arriving):
                continue
            other.clear()
        patch.update(arriving)
        home.update({content >> 2: (patch, place) for place, content in arriving.items()})
    return as_board([enclosed(costs, patch)[0] for patch in patches if patch])


def _moved(patch: Board, source: int, target: int, top: int) -> Board:
    """The patch, turned and shifted so that the piece in `source` lies in `target` with `top` up."""
    quarters, origin = (patch[source] - top) % 4, place_of(source)
    right, down = STEPS[(1 + quarters) % 4], STEPS[(2 + quarters) % 4]
    places = ((place_of(cell), content) for cell, content in patch.items())
    return {
        target + (place.row - origin.row) * down + (place.col - origin.col) * right: side_towards(content, -quarters)
        for place, content in places
    }


def _corners(costs: Costs) -> list[int]:
    """Each corner piece, turned to be the top left one."""
    flat = costs.table.flat.tolist()
    tops = (top for top, is_flat in enumerate(flat) if is_flat and top >> 2 in costs.present)
    return [top for top in tops if [flat[side_towards(top, way)] for way in (1, 2, 3)] == [False, False, True]]
