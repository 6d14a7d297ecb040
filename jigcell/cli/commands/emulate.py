"""`jigcell emulate`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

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
from jigcell.cli.terminal import say
from jigcell.config.errors import InputError
from jigcell.outputs import EMULATE

MAX_SPEED = 10_000
SMALL_SIZE = "4x6"


def emulate(
    out: OutOption = None,
    speed: Annotated[
        float, typer.Option("--speed", "--speed-up", metavar="FACTOR", help="How many times faster the machine moves.")
    ] = 1.0,
    tcp: Annotated[
        bool, typer.Option("--tcp", help="Serve the firmware on loopback TCP, not a pseudo-terminal.")
    ] = sys.platform == "win32",
    size: SizeOption = None,
    cut: CutOption = None,
    seed: SeedOption = 1,
    outline_noise: NoiseOption = DEFAULT_NOISE_MM,
    protocol: ProtocolOption = Firmware.GRBL,
    camera: CameraOption = None,
    rig: Annotated[Path | None, typer.Option(metavar="RIG.yaml", help="Emulate this rig.", readable=False)] = None,
) -> None:
    """Serve a simulated rig for the other commands to use, until Ctrl-C.

    Writes DIR/rig.yaml once it is ready, and keeps DIR/world.json current.
    Only the grbl gantry is built to the puzzle's size. On any other rig the default puzzle is 4x6.
    """
    from jigcell.cli.calibrating import simulated_operator
    from jigcell.config import save_rig
    from jigcell.sim.serve import Server

    if not 0.1 <= speed <= MAX_SPEED:
        raise InputError(f"--speed {speed:g} is out of range. Give 0.1 to {MAX_SPEED}.")
    if not (size or cut) and (rig or protocol is not Firmware.GRBL):
        size = [SMALL_SIZE]
    simulation = make_simulation(size, cut, seed, outline_noise, protocol, camera, rig)
    folder = output_folder(out, "emulate")
    rig_path = folder / "rig.yaml"
    if (folder / "summary.json").exists():
        raise InputError(f"{folder} holds a run. Give another folder with --out.")
    with claimed(folder, EMULATE, inputs=[rig, *(cut or [])]) as results:
        try:
            server = Server(simulation, folder, speed, simulated_operator(simulation, seed).answer, tcp=tcp)
        except OSError as error:
            raise InputError(
                f"Cannot serve from {folder}: {error}. Give another folder with --out, or add --tcp."
            ) from None
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: server.stop())
        save_rig(served := server.rig, rig_path)
        results.record(rig_path.name)
        say(f"Serving {len(simulation.bodies)} pieces: firmware on {served.arm.port}, camera on {served.camera.source}")
        say(f"In another terminal: jigcell calibrate {rig_path}, then jigcell run {rig_path}. Ctrl-C ends this one.")
        server.serve()
    made, joins = simulation.joins()
    say(f"{made} of {joins} joins are made, with {simulation.mechanism.collisions} collisions.")
