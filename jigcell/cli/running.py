"""Runs the cell on a rig, real or simulated, and leaves its results in the run's folder."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Any

from jigcell.calibration import Calibration, Station
from jigcell.cell import Cell, Journal, RunState, State, summarise
from jigcell.cell.journal import JOURNAL, refusal_to_overwrite
from jigcell.cli.questions import TerminalQuestions
from jigcell.cli.results import leave_results
from jigcell.cli.run_pictures import keep_picture
from jigcell.cli.terminal import Report, say
from jigcell.config import InputError, Rig
from jigcell.console.robot_console import Bindings, RobotConsole
from jigcell.drivers import Camera, Clock, SafeArm, Stopped, obey_signals
from jigcell.events import Event, FaultNoticed, RunStarted, StateEntered
from jigcell.manipulation import Fault, RobotManipulator
from jigcell.perception import CheckedCamera


@dataclass(frozen=True)
class Hardware:
    rig: Rig
    arm: SafeArm
    camera: Camera
    clock: Clock
    calibration: Calibration


def require_unused(folder: Path) -> None:
    with suppress(OSError):  # A folder that cannot be looked into is refused when it is made.
        if (folder / JOURNAL).exists():
            raise InputError(refusal_to_overwrite(folder))


def shown_on(panel: RobotConsole | None, report: Report) -> Report:
    """Progress for the terminal, and for the console if there is one."""

    def show(stage: str, done: int, total: int) -> None:
        report(stage, done, total)
        if panel:
            panel.show(stage, done, total)

    return show


def in_charge(panel: RobotConsole | None, run: Bindings | None = None) -> AbstractContextManager[None]:
    return panel.in_charge(run) if panel else nullcontext()


def run_cell(
    folder: Path,
    machine: Hardware,
    start: RunStarted | None,
    report: Report,
    listeners: Sequence[Callable[[Event], None]] = (),
    panel: RobotConsole | None = None,
) -> dict[str, Any]:
    """Begin a run with those fields in its first record, or with None continue the folder's. Returns the summary.

    With a console, a run that the page or a fault has stopped waits to be resumed or ended there.
    """
    rig, arm, terminal = machine.rig, machine.arm, TerminalQuestions()
    if start:
        start = start.model_copy(update={"supply": rig.table.supply, "mirrored": machine.calibration.lens.mirrored})
    with closing(Journal(folder, machine.clock.now_s, resume=start is None)) as journal:
        run_state = RunState.of(journal.events)
        journal.listeners += [run_state.apply, *listeners]
        camera = CheckedCamera(machine.camera)
        camera.on_bad_frame = lambda seen: journal.write(
            FaultNoticed(fault=Fault.BAD_FRAME, noticed=seen, remedy="took another")
        )
        matches = None
        while True:
            station = Station(rig, arm, camera, machine.calibration)
            manipulator = RobotManipulator(
                station, run_state.inventory, journal.write, lambda name, im: keep_picture(folder / name, im)
            )
            cell = Cell(manipulator, journal, run_state, rig.cell, panel or terminal, shown_on(panel, report))
            if panel:
                panel.follow(folder, journal.events, cell)
            bindings = Bindings(run_state, journal.write, camera, terminal)
            with obey_signals(arm), _noting_signals() as signalled, in_charge(panel, bindings):
                refusal = _refusal_from(cell, journal, start)
            arm.close()  # At once: it halts the firmware after a stop, and switches the vacuum off.
            summary = summarise(run_state, cell.stopped_by, journal.events[-1].t if journal.events else 0.0)
            matches = cell.matches or matches  # A resumed cell has none until it has photographed again.
            leave_results(folder, summary, journal.events, run_state, matches)
            if panel:
                panel.summary = summary
            if refusal:
                raise refusal
            if panel is None:
                return summary
            from_terminal = signalled.is_set() and not panel.stop_pressed
            if from_terminal or not (cell.stopped_by and journal.events and _resumed(panel, arm, cell.stopped_by)):
                return summary
            start = None


def _refusal_from(cell: Cell, journal: Journal, start: RunStarted | None) -> InputError | None:
    """Run the cell. If it refuses what lies on the table, the journal, and so the report and the page, say why."""
    try:
        cell.run(start)
    except InputError as refusal:
        cell.stopped_by = str(refusal)
        with suppress(Stopped):
            journal.write(StateEntered(state=State.STOPPED, reason=cell.stopped_by))
        return refusal
    return None


def _resumed(panel: RobotConsole, arm: SafeArm, stopped_by: str) -> bool:
    with suppress(Stopped), obey_signals(arm, pausable=False):
        say(f"{stopped_by} Resume or end the run in the console, or end it with Ctrl-C.")
        return panel.wait_for_resume()
    return False


@contextmanager
def _noting_signals() -> Iterator[threading.Event]:
    """Set by any signal that has a handler. Whoever stops a run from the terminal wants the terminal back."""
    signalled = threading.Event()
    handlers = {int(number): signal.getsignal(number) for number in signal.valid_signals()}

    def note(number: int, frame: FrameType | None) -> None:
        signalled.set()
        if callable(handler := handlers[number]):
            handler(number, frame)

    with ExitStack() as restore:
        for number, handler in handlers.items():
            if callable(handler) and threading.current_thread() is threading.main_thread():
                restore.callback(signal.signal, number, signal.signal(number, note))
        yield signalled
