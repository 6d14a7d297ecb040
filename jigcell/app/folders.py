"""Choosing and claiming the folder that a command writes to."""

import itertools
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from jigcell.config.errors import InputError
from jigcell.ownership import OutputFolder, Outputs


def output_folder(out: Path | None, command: str, say: Callable[[str], None]) -> Path:
    """Make the folder that `--out` names, or a new one under `runs/`, and check that files can be written there."""
    with writing_to(out or Path("runs")):
        folder = out or _new_folder(command)
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    if out is None:
        say(f"Writing to {folder}")
    return folder


@contextmanager
def writing_to(folder: Path, remedy: str = "Give another folder with --out.") -> Iterator[None]:
    """Report an `OSError` in this block as an `InputError` about the folder."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. {remedy}") from None


@contextmanager
def claimed(
    folder: Path, outputs: Outputs, patterns: Collection[str] | None = None, inputs: Iterable[Path | None] = ()
) -> Iterator[OutputFolder]:
    """Wrap all of a command's writing in this. It refuses at the start if someone else's file would be replaced."""
    owned = OutputFolder(folder, outputs)
    with ExitStack() as stack:
        with writing_to(folder, "Check the folder."):
            stack.enter_context(owned.writing(patterns, filter(None, inputs)))
        yield owned


def _new_folder(command: str) -> Path:
    stem = f"{command}-{datetime.now():%Y%m%d-%H%M%S}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder
