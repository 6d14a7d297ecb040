"""Puts the schema's objections to a rig file into words: the key, what is wrong, and what to write."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from jigcell.config.rig import Rig
from jigcell.config.section import Conflict, Section
from jigcell.config.yaml_loader import Document, KeyPath, dotted

_REMEDIES = {
    "finite_number": "Write a finite number",
    "string_type": "Write it as text, in quotes",
    "tuple_type": "Write a list in square brackets",
    "model_type": "It is a section: put its settings below it, indented, each as `key: value`",
}


def first_complaint(error: ValidationError, document: Document) -> tuple[int, str]:
    """The line and the message. A misspelt key comes first, since it also shows up as a missing one."""
    problems = error.errors()
    problem = min(problems, key=lambda each: (each["type"] != "extra_forbidden", document.line_of(each["loc"])))
    path = problem["loc"]
    if isinstance(conflict := problem.get("ctx", {}).get("error"), Conflict):
        return document.line_of(path := (*path, *conflict.key.split("."))), f"{dotted(path)}: {conflict}"
    if problem["type"] == "extra_forbidden":
        return document.line_of(path), f"{dotted(path)} is not a setting. {_suggest_key(path)}"
    if problem["type"] == "missing" and isinstance(path[-1], str):
        return document.line_of(path), f"{dotted(path)} is missing. Add it"
    while path not in document.lines and path:  # A union adds its members' names, and a short list its next index.
        path = path[:-1]
    return document.line_of(path), f"{dotted(path)}{_objection(problem)}"


def all_keys(section: type[Section] = Rig, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, field in section.model_fields.items():
        yield (*path, name)
        for inner in _sections(field.annotation):
            yield from all_keys(inner, (*path, name))


def closest(word: str, choices: Iterable[str]) -> str | None:
    names = list(choices)
    with_unit = [name for name in names if name.startswith(f"{word.lower()}_")]
    return next(iter(with_unit or difflib.get_close_matches(word[:100].lower(), names, 1)), None)


def _sections(annotation: Any) -> list[type[Section]]:
    kinds = (annotation, *get_args(annotation))
    return [kind for kind in kinds if not get_args(kind) and isinstance(kind, type) and issubclass(kind, Section)]


def _suggest_key(path: KeyPath) -> str:
    *parent, name = (key for key in path if isinstance(key, str))
    siblings = [key[-1] for key in all_keys() if list(key[:-1]) == parent]
    if homes := [dotted(key[:-1]) or "no section" for key in all_keys() if key[-1] == name]:
        return f"It belongs under {' or '.join(homes)}: check its indentation"
    if match := closest(name, siblings):
        return f"Did you mean {match}?"
    return f"The settings here are {', '.join(siblings)}"


def _objection(problem: ErrorDetails) -> str:
    kind, given, context = problem["type"], problem["input"], problem.get("ctx", {})
    shown = f"{given!r:.60}"
    if given is None:
        return " has no value. Give it one, or remove the line"
    if kind == "value_error":
        return f" is {shown}: {context['error']}"
    if kind in ("float_parsing", "float_type", "int_parsing", "int_type", "int_from_float"):
        comma = isinstance(given, str) and re.fullmatch(r"-?[\d.]+,\d+", given)
        hint = "with a point for decimals and no comma" if comma else "without a unit"
        return f" is {shown}. Write a {'whole ' if kind.startswith('int') else ''}number, {hint}"
    if kind == "literal_error":
        return f" is {shown}. Write {context['expected']}"
    if kind in ("missing", "too_long") and context.get("max_length", 2) == 2:
        return f" is {shown}. Write two numbers, as in [10, 20.5]"
    return f" is {shown}. {_REMEDIES.get(kind) or problem['msg'].replace('Input', 'It', 1)}"
