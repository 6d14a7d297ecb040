"""`jigcell run`."""

from pathlib import Path
from typing import Annotated

import typer

from jigcell.cli.console_options import ConsoleOption, HostOption, PortOption, console_door
from jigcell.cli.folders import OutOption


def run(
    rig: Annotated[Path, typer.Argument(metavar="RIG.yaml", help="The rig file.", readable=False)],
    out: OutOption = None,
    console: ConsoleOption = False,
    host: HostOption = None,
    port: PortOption = None,
) -> None:
    """Assemble the pieces that lie in a calibrated rig's supply area.

    One Ctrl-C pauses at a safe point, and a second stops at once. jigcell resume goes on afterwards.
    Writes report.html, summary.json, the journal, and pictures.
    """
    from jigcell.cli.real_run import run_rig
    from jigcell.events import RunStarted

    start = RunStarted(command="run", feedback=True, withdrawal=True, rig=str(rig.resolve()))
    raise typer.Exit(run_rig(rig, out, start, console_door(console, host, port)))
