"""Registers the commands, and turns errors into one line and an exit status."""

import importlib
import pkgutil
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from config.errors import InputError
from controller.cli import commands
from controller.cli.terminal import Exit, complain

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

    Exit status: 0 done; 1 incomplete or in doubt; 2 bad input; 3 stopped by a fault or the operator.
    """


for _module in pkgutil.iter_modules(commands.__path__):
    app.command(_module.name)(getattr(importlib.import_module(f"{commands.__name__}.{_module.name}"), _module.name))


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    try:
        app(args, prog_name="jigcell")
    except InputError as error:
        complain(str(error))
        sys.exit(Exit.BAD_INPUT)
    sys.exit(Exit.DONE)
