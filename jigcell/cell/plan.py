"""The proposal that the cell is working to: which piece goes where, and where on the table each puzzle is built."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from jigcell.events import Join, PlanRevised
from jigcell.geometry import Pose
from jigcell.solver import SURE, Layout, Place, Placement

STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))
"""The change in row and column for each direction."""


@dataclass(frozen=True)
class Plan:
    layouts: tuple[Layout, ...] = ()
    sites: tuple[Pose, ...] = ()
    """Where the middle of each layout lies, and how its rows run."""
    confidence: dict[int, float] = field(default_factory=dict)
    cost: float = 0.0
    absent: frozenset[int] = frozenset()
    """The pieces that it was made without."""

    @cached_property
    def at(self) -> dict[Place, Placement]:
        return {Place(n, p.row, p.col): p for n, layout in enumerate(self.layouts) for p in layout.placements}

    @cached_property
    def place_of(self) -> dict[int, Place]:
        return {placement.piece: place for place, placement in self.at.items()}

    @cached_property
    def beside(self) -> dict[int, tuple[Join, ...]]:
        """For each piece, the joins that it is to make."""
        return {
            placement.piece: tuple(
                (placement.side(way), other.side(way + 2))
                for way, (down, right) in enumerate(STEPS)
                if (other := self.at.get(Place(puzzle, row + down, col + right)))
            )
            for (puzzle, row, col), placement in self.at.items()
        }

    @cached_property
    def frame(self) -> frozenset[int]:
        return frozenset(placement.piece for place, placement in self.at.items() if self.borders(place))

    @cached_property
    def holes(self) -> list[Place]:
        places = (
            Place(n, row, col)
            for n, layout in enumerate(self.layouts)
            for row in range(layout.rows)
            for col in range(layout.cols)
        )
        return [place for place in places if place not in self.at]

    def borders(self, place: Place) -> int:
        """How many of a place's sides are on the puzzle's border."""
        layout = self.layouts[place.puzzle]
        return (place.row in (0, layout.rows - 1)) + (place.col in (0, layout.cols - 1))

    def sure(self, piece: int) -> bool:
        return self.confidence[piece] >= SURE

    def around(self, place: Place, reach: int) -> list[Placement]:
        span = range(-reach, reach + 1)
        near = (Place(place.puzzle, place.row + down, place.col + right) for down in span for right in span)
        return [self.at[other] for other in near if other in self.at]

    def entry(self, piece: int) -> tuple[int, int, int, int] | None:
        """A piece's puzzle, row, column and top side."""
        place = self.place_of.get(piece)
        return None if place is None else (*place, self.at[place].top)

    def changes_from(self, old: "Plan", withdrawn: Sequence[Join], lift: Iterable[int]) -> PlanRevised:
        """The event that makes this plan out of the old one."""
        changed = [
            (piece, place.puzzle, place.row, place.col, self.at[place].top, self.confidence[piece])
            for piece, place in sorted(self.place_of.items())
            if (self.entry(piece), self.confidence[piece]) != (old.entry(piece), old.confidence.get(piece))
        ]
        return PlanRevised(
            puzzles=[(layout.rows, layout.cols) for layout in self.layouts],
            sites=self.sites,
            changed=changed,
            dropped=sorted(old.place_of.keys() - self.place_of.keys()),
            cost=self.cost,
            absent=sorted(self.absent),
            withdrawn=list(withdrawn),
            lift=sorted(lift),
        )

    def with_changes(self, revision: PlanRevised) -> "Plan":
        entries = {p.piece: (*place, p.top, self.confidence[p.piece]) for place, p in self.at.items()}
        entries |= {change[0]: change[1:] for change in revision.changed}
        for piece in revision.dropped:
            del entries[piece]
        placements: list[list[Placement]] = [[] for _ in revision.puzzles]
        for piece, (puzzle, row, col, top, _) in sorted(entries.items(), key=lambda item: item[1]):
            placements[puzzle].append(Placement(piece, row, col, top))
        return Plan(
            tuple(
                Layout(rows, cols, tuple(own)) for (rows, cols), own in zip(revision.puzzles, placements, strict=True)
            ),
            revision.sites,
            {piece: entry[4] for piece, entry in entries.items()},
            revision.cost,
            frozenset(revision.absent),
        )
