"""Ctrl-C and SIGTERM, turned into a pause or a stop."""

import os
import select
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from jigcell.drivers.errors import Stopped
from jigcell.drivers.safety import SafeArm

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def obey_signals(arm: SafeArm, *, pausable: bool = True) -> Iterator[None]:
    """One Ctrl-C pauses at the next checkpoint, and Enter goes on. A second, or SIGTERM, stops the machine at once.

    With no terminal to press Enter on, the pause ends the work there. Every ending raises `Stopped`.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupted = stopping = False

    def on_signal(number: int, _: FrameType | None) -> None:
        nonlocal interrupted, stopping
        if number == signal.SIGINT and pausable and not interrupted:
            interrupted = True
            arm.pause()
            _tell("Pausing at the next safe point. Ctrl-C again stops at once." + " Enter goes on." * _has_terminal())
        elif not stopping:
            stopping = True
            arm.stop()
            if not arm.busy:  # Nothing moves, and a long computation or a prompt would not notice.
                raise Stopped("Stopped by the operator.")

    def while_paused() -> None:
        nonlocal interrupted
        if interrupted and not _has_terminal():
            raise Stopped("Stopped by the operator, at a safe point.")
        if interrupted and _enter_pressed():
            interrupted = False
            arm.resume()

    # A signal that is ignored, as under nohup, stays so.
    wanted = [number for number in _SIGNALS if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, on_signal) for number in wanted}
    hook, arm.while_paused = arm.while_paused, while_paused
    try:
        yield
    finally:
        arm.while_paused = hook
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _tell(line: str) -> None:
    """Unbuffered, because a signal can arrive in the middle of a print."""
    with suppress(OSError):
        os.write(2, f"\n{line}\n".encode())


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _enter_pressed() -> bool:
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.kbhit() and msvcrt.getwch() == "\r"
    return bool(select.select([sys.stdin], [], [], 0)[0] and sys.stdin.readline())
