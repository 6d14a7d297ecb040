"""How sure each placement is, from how well the piece fits and how far it beats its rivals."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from jigcell.matching import TYPICAL
from jigcell.solver.costs import PLACEMENT_GAIN, Costs
from jigcell.solver.grid import HOLE, STEPS, Grid, facing, side_towards, slots_by_piece
from jigcell.solver.weak import adjacent_sides, rigid_components

SURE = 0.9
"""A placement with less confidence is in doubt. The constants below were chosen by trial on the benchmarks."""

_MISFIT_POWER = 12
"""How sharply confidence falls with misfit. Chosen so that 0.7 gives 0.998, 1 gives SURE and 1.2 gives 0.5."""
_TEMPERATURE = 2.0
"""Divides margins, because the errors of neighbouring joins are correlated."""
_DOUBLING_EXCESS = 4.5
"""The temperature doubles when the layout's median join is this many nats above TYPICAL."""
_RIVALS = 3
_MAX_EXCHANGE_LOSS = 30.0
"""A rival that fits a slot worse by this many nats is not tried in an exchange."""


def confidences(costs: Costs, grid: Grid, misfit: NDArray[np.float64]) -> NDArray[np.float64]:
    """From 0 to 1 for each piece, and 0 for one that is not placed. `misfit` is from `check_fit`."""
    from_fit = 1 / (1 + (1 - SURE) / SURE * misfit**_MISFIT_POWER)
    return np.minimum(from_fit, _against_rivals(costs, grid))


def _against_rivals(costs: Costs, grid: Grid) -> NDArray[np.float64]:
    """Each piece's confidence, from how much more the nearest different layout would cost."""
    where = slots_by_piece(grid)
    margins = np.full(costs.piece_count, -np.inf)
    margins[list(where)] = np.inf
    trial = dict(grid)
    for piece, slot in where.items():
        around = facing(grid, slot)
        present = costs.placement_cost(grid[slot], around)
        options = costs.options(around, costs.present)
        margins[piece] = min(margins[piece], costs.placement_cost(HOLE, around) - present)
        for cost, rival in [option for option in options if option[1] not in (HOLE, grid[slot])][:_RIVALS]:
            other = where.get(rival >> 2, slot)
            margin = cost - present
            if other != slot and margin <= _MAX_EXCHANGE_LOSS:
                margin = _exchange_cost(costs, trial, slot, other, rival)
            for moved in (piece, rival >> 2):
                margins[moved] = min(margins[moved], margin)
    # With slots to spare, a component may be attached by the best of very many chance joins.
    prior = PLACEMENT_GAIN if costs.has_exact_count(grid) else -np.log(costs.piece_count)
    main, *others = rigid_components(costs, grid)
    # A puzzle without a single good 4-cycle has no reliable part, so even its largest component is in doubt.
    alone = [grid[slot] >> 2 for slot in main if main.isdisjoint(slot + step for step in STEPS)]
    margins[alone] = np.minimum(margins[alone], 0)
    for component in others:
        pieces = [grid[slot] >> 2 for slot in component]
        margins[pieces] = np.minimum(margins[pieces], prior + _attachment_gain(costs, grid, component))
    return np.asarray(expit(margins / _temperature(costs, grid)))


def _temperature(costs: Costs, grid: Grid) -> float:
    """Higher when the layout's median join is poor, since the scores are then unreliable for these pieces."""
    scores = [costs.join(a, b) + costs.neutral for _, _, a, b in adjacent_sides(grid)]
    excess = max(float(np.median(scores or [TYPICAL])) - TYPICAL, 0)
    return _TEMPERATURE * (1 + (excess / _DOUBLING_EXCESS) ** 2)


def _exchange_cost(costs: Costs, grid: Grid, slot: int, other: int, rival: int) -> float:
    """What it would cost to swap this slot's piece with the rival in the `other` slot. Restores `grid`."""
    mine, theirs = grid[slot], grid[other]
    before = costs.of_slots(grid, (slot, other))
    grid[slot] = rival
    around = facing(grid, other)
    orientations = [side_towards(mine, direction) for direction in range(4)]
    grid[other] = min(orientations, key=lambda top_id: costs.placement_cost(top_id, around))
    after = costs.of_slots(grid, (slot, other))
    grid[slot], grid[other] = mine, theirs
    return after - before


def _attachment_gain(costs: Costs, grid: Grid, component: set[int]) -> float:
    """What the joins around a component gain. A component can be right in itself, and still be misplaced."""
    gain = 0.0
    for slot in component:
        for direction, side in enumerate(facing(grid, slot)):
            if side is not None and slot + STEPS[direction] not in component:
                gain -= costs.join(side_towards(grid[slot], direction), side)
    return gain
