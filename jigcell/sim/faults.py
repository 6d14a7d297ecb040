"""Faults that strike a pick-and-place: in the head, on the wire and in the camera."""

import cmath
import math
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from jigcell.config import Rig
from jigcell.drivers import ArmPose, Camera
from jigcell.sim.body import Body
from jigcell.sim.firmware import EmulatedPort
from jigcell.sim.head import Head, Suction
from jigcell.sim.table import Table, footprint


class Fault(StrEnum):
    MISSED_PICK = "missed pick"
    SLIP = "slip"
    DROP = "drop"
    STUCK = "stuck"
    DRAGGED = "neighbour dragged"
    KNOCKED = "neighbour knocked"
    FALSE_HEIGHT = "false height"
    LOST_STEPS = "lost steps"
    STALE_FRAME = "stale frame"
    BLACK_FRAME = "black frame"
    CORRUPT_REPLY = "corrupt reply"
    MISSING_REPLY = "missing reply"
    REBOOT = "reboot"


# The range of each shift in millimetres, and the most turn in degrees.
_SLIP, _DRAG, _KNOCK, _STEPS = ((0.5, 2.0), 5.0), ((1.0, 5.0), 10.0), ((0.5, 2.0), 4.0), ((0.5, 3.0), 0.0)
_WIRE_DELAY = 16
"""A fault on the wire strikes one of the next so many messages."""


class FaultyHead(Head):
    """Once it has a `rate`, each pick may draw one fault, which strikes at its first chance."""

    def __init__(self, rig: Rig, table: Table, rng: np.random.Generator) -> None:
        self.rate = 0.0
        self.kinds: Sequence[Fault] = tuple(Fault)
        self.luck = np.random.default_rng(0)
        self.injected: Counter[str] = Counter()
        self.due: list[Fault] = []
        self._carried = self._stuck = self._leaking = False
        self._pressed: Body | None = None
        super().__init__(rig, table, rng)

    def strikes(self, fault: Fault) -> bool:
        """Whether that fault is due. If so it counts as having struck."""
        if fault not in self.due:
            return False
        self.due.remove(fault)
        self.injected[fault] += 1
        return True

    def set_vacuum(self, on: bool) -> None:
        if on and not self._vacuum and self.touching and not self.held:
            if self.rate and self.luck.random() < self.rate:
                self.due.append(self.kinds[int(self.luck.integers(len(self.kinds)))])
            self._carried, self._leaking = False, self.strikes(Fault.MISSED_PICK)
        if not on and self.held and (self._stuck or (self.touching and self.strikes(Fault.STUCK))):
            self._vacuum, self._stuck = False, True
            return
        super().set_vacuum(on)

    def move_to(self, pose: ArmPose) -> None:
        was, was_touching = self.pose, self.touching
        if self.held and math.dist((pose.x_mm, pose.y_mm), (was.x_mm, was.y_mm)) > 10:
            self._on_the_way(self.held, pose)
        if self.held and self._carried and pose.z_mm < was.z_mm and not was_touching:
            self._on_descent(self.held)
        super().move_to(pose)
        if self.held and self.touching and not was_touching:
            self._pressed = self.held
            if self._stuck:  # Pressing it down again frees it.
                self._stuck = False
                super().set_vacuum(self._vacuum)
        if was_touching and not self.touching:
            if self._pressed and (other := self._neighbour(self._pressed)) and self.strikes(Fault.DRAGGED):
                self._shove(other, *_DRAG)
            self._pressed, self._contact = None, None

    def _suck(self) -> None:
        if not self._leaking:
            super()._suck()

    def _on_the_way(self, body: Body, goal: ArmPose) -> None:
        self._carried = True
        if self.suction == Suction.LEAK:
            self._drop_on_the_way(body, goal)
        elif self.strikes(Fault.SLIP):
            shift, turn = self._jolt(*_SLIP)
            self._grip = (self._grip[0] * turn + shift, self._grip[1] * turn)
        elif self.strikes(Fault.LOST_STEPS):
            self._homing += self._jolt(*_STEPS)[0]
        elif self.strikes(Fault.DROP):
            self._drop_on_the_way(body, goal)

    def _drop_on_the_way(self, body: Body, goal: ArmPose) -> None:
        share = self.luck.random()
        super().move_to(ArmPose(*(a + share * (b - a) for a, b in zip(self.pose.values, goal.values, strict=True))))
        if self.held:
            self._let_go(body)

    def _on_descent(self, body: Body) -> None:
        if Fault.KNOCKED in self.due and (other := self._neighbour(body)) and self.strikes(Fault.KNOCKED):
            self._shove(other, *_KNOCK)
        elif self.strikes(Fault.FALSE_HEIGHT):
            # Half are out by just one thickness, so that a piece that rides reads as seated, or the other way about.
            true_mm, level = self.contact_z_mm(), self._landing[2]
            error = (-1 if level else 1) if self.luck.random() < 0.5 else self.luck.uniform(-1, 1)
            self._contact = true_mm + error * self.table.physics.thickness_mm

    def _neighbour(self, body: Body) -> Body | None:
        if not {Fault.DRAGGED, Fault.KNOCKED} & set(self.due):
            return None
        near = [other for other in self.table.near(body.position, body.radius_mm + 1) if other is not body]
        touched = [other for other in near if footprint(other).dwithin(footprint(body), 1) and not self._pinned(other)]
        return touched[self.luck.integers(len(touched))] if touched else None

    def _shove(self, body: Body, shift_mm: tuple[float, float], turn_deg: float) -> None:
        shift, turn = self._jolt(shift_mm, turn_deg)
        self.table.bodies.remove(body)
        body.position, body.turn = body.position + shift, body.turn * turn
        body.position, body.turn, body.level = self.table.landing(body)
        self.table.bodies.append(body)
        self._contact = None

    def _jolt(self, shift_mm: tuple[float, float], turn_deg: float) -> tuple[complex, complex]:
        shift = cmath.rect(self.luck.uniform(*shift_mm), self.luck.uniform(0, math.tau))
        return shift, cmath.rect(1, math.radians(self.luck.uniform(-turn_deg, turn_deg)))


class FaultyPort:
    """Implements `Port`."""

    def __init__(self, port: EmulatedPort, head: FaultyHead) -> None:
        self.open, self.read, self.close = port.open, port.read, port.close
        self._port, self._head = port, head

    def write(self, data: bytes) -> None:
        inject_wire_faults(self._port, self._head)
        self._port.write(data)


def inject_wire_faults(port: EmulatedPort, head: FaultyHead) -> None:
    """Give each wire fault that is due its chance to strike. Call it before each message to the board."""
    for fault, strike in (
        (Fault.CORRUPT_REPLY, port.corrupt_next_reply),
        (Fault.MISSING_REPLY, port.drop_next_reply),
        (Fault.REBOOT, port.reboot),
    ):
        if fault in head.due and head.luck.integers(_WIRE_DELAY) == 0 and head.strikes(fault):
            strike()


class FaultyCamera:
    """Implements `Camera`."""

    def __init__(self, camera: Camera, head: FaultyHead) -> None:
        self.close = camera.close
        self._camera, self._head = camera, head
        self._last: NDArray[np.uint8] | None = None

    def capture(self) -> NDArray[np.uint8]:
        return self.inject_faults(self._camera.capture())

    def inject_faults(self, frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Return `frame`, or a black or stale one if that fault is due."""
        if self._head.strikes(Fault.BLACK_FRAME):
            return np.zeros_like(frame)
        if self._last is None or not self._head.strikes(Fault.STALE_FRAME):
            self._last = frame
        return self._last
