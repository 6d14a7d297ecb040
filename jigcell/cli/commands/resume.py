"""`jigcell resume`."""

from pathlib import Path
from typing import Annotated

import typer

from jigcell.cli.console_options import (
    ConsoleOption,
    HostOption,
    PortOption,
    SpeedOption,
    checked_speed,
    console_door,
    door_to,
)
from jigcell.cli.folders import RunArgument
from jigcell.config.errors import InputError


def resume(
    folder: RunArgument,
    rig: Annotated[
        Path | None,
        typer.Option(
            metavar="RIG.yaml", help="The rig file, if it has moved.", show_default="the run's", readable=False
        ),
    ] = None,
    console: ConsoleOption = False,
    speed: SpeedOption = None,
    host: HostOption = None,
    port: PortOption = None,
) -> None:
    """Go on with a run that was stopped, killed or left incomplete.

    The cell homes, looks at the whole table again, and keeps its verdicts. A guided run opens its page again.
    """
    from jigcell.cell import read_journal
    from jigcell.events import start_of

    start = start_of(read_journal(folder))
    command = start.command
    if rig and command in ("simulate", "guide"):
        raise InputError(f"This run is from jigcell {command}, and needs no rig file. Leave out --rig.")
    if speed is not None and command != "simulate":
        raise InputError("Only a simulated run has a speed. Leave out --speed.")
    if command == "guide":
        from jigcell.cli import guiding

        raise typer.Exit(guiding.go_on(folder, door_to(host, port)))
    address = console_door(console, host, port)
    if command == "simulate":
        from jigcell.cli.simulated_run import Audience, go_on

        raise typer.Exit(go_on(folder, start, Audience(checked_speed(speed, console), address)))
    from jigcell.cli.real_run import run_rig

    raise typer.Exit(run_rig(rig or Path(str(start.rig)), folder, None, address))
