"""The simulated head: the nozzle's true position for given motor positions, and what the nozzle does to pieces."""

import cmath
import math
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from typing import Protocol

import numpy as np
import shapely

from jigcell.config import Rig
from jigcell.drivers.interfaces import ArmPose, move_time_s
from jigcell.geometry import Pose, rotation
from jigcell.geometry.curves import as_points
from jigcell.sim.body import Body
from jigcell.sim.physics import random_in_disc
from jigcell.sim.table import Landing, Print, Table

# All assumed.
_MAX_GENTLE_DROP_MM = 0.5  # A piece released from higher than this bounces.
_BOUNCE_MM, _BOUNCE_DEG = 1.5, 8.0  # The standard deviations of a bounce.
_CUP_LENGTH_MM = 2.5  # How much shorter the nozzle is without its cup.
_MAX_WIGGLE_MM, _MAX_WIGGLE_DEG = 1.0, 3.0  # The cup flexes this far on a piece. Further, it is a collision.
_SEATING_WIGGLE_MM, _WIGGLE_LOAD = 0.3, 0.1  # This path, with this share of the spring's travel, seats a snug piece.


class Timer(Protocol):
    now_s: float


class Suction(StrEnum):
    """The condition of the vacuum system. A fault lasts until a person repairs it."""

    GOOD = "good"
    DEAD_PUMP = "dead pump"
    LEAK = "leak"
    """The cup lifts a piece, but loses it somewhere on every carry."""
    LOST_CUP = "lost cup"
    """Nothing seals, and the nozzle is shorter."""


