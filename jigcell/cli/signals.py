"""All of the command line's signal handling. Ctrl-C, SIGTERM and Windows' Ctrl-Break become a pause or a stop."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache

from jigcell.cli.keyboard import Keyboard, has_terminal
from jigcell.drivers.errors import Stopped
from jigcell.drivers.safety import SafeArm

if sys.platform == "win32":
    _SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]
else:
    _SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
_CTRL_CLOSE_EVENT = 2
_CLOSING_S = 5.0
"""How long Windows lets a program live after its window is closed."""


@contextmanager
def obey_signals(
    arm: SafeArm, *, pausable: bool = True, on_stop: Callable[[], None] = lambda: None
) -> Iterator[threading.Event]:
    """One Ctrl-C pauses at the next checkpoint, and Enter goes on. A second, or SIGTERM, stops the machine at once.

    With no terminal to press Enter on, the pause ends the work there. Every ending calls `on_stop`, and raises
    `Stopped`. Yields an event that any of the signals sets.
    """
    signalled = threading.Event()
    interrupted = stopping = False

    def on_signal(number: int) -> None:
        nonlocal interrupted, stopping
        signalled.set()
        if number == signal.SIGINT and pausable and not interrupted:
            interrupted = True
            arm.pause()
            if sys.platform == "win32":  # Elsewhere Ctrl-C itself does this. An earlier Enter must not end the pause.
                Keyboard().discard()
            _tell("Pausing at the next safe point. Ctrl-C again stops at once." + " Enter goes on." * has_terminal())
        elif not stopping:
            stopping = True
            arm.stop()
            on_stop()
            if not arm.busy:  # Otherwise a long computation or a prompt would not notice the stop.
                raise Stopped("Stopped by the operator.")

    def while_paused() -> None:
        nonlocal interrupted
        if interrupted and not has_terminal():
            on_stop()
            raise Stopped("Stopped by the operator, at a safe point.")
        if interrupted and _enter_pressed():
            interrupted = False
            arm.resume()

    hook, arm.while_paused = arm.while_paused, while_paused
    try:
        with _handling(on_signal):
            yield signalled
    finally:
        arm.while_paused = hook


def stop_on_signals(stop: Callable[[], None]) -> AbstractContextManager[None]:
    """Call `stop` on Ctrl-C, SIGTERM or a closed terminal. This is for work that cannot be paused."""
    return _handling(lambda _: stop())


@contextmanager
def _handling(handler: Callable[[int], None]) -> Iterator[None]:
    """Python delivers signals only to the main thread, so in any other this does nothing."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            _outlive_the_window()
            # A signal that is being ignored, as under nohup, stays ignored.
            for number in (n for n in _SIGNALS if n == signal.SIGINT or signal.getsignal(n) != signal.SIG_IGN):
                restore.callback(signal.signal, number, signal.signal(number, lambda received, _: handler(received)))
        yield


def _tell(line: str) -> None:
    """Unbuffered, because a signal can arrive in the middle of a print."""
    with suppress(OSError):
        os.write(2, f"\n{line}\n".encode())


def _enter_pressed() -> bool:
    with suppress(EOFError):
        return Keyboard().line() is not None
    return False


@cache
def _outlive_the_window() -> object:
    """On Windows, turn the closing of the terminal into SIGBREAK, and leave time to stop the machine.

    Windows ends the process as soon as the handler returns, so it waits. It is never removed, because removing a
    handler blocks while it runs. The cache keeps it from being collected.
    """
    if sys.platform == "win32":
        import ctypes

        def on_event(event: int) -> bool:
            if event == _CTRL_CLOSE_EVENT:
                signal.raise_signal(signal.SIGBREAK)
                time.sleep(_CLOSING_S)
            return False

        handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)(on_event)
        ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
        return handler
    return None
