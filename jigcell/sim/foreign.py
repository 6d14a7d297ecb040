"""Things on the table that are not pieces: a tool, a coin, a hand."""

from dataclasses import dataclass
from functools import cached_property

import shapely

from jigcell.sim.curves import Curve, as_points


@dataclass(frozen=True, eq=False)
class ForeignObject:
    """A rigid, flat-topped thing of one colour. It hides the pieces under it, and the cup cannot lift it."""

    outline: Curve
    """On the table, in millimetres, with positive signed area."""
    top_mm: float
    """The height of its top above the table."""
    grey: float
    """Its grey level under full light. The mat's is 42 and the pieces' is 205."""

    @cached_property
    def footprint(self) -> shapely.Polygon:
        return shapely.Polygon(as_points(self.outline))
