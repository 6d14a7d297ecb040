"""Reads what the macros in jigcell.cfg print. No I/O."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jigcell.drivers.errors import RigFault
from jigcell.drivers.gcode import NUMBER
from jigcell.drivers.interfaces import ArmPose

Settings = dict[str, dict[str, Any]]
"""printer.cfg's options by section. The section `status` tells of the running Klipper."""

_REPORT = re.compile(
    rf"// jigcell at ({NUMBER}) ({NUMBER}) ({NUMBER}) ({NUMBER}) "
    r"homed=(x?y?z?) switch=(PRESSED|RELEASED|NONE) heaters=(on|off)"
)
_SECTION = "// jigcell section "


@dataclass(frozen=True)
class Report:
    pose: ArmPose
    """In the machine's own coordinates, after any offset or mesh."""
    homed: str
    touching: bool
    heating: bool


def report(lines: Iterable[str]) -> Report:
    if not (found := [match for line in lines if (match := _REPORT.fullmatch(line))]):
        raise unreadable("JIGCELL_REPORT")
    *values, homed, switch, heaters = found[-1].groups()
    return Report(ArmPose(*map(float, values)), homed, switch == "PRESSED", heaters == "on")


def settings(lines: Iterable[str]) -> Settings:
    with suppress(ValueError, TypeError):
        texts = (line.removeprefix(_SECTION).encode("ascii") for line in lines if line.startswith(_SECTION))
        sections = {name: dict(options) for name, options in map(json.loads, texts)}
        if {"printer", "status"} <= set(sections):
            return sections
    raise unreadable("JIGCELL_SETTINGS")


def unreadable(macro: str) -> RigFault:
    return RigFault(f"Klipper's answer to {macro} was missing or garbled. Restore that macro in jigcell.cfg.")


def version(lines: Iterable[str]) -> str:
    """From M115's answer."""
    found = re.search(r"FIRMWARE_VERSION:(v[\w.-]{1,60})", "\n".join(lines))
    return f"Klipper {found[1]}" if found else "Klipper"
