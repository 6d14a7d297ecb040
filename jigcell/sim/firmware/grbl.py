"""Emulates Grbl 1.1 and grblHAL, with the quirks seen in transcripts recorded from them."""

import math
import re
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from jigcell.sim.firmware.board import Board
from jigcell.sim.firmware.motors import Counts, Mechanism, Move

_LOCATING_S = 1.0
"""The duration of homing's slow second approach to the switches. Assumed."""
_ALARM_DELAY_S = 0.5
"""Grbl's own pause after it reports an alarm. After a critical alarm, it ignores a reset sent during the pause."""
_PROBE_LAG_S = 0.0433
"""How long buffered steps still run after contact. Fitted to the overshoot in the transcripts."""
_WORD = re.compile(r"([A-Z])([-+]?(?:\d+\.?\d*|\.\d+))?")
_G_CODES = {0, 1, 4, 10, 17, 21, 38.2, 38.3, 53, 54, 90, 91, 94}
_M_CODES = {3, 4, 5, 8, 9}


class Rejected(Exception):
    """A line that the firmware answers with `error:code`."""

    def __init__(self, code: int) -> None:
        self.code = code


@dataclass(frozen=True)
class GrblMachine:
    hal: bool
    """True for grblHAL, and False for a firmware that answers like stock Grbl."""
    settings: dict[int, float]
    home: Counts
    letters: str = "XYZA"
    vacuum_output: str = "F"
    """The output that switches the vacuum: F flood, M mist or S spindle."""
    servo: tuple[tuple[float, float], tuple[float, float]] | None = None
    """Two spindle speeds, and the nozzle's angles at those speeds."""
    axis_count: int | None = None
    """By default four for grblHAL, and otherwise three."""


@dataclass
class Block:
    g: set[float] = field(default_factory=set)
    m: set[float] = field(default_factory=set)
    words: dict[str, float] = field(default_factory=dict)


