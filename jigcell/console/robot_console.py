"""The console's control of a robot's run. Stop and pause act at once; other commands queue for the arm's thread."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any, Literal

from jigcell.cell import RunState, State
from jigcell.cell.operator import Answer, Operator, OperatorCommand, Question
from jigcell.cell.supply import Supply
from jigcell.console.open_load import OpenLoad, PolledSupply
from jigcell.console.orders import OrderQueue
from jigcell.console.shared_state import POLL_S, Declined, SharedState
from jigcell.console.summary import STATE_LABELS
from jigcell.drivers import ArmPoint, Refused, RigFault, SafeArm, Stopped
from jigcell.drivers.cameras import CheckedCamera
from jigcell.events import Event, Jogged, LoadAnswer, LoadRequested, Paused, Recorder, Unpaused
from jigcell.vision.raster import Image

# All assumed.
ANSWER_WITHIN_S = 300.0  # How long a question waits on an open page.
_MAX_QUEUED = 8  # The most commands that may wait.
_CAPTURE_EVERY_S = 0.5  # How often the camera takes a picture during a pause.


@dataclass(frozen=True)
class RunBindings:
    """The parts of a run that the console uses."""

    run_state: RunState
    record: Recorder
    camera: CheckedCamera
    otherwise: Operator
    """The operator who is asked when no page is open."""
    supply: Supply | None = None
    """If this is a `PolledSupply`, as the terminal's is, it may answer a request for pieces before the page does."""


