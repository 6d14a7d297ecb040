"""KBEST beam search: fills cells in a given order, and keeps the best partial layouts."""

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from jigcell.solver.costs import Costs
from jigcell.solver.grid import STEPS, Board, facing, side_towards

KBEST = 200
_HOPELESS = 24.0
"""A partial layout this far behind the best is dropped, which keeps the beam narrow where the scores are clear."""

_MOST_PARTIALS = 250_000
"""Over all the cells together: beyond about a thousand cells the beam narrows."""

_Trail = tuple[int, "_Trail"] | None


class _Partial(NamedTuple):
    cost: float
    edge: tuple[int, ...]
    """What is in the filled cells that still have a neighbour to come."""
    used: int
    """A bit for each piece."""
    trail: _Trail


def beam_fill(costs: Costs, board: Board, order: Sequence[int], width: int = KBEST) -> Board:
    """The board with the cells in `order`, which it lacks, filled from its free pieces."""
    free = costs.free_pieces(board)
    width = min(width, 1 + _MOST_PARTIALS // max(len(order), 1))
    turn_of = {cell: turn for turn, cell in enumerate(order)}
    needed_until = {cell: max(turn_of.get(cell + step, -1) for step in STEPS) for cell in order}
    beam = [_Partial(0.0, (), 0, None)]
    edge: list[int] = []
    for turn, cell in enumerate(order):
        touching = [(way, edge.index(cell + step)) for way, step in enumerate(STEPS) if cell + step in edge]
        children = _children(costs, beam, facing(board, cell), touching, free)
        edge.append(cell)
        done = [slot for slot, other in enumerate(edge) if needed_until[other] <= turn][::-1]
        for slot in done:
            del edge[slot]
        beam = _survivors(children, done, width)
    filled, trail = dict(board), beam[0].trail
    for cell in reversed(order):
        assert trail is not None
        filled[cell], trail = trail
    return filled


def _children(
    costs: Costs, beam: list[_Partial], fixed: tuple[int | None, ...], touching: list[tuple[int, int]], free: set[int]
) -> list[tuple[float, int, _Partial]]:
    known: dict[tuple[int, ...], list[tuple[float, int]]] = {}
    children, limit = [], float("inf")
    for partial in beam:
        tops = tuple([partial.edge[slot] for _, slot in touching])
        if tops not in known:
            around = list(fixed)
            for (way, _), top in zip(touching, tops, strict=True):
                around[way] = side_towards(top, way + 2)
            known[tops] = costs.options(tuple(around), free)
        for cost, top in known[tops]:
            total = partial.cost + cost
            if total > limit:
                break
            if top < 0 or not partial.used >> (top >> 2) & 1:
                children.append((total, top, partial))
                limit = min(limit, total + _HOPELESS)
    return sorted([child for child in children if child[0] <= limit], key=itemgetter(0))


def _survivors(children: list[tuple[float, int, _Partial]], done: list[int], width: int) -> list[_Partial]:
    """Of the partial layouts that show the same edge, only the best goes on: the others would crowd the beam."""
    kept: dict[tuple[int, ...], _Partial] = {}
    for cost, top, parent in children:
        edge = (*parent.edge, top)
        for slot in done:
            edge = edge[:slot] + edge[slot + 1 :]
        if edge not in kept:
            used = parent.used if top < 0 else parent.used | 1 << (top >> 2)
            kept[edge] = _Partial(cost, edge, used, (top, parent.trail))
            if len(kept) == width:
                break
    return list(kept.values())
