"""The terminal's request for the next load."""

import io
import os
import select

import pytest

from jigcell.cli.frontend import Terminal
from jigcell.cli.loading import TerminalSupply
from jigcell.config.table import Area
from jigcell.drivers import Stopped
from jigcell.events import LoadRequested
from tests.platforms import needs_pty

REQUEST = LoadRequested(area=Area(x_mm=(0, 90), y_mm=(0, 90)), room=5, text="Spread five pieces.")


class Typist:
    """Stands in for the arm. It types something at each checkpoint, and stops the run when it has nothing left."""

    pausing = False

    def __init__(self, keyboard, stdin):
        self.keyboard, self.stdin, self.to_type = keyboard, stdin, []

    def type(self, text):
        os.write(self.keyboard, text.encode())
        if text.endswith(("\n", "\x04")):
            select.select([self.stdin], [], [], 10)

    def checkpoint(self):
        if not self.to_type:
            raise Stopped("Stopped by the operator.")
        self.type(self.to_type.pop(0))


@pytest.fixture
def typist(monkeypatch):
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "w"), os.fdopen(terminal) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        yield Typist(keyboard, stdin)


@needs_pty
@pytest.mark.parametrize(
    ("typed", "answer"), [(["more\n"], "more"), ([" LA", "st\n"], "last"), (["\n", "no\n", "m\n", "none\n"], "none")]
)
def test_only_a_whole_word_typed_after_the_question_counts(typed, answer, typist, capsys):
    typist.type("none\n" if answer != "none" else "more\n")
    typist.to_type = ["", *typed]
    assert Terminal().supply(typist).next_load(REQUEST) == answer
    printed = capsys.readouterr().out
    assert REQUEST.text in printed
    assert "the arm moves as soon as you answer" in printed


@needs_pty
@pytest.mark.parametrize(("typed", "why"), [(["", "mor\x04", ""], "by the operator"), (["", "\x04"], "nobody to ask")])
def test_the_wait_ends_at_a_stop_or_at_the_end_of_the_input(typed, why, typist):
    typist.to_type = list(typed)
    with pytest.raises(Stopped, match=why):
        TerminalSupply(typist, print).next_load(REQUEST)


def test_piped_input_is_no_answer(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("more\n"))
    with pytest.raises(Stopped, match="nobody to ask"):
        TerminalSupply(None, print).next_load(REQUEST)
