"""Marlin 2.1, with the quirks in its recorded transcripts and the LumenPnP's pump, valve and vacuum sensor."""

import math
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import xor

from jigcell.config.vacuum import VacuumSensor
from jigcell.sim.firmware.board import Board
from jigcell.sim.firmware.motors import Counts
from jigcell.sim.firmware.sensors import I2cBus, vacuum_reading
from jigcell.sim.mechanism import Mechanism

Words = dict[str, float]

_LONGEST_LINE = 95
_BUSY_EVERY_S = 2.0
_IDLE_TIMEOUT_S = 120.0
_QUICK_STOP_S = 1.0
_MIN_STEPS_PER_SEGMENT = 6
"""A move with fewer steps on every axis is dropped. The next move that is not dropped makes up for it."""
_HOMING_MM_S, _LOCATING_S = 100.0, 2.0


@dataclass(frozen=True)
class MarlinMachine:
    limits: tuple[tuple[float, float], ...]
    home: Counts
    power_up: Counts
    """What it believes at first: each axis at its switch, or at its maximum if it has none."""
    speeds: Counts
    accelerations: Counts
    letters: str = "XYZA"
    endstop: str | None = None
    """The contact switch's name, if it has one."""
    probing: bool = False
    vacuum_outputs: frozenset[tuple[int, int]] = frozenset({(106, 0), (106, 1)})
    """The fans (106) and pins (42) that must all be on."""
    sensor: VacuumSensor | None = None
    steps_per_unit: Counts = (320, 320, 40, 4.44)
    emergency_parser: bool = False


