"""What a layout costs, given the joins' scores and the arm's verdicts. A good join's cost is negative here.

Verdicts are applied to a copy of the scores, so that any verdict can be withdrawn.
"""

from collections.abc import Container, Iterable
from copy import copy
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from jigcell.matching import COST_CAP, NEUTRAL
from jigcell.matching.sides import Floats, Ids
from jigcell.matching.table import IMPOSSIBLE, ScoreTable
from jigcell.solver.grid import HOLE, STEPS, WALL, Facing, Grid, holes_of, side_towards, slots_by_piece

ALMOST_INFINITY = 1e6
"""The cost of contradicting a verdict. It is finite, so that conflicting verdicts still leave a best layout."""
# Chosen by trial on the benchmarks of docs/solver.md.
PLACEMENT_GAIN = 8.0
"""Nats that a layout gains by each piece that it uses, since a piece in the box probably belongs to the puzzle."""
_EXACT_COUNT_NEUTRAL = 27.0
_TRUE_RANGE = 8.0
"""Nats above their median within which nearly all true joins score."""
_MAX_OPTIONS = 10


class Verdict(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"
    UNDECIDABLE = "undecidable"


@dataclass(frozen=True)
class JoinVerdict:
    """A verdict on the join of two sides, in either order. A side's id is 4 * piece + side."""

    side_a: int
    side_b: int
    verdict: Verdict

    @property
    def join(self) -> tuple[int, int]:
        return min(self.side_a, self.side_b), max(self.side_a, self.side_b)


def active_verdicts(verdicts: Iterable[JoinVerdict]) -> list[JoinVerdict]:
    """The last decisive verdict on each join, oldest first."""
    latest: dict[tuple[int, int], JoinVerdict] = {}
    for tested in verdicts:
        if tested.verdict != Verdict.UNDECIDABLE:
            latest.pop(tested.join, None)
            latest[tested.join] = tested
    return list(latest.values())


class Costs:
    """The joins of built sections count as confirmed, whatever the verdicts say, unless `rigid` is false."""

    def __init__(
        self, table: ScoreTable, verdicts: Iterable[JoinVerdict] = (), absent: Iterable[int] = (), rigid: bool = True
    ) -> None:
        self.table = table
        self.piece_count = len(table.flat) // 4
        self.absent = frozenset(absent)
        self.present = frozenset(range(self.piece_count)) - self.absent
        self.verdicts = [v for v in active_verdicts(verdicts) if self.absent.isdisjoint(side >> 2 for side in v.join)]
        mates = table.built_mates.tolist() if rigid and table.built_mates is not None else []
        self.built_mates = {a: b for a, b in enumerate(mates) if b >= 0 and self.absent.isdisjoint((a >> 2, b >> 2))}
        self.built = frozenset(side >> 2 for side in self.built_mates)
        """The cells of built sections. They are never placed one by one."""
        self.verdicts = [v for v in self.verdicts if self.built_mates.keys().isdisjoint(v.join)]
        self.confirmed = dict(self.built_mates)
        """Each side's mate by a correct verdict. Where two verdicts claim one side, the later holds."""
        self.mates = list(table.mates)
        """For each side, its candidates and their scores, the cheapest first."""
        self.neutral = NEUTRAL
        self.good_below = NEUTRAL
        """A join with a higher score is poor."""
        self._polarity: list[int] = table.polarity.tolist()
        self._border: list[float] = table.border.tolist()
        self._inside: list[float] = table.inside.tolist()
        self._banned: set[tuple[int, int]] = set()
        for tested in self.verdicts:
            self._apply(tested)
        for side, mate in self.confirmed.items():
            self.mates[side] = {mate: 0.0}

    def _apply(self, tested: JoinVerdict) -> None:
        a, b = tested.join
        if a < 0 or b >= len(self.mates) or a >> 2 == b >> 2:
            raise ValueError(f"{tested} does not name sides of two of the {self.piece_count} pieces")
        for side, other in ((a, b), (b, a)):
            if tested.verdict == Verdict.INCORRECT:
                self._banned.add((side, other))
                self.mates[side] = {mate: score for mate, score in self.mates[side].items() if mate != other}
            elif side in self.confirmed:
                del self.confirmed[self.confirmed.pop(side)]
        if tested.verdict == Verdict.CORRECT:
            self.confirmed |= {a: b, b: a}

    def with_exact_count_prior(self) -> "Costs":
        """The costs for a box with exactly one piece for each slot. A poor join is then likelier than a hole."""
        costs = copy(self)
        costs.neutral = _EXACT_COUNT_NEUTRAL
        return costs

    def suited_to(self, grid: Grid) -> "Costs":
        return self.with_exact_count_prior() if self.has_exact_count(grid) else self

    def with_typical(self, score: float) -> "Costs":
        """The costs for a puzzle whose true joins have this median score.

        The matcher sets its scale by the clearest joins, so in poor photos many true ones score above NEUTRAL.
        """
        costs = copy(self)
        costs.good_below = min(max(score + _TRUE_RANGE, NEUTRAL), _EXACT_COUNT_NEUTRAL)
        costs.neutral = max(self.neutral, costs.good_below)
        return costs

    def join(self, a: int, b: int) -> float:
        """The cost of side `a` against `b`, which is a side, HOLE or WALL."""
        if a in self.confirmed or b in self.confirmed:
            return -self.neutral if self.confirmed.get(a) == b else ALMOST_INFINITY
        if b < 0:
            return self._border[a] if b == WALL else self._inside[a]
        score = self.mates[a].get(b)
        if score is not None:
            return score - self.neutral
        if (a, b) in self._banned:
            return ALMOST_INFINITY
        alike = self._polarity[a] * self._polarity[b] > 0
        return (IMPOSSIBLE if alike else COST_CAP) - self.neutral + self._inside[a] + self._inside[b]

    def candidates(self) -> tuple[Ids, Ids, Floats]:
        """Each candidate join that the verdicts allow, in both directions and in order, as its two sides and score."""
        count, keys = 4 * self.piece_count, self.table.keys[:-1]
        is_open = np.repeat([piece in self.present for piece in range(self.piece_count)], 4)
        is_open[list(self.confirmed)] = False
        banned = np.isin(keys, [a * count + b for a, b in self._banned])
        kept = is_open[keys // count] & is_open[keys % count] & ~banned
        keys = np.append(keys[kept], np.array([a * count + b for a, b in self.confirmed.items()], np.intp))
        scores, order = np.append(self.table.values[:-1][kept], np.zeros(len(self.confirmed))), np.argsort(keys)
        return keys[order] // count, keys[order] % count, scores[order]

    def placement_cost(self, top_id: int, around: Facing) -> float:
        """The cost of a piece, or a HOLE, in a slot that is faced by `around`."""
        if top_id < 0:
            return sum([self.join(other, HOLE) for other in around if other is not None and other >= 0])
        cost, first = -PLACEMENT_GAIN, top_id & ~3
        for direction, other in enumerate(around):
            if other is not None:
                cost += self.join(first | (top_id + direction) & 3, other)
        return cost

    def options(self, around: Facing, free: Container[int]) -> list[tuple[float, int]]:
        """The best few ways to fill a slot, a HOLE among them, as (cost, top_id) with the cheapest first."""
        savings: dict[int, float] = {}
        for direction, other in enumerate(around):
            if other is not None and other >= 0:
                for mate, score in self.mates[other].items():
                    if mate >> 2 in free and mate >> 2 not in self.built:
                        top_id = mate & ~3 | (mate - direction) & 3
                        savings[top_id] = savings.get(top_id, 0.0) + score - COST_CAP
        for direction, other in enumerate(around):
            if other == WALL:
                for top_id in savings:
                    savings[top_id] += self._border[side_towards(top_id, direction)]
        best = sorted(savings, key=savings.__getitem__)[:_MAX_OPTIONS]
        return sorted([(self.placement_cost(top_id, around), top_id) for top_id in (*best, HOLE)])

    def of_slots(self, grid: Grid, slots: Iterable[int]) -> float:
        """The part of a grid's cost that depends on these slots. Each join counts once."""
        cost, counted = 0.0, set()
        for slot in slots:
            top_id = grid[slot]
            if top_id != WALL:
                counted.add(slot)
                around = [
                    None if slot + step in counted else side_towards(grid[slot + step], direction + 2)
                    for direction, step in enumerate(STEPS)
                ]
                cost += self.placement_cost(top_id, tuple(around))
                if top_id >= 0 and self.confirmed and any(top_id & ~3 | side in self.confirmed for side in range(4)):
                    cost -= ALMOST_INFINITY  # Otherwise, leaving both pieces out would evade a confirmed join.
        return cost

    def total(self, grid: Grid) -> float:
        return self.of_slots(grid, grid)

    def rank(self, grid: Grid) -> float:
        """Compares grids of any size. Holes are charged for, or a sprawl of chance joins could beat a true layout."""
        return self.with_exact_count_prior().total(grid) + PLACEMENT_GAIN * len(holes_of(grid))

    def has_exact_count(self, grid: Grid) -> bool:
        """Whether there is one piece for each of the grid's slots, to within 1%."""
        return abs(sum(top_id != WALL for top_id in grid.values()) - len(self.present)) <= len(self.present) // 100

    def free_pieces(self, grid: Grid) -> set[int]:
        return set(self.present).difference(slots_by_piece(grid))
