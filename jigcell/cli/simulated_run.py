"""The cell in a simulated world, which has the last word on whether the puzzle is done."""

import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jigcell.calibration import Calibration, load_calibration, save_calibration
from jigcell.cell.states import FINAL
from jigcell.cli.calibrating import calibrate_simulation, simulated_operator
from jigcell.cli.console_options import console_for
from jigcell.cli.folders import claimed
from jigcell.cli.results import conclude
from jigcell.cli.running import Hardware, in_charge, run_cell, shown_on
from jigcell.cli.terminal import Exit, complain, progress, say
from jigcell.cli.throttle import PacedPort
from jigcell.config.files import write_json
from jigcell.drivers import RigFault, Stopped, obey_signals, open_arm
from jigcell.events import Event, RunStarted, StateEntered, VerdictGiven
from jigcell.outputs import RUN, SIMULATE
from jigcell.sim.faults import FaultyCamera, FaultyPort
from jigcell.sim.persistence import load_world, save_state
from jigcell.sim.simulation import Simulation

if TYPE_CHECKING:
    from jigcell.console.server import ListenAddress

WORLD = "world"
"""The folder, in the run's, that holds the simulator's own files. The controller never reads it."""
_SAVE_EVERY_S = 2.0


@dataclass(frozen=True)
class Audience:
    speed: float | None = None
    """How many times real speed the run may go. Calibration is never held back."""
    address: "ListenAddress | None" = None


def begin(
    folder: Path,
    world: Simulation,
    seed: int,
    fault_rate: float,
    start: RunStarted,
    calibrate: bool,
    audience: Audience,
) -> Exit:
    return _run(folder, world, seed, fault_rate, start, None if calibrate else Calibration.nominal(world.rig), audience)


def go_on(folder: Path, start: RunStarted, audience: Audience) -> Exit:
    world, seed, fault_rate = load_world(folder / WORLD)
    simulated_operator(world, seed).stick_fiducials()
    if start.calibrated:
        calibration = load_calibration(folder / "calibration.json", world.rig)
    else:
        calibration = Calibration.nominal(world.rig)
    with claimed(folder, SIMULATE, [*RUN.patterns, "world.json"]):
        return _run(folder, world, seed, fault_rate, None, calibration, audience)


def _run(
    folder: Path,
    world: Simulation,
    seed: int,
    fault_rate: float,
    start: RunStarted | None,
    calibration: Calibration | None,
    audience: Audience,
) -> Exit:
    head, saved_s = world.mechanism, -np.inf

    def keep_world(event: Event | None = None) -> None:
        nonlocal saved_s
        if (
            event is None
            or (isinstance(event, StateEntered) and event.state in FINAL)
            or (isinstance(event, RunStarted | VerdictGiven) and time.monotonic() > saved_s + _SAVE_EVERY_S)
        ):
            with suppress(OSError):  # A full disk stops the cell through its journal.
                save_state(world, folder / WORLD)
                write_json(folder / "world.json", world.world_report())
            saved_s = time.monotonic()

    port = PacedPort(FaultyPort(world.port, head), world.clock)
    with (
        closing(open_arm(world.rig, port, world.clock)) as arm,
        console_for(arm, audience.address) as panel,
        progress() as report,
    ):
        if calibration is None:
            try:
                with obey_signals(arm, pausable=False), in_charge(panel):
                    calibration = calibrate_simulation(world, arm, seed, shown_on(panel, report))
            except (RigFault, Stopped) as error:
                complain(f"{error} The run had not begun.")
                return Exit.STOPPED
            save_calibration(calibration, folder / "calibration.json")
            world.start_counting()
        head.rate, head.luck = fault_rate, np.random.default_rng([seed, head.picks, 1])
        port.speed = audience.speed
        machine = Hardware(world.rig, arm, FaultyCamera(world.camera, head), world.clock, calibration)
        summary = run_cell(folder, machine, start, report, [keep_world], panel)
    keep_world()
    made, joins = world.joins()
    say(f"The simulator finds {made} of {joins} joins made, after {head.picks} picks and {head.collisions} collisions.")
    status = conclude(summary, folder)
    if status == Exit.DONE and (made < joins or head.collisions):
        complain("The cell believes the puzzle complete, but the simulator does not agree.")
        return Exit.INCOMPLETE
    return status
