"""Runs setup's steps in order. A step that fails or is stopped says why, and can be started again."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import oslex

from jigcell.app.frontend import Frontend
from jigcell.app.results import Status
from jigcell.app.serving import announce
from jigcell.app.setup import areas, devices, motion, picture, vacuum, verify
from jigcell.app.setup.progress import SetupStep
from jigcell.app.setup.rehearsal import emulated_rig
from jigcell.app.setup.rig_file import RigFile
from jigcell.app.setup.session import Session, StepOpened, Unready
from jigcell.calibration import load_calibration
from jigcell.config import InputError
from jigcell.config.calibration import SetupRequest
from jigcell.console.server import ListenAddress, serving_app
from jigcell.console.setup_page import Left, Prompt, SetupPage
from jigcell.console.setup_routes import make_setup_app
from jigcell.drivers import Check, RigFault, Stopped

STEPS: dict[SetupStep, Callable[[Session], None]] = {
    SetupStep.MACHINE: devices.find_machine,
    SetupStep.CAMERA: devices.find_camera,
    SetupStep.AXES: motion.check_axes,
    SetupStep.SWITCH: motion.check_switch,
    SetupStep.TABLE: motion.find_table,
    SetupStep.PICTURE: picture.measure_camera,
    SetupStep.VACUUM: vacuum.check_vacuum,
    SetupStep.AREAS: areas.lay_out_table,
    SetupStep.CALIBRATION: verify.calibrate,
    SetupStep.TEST: verify.place_test_piece,
}


@dataclass(frozen=True)
class Ending:
    status: Status
    rig_file: Path
    run: bool = False
    """Whether the owner has laid a puzzle out, and wants it assembled now."""
    loads: bool = False


def set_up(rig_file: Path, emulator: Path | None, address: ListenAddress, frontend: Frontend) -> Ending:
    file = RigFile(rig_file)
    page, name = SetupPage(str(file.path)), oslex.quote(file.path)
    session = Session(file, page, emulated_rig(file, emulator))
    page.overview.rehearsal = session.emulated is not None
    ready = f"The rig is ready. Spread the pieces out, then run: jigcell run {name}"
    unfinished = f"Setup is not finished. Go on later with: jigcell setup {name}"
    with frontend.stopping_with(page.leave), serving_app(make_setup_app(page), address):
        announce("Setup", address, frontend)
        frontend.say("Nothing moves until you say so there. Each finished step is saved. Ctrl-C stops and leaves.")
        try:
            ending = _lead(session)
        except Left:
            ending = Ending("incomplete" if file.progress.due else "complete", file.path)
        except BaseException:
            page.stop()
            raise
        finally:
            session.close_arm()
            session.camera.close()
        if page.interrupted or not ending.run:
            page.end(ready if ending.status == "complete" else unfinished)
    if ending.run and not page.interrupted:  # Asked again, since a stop could come until the server had closed.
        return ending
    frontend.say(ready if ending.status == "complete" else unfinished)
    return Ending(ending.status, file.path)


def _lead(session: Session) -> Ending:
    file, step, trouble = session.file, None, None
    while True:
        try:
            if trouble:
                prompt, trouble = trouble, None
                _describe(session, step)
                session.ask(prompt)
            step = _step_to_do(file, step)
            _describe(session, step)
            if step is None:
                return _offer_run(session)
            session.page.working("Working")
            STEPS[step](session)
            file.progress.mark(step, done=True)
            file.save_progress()
            step = None
        except StepOpened as opened:
            step = SetupStep(opened.name)
            session.close_arm()  # The step that was left may have the nozzle down, or the vacuum on.
        except (Unready, InputError, RigFault) as error:
            checks = error.checks if isinstance(error, Unready) else [Check("problem", str(error))]
            trouble = _trouble(session, "This needs mending first", checks)
            if step:  # Later steps rely on it, even if it passed before.
                file.progress.mark(step, done=False)
                with suppress(InputError):
                    file.save_progress()
        except Stopped:
            text = "The machine has been halted, and the vacuum is off. It must be homed before it moves again."
            trouble = _trouble(session, "Stopped", [Check("warning", text)])


def _step_to_do(file: RigFile, wanted: SetupStep | None) -> SetupStep | None:
    """The wanted step if all before it still hold, and otherwise the first that is due."""
    file.notice_edits()
    if SetupStep.CALIBRATION in file.progress.done:
        rig = file.load()
        try:
            load_calibration(file.path.parent / rig.calibration, rig)
        except InputError:
            file.progress.undo_from(SetupStep.CALIBRATION)
    return wanted if wanted and file.progress.is_open(wanted) else file.progress.due


def _trouble(session: Session, title: str, checks: Sequence[Check]) -> Prompt:
    """Let go of the port and the camera, so that the owner can use another program to mend the problem."""
    session.close_arm()
    session.camera.close()
    session.page.clear_stop()
    return Prompt(title, [], {"next": "Start this step again"}, checks=checks)


def _describe(session: Session, current: SetupStep | None) -> None:
    progress, overview = session.file.progress, session.page.overview
    overview.steps = [
        {"name": step, "done": step in progress.done, "current": step is current, "open": progress.is_open(step)}
        for step in SetupStep
    ]
    overview.directions = {str(axis): way for axis, way in progress.directions.items()}
    with suppress(InputError):  # The step reports it, if the file ought to be there.
        rig = session.file.load()
        overview.workspace = rig.arm.workspace.model_dump() | {"homing_spot_mm": rig.arm.z_home_mm}
        overview.layout = areas.layout_of(rig).model_dump() if progress.laid_out else None


def _offer_run(session: Session) -> Ending:
    file = session.file
    text = [
        f"{file.path} and its calibration are saved and verified.",
        "To assemble a puzzle now, clear the table, and spread its pieces in the supply, face up and apart. Start with "
        "a small one. If the supply cannot hold them all, fill the assembly area too, and choose loads.",
    ]
    choices = {"next": "All the pieces lie there. Assemble them", "loads": "Assemble in loads", "end": "Finish setup"}
    choice = session.ask(Prompt("The rig is ready", text, choices)).choice
    if choice != "end":
        table = file.load().table
        places = (*table.supply, table.assembly) if choice == "loads" else table.supply
        session.rehearse(SetupRequest(setup="spread_pieces", areas=places))
        session.page.working("Starting the run")
    return Ending("complete", file.path, run=choice != "end", loads=choice == "loads")
