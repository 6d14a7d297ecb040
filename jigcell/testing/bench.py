"""A driver on a simulated rig, with the bytes between them open to view."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from jigcell.config import Rig
from jigcell.drivers import ArmPoint, Clock, Port, SafeArm, open_arm
from jigcell.drivers.dobot.packets import Command, PacketSplitter
from jigcell.drivers.link import NoPort
from jigcell.drivers.registry import DriverFactory
from jigcell.sim.faults import FaultyHead
from jigcell.sim.firmware import Board
from jigcell.sim.firmware.motors import Mechanism
from jigcell.sim.physics import RigErrors
from jigcell.sim.simulation import Simulation, build_simulation, new_cuts

SdkDriver = Callable[[Mechanism, Clock], DriverFactory]
"""Builds a driver on a stand-in for its SDK, which moves the simulated mechanism."""

_cuts = cache(lambda: new_cuts([(2, 2)], 1))


def with_settings(rig: Rig, **sections: dict[str, Any]) -> Rig:
    """The rig with some keys of some sections replaced."""
    content = rig.model_dump()
    return Rig.model_validate(content | {name: content[name] | keys for name, keys in sections.items()})


def moves_in(sent: Sequence[bytes]) -> list[Any]:
    """Every command sent that starts a move, in G-code or as a Dobot's frame."""
    frames = [frame for data in sent for frame in PacketSplitter().feed(data)]
    queued = [frame for frame in frames if frame.command in (Command.HOME, Command.MOVE)]
    return queued or re.findall(r"\$H|G28|G(?:1|38\.3) [^*\n]+", b"".join(sent).decode("latin-1"))


class Tap:
    """Implements `Port`, and records what is sent. `outgoing` and `incoming` may change the bytes."""

    def __init__(self, port: Port, clock: Clock) -> None:
        self.sent: list[bytes] = []
        self.chunk: int | None = None
        """The most bytes that one read returns."""
        self.outgoing: Callable[[bytes], bytes] = bytes
        self.incoming: Callable[[bytes], bytes] = bytes
        self.open, self.close = port.open, port.close
        self._port, self._clock = port, clock
        self._unread = b""
        self._due_s = math.inf
        self._action: Callable[[], Any] = lambda: None

    def write(self, data: bytes) -> None:
        self.sent.append(data)
        self._port.write(self.outgoing(data))

    def read(self, timeout_s: float) -> bytes:
        if not self._unread:
            data = self._port.read(min(timeout_s, max(self._due_s - self._clock.now_s(), 0)))
            if self._clock.now_s() >= self._due_s - 1e-9:
                self._due_s = math.inf
                self._action()
            self._unread += self.incoming(data) if data else b""
        size = self.chunk or len(self._unread)
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def after(self, seconds: float, action: Callable[[], Any]) -> None:
        """Do that once, that far into the driver's next waits."""
        self._due_s, self._action = self._clock.now_s() + seconds, action

    def inject(self, data: bytes) -> None:
        self._unread += data

    def once(self, direction: Literal["incoming", "outgoing"], pattern: bytes, new: bytes) -> None:
        """Replace the next match of a regular expression."""

        def replace(data: bytes) -> bytes:
            if re.search(pattern, data):
                setattr(self, direction, bytes)
            return re.sub(pattern, lambda _: new, data, count=1)

        setattr(self, direction, replace)

    @property
    def text(self) -> str:
        return b"".join(self.sent).decode("latin-1")

    @property
    def moves(self) -> list[Any]:
        return moves_in(self.sent)


@dataclass
class Bench:
    rig: Rig
    world: Simulation
    tap: Tap
    arm: SafeArm

    @classmethod
    def build(
        cls, rig: Rig, *, home: bool = True, built_as: Rig | None = None, sdk_driver: SdkDriver | None = None
    ) -> "Bench":
        """`built_as` is the machine that is really there, where it differs from the rig file."""
        machine = with_settings(built_as or rig, camera={"resolution_px": (64, 48)})
        if sdk_driver:  # Every simulated rig has a firmware. This one is never spoken to.
            machine = with_settings(machine, arm={"protocol": "marlin", "port": "unused"}, vacuum={"sensor": None})
        world = build_simulation(_cuts(), 1, rig=machine, rig_errors=RigErrors())
        tap = Tap(NoPort(world.clock) if sdk_driver else world.port, world.clock)
        driver = sdk_driver(world.mechanism, world.clock) if sdk_driver else None
        bench = cls(rig, world, tap, open_arm(rig, tap, world.clock, driver))
        if home:
            bench.arm.home()
            tap.sent.clear()
        return bench

    @property
    def board(self) -> Board:
        return self.world.port.board

    @property
    def head(self) -> FaultyHead:
        return self.world.mechanism

    @property
    def piece(self) -> ArmPoint:
        """The middle of a loose piece."""
        return ArmPoint(self.world.bodies[0].position.real, self.world.bodies[0].position.imag)

    @property
    def spot(self) -> ArmPoint:
        """A bare spot in the assembly area."""
        x_mm, y_mm = self.rig.table.assembly.centre_mm
        return ArmPoint(x_mm, y_mm + 40)

    @property
    def top_mm(self) -> float:
        """The z of a piece's top."""
        return self.rig.table.z_mm + self.rig.pieces.thickness_mm

    def press(self) -> float | None:
        return self.arm.press(self.top_mm, self.top_mm + 3)

    def pick(self) -> float | None:
        self.arm.travel(self.piece)
        contact_mm = self.press()
        self.arm.grip()
        return contact_mm

    def after(self, seconds: float, action: Callable[[], Any]) -> None:
        self.tap.after(seconds, action)

    def settle(self) -> None:
        """Let whatever is still queued run."""
        self.world.clock.sleep(60)
        self.board.advance(self.world.clock.now_s())