class RobotConsole(SharedState, Operator):
    """Commands control the arm, and orders change verdicts or skip pieces. It also implements `Supply`."""

    page = "console.html"

    def __init__(self, arm: SafeArm) -> None:
        super().__init__()
        self.stop_pressed = False
        self.resumable = False
        """Whether the run that `summary` describes can be resumed on the page."""
        self._arm = arm
        self._run: RunBindings | None = None
        self._commands: deque[Jogged | Literal["resume", "step"]] = deque()
        self._orders = OrderQueue(self._notify)
        self._question: Question | None = None
        self._answer: Answer | None = None
        self._load: OpenLoad | None = None
        self._adding = False
        self._resume_wanted = False
        self._stage, self._notice, self._notices = ("Starting", 0, 0), "", 0
        self._pause_recorded = self._resuming = False
        self._captured_s, self._before_run = 0.0, "Starting"

    # Called on the server's thread.

    def stop(self) -> None:
        self._arm.stop()
        self.stop_pressed, self._resume_wanted = True, False
        self._commands.clear()

    def pause(self) -> None:
        self._require("running", "pausing", "paused")
        self._commands.clear()
        self._arm.pause()
        self._resuming = False

    def resume(self) -> None:
        mode = self._require("running", "pausing", "paused", "stopped")
        if mode == "stopped":
            self._resume_wanted = True
        elif self._arm.paused:
            self._queue("resume")
        else:
            self._arm.resume()

    def step(self) -> None:
        """A pausing arm is on its way to the next safe point already, so it needs no command."""
        if self._require("paused", "pausing") == "paused":
            self._queue("step")

    def jog(self, jog: Jogged) -> None:
        self._require("paused")
        if self._run is None:
            raise Declined("The arm cannot be jogged during calibration.")
        self._queue(jog)

    def request_exit(self) -> None:
        self._require("stopped", "ended")
        self.dismiss()

    def order(self, order: OperatorCommand, may_lift: bool = True) -> None:
        """Queue an order. If it is about the piece that the cell is asking about, it answers that question."""
        self._require("running", "pausing", "paused", "stopping", "stopped")
        self._orders.check(order, self._run.run_state if self._run else RunState())
        question = self._question
        asked_about = question and question.piece == order.piece and order.trial in (None, question.trial)
        if asked_about and order.answer != "unmark":
            self._answer = order.answer
        else:
            self._orders.add(order, may_lift)

    def add_pieces(self) -> None:
        """Ask the cell to make room for more pieces, once the placement under way is done."""
        self._require("running", "pausing", "paused")
        if self._run is None:
            raise Declined("Pieces cannot be added during calibration.")
        if self._load:
            raise Declined("The cell is already waiting for pieces.")
        self._adding = True

    def answer_load(self, request_id: str, answer: LoadAnswer) -> None:
        """It is declined during a pause, so that the arm never acts on an old promise that the table is clear."""
        load = self._load
        if load is None or load.id != request_id or load.answer:
            raise Declined("That request for pieces is no longer open.")
        self._require("running")
        load.answer = answer

    @property
    def mode(self) -> str:
        if self.ended:
            return "ended"
        if self.summary:
            return "stopped" if self.resumable else "ended"
        if self.stop_pressed:
            return "stopping"
        at_rest = self._arm.paused and self._pause_recorded and not self._resuming
        return "paused" if at_rest else "pausing" if self._arm.pausing else "running"

    @property
    def frame(self) -> Image | None:
        return self._run.camera.latest if self._run else None

    def status(self) -> dict[str, Any]:
        cell, question, load, arm = self.cell, self._question, self._load, None
        with suppress(RigFault, Stopped):
            arm = asdict(self._arm.pose)
        return {
            "mode": self.mode,
            "state": cell and cell.state,
            "doing": STATE_LABELS[cell.state] if cell else self._before_run,
            "stage": self._stage,
            "arm": arm,
            "question": question and asdict(question),
            "load": {"id": load.id, **load.request.model_dump(include={"area", "room", "text"})} if load else None,
            "adding": self._adding,
            "orders": len(self._orders),
            "notice": self._notice,
            "notices": self._notices,
        }

    def _require(self, *modes: str) -> str:
        if (mode := self.mode) not in modes:
            raise Declined(f"That cannot be done while the run is {mode}.")
        return mode

    def _notify(self, text: str) -> None:
        self._notice, self._notices = text, self._notices + 1

    def _queue(self, command: Jogged | Literal["resume", "step"]) -> None:
        if len(self._commands) >= _MAX_QUEUED:
            raise Declined("Earlier commands are still waiting for the arm.")
        self._notice = ""
        self._resuming = not isinstance(command, Jogged)
        self._commands.append(command)

    # Called on the thread that owns the arm.

    def show(self, stage: str, done: int, total: int) -> None:
        self._stage = stage, done, total

    @contextmanager
    def in_control(self, run: RunBindings | None) -> Iterator[None]:
        """Within this block, run queued commands whenever the arm is paused. `run` is None during calibration."""
        self._run, self._pause_recorded, self._resuming = run, False, False
        self._before_run = "Starting" if run else "Calibrating"
        previous: Callable[[], None] | None = self._arm.while_paused

        def while_paused() -> None:
            if previous:
                previous()
            if not self._arm.pausing:  # The terminal has resumed it.
                self._commands.appendleft("resume")
            self._while_paused()

        self._arm.while_paused = while_paused
        try:
            yield
        finally:
            self._arm.while_paused = previous
            self._resume_wanted = False  # A late second press of Resume must not answer a later stop.
            self._adding = False

    def wait_for_resume(self, is_wanted: Callable[[], bool], after_order: Callable[[], object]) -> bool:
        """True once the operator resumes; False if they end the run, or the wait is no longer wanted."""
        while not (self._resume_wanted or self.dismissed) and is_wanted():
            self._apply_orders(after_order)
            time.sleep(POLL_S)
        self._apply_orders(after_order)
        if self.dismissed or not self._resume_wanted:
            return False
        self._commands.clear()
        self._arm.resume()
        self.stop_pressed, self._resume_wanted, self.summary = False, False, None
        self._arm.clear_stop()
        if self.stop_pressed:  # Stop was pressed again while the last stop was being cleared.
            self._arm.stop()
        return True

    def ask(self, question: Question) -> Answer | None:
        assert self._run
        deadline_s = time.monotonic() + ANSWER_WITHIN_S
        self._answer, self._question = None, question
        try:
            while self._answer is None and self.watched and time.monotonic() < deadline_s:
                self._arm.checkpoint()
                time.sleep(POLL_S)
        finally:
            self._question = None
        return self._answer or (None if self.watched else self._run.otherwise.ask(question))

    def next_load(self, request: LoadRequested) -> LoadAnswer:
        """Waits even with no page open, since the owner may have to be called from far away."""
        other = self._run.supply if self._run and isinstance(self._run.supply, PolledSupply) else None
        self._load = load = OpenLoad(request)
        try:
            return load.wait(self._arm, other)
        finally:
            self._load, self._adding = None, False  # This load was the chance to add pieces.

    def wants_to_add_pieces(self) -> bool:
        if wanted := self._adding:
            self._adding = False
        return wanted

    def pending_commands(self) -> Iterable[OperatorCommand]:
        return self._orders.take(self._run.run_state) if self._run else ()

    def _apply_orders(self, then: Callable[[], object] = lambda: None) -> None:
        for order in self.pending_commands():
            assert self.cell
            self.cell.apply_command(order)
            then()

    def _while_paused(self) -> None:
        if not self._pause_recorded:
            self._record(Paused())
            self._resuming, self._pause_recorded = False, True
        if self.cell and self.cell.state == State.CHOOSING:
            self._apply_orders()
        try:
            command = self._commands.popleft()
        except IndexError:
            self._refresh_camera()
            return
        if isinstance(command, Jogged):
            self._move(command)
            return
        self._pause_recorded = False
        if command == "step":
            self._arm.step()
        else:
            self._commands.clear()
            self._arm.resume()
        self._record(Unpaused())

    def _move(self, jog: Jogged) -> None:
        self._record(jog)
        x_mm, y_mm = jog.by * (jog.axis == "x"), jog.by * (jog.axis == "y")
        try:
            pose = self._arm.pose
            turn_deg = pose.turn_deg + jog.by if jog.axis == "turn" else None
            self._arm.travel(ArmPoint(pose.x_mm + x_mm, pose.y_mm + y_mm), turn_deg)
        except Refused as refusal:
            self._notify(str(refusal))
            self._commands.clear()
        except RigFault as fault:
            # Stop instead of recovering: recovery homes the arm, and the operator may be reaching in during a pause.
            raise Stopped(str(fault)) from None

    def _refresh_camera(self) -> None:
        if self._run and self.polled_within(2) and time.monotonic() > self._captured_s + _CAPTURE_EVERY_S:
            try:
                self._run.camera.capture()
            except RigFault as fault:
                if str(fault) != self._notice:
                    self._notify(str(fault))
            self._captured_s = time.monotonic()

    def _record(self, event: Event) -> None:
        if self._run:
            self._run.record(event)
