"""The default strategy: the previous layouts, the frame's tour, or islands, whichever gives the cheapest grid."""

from jigcell.options import BoxHints
from jigcell.solver.costs import Costs
from jigcell.solver.frames import filled, frames_of
from jigcell.solver.grid import Grid, as_grid, holes_of, slots_by_piece
from jigcell.solver.islands import find_islands
from jigcell.solver.lns import large_neighbourhood_search
from jigcell.solver.recovery import built_first, from_islands
from jigcell.solver.sections import with_whole_sections, without_borrowed
from jigcell.solver.weak import join_set, median_score, rigid_components

# Chosen by trial on the benchmarks of docs/solver.md.
_MAX_LOOSE_PIECES = 6
"""LNS can move a loose component of up to this size. A larger one may need a fresh start."""
_MIN_FIRST_CHOICES = 0.95
_MAX_REPAIR = 100
"""A filled frame with more pieces outside its main component waits for LNS until the islands have been tried."""
_MAX_BEHIND = 0.5
"""Nats for each piece by which it may then be behind them, and still be worth improving."""


def search(costs: Costs, start: Grid, hints: BoxHints, tour: bool | None = None) -> tuple[Grid, list[Grid] | None]:
    """The cheapest of up to three attempts, and the islands if they had to be found. `solve` explains `tour`."""
    if costs.built:
        return _around_sections(costs, start, hints)
    grids = [_improved(costs, start)] if start else []
    repaired = bool(grids) and _is_sound(costs, grids[0])
    if repaired and not tour:
        return grids[0], None
    frames = frames_of(costs) if tour is not False else []
    if repaired and join_set(as_grid(frames)) <= join_set(grids[0]):
        return grids[0], None
    framed = filled(costs.suited_to(as_grid(frames)), frames) if frames else {}
    if framed and _is_near(costs, framed):
        grids.append(_improved(costs, framed))
        framed = {}
        if _is_sound(costs, grids[-1]) and _is_clear(costs, grids[-1]):
            return min(grids, key=costs.rank), None
    if repaired:
        return min(grids, key=costs.rank), None
    islands = find_islands(costs)
    costs = costs.with_typical(median_score(costs, *islands))
    # Where sides are much alike, a frame can be sound and still wrong. The islands are a second opinion.
    if not any(_is_sound(costs, grid) and join_set(*islands) <= join_set(grid) for grid in grids):
        grids.append(_improved(costs, from_islands(costs, islands, hints)))
    if framed and costs.rank(framed) < costs.rank(grids[-1]) + _MAX_BEHIND * len(costs.present):
        grids.append(_improved(costs, framed))
    return min([grid for grid in grids if grid], key=costs.rank, default={}), islands


def _around_sections(costs: Costs, start: Grid, hints: BoxHints) -> tuple[Grid, list[Grid] | None]:
    """As `search`, when part of the puzzle is built. A tour would take a section's frame pieces without the rest."""
    grids = [_improved(costs, with_whole_sections(costs, start))] if start else []
    if grids and _is_sound(costs, grids[0]):
        return grids[0], None
    islands = find_islands(costs)
    costs = costs.with_typical(median_score(costs, *islands))
    grids.append(_improved(costs, from_islands(costs, built_first(costs, islands), hints)))
    best = min([grid for grid in grids if grid], key=costs.rank, default={})
    return without_borrowed(costs, best, islands), islands


def _is_near(costs: Costs, grid: Grid) -> bool:
    return len(slots_by_piece(grid)) - len(rigid_components(costs, grid)[0]) <= _MAX_REPAIR + len(grid) // 10


def _is_clear(costs: Costs, grid: Grid) -> bool:
    """Whether nearly every join is the first choice of one of its sides."""
    first = [any(next(iter(costs.mates[a]), None) == b for a, b in (join, join[::-1])) for join in join_set(grid)]
    return sum(first) >= _MIN_FIRST_CHOICES * len(first)


def _is_sound(costs: Costs, grid: Grid) -> bool:
    loose = max(map(len, rigid_components(costs, grid)[1:]), default=0)
    return not (costs.free_pieces(grid) or holes_of(grid) or loose > _MAX_LOOSE_PIECES)


def _improved(costs: Costs, grid: Grid) -> Grid:
    return large_neighbourhood_search(costs.suited_to(grid), grid)
