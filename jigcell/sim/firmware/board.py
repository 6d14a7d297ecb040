"""What all emulated firmwares share: time, motors, and a serial line that can be made to fail."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Literal

from jigcell.sim.firmware.motors import Motors
from jigcell.sim.mechanism import Mechanism


class Board(ABC):
    """Does no I/O, and holds nothing that cannot be pickled."""

    def __init__(self, mechanism: Mechanism) -> None:
        self.mechanism = mechanism
        self.motors = Motors(mechanism)
        self.now_s = 0.0
        self.output = bytearray()
        self.spoil: Literal["corrupt", "drop"] | None = None
        """What happens to the next reply."""
        self.halted = False
        """Whether only its reset button can bring it back."""
        self.boot_s = 0.0
        """How long it stays deaf and silent after `reboot`."""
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
        """The power dips: the motors stop dead, the vacuum goes, and the position is forgotten."""
        self.motors.halt(self.now_s)
        self.mechanism.set_vacuum(False)
        self._waiting, self.halted = None, False
        self._boot()
        if self.boot_s:
            greeting, self.booting = bytes(self.output), True
            self.output.clear()
            self._when_still(partial(self._finish_booting, greeting), self.boot_s)

    def next_event_s(self) -> float:
        """When it next does something by itself."""
        if self.motors.moves:
            return self.motors.next_s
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
        """Take no more commands until the motors have stopped and the dwell has passed."""
        still_s = self.motors.moves[-1].end_s if self.motors.moves else self.now_s
        self._waiting, self._wake_s = then, still_s + dwell_s if dwell_s else 0.0

    def _emit(self, reply: bytes) -> None:
        spoil, self.spoil = self.spoil, None
        if spoil == "corrupt":
            middle = (len(reply) - 1) // 2
            reply = reply[:middle] + bytes([reply[middle] ^ 0x90]) + reply[middle + 1 :]
        if spoil != "drop":
            self.output += reply
