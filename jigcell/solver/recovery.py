"""Builds puzzles from islands, when the frame's tour fails: a rectangle around the largest, then all that fits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from jigcell.options import BoxHints
from jigcell.solver.costs import Costs
from jigcell.solver.greedy import grow
from jigcell.solver.grid import HOLE, STEPS, WALL, Grid, as_grid, as_layouts, slots_by_piece
from jigcell.solver.islands import Islands
from jigcell.solver.layout import Layout
from jigcell.solver.marginals import fill_likeliest
from jigcell.solver.rectangle import Rectangle, borders_seen, rectangles
from jigcell.solver.sections import section_patches
from jigcell.solver.weak import connected_components, is_good, join_set, rigid_components

# Chosen by trial on the benchmarks of docs/solver.md.
_MAX_FAILED_ISLANDS = 2
_MAX_FILLS = 8
_FILL_BUDGET = 1200
"""For each puzzle, the slots that may be filled piece by piece before no further attempt is begun."""
_MIN_IMPROVEMENT = 4.0
"""Nats. The likelier rectangle is filled first, and so wins a near tie."""
_MIN_KEPT = 4
"""The smallest rigid component that is kept whole for the next round."""


class _Attempt(NamedTuple):
    cost: float
    grid: Grid
    expected: bool


def from_islands(costs: Costs, islands: Sequence[Grid], hints: BoxHints) -> Grid:
    """Make a puzzle around the largest island, then around the largest that is left, and so on."""
    layouts: list[Layout] = []
    free, failures = set(costs.present), 0
    for island in islands:
        if failures < _MAX_FAILED_ISLANDS and free.issuperset(slots_by_piece(island)):
            others = [other for other in islands if other is not island and free.issuperset(slots_by_piece(other))]
            attempt = _puzzle_around(costs, island, others, free, hints, first=not (layouts or failures))
            if attempt and ((not layouts and _holds_built(costs, island)) or _is_puzzle(costs, attempt, not layouts)):
                layouts += as_layouts(attempt.grid)
                free.difference_update(slots_by_piece(attempt.grid))
            else:
                failures += 1
    return as_grid(layouts)


def _puzzle_around(
    costs: Costs, island: Grid, others: list[Grid], free: set[int], hints: BoxHints, first: bool
) -> _Attempt | None:
    """Fill each likely rectangle. Then take the best apart into its rigid components, and start again from those.

    That undoes wrong merges, and the larger island may show borders that the first did not.
    """
    best, budget = None, _FILL_BUDGET
    tried: list[Layout] = []
    while True:
        before = best
        for rectangle in rectangles(costs, island, free, hints):
            if budget <= 0 or len(tried) == _MAX_FILLS:
                break
            if rectangle.layout not in tried and (
                _may_be_puzzle(rectangle, first) or (first and _holds_built(costs, island))
            ):
                grid, work = _filled(costs, rectangle.layout, others, free)
                tried.append(rectangle.layout)
                budget -= work
                cost = costs.with_exact_count_prior().total(grid)
                if best is None or cost < best.cost - _MIN_IMPROVEMENT:
                    best = _Attempt(cost, grid, rectangle.expected)
        if best is None or best is before:
            return best
        parts = [{slot: best.grid[slot] for slot in sorted(part)} for part in rigid_components(costs, best.grid)]
        left = free.difference(slots_by_piece(best.grid))
        parts += [section for section in section_patches(costs) if left.issuperset(slots_by_piece(section))]
        merged = Islands(costs, [part for part in parts if len(part) >= _MIN_KEPT or _holds_built(costs, part)])
        merged.merge_by_seams()
        island, *others = built_first(costs, merged.largest_first()) or [island]
        if len(island) == len(slots_by_piece(best.grid)) and borders_seen(costs, as_layouts(best.grid)[0]) == 4:
            return best


def built_first(costs: Costs, islands: Sequence[Grid]) -> list[Grid]:
    """The same order, but those with a built section first. A person works on from there."""
    return sorted(islands, key=lambda island: not _holds_built(costs, island))


def _holds_built(costs: Costs, patch: Grid) -> bool:
    return any(top_id >> 2 in costs.built for top_id in patch.values())


def _may_be_puzzle(rectangle: Rectangle, first: bool) -> bool:
    """Whether a rectangle is worth filling, which may bring more of its borders to light."""
    return rectangle.borders >= (1 if first else 2) or (first and rectangle.expected)


def _is_puzzle(costs: Costs, attempt: _Attempt, first: bool) -> bool:
    """Whether the pieces bear a rectangle out. Leftovers always form chance patches, so a further puzzle needs more."""
    [layout] = as_layouts(attempt.grid)
    count, slots = len(layout.placements), layout.rows * layout.cols
    if first and attempt.expected and count >= 3 and 2 * count > slots:
        return True
    # Any rectangle can be lined with flat sides, so only pieces that good joins connect are evidence.
    links = ((a >> 2, b >> 2) for a, b in join_set(attempt.grid) if is_good(costs, a, b))
    core = max(connected_components(slots_by_piece(attempt.grid), links), key=len, default=set())
    if len(core) >= 3 and 2 * len(core) > slots:
        placements = tuple(p for p in layout.placements if p.piece in core)
        return borders_seen(costs, replace(layout, placements=placements)) >= 3
    # An operator may lay out the frame's pieces first.
    half_frame = layout.rows + layout.cols
    return first and borders_seen(costs, layout) == 4 and len(core) >= half_frame and 2 * count >= 3 * half_frame


def _filled(costs: Costs, layout: Layout, islands: list[Grid], free: set[int]) -> tuple[Grid, int]:
    """The layout filled with whole islands, then piece by piece, and how many slots were left for that last step."""
    empty = as_grid([layout])
    costs = costs.suited_to(empty)
    merged = Islands(costs, islands).merge_into(empty)
    # An island's rim is its least sure part, so it is decided again.
    grid = {slot: top for slot, top in merged.items() if top == WALL or all(slot + step in merged for step in STEPS)}
    if 2 * len(slots_by_piece(grid)) < len(slots_by_piece(merged)):
        grid = merged
    grid |= {slot: top for slot, top in merged.items() if top >> 2 in costs.built}
    free = free.difference(slots_by_piece(grid), costs.built)
    slots = [slot for slot in empty if slot not in grid]
    fill_likeliest(costs, grid, slots, free)
    grow(costs, grid, free, [slot for slot in slots if slot not in grid])
    return dict.fromkeys(empty, HOLE) | grid, len(slots)
