"""The rig file's `table`, `pieces` and `cell` sections."""

from typing import Annotated, Self

from pydantic import Field

from jigcell.config.section import Positive, Section, Span

FIDUCIAL_PAPER_MM = 15.0
"""From a fiducial's middle to the edge of its paper."""
MAX_SUPPLY_AREAS = 8
LARGEST_OVER_PITCH = 1.9
"""`pieces.largest_mm` over the square root of a piece's area, for an ordinary puzzle. Assumed."""


class Area(Section):
    """A rectangle on the table, in the arm's coordinates."""

    x_mm: Span
    y_mm: Span

    @classmethod
    def around(cls, point: tuple[float, float], half_mm: float) -> Self:
        """The square with that middle."""
        return cls(x_mm=(point[0] - half_mm, point[0] + half_mm), y_mm=(point[1] - half_mm, point[1] + half_mm))

    def outside_mm(self, point: complex) -> float:
        """How far the point lies beyond the edges, in x or in y, whichever is more. Negative inside."""
        (left, right), (bottom, top) = self.x_mm, self.y_mm
        return max(left - point.real, point.real - right, bottom - point.imag, point.imag - top)

    def overlaps(self, other: "Area") -> bool:
        return all(max(a[0], b[0]) < min(a[1], b[1]) for a, b in ((self.x_mm, other.x_mm), (self.y_mm, other.y_mm)))

    @property
    def size_mm(self) -> tuple[float, float]:
        return self.x_mm[1] - self.x_mm[0], self.y_mm[1] - self.y_mm[0]

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, bottom, right and top."""
        return self.x_mm[0], self.y_mm[0], self.x_mm[1], self.y_mm[1]

    @property
    def centre_mm(self) -> tuple[float, float]:
        return sum(self.x_mm) / 2, sum(self.y_mm) / 2


class TableSettings(Section):
    z_mm: float
    """The arm's z with the empty cup just touching the table."""
    supply: Annotated[tuple[Area, ...], Field(min_length=1, max_length=MAX_SUPPLY_AREAS)]
    assembly: Area
    fiducials_mm: tuple[tuple[float, float], ...] = ()
    """Roughly where the printed fiducials are stuck down."""


class PieceSettings(Section):
    thickness_mm: Positive = 2.0
    largest_mm: Positive = 60.0
    """The longest distance across any piece, tabs included."""


class CellSettings(Section):
    capture_mm: Annotated[float, Field(ge=0.05, le=1)] = 0.3
    """The largest placing error from which a pressed piece slides into its seat. It spaces the search's rings."""
    capture_deg: Annotated[float, Field(ge=0.1, le=5)] = 1.0
    search_rings: Annotated[int, Field(ge=0, le=5)] = 2
    retries: Annotated[int, Field(ge=0, le=10)] = 2
    """How often an undecidable placement is tried again."""
