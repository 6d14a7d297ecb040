"""The frame as an asymmetric travelling salesman problem (TSP), in which the tour must close as a rectangle.

It is solved by branch and bound on the assignment problem, with a beam search for the first upper bound. With 4P corner
pieces, the search finds P rectangles that together use every piece.
"""

import heapq
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from jigcell.solver.beam import KBEST

Matrix = NDArray[np.float64]
Cycle = list[int]
_Arc = tuple[int, int]
_FORBIDDEN = 1e10
_ENTRIES_PER_SECOND = 1e7
"""Converts the deadline into a fixed number of nodes, so that results are repeatable. It is an assumed speed."""
_OVERHEAD_ENTRIES = 3000
"""The assumed fixed cost of a node, in matrix entries."""


@dataclass(frozen=True)
class Tours:
    cycles: list[Cycle]
    """Each starts at a corner."""
    cost: float
    """Infinite if the cycles leave pieces out."""
    exact: bool
    """Whether the search proved that nothing cheaper exists."""


def rectangle_tours(
    values: Matrix, is_corner: NDArray[np.bool_], deadline_s: float, height: int | None = None
) -> Tours:
    """The cheapest rectangles. `height`, if given, is the number of pieces along one side of each.

    If no rectangles use every piece, the result has those cycles of the cheapest assignment that are rectangles. The
    clock stops the search only at four times the deadline.
    """
    stop_at = time.monotonic() + 4 * deadline_s
    corners: list[bool] = is_corner.tolist()
    bound, successors = _assignment(values, (), ())
    closed = [cycle for cycle in _cycles(successors, corners) if _is_rectangle(cycle, corners, height)]
    if sum(map(len, closed)) == len(values):
        return Tours(closed, bound, True)
    if sum(corners) % 4 or not any(corners) or len(values) % 2:
        return Tours(closed, np.inf, True)
    best = Tours(closed, np.inf, False)
    if sum(corners) == 4:
        tour = _beam_search_tour(values, is_corner, successors, height)
        best = Tours([tour], float(values[tour, np.roll(tour, -1)].sum()), False)

    budget = deadline_s * _ENTRIES_PER_SECOND / (values.size + _OVERHEAD_ENTRIES)
    queue: list[tuple[float, tuple[_Arc, ...], tuple[_Arc, ...], list[int]]] = [(bound, (), (), successors)]
    while queue and queue[0][0] < best.cost - 1e-6:
        bound, kept, dropped, successors = heapq.heappop(queue)
        cycles = _cycles(successors, corners)
        faulty = [cycle for cycle in cycles if not _is_rectangle(cycle, corners, height)]
        if not faulty:
            return Tours(cycles, bound, True)
        # One arc of a faulty cycle must go. Each branch drops one and keeps those before it, so none overlap.
        settled = set(kept)
        arcs = min(
            ([(i, successors[i]) for i in cycle if (i, successors[i]) not in settled] for cycle in faulty), key=len
        )
        for index, arc in enumerate(arcs):
            budget -= 1
            if budget < 0 or time.monotonic() > stop_at:
                return best
            branch = (*kept, *arcs[:index]), (*dropped, arc)
            cost, assigned = _assignment(values, *branch)
            if cost < min(best.cost, _FORBIDDEN):
                heapq.heappush(queue, (cost, *branch, assigned))
    return Tours(best.cycles, best.cost, True)


def _assignment(values: Matrix, kept: tuple[_Arc, ...], dropped: tuple[_Arc, ...]) -> tuple[float, list[int]]:
    """The total cost and each piece's successor in the cheapest assignment, with these arcs forced and forbidden."""
    allowed = values.copy()
    for arc in dropped:
        allowed[arc] = _FORBIDDEN
    if kept:
        rows, columns = np.transpose(kept)
        allowed[rows] = _FORBIDDEN
        allowed[rows, columns] = values[rows, columns]
    rows, columns = linear_sum_assignment(allowed)
    return float(allowed[rows, columns].sum()), columns.tolist()


def _cycles(successors: list[int], corners: list[bool]) -> list[Cycle]:
    cycles, seen = [], set()
    for start in sorted(range(len(successors)), key=lambda index: not corners[index]):
        if start not in seen:
            cycle = [start]
            while successors[cycle[-1]] != start:
                cycle.append(successors[cycle[-1]])
            seen.update(cycle)
            cycles.append(cycle)
    return cycles


def _is_rectangle(cycle: Cycle, corners: list[bool], height: int | None) -> bool:
    at = [position for position, index in enumerate(cycle) if corners[index]]
    if len(at) != 4 or 2 * at[2] != len(cycle) or at[3] - at[2] != at[1]:
        return False
    return height is None or height - 1 in (at[1], at[2] - at[1])


def _beam_search_tour(
    values: Matrix, is_corner: NDArray[np.bool_], successors: list[int], height: int | None
) -> list[int]:
    """A rectangular tour by beam search. It needs four corners, an even count, and the cheapest assignment."""
    reduced = _reduced_costs(values, np.array(successors))
    count, half = len(values), len(values) // 2
    second_corners = range(1, half) if height is None else (height - 1, half - height + 1)
    tours = np.flatnonzero(is_corner)[:, None]
    costs, second = np.zeros(4), np.zeros(4, np.intp)
    used = tours == np.arange(count)
    for position in range(1, count):
        open_ended = second == 0
        must_turn = np.where(open_ended, position == max(second_corners), position - half == second)
        must_turn |= position == half
        may_turn = must_turn | (open_ended & (position in second_corners))
        allowed = np.where(is_corner, may_turn[:, None], ~must_turn[:, None]) & ~used
        totals = np.where(allowed, costs[:, None] + reduced[tours[:, -1]], np.inf).ravel()
        width = min(KBEST, int(allowed.sum()))
        best = np.argpartition(totals, width - 1)[:width]
        parent, piece = np.divmod(best, count)
        tours, costs, used = np.column_stack([tours[parent], piece]), totals[best], used[parent]
        second = np.where(open_ended[parent] & is_corner[piece], position, second[parent])
        used[np.arange(width), piece] = True
    return [int(piece) for piece in tours[np.argmin(costs + reduced[tours[:, -1], tours[:, 0]])]]


def _reduced_costs(values: Matrix, successors: NDArray[np.intp]) -> Matrix:
    """The costs minus the assignment's dual prices, which charge a choice for the harm that it does to later ones."""
    extra = values - values[np.arange(len(values)), successors][:, None]
    prices = np.zeros(len(values))
    for _ in range(len(values)):
        lowered = (prices[successors, None] + extra).min(axis=0)
        if (lowered > prices - 1e-6).all():
            break
        prices = lowered
    return np.asarray(extra + prices[successors, None] - prices)
