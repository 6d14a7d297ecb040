"""Beam search: fills slots in a given order, and keeps the best partial layouts after each."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from jigcell.solver.costs import Costs
from jigcell.solver.grid import STEPS, Facing, Grid, facing, side_towards

KBEST = 200
"""The beam's width, which is assumed. The other two limits were chosen by trial on the benchmarks."""
_BEAM_MARGIN = 24.0
"""A partial layout this many nats behind the best is dropped, so the beam is narrow where the scores are clear."""
_MAX_PARTIALS = 250_000
"""Summed over all slots, so the beam narrows beyond 1,250 slots."""

_Trail = tuple[int, "_Trail"] | None
"""The choices so far, as a linked list with the latest first."""


class _Partial(NamedTuple):
    cost: float
    frontier: tuple[int, ...]
    """The contents of the filled slots that still have a neighbour to fill."""
    used: int
    """A bit mask of the pieces that are placed."""
    trail: _Trail


def beam_fill(costs: Costs, grid: Grid, order: Sequence[int], width: int = KBEST) -> Grid:
    """A copy of the grid in which the undecided slots in `order` are filled from the free pieces."""
    free = costs.free_pieces(grid)
    width = min(width, 1 + _MAX_PARTIALS // max(len(order), 1))
    rank_of = {slot: rank for rank, slot in enumerate(order)}
    needed_until = {slot: max(rank_of.get(slot + step, -1) for step in STEPS) for slot in order}
    beam = [_Partial(0.0, (), 0, None)]
    frontier: list[int] = []
    for rank, slot in enumerate(order):
        neighbours = enumerate(slot + step for step in STEPS)
        touching = [(direction, frontier.index(other)) for direction, other in neighbours if other in frontier]
        children = _children(costs, beam, facing(grid, slot), touching, free)
        frontier.append(slot)
        done = [index for index, other in enumerate(frontier) if needed_until[other] <= rank][::-1]
        for index in done:
            del frontier[index]
        beam = _survivors(children, done, width)
    filled, trail = dict(grid), beam[0].trail
    for slot in reversed(order):
        assert trail is not None
        filled[slot], trail = trail
    return filled


def _children(
    costs: Costs, beam: list[_Partial], fixed: Facing, touching: list[tuple[int, int]], free: set[int]
) -> list[tuple[float, int, _Partial]]:
    known: dict[tuple[int, ...], list[tuple[float, int]]] = {}
    children, limit = [], float("inf")
    for partial in beam:
        top_ids = tuple([partial.frontier[index] for _, index in touching])
        if top_ids not in known:
            around = list(fixed)
            for (direction, _), top_id in zip(touching, top_ids, strict=True):
                around[direction] = side_towards(top_id, direction + 2)
            known[top_ids] = costs.options(tuple(around), free)
        for cost, top_id in known[top_ids]:
            total = partial.cost + cost
            if total > limit:
                break
            if top_id < 0 or not partial.used >> (top_id >> 2) & 1:
                children.append((total, top_id, partial))
                limit = min(limit, total + _BEAM_MARGIN)
    return sorted([child for child in children if child[0] <= limit], key=itemgetter(0))


def _survivors(children: list[tuple[float, int, _Partial]], done: list[int], width: int) -> list[_Partial]:
    """The next beam. Of partial layouts with the same frontier only the best is kept, to leave room for others."""
    kept: dict[tuple[int, ...], _Partial] = {}
    for cost, top_id, parent in children:
        frontier = (*parent.frontier, top_id)
        for index in done:
            frontier = frontier[:index] + frontier[index + 1 :]
        if frontier not in kept:
            used = parent.used if top_id < 0 else parent.used | 1 << (top_id >> 2)
            kept[frontier] = _Partial(cost, frontier, used, (top_id, parent.trail))
            if len(kept) == width:
                break
    return list(kept.values())
