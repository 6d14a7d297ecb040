"""The cell on the rig that a rig file describes."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from calibration import load_calibration
from config import load_rig
from controller.cli.folders import claimed, output_folder
from controller.cli.results import conclude
from controller.cli.running import Machine, require_unused, run_cell
from controller.cli.terminal import Exit, complain, progress
from controller.cli.watching import console_for
from controller.motion import Record
from controller.outputs import RUN
from controller.ownership import OutputFolder
from drivers import open_arm, open_camera
from drivers.clock import SystemClock

if TYPE_CHECKING:
    from controller.console.server import Door


def run_rig(rig_file: Path, out: Path | None, start: Record | None, door: "Door | None" = None) -> Exit:
    """With no `start`, continue the run in `out`."""
    rig = load_rig(rig_file)
    calibration = load_calibration(rig_file.parent / rig.calibration, rig)
    if out and start:
        require_unused(out)
    if out:  # Before connecting, which resets some controllers.
        OutputFolder(out, RUN).check(RUN.patterns)
    with closing(open_arm(rig)) as arm, closing(open_camera(rig, complain)) as camera:
        folder = output_folder(out, "run")
        machine = Machine(rig, arm, camera, SystemClock(), calibration)
        with claimed(folder, RUN), console_for(arm, door) as panel, progress() as report:
            summary = run_cell(folder, machine, start, report, panel=panel)
    return conclude(summary, folder)
