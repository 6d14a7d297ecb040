"""The simulated table and what lies on it. Positions are true millimetres, x + iy, with y up as seen from above."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from jigcell.config.table import Area
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_points
from jigcell.sim.body import Body
from jigcell.sim.physics import Physics, RigErrors
from jigcell.sim.seating import seat


@dataclass(frozen=True, eq=False)
class Print:
    """A printed sheet or sticker, too thin to matter to the nozzle."""

    image: NDArray[np.uint8]
    """Grey, with 255 for bare paper."""
    px_per_mm: float
    position: complex
    """The position of its centre."""
    turn: complex = 1 + 0j

    def margin_mm(self, point: complex) -> float:
        """How far inside its edge a point is; negative outside."""
        local, (rows, cols) = (point - self.position) / self.turn, self.image.shape
        return float(min(cols / self.px_per_mm / 2 - abs(local.real), rows / self.px_per_mm / 2 - abs(local.imag)))


@dataclass(frozen=True, eq=False)
class ForeignObject:
    """A tool, a coin or a hand: rigid, flat-topped and of one colour. It hides pieces, and the cup cannot lift it."""

    outline: Curve
    """On the table, in millimetres, with positive signed area."""
    top_mm: float
    """The height of its top above the table."""
    grey: float
    """Its grey level under full light. The mat's is 42 and the pieces' is 205."""

    @cached_property
    def footprint(self) -> shapely.Polygon:
        return shapely.Polygon(as_points(self.outline))


@dataclass
class Table:
    extent: Area
    z_mm: float
    physics: Physics
    rig_errors: RigErrors
    bodies: list[Body] = field(default_factory=list)
    """The pieces on the table. A piece on the nozzle is not listed."""
    prints: list[Print] = field(default_factory=list)
    objects: list[ForeignObject] = field(default_factory=list)

    def surface_mm(self, points: Curve | complex) -> NDArray[np.float64]:
        """The height of the tilted and bowed surface."""
        offset = np.asarray(points) - complex(*self.extent.centre_mm)
        u, v = offset.real / self.extent.size_mm[0], offset.imag / self.extent.size_mm[1]
        tilt = self.rig_errors.table_tilt_mm
        return np.asarray(
            self.z_mm + tilt.real * u + tilt.imag * v + self.rig_errors.table_bow_mm * (0.5 - 2 * (u**2 + v**2))
        )

    def top_mm(self, point: complex, level: int) -> float:
        """The height of the top of a piece at that level; level -1 is the table itself."""
        return float(self.surface_mm(point)) + (level + 1) * self.physics.thickness_mm

    def near(self, point: complex, within_mm: float) -> list[Body]:
        """The pieces whose bounding circles come within that distance of a point."""
        return [body for body in self.bodies if abs(body.position - point) < body.radius_mm + within_mm]

    def object_top_mm(self, region: shapely.Geometry) -> float:
        """The height above the table of the tallest foreign object that reaches into the region, or 0."""
        return max((thing.top_mm for thing in self.objects if thing.footprint.intersects(region)), default=0.0)

    def remove_objects(self) -> None:
        """Take every foreign object away. A piece that lay on one falls straight down."""
        self.objects.clear()
        for body in sorted((body for body in self.bodies if body.level), key=lambda body: body.level):
            self.settle(body)

    def settle(self, body: Body) -> None:
        """Let a piece on the table come to rest again, after it or something under it has moved."""
        self.bodies.remove(body)
        body.place(*self.landing(body))
        self.bodies.append(body)

    def landing(self, body: Body) -> tuple[Pose, int]:
        """The pose and level at which a piece comes to rest if it goes straight down."""
        pose, level = self._landing_among_pieces(body)
        if self.objects and (top_mm := self.object_top_mm(body.footprint())):
            return body.pose, max(level, math.ceil(top_mm / self.physics.thickness_mm))
        return pose, level

    def _landing_among_pieces(self, body: Body) -> tuple[Pose, int]:
        others = self.near(body.position, body.radius_mm + 1)
        for level in sorted({other.level for other in others}, reverse=True):
            pose = seat(body, [other for other in others if other.level == level], self.physics)
            if pose is None:
                return body.pose, level + 1
            if level == 0:
                return pose, 0
        return body.pose, 0
