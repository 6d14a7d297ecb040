"""The searches' working form of a layout: one dictionary from cell to content, for any number of puzzles.

A cell is a place packed into an integer. It holds the id of the side that faces up, HOLE or WALL. A cell that is not
in the dictionary is yet to be decided.
"""

from collections.abc import Iterable, Sequence

from jigcell.solver.layout import Frame, Layout, Place, Placement

Board = dict[int, int]

HOLE = -1
WALL = -2
"""Just outside a puzzle."""

_SPAN = 1 << 16
_ZERO = _SPAN // 2
STEPS = (-_SPAN, 1, _SPAN, -1)
"""To the next cell in each direction."""


def cell_at(puzzle: int, row: int, col: int) -> int:
    return (puzzle * _SPAN + row + _ZERO) * _SPAN + col + _ZERO


def place_of(cell: int) -> Place:
    return Place(cell // _SPAN**2, cell // _SPAN % _SPAN - _ZERO, cell % _SPAN - _ZERO)


def side_towards(top: int, direction: int) -> int:
    """The side that faces this way when `top` faces up. A hole or a wall is the same all round."""
    return top if top < 0 else top & ~3 | (top + direction) & 3


def facing(board: Board, cell: int) -> tuple[int | None, ...]:
    """What faces this cell from each direction: a side, HOLE, WALL, or None where nothing is decided."""
    tops = [board.get(cell + step) for step in STEPS]
    return tuple([None if top is None else side_towards(top, way + 2) for way, top in enumerate(tops)])


def cells_of_pieces(board: Board) -> dict[int, int]:
    return {top >> 2: cell for cell, top in board.items() if top >= 0}


def holes_of(board: Board) -> list[int]:
    return sorted(cell for cell, top in board.items() if top == HOLE)


def with_neighbours(board: Board, cells: Iterable[int]) -> set[int]:
    return {cell + step for cell in cells for step in (0, *STEPS) if board.get(cell + step, WALL) != WALL}


def as_board(layouts: Sequence[Layout | Frame]) -> Board:
    board: Board = {}
    for puzzle, layout in enumerate(layouts):
        for row in range(-1, layout.rows + 1):
            for col in range(-1, layout.cols + 1):
                board[cell_at(puzzle, row, col)] = HOLE if 0 <= row < layout.rows and 0 <= col < layout.cols else WALL
        board.update({cell_at(puzzle, p.row, p.col): p.side(0) for p in layout.placements})
    return board


def as_layouts(board: Board) -> list[Layout]:
    """The inverse of `as_board`."""
    puzzles: dict[int, list[tuple[Place, int]]] = {}
    for cell in sorted(board):
        place = place_of(cell)
        puzzles.setdefault(place.puzzle, []).append((place, board[cell]))
    layouts = []
    for cells in puzzles.values():
        last_wall = cells[-1][0]
        placements = tuple(Placement(top >> 2, place.row, place.col, top & 3) for place, top in cells if top >= 0)
        layouts.append(Layout(last_wall.row, last_wall.col, placements))
    return layouts
