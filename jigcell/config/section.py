"""What all sections of the rig file have in common."""

import re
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

from jigcell.config.limits import check_limits


class Section(BaseModel):
    """Immutable, and strict about unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_unset_keys(cls, content: object) -> object:
        """A section may be empty. A key that is optional may be given as `none`, which is like leaving it out."""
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
    """Keys that are each valid disagree. `key` is the one to change, counted from the section that found it."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def _output_command(line: str) -> str:
    """Only these reach the firmware from a rig file, so that no setting can move the arm past the safety layer."""
    words = " ".join(line.upper().split())
    if len(words) > 64 or not re.fullmatch(r"(M\d+|G0?4)( ?[A-FH-W]-?\d+(\.\d+)?)*", words, re.ASCII):
        raise ValueError("write one M-code or G4, such as M106 P1 S255, with no X, Y, Z or comment, in 64 characters")
    return words


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Commands = Annotated[tuple[Annotated[str, AfterValidator(_output_command)], ...], BeforeValidator(_listed)]
