"""Registers the commands, and turns errors into one line and an exit status.

Each command keeps its heavy imports inside it, so that `--help` is quick.
"""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from jigcell.cli.rig_commands import calibrate, doctor, init, jog, plan, replay, report, resume, run, setup
from jigcell.cli.rigless_commands import emulate, guide, simulate, solve
from jigcell.cli.terminal import Exit, complain
from jigcell.config.errors import InputError, is_out_of_memory

_MEMORY_REMEDY = "Close other programs, or use smaller photos, a lower camera resolution or fewer pieces."


def _without_types(params: list[Any]) -> list[Any]:
    """Typer would show `<bool>` beside each flag, as if it took a value, and a Python type beside each argument."""
    for param in params:
        if getattr(param, "is_flag", False):
            param.metavar = ""
        elif param.param_type_name == "argument":
            param.display_type_rich = lambda ctx: None
    return params


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


app = typer.Typer(cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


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
    "Setting a rig up": [setup, init, doctor, jog, calibrate],
    "Runs": [plan, run, resume, report, replay],
}
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(cls=_Command, rich_help_panel=_panel)(_command)


def launch(args: Sequence[str] | None) -> NoReturn:
    try:
        app(args, prog_name="jigcell")
    except Exception as error:
        if (explained := _explain(error)) is None:
            raise
        complain(explained[0])
        sys.exit(explained[1])
    sys.exit(Exit.DONE)


def _explain(error: Exception) -> tuple[str, Exit] | None:
    """The message and exit status for an error. None means that it is a bug."""
    from jigcell.drivers import RigFault, Stopped

    if isinstance(error, InputError):
        return str(error), Exit.BAD_INPUT
    if isinstance(error, RigFault | Stopped):
        return " ".join([str(error), *getattr(error, "__notes__", ())]), Exit.STOPPED
    if is_out_of_memory(error):
        return f"The computer ran out of memory. {_MEMORY_REMEDY}", Exit.STOPPED
    if isinstance(error, BrokenExecutor):
        return f"A worker process was killed, most likely for lack of memory. {_MEMORY_REMEDY}", Exit.STOPPED
    if isinstance(error, OSError) and error.filename:
        return f"Cannot use {error.filename}: {error.strerror}. Check the path.", Exit.BAD_INPUT
    return None
