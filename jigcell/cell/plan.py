"""The plan that the cell is building: which piece goes in which slot, and where on the table each puzzle is built."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from jigcell.events import Join, PlanRevised
from jigcell.geometry import Pose
from jigcell.solver import Layout, Placement, Slot
from jigcell.solver.confidence import SURE
from jigcell.solver.weak import connected_components

_STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""The change in row and column for each direction."""


@dataclass(frozen=True)
class Plan:
    layouts: tuple[Layout, ...] = ()
    sites: tuple[Pose, ...] = ()
    """The pose on the table of each layout's centre."""
    confidence: dict[int, float] = field(default_factory=dict)
    cost: float = 0.0
    absent: frozenset[int] = frozenset()
    """The pieces that the plan was made without."""

    @property
    def sizes(self) -> list[tuple[int, int]]:
        """Each puzzle's rows and columns."""
        return [(layout.rows, layout.cols) for layout in self.layouts]

    @property
    def slot_count(self) -> int:
        return sum(rows * cols for rows, cols in self.sizes)

    @cached_property
    def at(self) -> dict[Slot, Placement]:
        return {Slot(n, p.row, p.col): p for n, layout in enumerate(self.layouts) for p in layout.placements}

    @cached_property
    def slot_of(self) -> dict[int, Slot]:
        return {placement.piece: slot for slot, placement in self.at.items()}

    @cached_property
    def joins_of(self) -> dict[int, tuple[Join, ...]]:
        """For each piece, the joins that it is to make."""
        return {
            placement.piece: tuple(
                (placement.side(direction), other.side(direction + 2))
                for direction, (down, right) in enumerate(_STEPS)
                if (other := self.at.get(Slot(puzzle, row + down, col + right)))
            )
            for (puzzle, row, col), placement in self.at.items()
        }

    @cached_property
    def frame(self) -> frozenset[int]:
        return frozenset(placement.piece for slot, placement in self.at.items() if self.borders(slot))

    @cached_property
    def holes(self) -> list[Slot]:
        grids = (product([n], range(layout.rows), range(layout.cols)) for n, layout in enumerate(self.layouts))
        return [slot for grid in grids for slot in map(Slot._make, grid) if slot not in self.at]

    def borders(self, slot: Slot) -> int:
        """How many of a slot's sides are on the puzzle's border."""
        layout = self.layouts[slot.puzzle]
        return (slot.row in (0, layout.rows - 1)) + (slot.col in (0, layout.cols - 1))

    def beside(self, slot: Slot) -> list[Slot | None]:
        """The next slot in each direction, or None beyond the border."""
        (puzzle, row, col), layout = slot, self.layouts[slot.puzzle]
        places = ((row + down, col + right) for down, right in _STEPS)
        return [Slot(puzzle, r, c) if 0 <= r < layout.rows and 0 <= c < layout.cols else None for r, c in places]

    def sure(self, piece: int) -> bool:
        return self.confidence[piece] >= SURE

    def around(self, slot: Slot, reach: int) -> list[Placement]:
        """The placements within that many rows and columns of a slot."""
        span = range(-reach, reach + 1)
        near = (Slot(slot.puzzle, slot.row + down, slot.col + right) for down in span for right in span)
        return [self.at[other] for other in near if other in self.at]

    def entry(self, piece: int) -> tuple[int, int, int, int] | None:
        """A piece's puzzle, row, column and top side."""
        slot = self.slot_of.get(piece)
        return None if slot is None else (*slot, self.at[slot].top)

    def disconnected(self, kept: set[int]) -> set[int]:
        """Those of these pieces that are outside the largest connected component of their puzzle."""
        links = ((a // 4, b // 4) for piece in kept for a, b in self.joins_of[piece] if b // 4 in kept)
        largest: dict[int, set[int]] = {}
        # The sort is stable, so a tie goes to the component with the lowest piece.
        for component in sorted(connected_components(kept, links), key=len, reverse=True):
            largest.setdefault(self.slot_of[min(component)].puzzle, component)
        return kept.difference(*largest.values())

    def changes_from(self, old: "Plan", withdrawn: Sequence[Join], lift: Iterable[int]) -> PlanRevised:
        """The event that makes this plan out of the old one."""
        changed = [
            (piece, slot.puzzle, slot.row, slot.col, self.at[slot].top, self.confidence[piece])
            for piece, slot in sorted(self.slot_of.items())
            if (self.entry(piece), self.confidence[piece]) != (old.entry(piece), old.confidence.get(piece))
        ]
        return PlanRevised(
            puzzles=self.sizes,
            sites=self.sites,
            changed=changed,
            dropped=sorted(old.slot_of.keys() - self.slot_of.keys()),
            cost=self.cost,
            absent=sorted(self.absent),
            withdrawn=list(withdrawn),
            lift=sorted(lift),
        )

    def with_changes(self, revision: PlanRevised) -> "Plan":
        entries = {p.piece: (*slot, p.top, self.confidence[p.piece]) for slot, p in self.at.items()}
        entries |= {change[0]: change[1:] for change in revision.changed}
        for piece in revision.dropped:
            del entries[piece]
        placements: list[list[Placement]] = [[] for _ in revision.puzzles]
        for piece, (puzzle, row, col, top, _) in sorted(entries.items(), key=lambda item: item[1]):
            placements[puzzle].append(Placement(piece, row, col, top))
        layouts = tuple(Layout(*size, tuple(own)) for size, own in zip(revision.puzzles, placements, strict=True))
        confidence = {piece: entry[4] for piece, entry in entries.items()}
        return Plan(layouts, revision.sites, confidence, revision.cost, frozenset(revision.absent))
