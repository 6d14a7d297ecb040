"""Turns errors into one line and an exit status."""

import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager

from jigcell.cli.terminal import Exit, complain
from jigcell.config.errors import InputError, is_out_of_memory

_MEMORY_REMEDY = "Close other programs, or use smaller photos, a lower camera resolution or fewer pieces."


@contextmanager
def exiting_on_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (explained := _explain(error)) is None:
            raise
        complain(explained[0])
        sys.exit(explained[1])


def _explain(error: Exception) -> tuple[str, Exit] | None:
    """The message and exit status for an error. None means that it is a bug."""
    from jigcell.drivers import RigFault, Stopped

    if isinstance(error, InputError):
        return str(error), Exit.BAD_INPUT
    if isinstance(error, RigFault | Stopped):
        return " ".join([str(error), *getattr(error, "__notes__", ())]), Exit.STOPPED
    if is_out_of_memory(error):
        return f"The computer ran out of memory. {_MEMORY_REMEDY}", Exit.STOPPED
    if isinstance(error, BrokenExecutor):
        return f"A worker process was killed, most likely for lack of memory. {_MEMORY_REMEDY}", Exit.STOPPED
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Check the path.", Exit.BAD_INPUT
    return None
