"""Parses Grbl's lines, and puts its error codes, alarm codes and held states into words. No I/O."""

import re
from dataclasses import dataclass

from jigcell.drivers.gcode import NUMBER

_VECTOR = re.compile(rf"{NUMBER}(?:,{NUMBER}){{2,8}}")
_STATUS = re.compile(r"<(Idle|Run|Hold|Jog|Alarm|Door|Check|Home|Sleep|Tool|Starting)(:\d+)?\|(.*)>")
_PROBE = re.compile(rf"\[PRB:({_VECTOR.pattern}):([01])\]")
_CODE = re.compile(r"(error|ALARM):(\d{1,3})")
_SETTING = re.compile(r"\$([\w/]+)=(.*)")


@dataclass(frozen=True)
class Ok:
    pass


@dataclass(frozen=True)
class Error:
    code: int


@dataclass(frozen=True)
class Alarm:
    code: int


@dataclass(frozen=True)
class Status:
    state: str
    """With its sub-state, as in Hold:0."""
    position: tuple[float, ...]
    is_machine: bool
    """False for work coordinates, to which the offset must be added."""
    offset: tuple[float, ...] | None
    pins: str


@dataclass(frozen=True)
class Probe:
    position: tuple[float, ...]
    touched: bool


@dataclass(frozen=True)
class Setting:
    name: str
    value: str


@dataclass(frozen=True)
class Banner:
    text: str


@dataclass(frozen=True)
class Message:
    """Anything else in square brackets, or a startup block's result."""

    text: str


@dataclass(frozen=True)
class Garbled:
    text: str


Reply = Ok | Error | Alarm | Status | Probe | Setting | Banner | Message | Garbled


def parse(line: str) -> Reply:
    if line == "ok":
        return Ok()
    if line.startswith("[MSG:") and line.endswith("]"):  # FluidNC's may hold any text.
        return Message(line)
    if not (line.isascii() and line.isprintable()):
        return Garbled(line)
    if found := _STATUS.fullmatch(line):
        return _status(found[1] + (found[2] or ""), found[3]) or Garbled(line)
    if found := _CODE.fullmatch(line):
        return Error(int(found[2])) if found[1] == "error" else Alarm(int(found[2]))
    if line.startswith("[PRB"):
        found = _PROBE.fullmatch(line)
        return Probe(_vector(found[1]), found[2] == "1") if found else Garbled(line)
    if found := _SETTING.fullmatch(line):
        return Setting(found[1], found[2])
    if line.startswith("Grbl"):
        return Banner(line)
    return Message(line) if line.startswith(">") or line[:1] + line[-1:] == "[]" else Garbled(line)


def _vector(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def _status(state: str, text: str) -> Status | None:
    fields = dict(field.partition(":")[::2] for field in text.split("|"))
    position, offset = fields.get("MPos") or fields.get("WPos", ""), fields.get("WCO")
    if not _VECTOR.fullmatch(position) or (offset is not None and not _VECTOR.fullmatch(offset)):
        return None
    return Status(state, _vector(position), "MPos" in fields, _vector(offset) if offset else None, fields.get("Pn", ""))


GARBLED_LINE = {1, 2, 11, 21, 22, 23, 24, 25, 26, 28, 30, 31, 33, 36}
"""The driver's lines cause these errors only when they are damaged in transmission."""
_ERRORS = {
    3: "it is no $ command",
    5: "homing is off; fit home switches and set $22=1",
    7: "its settings were unreadable and have been reset",
    8: "the machine is not idle",
    9: "an alarm has locked it",
    13: "the safety door is open",
    15: "it is beyond the travel",
    20: "this firmware lacks that command or axis; check the vacuum's commands and arm.axes",
    45: "a limit switch is engaged",
    46: "it must be homed",
    79: "it needs a reset",
}
_ALARMS = {
    1: "a limit switch was hit. Move the axis off it, and check arm.workspace",
    2: "the target is beyond the soft limits. Make arm.workspace smaller",
    3: "it was reset while moving",
    4: "the contact switch was closed before the press. Check the switch and $6",
    5: "the probe touched nothing. Check the switch",
    6: "homing was reset",
    7: "the door opened during homing",
    8: "homing could not leave a switch. Raise $27, or check the wiring",
    9: "homing found no switch. Check the wiring and $23",
}
_OWN_ALARMS = {
    "Grbl": {10: "homing found no second switch on a dual axis"},
    "grblHAL": {
        10: "the emergency stop is pressed. Release it",
        11: "it must be homed",
        12: "a limit switch is engaged. Move the axis off it",
        13: "probe protection tripped",
        17: "a motor driver reports a fault",
    },
    "FluidNC": {
        10: "spindle control failed",
        11: "an input was active at the start",
        13: "it made a hard stop",
        14: "it must be homed",
    },
}
_CYCLE_START = "press cycle start on the machine, which finishes any move that was under way"
_HELD_STATES = {
    "Hold": f"The machine is in a feed hold (Hold). When all is clear, {_CYCLE_START}",
    "Door": f"The machine's safety door was opened (Door). Close it, and {_CYCLE_START}",
    "Tool": f"The machine is waiting for a tool change (Tool). When all is clear, {_CYCLE_START}",
    "Sleep": "The machine was put to sleep (Sleep). Reset it",
    "Check": "The machine is in G-code check mode (Check). Reset it",
    "Jog": "The machine is being jogged from elsewhere (Jog). Finish that",
}
_HELD_INPUTS = {"E": "emergency stop", "D": "safety door switch", "H": "feed hold button", "R": "reset button"}
_UNLISTED = "see the firmware's list of codes"


def error_text(code: int) -> str:
    return _ERRORS.get(code, _UNLISTED)


def hold_text(state: str, pins: str) -> str | None:
    """What a person must do to release the machine, if a status report shows that one is holding it."""
    if text := _HELD_STATES.get(state.partition(":")[0]):
        return f"{text}. Then resume."
    if pressed := [name for pin, name in _HELD_INPUTS.items() if pin in pins]:
        return f"The machine's {pressed[0]} is active. Release it, or check its wiring. Then resume."
    return None


def alarm_text(code: int, family: str) -> str:
    """From 10 up, each family of firmware has its own meanings."""
    return (_ALARMS | _OWN_ALARMS[family]).get(code, _UNLISTED)
