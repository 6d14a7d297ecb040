"""What commands print, and how they end."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

Report = Callable[[str, int, int], None]
"""Takes a stage's name, how much of it is done, and its total (0 when unknown)."""
_ABSURDLY_LONG_WORD = re.compile(r"[^\s/]{256,}")
"""Longer than any file name. Shown in full, it would bury the rest of a message."""


class Exit(IntEnum):
    DONE = 0
    INCOMPLETE = 1
    BAD_INPUT = 2
    STOPPED = 3


def _printable(text: str) -> str:
    """File names and firmware messages must not steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(line: str) -> None:
    print(_printable(line), flush=True)


def complain(line: str) -> None:
    line = _ABSURDLY_LONG_WORD.sub(lambda word: f"{word[0][:60]}...{word[0][-20:]}", line)
    print(f"jigcell: {_printable(line)}", file=sys.stderr, flush=True)


@contextmanager
def progress() -> Iterator[Report]:
    """Show progress on standard error: a bar on a terminal, else a line for each stage and quarter."""
    console = Console(stderr=True)
    if not console.is_terminal:
        shown: set[tuple[str, int]] = set()

        def log(stage: str, done: int, total: int) -> None:
            step = (stage, 4 * done // total if total else 0)
            if step not in shown:
                shown.add(step)
                print(_printable(f"{stage} {done}/{total}" if total else stage), file=sys.stderr, flush=True)

        yield log
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, done: int, total: int) -> None:
            label = f"{stage} {done}/{total}" if total else stage
            bar.update(task, description=_printable(label), completed=done, total=total + 1e-9 if total else 1)

        yield show
