"""Reads Grbl's lines. No I/O."""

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
