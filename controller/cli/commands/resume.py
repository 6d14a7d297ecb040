"""`jigcell resume`."""

from pathlib import Path
from typing import Annotated

import typer

from config.errors import InputError
from controller.cli.folders import RunArgument


def resume(
    folder: RunArgument,
    rig: Annotated[
        Path | None,
        typer.Option(
            metavar="RIG.yaml", help="The rig file, if it has moved.", show_default="the run's", readable=False
        ),
    ] = None,
) -> None:
    """Go on with a run that was stopped, killed or left incomplete.

    The cell homes, looks at the whole table again, and keeps its verdicts.
    """
    from controller.cell import read_journal

    start = read_journal(folder)[0]
    if start.get("command") == "simulate":
        from controller.cli.simulated_run import go_on

        if rig:
            raise InputError("This run is simulated, and keeps its own rig. Leave out --rig.")
        raise typer.Exit(go_on(folder, start))
    from controller.cli.real_run import run_rig

    raise typer.Exit(run_rig(rig or Path(str(start.get("rig"))), folder, None))
