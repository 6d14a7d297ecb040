import os

import pytest

from jigcell.cell.operator import Question
from jigcell.cli.frontend import TerminalQuestions


@pytest.mark.parametrize(
    ("typed", "answer"), [("f", "correct"), (" No ", "incorrect"), ("fails\nn", "incorrect"), ("stop\n\nr", "retry")]
)
def test_only_an_answer_that_was_offered_counts(typed, answer, monkeypatch):
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "w") as typing, os.fdopen(terminal) as stdin:
        print(typed, file=typing, flush=True)
        monkeypatch.setattr("sys.stdin", stdin)
        assert TerminalQuestions().ask(Question(3, 0, "Does it fit?")) == answer
