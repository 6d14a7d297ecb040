"""The form in which the searches hold layouts: one dictionary from slot to content, for any number of puzzles.

For speed, a slot is packed into one integer. Its content is HOLE, WALL or a `top_id`: the id of the side that faces up,
which gives both the piece (`top_id >> 2`) and its orientation. A slot that is not in the dictionary is undecided.
"""

from collections.abc import Sequence

from jigcell.solver.layout import Layout, Placement, Slot

Grid = dict[int, int]

HOLE = -1
"""A slot that is left empty."""
WALL = -2
"""A slot just outside a puzzle."""

_SPAN = 1 << 16
_ZERO = _SPAN // 2
STEPS = (-_SPAN, 1, _SPAN, -1)
"""What to add to a slot to reach its neighbour in each direction."""

Facing = tuple[int | None, ...]
"""What faces a slot from each direction: a side's id, HOLE, WALL, or None where nothing is decided."""


def slot_at(puzzle: int, row: int, col: int) -> int:
    return (puzzle * _SPAN + row + _ZERO) * _SPAN + col + _ZERO


def unpack(slot: int) -> Slot:
    return Slot(slot // _SPAN**2, slot // _SPAN % _SPAN - _ZERO, slot % _SPAN - _ZERO)


def side_towards(top_id: int, direction: int) -> int:
    """The id of the side that faces in this direction. A hole or a wall is the same in all directions."""
    return top_id if top_id < 0 else top_id & ~3 | (top_id + direction) & 3


def facing(grid: Grid, slot: int) -> Facing:
    contents = enumerate([grid.get(slot + step) for step in STEPS])
    return tuple([None if top_id is None else side_towards(top_id, direction + 2) for direction, top_id in contents])


def slots_by_piece(grid: Grid) -> dict[int, int]:
    return {top_id >> 2: slot for slot, top_id in grid.items() if top_id >= 0}


def holes_of(grid: Grid) -> list[int]:
    return sorted(slot for slot, top_id in grid.items() if top_id == HOLE)


def moved(patch: Grid, source: int, target: int, top_id: int) -> Grid:
    """The patch, turned and shifted so that the piece in `source` lies in `target` with `top_id` up."""
    quarters, origin = (patch[source] - top_id) % 4, unpack(source)
    right, down = STEPS[(1 + quarters) % 4], STEPS[(2 + quarters) % 4]
    placed = ((unpack(slot), content) for slot, content in patch.items())
    return {
        target + (at.row - origin.row) * down + (at.col - origin.col) * right: side_towards(content, -quarters)
        for at, content in placed
    }


def bounded(patch: Grid) -> Layout:
    """A patch of pieces as a layout in its own bounding rectangle."""
    placed = [(unpack(slot), top_id) for slot, top_id in sorted(patch.items())]
    top, left = placed[0][0].row, min(at.col for at, _ in placed)
    placements = tuple(Placement(top_id >> 2, at.row - top, at.col - left, top_id & 3) for at, top_id in placed)
    return Layout(placements[-1].row + 1, max(p.col for p in placements) + 1, placements)


def as_grid(layouts: Sequence[Layout]) -> Grid:
    grid: Grid = {}
    for puzzle, layout in enumerate(layouts):
        for row in range(-1, layout.rows + 1):
            for col in range(-1, layout.cols + 1):
                grid[slot_at(puzzle, row, col)] = HOLE if 0 <= row < layout.rows and 0 <= col < layout.cols else WALL
        grid.update({slot_at(puzzle, p.row, p.col): p.side(0) for p in layout.placements})
    return grid


def as_layouts(grid: Grid) -> list[Layout]:
    """The inverse of `as_grid`."""
    puzzles: dict[int, list[tuple[Slot, int]]] = {}
    for slot in sorted(grid):
        at = unpack(slot)
        puzzles.setdefault(at.puzzle, []).append((at, grid[slot]))
    layouts = []
    for slots in puzzles.values():
        last_wall = slots[-1][0]
        placements = tuple(Placement(top_id >> 2, at.row, at.col, top_id & 3) for at, top_id in slots if top_id >= 0)
        layouts.append(Layout(last_wall.row, last_wall.col, placements))
    return layouts