class MarlinBoard(Board):
    _partial: str
    _busy_s: float
    _moved_s: float

    def __init__(self, machine: MarlinMachine, mechanism: Mechanism) -> None:
        super().__init__(mechanism)
        self._machine = machine
        self._boot()

    def receive(self, data: bytes) -> None:
        if self.booting:
            return
        *lines, rest = re.split(r"[\r\n]", self._partial + data.decode("latin-1"))
        self._partial = rest[:_LONGEST_LINE]
        for line in lines:
            command = line.partition(";")[0][:_LONGEST_LINE].strip()
            if command and not self.halted and (command := self._unnumbered(command)):
                self._accept(command)

    def next_event_s(self) -> float:
        return min(super().next_event_s(), self._busy_s if self._waiting else math.inf)

    def _event(self) -> None:
        if self._waiting and self._busy_s < super().next_event_s():
            self._busy_s += _BUSY_EVERY_S
            self._say("echo:busy: processing")
        else:
            self._moved_s = self.now_s if self.motors.moves else self._moved_s
            super()._event()

    def _boot(self) -> None:
        self.motors.forget(self._machine.power_up)
        self._lines: deque[str] = deque()
        self._outputs: set[tuple[int, int]] = set()
        self._bus = I2cBus(self._machine.sensor)
        self._partial, self._last_number, self._feed, self._homed = "", 0, 25.0, False
        self._busy_s, self._moved_s, self._quick_stop_until_s = math.inf, self.now_s, 0.0
        self._dropped_target: Counts | None = None
        self.soft_endstops = True
        self.settings = {"M84 S": _IDLE_TIMEOUT_S, "M204 T": math.inf}
        self._say("start", "Marlin 2.1.2.5", "echo:Hardcoded Default Settings Loaded")

    def _say(self, *lines: str) -> None:
        self._emit("".join(f"{line}\n" for line in lines).encode("latin-1"))

    def _unnumbered(self, line: str) -> str:
        """The command in a line; empty if the line is rejected or ignored."""
        body, star, checksum = line.partition("*")
        found = re.fullmatch(r"N(\d+) ?(.*)", body)
        if not found:
            return body
        number, command = int(found[1]), found[2]
        if "M110" not in command and number != self._last_number + 1:
            repeated = self._last_number - 1 <= number <= self._last_number
            return "" if repeated else self._reject("Line Number is not Last Line Number+1")
        if not star:
            return self._reject("No Checksum with line number")
        if checksum != str(reduce(xor, body.encode("latin-1"))):
            return self._reject("checksum mismatch")
        self._last_number = number
        return command

    def _reject(self, why: str) -> str:
        self._say(f"Error:{why}, Last Line: {self._last_number}", f"Resend: {self._last_number + 1}", "ok")
        return ""

    def _accept(self, command: str) -> None:
        """M112 and M410 act as soon as they are read."""
        if command == "M112":
            self.motors.halt(self.now_s)
            self.mechanism.set_vacuum(False)
            self._waiting, self.halted = None, True
            self._say("echo:M112 Shutdown", "Error:Printer halted. kill() called!")
            return
        if command == "M410":
            self.motors.halt(self.now_s)
            self._wake_s, self._dropped_target = self.now_s + _QUICK_STOP_S, None
            if not self._machine.emergency_parser:
                self._quick_stop_until_s = self._wake_s
                self._when_still(self._waiting or self._work, _QUICK_STOP_S)
        elif self.now_s < self._quick_stop_until_s and self._lines:
            # The stop runs inside the line reader, which reads on meanwhile into the buffer that held M410.
            self._lines.pop()
            self._lines.append(command)
            self._lines.append(command)
            return
        self._lines.append(command)
        self._work()

    def _work(self) -> None:
        while self._lines and not self._waiting:
            line = self._lines.popleft()
            self._busy_s = self.now_s + _BUSY_EVERY_S
            # A number ends at the first character that is no digit, so that 1e-05 is 1 and 12,5 is 12.
            (code, *pairs) = re.findall(r"([A-Z])(-?\d+\.?\d*)?", line) or [("", "")]
            words = {letter: float(value) for letter, value in reversed(pairs) if value}
            lines = self._run("".join(code), words, line)
            if lines is None:
                self._say(f'echo:Unknown command: "{line}"', "ok")
            elif not self._waiting:
                self._say(*lines, "ok")

    def _run(self, code: str, words: Words, line: str) -> list[str] | None:
        """The lines that come before `ok`; None for an unknown command."""
        machine = self._machine
        actions: dict[str, Callable[[], list[str] | None]] = {
            **dict.fromkeys(("G0", "G1"), lambda: self._move(words)),
            **dict.fromkeys(("G21", "G90", "M110", "M150", "M410", "M999"), list),
            **dict.fromkeys(("M42", "M106", "M107"), lambda: self._switch(code, words)),
            **dict.fromkeys(("G4", "M400"), lambda: self._then(partial(self._say, "ok"), words.get("P", 0) / 1000)),
            "G28": self._home,
            **dict.fromkeys(("M84", "M204"), lambda: self._remember(code, words)),
            "M114": lambda: [self._position(self.motors.live(self.now_s) if "R" in line else self._target)],
            "M115": lambda: ["FIRMWARE_NAME:Marlin 2.1.2.5 (emulated) EXTRUDER_COUNT:0", self._capabilities()],
            "M118": lambda: [f"echo:{line.removeprefix('M118 E1 ')}"],
            "M119": self._endstops,
            "M211": self._limits,
        }
        if machine.probing and code in ("G38.2", "G38.3"):
            return self._then(partial(self._start_probe, words, code == "G38.2"))
        if code in actions:
            return actions[code]()
        return self._bus.run(code, words, vacuum_reading(machine.sensor, self._sucking, self.mechanism), self.now_s)

    @property
    def _sucking(self) -> bool:
        return self._machine.vacuum_outputs <= self._outputs

    @property
    def _target(self) -> Counts:
        """Where it says that it is."""
        return self._dropped_target or self.motors.target

    def _capabilities(self) -> str:
        return f"Cap:EMERGENCY_PARSER:{int(self._machine.emergency_parser)}"

    def _then(self, then: Callable[[], None], dwell_s: float = 0.0) -> list[str]:
        self._when_still(then, dwell_s)
        return []

    def _move(self, words: Words) -> list[str]:
        machine, motors = self._machine, self.motors
        if not motors.moves and self.now_s - self._moved_s > self.settings["M84 S"] > 0:
            self._sag()
        self._feed = words.get("F", 0) / 60 or self._feed
        end = tuple(words.get(letter, was) for letter, was in zip(machine.letters, self._target, strict=True))
        if self._homed and self.soft_endstops:
            end = tuple(min(max(to, low), high) for to, (low, high) in zip(end, machine.limits, strict=True))
        steps = (abs(to - was) for to, was in zip(self._steps(end), self._steps(motors.target), strict=True))
        self._dropped_target = end if max(steps) < _MIN_STEPS_PER_SEGMENT else None
        if self._dropped_target:
            return []
        length = math.dist(motors.target[:3], end[:3]) or abs(end[3] - motors.target[3])
        along = self.settings["M204 T"] or math.inf
        motors.queue(self.now_s, end, length / self._feed, machine.speeds, machine.accelerations, along)
        return []

    def _steps(self, counts: Counts) -> list[int]:
        return [round(count * steps) for count, steps in zip(counts, self._machine.steps_per_unit, strict=True)]

    def _sag(self) -> None:
        """Motors that were off take hold again some way from where they were; how far is assumed."""
        counts = self.motors.counts
        self.motors.jump((counts[0] + 0.5, counts[1] - 0.5, *counts[2:]))
        self.motors.forget(counts)

    def _remember(self, code: str, words: Words) -> list[str]:
        self.settings |= {f"{code} {letter}": value for letter, value in words.items()}
        return []

    def _home(self) -> list[str]:
        return self._then(
            self._finish_homing, self.motors.homing_distance_mm(self._machine.home) / _HOMING_MM_S + _LOCATING_S
        )

    def _finish_homing(self) -> None:
        self.motors.drag_to(self._machine.home)  # x and y home first, at whatever height the nozzle is.
        self.motors.home(self._machine.home)
        self._homed, self._moved_s, self._dropped_target = True, self.now_s, None
        self._say(self._position(self.motors.counts), "ok")

    def _start_probe(self, words: Words, must_touch: bool) -> None:
        if not self.mechanism.touching:
            self._move(words)
        missed = bool(self.motors.moves) and self.motors.stop_on_contact(None) is None
        self._when_still(partial(self._say, *["Error:Failed to reach target"] * (missed and must_touch), "ok"))

    def _switch(self, code: str, words: Words) -> list[str]:
        output = 42 if code == "M42" else 106, int(words.get("P", 0))
        (self._outputs.add if code != "M107" and words.get("S", 255) else self._outputs.discard)(output)
        self.mechanism.set_vacuum(self._sucking)
        return []

    def _position(self, counts: Counts) -> str:
        axes = list(zip(self._machine.letters, counts, strict=True))
        counted = zip(self._machine.letters, self._steps(self.motors.live(self.now_s)), strict=True)
        steps = " ".join(f"{letter}:{count}" for letter, count in counted)
        return f"{' '.join(f'{letter}:{count:.2f}' for letter, count in axes)} Count {steps}"

    def _endstops(self) -> list[str]:
        lines = ["Reporting endstop status", "x_min: open", "y_min: open", "z_max: open"]
        if name := self._machine.endstop:
            lines.append(f"{name}: {'TRIGGERED' if self.mechanism.touching else 'open'}")
        return lines

    def _limits(self) -> list[str]:
        axes = list(zip(self._machine.letters, self._machine.limits, strict=True))
        lows, highs = (" ".join(f"{letter}{span[end]:.2f}" for letter, span in axes) for end in (0, 1))
        return ["  M211 S1 ; ON" if self.soft_endstops else "  M211 S0 ; OFF", f"  Min:  {lows}   Max:  {highs}"]
