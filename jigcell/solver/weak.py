"""Finds the weak parts of a board."""

from collections.abc import Iterable, Iterator

from jigcell.matching import NEUTRAL
from jigcell.solver.costs import Costs
from jigcell.solver.grid import STEPS, WALL, Board, place_of, side_towards

_MOST_REGRET = 12.0


def meetings(board: Board) -> Iterator[tuple[int, int, int, int]]:
    """Each join once: its two cells, then its two sides."""
    for cell, top in board.items():
        if top >= 0:
            for way in (1, 2):
                other = board[cell + STEPS[way]]
                if other >= 0:
                    yield cell, cell + STEPS[way], side_towards(top, way), side_towards(other, way + 2)


def is_good(costs: Costs, a: int, b: int) -> bool:
    """Whether a join beats none, and is not far behind the best that either side could have."""
    best = min(next(iter(costs.mates[side].values()), NEUTRAL) for side in (a, b))
    return costs.join(a, b) + costs.neutral < min(NEUTRAL, best + _MOST_REGRET)


def poor_cells(costs: Costs, board: Board) -> set[int]:
    """Those with a poor join, or with the wrong kind of side on the border."""
    poor = {cell for *cells, a, b in meetings(board) if not is_good(costs, a, b) for cell in cells}
    for wall, content in board.items():
        if content == WALL:
            for way, step in enumerate(STEPS):
                top = board.get(wall - step, WALL)
                if top >= 0 and costs.join(side_towards(top, way), WALL) > 0:
                    poor.add(wall - step)
    return poor


def blocks(costs: Costs, board: Board) -> list[set[int]]:
    """First the main bodies of all puzzles as one set, then each block of cells that only weak joins hold to them.

    A look-alike can pass for one join, so a block is made of squares of four pieces whose four joins are all good.
    """
    good = {(cell, other) for cell, other, a, b in meetings(board) if is_good(costs, a, b)}
    _, right, down, _ = STEPS
    links: list[tuple[int, int]] = []
    for cell in board:
        across = cell + right + down
        square = (cell, cell + right), (cell, cell + down), (cell + right, across), (cell + down, across)
        if good.issuperset(square):
            links += square
    bodies: dict[int, set[int]] = {}
    others = []
    for block in sorted(groups([cell for cell, top in board.items() if top >= 0], links), key=len, reverse=True):
        if bodies.setdefault(place_of(min(block)).puzzle, block) is not block:
            others.append(block)
    return [set().union(*bodies.values()), *others]


def groups(cells: Iterable[int], links: Iterable[tuple[int, int]]) -> list[set[int]]:
    """The connected components, in order of their first cells."""
    group_of = {cell: {cell} for cell in sorted(cells)}
    for a, b in links:
        large, small = group_of[a], group_of[b]
        if large is not small:
            if len(large) < len(small):
                large, small = small, large
            large |= small
            group_of.update(dict.fromkeys(small, large))
    return list({id(group): group for group in group_of.values()}.values())
