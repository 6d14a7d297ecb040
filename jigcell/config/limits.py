"""Limits that hold for every key of the rig file, so that a slip of the finger is refused where it was typed.

They are far wider than any real machine needs. A section may set narrower ones.
"""

import re
from pathlib import PurePath

MAX_TEXT_LENGTH = 4_000
MAX_LIST_LENGTH = 200
MAX_NAME_BYTES = 240
"""File systems allow 255, and the calibration's draft has a longer name than the calibration."""
_PATH_KEYS = ("calibration", "port")
_MAX_NUMBER = 1e9
_MAX_BY_UNIT = {"_mm": 100_000.0, "_deg": 1_000_000.0}
_RANGES = {
    "thickness_mm": (0.05, 50.0),
    "largest_mm": (2.0, 1_000.0),
    "cup_diameter_mm": (0.1, 200.0),
    "spring_travel_mm": (0.01, 200.0),
    "px_per_mm": (0.2, 500.0),
    "height_mm": (5.0, 20_000.0),
}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f\ud800-\udfff]")


def check_limits(key: str, value: object) -> None:
    """Raises `ValueError` with the remedy."""
    if isinstance(value, tuple):
        if len(value) > MAX_LIST_LENGTH:
            raise ValueError(f"give at most {MAX_LIST_LENGTH} entries")
        for item in value:
            check_limits(key, item)
    elif isinstance(value, str):
        if len(value) > MAX_TEXT_LENGTH:
            raise ValueError(f"write at most {MAX_TEXT_LENGTH:,} characters")
        if _CONTROL_CHARACTER.search(value):
            raise ValueError("it holds a control character. To keep a backslash as typed, use single quotes")
        if key in _PATH_KEYS and any(len(name.encode()) > MAX_NAME_BYTES for name in PurePath(value).parts):
            raise ValueError(f"the name is too long, so shorten it to {MAX_NAME_BYTES} characters or fewer")
    elif isinstance(value, int | float):
        largest = next((limit for unit, limit in _MAX_BY_UNIT.items() if key.endswith(unit)), _MAX_NUMBER)
        low, high = _RANGES.get(key, (-largest, largest))
        if not low <= value <= high:
            raise ValueError(f"that is out of range, so check the unit, and give {low:,.10g} to {high:,.10g}")
