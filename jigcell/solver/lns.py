"""Large neighbourhood search (LNS): empties a grid's weak regions, refills them, and keeps what lowers the cost."""

from collections.abc import Iterable, Iterator
from itertools import islice

from jigcell.solver.beam import beam_fill
from jigcell.solver.costs import PLACEMENT_GAIN, Costs, Verdict
from jigcell.solver.greedy import grow
from jigcell.solver.grid import HOLE, STEPS, WALL, Grid, facing, holes_of, side_towards, slots_by_piece
from jigcell.solver.weak import connected_components, poor_slots, rigid_components

# Budgets and sizes are in slots. Chosen by trial on the benchmarks of docs/solver.md.
_BASE_BUDGET = 2000
_BUDGET_PER_PIECE = 4
_BEAM_WIDTH = 60
_LARGE_REGION = 40


def large_neighbourhood_search(costs: Costs, grid: Grid) -> Grid:
    """Improve a full grid. The number of slots emptied is bounded, so a hopeless grid does not take long."""
    budget = _BASE_BUDGET + _BUDGET_PER_PIECE * costs.piece_count
    grid = _enforce_confirmed(costs, grid)
    regions = _neighbourhoods(costs, grid)
    while budget > 0 and (emptied := next(regions, None)):
        budget -= len(emptied) + len(grid) // 20
        if better := _refilled(costs, grid, {slot for slot in emptied if grid[slot] >> 2 not in costs.built}):
            grid, regions = better, _neighbourhoods(costs, better)
    return grid


def override_bans(costs: Costs, grid: Grid) -> Grid:
    """Place well-fitting pieces that only a ban (an incorrect verdict) keeps out. Such a ban is probably wrong."""
    lenient = Costs(costs.table, [v for v in costs.verdicts if v.verdict == Verdict.CORRECT], costs.absent)
    emptied = {
        slot
        for slot, top_id in grid.items()
        if top_id == HOLE or (top_id >= 0 and lenient.placement_cost(top_id, facing(grid, slot)) > -PLACEMENT_GAIN)
        if top_id >> 2 not in costs.built
    }
    trial = {slot: top_id for slot, top_id in grid.items() if slot not in emptied}
    grow(lenient, trial, costs.free_pieces(trial), sorted(emptied), PLACEMENT_GAIN)
    unfilled = {slot for slot in emptied if slot not in trial}
    # A poorly fitting piece that found no better slot stays where it was.
    moved = slots_by_piece(trial)
    trial |= {slot: HOLE if grid[slot] >> 2 in moved else grid[slot] for slot in unfilled}
    return _merge_improvements(lenient, grid, trial, emptied)


def _enforce_confirmed(costs: Costs, grid: Grid) -> Grid:
    """Make each missing confirmed join, by moving one piece beside the other. The searches would not find it."""
    where = slots_by_piece(grid)
    for side, mate in costs.confirmed.items():
        if (slot := where.get(side >> 2)) is None:
            continue
        direction = (side - grid[slot]) % 4
        target, top_id = slot + STEPS[direction], side_towards(mate, 2 - direction)
        if grid[target] not in (top_id, WALL) and costs.built.isdisjoint((mate >> 2, grid[target] >> 2)):
            changes = {where.get(mate >> 2, target): HOLE} | {target: top_id}
            grid = _merge_improvements(costs, grid, grid | changes, changes)
            where = slots_by_piece(grid)
    return grid


def _neighbourhoods(costs: Costs, grid: Grid) -> Iterator[set[int]]:
    """Ever larger sets of slots to empty. All weak spots go together, since one may hold a piece that another needs."""
    poor = poor_slots(costs, grid) | set(holes_of(grid))
    loose = poor.union(*rigid_components(costs, grid)[1:])
    wider = _with_neighbours(grid, poor)
    tried: list[set[int]] = [set()]
    widest = _with_neighbours(grid, wider)
    for slots in (poor, loose, wider | loose, widest, _with_neighbours(grid, widest)):
        if slots not in tried:
            tried.append(slots)
            yield slots | _donor_slots(costs, grid, slots)


def _donor_slots(costs: Costs, grid: Grid, slots: set[int]) -> set[int]:
    """The slots that hold the best mates of the sides around these slots."""
    where = slots_by_piece(grid)
    rim = (
        side
        for slot in slots
        for step, side in zip(STEPS, facing(grid, slot), strict=True)
        if side is not None and side >= 0 and slot + step not in slots
    )
    return {where[mate >> 2] for side in rim for mate in islice(costs.mates[side], 1) if mate >> 2 in where}


def _refilled(costs: Costs, grid: Grid, emptied: set[int]) -> Grid | None:
    """A cheaper grid that differs only in these slots, if best-first growth or else beam search finds one."""
    rest = {slot: top_id for slot, top_id in grid.items() if slot not in emptied}
    greedy = dict(rest)
    order = grow(costs, greedy, costs.free_pieces(rest), sorted(emptied))
    unfilled = sorted(emptied.difference(order))
    best = _merge_improvements(costs, grid, greedy | dict.fromkeys(unfilled, HOLE), emptied)
    if best == grid:
        by_beam = beam_fill(costs, rest, _by_region(order + unfilled), _BEAM_WIDTH)
        best = _merge_improvements(costs, grid, by_beam, emptied)
    return None if best == grid else best


def _by_region(order: list[int]) -> list[int]:
    """Order slots by connected region, small ones first. Large ones go row by row, for a short beam frontier."""
    rank = {slot: index for index, slot in enumerate(order)}
    regions = sorted(connected_components(order, _adjacent_pairs(set(order))), key=len)
    ordered = (sorted(part, key=rank.__getitem__) if len(part) < _LARGE_REGION else sorted(part) for part in regions)
    return [slot for region in ordered for slot in region]


def _adjacent_pairs(slots: set[int]) -> list[tuple[int, int]]:
    return [(slot, slot + step) for slot in slots for step in STEPS if slot + step in slots]


def _merge_improvements(costs: Costs, old: Grid, new: Grid, slots: Iterable[int]) -> Grid:
    """Take from `new` each group of changes that lowers the cost. Groups neither touch nor exchange pieces."""
    changed = {slot for slot in slots if old[slot] != new[slot]}
    came_from = {old[slot] >> 2: slot for slot in changed if old[slot] >= 0}
    exchanges = [(slot, came_from[new[slot] >> 2]) for slot in changed if new[slot] >> 2 in came_from]
    best = dict(old)
    for group in connected_components(changed, _adjacent_pairs(changed) + exchanges):
        if costs.of_slots(new, group) < costs.of_slots(old, group) - 1e-3:
            best.update({slot: new[slot] for slot in group})
    return best


def _with_neighbours(grid: Grid, slots: Iterable[int]) -> set[int]:
    return {slot + step for slot in slots for step in (0, *STEPS) if grid.get(slot + step, WALL) != WALL}
