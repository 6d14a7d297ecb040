"""What all sections of the rig file have in common."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Section(BaseModel):
    """Immutable, and strict about unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _ascending(span: tuple[float, float]) -> tuple[float, float]:
    if span[0] >= span[1]:
        raise ValueError("write it as [lowest, highest]")
    return span


Span = Annotated[tuple[float, float], AfterValidator(_ascending)]
Positive = Annotated[float, Field(gt=0)]
Seconds = Annotated[float, Field(ge=0, le=3600)]


class Conflict(ValueError):
    """Keys that are each valid disagree. `key` is the one to change, counted from the section that found it."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def _output_command(line: str) -> str:
    """Only these reach the firmware from a rig file, so that no setting can move the arm past the safety layer."""
    words = " ".join(line.upper().split())
    if not re.fullmatch(r"(M\d+|G0?4)( ?[A-Z]-?\d*\.?\d*)*", words, re.ASCII) or "G" in words[1:] or len(words) > 64:
        raise ValueError("write one M-code or G4 of at most 64 characters, with no comment, such as M106 P1 S255")
    return words


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Commands = Annotated[tuple[Annotated[str, AfterValidator(_output_command)], ...], BeforeValidator(_listed)]
