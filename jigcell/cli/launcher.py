"""Registers the commands, and runs one.

Each command keeps its heavy imports inside it, so that `--help` is quick.
"""

import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from jigcell.cli.errors import exiting_on_error
from jigcell.cli.rig_commands import calibrate, doctor, init, jog, plan, replay, report, resume, run, setup
from jigcell.cli.rigless_commands import emulate, guide, simulate, solve
from jigcell.cli.terminal import Exit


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
    with exiting_on_error():
        app(args, prog_name="jigcell")
    sys.exit(Exit.DONE)
