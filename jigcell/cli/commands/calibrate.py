"""`jigcell calibrate`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jigcell.cli.folders import OutOption, claimed, output_folder
from jigcell.cli.simulation import (
    CameraOption,
    CutOption,
    Firmware,
    Mount,
    ProtocolOption,
    SeedOption,
    SizeOption,
    make_simulation,
)
from jigcell.cli.terminal import Exit, complain, say
from jigcell.config.calibration import Step
from jigcell.config.errors import InputError
from jigcell.outputs import CALIBRATE, TARGETS

if TYPE_CHECKING:
    from jigcell.cli.calibration_job import Job
    from jigcell.sim.simulation import Simulation


def calibrate(
    rig: Annotated[Path | None, typer.Argument(metavar="RIG.yaml", help="The rig file.", readable=False)] = None,
    out: OutOption = None,
    step: Annotated[
        list[Step] | None,
        typer.Option(metavar="NAME", help=f"Do only this step; repeatable: {', '.join(Step)}.", show_default="all"),
    ] = None,
    photos: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Fit the lens to saved photos of the target.", readable=False)
    ] = None,
    sim: Annotated[bool, typer.Option("--sim", help="Calibrate a simulated rig: RIG.yaml's, if it is given.")] = False,
    size: SizeOption = None,
    cut: CutOption = None,
    seed: SeedOption = 1,
    protocol: ProtocolOption = Firmware.GRBL,
    camera: CameraOption = None,
) -> None:
    """Measure how the camera, the table and the arm lie to each other, and prove it by placing a piece.

    Writes the printable target, calibration.json and residuals.png.
    If the proof fails it exits 1, and the earlier calibration stays.
    """
    from jigcell.cli.calibration_job import write_targets
    from jigcell.drivers import RigFault, Stopped

    steps = set(step or Step)
    if not (rig or sim or steps == {Step.TARGET}):
        raise InputError("Name the rig: jigcell calibrate RIG.yaml. Or add --sim for a simulated one.")
    if photos and Step.LENS not in steps:
        raise InputError("--photos is for the lens. Add --step lens, or leave it out.")
    if not sim and (size or cut or camera or seed != 1 or protocol is not Firmware.GRBL):
        raise InputError("--size, --cut, --seed, --protocol and --camera describe a simulated rig. Add --sim.")
    try:
        if sim:
            small = rig or protocol is not Firmware.GRBL or camera is Mount.FIXED
            size = size or (["4x6"] if small and not cut else None)
            world = make_simulation(size, cut, seed, protocol=protocol, camera=camera, rig_file=rig)
            status = _simulated(world, seed, out, steps, photos, [rig, *(cut or [])])
        elif rig:
            status = _real(rig, out, steps, photos)
        else:
            with claimed(folder := output_folder(out, "calibrate"), CALIBRATE, TARGETS):
                write_targets(folder)
            status = Exit.DONE
    except (RigFault, Stopped) as error:
        complain(f"{error} Any earlier calibration stays.")
        status = Exit.STOPPED
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}. Give another folder with --out.") from None
    raise typer.Exit(status)


def _real(rig_file: Path, out: Path | None, steps: set[Step], photos: Path | None) -> Exit:
    from jigcell.cli.calibration_job import Job
    from jigcell.cli.operators import RemoteOperator, TerminalOperator
    from jigcell.config import load_rig
    from jigcell.drivers import open_arm, open_camera

    rig = load_rig(rig_file)
    folder = output_folder(out, "calibrate")
    job = Job(rig, rig_file.parent / rig.calibration, folder, steps)
    with claimed(folder, CALIBRATE, job.result_names(), [rig_file, photos]):
        job.do_without_rig(photos)
        if not job.steps:
            return job.conclude(None)
        url = rig.calibrating.operator_url
        with closing(open_arm(rig)) as arm, closing(open_camera(rig, complain)) as camera:
            operator = RemoteOperator(url) if url else TerminalOperator(rig, folder)
            return job.conclude(job.measure(arm, camera, operator))


def _simulated(
    world: "Simulation", seed: int, out: Path | None, steps: set[Step], photos: Path | None, inputs: list[Path | None]
) -> Exit:
    from jigcell.cli.calibration_job import Job

    folder = output_folder(out, "calibrate")
    names = {path.name for path in folder.iterdir()}
    # A real rig's calibration is also written by calibrate, but must not be replaced by a simulated one.
    if names & {"rig.yaml", "summary.json"} or ("calibration.json" in names and "world.json" not in names):
        raise InputError(f"{folder} holds a rig or a run, whose files this would replace. Give another with --out.")
    with claimed(folder, CALIBRATE, inputs=[*inputs, photos]):
        return _calibrate_world(Job(world.rig, folder / "calibration.json", folder, steps), world, seed, folder, photos)


def _calibrate_world(job: "Job", world: "Simulation", seed: int, folder: Path, photos: Path | None) -> Exit:
    from jigcell.cli.calibrating import simulated_operator, true_errors
    from jigcell.config.files import write_json
    from jigcell.drivers import obey_signals, open_arm

    job.do_without_rig(photos)
    if not job.steps:
        return job.conclude(None)
    with closing(open_arm(world.rig, world.port, world.clock)) as arm:
        outcome = job.measure(arm, world.camera, simulated_operator(world, seed))
        status, report = job.conclude(outcome), world.world_report()
        if outcome.trials:
            with obey_signals(arm):
                report |= true_errors(world, arm, outcome.calibration, seed)
            mm, deg = report["placement_error_mm"], report["placement_error_deg"]
            say(
                f"True error over {mm['moves']} moves: p95 {mm['p95']:.3f} mm and {deg['p95']:.2f} degrees, "
                f"max {mm['max']:.3f} mm"
            )
    write_json(folder / "world.json", report)
    return status
