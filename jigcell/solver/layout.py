"""Where pieces go. Directions count quarter turns clockwise: 0 is up, 1 right, 2 down and 3 left."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Slot(NamedTuple):
    puzzle: int
    row: int
    col: int


@dataclass(frozen=True)
class Placement:
    piece: int
    row: int
    col: int
    top: int
    """Which of the piece's sides, 0 to 3, faces up."""

    def side(self, direction: int) -> int:
        """The id of the side that faces this way."""
        return 4 * self.piece + (self.top + direction) % 4


@dataclass(frozen=True)
class Layout:
    rows: int
    cols: int
    placements: tuple[Placement, ...]
    """Row by row. A slot without a placement is a hole."""

    def turned(self) -> "Layout":
        """A quarter turn clockwise."""
        placements = (Placement(p.piece, p.col, self.rows - 1 - p.row, (p.top - 1) % 4) for p in self.placements)
        return Layout(self.cols, self.rows, tuple(sorted(placements, key=lambda p: (p.row, p.col))))


class Frame(Layout):
    """The border pieces of one puzzle. Its placements run clockwise from row 0, col 0."""


def joins_of(placements: Iterable[Placement]) -> list[tuple[int, int]]:
    """The pairs of sides that meet among placements of one puzzle, the lower id first."""
    at = {(p.row, p.col): p for p in placements}
    joins = []
    for (row, col), placement in at.items():
        for direction, other in ((1, at.get((row, col + 1))), (2, at.get((row + 1, col)))):
            if other is not None:
                a, b = placement.side(direction), other.side(direction + 2)
                joins.append((min(a, b), max(a, b)))
    return joins
