"""The `jigcell` command: the only place that wires everything together."""

import os
from collections.abc import Sequence
from typing import NoReturn

__all__ = ["main"]


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    # jigcell's matrices are small, and the linear algebra library's threads would only contend with its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from jigcell.cli import app  # Worker processes import the launcher again, and need none of the commands.

    app.main(args)
