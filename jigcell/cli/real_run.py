"""The cell on the rig that a rig file describes."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from jigcell.calibration import load_calibration
from jigcell.cli.console_options import console_for
from jigcell.cli.folders import claimed, output_folder
from jigcell.cli.results import conclude
from jigcell.cli.running import Hardware, require_unused, run_cell
from jigcell.cli.terminal import Exit, complain, progress
from jigcell.config import load_rig
from jigcell.drivers import open_arm, open_camera
from jigcell.drivers.clock import SystemClock
from jigcell.events import RunStarted
from jigcell.outputs import RUN
from jigcell.ownership import OutputFolder

if TYPE_CHECKING:
    from jigcell.console.server import ListenAddress


def run_rig(rig_file: Path, out: Path | None, start: RunStarted | None, address: "ListenAddress | None" = None) -> Exit:
    """With no `start`, continue the run in `out`."""
    rig = load_rig(rig_file)
    calibration = load_calibration(rig_file.parent / rig.calibration, rig)
    if out and start:
        require_unused(out)
    if out:  # Before connecting, which resets some controllers.
        OutputFolder(out, RUN).check(RUN.patterns)
    with closing(open_arm(rig)) as arm, closing(open_camera(rig, complain)) as camera:
        folder = output_folder(out, "run")
        machine = Hardware(rig, arm, camera, SystemClock(), calibration)
        with claimed(folder, RUN), console_for(arm, address) as panel, progress() as report:
            summary = run_cell(folder, machine, start, report, panel=panel)
    return conclude(summary, folder)
