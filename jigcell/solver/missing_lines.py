"""Tells a box that lacks a whole row or column from one whose layout is merely poor."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np

from jigcell.matching import NEUTRAL, TYPICAL
from jigcell.solver.fit_check import GridLine
from jigcell.solver.layout import joins_of
from jigcell.solver.solution import Solution

# All assumed, and checked by benchmarks/not_whole.py.
MAX_MISSING_LINES = 2
"""With more bad or empty grid lines than one row and one column, the whole layout is assumed to be wrong."""
MIN_EMPTY_SHARE = 0.75
"""A row with this share of holes counts as missing, since the solver may move a loose piece into it."""
MIN_GOOD_SHARE = 0.85
"""A line counts as missing only if this share of the layout's other joins is good."""
MIN_FULL_SHARE = 0.85
"""The same for the share of its other slots that are filled."""
MIN_LINE_EXCESS = 3.0
"""Nats by which most joins across a closed-up line are worse than the rest: one standard deviation of true joins."""


@dataclass(frozen=True)
class MissingLine:
    """A row or a column is missing just after this grid line. `after` is -1 for one before the first."""

    line: GridLine
    closed_up: bool
    """Whether the layout has pushed the two parts together, and so has no holes for the missing pieces."""
    at_border: bool = False
    """If so, any number of further lines may be missing beyond it."""


def missing_lines(solution: Solution, missing: int | None, lost: int) -> list[MissingLine]:
    """A missing row either stays open, as a row of holes, or is closed up, leaving a grid line that does not fit.

    `missing` is how many pieces the box's count leaves unaccounted for, and `lost` how many the photos left out.
    """
    found = []
    for puzzle, layout in enumerate(solution.layouts):
        shortest, longest = sorted((layout.rows, layout.cols))
        if lost > MIN_EMPTY_SHARE * shortest or (
            missing is not None and not 0 < missing <= MAX_MISSING_LINES * longest
        ):
            continue
        lines = [MissingLine(line, True) for line in solution.fit.bad_lines if line.puzzle == puzzle]
        holes = [hole for hole in solution.holes if hole.puzzle == puzzle]
        open_edges = 0
        for between_rows, counts, length, last in (
            (True, Counter(hole.row for hole in holes), layout.cols, layout.rows - 1),
            (False, Counter(hole.col for hole in holes), layout.rows, layout.cols - 1),
        ):
            empty = [index for index in sorted(counts) if counts[index] >= MIN_EMPTY_SHARE * length]
            lines += [MissingLine(GridLine(puzzle, between_rows, n - 1), False, n in (0, last)) for n in empty]
            open_edges += (0 in empty) + (last in empty)
        if open_edges:  # The pieces along an open edge are loosely held, which may fail the line behind them too.
            lines = [line for line in lines if not line.closed_up]
        if len(lines) <= MAX_MISSING_LINES and open_edges <= 1 and _explain_layout(solution, puzzle, lines):
            found += lines
    return found


def _costs_by_line(solution: Solution, puzzle: int) -> dict[GridLine, list[float]]:
    placements = solution.layouts[puzzle].placements
    at, costs = {p.piece: p for p in placements}, defaultdict[GridLine, list[float]](list)
    for a, b in joins_of(placements):
        first, second = at[a // 4], at[b // 4]
        between_rows = first.row != second.row
        after = min(first.row, second.row) if between_rows else min(first.col, second.col)
        costs[GridLine(puzzle, between_rows, after)].append(solution.joins[a, b])
    return costs


def _explain_layout(solution: Solution, puzzle: int, lines: Sequence[MissingLine]) -> bool:
    """Whether the layout is nearly full and well joined away from these lines, and poorly joined all along them.

    Any poor layout has some bad lines, and so has a good one where two spoiled pieces lie side by side.
    """
    layout, costs = solution.layouts[puzzle], _costs_by_line(solution, puzzle)
    closed = [costs.pop(missing.line) for missing in lines if missing.closed_up]
    rest = np.concatenate([[TYPICAL], *costs.values()])
    empty = sum(layout.cols if m.line.between_rows else layout.rows for m in lines if not m.closed_up)
    return bool(
        len(layout.placements) >= MIN_FULL_SHARE * (layout.rows * layout.cols - empty)
        and np.mean(rest < NEUTRAL) >= MIN_GOOD_SHARE
        and all(median_low(line) > np.median(rest) + MIN_LINE_EXCESS for line in closed)
    )
