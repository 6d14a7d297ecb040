"""The heuristic behind the exact tour: a beam search round the frame, which always closes as a rectangle."""

import numpy as np
from numpy.typing import NDArray

from jigcell.solver.beam import KBEST


def walk_frame(
    values: NDArray[np.float64], is_corner: NDArray[np.bool_], following: list[int], height: int | None
) -> list[int]:
    """A tour from a corner. It needs four corners, an even count, and `following`, the cheapest assignment."""
    reduced = _reduced(values, np.array(following))
    count, half = len(values), len(values) // 2
    second_corners = range(1, half) if height is None else (height - 1, half - height + 1)
    tours = np.flatnonzero(is_corner)[:, None]
    costs, second = np.zeros(4), np.zeros(4, np.intp)
    used = tours == np.arange(count)
    for position in range(1, count):
        open_ended = second == 0
        must_turn = np.where(open_ended, position == max(second_corners), position - half == second) | (
            position == half
        )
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


def _reduced(values: NDArray[np.float64], following: NDArray[np.intp]) -> NDArray[np.float64]:
    """Less the assignment's dual prices, so that taking a piece is charged with the harm done to later choices."""
    extra = values - values[np.arange(len(values)), following][:, None]
    prices = np.zeros(len(values))
    for _ in range(len(values)):
        lowered = (prices[following, None] + extra).min(axis=0)
        if (lowered > prices - 1e-6).all():
            break
        prices = lowered
    return np.asarray(extra + prices[following, None] - prices)
