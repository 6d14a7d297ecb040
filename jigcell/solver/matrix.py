"""M, the matrix on which the frame is a tour: the untouched scores, with the findings applied to a copy."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jigcell.matching import Matches, turned
from jigcell.solver.costs import Costs
from jigcell.solver.verdicts import ALMOST_INFINITY, JoinVerdict, Verdict


@dataclass(frozen=True, eq=False)
class FrameMatrix:
    """Right and left are as seen with the flat side up, so the frame runs clockwise from each right side to a left."""

    pieces: NDArray[np.intp]
    """The K pieces with one flat side, or with two that meet."""
    is_corner: NDArray[np.bool_]
    right: NDArray[np.intp]
    left: NDArray[np.intp]
    """Side ids."""
    values: NDArray[np.float64]
    """M[i, j] scores the right side of pieces[i] against the left side of pieces[j]."""


def frame_matrix(matches: Matches, findings: Iterable[JoinVerdict] = ()) -> FrameMatrix:
    return matrix_of(Costs(matches.table, findings))


def matrix_of(costs: Costs) -> FrameMatrix:
    flat = costs.table.flat.reshape(-1, 4).copy()
    flat[list(costs.absent)] = False
    first = flat & ~np.roll(flat, 1, axis=1)
    pieces = np.flatnonzero((first.sum(axis=1) == 1) & (flat.sum(axis=1) <= 2))
    flats, first_flat = flat[pieces].sum(axis=1), 4 * pieces + first[pieces].argmax(axis=1)
    right, left = turned(first_flat, flats), turned(first_flat, -1)
    values = costs.table.cost(right[:, None], left)
    np.fill_diagonal(values, ALMOST_INFINITY)
    row_of, column_of = ({side: index for index, side in enumerate(sides.tolist())} for sides in (right, left))
    for finding in costs.findings:
        for a, b in (finding.join, finding.join[::-1]):
            _feed_back(values, row_of.get(a), column_of.get(b), finding.verdict)
    return FrameMatrix(pieces, flats == 2, right, left, values)


def _feed_back(values: NDArray[np.float64], i: int | None, j: int | None, verdict: Verdict) -> None:
    """An index is None when that side of the join is not one of the frame's."""
    if verdict == Verdict.CORRECT:
        if i is not None:
            values[i, :] = ALMOST_INFINITY
        if j is not None:
            values[:, j] = ALMOST_INFINITY
    if i is not None and j is not None:
        values[i, j] = 0.0 if verdict == Verdict.CORRECT else ALMOST_INFINITY
