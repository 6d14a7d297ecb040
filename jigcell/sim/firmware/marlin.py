"""Emulates Marlin 2.1, with the quirks seen in its transcripts, and a LumenPnP's pump, valve and vacuum sensor."""

import math
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import xor

from jigcell.config.arm import VacuumSensor
from jigcell.sim.firmware.board import Board, vacuum_reading
from jigcell.sim.firmware.motors import Counts, Mechanism

Words = dict[str, float]

# Marlin's own values, as a LumenPnP is configured.
_MAX_LINE_LENGTH = 95
_BUSY_EVERY_S = 2.0
_IDLE_TIMEOUT_S = 120.0
_QUICK_STOP_S = 1.0
_MIN_STEPS_PER_SEGMENT = 6  # A move with fewer steps on every axis is dropped, and the next longer move makes it up.
_HOMING_MM_S, _LOCATING_S = 100.0, 2.0
"""Homing's speed, and the duration of its slow second approach. Assumed."""
_CONVERSION_S = 0.02
"""How long the pressure sensor takes to make a reading. Assumed."""


@dataclass(frozen=True)
class MarlinMachine:
    limits: tuple[tuple[float, float], ...]
    home: Counts
    power_up: Counts
    """The position assumed at power-up: each axis at its switch, or at its maximum if it has none."""
    speeds: Counts
    accelerations: Counts
    letters: str = "XYZA"
    endstop: str | None = None
    """The contact switch's name in M119, if there is a switch."""
    probing: bool = False
    vacuum_outputs: frozenset[tuple[int, int]] = frozenset({(106, 0), (106, 1)})
    """The fans (106) and pins (42) that must all be on for the vacuum to work."""
    sensor: VacuumSensor | None = None
    steps_per_unit: Counts = (320, 320, 40, 4.44)
    emergency_parser: bool = False
    deg_per_unit: float = 1.0
    """How far the nozzle turns for one unit of its axis. Speeds, steps and positions here are in degrees."""
    start_delay_s: float = 0.0
    """How long a move from rest waits for others to be planned behind it."""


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
        self._partial = rest[:_MAX_LINE_LENGTH]
        for line in lines:
            command = line.partition(";")[0][:_MAX_LINE_LENGTH].strip()
            if command and not self.halted and (command := self._check_line(command)):
                self._accept(command)

    def next_event_s(self) -> float:
        return min(super().next_event_s(), self._busy_s if self._waiting else math.inf)

    def _event(self) -> None:
        if self._waiting and self._busy_s < super().next_event_s():
            self._busy_s += _BUSY_EVERY_S
            self._send("echo:busy: processing")
        else:
            self._moved_s = self.now_s if self.motors.moves else self._moved_s
            super()._event()

    def _boot(self) -> None:
        self.motors.forget(self._machine.power_up)
        self._lines: deque[str] = deque()
        self._outputs: set[tuple[int, int]] = set()
        self._bus = I2cBus(self._machine.sensor)
        self._partial = ""
        self._last_number = 0
        self._feed = 25.0
        self._homed = False
        self._busy_s = math.inf  # When the next "busy" line is due.
        self._moved_s = self.now_s
        self._quick_stop_until_s = 0.0
        self._dropped_target: Counts | None = None
        self.soft_endstops = True
        self.settings = {"M84 S": _IDLE_TIMEOUT_S, "M204 T": math.inf}
        self._send("start", "Marlin 2.1.2.5", "echo:Hardcoded Default Settings Loaded")

    def _send(self, *lines: str) -> None:
        self._emit("".join(f"{line}\n" for line in lines).encode("latin-1"))

    def _check_line(self, line: str) -> str:
        """Check a line's number and checksum, and return its command; empty if the line is rejected or ignored."""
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
        self._send(f"Error:{why}, Last Line: {self._last_number}", f"Resend: {self._last_number + 1}", "ok")
        return ""

    def _accept(self, command: str) -> None:
        """Queue a command. M112 and M410 act as soon as they are read."""
        if command == "M112":
            self.motors.halt(self.now_s)
            self.mechanism.set_vacuum(False)
            self._waiting, self.halted = None, True
            self._send("echo:M112 Shutdown", "Error:Printer halted. kill() called!")
            return
        if command == "M410":
            self.motors.halt(self.now_s)
            self._wake_s, self._dropped_target = self.now_s + _QUICK_STOP_S, None
            if not self._machine.emergency_parser:
                self._quick_stop_until_s = self._wake_s
                self._when_still(self._waiting or self._work, _QUICK_STOP_S)
        elif self.now_s < self._quick_stop_until_s and self._lines:
            # Marlin keeps reading during a quick stop, and the new line overwrites M410's buffer, so it runs twice.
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
                self._send(f'echo:Unknown command: "{line}"', "ok")
            elif not self._waiting:
                self._send(*lines, "ok")

    def _run(self, code: str, words: Words, line: str) -> list[str] | None:
        """The lines that come before `ok`; None for an unknown command."""
        machine = self._machine
        capability = f"Cap:EMERGENCY_PARSER:{int(machine.emergency_parser)}"
        actions: dict[str, Callable[[], list[str] | None]] = {
            **dict.fromkeys(("G0", "G1"), lambda: self._move(words)),
            **dict.fromkeys(("G21", "G90", "M110", "M150", "M410", "M999"), list),
            **dict.fromkeys(("M42", "M106", "M107"), lambda: self._switch(code, words)),
            **dict.fromkeys(("G4", "M400"), lambda: self._defer(partial(self._send, "ok"), words.get("P", 0) / 1000)),
            "G28": self._home,
            **dict.fromkeys(("M84", "M204"), lambda: self._store_setting(code, words)),
            "M114": lambda: [self._position(self.motors.live(self.now_s) if "R" in line else self._target)],
            "M115": lambda: ["FIRMWARE_NAME:Marlin 2.1.2.5 (emulated) EXTRUDER_COUNT:0", capability],
            "M118": lambda: [f"echo:{line.removeprefix('M118 E1 ')}"],
            "M119": self._endstops,
            "M211": self._limits,
            "M503": self._stored_settings,
        }
        if machine.probing and code in ("G38.2", "G38.3"):
            return self._defer(partial(self._start_probe, words, code == "G38.2"))
        if code in actions:
            return actions[code]()
        return self._bus.run(code, words, vacuum_reading(machine.sensor, self._vacuum_on, self.mechanism), self.now_s)

    @property
    def _vacuum_on(self) -> bool:
        return self._machine.vacuum_outputs <= self._outputs

    @property
    def _target(self) -> Counts:
        """The position that M114 reports, which includes a dropped move."""
        return self._dropped_target or self.motors.target

    def _defer(self, then: Callable[[], None], dwell_s: float = 0.0) -> list[str]:
        self._when_still(then, dwell_s)
        return []

    def _move(self, words: Words) -> list[str]:
        machine, motors = self._machine, self.motors
        if not motors.moves and self.now_s - self._moved_s > self.settings["M84 S"] > 0:
            self._lose_position()
        self._feed = words.get("F", 0) / 60 or self._feed
        end = tuple(words.get(letter, was) for letter, was in zip(machine.letters, self._target, strict=True))
        if self._homed and self.soft_endstops:
            end = tuple(min(max(to, low), high) for to, (low, high) in zip(end, machine.limits, strict=True))
        steps = (abs(to - was) for to, was in zip(self._steps(end), self._steps(motors.target), strict=True))
        self._dropped_target = end if max(steps) < _MIN_STEPS_PER_SEGMENT else None
        if self._dropped_target:
            return []
        length = math.dist(motors.target[:3], end[:3]) or abs(end[3] - motors.target[3]) / machine.deg_per_unit
        along = self.settings["M204 T"] or math.inf
        start_s = self.now_s + machine.start_delay_s
        motors.queue(start_s, end, length / self._feed, machine.speeds, machine.accelerations, along)
        return []

    def _steps(self, counts: Counts) -> list[int]:
        return [round(count * steps) for count, steps in zip(counts, self._machine.steps_per_unit, strict=True)]

    def _lose_position(self) -> None:
        """Shift the axes without counting it, as when idle motors are switched on again. The distance is assumed."""
        counts = self.motors.counts
        self.motors.jump((counts[0] + 0.5, counts[1] - 0.5, *counts[2:]))
        self.motors.forget(counts)

    def _store_setting(self, code: str, words: Words) -> list[str]:
        self.settings |= {f"{code} {letter}": value for letter, value in words.items()}
        return []

    def _home(self) -> list[str]:
        seek_s = self.motors.homing_distance_mm(self._machine.home) / _HOMING_MM_S
        return self._defer(self._finish_homing, seek_s + _LOCATING_S)

    def _finish_homing(self) -> None:
        self.motors.drag_to(self._machine.home)  # x and y home first, at whatever height the nozzle is.
        self.motors.home(self._machine.home)
        self._homed, self._moved_s, self._dropped_target = True, self.now_s, None
        self._send(self._position(self.motors.counts), "ok")

    def _start_probe(self, words: Words, must_touch: bool) -> None:
        if not self.mechanism.touching:
            self._move(words)
        missed = bool(self.motors.moves) and self.motors.stop_on_contact(None) is None
        self._when_still(partial(self._send, *["Error:Failed to reach target"] * (missed and must_touch), "ok"))

    def _switch(self, code: str, words: Words) -> list[str]:
        output = 42 if code == "M42" else 106, int(words.get("P", 0))
        (self._outputs.add if code != "M107" and words.get("S", 255) else self._outputs.discard)(output)
        self.mechanism.set_vacuum(self._vacuum_on)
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

    def _stored_settings(self) -> list[str]:
        machine = self._machine
        rows = {"M92": machine.steps_per_unit, "M203": machine.speeds, "M201": machine.accelerations}
        return [
            f"echo:  {code} {' '.join(f'{letter}{at:.2f}' for letter, at in zip(machine.letters, row, strict=True))}"
            for code, row in rows.items()
        ]

    def _limits(self) -> list[str]:
        axes = [axis for axis in zip(self._machine.letters, self._machine.limits, strict=True) if axis[0] != "E"]
        lows, highs = (" ".join(f"{letter}{span[end]:.2f}" for letter, span in axes) for end in (0, 1))
        return ["  M211 S1 ; ON" if self.soft_endstops else "  M211 S0 ; OFF", f"  Min:  {lows}   Max:  {highs}"]


