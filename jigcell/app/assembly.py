"""Runs the cell on a rig, real or simulated, and writes the results in the run's folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import oslex

from jigcell.app.box import Box, locate_inventory
from jigcell.app.frontend import Frontend
from jigcell.app.options import ViewOptions
from jigcell.app.results import RunResult, Summary
from jigcell.calibration import Calibration, Station
from jigcell.cell import Cell, Journal, RunState, State, summarise
from jigcell.cell.journal import JOURNAL, refusal_to_overwrite
from jigcell.cell.loading import Loader
from jigcell.cell.supply import Supply
from jigcell.config import InputError, Rig
from jigcell.config.files import FORMAT, write_atomically, write_json
from jigcell.console.assets import assembled_picture
from jigcell.console.report import write_report
from jigcell.console.robot_console import RobotConsole, RunBindings
from jigcell.drivers import Camera, Clock, RigFault, SafeArm, Stopped
from jigcell.drivers.cameras import CheckedCamera
from jigcell.events import Event, FaultNoticed, Recorder, RunStarted, StateEntered, Warned, start_of
from jigcell.manipulation import Fault, RobotManipulator
from jigcell.manipulation.verdict_rule import default_verdict_rule
from jigcell.matching import Matches
from jigcell.outputs import LID_COPY
from jigcell.vision.drawing import encoded
from jigcell.vision.raster import Image

if TYPE_CHECKING:  # The web server is slow to import, and most runs have no console.
    from jigcell.console.server import ListenAddress


@dataclass(frozen=True)
class Hardware:
    rig: Rig
    arm: SafeArm
    camera: Camera
    clock: Clock
    calibration: Calibration


def require_unused(folder: Path) -> None:
    with suppress(OSError):  # `output_folder` refuses a folder that cannot be read.
        if (folder / JOURNAL).exists():
            raise InputError(refusal_to_overwrite(folder))


@contextmanager
def closing_arm(arm: SafeArm) -> Iterator[SafeArm]:
    """Close the arm, which switches the vacuum off. After an unexpected exception, halt it first."""
    try:
        yield arm
    except BaseException as error:
        if not isinstance(error, InputError | RigFault | Stopped):
            arm.stop()
        raise
    finally:
        arm.close()


@contextmanager
def listening(view: ViewOptions) -> Iterator["ListenAddress | None"]:
    """Take the console's port, if there is to be a console. Do so before anything moves or is written."""
    if view.console:
        from jigcell.console.server import open_listener

        address = open_listener(view.host or "127.0.0.1", view.port)
        with address.listener:
            yield address
    elif view.host is not None or view.port is not None:
        raise InputError("--host and --port say where the console is served. Add --console.")
    else:
        yield None


@contextmanager
def serving_console(arm: SafeArm, address: "ListenAddress | None", frontend: Frontend) -> Iterator[RobotConsole | None]:
    if address is None:
        yield None
        return
    from jigcell.app.serving import serving_page

    console = RobotConsole(arm)
    with serving_page(console, address, frontend, "console"):
        yield console


def console_control(console: RobotConsole | None, bindings: RunBindings | None = None) -> AbstractContextManager[None]:
    return console.in_control(bindings) if console else nullcontext()


def progress_for(frontend: Frontend, console: RobotConsole | None) -> Callable[[str, int, int], None]:
    def show(stage: str, done: int, total: int) -> None:
        frontend.progress(stage, done, total)
        if console:
            console.show(stage, done, total)

    return show


