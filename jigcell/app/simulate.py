"""`simulate`, which runs the cell in a simulated world, and `emulate`, which serves that world to other processes."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import oslex

from jigcell.app.assembly import (
    Hardware,
    closing_arm,
    console_control,
    listening,
    progress_for,
    require_unused,
    run_cell,
    serving_console,
)
from jigcell.app.frontend import Frontend
from jigcell.app.options import CONSOLE_SPEED, TrialOptions, ViewOptions, WorldOptions, check_speed
from jigcell.app.results import SimulationResult, WorldReport
from jigcell.app.world import calibrate_simulation, fault_kinds_of, make_world, scenario_of, simulated_operator
from jigcell.calibration import Calibration, load_calibration, save_calibration
from jigcell.cell.states import FINAL
from jigcell.config import InputError, save_rig
from jigcell.config.files import FORMAT, write_json
from jigcell.drivers import Clock, Port, RigFault, Stopped, open_arm
from jigcell.events import Event, LoadAnswer, LoadRequested, RunStarted, StateEntered, VerdictGiven
from jigcell.outputs import EMULATE, RUN, SIMULATE
from jigcell.ownership import OutputFolder, output_folder, writing_to
from jigcell.sim.faults import FaultyCamera, FaultyPort
from jigcell.sim.persistence import load_world, save_state, save_world
from jigcell.sim.serve import Server
from jigcell.sim.simulation import Simulation

if TYPE_CHECKING:
    from jigcell.console.server import ListenAddress

WORLD = "world"
"""The subfolder of a run that holds the simulator's own files. The controller never reads it."""
_SAVE_EVERY_S = 2.0
"""Real seconds between saves of the world. Chosen so that saving costs little, and a kill loses little."""
_THROTTLE_SLICE_S = 0.02
"""The longest real wait in one read of a throttled port. It equals a serial port's, so a stop is seen as soon."""


def simulate(
    out: Path | None, options: WorldOptions, trial: TrialOptions, view: ViewOptions, frontend: Frontend
) -> SimulationResult:
    kinds, scenario = fault_kinds_of(trial), scenario_of(trial)
    with listening(view) as address:
        world = make_world(options, scenario, may_load=True)
        folder = output_folder(out, "simulate", frontend.say)
        require_unused(folder)
        start = RunStarted(
            command="simulate",
            feedback=trial.feedback,
            withdrawal=trial.withdrawal,
            calibrated=trial.calibration,
            policy=trial.policy,
        )
        start = start.model_copy(update={"loads": True}) if world.owner else start
        world.mechanism.kinds = kinds or world.mechanism.kinds
        with OutputFolder(folder, SIMULATE).writing(inputs=options.input_files):
            with writing_to(folder):
                save_world(world, world.seed, scenario, trial.faults, folder / WORLD, kinds)
            calibration = None if trial.calibration else Calibration.nominal(world.rig)
            return _run(folder, world, trial.faults, start, calibration, view, address, frontend)


def resume_simulation(folder: Path, start: RunStarted, view: ViewOptions, frontend: Frontend) -> SimulationResult:
    with listening(view) as address:
        world, seed, fault_rate = load_world(folder / WORLD)
        simulated_operator(world, seed).stick_fiducials()
        if start.calibrated:
            calibration = load_calibration(folder / "calibration.json", world.rig)
        else:
            calibration = Calibration.nominal(world.rig)
        with OutputFolder(folder, SIMULATE).writing([*RUN.patterns, "world.json"]):
            return _run(folder, world, fault_rate, None, calibration, view, address, frontend)


