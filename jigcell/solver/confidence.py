"""How sure each placement is, from how well the piece fits, how far it beats its rivals, and what it is attached to."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from jigcell.matching import NEUTRAL, TYPICAL
from jigcell.solver.costs import PLACEMENT_GAIN, Costs
from jigcell.solver.grid import HOLE, STEPS, WALL, Grid, facing, side_towards, slots_by_piece
from jigcell.solver.weak import connected_components, join_set, median_score, rigid_components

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
_CHANCE_NATS = 2.0
"""Times the logarithm of the number of pieces not yet sure: what the best of them gains in a slot by chance."""
_MAX_ELIMINATED_SHARE = 0.02
"""When only this share of a full box is left, a poor join with no rival is no doubt."""
_MAX_REGRET = 4.0
"""Nats by which better mates may beat a piece's joins in all. One side counts no more, since it may be spoiled."""
_MIN_AGREEMENT = 0.5
"""A layout is mostly guesswork if the islands have a smaller share of its joins."""
_MIN_CORE = 20
"""In such a layout, a smaller part on which both agree may be chance."""


def confidences(
    costs: Costs, grid: Grid, misfit: NDArray[np.float64], islands: Sequence[Grid] | None
) -> NDArray[np.float64]:
    """From 0 to 1 for each piece, and 0 for one that is not placed. `misfit` is from `check_fit`.

    `islands` is None if the layout was too clear to need them.
    """
    from_fit = 1 / (1 + (1 - SURE) / SURE * misfit**_MISFIT_POWER)
    typical = median_score(costs, grid)
    # When the median join is poor, the scores are unreliable for these pieces.
    temperature = _TEMPERATURE * (1 + (max(typical - TYPICAL, 0) / _DOUBLING_EXCESS) ** 2)
    costs = costs.with_typical(typical)
    margins = _rival_margins(costs.suited_to(grid), grid)
    if not costs.has_exact_count(grid):
        contested = _contested(costs, grid)
        margins[contested] = np.minimum(margins[contested], 0)
    margins[list(costs.built.intersection(slots_by_piece(grid)))] = np.inf
    margins = _with_attachment(costs, grid, margins, temperature * float(logit(SURE)))
    if islands is not None:
        guessed = [piece for piece in _guessed(grid, islands) if piece not in costs.built]
        margins[guessed] = np.minimum(margins[guessed], 0)
    return np.asarray(np.minimum(from_fit, expit(margins / temperature)))


def _guessed(grid: Grid, islands: Sequence[Grid]) -> list[int]:
    """In a layout that is mostly guesswork, the pieces outside the largest part that is also in an island.

    Margins mean little there, since the search has chosen those pieces to fit each other.
    """
    joins, pieces = join_set(grid), set(slots_by_piece(grid))
    agreed = joins & join_set(*islands)
    if len(agreed) >= _MIN_AGREEMENT * len(joins):
        return []
    core = max(connected_components(pieces, ((a >> 2, b >> 2) for a, b in agreed)), key=len)
    return sorted(pieces - core if len(core) >= _MIN_CORE else pieces)


def _contested(costs: Costs, grid: Grid) -> list[int]:
    """The pieces whose sides have clearly better mates elsewhere, which would rather have them too.

    Where a die repeats its shapes, a whole block can fit a wrong place, and no exchange of two pieces shows it.
    """
    scores = {side: costs.join(a, b) + costs.neutral for a, b in join_set(grid) for side in (a, b)}
    regrets = np.zeros(costs.piece_count)
    for side, score in scores.items():
        for mate, better in costs.mates[side].items():
            if better >= score:
                break
            if mate >> 2 in costs.present and mate not in costs.confirmed and better < scores.get(mate, NEUTRAL):
                regrets[side >> 2] += min(score - better, _MAX_REGRET)
                break
    return [int(piece) for piece in np.flatnonzero(regrets > _MAX_REGRET)]


def _rival_margins(costs: Costs, grid: Grid) -> NDArray[np.float64]:
    """For each piece, the least that it would cost to leave it out or to exchange it with a rival."""
    where = slots_by_piece(grid)
    margins = np.full(costs.piece_count, -np.inf)
    margins[list(where)] = np.inf
    trial = dict(grid)
    for piece, slot in where.items():
        if piece in costs.built:
            continue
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
    return margins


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


def _with_attachment(costs: Costs, grid: Grid, margins: NDArray[np.float64], sure: float) -> NDArray[np.float64]:
    """Cap each margin by how firmly the piece's rigid component is attached to those that are already sure.

    A component can be right in itself and still be misplaced, and wrong ones fit each other. So trust spreads outwards
    from the main component. The fewer pieces are left, the less likely a chance fit, and the last need the least.
    """
    main, *others = rigid_components(costs, grid)
    margins = margins.copy()
    # A puzzle without a single good 4-cycle has no reliable part, so even its largest component is in doubt.
    alone = [grid[slot] >> 2 for slot in main if main.isdisjoint(slot + step for step in STEPS)]
    margins[alone] = np.minimum(margins[alone], 0)
    exact, left = costs.has_exact_count(grid), len(costs.present) - len(main)
    suited = costs.suited_to(grid)
    trusted = {slot for slot, top_id in grid.items() if top_id == WALL}

    def attachment(component: set[int]) -> float:
        # With slots to spare, a component may be attached by the best of very many chance joins.
        prior = PLACEMENT_GAIN - _CHANCE_NATS * math.log(left) if exact else -math.log(costs.piece_count)
        by_elimination = left <= _MAX_ELIMINATED_SHARE * len(costs.present)
        return prior - sum(
            (suited if by_elimination else costs).join(
                side_towards(grid[slot], direction), side_towards(grid[slot + step], direction + 2)
            )
            for slot in component
            for direction, step in enumerate(STEPS)
            if slot + step in trusted
        )

    attached = main
    while True:
        trusted.update(slot for slot in attached if margins[grid[slot] >> 2] >= sure)
        gains = [attachment(component) for component in others]
        firm = [gain >= sure for gain in gains]
        if not any(firm):
            break
        attached = set().union(*compress(others, firm))
        others, left = list(compress(others, np.logical_not(firm))), left - len(attached)
    for component, gain in zip(others, gains, strict=True):
        pieces = [grid[slot] >> 2 for slot in component]
        margins[pieces] = np.minimum(margins[pieces], gain)
    return margins
