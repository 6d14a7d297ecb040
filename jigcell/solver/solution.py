"""The solver's entry point, `solve`, and its default strategy."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from jigcell.matching import Matches
from jigcell.options import NO_HINTS, BoxHints, Strategy
from jigcell.solver.confidence import SURE, confidences
from jigcell.solver.costs import PLACEMENT_GAIN, Costs, JoinVerdict, Verdict
from jigcell.solver.fit_check import FitCheck, check_fit
from jigcell.solver.frames import filled, frames_of
from jigcell.solver.greedy import enclosed, grow_patch, inward, row_by_row, seeds
from jigcell.solver.grid import HOLE, Grid, as_grid, as_layouts, holes_of, slots_by_piece, unpack
from jigcell.solver.layout import Layout, Slot, joins_of
from jigcell.solver.lns import large_neighbourhood_search, override_bans
from jigcell.solver.weak import rigid_components

# Chosen by trial on the benchmarks of docs/solver.md.
_MAX_FAILED_SEEDS = 8
_MAX_LOOSE_PIECES = 6
"""LNS can move a loose component of up to this size. A larger one may need a fresh start."""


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
) -> Solution:
    """Find the best layouts. The search starts from the `previous` ones, and keeps their order and orientation.

    Pieces that are `absent` are left out, with the verdicts about them, and do not count as strays.
    """
    costs, plain = Costs(matches.table, verdicts, absent), Costs(matches.table)
    start = {slot: HOLE if top_id >> 2 in costs.absent else top_id for slot, top_id in as_grid(previous).items()}
    baseline = {Strategy.ROWS: row_by_row, Strategy.INWARD: inward}.get(Strategy(strategy))
    grid = baseline(costs) if baseline else _default_strategy(costs, start)
    if any(v.verdict == Verdict.INCORRECT for v in costs.verdicts):
        grid = override_bans(costs, grid)
    layouts = _aligned(as_layouts(grid), previous)
    grid = as_grid(layouts)
    fit = check_fit(matches, layouts, costs.confirmed)
    confidence = confidences(costs, grid, fit.misfit)
    pairs = [join for layout in layouts for join in joins_of(layout.placements)]
    a, b = np.array(pairs, np.intp).reshape(-1, 2).T
    joins = dict(zip(pairs, matches.table.cost(a, b).tolist(), strict=True))
    return Solution(
        tuple(layouts),
        plain.total(grid),
        joins,
        confidence,
        tuple(map(unpack, holes_of(grid))),
        tuple(sorted(costs.free_pieces(grid))),
        tuple(sorted(unpack(slot) for piece, slot in slots_by_piece(grid).items() if confidence[piece] < SURE)),
        tuple(v for v in costs.verdicts if (v.join in joins) != (v.verdict == Verdict.CORRECT)),
        fit,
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


def _default_strategy(costs: Costs, start: Grid) -> Grid:
    """Improve up to three first guesses by LNS, and return the cheapest. Stop early at one that is sound."""
    grids = []
    for grid in _attempts(costs, start):
        grids.append(large_neighbourhood_search(_costs_for(costs, grid), grid))
        loose = max(map(len, rigid_components(costs, grids[-1])[1:]), default=0)
        if not (costs.free_pieces(grids[-1]) or holes_of(grids[-1]) or loose > _MAX_LOOSE_PIECES):
            break
    # Holes are charged for, or chance joins spread over a large grid could beat a compact, true layout.
    exact = costs.with_exact_count_prior()
    return min(grids, key=lambda grid: exact.total(grid) + PLACEMENT_GAIN * len(holes_of(grid)))


def _attempts(costs: Costs, start: Grid) -> Iterator[Grid]:
    if start:
        yield start
    if frames := frames_of(costs):
        yield filled(_costs_for(costs, as_grid(frames)), frames)
    yield _without_frames(costs)


def _costs_for(costs: Costs, grid: Grid) -> Costs:
    return costs.with_exact_count_prior() if costs.has_exact_count(grid) else costs


def _without_frames(costs: Costs) -> Grid:
    """Grow each puzzle outwards from its surest piece, and read its borders from the flat sides."""
    layouts: list[Layout] = []
    free, tried = set(costs.present), set[int]()
    failures = 0
    for seed in seeds(costs):
        if seed not in free or seed in tried:
            continue
        patch = grow_patch(costs, seed, free)
        layout, borders = enclosed(costs, patch)
        # Leftovers always form a few chance patches, so a further puzzle needs three borders and half its pieces.
        count = len(layout.placements)
        if count >= 3 and (not layouts or (borders >= 3 and 2 * count > layout.rows * layout.cols)):
            grid = large_neighbourhood_search(costs, as_grid([*layouts, layout]))
            layouts, free = as_layouts(grid), costs.free_pieces(grid)
        elif (failures := failures + 1) == _MAX_FAILED_SEEDS:
            break
        tried.update(slots_by_piece(patch))
    return as_grid(layouts)