class I2cBus:
    """The LumenPnP's I2C bus: a pressure sensor behind a multiplexer, or the older boards' converter."""

    def __init__(self, sensor: VacuumSensor | None) -> None:
        self._sensor = sensor
        self._address = self._channel = self._register = 0
        self._message: list[int] = []
        self._previous = self._latest = bytes(3)
        self._ready_s = -math.inf

    def run(self, code: str, words: Words, reading: int, now_s: float) -> list[str] | None:
        """The lines that come before `ok`; None for a command that this board lacks."""
        if self._sensor is None:
            return None
        if self._sensor.kind == "m3426":
            answer = [f"V:{reading} C:{words.get('C', 1):.0f} G:{words.get('G', 1):.0f} I:1"]
            return answer * (words.get("A") == self._sensor.i2c_address) if code == "M3426" else None
        if code == "M260":
            self._write(words, reading, now_s)
            return []
        if code != "M261":
            return None
        address = self._sensor.i2c_address
        if words.get("A") != address or self._channel != self._sensor.channel or self._register not in (6, 7, 8):
            return []
        count = self._latest if now_s >= self._ready_s else self._previous
        return [f"echo:i2c-reply: from:{address} bytes:1 data:{count[self._register - 6]:02X}"]

    def _write(self, words: Words, reading: int, now_s: float) -> None:
        self._address = int(words.get("A", self._address))
        self._message += [int(words["B"])] if "B" in words else []
        if "S" not in words or not self._message:
            return
        message, self._message = self._message, []
        if self._sensor and self._address == self._sensor.multiplexer_address:
            self._channel = message[0]
        elif message == [48, 27]:  # Start a conversion.
            self._previous, self._latest = self._latest, (reading % 2**24).to_bytes(3, "big")
            self._ready_s = now_s + _CONVERSION_S
        else:
            self._register = message[0]
