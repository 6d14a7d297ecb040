"""The cheapest tour that closes as a rectangle, by branch and bound on the assignment problem.

With 4P corners it finds P rectangles that between them use every piece; with four, that is the asymmetric
travelling salesman's single cycle.
"""

import heapq
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from jigcell.solver.frame_beam import walk_frame

Matrix = NDArray[np.float64]
Cycle = list[int]
_Arc = tuple[int, int]
_FORBIDDEN = 1e10
_ENTRIES_A_SECOND = 1e7
"""The deadline is first a budget of work, so that one input gives one answer. The clock only backs that up."""
_OVERHEAD_ENTRIES = 3000


@dataclass(frozen=True)
class Tours:
    cycles: list[Cycle]
    """Each starts at a corner."""
    cost: float
    """Infinite if the cycles leave pieces out."""
    exact: bool
    """Nothing cheaper exists."""


def rectangle_tours(
    values: Matrix, is_corner: NDArray[np.bool_], deadline_s: float, height: int | None = None
) -> Tours:
    """`height`, if given, is the number of pieces along one of each rectangle's sides.

    If no rectangles use every piece, the answer has those among the cheapest assignment's cycles.
    """
    stop_at = time.monotonic() + 4 * deadline_s
    corners: list[bool] = is_corner.tolist()
    bound, following = _assignment(values, (), ())
    closed = [cycle for cycle in _cycles(following, corners) if _is_rectangle(cycle, corners, height)]
    if sum(map(len, closed)) == len(values):
        return Tours(closed, bound, True)
    if sum(corners) % 4 or not any(corners) or len(values) % 2:
        return Tours(closed, np.inf, True)
    best = Tours(closed, np.inf, False)
    if sum(corners) == 4:
        tour = walk_frame(values, is_corner, following, height)
        best = Tours([tour], float(values[tour, np.roll(tour, -1)].sum()), False)

    budget = deadline_s * _ENTRIES_A_SECOND / (values.size + _OVERHEAD_ENTRIES)
    queue: list[tuple[float, tuple[_Arc, ...], tuple[_Arc, ...], list[int]]] = [(bound, (), (), following)]
    while queue and queue[0][0] < best.cost - 1e-6:
        bound, kept, dropped, following = heapq.heappop(queue)
        cycles = _cycles(following, corners)
        faulty = [cycle for cycle in cycles if not _is_rectangle(cycle, corners, height)]
        if not faulty:
            return Tours(cycles, bound, True)
        # One arc of a faulty cycle must go. Each branch drops one and keeps those before it, so none overlap.
        settled = set(kept)
        arcs = min(
            ([(i, following[i]) for i in cycle if (i, following[i]) not in settled] for cycle in faulty), key=len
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
    """The cheapest successor for every piece, and the total."""
    allowed = values.copy()
    for arc in dropped:
        allowed[arc] = _FORBIDDEN
    if kept:
        rows, columns = np.transpose(kept)
        allowed[rows] = _FORBIDDEN
        allowed[rows, columns] = values[rows, columns]
    rows, columns = linear_sum_assignment(allowed)
    return float(allowed[rows, columns].sum()), columns.tolist()


def _cycles(following: list[int], corners: list[bool]) -> list[Cycle]:
    cycles, seen = [], set()
    for start in sorted(range(len(following)), key=lambda index: not corners[index]):
        if start not in seen:
            cycle = [start]
            while following[cycle[-1]] != start:
                cycle.append(following[cycle[-1]])
            seen.update(cycle)
            cycles.append(cycle)
    return cycles


def _is_rectangle(cycle: Cycle, corners: list[bool], height: int | None) -> bool:
    at = [position for position, index in enumerate(cycle) if corners[index]]
    if len(at) != 4 or 2 * at[2] != len(cycle) or at[3] - at[2] != at[1]:
        return False
    return height is None or height - 1 in (at[1], at[2] - at[1])
