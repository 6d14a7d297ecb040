"""The cell's questions, asked in the terminal."""

import select
import sys
from collections.abc import Iterable

from jigcell.cell import OperatorCommand, Question
from jigcell.cell.operator import Answer
from jigcell.cli.terminal import say

WAIT_S = 300
_ANSWERS: dict[str, Answer] = {"fits": "correct", "no": "incorrect", "retry": "retry", "skip": "skip"}
"""A word or its start, and nothing else: "fails" must not vouch for a piece."""


class TerminalQuestions:
    """Implements `Operator`. With no terminal, or nobody at it, questions are deferred."""

    def __init__(self) -> None:
        self._attended = sys.stdin is not None and sys.stdin.isatty()

    def ask(self, question: Question) -> Answer | None:
        while self._attended:
            say(f"{question.text} Type f (it fits), n (it does not), r (retry) or s (skip it), then Enter.")
            ready = sys.platform == "win32" or select.select([sys.stdin], [], [], WAIT_S)[0]
            line = sys.stdin.readline() if ready else ""
            self._attended = bool(line)
            for word, answer in _ANSWERS.items():
                if line.strip() and word.startswith(line.strip().lower()):
                    return answer
        return None

    def orders(self) -> Iterable[OperatorCommand]:
        return ()