class GrblBoard(Board):
    ignores_early_reset: ClassVar[bool] = True
    _partial: bytes
    _after_cr: bool

    def __init__(self, machine: GrblMachine, mechanism: Mechanism) -> None:
        super().__init__(mechanism)
        self.settings = dict(machine.settings)
        self._machine, self._hal = machine, machine.hal
        self._axes = machine.letters[: machine.axis_count or 3 + machine.hal]
        self._reported = sorted(range(len(self._axes)), key=lambda axis: "XYZABCUVW".index(self._axes[axis]))
        self._offset: Counts = (0.0,) * 4
        self._probed: Counts = (0.0,) * 4
        self._door_open = False
        self._boot()

    def receive(self, data: bytes) -> None:
        if self.booting:
            return
        for part in re.split(rb"([?!~\x18\r\n\x80-\xff])", data):
            if part in (b"\r", b"\n"):
                if not (self._hal and part == b"\n" and self._after_cr):
                    self._lines.append(self._partial.decode())
                self._partial = b""
                self._work()
            elif part == b"\x18":
                self._soft_reset()
            elif part in (b"?", b"!", b"~"):
                self._real_time(part)
            elif part.isascii():
                self._partial = (self._partial + part)[:1024]
            self._after_cr = part == b"\r" if part else self._after_cr

    def alarm(self, code: int) -> None:
        """Raise a critical alarm, as a limit switch does. Only a reset clears it."""
        self.motors.halt(self.now_s)
        self._waiting, self._homing = None, False
        self._locked = self._critical = True
        self._send(f"ALARM:{code}", "[MSG:Reset to continue]")
        if self.ignores_early_reset and not self._hal:
            self._ignore_reset_until_s = self.now_s + _ALARM_DELAY_S

    def open_door(self) -> None:
        """Open the safety door: a feed hold with the outputs off, which cannot be resumed until the door closes."""
        self._door_open = True
        if not (self._locked or self._homing):
            self._real_time(b"!")
            self._door_hold = True
            self.mechanism.set_vacuum(False)
            self._send("[MSG:Check Door]")

    def close_door(self) -> None:
        self._door_open = False

    def next_event_s(self) -> float:
        return math.inf if self._held is not None and not self.motors.moves else super().next_event_s()

    def _boot(self) -> None:
        self.motors.forget((0.0, 0.0, 0.0, 0.0 if len(self._axes) == 4 else self.motors.counts[3]))
        self._ignore_reset_until_s = 0.0
        self._locked, self._homed = bool(self.settings[22]), False
        self._restart()

    def _restart(self) -> None:
        self._lines: deque[str] = deque()
        self._held: list[Move] | None = None  # During a feed hold, the moves left to do.
        self._outputs: set[str] = set()
        self._partial = b""
        self._motion = self._feed = 0.0  # The modal G-code for motion, and the feed.
        self._sticky_error = 0  # grblHAL repeats an error until it gets an empty line or a $ command.
        self._reports = 0
        self._relative = self._critical = self._homing = self._after_cr = self._door_hold = False
        self._waiting = None
        self.mechanism.set_vacuum(False)
        self._greet()
        if self._door_open:
            self.open_door()

    def _greet(self) -> None:
        self._send("", "GrblHAL 1.1f ['$' or '$HELP' for help]" if self._hal else "Grbl 1.1h ['$' for help]")
        if self._locked and self._hal and not self._homed:
            self._send("ALARM:11", "[MSG:Homing cycle required]")
        elif self._locked:
            self._send("[MSG:'$H'|'$X' to unlock]")

    def _soft_reset(self) -> None:
        if self.now_s < self._ignore_reset_until_s:
            return
        if self.motors.moves or self._homing:
            self.motors.halt(self.now_s)
            self._locked, self._homed = True, False
            self._send("ALARM:6" if self._homing else "ALARM:3")
        elif self._critical and not self._hal:
            self._send("ok")
        self._restart()

    def _real_time(self, byte: bytes) -> None:
        if byte == b"?":
            if self._hal or not (self._critical or self._homing):
                self._send(self._status())
        elif byte == b"!":
            if self._held is None and not (self._locked or self._homing):
                self._held = self.motors.brake(self.now_s)
        elif self._held is not None and not (self.motors.moves or self._door_open):
            if self._door_hold:
                self.mechanism.set_vacuum(self._machine.vacuum_output in self._outputs)
            undone, self._held, self._door_hold = self._held, None, False
            for move in undone:
                self._queue(move.end, move.speed * math.dist(move.start, move.end))
            self._work()

    def _status(self) -> str:
        moving = bool(self.motors.moves)
        state = "Alarm" if self._locked else "Run" if moving else "Idle"
        state = "Home" if self._homing else state if self._held is None else f"Hold:{int(moving)}"
        state = f"Door:{2 if moving else int(self._door_open)}" if self._door_hold else state
        live, machine = self.motors.live(self.now_s), int(self.settings[10]) & 1
        shown = live if machine else tuple(a - b for a, b in zip(live, self._offset, strict=True))
        fields = [state, f"{'M' if machine else 'W'}Pos:{self._vector(shown)}"]
        fields += ["Bf:100,1023"] * self._hal + [f"FS:{self._feed * moving:.0f},0"]
        if pins := "P" * self.mechanism.touching + "D" * self._door_open:
            fields.append(f"Pn:{pins}")
        if self._reports % 10 == self._hal:
            fields.append(f"WCO:{self._vector(self._offset)}")
        elif self._reports % 10 == 2:
            fields += ["Ov:100,100,100"] + [f"A:{''.join(sorted(self._outputs))}"] * (self._hal or bool(self._outputs))
        self._reports += 1
        return f"<{'|'.join(fields)}>"

    def _vector(self, counts: Counts) -> str:
        return ",".join(
            f"{counts[axis] / 25.4:.4f}" if self.settings[13] and axis < 3 else f"{counts[axis]:.3f}"
            for axis in self._reported
        )

    def _send(self, *lines: str) -> None:
        self._emit("".join(f"{line}\r\n" for line in lines).encode())

    def _work(self) -> None:
        """In a hold, lines wait unanswered in the receive buffer."""
        while self._lines and not self._waiting and self._held is None and (self._hal or not self._critical):
            line = re.sub(r"\(.*?(\)|$)|;.*|[\x00- ]", "", self._lines.popleft()).upper()
            try:
                self._run(line)
            except Rejected as error:
                self._sticky_error = error.code if self._hal else 0
                self._send(f"error:{error.code}")
            else:
                if not (self._waiting or self._critical):
                    self._send("ok")

    def _run(self, line: str) -> None:
        if self._critical:
            raise Rejected(79)
        if len(line) > (256 if self._hal else 79):
            raise Rejected(11)
        if line[:1] in ("", "$"):
            self._sticky_error = 0
            self._system(line[1:])
        elif self._sticky_error or self._locked:
            raise Rejected(self._sticky_error or 9)
        else:
            self._execute(_parse_block(line, self._axes, self._hal))

    def _system(self, command: str) -> None:
        if command == "H":
            if not self.settings[22]:
                raise Rejected(5)
            if self._door_open:
                raise Rejected(13)
            self._homing = True
            if self._hal:
                self._send(self._status())
            self.motors.stand_still()
            seek_s = 60 * self.motors.homing_distance_mm(self._machine.home) / self.settings[25]
            self._when_still(self._finish_homing, seek_s + _LOCATING_S)
        elif command == "X":
            self._send(*["[MSG:Caution: Unlocked]"] * self._locked)
            self._locked = False
        elif command == "I":
            self._send(*self._build_info())
        elif command == "$":
            self._send(*(f"${number}={value:g}" for number, value in sorted(self.settings.items())))
        elif found := re.fullmatch(r"(\d+)=(\d+\.?\d*)", command):
            if found[1] == "20" and not self.settings[22]:
                raise Rejected(10)
            self.settings[int(found[1])] = float(found[2])
        elif command:
            raise Rejected(3 if self._hal else 2)

    def _build_info(self) -> list[str]:
        if not self._hal:
            return ["[VER:1.1h.20190830:]", "[OPT:V,15,128]"]
        axes = "".join(self._axes[axis] for axis in self._reported)
        return ["[VER:1.1f.20260817:]", "[OPT:VNML+,100,1024,4,0]", f"[AXS:4:{axes}]", "[FIRMWARE:grblHAL]"]

    def _finish_homing(self) -> None:
        self.motors.home(self._machine.home)
        self._homing, self._locked, self._homed = False, False, True
        self._send(*["[MSG:]"] * self._hal, "ok")

    def _execute(self, block: Block) -> None:
        self._relative = 91 in block.g or (self._relative and 90 not in block.g)
        self._motion = next(iter(block.g & {0, 1, 38.2, 38.3}), self._motion)
        self._feed = block.words.get("F", self._feed)
        given = [block.words.get(letter) for letter in self._machine.letters]
        if 10 in block.g:
            here = self.motors.target if block.words.get("L") == 20 else None
            self._offset = tuple(
                self._offset[n] if value is None else here[n] - value if here else value
                for n, value in enumerate(given)
            )
            self._reports = int(self._hal)
        elif block.m or 4 in block.g:
            self._when_still(partial(self._switch, block), block.words.get("P", 0))
        elif any(value is not None for value in given):
            origin = (0.0,) * 4 if 53 in block.g else self.motors.target if self._relative else self._offset
            self._go(tuple(self.motors.target[n] if to is None else origin[n] + to for n, to in enumerate(given)))

    def _switch(self, block: Block) -> None:
        self._outputs -= {output for code in block.m for output in {5: "S", 9: "FM"}.get(int(code), "")}
        self._outputs |= {output for code in block.m for output in {3: "S", 4: "S", 7: "M", 8: "F"}.get(int(code), "")}
        if self._machine.servo and "S" in block.words:
            (s_low, s_high), (low, high) = self._machine.servo
            turn_deg = low + (high - low) * (block.words["S"] - s_low) / (s_high - s_low)
            self.motors.jump((*self.motors.counts[:3], turn_deg))
        elif block.m:
            self.mechanism.set_vacuum(self._machine.vacuum_output in self._outputs)
        self._send("ok")

    def _go(self, end: Counts) -> None:
        probing = self._motion > 1
        if self._motion and self._feed <= 0:
            raise Rejected(22)
        if probing and end == self.motors.target:
            raise Rejected(33)
        if not self._within_soft_limits(end):
            self.alarm(2)
        elif probing:
            self._when_still(partial(self._start_probe, end))
        else:
            self._queue(end, self._feed / 60 if self._motion else math.inf)

    def _within_soft_limits(self, end: Counts) -> bool:
        travels = (self.settings[130 + self._reported.index(axis)] for axis in range(3))
        return not self.settings[20] or all(-travel <= at <= 0 for at, travel in zip(end, travels, strict=False))

    def _probe_lag_s(self) -> float:
        return _PROBE_LAG_S

    def _queue(self, end: Counts, speed: float) -> None:
        indices = [*map(self._reported.index, range(len(self._axes))), 0][:4]
        speeds = [self.settings[110 + n] / 60 for n in indices]
        accelerations = [self.settings[120 + n] for n in indices]
        self.motors.queue(self.now_s, end, math.dist(self.motors.target, end) / speed, speeds, accelerations)

    def _start_probe(self, end: Counts) -> None:
        if self.mechanism.touching:
            self._locked = True
            self._send("ALARM:4", "ok")
            return
        self._queue(end, self._feed / 60)
        self._when_still(partial(self._finish_probe, self.motors.stop_on_contact(self._probe_lag_s())))

    def _finish_probe(self, contact: Counts | None) -> None:
        self._locked = contact is None and self._motion == 38.2
        if self._hal or not self._locked:  # After a miss that is an alarm, Grbl repeats the previous result.
            self._probed = contact or self.motors.counts
        self._send(*["ALARM:5"] * self._locked, f"[PRB:{self._vector(self._probed)}:{int(contact is not None)}]", "ok")


def _parse_block(line: str, axes: str, hal: bool) -> Block:
    """Parse a line of G-code that has no spaces or comments. Rejects it with Grbl's error numbers."""
    block, at = Block(), 0
    while at < len(line):
        word = _WORD.match(line, at)
        if word is None or word[2] is None:
            raise Rejected(2 if word else 1)
        letter, value, at = word[1], float(word[2]), word.end()
        if letter == "M" and value > 255 and not hal:  # Grbl overflows a byte, and reports a fractional code.
            raise Rejected(23)
        if letter in "GM":
            if value not in (_G_CODES if letter == "G" else _M_CODES | ({7} if hal else set())):
                raise Rejected(20)
            (block.g if letter == "G" else block.m).add(value)
        elif letter not in axes + "FLPS":
            raise Rejected(36 if hal and letter == "E" else 20)
        elif letter in block.words:
            raise Rejected(25)
        else:
            block.words[letter] = value
    return block
