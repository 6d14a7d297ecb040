"""Emulates a 3D printer's stock Marlin 2.1: only the differences from a LumenPnP's. The motor on E turns the nozzle."""

import math
from collections.abc import Callable
from functools import partial

from jigcell.sim.firmware.frame import PrinterFrame
from jigcell.sim.firmware.marlin import MarlinBoard, MarlinMachine, Words
from jigcell.sim.firmware.motors import Counts, Mechanism

# Marlin's defaults.
_MAX_EXTRUSION_MM = 200.0
_FILAMENT_MM2 = math.pi * 1.75**2 / 4
_ROOM_C = 25.0


class PrinterBoard(MarlinBoard):
    """The motors count the turn in degrees, and the firmware counts it in millimetres of filament."""

    def __init__(self, machine: MarlinMachine, mechanism: Mechanism, frame: PrinterFrame) -> None:
        self.frame = frame
        self.eeprom: dict[str, Words] = {
            "M200": {"S": 0, "D": 1.75},
            "M92": self._by_letter(machine.steps_per_unit, machine.deg_per_unit),
            "M203": self._by_letter(machine.speeds, 1 / machine.deg_per_unit),
            "M201": self._by_letter(machine.accelerations, 1 / machine.deg_per_unit),
            "M204": dict.fromkeys("PRT", machine.accelerations[0]),
            "M205": {"X": 10, "Y": 10, "Z": 0.3, "E": 5},
            "M420": {"S": 0},
            "M412": {"S": 1},
        }
        """What each boot loads into `stored`, by the command that sets it."""
        super().__init__(machine, mechanism)

    @staticmethod
    def _by_letter(values: Counts, e_scale: float) -> Words:
        return dict(zip("XYZE", (*values[:3], values[3] * e_scale), strict=True))

    def _boot(self) -> None:
        self.stored = {code: dict(words) for code, words in self.eeprom.items()}
        self.targets_c = {"T": 0.0, "B": 0.0}
        self.cold_extrusion = False
        self.flow = 1.0
        self._e_offset_mm = 0.0  # What the firmware counts, beyond what the motor has turned.
        super()._boot()

    def _run(self, code: str, words: Words, line: str) -> list[str] | None:
        actions: dict[str, Callable[[], list[str] | None]] = {
            **dict.fromkeys(("M82", "M121", "M220"), list),
            **dict.fromkeys(self.stored, partial(self._store, code, words)),
            **dict.fromkeys(("M104", "M140", "M221", "M302", "M500"), partial(self._set, code, words)),
            "G28": partial(self._start_homing, line),
            "G92": partial(self._set_e, words),
            "M27": lambda: ["Not SD printing"],
            "M115": lambda: ["FIRMWARE_NAME:Marlin 2.1.2.5 (emulated) MACHINE_TYPE:3D Printer EXTRUDER_COUNT:1"],
        }
        if code == "M105":  # Its answer is on the line of its `ok`.
            heaters = " ".join(f"{name}:{_ROOM_C:.2f} /{target:.2f}" for name, target in self.targets_c.items())
            return self._defer(partial(self._send, f"ok {heaters} @:0 B@:0"))
        return actions[code]() if code in actions else super()._run(code, words, line)

    def _store(self, code: str, words: Words) -> list[str]:
        if code == "M200" and "D" in words:
            words = {"S": 1, **words} if words["D"] else {"S": 0}
        self.stored[code] |= {key: value for key, value in words.items() if key in self.stored[code]}
        return []

    def _set(self, code: str, words: Words) -> list[str]:
        if code == "M500":
            self.eeprom = {code: dict(words) for code, words in self.stored.items()}
        elif code == "M302":
            self.cold_extrusion = bool(words.get("P", self.cold_extrusion))
        elif code == "M221":
            self.flow = words.get("S", 100 * self.flow) / 100
        else:
            self.targets_c["T" if code == "M104" else "B"] = words.get("S", 0)
        return []

    def _e_mm(self, counts: Counts) -> float:
        return counts[3] / self._machine.deg_per_unit + self._e_offset_mm

    def _set_e(self, words: Words) -> list[str]:
        self._e_offset_mm += words.get("E", self._e_mm(self._target)) - self._e_mm(self._target)
        return [self._position(self._target)]

    def _move(self, words: Words) -> list[str]:
        """A refused extrusion is skipped, but counted as made."""
        wanted_mm = words.get("E", self._e_mm(self._target)) - self._e_mm(self._target)
        fed_mm, complaints = wanted_mm * self.flow / (_FILAMENT_MM2 if self.stored["M200"]["S"] else 1), []
        if abs(fed_mm) > 1e-9 and not self.cold_extrusion:
            fed_mm, complaints = 0.0, ["echo: cold extrusion prevented"]
        elif abs(fed_mm) > _MAX_EXTRUSION_MM:
            fed_mm, complaints = 0.0, ["echo: too long extrusion prevented"]
        self._e_offset_mm += wanted_mm - fed_mm
        self.settings["M204 T"] = self.stored["M204"]["P" if fed_mm else "T"]
        return complaints + super()._move(words | {"E": self._target[3] + fed_mm * self._machine.deg_per_unit})

    def _start_homing(self, line: str) -> list[str]:
        everything = not set("XYZ") & set(line)
        sideways, down = everything or "X" in line, everything or "Z" in line
        speeds = self.stored["M203"]["X"], self.stored["M203"]["Y"]
        lasts_s = sideways * self.frame.sideways_homing_s(self.motors, speeds) + down * self.frame.z_homing_s(
            self.motors
        )
        return self._defer(partial(self._end_homing, sideways, down), lasts_s)

    def _end_homing(self, sideways: bool, down: bool) -> None:
        if sideways:
            self.frame.home_sideways(self.motors)
        if down:
            self.frame.home_z(self.motors, stops_on_contact=self._machine.endstop == "z_min")
        self.stored["M420"]["S"] = self.eeprom["M420"]["S"]
        self._homed, self._moved_s, self._dropped_target = self._homed or down, self.now_s, None
        self._send(self._position(self.motors.counts), "ok")

    def _position(self, counts: Counts) -> str:
        """It counts no steps of E."""
        return super()._position((*counts[:3], self._e_mm(counts))).rpartition(" E:")[0]

    def _endstops(self) -> list[str]:
        closed = dict.fromkeys(("x_min", "y_min", "z_min", "filament"), False)
        closed["z_min"] = self.mechanism.pose.z_mm <= self.frame.corner[2]
        if name := self._machine.endstop:
            closed[name] = closed.get(name, False) or self.frame.touching(self.motors)
        return [
            "Reporting endstop status",
            *(f"{name}: {'TRIGGERED' if on else 'open'}" for name, on in closed.items()),
        ]

    def _stored_settings(self) -> list[str]:
        rows = ((code, (f"{key}{value:.2f}" for key, value in words.items())) for code, words in self.stored.items())
        return [f"echo:  {code} {' '.join(words)}" for code, words in rows]
