"""Reads and writes rig files, and explains a mistake in one: its line, its key, what is wrong and what to write."""

import difflib
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from jigcell.config.errors import InputError
from jigcell.config.files import FORMAT, read_text, write_atomically
from jigcell.config.rig import Rig
from jigcell.config.section import Conflict, Section
from jigcell.config.yaml_loader import Document, KeyPath, Malformed, dotted, dump, parse

PROFILES = {
    "grbl": "a gantry with a rotary axis, on grblHAL or FluidNC",
    "grbl-servo": "a hobby CNC on stock Grbl, with a servo to turn the nozzle",
    "marlin": "an Opulo LumenPnP",
    "dobot": "a Dobot Magician under a fixed camera",
    "klipper": "a 3D printer on Klipper",
    "printer": "a 3D printer on its stock Marlin",
}
KLIPPER_CONFIG = Path(__file__).parent / "profiles" / "jigcell.cfg"
"""The sections and macros that a Klipper needs in its printer.cfg."""
_NOT_A_RIG = "is not a rig file: it has no sections. Write one with jigcell init."
_REMEDIES = {
    "finite_number": "Write a finite number",
    "string_type": "Write it as text, in quotes",
    "tuple_type": "Write a list in square brackets",
    "model_type": "It is a section: put its settings below it, indented, each as `key: value`",
}


_Root = TypeVar("_Root", bound=Section)


def load_rig(path: str | Path) -> Rig:
    """Raises `InputError` with the line, the key and a suggestion."""
    return load_settings(Path(path), Rig, "rig file", _NOT_A_RIG)


def parse_rig(text: str, name: str) -> Rig:
    """`load_rig` for text that is not yet in its file."""
    return _validated(text, name, Rig, _NOT_A_RIG)


def load_settings(path: Path, root: type[_Root], what: str, if_no_keys: str) -> _Root:
    """Read any YAML file of settings. `what` names its role, and `if_no_keys` says what is wrong with other text."""
    return _validated(read_text(path, what), str(path), root, if_no_keys)


def save_rig(rig: Rig, path: Path) -> None:
    content = rig.model_dump(mode="json")
    # An unused section is not written, so that a release that does not know it can still read the file.
    if notify := rig.notify.model_dump(mode="json", exclude_defaults=True):
        content["notify"] = notify
    if rig.arm.api_key:
        content["arm"]["api_key"] = rig.arm.api_key
    write_atomically(path, dump(content).encode())


def profile_text(name: str) -> str:
    """The text of a shipped rig file, with its comments."""
    if name not in PROFILES:
        raise InputError(f"There is no profile for {name!r}. Choose one of {', '.join(PROFILES)}.")
    return (files("jigcell.config") / "profiles" / f"{name}.yaml").read_text("utf-8")


def load_profile(name: str) -> Rig:
    return _validated(profile_text(name), f"The profile {name}", Rig, _NOT_A_RIG)


def _validated(text: str, name: str, root: type[_Root], if_no_keys: str) -> _Root:
    try:
        document = parse(text)
    except Malformed as error:
        raise InputError(f"{name}, line {error.line}: {error}.") from None
    if not isinstance(document.content, dict):
        raise InputError(f"{name} {if_no_keys}")
    if isinstance(version := document.content.get("format"), int) and version > FORMAT:
        raise InputError(f"{name} has format {version}, and this jigcell reads {FORMAT}. Upgrade jigcell.")
    try:
        return root.model_validate(document.content)
    except ValidationError as error:
        line, message = _first_error(error, document, root)
        raise InputError(f"{name}, line {line}: {message}{'' if message.endswith('?') else '.'}") from None


def _first_error(error: ValidationError, document: Document, root: type[Section]) -> tuple[int, str]:
    """The first error's line and message. A misspelt key comes first, since it is also reported as missing."""
    problems = error.errors()
    problem = min(problems, key=lambda each: (each["type"] != "extra_forbidden", document.line_of(each["loc"])))
    path = problem["loc"]
    if isinstance(conflict := problem.get("ctx", {}).get("error"), Conflict):
        return document.line_of(path := (*path, *conflict.key.split("."))), f"{dotted(path)}: {conflict}"
    if problem["type"] == "extra_forbidden" and "://" in str(path[-1]):
        return document.line_of(path), "a URL is not a setting. To be notified, list it in quotes in notify.urls"
    if problem["type"] == "extra_forbidden":
        return document.line_of(path), f"{dotted(path)} is not a setting. {_suggest_key(path, root)}"
    if problem["type"] == "missing" and isinstance(path[-1], str):
        return document.line_of(path), f"{dotted(path)} is missing. Add it"
    while path not in document.lines and path:  # pydantic extends the path for a union or a short list.
        path = path[:-1]
    return document.line_of(path), f"{dotted(path)}{_describe(problem)}"


def all_keys(section: type[Section] = Rig, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for name, field in section.model_fields.items():
        yield (*path, name)
        for inner in _sections(field.annotation):
            yield from all_keys(inner, (*path, name))


def _sections(annotation: Any) -> list[type[Section]]:
    kinds = (annotation, *get_args(annotation))
    return [kind for kind in kinds if not get_args(kind) and isinstance(kind, type) and issubclass(kind, Section)]


def _suggest_key(path: KeyPath, root: type[Section]) -> str:
    *parent, name = (key for key in path if isinstance(key, str))
    siblings = [key[-1] for key in all_keys(root) if list(key[:-1]) == parent]
    if sections := [dotted(key[:-1]) or "no section" for key in all_keys(root) if key[-1] == name]:
        return f"It belongs under {' or '.join(sections)}: check its indentation"
    with_unit = [sibling for sibling in siblings if sibling.startswith(f"{name.lower()}_")]
    if close := with_unit or difflib.get_close_matches(name[:100].lower(), siblings, 1):
        return f"Did you mean {close[0]}?"
    return f"The settings here are {', '.join(siblings)}"


def _describe(problem: ErrorDetails) -> str:
    kind, given, context = problem["type"], problem["input"], problem.get("ctx", {})
    secret = problem["loc"][:1] == ("notify",) or "api_key" in problem["loc"]
    shown = "not valid" if secret else f"{given!r:.60}"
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
