"""`run` on a real rig, and `resume` and `report` for any kind of run."""

from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from jigcell.app.assembly import Hardware, closing_arm, listening, require_unused, run_cell, save_lid, serving_console
from jigcell.app.box import NO_BOX, Box
from jigcell.app.frontend import Extensions, Frontend
from jigcell.app.notify import notifying
from jigcell.app.options import ViewOptions
from jigcell.app.results import RunResult
from jigcell.app.simulate import resume_simulation
from jigcell.calibration import load_calibration
from jigcell.cell import RunState, read_journal
from jigcell.cell.pieces import match_inventory
from jigcell.config import InputError, load_rig
from jigcell.console.report import REPORT, write_report
from jigcell.drivers import open_arm, open_camera
from jigcell.drivers.link import SystemClock
from jigcell.events import RunStarted, start_of
from jigcell.lid import with_lid
from jigcell.options import PolicyName
from jigcell.outputs import RUN, outputs_of_run
from jigcell.ownership import OutputFolder, output_folder, writing_to

if TYPE_CHECKING:  # The web server is slow to import, and most runs have no console.
    from jigcell.console.server import ListenAddress


def run(
    rig_file: Path,
    out: Path | None,
    view: ViewOptions,
    frontend: Frontend,
    box: Box = NO_BOX,
    policy: PolicyName = PolicyName.BELIEFS,
    loads: bool = False,
    address: "ListenAddress | None" = None,
) -> RunResult:
    """With `address`, the console takes over an address that is already open."""
    start = RunStarted(command="run", feedback=True, withdrawal=True, policy=policy, rig=str(rig_file.resolve()))
    start = start.model_copy(update={"loads": True}) if loads else start
    return _run_rig(rig_file, out, box.recorded_in(start), view, frontend, box, address)


def resume(folder: Path, rig_file: Path | None, view: ViewOptions, frontend: Frontend) -> RunResult:
    start = start_of(read_journal(folder))
    if rig_file and start.command in ("simulate", "guide"):
        raise InputError(f"This run is from jigcell {start.command}, and needs no rig file. Leave out --rig.")
    if view.speed is not None and start.command != "simulate":
        raise InputError("Only a simulated run has a speed. Leave out --speed.")
    if start.command == "guide":
        from jigcell.app.guide import resume_guide  # It imports the web server.

        if frontend.extensions != Extensions():
            raise InputError("A person assembles this run's puzzle. Leave out matcher=, verdict_rule= and driver=.")
        return resume_guide(folder, replace(view, console=True), frontend)
    if start.command == "simulate":
        return resume_simulation(folder, start, view, frontend)
    return _run_rig(rig_file or Path(str(start.rig)), folder, None, view, frontend)


def rewrite_report(folder: Path) -> Path:
    events = read_journal(folder)
    run_state = RunState.of(events)
    matches = with_lid(match_inventory(run_state.inventory), run_state.lid_places) if run_state.corners else None
    results = OutputFolder(folder, outputs_of_run(start_of(events).command))
    with results.writing([REPORT]), writing_to(folder, "Check the folder."):
        return write_report(folder, events, matches)


def _run_rig(
    rig_file: Path,
    out: Path | None,
    start: RunStarted | None,
    view: ViewOptions,
    frontend: Frontend,
    box: Box = NO_BOX,
    open_address: "ListenAddress | None" = None,
) -> RunResult:
    """With no `start`, resume the run in `out`."""
    rig = load_rig(rig_file)
    calibration = load_calibration(rig_file.parent / rig.calibration, rig)
    if out and start:
        require_unused(out)
    if out:  # Check before connecting, because connecting resets some controllers.
        OutputFolder(out, RUN).check(RUN.patterns, box.input_files)
    with (
        nullcontext(open_address) if open_address else listening(view) as address,
        closing_arm(open_arm(rig, driver=frontend.extensions.driver)) as arm,
        closing(open_camera(rig, frontend.warn)) as camera,
    ):
        folder = output_folder(out, "run", frontend.say)
        hardware = Hardware(rig, arm, camera, SystemClock(), calibration)
        with (
            OutputFolder(folder, RUN).writing(),
            notifying(rig, folder, frontend.warn) as notifier,
            serving_console(arm, address, frontend) as console,
        ):
            save_lid(folder, box)
            return run_cell(folder, hardware, start, frontend, [notifier], console, on_end=notifier.finished)
