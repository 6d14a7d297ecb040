"""Keeps the sections that a person has already built in one piece. A section moves whole or not at all."""

from collections import Counter
from collections.abc import Sequence

from jigcell.solver.costs import Costs
from jigcell.solver.grid import HOLE, STEPS, WALL, Grid, facing, moved, side_towards, slot_at, slots_by_piece


def section_patches(costs: Costs) -> list[Grid]:
    """Each built section in coordinates of its own, the largest first."""
    patches, waiting = [], set(costs.built)
    while waiting:
        patch, frontier = {slot_at(0, 0, 0): 4 * min(waiting)}, [slot_at(0, 0, 0)]
        for slot in frontier:
            for direction, step in enumerate(STEPS):
                mate = costs.built_mates.get(side_towards(patch[slot], direction))
                if mate is not None and slot + step not in patch:
                    patch[slot + step] = side_towards(mate, 2 - direction)
                    frontier.append(slot + step)
        waiting.difference_update(slots_by_piece(patch))
        patches.append(patch)
    return sorted(patches, key=len, reverse=True)


def without_borrowed(costs: Costs, grid: Grid, islands: Sequence[Grid]) -> Grid:
    """The grid less the pieces that fit better in the island of a section for which it has no place."""
    where, kept = slots_by_piece(grid), dict(grid)
    for island in islands:
        members = slots_by_piece(island)
        if (cells := costs.built.intersection(members)) and cells.isdisjoint(where):
            for piece in members.keys() & where.keys():
                here, there = (
                    costs.placement_cost(patch[slot], facing(patch, slot))
                    for patch, slot in ((grid, where[piece]), (island, members[piece]))
                )
                if there < here:
                    kept[where[piece]] = HOLE
    return kept


def with_whole_sections(costs: Costs, grid: Grid) -> Grid:
    """The grid with each section where most of its cells put it, or left out if there is no room for it there."""
    where = slots_by_piece(grid)
    whole = {slot: HOLE if top_id >> 2 in costs.built else top_id for slot, top_id in grid.items()}
    for patch in section_patches(costs):
        first = next(iter(patch))
        votes = Counter(
            next(iter(moved({first: patch[first], slot: top_id}, slot, there, grid[there]).items()))
            for slot, top_id in patch.items()
            if (there := where.get(top_id >> 2)) is not None
        )
        for place, _ in votes.most_common(1):
            placed = moved(patch, first, *place)
            if all(whole.get(slot, WALL) != WALL and whole[slot] >> 2 not in costs.built for slot in placed):
                whole |= placed
    return whole
