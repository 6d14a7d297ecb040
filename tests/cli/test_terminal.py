import pytest

from jigcell.cli.frontend import Terminal

COMMANDS = "simulate solve guide emulate init doctor jog calibrate run resume report replay"


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS.split())], ids=str)
def test_help_shows_no_python_types(jigcell, command):
    status, printed, _ = jigcell(*command, "--help")
    assert (status, "--help" in printed) == (0, True)
    assert not any(name in printed for name in ("bool", "list[", "<path>"))


def test_a_log_gets_one_line_for_each_stage(capsys):
    with Terminal() as terminal:
        for done in range(9):
            terminal.progress("Placing", done, 8)
            terminal.progress("Recovering")
    assert capsys.readouterr() == ("", "Placing\nRecovering\n")
