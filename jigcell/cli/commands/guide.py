"""`jigcell guide`."""

from pathlib import Path
from typing import Annotated

import typer

from jigcell.cli.console_options import HostOption, PortOption, door_to
from jigcell.cli.folders import OutOption, output_folder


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
    from jigcell.cli.guiding import begin
    from jigcell.cli.running import require_unused

    address = door_to(host, port)
    folder = output_folder(out, "guide")
    require_unused(folder)
    raise typer.Exit(begin(folder, photos, positions, address))
