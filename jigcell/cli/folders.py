"""Where a command writes."""

import itertools
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from jigcell.cli.terminal import say
from jigcell.config.errors import InputError
from jigcell.ownership import OutputFolder, Outputs

OutOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Folder for the results.", show_default="a new one under runs/")
]
RunArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The run's folder.", readable=False)]


def output_folder(out: Path | None, command: str) -> Path:
    """Make the folder that `--out` names, or a new one under `runs/`, and check that it takes files."""
    try:
        folder = out or _new_folder(command)
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to {out or 'runs'}: {error.strerror}. Give another folder with --out."
        ) from None
    if out is None:
        say(f"Writing to {folder}")
    return folder


@contextmanager
def claimed(
    folder: Path, outputs: Outputs, patterns: Collection[str] | None = None, inputs: Iterable[Path | None] = ()
) -> Iterator[OutputFolder]:
    """Wrap all of a command's writing in this. It refuses at the start if a file that is not the command's would go."""
    owned = OutputFolder(folder, outputs)
    with ExitStack() as stack:
        try:
            stack.enter_context(owned.writing(patterns, filter(None, inputs)))
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Check the folder.") from None
        yield owned


def _new_folder(command: str) -> Path:
    stem = f"{command}-{datetime.now():%Y%m%d-%H%M%S}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder
