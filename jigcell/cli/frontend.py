"""The application's front end in a terminal: progress, signals, and questions to the operator."""

import re
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from jigcell.app.frontend import Frontend
from jigcell.cell.operator import Answer, Operator, Question
from jigcell.cli.keyboard import Keyboard, has_terminal, in_background
from jigcell.cli.loading import TerminalSupply
from jigcell.cli.qr_code import print_qr_code
from jigcell.cli.signals import obey_signals, stop_on_signals
from jigcell.cli.terminal import complain, printable, say
from jigcell.config import InputError, Rig
from jigcell.config.calibration import OperatorTask, TaskReply, TaskRequest
from jigcell.drivers import SafeArm, Stopped

ANSWER_WITHIN_S = 300
"""After this long with no answer, nobody is taken to be at the terminal. Assumed."""
MAX_NUDGE_MM = 10.0
"""A round limit, so that a slip of the decimal point cannot move the cup far."""
_ANSWERS: dict[str, Answer] = {"fits": "correct", "no": "incorrect", "retry": "retry", "skip": "skip"}
"""Only a word or its start counts, so that "fails" is not taken for "fits"."""
_NUDGE = re.compile(r"([xyz])\s*([-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+))\s*(?:mm)?")


class Terminal(Frontend):
    """Shows progress on standard error: a bar on a terminal, and otherwise one line for each stage."""

    def __init__(self) -> None:
        super().__init__()
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True)
        self._task = self._bar.add_task("Starting", total=None)
        self._stages_logged: set[str] = set()

    def __exit__(self, *error: object) -> None:
        self.end_progress()
        self.leaving |= error[0] not in (None, SystemExit)  # A wait would hide the traceback.
        super().__exit__(*error)

    @property
    def attended(self) -> bool:
        return has_terminal() and sys.stdout.isatty() and not in_background()

    def end_progress(self) -> None:
        self._bar.live.stop()

    def say(self, line: str) -> None:
        self.end_progress()  # A prompt or a long wait may follow. The next progress starts the bar again.
        say(line)

    def show_qr_code(self, url: str) -> None:
        if sys.stdout.isatty():
            print_qr_code(url, Console(no_color=False))  # The colours are the code itself, and no decoration.

    def warn(self, line: str) -> None:
        complain(line)

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self._bar.console.is_terminal:
            label = printable(f"{stage} {done}/{total}" if total else stage)
            # A bar that reaches its total would stop its clock.
            self._bar.update(self._task, description=label, completed=done, total=total + 1e-9 if total else 1)
            self._bar.start()
        elif stage not in self._stages_logged:
            self._stages_logged.add(stage)
            print(printable(stage), file=sys.stderr, flush=True)

    def operator(self) -> "TerminalQuestions":
        return TerminalQuestions()

    def supply(self, arm: SafeArm) -> TerminalSupply:
        return TerminalSupply(arm, self.say)

    def calibration_operator(self, rig: Rig, folder: Path) -> "TerminalOperator":
        return TerminalOperator(rig, folder)

    def controlling(self, arm: SafeArm, *, pausable: bool = True) -> AbstractContextManager[threading.Event]:
        return obey_signals(arm, pausable=pausable, on_stop=self._leave)

    def stopping_with(self, stop: Callable[[], None]) -> AbstractContextManager[None]:
        def stop_and_leave() -> None:
            self._leave()
            stop()

        return stop_on_signals(stop_and_leave)

    def _leave(self) -> None:
        self.leaving = True


class CalibrationTerminal(Terminal):
    """Prints each stage as a line, because a progress bar would draw over the prompts."""

    _stage = ""

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if stage != self._stage:
            say(stage)
        self._stage = stage


class TerminalQuestions(Operator):
    """With no terminal, or nobody at it, questions are deferred."""

    def __init__(self) -> None:
        self._attended = has_terminal()

    def ask(self, question: Question) -> Answer | None:
        while self._attended:
            say(f"{question.text} Type f (it fits), n (it does not), r (retry) or s (skip it), then Enter.")
            try:
                line = Keyboard().line(ANSWER_WITHIN_S) or ""
            except (EOFError, OSError):
                line = ""
            self._attended = bool(line)
            for word, answer in _ANSWERS.items():
                if line.strip() and word.startswith(line.strip().lower()):
                    return answer
        return None


class TerminalOperator:
    """Asks the person at the terminal to do calibration's manual tasks."""

    def __init__(self, rig: Rig, folder: Path) -> None:
        self._rig, self._folder = rig, folder
        self._jogging = False

    def __call__(self, request: TaskRequest) -> TaskReply:
        at = _place(request.at_mm)
        match request.task:
            case OperatorTask.PREPARE:
                self._prepare()
            case OperatorTask.LAY_TARGET:
                _wait(f"Tape the target down flat, with its middle within about 20 mm of {at}.")
            case OperatorTask.CLEAR:
                _wait("Take the target away. Leave the fiducials.")
            case OperatorTask.LAY_PIECE:
                say("Choose a piece with a broad middle. If you are asked again, it was too narrow: take it away.")
                _wait("Lay one puzzle piece squarely under the cup, with the side up that stands out from the table.")
            case OperatorTask.JOG:
                return self._jog()
            case OperatorTask.JOG_REFUSED:
                complain("Not moved: that is outside the workspace, or too far below table.z_mm.")
            case OperatorTask.FINISH:
                say("The arm has finished. Clear the table, but leave the fiducials for good.")
        return TaskReply()

    def _prepare(self) -> None:
        say(f"Print {self._folder / 'target-a4.pdf'} (or target-letter.pdf) at 100%, and check its ruler.")
        say(f"Stick a fiducial, if none is there yet, at {'; '.join(map(_place, self._rig.table.fiducials_mm))}.")
        if self._rig.camera.mount == "fixed":
            say("Stick the head mark on top of the head, above the nozzle.")
        try:
            _wait("Take everything else off the table. The arm homes next.")
        except Stopped:
            raise InputError(
                "Calibration needs a person to lay the target down, and there is no terminal to ask on. "
                "Run it in a terminal."
            ) from None

    def _jog(self) -> TaskReply:
        if not self._jogging:
            say("Bring the cup down on the middle of the fiducial until it just drags on a slip of paper.")
            say("Type moves in mm, one a line, such as x 1.5, y -0.2 or z -0.5. An empty line ends it.")
        self._jogging = True
        while line := _line("jog> ").lower().replace("\u2212", "-"):
            found = _NUDGE.fullmatch(line)
            if found and abs(by_mm := float(found[2].replace(",", "."))) <= MAX_NUDGE_MM:
                x, y, z = (by_mm * (axis == found[1]) for axis in "xyz")
                return TaskReply(nudge_mm=(x, y, z))
            complain(f"{line[:40]!r} is not a move. Type x, y or z, and up to {MAX_NUDGE_MM:g} mm.")
        self._jogging = False
        return TaskReply()


def _place(point_mm: tuple[float, float]) -> str:
    return f"x {point_mm[0]:.0f}, y {point_mm[1]:.0f}"


def _wait(instruction: str) -> None:
    say(instruction)
    _line("Press Enter when that is done and your hands are clear. ")


def _line(prompt: str) -> str:
    try:
        return input(prompt).lstrip("\ufeff").strip()
    except (EOFError, OSError, UnicodeError, RuntimeError):  # The last is for a closed standard input.
        say("")
        raise Stopped("Stopped: the terminal's input has ended.") from None
