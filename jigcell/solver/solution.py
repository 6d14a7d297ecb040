"""The solver's entry point, `solve`, and its default strategy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from jigcell.matching import Matches
from jigcell.options import NO_HINTS, BoxHints, Strategy
from jigcell.solver.confidence import SURE, confidences
from jigcell.solver.costs import Costs, JoinVerdict, Verdict
from jigcell.solver.fit_check import FitCheck, check_fit
from jigcell.solver.greedy import inward, row_by_row
from jigcell.solver.grid import HOLE, as_grid, as_layouts, bounded, holes_of, slots_by_piece, unpack
from jigcell.solver.guesses import parts_among, without_guesses
from jigcell.solver.layout import Layout, Slot, joins_of
from jigcell.solver.lns import override_bans
from jigcell.solver.search import search


@dataclass(frozen=True, eq=False)
class Solution:
    layouts: tuple[Layout, ...]
    cost: float
    """In nats, by the scores alone, so that solutions under different verdicts can be compared. Lower is better."""
    joins: dict[tuple[int, int], float]
    """The cost of each join that is made, ignoring verdicts. The key is its two sides, the lower id first."""
    confidence: NDArray[np.float64]
    """For each piece, from 0 to 1, given the verdicts."""
    holes: tuple[Slot, ...]
    strays: tuple[int, ...]
    """The pieces that are in no layout."""
    doubtful: tuple[Slot, ...]
    broken: tuple[JoinVerdict, ...]
    """The verdicts that the layouts contradict: incorrect joins that they use, and correct ones that they lack."""
    fit: FitCheck = field(default_factory=FitCheck)
    """How well the pieces fit when laid out. The confidence already takes it into account."""
    islands: tuple[Layout, ...] = ()
    """Groups of strays that surely join each other but have no sure place, each in its own bounding rectangle."""

    @property
    def complete(self) -> bool:
        return bool(self.layouts) and not (self.holes or self.strays or self.doubtful or self.broken)


def solve(
    matches: Matches,
    strategy: Strategy = Strategy.BEAM,
    verdicts: Iterable[JoinVerdict] = (),
    previous: Sequence[Layout] = (),
    absent: Iterable[int] = (),
    hints: BoxHints = NO_HINTS,
    keep_guesses: bool = True,
    tour: bool | None = None,
) -> Solution:
    """Find the best layouts. The search starts from the `previous` ones, and keeps their order and orientation.

    Pieces that are `absent` are left out, with the verdicts about them, and do not count as strays.

    Where much of a layout is guesswork, its guesses are worth keeping only if an arm will test them. Without
    `keep_guesses` they become strays, and so does a layout that is then mostly holes.

    `tour` says whether the frame is solved as a tour on M. By default it is, unless `previous` can be repaired.

    A built section stays whole, in a layout or in an island. Only the default strategy can do that, so it is used.
    """
    costs, plain = Costs(matches.table, verdicts, absent), Costs(matches.table, rigid=False)
    start = {slot: HOLE if top_id >> 2 in costs.absent else top_id for slot, top_id in as_grid(previous).items()}
    baseline = {Strategy.ROWS: row_by_row, Strategy.INWARD: inward}.get(Strategy(strategy))
    grid, islands = (baseline(costs), None) if baseline and not costs.built else search(costs, start, hints, tour)
    if any(v.verdict == Verdict.INCORRECT for v in costs.verdicts):
        grid = override_bans(costs, grid)
    layouts = _aligned(as_layouts(grid), previous)
    fit = check_fit(matches, layouts, costs.confirmed)
    confidence = confidences(costs, as_grid(layouts), fit.misfit, islands)
    if islands is not None and not keep_guesses:
        layouts, islands = without_guesses(layouts, islands, confidence, costs.built)
        if len(slots_by_piece(as_grid(layouts))) < len(slots_by_piece(grid)):
            fit = check_fit(matches, layouts, costs.confirmed)
            confidence = np.minimum(confidence, confidences(costs, as_grid(layouts), fit.misfit, islands))
    grid = as_grid(layouts)
    strays = costs.free_pieces(grid)
    pairs = [join for layout in layouts for join in joins_of(layout.placements)]
    a, b = np.array(pairs, np.intp).reshape(-1, 2).T
    joins = dict(zip(pairs, matches.table.cost(a, b).tolist(), strict=True))
    return Solution(
        tuple(layouts),
        plain.total(grid),
        joins,
        confidence,
        tuple(map(unpack, holes_of(grid))),
        tuple(sorted(strays)),
        tuple(sorted(unpack(slot) for piece, slot in slots_by_piece(grid).items() if confidence[piece] < SURE)),
        tuple(v for v in costs.verdicts if (v.join in joins) != (v.verdict == Verdict.CORRECT)),
        fit,
        tuple(map(bounded, parts_among(islands or [], strays))),
    )


def _aligned(layouts: list[Layout], previous: Sequence[Layout]) -> list[Layout]:
    """Give each layout the index and orientation of the most similar previous one. New ones are turned to landscape."""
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