def _run(
    folder: Path,
    world: Simulation,
    fault_rate: float,
    start: RunStarted | None,
    calibration: Calibration | None,
    view: ViewOptions,
    address: "ListenAddress | None",
    frontend: Frontend,
) -> SimulationResult:
    """With no `calibration`, calibrate the rig first: at full speed, and without faults."""
    saved_s = -math.inf

    def save(event: Event | None = None) -> None:
        nonlocal saved_s
        if (
            event is None
            or (isinstance(event, StateEntered) and event.state in FINAL)
            or (isinstance(event, RunStarted | VerdictGiven) and time.monotonic() > saved_s + _SAVE_EVERY_S)
        ):
            with suppress(OSError):  # On a full disk, the journal stops the cell.
                save_state(world, folder / WORLD)
                write_json(folder / "world.json", world.world_report())
            saved_s = time.monotonic()

    port = _ThrottledPort(FaultyPort(world.port, world.mechanism), world.clock)
    with (
        closing_arm(open_arm(world.rig, port, world.clock, frontend.extensions.driver)) as arm,
        serving_console(arm, address, frontend) as console,
    ):
        if calibration is None:
            try:
                with frontend.controlling(arm, pausable=False), console_control(console):
                    calibration = calibrate_simulation(world, arm, world.seed, progress_for(frontend, console))
            except (RigFault, Stopped) as error:
                error.add_note("The run had not begun. The rig was still being calibrated, so start the command again.")
                raise
            finally:  # A refused calibration has moved the arm too.
                with suppress(OSError):
                    write_json(folder / "world.json", world.world_report())
            save_calibration(calibration, folder / "calibration.json")
            world.start_counting()
        world.enable_faults(fault_rate)
        port.speed = view.speed or (CONSOLE_SPEED if console else None)
        hardware = Hardware(world.rig, arm, FaultyCamera(world.camera, world.mechanism), world.clock, calibration)
        if world.owner:  # A buried piece cannot be found again by looking, so a kill must not undo a move.
            world.mechanism.on_release = partial(_save_quietly, world, folder)
        run = run_cell(
            folder, hardware, start, frontend, [save], console, SimulatedSupply(world, save) if world.owner else None
        )
    save()
    made, joins = world.joins()
    disputed = run.status == "complete" and (made < joins or world.mechanism.collisions)
    report = cast(WorldReport, {"format": FORMAT, **world.world_report()})
    status = "incomplete" if disputed else run.status
    return SimulationResult(status, folder, run.summary, world=report, joins_made=made, joins=joins)


def _save_quietly(world: Simulation, folder: Path) -> None:
    with suppress(OSError):  # On a full disk, the journal stops the cell.
        save_state(world, folder / WORLD)


class SimulatedSupply:
    """Implements `Supply`, with the simulator's owner."""

    def __init__(self, world: Simulation, after_loading: Callable[[], None] = lambda: None) -> None:
        self._world, self._after_loading = world, after_loading

    def next_load(self, request: LoadRequested) -> LoadAnswer:
        if not (owner := self._world.owner) or not owner.box:
            return "none"
        if not owner.spread([[request.area]], request.room, self._world.machine_time_s):
            raise Stopped(f"The cell has no room for the {len(owner.box)} pieces that are still in the box.")
        self._after_loading()
        return "more" if owner.box else "last"


class _ThrottledPort:
    """Implements `Port` over one that runs on a virtual clock, and holds it to `speed` times real speed."""

    def __init__(self, port: Port, clock: Clock) -> None:
        self.speed: float | None = None
        self.open, self.write, self.close = port.open, port.write, port.close
        self._port, self._clock = port, clock

    def read(self, timeout_s: float) -> bytes:
        if self.speed is None:
            return self._port.read(timeout_s)
        virtual_s, real_s = self._clock.now_s(), time.monotonic()
        data = self._port.read(min(timeout_s, _THROTTLE_SLICE_S * self.speed))
        time.sleep(max(0.0, real_s + (self._clock.now_s() - virtual_s) / self.speed - time.monotonic()))
        return data


def emulate(
    out: Path | None,
    options: WorldOptions,
    trial: TrialOptions,
    speed: float,
    tcp: bool,
    port: int | None,
    frontend: Frontend,
) -> None:
    """Serve a simulated rig until the front end stops it. Of `trial`, only the faults apply."""
    check_speed(speed)
    kinds = fault_kinds_of(trial)
    world = make_world(options if options.table_suits_puzzle else options.small_by_default())
    folder = output_folder(out, "emulate", frontend.say)
    if (folder / "summary.json").exists():
        raise InputError(f"{folder} holds a run. Give another folder with --out.")
    results = OutputFolder(folder, EMULATE)
    with results.writing(inputs=options.input_files):
        answer = simulated_operator(world, world.seed).answer
        with writing_to(folder, "Give another folder with --out, or add --tcp."):
            server = Server(
                world, folder, speed, answer, tcp=tcp, port=port, fault_rate=trial.faults, fault_kinds=kinds
            )
        with frontend.stopping_with(server.stop):
            rig, path = server.rig, folder / "rig.yaml"
            save_rig(rig, path)
            results.record(path.name)
            typed = oslex.quote(path)
            frontend.say(
                f"Serving {len(world.bodies)} pieces: firmware on {rig.arm.port}, camera on {rig.camera.source}"
            )
            frontend.say(
                f"In another terminal: jigcell calibrate {typed}, then jigcell run {typed}. Ctrl-C ends this one."
            )
            server.serve()
    made, joins = world.joins()
    frontend.say(f"{made} of {joins} joins are made, with {world.mechanism.collisions} collisions.")
