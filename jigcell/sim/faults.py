"""Injects faults into pick-and-place: in the head, on the serial line and in the camera."""

import cmath
import math
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from jigcell.config import Rig
from jigcell.drivers import ArmPose, Camera
from jigcell.geometry import Pose, rotation
from jigcell.sim.body import Body
from jigcell.sim.firmware import EmulatedPort
from jigcell.sim.firmware.motors import interpolate
from jigcell.sim.head import Head, Suction
from jigcell.sim.table import Table


class FaultKind(StrEnum):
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


# Each disturbance's range of shift in millimetres, and its largest turn in degrees. All assumed.
_SLIP, _DRAG, _KNOCK, _LOST_STEPS = ((0.5, 2.0), 5.0), ((1.0, 5.0), 10.0), ((0.5, 2.0), 4.0), ((0.5, 3.0), 0.0)
_MEAN_WIRE_DELAY = 16
"""A wire fault strikes after this many messages on average, so that it can hit any kind of command. Assumed."""


class FaultyHead(Head):
    """Each pick draws one of `kinds` with probability `rate`. The fault waits in `due` until it can strike."""

    def __init__(self, rig: Rig, table: Table, rng: np.random.Generator) -> None:
        self.rate = 0.0
        self.kinds: Sequence[FaultKind] = tuple(FaultKind)
        self.fault_rng = np.random.default_rng(0)
        self.injected: Counter[str] = Counter()
        self.due: list[FaultKind] = []
        self._carried = self._stuck = self._missing_pick = False
        self._pressed: Body | None = None
        super().__init__(rig, table, rng)

    def strikes(self, fault: FaultKind) -> bool:
        """If that fault is due, count it as injected and return True."""
        if fault not in self.due:
            return False
        self.due.remove(fault)
        self.injected[fault] += 1
        return True

    def set_vacuum(self, on: bool) -> None:
        if on and not self._vacuum and self.touching and not self.held:
            if self.rate and self.fault_rng.random() < self.rate:
                self.due.append(self.kinds[int(self.fault_rng.integers(len(self.kinds)))])
            self._carried, self._missing_pick = False, self.strikes(FaultKind.MISSED_PICK)
        if not on and self.held and (self._stuck or (self.touching and self.strikes(FaultKind.STUCK))):
            self._vacuum, self._stuck = False, True
            return
        super().set_vacuum(on)

    def move_to(self, pose: ArmPose) -> None:
        was, was_touching = self.pose, self.touching
        if self.held and math.dist((pose.x_mm, pose.y_mm), (was.x_mm, was.y_mm)) > 10:
            self._on_carry(self.held, pose)
        if self.held and self._carried and pose.z_mm < was.z_mm and not was_touching:
            self._on_descent(self.held)
        super().move_to(pose)
        if self.held and self.touching and not was_touching:
            self._pressed = self.held
            if self._stuck:  # A second press frees a stuck piece.
                self._stuck = False
                super().set_vacuum(self._vacuum)
        if was_touching and not self.touching:
            if self._pressed and (other := self._neighbour(self._pressed)) and self.strikes(FaultKind.DRAGGED):
                self._displace(other, *_DRAG)
            self._pressed, self._contact = None, None

    def _try_pick(self) -> None:
        if not self._missing_pick:
            super()._try_pick()

    def _on_carry(self, body: Body, goal: ArmPose) -> None:
        self._carried = True
        if self.suction == Suction.LEAK:
            self._drop_in_transit(body, goal)
        elif self.strikes(FaultKind.SLIP):
            slip = self._random_displacement(*_SLIP)
            self._grip = Pose(slip(self._grip.position), self._grip.turn * slip.turn)
        elif self.strikes(FaultKind.LOST_STEPS):
            self._homing += self._random_displacement(*_LOST_STEPS).position
        elif self.strikes(FaultKind.DROP):
            self._drop_in_transit(body, goal)

    def _drop_in_transit(self, body: Body, goal: ArmPose) -> None:
        super().move_to(ArmPose(*interpolate(self.pose.values, goal.values, self.fault_rng.random())))
        if self.held:
            self._release(body)

    def _on_descent(self, body: Body) -> None:
        if FaultKind.KNOCKED in self.due and (other := self._neighbour(body)) and self.strikes(FaultKind.KNOCKED):
            self._displace(other, *_KNOCK)
        elif self.strikes(FaultKind.FALSE_HEIGHT):
            # Half the errors are exactly one thickness, so that a riding piece reads as seated, or the reverse.
            true_mm, level = self.contact_z_mm(), self._landing.level
            error = (-1 if level else 1) if self.fault_rng.random() < 0.5 else self.fault_rng.uniform(-1, 1)
            self._false_height_mm = error * self.table.physics.thickness_mm
            self._contact = true_mm + self._false_height_mm

    def _neighbour(self, body: Body) -> Body | None:
        if not {FaultKind.DRAGGED, FaultKind.KNOCKED} & set(self.due):
            return None
        near = [other for other in self.table.near(body.position, body.radius_mm + 1) if other is not body]
        outline = body.footprint()
        touched = [other for other in near if other.footprint().dwithin(outline, 1) and not self._pinned(other)]
        return touched[self.fault_rng.integers(len(touched))] if touched else None

    def _displace(self, body: Body, shift_mm: tuple[float, float], turn_deg: float) -> None:
        push = self._random_displacement(shift_mm, turn_deg)
        body.position, body.turn = body.position + push.position, body.turn * push.turn
        self.table.settle(body)
        self._contact = None

    def _random_displacement(self, shift_mm: tuple[float, float], turn_deg: float) -> Pose:
        shift = cmath.rect(self.fault_rng.uniform(*shift_mm), self.fault_rng.uniform(0, math.tau))
        return Pose(shift, rotation(self.fault_rng.uniform(-turn_deg, turn_deg)))


class FaultyPort:
    """Implements `Port`, with the wire faults that the head has drawn."""

    def __init__(self, port: EmulatedPort, head: FaultyHead) -> None:
        self.open, self.read, self.close = port.open, port.read, port.close
        self._port, self._head = port, head

    def write(self, data: bytes) -> None:
        inject_wire_faults(self._port, self._head)
        self._port.write(data)


def inject_wire_faults(port: EmulatedPort, head: FaultyHead) -> None:
    """Give each wire fault that is due its chance to strike. Call it before each message to the board."""
    for fault, strike in (
        (FaultKind.CORRUPT_REPLY, port.corrupt_next_reply),
        (FaultKind.MISSING_REPLY, port.drop_next_reply),
        (FaultKind.REBOOT, port.reboot),
    ):
        if fault in head.due and head.fault_rng.integers(_MEAN_WIRE_DELAY) == 0 and head.strikes(fault):
            strike()


class FaultyCamera:
    """Implements `Camera`, with the camera faults that the head has drawn."""

    def __init__(self, camera: Camera, head: FaultyHead) -> None:
        self.close = camera.close
        self._camera, self._head = camera, head
        self._last: NDArray[np.uint8] | None = None

    def capture(self) -> NDArray[np.uint8]:
        return self.inject_faults(self._camera.capture())

    def inject_faults(self, frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Return `frame`, or a black or stale one if that fault is due."""
        if self._head.strikes(FaultKind.BLACK_FRAME):
            return np.zeros_like(frame)
        if self._last is None or not self._head.strikes(FaultKind.STALE_FRAME):
            self._last = frame
        return self._last
