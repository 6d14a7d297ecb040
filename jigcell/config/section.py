"""What all sections of the rig file share: a base class, common types, and limits on every value."""

import re
import shlex
from pathlib import PurePath
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

# Limits on every key, so that a typing slip is refused at its line. All are assumed, and far wider than any real
# machine needs. A section may set narrower ones.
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
_WINDOWS_PATH = re.compile(r"""(^|[\s"'=])([A-Za-z]:|\\|\.\.?)\\""")
_SHELL_ESCAPE = re.compile(r"""\\[ "']""")


class Section(BaseModel):
    """A section is immutable, and refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_unset_keys(cls, content: object) -> object:
        """Accept an empty section, and treat an optional key that is given as `none` as left out."""
        if not isinstance(content, dict):
            return {} if content is None else content
        return {key: value for key, value in content.items() if not (_is_none(value) and cls._is_optional(key))}

    @classmethod
    def _is_optional(cls, key: str) -> bool:
        if key not in cls.model_fields or cls.model_fields[key].is_required():
            return False
        default = cls.model_fields[key].get_default(call_default_factory=True)
        return default in (None, (), {}) or isinstance(default, Section)

    @field_validator("*")
    @classmethod
    def _within_limits(cls, value: object, info: ValidationInfo) -> object:
        check_limits(info.field_name or "", value)
        return value


def _is_none(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.lower() == "none")


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("write it as [lowest, highest]")
    return span


Span = Annotated[tuple[float, float], AfterValidator(_ascending)]
Positive = Annotated[float, Field(gt=0)]
Seconds = Annotated[float, Field(ge=0, le=3600)]
Lower = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
"""Lets a keyword be typed in any case."""
Upper = BeforeValidator(lambda word: word.upper() if isinstance(word, str) else word)


class Conflict(ValueError):
    """Keys that are each valid disagree. `key` is the one to change, relative to the section that raises this."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def check_limits(key: str, value: object) -> None:
    """Raise `ValueError`, with the remedy, if the value is outside the limits for its key."""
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


def _output_command(line: str) -> str:
    """Accept only an M-code or a dwell, so that no setting can move the arm without the safety layer."""
    words = " ".join(line.upper().split())
    if len(words) > 64 or not re.fullmatch(r"(M\d+|G0?4)( ?[A-FH-W]-?\d+(\.\d+)?)*", words, re.ASCII):
        raise ValueError("write one M-code or G4, such as M106 P1 S255, with no X, Y, Z or comment, in 64 characters")
    return words


def _words(command: object) -> object:
    """A command may be one line, which is split at spaces outside quotes. No shell runs it."""
    if isinstance(command, list):
        return [str(word) if isinstance(word, int | float) else word for word in command]
    if not isinstance(command, str):
        return command
    check_limits("command", command)  # Splitting is slow on a very long line.
    splitter = shlex.shlex(command, posix=True)
    splitter.whitespace_split, splitter.commenters = True, ""
    # Backslashes are kept, unless the line escapes a space or a quote as a Unix shell does.
    if _WINDOWS_PATH.search(command) or not _SHELL_ESCAPE.search(command):
        splitter.escape = ""
    try:
        return list(splitter)
    except ValueError:
        raise ValueError("close the quote, or write the command as a list of words") from None


def as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Commands = Annotated[tuple[Annotated[str, AfterValidator(_output_command)], ...], BeforeValidator(as_list)]
CommandWords = Annotated[tuple[str, ...], BeforeValidator(_words)]
"""A program and its arguments."""
