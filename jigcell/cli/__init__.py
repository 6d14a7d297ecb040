"""The `jigcell` command. It parses arguments, calls `jigcell.app`, and shows what happens."""

import os
from collections.abc import Sequence
from typing import NoReturn


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    # jigcell's matrices are small, and the linear algebra library's threads would only contend with its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from jigcell.cli.launcher import launch  # After that setting, which NumPy reads as it loads.

    launch(args)
