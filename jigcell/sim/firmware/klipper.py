"""Emulates Klipper on its pseudo-terminal, with the sections and macros of jigcell.cfg."""

import json
import math
import re
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from jigcell.sim.firmware.board import Board
from jigcell.sim.firmware.frame import PrinterFrame
from jigcell.sim.firmware.motors import Counts, Mechanism

Words = dict[str, str]

# Klipper's own values.
_LEAD_S = 0.25
"""From rest, a move or an output is scheduled this far ahead."""
_POLL_S = 0.1
"""How often M400 looks whether the motion has ended."""
_RESTART_S = 1.0
"""The pause before it reads its configuration again. Input waits meanwhile."""
_RESTART_HINT = 'Once the cause is corrected, use the "FIRMWARE_RESTART" command.'
_WHEN_SHUT_DOWN = ("ECHO", "FIRMWARE_RESTART", "M112", "M115")
_ACCEPTED = ("", "M220", "SET_GCODE_OFFSET")


class CommandError(Exception):
    """Klipper prints it after `!!`, and goes on to the next line."""


class KlipperBoard(Board):
    """`config` is what the macro JIGCELL_SETTINGS prints."""

    shutdown: str | None
    """Why Klipper has shut down, if it has."""
    _partial: str
    _homing: bool

    def __init__(self, config: dict[str, dict[str, Any]], mechanism: Mechanism, frame: PrinterFrame) -> None:
        super().__init__(mechanism)
        self.config, self.frame = config, frame
        self.has_macros = True
        """False for a printer.cfg without jigcell's lines."""
        self._boot()

    def receive(self, data: bytes) -> None:
        *lines, self._partial = (self._partial + data.decode("latin-1")).split("\n")
        self._lines.extend(lines)
        if any(re.match(r"\s*M112(\s|$)", line, re.IGNORECASE) for line in lines):  # It does not wait for its turn.
            self.shut_down("M112 command")
        self._work()

    def shut_down(self, cause: str) -> None:
        """The motors stop dead, and every output goes off."""
        if self.shutdown is not None:
            return
        self.shutdown = f"Shutdown due to {cause}"
        self.motors.halt(self.now_s)
        self.mechanism.set_vacuum(False)
        self._send("// Klipper state: Shutdown")
        if self._waiting:
            self._waiting = None
            self._send(*["!! Homing failed due to printer shutdown"] * self._homing, "ok")

    def reboot(self) -> None:
        self._send("// Klipper state: Disconnect")
        super().reboot()

    def _boot(self) -> None:
        self.motors.forget((0.0, 0.0, 0.0, 0.0))
        self.shutdown = None
        self.homed: set[str] = set()
        self.heater_on = False
        self.speed_limit, self.acceleration = (self.config["printer"][key] for key in ("max_velocity", "max_accel"))
        self.idle_timeout_s: float = self.config["idle_timeout"]["timeout"]
        self._lines: deque[str] = deque()
        self._partial = self._turn_letter = ""
        self._turn_limits = math.inf, math.inf
        self._feed = 25.0
        self._relative = self._guarded = self._homing = False
        self._busy_until_s = self.now_s  # When the last move, dwell or change of an output ends.
        self._send("// Klipper state: Ready")

    def _send(self, *lines: str) -> None:
        self._emit("".join(f"{line}\n" for line in lines).encode("latin-1"))

    def _work(self) -> None:
        while self._lines and not self._waiting:
            if self.now_s - self._busy_until_s > self.idle_timeout_s:
                self.homed.clear()  # The motors have been let go.
            line = self._lines.popleft().strip()
            name, _, rest = line.upper().partition(" ")
            pattern = r"([A-Z])([^A-Z ]*)" if re.fullmatch(r"[A-Z]\d+", name) else r"(\w+)=(\S*)"
            try:
                lines = self._run(name, dict(re.findall(pattern, rest)), line)
            except CommandError as error:
                told = str(error).splitlines()
                lines = [*(f"// {each}" for each in told if len(told) > 1), f"!! {told[0]}"]
            except (KeyError, ValueError):
                lines = [f"!! Unable to parse '{line}'"]
            if not self._waiting:
                self._send(*lines, *["ok"] * (name != "M115"))

    def _run(self, name: str, words: Words, line: str) -> list[str]:
        """The lines that come before `ok`."""
        if self.shutdown and name not in _WHEN_SHUT_DOWN:
            raise CommandError(f"{self.shutdown}\n{_RESTART_HINT}\nPrinter is shutdown")
        actions: dict[str, Callable[[Words], list[str] | None]] = {
            **dict.fromkeys((*_ACCEPTED, "M112"), lambda _: None),
            **dict.fromkeys(("G90", "G91", "M84", "M104", "TURN_OFF_HEATERS"), partial(self._set_mode, name)),
            **dict.fromkeys(("M106", "M107", "SET_PIN"), partial(self._switch, name)),
            "ECHO": lambda _: [f"// {line}"],
            "FIRMWARE_RESTART": self._restart,
            "G1": self._move,
            "G4": self._dwell,
            "G28": self._start_homing,
            "M115": lambda _: ["ok FIRMWARE_NAME:Klipper FIRMWARE_VERSION:v0.13.0-emulated"],
            "M400": self._wait_for_motion,
            "SET_IDLE_TIMEOUT": self._set_limits,
            "SET_VELOCITY_LIMIT": self._set_limits,
            "STATUS": lambda _: ["// Klipper state: Ready"],
        }
        if self.has_macros:
            actions |= {
                "JIGCELL_REPORT": self._report,
                "JIGCELL_SETTINGS": lambda _: [
                    f"// jigcell section {json.dumps(each)}" for each in self.config.items()
                ],
                "MANUAL_STEPPER": self._manual_stepper,
                "SET_GCODE_VARIABLE": partial(self._set_mode, name),
                "SET_KINEMATIC_POSITION": self._set_position,
            }
        return actions[name](words) or [] if name in actions else [f'// Unknown command:"{name}"']

    def _set_mode(self, name: str, words: Words) -> None:
        if name == "M84":
            self.homed.clear()
        elif name == "SET_GCODE_VARIABLE":
            self._guarded = words["VALUE"] == "1"
        elif name in ("G90", "G91"):
            self._relative = name == "G91"
        else:
            self.heater_on = float(words.get("S", 0)) > 0

    def _set_limits(self, words: Words) -> None:
        self.speed_limit = float(words.get("VELOCITY", self.speed_limit))
        self.acceleration = float(words.get("ACCEL", self.acceleration))
        self.idle_timeout_s = float(words.get("TIMEOUT", self.idle_timeout_s))

    def _restart(self, _: Words) -> None:
        self._lines.clear()
        self._send("ok", "// Klipper state: Disconnect")
        self._when_still(self._finish_restart, _RESTART_S)

    def _finish_restart(self) -> None:
        unread = self._lines
        self.mechanism.set_vacuum(False)
        self._boot()
        self._lines = unread

    def _next_start_s(self) -> float:
        """When something that is asked for now would begin."""
        moving = self.motors.moves and self._busy_until_s > self.now_s
        return self._busy_until_s if moving else max(self._busy_until_s, self.now_s + _LEAD_S)

    def _dwell(self, words: Words) -> None:
        self._busy_until_s = self._next_start_s() + float(words.get("P", 0)) / 1000

    def _wait_for_motion(self, _: Words) -> None:
        if (left_s := self._busy_until_s - self.now_s) > 0:
            self._when_still(partial(self._send, "ok"))
            self._wake_s = self.now_s + _POLL_S * math.ceil(left_s / _POLL_S)

    def _switch(self, name: str, words: Words) -> None:
        """Klipper answers at once, and switches when the time comes. Here the answer waits for that too."""
        self._busy_until_s = self._next_start_s()
        wired = (name == "SET_PIN") == ("output_pin jigcell_vacuum" in self.config)
        on = name != "M107" and float(words.get("VALUE") or words.get("S", 255)) > 0
        self._when_still(partial(self._finish_switching, on if wired else None))
        self._wake_s = self._busy_until_s

    def _finish_switching(self, on: bool | None) -> None:
        if on is not None:
            self.mechanism.set_vacuum(on)
        self._send("ok")

    def _move(self, words: Words) -> None:
        motors, printer, start = self.motors, self.config["printer"], self.motors.target
        end = tuple(
            float(words[letter]) + was * self._relative if letter in words else was
            for letter, was in zip(("X", "Y", "Z", self._turn_letter), start, strict=True)
        )
        self._feed = float(words["F"]) / 60 if "F" in words else self._feed
        self._check_move(start, end)
        length = math.dist(start[:3], end[:3])
        least_s = length / min(self._feed, self.speed_limit) if length else abs(end[3] - start[3]) / self._feed
        speeds = math.inf, math.inf, printer["max_z_velocity"], self._turn_limits[0]
        accelerations = math.inf, math.inf, printer["max_z_accel"], self._turn_limits[1]
        motors.queue(self._next_start_s(), end, least_s, speeds, accelerations, self.acceleration)
        self._busy_until_s = motors.moves[-1].end_s if motors.moves else self._busy_until_s

    def _check_move(self, start: Counts, end: Counts) -> None:
        for axis, was, to, (low, high) in zip("xyz", start, end, self.frame.travel, strict=False):
            if to != was and not (axis in self.homed and low <= to <= high):
                why = "Move out of range" if axis in self.homed else "Must home axis first"
                raise CommandError(f"{why}: {end[0]:.3f} {end[1]:.3f} {end[2]:.3f} [0.000]")

    def _manual_stepper(self, words: Words) -> None:
        if "GCODE_AXIS" in words:
            if self._turn_letter and words["GCODE_AXIS"]:
                raise CommandError("Must unregister axis first")
            self._turn_letter = words["GCODE_AXIS"]
            self._turn_limits = float(words.get("LIMIT_VELOCITY", 1e6)), float(words.get("LIMIT_ACCEL", 1e6))
        elif self._turn_letter:
            raise CommandError("Must unregister from gcode axis first")
        elif "SET_POSITION" in words:
            self.motors.forget((*self.motors.counts[:3], float(words["SET_POSITION"])))

    def _set_position(self, words: Words) -> None:
        self.motors.forget(
            tuple(float(words.get(key, was)) for key, was in zip("XYZ-", self.motors.counts, strict=True))
        )
        self.homed |= set(words.get("SET_HOMED", "XYZ").lower())
        self.homed -= set(words.get("CLEAR_HOMED", "").lower())

    def _start_homing(self, words: Words) -> None:
        sideways, down = not words or "X" in words, not words or "Z" in words
        lasts_s = sideways * self.frame.sideways_homing_s(self.motors, (self.speed_limit,) * 2)
        self._homing = True
        self._when_still(partial(self._end_homing, sideways, down), lasts_s + down * self.frame.z_homing_s(self.motors))

    def _end_homing(self, sideways: bool, down: bool) -> None:
        self._homing, self._busy_until_s = False, self.now_s
        if sideways:
            self.frame.home_sideways(self.motors)
        if down and not self.frame.home_z(self.motors, self._guarded and self._has_switch):
            self.shut_down("the nozzle touching something while homing")
            self._send("!! Homing failed due to printer shutdown")
        else:
            self.homed |= set("xy" * sideways + "z" * down)
        self._send("ok")

    @property
    def _has_switch(self) -> bool:
        return "gcode_button jigcell_contact" in self.config

    def _report(self, _: Words) -> list[str]:
        """The position is the last target, even in mid-move."""
        x, y, z, turn = self.motors.target
        switch = "NONE" if not self._has_switch else "PRESSED" if self.frame.touching(self.motors) else "RELEASED"
        return [
            f"// jigcell at {x:.4f} {y:.4f} {z:.4f} {turn if self._turn_letter else 0:.4f} "
            f"homed={''.join(sorted(self.homed))} switch={switch} heaters={'on' if self.heater_on else 'off'}"
        ]
