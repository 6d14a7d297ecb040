"""The simulated head: where the motors really put the nozzle, and what the nozzle does to the table."""

import cmath
import math
from enum import StrEnum

import numpy as np
import shapely

from jigcell.config import Rig
from jigcell.drivers.pose import ArmPose
from jigcell.sim.body import Body
from jigcell.sim.curves import as_points
from jigcell.sim.table import Print, Table, footprint

_DROP_MM = 0.5
"""A piece let go from higher than this bounces."""
_BOUNCE_MM = 1.5
_BOUNCE_DEG = 8.0
_CUP_LENGTH_MM = 2.5
"""How much shorter the nozzle is without its cup. Assumed."""


class Suction(StrEnum):
    """The condition of the vacuum system. A fault lasts until a person mends it."""

    GOOD = "good"
    DEAD_PUMP = "dead pump"
    LEAK = "leak"
    """The cup lifts a piece, but loses it somewhere on every carry."""
    LOST_CUP = "lost cup"
    """Nothing seals, and the nozzle is shorter."""


class Head:
    """Implements `Mechanism`."""

    _pose: ArmPose

    def __init__(self, rig: Rig, table: Table, rng: np.random.Generator) -> None:
        self.table = table
        self.held: Body | None = None
        self.mark: Print | None = None
        """A sticker on top of the head, placed relative to the nozzle."""
        self.picks = self.presses = self.collisions = 0
        self.object_presses = 0
        """How often the nozzle, or the piece on it, has come down on a foreign object."""
        self.suction = Suction.GOOD
        self.counting_from_s = 0.0
        self._nozzle = rig.nozzle
        self._rng = rng
        self._vacuum = False
        self._grip = (0j, 1 + 0j)
        self._contact: float | None = None
        self._ceiling: float | None = None
        self._landing = (0j, 1 + 0j, 0)
        space = rig.arm.workspace
        self._centre = complex(*table.extent.centre_mm)
        self._place(ArmPose(space.x_mm[1], space.y_mm[1], space.z_mm[1], 0.0))

    @property
    def pose(self) -> ArmPose:
        return self._pose

    @property
    def touching(self) -> bool:
        return self._is_low(self._pose.z_mm) and self._pose.z_mm <= self.contact_z_mm() + 1e-9

    @property
    def sealed(self) -> bool:
        if not self._can_seal:
            return False
        if self.held or not (self._vacuum and self.touching) or self._under_cup():
            return self.held is not None
        # The mat leaks, but smooth paper closes the cup.
        radius = self._nozzle.cup_diameter_mm / 2
        return any(sheet.margin_mm(self.cup) > radius for sheet in self.table.prints)

    @property
    def _can_seal(self) -> bool:
        return self.suction in (Suction.GOOD, Suction.LEAK)

    @property
    def position(self) -> complex:
        """Where the nozzle's axis of rotation truly is."""
        flaws = self.table.flaws
        offset = complex(*self._driven[:2]) - self._centre
        y_axis = 1j * cmath.rect(flaws.axis_scale[1], math.radians(flaws.squareness_deg))
        return self._centre + flaws.axis_scale[0] * offset.real + y_axis * offset.imag + self._homing + self._jitter

    @property
    def turn(self) -> complex:
        return cmath.rect(1, math.radians(self._driven[2]))

    @property
    def cup(self) -> complex:
        return self.position + self.table.flaws.runout_mm * self.turn

    def home(self, pose: ArmPose) -> None:
        self._place(pose)
        self._carry()

    def move_to(self, pose: ArmPose) -> None:
        if self.held and not self._can_seal:
            self._let_go(self.held)
        was, was_touching = self._pose, self.touching
        if (pose.x_mm, pose.y_mm, pose.turn_deg) != (was.x_mm, was.y_mm, was.turn_deg):
            start = self.cup
            self._drive(pose)
            self.collisions += was_touching or self._sweeps_into_something(start, min(was.z_mm, pose.z_mm))
        self._pose = pose
        if not self.touching:
            return
        limit_mm = self.contact_z_mm() - self._nozzle.spring_travel_mm
        self.collisions += pose.z_mm < limit_mm <= was.z_mm
        self.presses += self.held is not None and not was_touching
        self.object_presses += not was_touching and self._object_top_mm() > 0
        self._suck()

    def contact_z_mm(self) -> float:
        if self._contact is None:
            if self.held:
                self._landing = self.table.landing(self.held)
                level = self._landing[2]
            else:
                level = max((body.level for body in self._under_cup()), default=-1)
            noise = self._rng.normal(0, self.table.physics.height_noise_mm)
            top_mm = self.table.top_mm(self.cup, level)
            if not self.held:  # A held piece's landing already allows for objects.
                top_mm = max(top_mm, self.table.top_mm(self.cup, -1) + self._object_top_mm())
            short_mm = _CUP_LENGTH_MM if self.suction == Suction.LOST_CUP else 0.0
            self._contact = top_mm + noise - self._homing_z - short_mm
        return self._contact

    def set_vacuum(self, on: bool) -> None:
        self._vacuum = on
        if on:
            self._suck()
        elif self.held:
            self._let_go(self.held)

    def _place(self, pose: ArmPose) -> None:
        limit = self.table.flaws.homing_mm
        self._pose = pose
        self._driven = (pose.x_mm, pose.y_mm, pose.turn_deg)
        self._homing = cmath.rect(limit * math.sqrt(self._rng.random()), self._rng.uniform(0, math.tau))
        self._homing_z = self._rng.uniform(-limit, limit)
        self._jitter = 0j

    def _drive(self, pose: ArmPose) -> None:
        """Each axis lags its motor by the slack in its drive."""
        flaws = self.table.flaws
        motors, slack = (pose.x_mm, pose.y_mm, pose.turn_deg), (*flaws.backlash_mm, flaws.backlash_deg)
        x, y, turn = (min(max(a, m - s / 2), m + s / 2) for a, m, s in zip(self._driven, motors, slack, strict=True))
        self._driven = (x, y, turn)
        if (pose.x_mm, pose.y_mm) != (self._pose.x_mm, self._pose.y_mm):
            self._jitter = complex(*self._rng.normal(0, flaws.repeatability_mm / math.sqrt(2), 2))
        self._carry()

    def _carry(self) -> None:
        self._contact = self._ceiling = None
        if self.held:
            self.held.position = self.cup + self.turn * self._grip[0]
            self.held.turn = self.turn * self._grip[1]

    def _is_low(self, z_mm: float) -> bool:
        """False where nothing on the table can reach, which spares the geometry on most moves."""
        if self._ceiling is None:
            highest = max((body.level for body in self.table.near(self.cup, 100)), default=-1)
            self._ceiling = self.table.top_mm(self.cup, highest + 2) + 0.5
            self._ceiling += max((thing.top_mm for thing in self.table.objects), default=0.0)
        return z_mm + self._homing_z < self._ceiling

    def _object_top_mm(self) -> float:
        """The height of the tallest foreign object under the cup or under the piece on it, or 0."""
        if not self.table.objects:
            return 0.0
        cup = shapely.Point(self.cup.real, self.cup.imag).buffer(self._nozzle.cup_diameter_mm / 2)
        return self.table.object_top_mm(footprint(self.held) if self.held else cup)

    def _under_cup(self) -> list[Body]:
        radius = self._nozzle.cup_diameter_mm / 2
        return [body for body in self.table.near(self.cup, radius) if body.margin_mm(self.cup) > -radius]

    def _suck(self) -> None:
        if self.held or not self._vacuum or not self._can_seal or not self.touching:
            return
        body = max(self._under_cup(), key=lambda body: (body.level, body.margin_mm(self.cup)), default=None)
        if body is None or body.margin_mm(self.cup) < self._nozzle.cup_diameter_mm / 2 or self._pinned(body):
            return
        self.table.bodies.remove(body)
        self.held = body
        self.picks += 1
        self._grip = ((body.position - self.cup) / self.turn, body.turn / self.turn)
        self._landing = (body.position, body.turn, body.level)

    def _pinned(self, body: Body) -> bool:
        if self.table.objects:
            its_top_mm = (body.level + 1) * self.table.physics.thickness_mm
            if self.table.object_top_mm(footprint(body)) > its_top_mm:
                return True
        above = (other for other in self.table.near(body.position, body.radius_mm) if other.level > body.level)
        return any(footprint(other).intersects(footprint(body)) for other in above)

    def _let_go(self, body: Body) -> None:
        if self._pose.z_mm > self.contact_z_mm() + _DROP_MM:
            body.position += complex(*self._rng.normal(0, _BOUNCE_MM, 2))
            body.turn *= cmath.rect(1, math.radians(self._rng.normal(0, _BOUNCE_DEG)))
            self._landing = self.table.landing(body)
            self._contact = None
        body.position, body.turn, body.level = self._landing
        self.table.bodies.append(body)
        self.held = None

    def _sweeps_into_something(self, start: complex, z_mm: float) -> bool:
        underside_mm = z_mm + self._homing_z - (self.table.physics.thickness_mm if self.held else 0)
        surface_mm = self.table.surface_mm(np.linspace(start, self.cup, 5, dtype=np.complex128)).max()
        if underside_mm < surface_mm:
            return True
        high = (underside_mm - surface_mm) / self.table.physics.thickness_mm - 1
        tall = [body for body in self.table.bodies if body.level > high]
        reach_mm = self.held.radius_mm + abs(self._grip[0]) if self.held else self._nozzle.cup_diameter_mm / 2
        path = shapely.LineString(as_points(np.array([start, self.cup])))
        if self.table.objects and self.table.object_top_mm(path.buffer(reach_mm)) > underside_mm - surface_mm:
            return True
        return any(footprint(body).distance(path) < reach_mm for body in tall)
