"""Finds the weak parts of a grid: poor joins, and groups of pieces that are only loosely attached."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import coo_array, csgraph

from jigcell.matching import NEUTRAL, TYPICAL
from jigcell.solver.costs import Costs
from jigcell.solver.grid import STEPS, WALL, Grid, side_towards, slots_by_piece, unpack

_MAX_REGRET = 12.0
"""Nats by which a good join may trail the best mate of either side. Chosen by trial on the benchmarks."""


def adjacent_sides(grid: Grid) -> Iterator[tuple[int, int, int, int]]:
    """Each join of the grid once: its two slots, then its two sides."""
    for slot, top_id in grid.items():
        for direction in (1, 2):
            other = slot + STEPS[direction]
            if top_id >= 0 and grid.get(other, WALL) >= 0:
                yield slot, other, side_towards(top_id, direction), side_towards(grid[other], direction + 2)


def join_set(*grids: Grid) -> set[tuple[int, int]]:
    """The joins of these grids, each as its two sides with the lower id first."""
    return {(min(a, b), max(a, b)) for grid in grids for _, _, a, b in adjacent_sides(grid)}


def median_score(costs: Costs, *grids: Grid) -> float:
    """The median of the joins' scores, which verdicts do not change. Those within built sections have none."""
    a, b = np.array([join for join in join_set(*grids) if join[0] not in costs.built_mates], np.intp).reshape(-1, 2).T
    return float(np.median(costs.table.cost(a, b))) if len(a) else TYPICAL


def is_good(costs: Costs, a: int, b: int) -> bool:
    """Whether a join is better than none, and not far behind the best mate of either side."""
    best = min(next(iter(costs.mates[side].values()), NEUTRAL) for side in (a, b))
    return costs.join(a, b) + costs.neutral < min(costs.good_below, best + _MAX_REGRET)


def poor_slots(costs: Costs, grid: Grid) -> set[int]:
    """The slots with a poor join, or with a side on the border that is not flat."""
    poor = {slot for *slots, a, b in adjacent_sides(grid) if not is_good(costs, a, b) for slot in slots}
    for wall, content in grid.items():
        if content == WALL:
            for direction, step in enumerate(STEPS):
                top_id = grid.get(wall - step, WALL)
                if top_id >= 0 and costs.join(side_towards(top_id, direction), WALL) > 0:
                    poor.add(wall - step)
    return poor


def rigid_components(costs: Costs, grid: Grid) -> list[set[int]]:
    """Group the slots into rigid components. The first set unites the largest component of every puzzle.

    One good join may be chance, so a component is built only of 4-cycles: squares of four pieces with four good joins.
    A built section is rigid whatever its shape.
    """
    good = {(slot, other) for slot, other, a, b in adjacent_sides(grid) if is_good(costs, a, b)}
    _, right, down, _ = STEPS
    links = (
        [(slot, other) for slot, other, a, _ in adjacent_sides(grid) if a in costs.built_mates] if costs.built else []
    )
    for slot in grid:
        across = slot + right + down
        square = (slot, slot + right), (slot, slot + down), (slot + right, across), (slot + down, across)
        if good.issuperset(square):
            links += square
    largest: dict[int, set[int]] = {}
    others = []
    for component in sorted(connected_components(slots_by_piece(grid).values(), links), key=len, reverse=True):
        if largest.setdefault(unpack(min(component)).puzzle, component) is not component:
            others.append(component)
    return [set().union(*largest.values()), *others]


def connected_components(nodes: Iterable[int], links: Iterable[tuple[int, int]]) -> list[set[int]]:
    """The components of an undirected graph, in order of their lowest nodes."""
    ids = np.array(sorted(nodes), np.int64)
    a, b = ids.searchsorted(np.array(list(links), np.int64).reshape(-1, 2).T)
    labels = csgraph.connected_components(coo_array((np.ones(len(a)), (a, b)), (len(ids), len(ids))), directed=False)[1]
    components: dict[int, set[int]] = {}
    for node, label in zip(ids.tolist(), labels.tolist(), strict=True):
        components.setdefault(label, set()).add(node)
    return list(components.values())
