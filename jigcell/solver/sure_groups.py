"""Sorts a solution by what can be shown as joined: the layouts that are credible, and the sure groups of the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

from jigcell.matching import NEUTRAL, Matches
from jigcell.solver.confidence import SURE
from jigcell.solver.grid import bounded, slot_at
from jigcell.solver.layout import Layout, joins_of
from jigcell.solver.solution import Solution
from jigcell.solver.weak import connected_components

# All assumed.
MIN_CREDIBLE_SHARE = 0.7
"""A credible layout has this share of sure pieces, or is nearly full and has this share of good joins."""
NEARLY_FULL = 0.9
MIN_GROUP = 3
"""Two pieces may fit by chance."""


@dataclass(frozen=True)
class SureGroups:
    credible: tuple[int, ...]
    """The layouts that are worth showing as they are, doubtful pieces and all."""
    islands: tuple[Layout, ...]
    """The solution's islands and the sure groups of its other layouts, the largest first."""
    loose: tuple[int, ...]
    """The pieces that are in neither."""


def sure_groups(matches: Matches, solution: Solution) -> SureGroups:
    credible = tuple(puzzle for puzzle, layout in enumerate(solution.layouts) if _is_credible(solution, layout))
    islands = [island for island in solution.islands if len(island.placements) >= MIN_GROUP]
    for puzzle, layout in enumerate(solution.layouts):
        if puzzle not in credible:
            islands += _groups_in(matches, solution, layout)
    joined = {p.piece for layout in (*islands, *(solution.layouts[n] for n in credible)) for p in layout.placements}
    loose = tuple(piece for piece in range(len(matches.pieces)) if piece not in joined)
    return SureGroups(credible, tuple(sorted(islands, key=lambda island: -len(island.placements))), loose)


def _is_credible(solution: Solution, layout: Layout) -> bool:
    if len(layout.placements) < MIN_GROUP:
        return False
    sure = sum(solution.confidence[p.piece] >= SURE for p in layout.placements)
    good = [solution.joins[join] < NEUTRAL for join in joins_of(layout.placements)]
    rows, cols = {p.row for p in layout.placements}, {p.col for p in layout.placements}
    full = len(layout.placements) >= NEARLY_FULL * len(rows) * len(cols)
    return bool(
        sure >= MIN_CREDIBLE_SHARE * len(layout.placements) or (full and sum(good) >= MIN_CREDIBLE_SHARE * len(good))
    )


def _groups_in(matches: Matches, solution: Solution, layout: Layout) -> Iterator[Layout]:
    """The groups that hang together by joins between sure pieces, or by 4-cycles of first choices."""

    def first_choices(a: int, b: int) -> bool:
        mates = matches.table.mates
        return solution.joins[a, b] < NEUTRAL and (next(iter(mates[a]), None), next(iter(mates[b]), None)) == (b, a)

    sure = [p for p in layout.placements if solution.confidence[p.piece] >= SURE]
    links = [join for join in joins_of(sure) if solution.joins[join] < NEUTRAL]
    at = {(p.row, p.col): p for p in layout.placements}
    for row, col in at:
        square = joins_of(at[slot] for r in (row, row + 1) for c in (col, col + 1) if (slot := (r, c)) in at)
        if len(square) == 4 and all(first_choices(*join) for join in square):
            links += square
    for group in connected_components((p.piece for p in layout.placements), ((a // 4, b // 4) for a, b in links)):
        if len(group) >= MIN_GROUP:
            yield bounded({slot_at(0, p.row, p.col): p.side(0) for p in layout.placements if p.piece in group})
