"""The built pieces and the open slots beside them, which are the front."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from jigcell.cell.beliefs.sizes import Size
from jigcell.cell.plan import Plan
from jigcell.cell.run_state import RunState
from jigcell.cell.sequencing import starting_corner
from jigcell.matching.sides import Ids
from jigcell.solver import Slot, Verdict


class Site:
    """A slot's content is a `top_id`: the id of the side that faces up."""

    def __init__(self, run_state: RunState, plan: Plan, sizes: dict[Size, float]) -> None:
        """`sizes` has the probability of each size of a puzzle that is grown from a corner, and is otherwise empty."""
        self.run_state, self.plan, self.sizes = run_state, plan, sizes
        self.planned = {slot: placement.side(0) for slot, placement in plan.at.items()}
        self.placed_pieces = (run_state.inventory.placed - run_state.to_remove).intersection(plan.slot_of)
        self.placed = {slot: top_id for slot, top_id in self.planned.items() if top_id // 4 in self.placed_pieces}

    @cached_property
    def front(self) -> list[Slot]:
        """While the size is in doubt, it keeps to the slots that every plausible size has, until they run out."""
        if self.sizes and not self.placed:
            return [Slot(0, 0, 0)]
        slots = sorted({other for slot in self.placed for other in self.plan.beside(slot) if other} - set(self.placed))
        common = [s for s in slots if all(s.row < rows and s.col < cols for rows, cols in self.sizes)]
        return common if any(slot in self.planned or self.updated_at(slot) < 0 for slot in common) else slots

    @cached_property
    def anchors(self) -> set[Slot]:
        """The slots of the puzzles' first pieces, which fix how each lies and so are never in doubt."""
        return {s for s, top_id in self.placed.items() if self.firsts.get(s) == top_id and self.plan.borders(s) == 2}

    @cached_property
    def firsts(self) -> dict[Slot, int]:
        """The pieces that were laid on the bare table."""
        laid = (t for t in self.run_state.build_evidence if not t.joins and t.verdict == Verdict.CORRECT)
        return {Slot(*trial.entry[:3]): 4 * trial.piece + trial.entry[3] for trial in laid if trial.entry}

    @cached_property
    def abandoned_starts(self) -> list[int]:
        """The first pieces of the builds before this one, oldest first."""
        earlier = (t for t in self.run_state.evidence if t.number < self.run_state.build.first_trial)
        return [trial.piece for trial in earlier if not trial.joins]

    def facing(self, slot: Slot) -> list[int]:
        """For each direction, the side that a placed piece shows to the slot, or -1."""
        beside = (self.placed.get(other) if other else None for other in self.plan.beside(slot))
        return [-1 if top_id is None else side_of(top_id, way + 2) for way, top_id in enumerate(beside)]

    def behind(self, slot: Slot) -> list[Slot]:
        """The neighbouring slots towards the corner that the puzzle is grown from."""
        down, right = self._growth[slot.puzzle]
        beside = self.plan.beside(slot)
        return [other for other in (beside[1 - down], beside[2 + right]) if other]

    def built_on(self, slot: Slot, reach: int) -> set[Slot]:
        """The filled slots from this one onwards, away from that corner."""
        (down, right), span = self._growth[slot.puzzle], range(reach + 1)
        return {Slot(slot.puzzle, slot.row + r * down, slot.col + c * right) for r in span for c in span} & set(
            self.placed
        )

    def gaps_behind(self, slot: Slot) -> int:
        """How many open slots lie in the rectangle between this one and that corner."""
        return int(self._gaps[slot.puzzle][slot.row, slot.col]) - (slot not in self.placed)

    def lead(self, slot: Slot) -> float:
        """How much further from that corner a slot is than the nearest one of the front, in slots."""
        return self._radius(slot) - self._rear.get(slot.puzzle, 0)

    def _radius(self, slot: Slot) -> float:
        (down, right), (rows, cols) = self._growth[slot.puzzle], self.plan.sizes[slot.puzzle]
        return math.hypot(slot.row if down > 0 else rows - 1 - slot.row, slot.col if right > 0 else cols - 1 - slot.col)

    @cached_property
    def _rear(self) -> dict[int, float]:
        return {slot.puzzle: self._radius(slot) for slot in sorted(self.front, key=self._radius, reverse=True)}

    @cached_property
    def _gaps(self) -> list[Ids]:
        open_slots = [np.ones(size, np.intp) for size in self.plan.sizes]
        for puzzle, row, col in self.placed:
            open_slots[puzzle][row, col] = 0
        grids = zip(open_slots, self._growth, strict=True)
        return [grid[::down, ::right].cumsum(0).cumsum(1)[::down, ::right] for grid, (down, right) in grids]

    @cached_property
    def _growth(self) -> list[tuple[int, int]]:
        puzzles = range(len(self.plan.layouts))
        return [(1, 1)] if self.sizes else [starting_corner(self.plan, self.placed_pieces, n) for n in puzzles]

    def near(self, slots: Iterable[Slot], steps: int) -> set[Slot]:
        found = set(slots)
        for _ in range(steps):
            found |= {other for slot in found for other in self.plan.beside(slot) if other}
        return found

    def is_sure(self, slot: Slot) -> bool:
        return slot in self.planned and self.plan.sure(self.planned[slot] // 4)

    def updated_at(self, slot: Slot) -> int:
        """The value of `RunState.changes` when the slot's probabilities were worked out, or -1."""
        return self.run_state.odds[slot][0] if slot in self.run_state.odds else -1


def side_of(top_id: int, direction: int) -> int:
    return top_id - top_id % 4 + (top_id + direction) % 4
