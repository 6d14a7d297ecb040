"""Asks the person at the terminal for the next load of pieces, without ever blocking on the keyboard."""

import time
from collections.abc import Callable

from jigcell.cell.supply import Unattended
from jigcell.cli.keyboard import Keyboard, has_terminal, in_background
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
        self._attended = has_terminal()
        self._prompted = False
        self._keyboard = Keyboard()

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
        if not self._attended or in_background():
            return None
        try:
            if not self._prompted:
                self._keyboard.discard()  # What was typed before the question must not set the arm moving.
                self._prompted = True
                for choice in _CHOICES:
                    self._say(choice)
            line = self._keyboard.line()
        except (EOFError, OSError):
            self._attended = False
            return None
        if line is None:
            return None
        if (answer := _ANSWERS.get(line.strip().lower())) is None:
            self._say("The cell is still waiting. Type more, last or none, then Enter.")
        return answer
