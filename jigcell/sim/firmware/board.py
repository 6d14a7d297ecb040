"""The base class of the firmware emulators, and the serial port by which a driver in the same process reaches one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Literal

from jigcell.config.arm import VacuumSensor
from jigcell.drivers import Clock, RigFault
from jigcell.sim.firmware.motors import Mechanism, Motors

_BITS_PER_BYTE = 10  # With the start and stop bits.


class Board(ABC):
    """A discrete-event model of a firmware. Bytes go to `receive`, and replies gather in `output`. It must pickle."""

    def __init__(self, mechanism: Mechanism) -> None:
        self.mechanism = mechanism
        self.motors = Motors(mechanism)
        self.now_s = 0.0
        self.output = bytearray()
        self.spoil: Literal["corrupt", "drop"] | None = None
        """The fault to inject into the next reply."""
        self.halted = False
        """Whether the board is dead until its reset button is pressed."""
        self.boot_s = 0.0
        """How long the board neither reads nor writes after `reboot`."""
        self.booting = False
        self._waiting: Callable[[], None] | None = None
        self._wake_s = 0.0

    @abstractmethod
    def receive(self, data: bytes) -> None: ...

    @abstractmethod
    def _boot(self) -> None: ...

    @abstractmethod
    def _work(self) -> None:
        """Run queued commands until one has to wait."""

    def reboot(self) -> None:
        """Simulate a power dip: the motors stop dead, the vacuum goes, and the position is forgotten."""
        self.motors.halt(self.now_s)
        self.mechanism.set_vacuum(False)
        self._waiting, self.halted = None, False
        self._boot()
        if self.boot_s:
            greeting, self.booting = bytes(self.output), True
            self.output.clear()
            self._when_still(partial(self._finish_booting, greeting), self.boot_s)

    def next_event_s(self) -> float:
        """The time of the board's next event, if it receives nothing more."""
        if self.motors.moves:
            return self.motors.moves[0].end_s
        return max(self._wake_s, self.now_s) if self._waiting else math.inf

    def advance(self, now_s: float) -> None:
        while (event_s := self.next_event_s()) <= now_s + 1e-9:
            self.now_s = event_s
            self._event()
        self.now_s = max(self.now_s, now_s)

    def _finish_booting(self, greeting: bytes) -> None:
        self.booting = False
        self.output += greeting

    def _event(self) -> None:
        if self.motors.moves:
            self.motors.finish_move()
        elif then := self._waiting:
            self._waiting = None
            then()
            self._work()

    def _when_still(self, then: Callable[[], None], dwell_s: float = 0.0) -> None:
        """Call `then` once the motors have stopped and the dwell has passed. Until then, take no more commands."""
        still_s = self.motors.moves[-1].end_s if self.motors.moves else self.now_s
        self._waiting, self._wake_s = then, still_s + dwell_s if dwell_s else 0.0

    def _emit(self, reply: bytes) -> None:
        spoil, self.spoil = self.spoil, None
        if spoil == "corrupt":
            middle = (len(reply) - 1) // 2
            reply = reply[:middle] + bytes([reply[middle] ^ 0x90]) + reply[middle + 1 :]
        if spoil != "drop":
            self.output += reply


class EmulatedPort:
    """Implements `Port`. Bytes take time at the baud rate, and a read advances the clock to the next reply."""

    def __init__(self, board: Board, clock: Clock, baud: int) -> None:
        self.board = board
        self._clock, self._byte_s = clock, _BITS_PER_BYTE / baud
        self._open = False

    def open(self) -> bool:
        was_closed, self._open = not self._open, True
        if was_closed and self.board.halted:  # As if someone had pressed the reset button.
            self.reboot()
        return was_closed

    def write(self, data: bytes) -> None:
        self._require_open()
        self._clock.sleep(len(data) * self._byte_s)
        self.board.advance(self._clock.now_s())
        self.board.receive(data)

    def read(self, timeout_s: float) -> bytes:
        self._require_open()
        board, clock = self.board, self._clock
        deadline_s = clock.now_s() + timeout_s
        board.advance(clock.now_s())
        while not board.output and board.now_s < deadline_s - 1e-9:
            board.advance(min(board.next_event_s(), deadline_s))
        data = bytes(board.output)
        board.output.clear()
        clock.sleep(board.now_s - clock.now_s() + len(data) * self._byte_s)
        return data

    def close(self) -> None:
        self._open = False

    def corrupt_next_reply(self) -> None:
        self.board.spoil = "corrupt"

    def drop_next_reply(self) -> None:
        self.board.spoil = "drop"

    def reboot(self) -> None:
        self.board.advance(self._clock.now_s())
        self.board.reboot()

    def _require_open(self) -> None:
        if not self._open:
            raise RigFault("The port was lost. Check the cable and the power.")


def vacuum_reading(sensor: VacuumSensor | None, vacuum_on: bool, mechanism: Mechanism) -> int:
    """The sensor's raw reading. With the pump off, the reading is further from sealed than an open cup's."""
    if sensor is None:
        return 0
    sealed = 1.0 if mechanism.sealed else 0.0 if vacuum_on else -0.3
    return round(sensor.open_reading + sealed * (sensor.sealed_reading - sensor.open_reading))
