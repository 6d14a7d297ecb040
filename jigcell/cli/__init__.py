"""The `jigcell` command. It parses arguments, calls `jigcell.app`, and shows what happens."""

import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    # jigcell's matrices are small, and the linear algebra library's threads would only contend with its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # With these transforms, Windows takes up to a minute to open some webcams.
    os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows writes redirected output in a legacy code page, which may lack the letters of a file's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    from jigcell.cli.launcher import launch  # Only now, because NumPy and OpenCV read settings as they load.

    launch(args)
