"""Numbers Marlin's commands, and reads its lines. No I/O."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import reduce
from operator import xor

from jigcell.drivers.gcode import NUMBER

_RESEND = re.compile(r"(?:Resend:|rs) ?N?(\d{1,10})")
_POSITION = re.compile(rf"((?:[A-Z]:{NUMBER} ?){{3,}})(?:Count.*)?")
_LIMITS = re.compile(r"Min:(.*)Max:(.*)")


class LineKind(Enum):
    OK = auto()
    BUSY = auto()
    WAITING = auto()
    """For a person, at the machine's own panel."""
    RESEND = auto()
    REJECTED = auto()
    """A line arrived damaged and was not run. A request to resend follows."""
    UNKNOWN = auto()
    ERROR = auto()
    HALTED = auto()
    START = auto()
    GARBLED = auto()
    DATA = auto()


_PATTERNS = [
    (LineKind.OK, r"ok( [A-Z][-\w.:/@ ]*)?"),
    (LineKind.WAITING, r"(echo:)?busy: ?paused.*"),
    (LineKind.BUSY, r"(echo:)?busy:.*"),
    (LineKind.RESEND, _RESEND.pattern),
    (LineKind.REJECTED, r"Error:.*Last Line: ?\d+"),
    (LineKind.UNKNOWN, r"echo:Unknown command.*"),
    (LineKind.HALTED, r"Error:.*kill\(\) called.*"),
    (LineKind.ERROR, r"Error:.*|!!.*|.*Printer stopped.*|echo:.*(endstops hit|extrusion prevented).*"),
    (LineKind.START, r"start"),
]
_KINDS = [(kind, re.compile(pattern)) for kind, pattern in _PATTERNS]


def numbered(number: int, command: str) -> bytes:
    line = f"N{number} {command}".encode("ascii")
    return b"%s*%d\n" % (line, reduce(xor, line))


def kind_of(line: str) -> LineKind:
    if not (line.isascii() and line.isprintable()):
        return LineKind.GARBLED
    return next((kind for kind, pattern in _KINDS if pattern.fullmatch(line)), LineKind.DATA)


def resend_number(line: str) -> int | None:
    return int(found[1]) if (found := _RESEND.fullmatch(line)) else None


def firmware_name(lines: Iterable[str]) -> str:
    """From M115's answer."""
    found = re.search(r"FIRMWARE_NAME:(.*?)(?: \(| [A-Z_]+:|$)", "\n".join(lines), re.MULTILINE)
    return found[1] if found else "an unnamed Marlin"


def stored_settings(lines: Iterable[str]) -> dict[str, dict[str, float]]:
    """From M503's answer: each command's values by letter. Of several extruders, the first counts."""
    settings: dict[str, dict[str, float]] = {}
    for line in lines:
        if found := re.match(r"(?:echo:)? *([GM]\d+) ([^;]*)", line):
            settings[found[1]] = _words(found[2]) | settings.get(found[1], {})
    return settings


def position(lines: Iterable[str]) -> dict[str, float]:
    """From M114's answer, by axis letter; empty if there is none."""
    found = [match[1] for line in lines if (match := _POSITION.fullmatch(line))]
    return _words(found[-1]) if found else {}


def step_counts(lines: Iterable[str]) -> str | None:
    """The part of M114's answer that counts the motors' steps, if the firmware gives it."""
    return next((line.partition("Count")[2] for line in lines if _POSITION.fullmatch(line)), None) or None


def soft_limits_on(lines: Iterable[str]) -> bool:
    return not re.search(r"\bOFF\b", " ".join(lines), re.IGNORECASE)


def soft_limits(lines: Iterable[str]) -> dict[str, tuple[float, float]]:
    """From M211's answer; empty if it gives none."""
    if not (found := _LIMITS.search(" ".join(lines))):
        return {}
    lows, highs = _words(found[1]), _words(found[2])
    return {letter: (low, highs[letter]) for letter, low in lows.items() if letter in highs}


def endstops(lines: Iterable[str]) -> dict[str, bool]:
    """From M119's answer: which are triggered."""
    found = (re.fullmatch(r"(\w+): (open|TRIGGERED)", line) for line in lines)
    return {match[1]: match[2] != "open" for match in found if match}


def i2c_byte(lines: Iterable[str]) -> int | None:
    found = re.search(r"i2c-reply: from:\d+ bytes:1 data:([0-9A-Fa-f]{2})$", "\n".join(lines), re.MULTILINE)
    return int(found[1], 16) if found else None


def converter_value(lines: Iterable[str]) -> int | None:
    found = re.search(r"\bV:(-?\d{1,9})\b", "\n".join(lines))
    return int(found[1]) if found else None


def _words(text: str) -> dict[str, float]:
    return {letter: float(value) for letter, value in re.findall(rf"([A-Z]):?({NUMBER})", text)}
