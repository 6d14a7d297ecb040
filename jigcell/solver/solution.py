"""The one call that turns scores and findings into layouts, and says how far they can be trusted."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from jigcell.matching import Matches
from jigcell.options import Strategy
from jigcell.solver.baselines import inward, row_by_row
from jigcell.solver.confidence import SURE, confidences
from jigcell.solver.costs import Costs
from jigcell.solver.fit_check import FitCheck, check_fit
from jigcell.solver.grid import HOLE, Board, as_board, as_layouts, cells_of_pieces, holes_of, place_of
from jigcell.solver.layout import Layout, Place, joins_of
from jigcell.solver.lns import despite_bans
from jigcell.solver.search import frame_beam_repair
from jigcell.solver.verdicts import JoinVerdict, Verdict

_STRATEGIES: dict[Strategy, Callable[[Costs, Board], Board]] = {
    Strategy.BEAM: frame_beam_repair,
    Strategy.ROWS: lambda costs, _: row_by_row(costs),
    Strategy.INWARD: lambda costs, _: inward(costs),
}


@dataclass(frozen=True, eq=False)
class Solution:
    layouts: tuple[Layout, ...]
    cost: float
    """In nats, by the scores alone, so solutions under different findings compare. Lower is better."""
    joins: dict[tuple[int, int], float]
    """The untouched score of each join that is made, by its sides, the lower id first."""
    confidence: NDArray[np.float64]
    """For each piece, from 0 to 1, given the findings."""
    holes: tuple[Place, ...]
    strays: tuple[int, ...]
    """The pieces that are in no layout."""
    doubtful: tuple[Place, ...]
    broken: tuple[JoinVerdict, ...]
    """The findings that the layouts go against: banned joins that they use, and correct ones that they lack."""
    fit: FitCheck = field(default_factory=FitCheck)
    """How well the pieces fit when laid out. The confidence already takes it into account."""

    @property
    def complete(self) -> bool:
        return bool(self.layouts) and not (self.holes or self.strays or self.doubtful or self.broken)


def solve(
    matches: Matches,
    strategy: Strategy = Strategy.BEAM,
    findings: Iterable[JoinVerdict] = (),
    previous: Sequence[Layout] = (),
    absent: Iterable[int] = (),
) -> Solution:
    """The best layouts. They start from the `previous` ones, and keep their order and their way up.

    Pieces that are `absent` are left out, with the findings about them, and do not count as strays.
    """
    costs, plain = Costs(matches.table, findings, absent), Costs(matches.table)
    start = {cell: HOLE if top >> 2 in costs.absent else top for cell, top in as_board(previous).items()}
    board = _STRATEGIES[Strategy(strategy)](costs, start)
    if any(finding.verdict == Verdict.INCORRECT for finding in costs.findings):
        board = despite_bans(costs, board)
    layouts = _aligned(as_layouts(board), previous)
    board = as_board(layouts)
    fit = check_fit(matches, layouts, costs.confirmed)
    confidence = confidences(costs, board, fit.misfit)
    pairs = [join for layout in layouts for join in joins_of(layout.placements)]
    a, b = np.array(pairs, np.intp).reshape(-1, 2).T
    joins = dict(zip(pairs, matches.table.cost(a, b).tolist(), strict=True))
    return Solution(
        tuple(layouts),
        plain.total(board),
        joins,
        confidence,
        tuple(map(place_of, holes_of(board))),
        tuple(sorted(costs.free_pieces(board))),
        tuple(sorted(place_of(cell) for piece, cell in cells_of_pieces(board).items() if confidence[piece] < SURE)),
        tuple(f for f in costs.findings if (f.join in joins) != (f.verdict == Verdict.CORRECT)),
        fit,
    )


def _aligned(layouts: list[Layout], previous: Sequence[Layout]) -> list[Layout]:
    """Each layout takes the index and the way up of the previous one that it is most like. Others lie lengthways."""
    remaining = sorted(layouts, key=lambda layout: -len(layout.placements))
    aligned = []
    for old in previous[: len(layouts)]:
        tops = {p.piece: p.top for p in old.placements}
        layout = max(remaining, key=lambda new: sum(p.piece in tops for p in new.placements))
        remaining.remove(layout)
        turns = [(p.top - tops[p.piece]) % 4 for p in layout.placements if p.piece in tops]
        for _ in range(max(range(4), key=turns.count)):
            layout = layout.turned()
        aligned.append(layout)
    return aligned + [layout.turned() if layout.rows > layout.cols else layout for layout in remaining]
