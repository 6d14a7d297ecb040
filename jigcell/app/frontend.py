"""What the application needs from its caller: somewhere to report, someone to ask, and a way to be stopped."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jigcell.calibration.session import OperatorCallback as CalibrationOperator
from jigcell.cell.operator import Operator
from jigcell.cell.supply import Supply, Unattended
from jigcell.config import Rig
from jigcell.drivers import SafeArm
from jigcell.drivers.registry import DriverFactory
from jigcell.events import Event
from jigcell.manipulation.verdict_rule import VerdictRule
from jigcell.matching import Matcher


@dataclass(frozen=True)
class Extensions:
    """The parts that a Python caller may replace. None means the built-in one."""

    matcher: Matcher | None = None
    verdict_rule: VerdictRule | None = None
    driver: DriverFactory | None = None
    supply: Supply | None = None


class Frontend:
    """This base class is silent and unattended. The command line and the Python API each override part of it."""

    def __init__(self, extensions: Extensions | None = None) -> None:
        self.extensions = extensions or Extensions()
        self.leaving = False
        """Whether the command is to end without waiting for anyone, as after a signal."""
        self.page_options = ""
        """The options with which a resumed run would serve its page to the same devices."""
        self._put_off: list[Callable[[], None]] | None = None

    def __enter__(self) -> Self:
        self._put_off = []
        return self

    def __exit__(self, *_: object) -> None:
        tasks, self._put_off = self._put_off or [], None
        for task in tasks:
            task()

    def afterwards(self, task: Callable[[], None]) -> None:
        """Do a task at the end of this front end's `with` block, or at once if it is in none."""
        if self._put_off is None:
            task()
        else:
            self._put_off.append(task)

    @property
    def attended(self) -> bool:
        """Whether a person is at a terminal, and can end a wait there."""
        return False

    def say(self, line: str) -> None:
        """Tell the user something while the work goes on."""

    def warn(self, line: str) -> None:
        """Tell the user of a problem that does not stop the work."""

    def show_qr_code(self, url: str) -> None:
        """Show an address that has just been said in a form that a phone can scan."""

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        """Show how much of a stage is done. `total` is 0 when it is unknown."""

    def event(self, event: Event) -> None:
        """Receive an event once it is in the journal."""

    def operator(self) -> Operator:
        """Who answers the cell's questions when no console page is open."""
        return Operator()

    def supply(self, arm: SafeArm) -> Supply:
        """Who lays out the next load when no console is served. Whatever waits must call `arm.checkpoint` often."""
        return Unattended()

    def calibration_operator(self, rig: Rig, folder: Path) -> CalibrationOperator | None:
        """Who does calibration's manual tasks. `folder` holds the printable target."""
        return None

    def controlling(self, arm: SafeArm, *, pausable: bool = True) -> AbstractContextManager[threading.Event]:
        """Within this block the user may pause or stop the arm. The event is set once they have done either."""
        return nullcontext(threading.Event())

    def stopping_with(self, stop: Callable[[], None]) -> AbstractContextManager[None]:
        """Within this block, the user's request to stop calls `stop`."""
        return nullcontext()
