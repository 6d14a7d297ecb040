"""Runs another program, such as a camera's or a notifier's, with a time limit and out of the reach of Ctrl-C."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import IO

_POLL_S = 0.05
"""Windows delivers no signal during a wait for a process, so each wait is short."""
_SIGKILL = 9

# A session of its own, or on Windows a hidden console of its own, keeps the terminal's signals from the program.
# The Ctrl-C that pauses a run must not spoil its photo, and the one that stops it must not kill the message about that.
if sys.platform == "win32":
    _CREATION_FLAGS = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _CREATION_FLAGS = 0


def run_program(
    words: Sequence[str],
    timeout_s: float,
    *,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    output: IO[bytes] | int = subprocess.DEVNULL,
    variables: Mapping[str, str] | None = None,
    give_up: threading.Event | None = None,
) -> int | None:
    """The exit status, or None after the timeout or once `give_up` is set. Raises `OSError` if it cannot start.

    However the wait is cut short, the program is killed together with its children.
    """
    process = subprocess.Popen(
        [shutil.which(words[0]) or words[0], *words[1:]],  # Windows itself looks only for NAME.exe, not NAME.bat.
        stdin=stdin,
        stdout=output,
        stderr=output,
        env={**os.environ, **(variables or {})},
        start_new_session=True,
        creationflags=_CREATION_FLAGS,
    )
    try:
        deadline_s = monotonic() + timeout_s
        while monotonic() < deadline_s and not (give_up and give_up.is_set()):
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_S)
        return None
    finally:
        if process.returncode is None:
            _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    """What hangs, and holds the camera, may be a script's child."""
    with suppress(OSError):
        if sys.platform == "win32":
            import psutil

            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
        else:
            os.killpg(process.pid, _SIGKILL)
    with suppress(OSError, subprocess.TimeoutExpired):
        process.kill()
        process.wait(1)
