"""Which G-code lines a rig file may send to the firmware. They do not pass through the safety layer."""

import re

_WORD = re.compile(r"([A-Z])(-?\d+(?:\.\d+)?)")

_SAFE_PARAMETERS = {
    **dict.fromkeys(("G4", "M355"), "PS"),  # Dwell; case light.
    **dict.fromkeys(("M3", "M4", "M380", "M381"), "S"),  # Spindle output; solenoid.
    **dict.fromkeys(("M5", "M7", "M8", "M9", "M10", "M11", "M400"), ""),  # Spindle, coolant and vacuum; wait.
    **dict.fromkeys(("M62", "M63", "M64", "M65", "M107"), "P"),  # Digital outputs; fan off.
    **dict.fromkeys(("M67", "M68"), "EQ"),  # Analogue outputs.
    "M42": "PST",  # Any pin. Its I parameter would reach the motors' pins too.
    "M106": "PS",  # Fan on.
    "M150": "RUBWPISK",  # LEDs.
}
"""Codes that only switch an output or wait, with the parameters that each may have."""

HEATS = "switches a heater on"
_HAZARDS = {
    "can move the arm": (6, 23, 24, 32, 48, 98, 125, 240, 290, 401, 402, 600, 701, 702, *range(810, 820), 1000),
    "changes the coordinates or the limits": (92, 121, 206, 211, 420, 428, 501, 502, 851),
    "releases the motors": (18, 81, 84),
    HEATS: (104, 109, 140, 141, 190, 191, 303, 306),
}
"""Dangerous M-codes, by what they do in Marlin or Grbl."""


def code_of(line: str) -> str:
    """The line's first word, without leading zeros: M3 for `M03 S1000`."""
    letter, number = _WORD.findall(line)[0]
    return f"{letter}{float(number):g}"


def is_known_safe(line: str) -> bool:
    allowed = _SAFE_PARAMETERS.get(code_of(line))
    return allowed is not None and all(letter in allowed for letter, _ in _WORD.findall(line)[1:])


def hazard_of(line: str) -> str | None:
    """What harm the line is known to do, if any. Grbl runs every M-code on a line, so all of them count."""
    numbers = {float(number) for letter, number in _WORD.findall(line) if letter == "M"}
    return next((hazard for hazard, codes in _HAZARDS.items() if numbers & set(codes)), None)


def consent_for(line: str) -> str:
    return f"allow it with allow_commands: [{code_of(line)}] under arm"
