"""What commands print, and how they end."""

import re
import sys
from enum import IntEnum
from typing import NoReturn

from jigcell.app.results import Status

_ABSURDLY_LONG_WORD = re.compile(r"[^\s/\\]{256,}")
"""Longer than any file name. Shown in full, it would bury the rest of a message."""


class Exit(IntEnum):
    DONE = 0
    INCOMPLETE = 1
    BAD_INPUT = 2
    STOPPED = 3


def printable(text: str) -> str:
    """Escape control characters, so that a file name or a firmware message cannot control the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(line: str) -> None:
    print(printable(line), flush=True)


def complain(line: str) -> None:
    line = _ABSURDLY_LONG_WORD.sub(lambda word: f"{word[0][:60]}...{word[0][-20:]}", line)
    print(f"jigcell: {printable(line)}", file=sys.stderr, flush=True)


def exit_with(status: Status) -> NoReturn:
    sys.exit({"complete": Exit.DONE, "incomplete": Exit.INCOMPLETE, "stopped": Exit.STOPPED}[status])
