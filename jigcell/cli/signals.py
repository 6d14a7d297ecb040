"""All of the command line's signal handling. Ctrl-C and SIGTERM become a pause or a stop."""

import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from jigcell.drivers.errors import Stopped
from jigcell.drivers.safety import SafeArm

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def obey_signals(arm: SafeArm, *, pausable: bool = True) -> Iterator[threading.Event]:
    """One Ctrl-C pauses at the next checkpoint, and Enter goes on. A second, or SIGTERM, stops the machine at once.

    With no terminal to press Enter on, the pause ends the work there. Every ending raises `Stopped`.
    Yields an event that any of the signals sets.
    """
    signalled = threading.Event()
    interrupted = stopping = False

    def on_signal(number: int) -> None:
        nonlocal interrupted, stopping
        signalled.set()
        if number == signal.SIGINT and pausable and not interrupted:
            interrupted = True
            arm.pause()
            _tell("Pausing at the next safe point. Ctrl-C again stops at once." + " Enter goes on." * _has_terminal())
        elif not stopping:
            stopping = True
            arm.stop()
            if not arm.busy:  # Otherwise a long computation or a prompt would not notice the stop.
                raise Stopped("Stopped by the operator.")

    def while_paused() -> None:
        nonlocal interrupted
        if interrupted and not _has_terminal():
            raise Stopped("Stopped by the operator, at a safe point.")
        if interrupted and _enter_pressed():
            interrupted = False
            arm.resume()

    # A signal that is being ignored, as under nohup, stays ignored.
    wanted = [number for number in _SIGNALS if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN]
    hook, arm.while_paused = arm.while_paused, while_paused
    try:
        with _handling(wanted, on_signal):
            yield signalled
    finally:
        arm.while_paused = hook


def stop_on_signals(stop: Callable[[], None]) -> AbstractContextManager[None]:
    """Call `stop` on Ctrl-C or SIGTERM. This is for work that has no arm to pause."""
    return _handling((signal.SIGINT, signal.SIGTERM), lambda _: stop())


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int], None]) -> Iterator[None]:
    """Python delivers signals only to the main thread, so in any other this does nothing."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                restore.callback(signal.signal, number, signal.signal(number, lambda received, _: handler(received)))
        yield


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