class Head:
    """Implements `Mechanism`, with the rig's hidden errors. It counts picks, presses and collisions."""

    pose: ArmPose

    def __init__(self, rig: Rig, table: Table, rng: np.random.Generator) -> None:
        self.table = table
        self.held: Body | None = None
        self.mark: Print | None = None
        """A sticker on top of the head, placed relative to the nozzle."""
        self.picks = self.presses = self.collisions = 0
        self.object_presses = 0
        """How often the nozzle, or the piece on it, has come down on a foreign object."""
        self.suction = Suction.GOOD
        self.pushed_in = False
        """Whether a person is pushing the nozzle in, which closes its switch."""
        self.counting_from_s = 0.0
        self.covered: tuple[float, float, float, float] | None = None
        """The left, bottom, right and top of all that the nozzle has been moved to."""
        self.on_release: Callable[[], None] | None = None
        self.timer: Timer | None = None
        """Gives the time of each event. Without one, the vacuum acts at once."""
        self.vacuum_s = table.physics.vacuum_s
        self._nozzle, self._arm = rig.nozzle, rig.arm
        self._rng = rng
        self._vacuum = self._letting_go = False
        self._vacuum_acts_s = 0.0
        self._touched = Pose(0j)  # The cup's pose when it came down.
        self._wiggled_mm = 0.0
        self._grip = Pose(0j)  # The held piece's pose relative to the cup.
        self._landing = Landing(Pose(0j), 0)  # Of the held piece.
        self._false_height_mm = 0.0  # By how much a fault has moved the contact. The spring feels the true one.
        self._contact: float | None = None  # This height and the next are cached until the nozzle moves sideways.
        self._ceiling: float | None = None
        space = rig.arm.workspace
        self._centre = complex(*table.extent.centre_mm)
        self._rehome(ArmPose(space.x_mm[1], space.y_mm[1], space.z_mm[1], 0.0))

    @property
    def touching(self) -> bool:
        return self.pushed_in or (self._is_low(self.pose.z_mm) and self.pose.z_mm <= self.contact_z_mm() + 1e-9)

    @property
    def sealed(self) -> bool:
        self._catch_up(self._now_s)
        if not self._can_seal or self._now_s < self._vacuum_acts_s:
            return False
        if self.held or not (self._vacuum and self.touching) or self._under_cup():
            return self.held is not None
        # The mat leaks, but smooth paper closes the cup.
        radius = self._nozzle.cup_diameter_mm / 2
        return any(sheet.margin_mm(self.cup) > radius for sheet in self.table.prints)

    @property
    def _now_s(self) -> float:
        return self.timer.now_s if self.timer and self.vacuum_s else math.inf

    @property
    def _can_seal(self) -> bool:
        return self.suction in (Suction.GOOD, Suction.LEAK)

    @property
    def position(self) -> complex:
        """Where the nozzle's axis of rotation truly is."""
        rig_errors = self.table.rig_errors
        offset = complex(*self._axes[:2]) - self._centre
        y_axis = 1j * cmath.rect(rig_errors.axis_scale[1], math.radians(rig_errors.squareness_deg))
        return (
            self._centre + rig_errors.axis_scale[0] * offset.real + y_axis * offset.imag + self._homing + self._jitter
        )

    @property
    def turn(self) -> complex:
        return rotation(self._axes[2])

    @property
    def cup(self) -> complex:
        return self.position + self.table.rig_errors.runout_mm * self.turn

    def home(self, pose: ArmPose) -> None:
        self._rehome(pose)
        self._carry()

    def move_to(self, pose: ArmPose) -> None:
        if self.held and not self._can_seal:
            self._release(self.held)
        # A move is reported when it ends, but a lift has left the piece behind as soon as it begins.
        lift_s = move_time_s(abs(pose.z_mm - self.pose.z_mm), self._arm.z_speed_mm_s, self._arm.acceleration_mm_s2)
        self._catch_up(self._now_s - lift_s)
        was, was_touching = self.pose, self.touching
        if (pose.x_mm, pose.y_mm, pose.turn_deg) != (was.x_mm, was.y_mm, was.turn_deg):
            self._move_sideways(pose, was_touching)
        self.pose = pose
        if not self.touching:
            if self.held and self._letting_go:
                self._release(self.held)
            return
        limit_mm = self.contact_z_mm() - self._false_height_mm - self._nozzle.spring_travel_mm
        self.collisions += pose.z_mm < limit_mm <= was.z_mm
        if not was_touching:
            self.presses += self.held is not None
            self.object_presses += self._object_top_mm() > 0
            self._touched, self._wiggled_mm = Pose(self.cup, self.turn), 0.0
        if self.held:
            self.table.push(self._landing)
        self._press_home()
        self._catch_up(self._now_s)

    def contact_z_mm(self) -> float:
        if self._contact is None:
            self._false_height_mm = 0.0
            if self.held:
                self._landing = self.table.landing(self.held)
                level = self._landing.level + self._landing.proud
            else:
                level = max((body.level + body.proud for body in self._under_cup()), default=-1)
            noise = self._rng.normal(0, self.table.physics.height_noise_mm)
            top_mm = self.table.top_mm(self.cup, level)
            if not self.held:  # A held piece's landing already allows for objects.
                top_mm = max(top_mm, self.table.top_mm(self.cup, -1) + self._object_top_mm())
            short_mm = _CUP_LENGTH_MM if self.suction == Suction.LOST_CUP else 0.0
            self._contact = top_mm + noise - self._homing_z - short_mm
        return self._contact

    def set_vacuum(self, on: bool) -> None:
        self._catch_up(self._now_s)
        if on != self._vacuum and self._now_s < math.inf:
            self._vacuum_acts_s = self._now_s + self.vacuum_s
        self._vacuum, self._letting_go = on, not on and self.held is not None
        if self.held and not on and not self.touching:
            self._release(self.held)
        self._catch_up(self._now_s)

    def _catch_up(self, time_s: float) -> None:
        """Pick or let go, if the vacuum has had time to act by then."""
        if time_s >= self._vacuum_acts_s:
            if self.held and self._letting_go:
                self._release(self.held)
            self._try_pick()

    def _move_sideways(self, pose: ArmPose, touching: bool) -> None:
        start, contact, landing = self.cup, self._contact, self._landing
        on_piece = touching and not self.table.physics.self_centring and bool(self.held or self._under_cup())
        self._drive(pose)
        flexed_mm, twisted_deg = self._touched.distance_to(Pose(self.cup, self.turn))
        if not (on_piece and flexed_mm <= _MAX_WIGGLE_MM and twisted_deg <= _MAX_WIGGLE_DEG):
            self.collisions += touching or self._sweeps_into_something(start, min(self.pose.z_mm, pose.z_mm))
        elif not (self.held and landing.level):  # A seated piece stays, and the cup flexes. One that rides slides.
            self._contact = contact
            if self._load >= _WIGGLE_LOAD:
                self._wiggled_mm += abs(self.cup - start)

    @property
    def _load(self) -> float:
        """The share of the spring's travel that is used."""
        return (self.contact_z_mm() - self.pose.z_mm) / self._nozzle.spring_travel_mm

    def _press_home(self) -> None:
        """Seat a snug piece under the cup, if it is pressed hard enough or has been wiggled."""
        if not self.table.physics.snug_share:
            return
        body = self.held or max(self._under_cup(), key=lambda body: body.level + body.proud, default=None)
        proud = self._landing.proud if self.held else body.proud if body else 0.0
        if body and body.snug and proud and (self._load >= body.snug.load or self._wiggled_mm >= _SEATING_WIGGLE_MM):
            self._contact = self.contact_z_mm() - proud * self.table.physics.thickness_mm
            self._landing, body.proud = replace(self._landing, proud=0.0), 0.0

    def _rehome(self, pose: ArmPose) -> None:
        limit = self.table.rig_errors.homing_mm
        self.pose = pose
        self._axes = (pose.x_mm, pose.y_mm, pose.turn_deg)
        self._homing = random_in_disc(self._rng, limit)
        self._homing_z = self._rng.uniform(-limit, limit)
        self._jitter = 0j

    def _drive(self, pose: ArmPose) -> None:
        """Move the axes, each lagging its motor by up to half its backlash."""
        rig_errors = self.table.rig_errors
        motors, backlash = (pose.x_mm, pose.y_mm, pose.turn_deg), (*rig_errors.backlash_mm, rig_errors.backlash_deg)
        x, y, turn = (min(max(a, m - s / 2), m + s / 2) for a, m, s in zip(self._axes, motors, backlash, strict=True))
        self._axes = (x, y, turn)
        left, bottom, right, top = self.covered or (x, y, x, y)
        self.covered = min(left, x), min(bottom, y), max(right, x), max(top, y)
        if (pose.x_mm, pose.y_mm) != (self.pose.x_mm, self.pose.y_mm):
            self._jitter = complex(*self._rng.normal(0, rig_errors.repeatability_mm / math.sqrt(2), 2))
        self._carry()

    def _carry(self) -> None:
        self._contact = self._ceiling = None
        if self.held:
            self.held.position = self.cup + self.turn * self._grip.position
            self.held.turn = self.turn * self._grip.turn

    def _is_low(self, z_mm: float) -> bool:
        """Whether the nozzle may be low enough to touch something. This spares the exact test on most moves."""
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
        return self.table.object_top_mm(self.held.footprint() if self.held else cup)

    def _under_cup(self) -> list[Body]:
        radius = self._nozzle.cup_diameter_mm / 2
        return [body for body in self.table.near(self.cup, radius) if body.margin_mm(self.cup) > -radius]

    def _try_pick(self) -> None:
        if self.held or not self._vacuum or not self._can_seal or not self.touching:
            return
        body = max(self._under_cup(), key=lambda body: (body.level, body.margin_mm(self.cup)), default=None)
        if body is None or body.margin_mm(self.cup) < self._nozzle.cup_diameter_mm / 2 or self._pinned(body):
            return
        self.table.bodies.remove(body)
        self.table.disturb_beneath(body, self._rng)
        self.held = body
        self.picks += 1
        self._grip = Pose((body.position - self.cup) / self.turn, body.turn / self.turn)
        self._landing = Landing(body.pose, body.level, body.proud)

    def _pinned(self, body: Body) -> bool:
        """Whether a foreign object or another piece lies on this one."""
        top_mm = (body.level + 1) * self.table.physics.thickness_mm
        if self.table.objects and self.table.object_top_mm(body.footprint()) > top_mm:
            return True
        above = (other for other in self.table.near(body.position, body.radius_mm) if other.level > body.level)
        return any(other.footprint().intersects(body.footprint()) for other in above)

    def _release(self, body: Body) -> None:
        if self.pose.z_mm > self.contact_z_mm() + _MAX_GENTLE_DROP_MM:
            body.position += complex(*self._rng.normal(0, _BOUNCE_MM, 2))
            body.turn *= rotation(self._rng.normal(0, _BOUNCE_DEG))
            self._landing = self.table.landing(body)
            self._contact = None
        self.table.lay(body, self._landing)
        self.table.creep(body, self._rng)
        self.held, self._letting_go = None, False
        if self.on_release:
            self.on_release()

    def _sweeps_into_something(self, start: complex, z_mm: float) -> bool:
        underside_mm = z_mm + self._homing_z - (self.table.physics.thickness_mm if self.held else 0)
        surface_mm = self.table.surface_mm(np.linspace(start, self.cup, 5, dtype=np.complex128)).max()
        if underside_mm < surface_mm:
            return True
        clear_level = (underside_mm - surface_mm) / self.table.physics.thickness_mm - 1
        tall = [body for body in self.table.bodies if body.level > clear_level]
        reach_mm = self.held.radius_mm + abs(self._grip.position) if self.held else self._nozzle.cup_diameter_mm / 2
        path = shapely.LineString(as_points(np.array([start, self.cup])))
        if self.table.objects and self.table.object_top_mm(path.buffer(reach_mm)) > underside_mm - surface_mm:
            return True
        return any(body.footprint().distance(path) < reach_mm for body in tall)
