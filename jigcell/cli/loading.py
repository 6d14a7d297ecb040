"""Asks the person at the terminal for the next load of pieces, without ever blocking on the keyboard."""

import os
import select
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from jigcell.cell.supply import Unattended
from jigcell.drivers import SafeArm
from jigcell.events import LoadAnswer, LoadRequested

_POLL_S = 0.05
_ANSWERS: dict[str, LoadAnswer] = {"more": "more", "last": "last", "none": "none"}
"""Only a whole word counts, because an answer moves the arm, and "no" might mean "not yet"."""
_CHOICES = (
    "Take your hands off the table first: the arm moves as soon as you answer. Type a word, then Enter.",
    "  more   I have spread pieces, and more are to come",
    "  last   I have spread pieces, and they are the last",
    "  none   I have added nothing, and no pieces are left",
)


class TerminalSupply:
    """Implements `Supply`, and the console's `PolledSupply`."""

    def __init__(self, arm: SafeArm, say: Callable[[str], None]) -> None:
        self._arm, self._say = arm, say
        self._attended = sys.stdin is not None and sys.stdin.isatty()
        self._prompted = False
        self._typed = ""

    def next_load(self, request: LoadRequested) -> LoadAnswer:
        self.show(request)
        while self._attended:
            if self._arm.pausing:  # The line that ends a pause is not an answer, so ask again.
                self._prompted = False
            self._arm.checkpoint()
            if answer := self.poll():
                return answer
            time.sleep(_POLL_S)
        return Unattended().next_load(request)

    def show(self, request: LoadRequested) -> None:
        self._prompted = False
        self._say(request.text)

    def poll(self) -> LoadAnswer | None:
        if not self._attended or _in_background():
            return None
        try:
            if not self._prompted:
                self._discard_typing()
                self._prompted = True
                for choice in _CHOICES:
                    self._say(choice)
            line = self._typed_line()
        except (EOFError, OSError):
            self._attended = False
            return None
        if line is None:
            return None
        if (answer := _ANSWERS.get(line.strip().lower())) is None:
            self._say("The cell is still waiting. Type more, last or none, then Enter.")
        return answer

    def _discard_typing(self) -> None:
        """What was typed before the question, even half a line, must not set the arm moving."""
        self._typed = ""
        if sys.platform == "win32":
            import msvcrt

            while msvcrt.kbhit():
                msvcrt.getwch()
        else:
            import termios

            with suppress(termios.error):
                termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def _typed_line(self) -> str | None:
        """None until a whole line has been typed. Raises `EOFError` when the input has ended."""
        if sys.platform == "win32":
            import msvcrt

            while msvcrt.kbhit() and not self._typed.endswith("\n"):
                key = msvcrt.getwche().replace("\r", "\n")
                self._typed = self._typed[:-1] if key == "\b" else self._typed + key
        elif select.select([sys.stdin], [], [], 0)[0]:
            # `readline` would block on a line that Ctrl-D has sent without its end.
            if not (data := os.read(sys.stdin.fileno(), 4096)):
                raise EOFError
            self._typed += data.decode(errors="replace")
        if not self._typed.endswith("\n"):
            return None
        line, self._typed = self._typed, ""
        return line


def _in_background() -> bool:
    """A background job that touched the keyboard would be suspended, and its console with it."""
    if sys.platform != "win32":
        with suppress(OSError):
            return os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp()
    return False
