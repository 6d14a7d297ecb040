"""Reads and writes rig files, and finds the shipped profiles."""

from importlib.resources import files
from pathlib import Path

from pydantic import ValidationError

from jigcell.config.errors import InputError
from jigcell.config.files import FORMAT, read_text, write_atomically
from jigcell.config.rig import Rig
from jigcell.config.validation_errors import first_complaint
from jigcell.config.yaml_loader import Malformed, dump, parse

PROFILES = {
    "grbl": "a gantry with a rotary axis, on grblHAL or FluidNC",
    "grbl-servo": "a hobby CNC on stock Grbl, with a servo to turn the nozzle",
    "marlin": "an Opulo LumenPnP",
    "dobot": "a Dobot Magician under a fixed camera",
}


def load_rig(path: Path) -> Rig:
    """Raises `InputError` with the line, the key and a suggestion."""
    return _validated(read_text(path, "rig file"), str(path))


def save_rig(rig: Rig, path: Path) -> None:
    write_atomically(path, dump(rig.model_dump(mode="json")).encode())


def profile_text(name: str) -> str:
    """A shipped rig file, with its comments."""
    if name not in PROFILES:
        raise InputError(f"There is no profile for {name!r}. Choose one of {', '.join(PROFILES)}.")
    return (files("jigcell.config") / "profiles" / f"{name}.yaml").read_text("utf-8")


def load_profile(name: str) -> Rig:
    return _validated(profile_text(name), f"The profile {name}")


def _validated(text: str, name: str) -> Rig:
    try:
        document = parse(text)
    except Malformed as error:
        raise InputError(f"{name}, line {error.line}: {error}.") from None
    if not isinstance(document.content, dict):
        raise InputError(f"{name} is not a rig file: it has no sections. Write one with jigcell init.")
    if isinstance(version := document.content.get("format"), int) and version > FORMAT:
        raise InputError(f"{name} has format {version}, and this jigcell reads {FORMAT}. Upgrade jigcell.")
    try:
        return Rig.model_validate(document.content)
    except ValidationError as error:
        line, message = first_complaint(error, document)
        raise InputError(f"{name}, line {line}: {message}{'' if message.endswith('?') else '.'}") from None
