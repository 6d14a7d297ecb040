"""The simulated table and what lies on it. Positions are true millimetres, x + iy, with y up as seen from above."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from jigcell.config.table import Area
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_points
from jigcell.sim.body import Body
from jigcell.sim.contact import Contacts
from jigcell.sim.physics import Physics, RigErrors
from jigcell.sim.seating import seat

_RUB, _CLING = (0.15, 0.5), (2.5, 10.0)
"""The standard deviations, in millimetres and degrees, by which a pick moves the piece beneath. Assumed."""
_SLIDE_STEP_MM = 2.0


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


@dataclass(frozen=True)
class Landing:
    """How a piece comes to rest if it goes straight down."""

    pose: Pose
    level: int
    proud: float = 0.0
    pushes: dict[Body, Pose] = field(default_factory=dict)
    """The pieces that it moves, with their new poses."""


@dataclass
class Table:
    extent: Area
    z_mm: float
    """As the rig file gives it."""
    physics: Physics
    rig_errors: RigErrors
    bodies: list[Body] = field(default_factory=list)
    """The pieces on the table. A piece on the nozzle is not listed."""
    prints: list[Print] = field(default_factory=list)
    objects: list[ForeignObject] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._contacts = Contacts(self.physics)

    def surface_mm(self, points: Curve | complex) -> NDArray[np.float64]:
        """The height of the tilted and bowed surface."""
        offset = np.asarray(points) - complex(*self.extent.centre_mm)
        u, v = offset.real / self.extent.size_mm[0], offset.imag / self.extent.size_mm[1]
        tilt = self.rig_errors.table_tilt_mm
        bow_mm = self.rig_errors.table_bow_mm * (0.5 - 2 * (u**2 + v**2))
        return np.asarray(self.z_mm + self.physics.table_high_mm + tilt.real * u + tilt.imag * v + bow_mm)

    def top_mm(self, point: complex, level: float) -> float:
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
        self.lay(body, self.landing(body))

    def lay(self, body: Body, landing: Landing) -> None:
        self.push(landing)
        body.place(landing.pose, landing.level, landing.proud)
        self.bodies.append(body)

    def push(self, landing: Landing) -> None:
        """Move the pieces that a landing pushes. They move once, however long the press lasts."""
        while landing.pushes:
            other, pose = landing.pushes.popitem()
            other.place(pose, other.level, other.proud)

    def creep(self, body: Body, rng: np.random.Generator) -> None:
        """Slide and turn the section that a piece has just joined. Each does half of the mean square at the piece."""
        if not self.physics.creep_mm or body.level:
            return
        section = self._contacts.section(body, [each for each in self.bodies if not each.level])
        if len(section) == 1:
            return
        centres = np.array([each.position for each in section])
        pivot = complex(centres.mean())
        lever_mm = max(abs(body.position - pivot), float(centres.std()))
        x_mm, y_mm, arc_mm = rng.normal(0, self.physics.creep_mm * np.sqrt([0.25, 0.25, 0.5])).tolist()
        self.slide(section, complex(x_mm, y_mm), cmath.rect(1, arc_mm / lever_mm), pivot)

    @staticmethod
    def slide(bodies: Sequence[Body], shift_mm: complex, turn: complex, pivot: complex) -> None:
        """Move those pieces as one rigid body."""
        for body in bodies:
            body.position, body.turn = pivot + turn * (body.position - pivot) + shift_mm, turn * body.turn

    def landing(self, body: Body) -> Landing:
        landing = self._tipped(body)
        if self.objects and (top_mm := self.object_top_mm(body.footprint())):
            return Landing(body.pose, max(landing.level, math.ceil(top_mm / self.physics.thickness_mm)))
        return landing

    def _tipped(self, body: Body) -> Landing:
        """A piece whose centroid is not over its support slides off a stack. On a single layer it only leans."""
        start, landing = body.pose, self._landing_among_pieces(body)
        while landing.level > 1:
            footprint = body.footprint().buffer(0)
            under = (other for other in self.near(body.position, body.radius_mm) if other.level == landing.level - 1)
            support = shapely.union_all([other.footprint().buffer(0) for other in under]).intersection(footprint)
            if support.is_empty or support.convex_hull.contains(footprint.centroid):
                break
            away = complex(*footprint.centroid.coords[0]) - complex(*support.centroid.coords[0])
            body.position += _SLIDE_STEP_MM * away / abs(away)
            landing = self._landing_among_pieces(body)
        body.position = start.position
        return landing

    def disturb_beneath(self, body: Body, rng: np.random.Generator) -> None:
        """Move the loose piece that a picked one lay squarely on."""
        if not (self.physics.cling_share and body.level):
            return
        for other in self.near(body.position, 0):
            if other.level == body.level - 1 and abs(other.position - body.position) < other.radius_mm / 3:
                if not other.level and self._contacts.joins(other, other.pose, set(self._flat_near(other)) - {other}):
                    return
                shift_mm, turn_deg = _CLING if rng.random() < self.physics.cling_share else _RUB
                pose = other.pose.moved(complex(*rng.normal(0, shift_mm, 2)), rng.normal(0, turn_deg))
                other.place(pose, other.level)
                self.settle(other)
                return

    def _landing_among_pieces(self, body: Body) -> Landing:
        others = self.near(body.position, body.radius_mm + 1)
        for level in sorted({other.level for other in others}, reverse=True):
            landing = self._beside(body, [other for other in others if other.level == level], level)
            if landing is None:
                return Landing(body.pose, level + 1)
            if level == 0:
                return landing
        return Landing(body.pose, 0)

    def _beside(self, body: Body, others: Sequence[Body], level: int) -> Landing | None:
        """How the piece drops past the others, which all lie at that level, or None if it rides on them."""
        if self.physics.self_centring:
            pose = seat(body, others, self.physics)
            return None if pose is None else Landing(pose, 0, self._proud(body, pose, others))
        if self._contacts.too_far_off(body, others):
            return None
        if level:
            return Landing(body.pose, 0)
        if (poses := self._contacts.press_in(body, self._flat_near)) is None:
            return None
        pose = poses.pop(body)
        return Landing(pose, 0, self._proud(body, pose, others), poses)

    def _proud(self, body: Body, pose: Pose, others: Sequence[Body]) -> float:
        return body.snug.proud if body.snug and self._contacts.joins(body, pose, others) else 0.0

    def _flat_near(self, body: Body) -> list[Body]:
        return [other for other in self.near(body.position, body.radius_mm + 1) if not other.level]
