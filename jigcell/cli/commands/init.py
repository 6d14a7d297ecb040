"""`jigcell init`."""

from pathlib import Path
from typing import Annotated

import typer

from jigcell.cli.terminal import say
from jigcell.config import PROFILES, InputError, profile_text

_MACHINES = "; ".join(f"{name}: {about}" for name, about in PROFILES.items())


def init(
    rig: Annotated[Path, typer.Argument(metavar="[RIG.yaml]", help="The file to write.")] = Path("rig.yaml"),
    machine: Annotated[str, typer.Option("--machine", "--protocol", metavar="NAME", help=f"{_MACHINES}.")] = "grbl",
) -> None:
    """Write a commented rig file for your kind of machine."""
    text = profile_text(machine.lower())
    if rig.is_dir():
        rig /= "rig.yaml"
    if rig.exists():
        raise InputError(f"{rig} exists already. Give another name, or delete it first.")
    try:
        rig.parent.mkdir(parents=True, exist_ok=True)
        with rig.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {rig}: {error.strerror}. Give another path.") from None
    others = ", ".join(name for name in PROFILES if name != machine.lower())
    say(f"Wrote {rig} for {PROFILES[machine.lower()]}. (--machine also takes {others}.)")
    say(f"Next: set the lines marked EDIT, then run jigcell doctor {rig}")
