"""The `jigcell` command: the only place that wires everything together."""

from collections.abc import Sequence
from typing import NoReturn

__all__ = ["main"]


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    from controller.cli import app  # Worker processes import the launcher again, and need none of the commands.

    app.main(args)
