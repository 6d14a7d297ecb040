"""Runs setup's steps in order. A step that fails or is stopped says why, and can be started again."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from jigcell.app.frontend import Frontend
from jigcell.app.results import Status
from jigcell.app.setup import areas, devices, motion, picture, verify
from jigcell.app.setup.rig_file import RigFile
from jigcell.app.setup.session import Session, StepOpened, Unready
from jigcell.config import InputError, Rig, load_rig
from jigcell.config.calibration import SetupRequest
from jigcell.console.server import ListenAddress, serving_app
from jigcell.console.setup_page import Left, Prompt, SetupPage
from jigcell.console.setup_routes import make_setup_app
from jigcell.drivers import Check, RigFault, Stopped

STEPS: dict[str, Callable[[Session], None]] = {
    "Machine": devices.find_machine,
    "Camera": devices.find_camera,
    "Axes": motion.check_axes,
    "Switch": motion.check_switch,
    "Table": motion.find_table,
    "Picture": picture.measure_camera,
    "Vacuum": motion.check_vacuum,
    "Areas": areas.lay_out_table,
    "Calibration": verify.calibrate,
    "Test": verify.place_test_piece,
}
_ADDRESSES = ("arm.port", "arm.baud", "camera.source", "calibrating.operator_url")
"""A step that changes any other value makes the later steps due again."""


@dataclass(frozen=True)
class Ending:
    status: Status
    rig_file: Path
    run: bool = False
    """Whether the owner has laid a puzzle out, and wants it assembled now."""
    loads: bool = False


def set_up(rig_file: Path, emulator: Path | None, address: ListenAddress, frontend: Frontend) -> Ending:
    file = RigFile(rig_file)
    page = SetupPage(str(file.path))
    session = Session(file, page, _emulated_rig(file, emulator))
    page.overview.rehearsal = session.emulated is not None
    again = f"Go on later with: jigcell setup {shlex.quote(str(file.path))}"
    with serving_app(make_setup_app(page), address), frontend.stopping_with(page.leave):
        frontend.say(f"Setup is at {address.url}")
        frontend.say("Nothing moves until you say so there. Each finished step is saved. Ctrl-C stops and leaves.")
        try:
            ending = _lead(session)
        except Left:
            ending = Ending("complete" if _next_step(file) is None else "incomplete", file.path)
        except BaseException:
            page.stop()
            raise
        finally:
            session.close_arm()
            session.camera.close()
        if not ending.run:
            ready = f"The rig is ready. Spread the pieces out, then run: jigcell run {shlex.quote(str(file.path))}"
            page.end(text := ready if ending.status == "complete" else f"Setup is not finished. {again}")
            frontend.say(text)
    return ending


def _emulated_rig(file: RigFile, emulator: Path | None) -> Rig | None:
    """A rig file that names an emulator's operator is a rehearsal's too."""
    rig = load_rig(emulator / "rig.yaml") if emulator else file.load() if file.exists else None
    if emulator and not (rig and rig.calibrating.operator_url):
        raise InputError(f"{emulator} is not an emulator's folder. Give the one that jigcell emulate --out names.")
    return rig if rig and rig.calibrating.operator_url else None


def _next_step(file: RigFile) -> str | None:
    return next((name for name in STEPS if name not in file.progress.done), None)


def _lead(session: Session) -> Ending:
    step, trouble = _next_step(session.file), None
    while True:
        try:
            _describe(session, step)
            if trouble:
                prompt, trouble = trouble, None
                session.ask(prompt)
            if step is None:
                return _offer_run(session)
            _do(session, step)
            step = _next_step(session.file)
        except StepOpened as opened:
            step = opened.name
            session.close_arm()  # The step that was left may have the nozzle down, or the vacuum on.
        except Unready as unready:
            trouble = _trouble(session, "This needs mending first", unready.checks)
        except (InputError, RigFault) as error:
            trouble = _trouble(session, "This needs mending first", [Check("problem", str(error))])
        except Stopped:
            text = "The machine has been halted, and the vacuum is off. It must be homed before it moves again."
            trouble = _trouble(session, "Stopped", [Check("warning", text)])


def _trouble(session: Session, title: str, checks: Sequence[Check]) -> Prompt:
    """Let go of the port and the camera, so that the owner can use another program to mend the problem."""
    session.close_arm()
    session.camera.close()
    session.page.clear_stop()
    return Prompt(title, [], {"next": "Start this step again"}, checks=checks)


def _do(session: Session, step: str) -> None:
    file, names = session.file, list(STEPS)
    before = file.values()
    session.page.working("Working")
    try:
        STEPS[step](session)
    finally:  # A step may have changed the rig file before it failed.
        if file.exists:
            after = file.values()
            if any(before.get(key) != after.get(key) for key in {*before, *after} - {*_ADDRESSES}):
                file.progress.done = [name for name in names[: names.index(step)] if name in file.progress.done]
            file.save_progress()
    file.progress.done = [name for name in names if name == step or name in file.progress.done]
    file.save_progress()


def _describe(session: Session, step: str | None) -> None:
    file, overview = session.file, session.page.overview
    done, due = file.progress.done, _next_step(file)
    overview.steps = [
        {"name": name, "done": name in done, "current": name == step, "open": name in done or name == due}
        for name in STEPS
    ]
    overview.directions = {str(axis): way for axis, way in file.progress.directions.items()}
    try:
        rig = file.load()
    except InputError:  # The step reports it, if the file ought to be there.
        return
    overview.workspace = rig.arm.workspace.model_dump()
    overview.layout = areas.layout_of(rig).model_dump() if file.progress.laid_out else None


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
        session.rehearse(
            SetupRequest(setup="spread_pieces", areas=(*table.supply, *[table.assembly] * (choice == "loads")))
        )
        session.page.working("Starting the run")
    return Ending("complete", file.path, run=choice != "end", loads=choice == "loads")
