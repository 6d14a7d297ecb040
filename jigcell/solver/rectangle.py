"""Which rectangle a patch of pieces lies in, from its flat sides, the counts of pieces and flat sides, and the box."""

import math
from dataclasses import dataclass

import numpy as np

from jigcell.matching.sides import Floats, Ids
from jigcell.options import BoxHints
from jigcell.solver.costs import Costs
from jigcell.solver.grid import Grid, side_towards, unpack
from jigcell.solver.layout import Layout, Placement

# In nats, and chosen by trial on the benchmarks of docs/solver.md. One clearly flat side on a border gains 16.
_CUT_COST, _BUILT_CUT_COST = 10.0, 1e4
"""For leaving a piece of the patch outside the rectangle, and a cell of a built section."""
_COUNT_NATS = 2.5
"""Times the logarithm of the number of pieces that would be missing or extra."""
_FLAT_COUNT_NATS = 1.5
"""The same for flat sides."""
_NOT_WHOLE = 15.0
"""The cap on those two together, since the pieces may be part of a puzzle, or of several."""
_LINE_NATS = 0.05
"""For each row and column, so that with no other evidence the smallest rectangle wins."""
_SIZE_HINT, _COUNT_HINT = 14.0, 4.0
_COUNT_ROUNDING = 0.06
"""The share by which the count on a box may be off."""
_MAX_MISCOUNT, _MAX_FLAT_MISCOUNT = 0.1, 0.2
"""The shares by which the pieces and the flat sides of a box that counts as whole may be off."""
_MAX_BEHIND = 4.0
"""A rectangle that is further behind the best is not offered."""


@dataclass(frozen=True)
class Rectangle:
    layout: Layout
    """The patch's pieces that lie inside."""
    borders: int
    """How many of the four borders the patch's flat sides show."""
    expected: bool
    """Whether the counts of pieces and flat sides, or the box, say that the puzzle is about this size."""


def rectangles(costs: Costs, patch: Grid, pieces: set[int], hints: BoxHints) -> list[Rectangle]:
    """The likely rectangles around a patch, the best first, for a puzzle that may use these pieces."""
    rows, cols = np.array([unpack(slot)[1:] for slot in patch]).T
    rows, cols = rows - rows.min(), cols - cols.min()
    reach = 2 * math.isqrt(max(len(pieces), min(hints.pieces or 0, 4 * len(pieces)))) + 2
    (heights, tops), (widths, lefts) = (
        _spans(_line_costs(costs, patch, -at, back, reach), _line_costs(costs, patch, at, on, reach), reach)
        for at, back, on in ((rows, 0, 2), (cols, 3, 1))
    )
    flats = int(costs.table.flat.reshape(-1, 4)[list(pieces)].sum())
    prior, expected = _size_costs(np.arange(len(heights))[:, None], np.arange(len(widths)), len(pieces), flats, hints)
    totals = heights[:, None] + widths + prior
    found = []
    for index in np.argsort(totals, axis=None, kind="stable")[: (totals <= totals.min() + _MAX_BEHIND).sum()][:3]:
        height, width = divmod(int(index), len(widths))
        shifted = zip(patch.values(), (rows - tops[height]).tolist(), (cols - lefts[width]).tolist(), strict=True)
        inside = [
            Placement(t >> 2, row, col, t & 3) for t, row, col in shifted if 0 <= row < height and 0 <= col < width
        ]
        layout = Layout(height, width, tuple(sorted(inside, key=lambda p: (p.row, p.col))))
        found.append(Rectangle(layout, borders_seen(costs, layout), bool(expected[height, width])))
    return found


def borders_seen(costs: Costs, layout: Layout) -> int:
    """How many borders have more flat sides on them than other sides."""
    votes = [0] * 4
    for p in layout.placements:
        for direction, outside in enumerate(
            (p.row == 0, p.col == layout.cols - 1, p.row == layout.rows - 1, p.col == 0)
        ):
            votes[direction] += outside * (1 if costs.table.flat[p.side(direction)] else -1)
    return sum(vote > 0 for vote in votes)


def border_cost(costs: Costs, patch: Grid) -> float:
    """The cost of the patch's best four borders. Flat sides lower it if they are in line, with no pieces beyond."""
    rows, cols = np.array([unpack(slot)[1:] for slot in patch]).T
    return sum(_line_costs(costs, patch, at, way, 1).min() for way, at in enumerate((-rows, cols, rows, -cols)))


def _line_costs(costs: Costs, patch: Grid, extents: Ids, direction: int, reach: int) -> Floats:
    """The cost of the border in this direction lying at each line, from the patch's far end to `reach` beyond it."""
    sides = [side_towards(top_id, direction) for top_id in patch.values()]
    lines, count = extents - extents.min(), int(np.ptp(extents)) + 1 + reach
    cut = np.bincount(lines, [_BUILT_CUT_COST if side >> 2 in costs.built else _CUT_COST for side in sides], count)
    on_line = np.bincount(lines, costs.table.border[sides] - costs.table.inside[sides], count)
    return np.asarray(on_line + cut.sum() - cut.cumsum())


def _spans(before: Floats, after: Floats, reach: int) -> tuple[Floats, Ids]:
    """For each length along one axis, the least cost of its two borders, and the line at which it then starts."""
    firsts, lasts = len(before) - reach - 1 - np.arange(len(before)), np.arange(len(after))
    # Where neither border shows, the patch is centred.
    off_centre = np.abs(firsts[:, None] + lasts - (len(before) - reach - 1))
    totals, lengths = before[:, None] + after + 1e-4 * off_centre, lasts - firsts[:, None] + 1
    best, starts = np.full(lengths.max() + 1, np.inf), np.zeros(lengths.max() + 1, np.intp)
    for length in range(2, len(best)):
        i, j = np.nonzero(lengths == length)
        cheapest = totals[i, j].argmin()
        best[length], starts[length] = totals[i, j][cheapest], firsts[i[cheapest]]
    return best, starts


def _size_costs(rows: Ids, cols: Ids, pieces: int, flats: int, hints: BoxHints) -> tuple[Floats, Floats]:
    """The prior cost of each size, and whether it is expected."""
    area, perimeter = rows * cols, 2 * (rows + cols)
    miscount, flat_miscount = np.abs(area - pieces), np.abs(perimeter - flats)
    # If every piece has a flat side, these may be the frame's pieces alone.
    unexplained = np.minimum(miscount, np.abs(perimeter - 4 - pieces)) if flats >= pieces else miscount
    cost = np.minimum(_COUNT_NATS * np.log1p(unexplained) + _FLAT_COUNT_NATS * np.log1p(flat_miscount), _NOT_WHOLE)
    expected = (miscount <= _MAX_MISCOUNT * area + 1) & (flat_miscount <= _MAX_FLAT_MISCOUNT * perimeter)
    if hints.size:
        hinted = (np.minimum(rows, cols) == min(hints.size)) & (np.maximum(rows, cols) == max(hints.size))
        cost, expected = cost - _SIZE_HINT * hinted, expected | hinted
    if hints.pieces:
        cost -= _COUNT_HINT * (np.abs(area - hints.pieces) <= _COUNT_ROUNDING * hints.pieces)
    return cost + _LINE_NATS * (rows + cols), expected
