"""Reads lines from the terminal with a time limit, which neither `input` nor `readline` allows."""

import os
import sys
import time
from contextlib import suppress

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes
else:
    import select
    import termios

_POLL_S = 0.05


def has_terminal() -> bool:
    """Whether standard input is one that a person can type on."""
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    if sys.platform == "win32":  # `isatty` is also true of NUL, which is what a scheduled task gets.
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(wintypes.DWORD())))
    return True


def in_background() -> bool:
    """A background job that touched the keyboard would be suspended, and its console with it."""
    if sys.platform != "win32":
        with suppress(OSError):
            return os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp()
    return False


class Keyboard:
    """Keeps a half-typed line from one call to the next."""

    def __init__(self) -> None:
        self._typed = b""

    def line(self, within_s: float = 0.0) -> str | None:
        """The next whole line, or None if none is typed in time. Raises `EOFError` when the input has ended."""
        deadline_s = time.monotonic() + within_s
        while True:
            self._read()
            if self._typed.endswith(b"\n"):
                line, self._typed = self._typed, b""
                return line.decode(errors="replace")
            if time.monotonic() >= deadline_s:
                return None
            time.sleep(_POLL_S)

    def discard(self) -> None:
        """Forget all that has been typed, even half a line."""
        self._typed = b""
        if sys.platform == "win32":
            while msvcrt.kbhit():
                msvcrt.getch()
        else:
            with suppress(termios.error):
                termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def _read(self) -> None:
        if sys.platform == "win32":
            # Windows cannot say whether a whole line is waiting, so keys are read, echoed and erased here.
            while not self._typed.endswith(b"\n") and msvcrt.kbhit():
                key, echo = msvcrt.getch(), b""
                if key in (b"\0", b"\xe0") and msvcrt.kbhit():  # An arrow or function key, whose code follows.
                    msvcrt.getch()
                elif key == b"\r":
                    self._typed, echo = self._typed + b"\n", b"\r\n"
                elif key == b"\b" and self._typed:
                    self._typed, echo = self._typed[:-1], b"\b \b"
                elif key >= b" ":
                    self._typed, echo = self._typed + key, key
                for byte in echo:
                    msvcrt.putch(bytes([byte]))
        elif select.select([sys.stdin], [], [], 0)[0]:
            # `readline` would block on a line that Ctrl-D has sent without its end.
            if not (data := os.read(sys.stdin.fileno(), 4096)):
                raise EOFError
            self._typed += data