def run_cell(
    folder: Path,
    hardware: Hardware,
    start: RunStarted | None,
    frontend: Frontend,
    listeners: Sequence[Recorder] = (),
    console: RobotConsole | None = None,
    supply: Supply | None = None,
    on_end: Callable[[dict[str, Any]], None] = lambda summary: None,
) -> RunResult:
    """Begin a run with `start` as its first event, or with None resume the folder's run.

    With a console, a run that the page or a fault has stopped waits to be resumed or ended there. So does one that
    ends incomplete with marks or skips to undo, if a person is there. Without a `supply`, the person at the console or
    the terminal is asked for each load. `on_end` gets the summary at each stop or finish.
    """
    rig, arm, operator = hardware.rig, hardware.arm, frontend.operator()
    owner = frontend.supply(arm)
    rule = frontend.extensions.verdict_rule or default_verdict_rule
    if start:
        start = start.model_copy(update={"supply": rig.table.supply, "mirrored": hardware.calibration.lens.mirrored})
    with closing(Journal(folder, hardware.clock.now_s, resume=start is None)) as journal:
        run_state = RunState.of(journal.events)
        journal.listeners += [run_state.apply, *listeners, frontend.event, partial(_pass_on_warning, frontend)]
        camera = CheckedCamera(hardware.camera)
        camera.on_bad_frame = lambda seen: journal.write(
            FaultNoticed(fault=Fault.BAD_FRAME, noticed=seen, remedy="took another")
        )
        bindings, progress = (
            RunBindings(run_state, journal.write, camera, operator, owner),
            progress_for(frontend, console),
        )
        supply = supply or frontend.extensions.supply or console or owner
        matcher, matches = frontend.extensions.matcher, None
        lid = partial(locate_inventory, folder, start or start_of(journal.events), frontend)
        results: list[RunResult] = []

        def publish() -> dict[str, Any]:
            nonlocal matches
            summary = summarise(run_state, cell.stopped_by, journal.events[-1].t if journal.events else 0.0)
            matches = cell.matches or matches  # A resumed cell has none until it has photographed again.
            results.append(write_results(folder, summary, journal.events, run_state, matches, frontend))
            if console:
                console.summary = summary
            return summary

        while True:
            station = Station(rig, arm, camera, hardware.calibration)
            manipulator = RobotManipulator(
                station, run_state.inventory, journal.write, partial(save_picture, folder), rule
            )
            loader = Loader(manipulator.stacker, supply, rig.table.assembly, run_state, journal.write)
            cell = Cell(
                manipulator, journal, run_state, rig.cell, console or operator, progress, matcher, lid, loader=loader
            )
            if console:
                console.follow(folder, journal.events, cell)
            try:
                with closing_arm(arm), frontend.controlling(arm) as interrupted, console_control(console, bindings):
                    cell.run(start)
            except BaseException as error:
                _record_stop(cell, journal, error)
                raise
            finally:
                if console:
                    console.resumable = _is_resumable(cell, run_state, journal)
                on_end(publish())
            # Whoever stops a run from the terminal wants the terminal back.
            if console is None or (cell.stopped_by and interrupted.is_set() and not console.stop_pressed):
                return results[-1]
            if not (console.resumable and _resumed(console, arm, frontend, publish)):
                console.resumable = False
                return results[-1]
            start = None


def _is_resumable(cell: Cell, run_state: RunState, journal: Journal) -> bool:
    """Whether the run was stopped, or has ended with pieces left out and a mark or a skip that could be undone."""
    if cell.stopped_by:
        return bool(journal.events)
    left_out = run_state.inventory.poses.keys() - run_state.inventory.placed
    return bool(left_out and (run_state.marks or run_state.skipped))


def _pass_on_warning(frontend: Frontend, event: Event) -> None:
    if isinstance(event, Warned):
        frontend.warn(event.text)


def _record_stop(cell: Cell, journal: Journal, error: BaseException) -> None:
    """Put the reason in the journal, so that the summary, the report and the console all show it."""
    cell.stopped_by = str(error) if isinstance(error, InputError | Stopped) else f"Stopped by {error!r}."
    if journal.events:
        with suppress(Stopped):
            journal.write(StateEntered(state=State.STOPPED, reason=cell.stopped_by))


def _resumed(console: RobotConsole, arm: SafeArm, frontend: Frontend, publish: Callable[[], object]) -> bool:
    """`publish` writes the results again, after an order that is given meanwhile."""
    assert console.summary
    summary, stopped = console.summary, console.summary["status"] == "stopped"

    def is_wanted() -> bool:
        return stopped or frontend.attended or console.pages.any_open

    with suppress(Stopped), frontend.controlling(arm, pausable=False):
        if is_wanted():
            outcome = f"Incomplete: {summary['placed']} of {summary['pieces']} pieces placed."
            why = " ".join(summary["to_do"] if stopped else [outcome, *summary["to_do"][:1]])
            frontend.say(f"{why} Resume or end the run in the console, or end it with Ctrl-C.")
        return console.wait_for_resume(is_wanted, publish)
    return False


def write_results(
    folder: Path,
    summary: dict[str, Any],
    events: Sequence[Event],
    run_state: RunState,
    matches: Matches | None,
    frontend: Frontend,
) -> RunResult:
    """A file that cannot be written is only a warning, because it can be made again from the journal."""
    try:
        write_json(folder / "summary.json", summary)
    except OSError as error:
        frontend.warn(f"Cannot write the summary in {folder}: {error.strerror}.")
    if events:
        with suppress(OSError):
            picture = assembled_picture(folder, run_state, start_of(events).mirrored)
            write_atomically(folder / "assembled.png", encoded(picture, ".png"))
        try:
            write_report(folder, events, matches)
        except Exception as error:  # No failure here may change how the run ends.
            cause = getattr(error, "strerror", repr(error))
            frontend.warn(f"Cannot write the report: {cause}. Try: jigcell report {oslex.quote(folder)}")
    return RunResult(summary["status"], folder, cast(Summary, {"format": FORMAT, **summary}))


def save_picture(folder: Path, name: str, image: Image) -> None:
    path = folder / name
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encoded(image, path.suffix))
    except OSError as error:
        raise Stopped(f"Cannot write {path}: {error.strerror}. Make room on the disk.") from None


def save_lid(folder: Path, box: Box) -> None:
    """Keep a copy of the lid, so that a resume does not need the user's file."""
    if box.lid:
        save_picture(folder, LID_COPY, box.lid.image)
