"""Registers the commands, and turns errors into one line and an exit status."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from jigcell.cli.commands.calibrate import calibrate
from jigcell.cli.commands.doctor import doctor
from jigcell.cli.commands.emulate import emulate
from jigcell.cli.commands.guide import guide
from jigcell.cli.commands.init import init
from jigcell.cli.commands.jog import jog
from jigcell.cli.commands.replay import replay
from jigcell.cli.commands.report import report
from jigcell.cli.commands.resume import resume
from jigcell.cli.commands.run import run
from jigcell.cli.commands.simulate import simulate
from jigcell.cli.commands.solve import solve
from jigcell.cli.terminal import Exit, complain
from jigcell.config.errors import InputError, is_out_of_memory

_MEMORY_REMEDY = "Close other programs, or use smaller photos, a lower camera resolution or fewer pieces."

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"jigcell {version('jigcell')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Assemble jigsaw puzzles with a camera and a pick-and-place arm.

    Exit status: 0 done; 1 incomplete or in doubt; 2 bad input; 3 stopped by a fault, the operator or lack of memory.
    """


_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "With no rig": [simulate, solve, guide, emulate],
    "Setting a rig up": [init, doctor, jog, calibrate],
    "Runs": [run, resume, report, replay],
}
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    try:
        app(args, prog_name="jigcell")
    except InputError as error:
        complain(str(error))
        sys.exit(Exit.BAD_INPUT)
    except Exception as error:
        if is_out_of_memory(error):
            complain(f"The computer ran out of memory. {_MEMORY_REMEDY}")
            sys.exit(Exit.STOPPED)
        if isinstance(error, BrokenExecutor):
            complain(f"A worker process was killed, most likely for lack of memory. {_MEMORY_REMEDY}")
            sys.exit(Exit.STOPPED)
        if isinstance(error, OSError) and error.filename:
            complain(f"Cannot use {error.filename}: {error.strerror}. Check the path.")
            sys.exit(Exit.BAD_INPUT)
        raise
    sys.exit(Exit.DONE)
