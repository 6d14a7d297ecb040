"""`jigcell simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from jigcell.cli.console_options import ConsoleOption, HostOption, PortOption, SpeedOption, checked_speed, console_door
from jigcell.cli.folders import OutOption, claimed, output_folder
from jigcell.cli.simulation import (
    DEFAULT_NOISE_MM,
    CameraOption,
    CutOption,
    Firmware,
    NoiseOption,
    ProtocolOption,
    SeedOption,
    SizeOption,
    make_simulation,
)
from jigcell.config.errors import InputError
from jigcell.outputs import SIMULATE

_TROUBLE, _BASELINES = "Trouble", "Baselines"
_PIECES_A_TOUCHING_PAIR = 5
"""At a fault rate of 1."""


def _count(help_text: str, shown: str | bool = True) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        min=0, metavar="N", help=help_text, show_default=shown, rich_help_panel=_TROUBLE
    )
    return option


def _without(name: str, help_text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(f"--no-{name}", help=help_text, rich_help_panel=_BASELINES)
    return option


def simulate(
    out: OutOption = None,
    size: SizeOption = None,
    cut: CutOption = None,
    seed: SeedOption = 1,
    outline_noise: NoiseOption = DEFAULT_NOISE_MM,
    protocol: ProtocolOption = Firmware.GRBL,
    camera: CameraOption = None,
    rig: Annotated[Path | None, typer.Option(metavar="RIG.yaml", help="Simulate this rig.", readable=False)] = None,
    faults: Annotated[
        float,
        typer.Option(metavar="RATE", help="The chance of a fault in each pick-and-place.", rich_help_panel=_TROUBLE),
    ] = 0.0,
    touching: Annotated[int | None, _count("Pairs of pieces that start out touching.", "in step with --faults")] = None,
    face_down: Annotated[int, _count("Pieces that lie face down.")] = 0,
    missing: Annotated[int, _count("Pieces that are not there.")] = 0,
    no_feedback: Annotated[bool, _without("feedback", "Place the first proposal, and never solve again.")] = False,
    no_withdrawal: Annotated[bool, _without("withdrawal", "Trust every verdict for ever.")] = False,
    no_calibration: Annotated[bool, _without("calibration", "Trust the rig file's numbers.")] = False,
    console: ConsoleOption = False,
    speed: SpeedOption = None,
    host: HostOption = None,
    port: PortOption = None,
) -> None:
    """Calibrate a simulated rig, and let the cell assemble a puzzle on it.

    Writes report.html, summary.json (what the cell believes), world.json (what is so), the journal, and pictures.
    Exits 0 only if both say that the puzzle is whole.
    """
    from jigcell.cli.running import require_unused
    from jigcell.cli.simulated_run import WORLD, Audience, begin
    from jigcell.events import RunStarted
    from jigcell.sim.persistence import save_world
    from jigcell.sim.scenario import Scenario

    if not 0 <= faults <= 1:
        raise InputError(f"--faults {faults:g} is not a chance. Give 0 to 1, such as 0.1.")
    audience = Audience(checked_speed(speed, console), console_door(console, host, port))
    muddle = Scenario(touching or 0, face_down, missing, faults / _PIECES_A_TOUCHING_PAIR if touching is None else 0.0)
    world = make_simulation(size, cut, seed, outline_noise, protocol, camera, rig, muddle)
    folder = output_folder(out, "simulate")
    require_unused(folder)
    start = RunStarted(
        command="simulate", feedback=not no_feedback, withdrawal=not no_withdrawal, calibrated=not no_calibration
    )
    with claimed(folder, SIMULATE, inputs=[rig, *(cut or [])]):
        try:
            save_world(world, seed, muddle, faults, folder / WORLD)
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Give another folder with --out.") from None
        raise typer.Exit(begin(folder, world, seed, faults, start, not no_calibration, audience))
