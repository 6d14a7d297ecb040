"""`jigcell guide`."""

from pathlib import Path
from typing import Annotated

import typer

from controller.cli.folders import OutOption, output_folder
from controller.cli.watching import HostOption, PortOption, door_to


def guide(
    photos: Annotated[
        list[Path], typer.Argument(metavar="PHOTOS...", help="Photos or scans, or folders of them.", readable=False)
    ],
    out: OutOption = None,
    positions: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Where a moving camera took each photo, as for solve.")
    ] = None,
    host: HostOption = None,
    port: PortOption = None,
) -> None:
    """Assemble a puzzle by hand, led piece by piece by a web page. No robot is needed.

    Photograph the pieces laid apart on a plain background, and leave them lying there.
    Every answer is saved, and jigcell resume goes on another day.
    """
    from controller.cli.guiding import begin
    from controller.cli.running import require_unused

    door = door_to(host, port)
    folder = output_folder(out, "guide")
    require_unused(folder)
    raise typer.Exit(begin(folder, photos, positions, door))
