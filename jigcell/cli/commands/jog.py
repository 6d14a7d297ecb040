"""`jigcell jog`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from jigcell.cli.terminal import Exit, complain, say
from jigcell.config.errors import InputError


def jog(rig: Annotated[Path, typer.Argument(metavar="RIG.yaml", help="The rig file.", readable=False)]) -> None:
    """Move the arm by hand, one typed line at a time. Ctrl-C stops it at once.

    Lines can also be piped in. The first that fails then ends the command.
    """
    from jigcell.cli.jogging import HELP, Jogger
    from jigcell.config import load_rig
    from jigcell.drivers import Refused, RigFault, Stopped, obey_signals, open_arm

    settings, typed = load_rig(rig), sys.stdin.isatty()
    try:
        with closing(open_arm(settings)) as arm, obey_signals(arm, pausable=False):
            jogger = Jogger(settings, arm)
            for line in HELP if typed else ():
                say(line)
            while (line := _next_line(typed)).lower() not in ("q", "quit", "exit"):
                try:
                    jogger.do(line)
                except (InputError, RigFault) as error:
                    if not typed:
                        raise
                    complain(str(error))
            if arm.homed:
                arm.release()
                arm.rise()
    except Refused as error:
        raise InputError(str(error)) from None
    except (RigFault, Stopped) as error:
        complain(str(error))
        raise typer.Exit(Exit.STOPPED) from None


def _next_line(typed: bool) -> str:
    try:
        return input("jog> " if typed else "").lstrip("\ufeff").strip()
    except EOFError:
        return "quit"
    except UnicodeError:
        raise InputError("The lines are not text. Save them as UTF-8.") from None
