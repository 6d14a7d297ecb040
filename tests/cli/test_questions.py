import os

import pytest

from jigcell.cell.operator import Question
from jigcell.cli.frontend import TerminalQuestions
from tests.platforms import needs_pty

pytestmark = needs_pty


@pytest.mark.parametrize(
    ("typed", "answer"), [("f", "correct"), (" No ", "incorrect"), ("fails\nn", "incorrect"), ("stop\n\nr", "retry")]
)
def test_only_an_answer_that_was_offered_counts(typed, answer, monkeypatch):
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "w") as typing, os.fdopen(terminal) as stdin:
        print(typed, file=typing, flush=True)
        monkeypatch.setattr("sys.stdin", stdin)
        assert TerminalQuestions().ask(Question(3, 0, "Does it fit?")) == answer


def test_a_question_that_gets_no_whole_line_in_time_is_deferred_and_so_is_the_next(monkeypatch, capsys):
    monkeypatch.setattr("jigcell.cli.frontend.ANSWER_WITHIN_S", 0.1)
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "w") as typing, os.fdopen(terminal) as stdin:
        print("f", end="\x04", file=typing, flush=True)
        monkeypatch.setattr("sys.stdin", stdin)
        operator = TerminalQuestions()
        assert [operator.ask(Question(piece, 0, "Does it fit?")) for piece in (3, 4)] == [None, None]
    assert capsys.readouterr().out.count("Does it fit?") == 1
