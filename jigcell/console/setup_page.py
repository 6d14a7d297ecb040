"""What the setup page shows, and the commands that it sends. The steps run in one thread, and the server in another."""

import math
import queue
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from jigcell.config.section import Section, Span
from jigcell.console.shared_state import Declined
from jigcell.drivers import Check, SafeArm, Stopped
from jigcell.drivers.interfaces import Image

_WATCHED_S = 3.0  # A page counts as open this long after a request. Assumed.
Axis = Literal["x", "y", "z"]


@dataclass(frozen=True)
class Prompt:
    """One screen: what to do, and the buttons that answer it."""

    title: str
    text: Sequence[str]
    choices: Mapping[str, str]
    """Each button's label, by the key that it sends."""
    primary: str = "next"
    """The key of the button that stands out."""
    checks: Sequence[Check] = ()
    live_checks: Sequence[Check] = ()
    """The first value of `Live.checks`."""
    ring_mm: tuple[float, float] | None = None
    """A place to mark on the map."""
    rows: Sequence[Sequence[str]] = ()
    """A table, with its heading first."""
    entry: str = ""
    """The label of a text field, if there is one. It sends the key `entry`."""
    jog: Sequence[Axis] = ()
    """The axes that the owner may jog meanwhile."""
    show: Sequence[Literal["focus", "light", "mat", "switch", "target", "click", "areas"]] = ()
    """Live meters and checks; links to the target; a picture that can be clicked; areas that can be dragged."""


@dataclass(frozen=True)
class Reply:
    choice: str
    text: str = ""


@dataclass(frozen=True)
class Jog:
    axis: Axis
    by_mm: float


@dataclass(frozen=True)
class GoTo:
    """A click in a picture, as shares of its width and height."""

    frame: int
    across: float
    down: float


@dataclass(frozen=True)
class OpenStep:
    name: str


class Layout(Section):
    """The table's areas, each as its span in x and in y."""

    assembly: tuple[Span, Span]
    supply: tuple[tuple[Span, Span], ...]
    fiducials_mm: tuple[tuple[float, float], ...]


Command = Reply | Jog | GoTo | OpenStep | Layout


class Left(Exception):
    """The owner has left the setup for now."""


@dataclass
class Live:
    """Values that change while one prompt is shown."""

    checks: Sequence[Check] = ()
    sharpness: float | None = None
    switch_closed: bool | None = None
    nozzle_in_picture: tuple[float, float] | None = None
    """As shares of the picture's width and height. None until the camera is measured."""


@dataclass
class Overview:
    """Values that outlast a prompt."""

    rig_file: str
    steps: list[dict[str, Any]] = field(default_factory=list)
    directions: Mapping[str, str] = field(default_factory=dict)
    """Which way the arm's x and y run for an owner at the front of the machine."""
    workspace: dict[str, Any] | None = None
    layout: dict[str, Any] | None = None
    rehearsal: bool = False
    ended: str = ""


class SetupPage:
    def __init__(self, rig_file: str) -> None:
        self.overview, self.live = Overview(rig_file), Live()
        self.arm: SafeArm | None = None
        self.frame: tuple[int, Image] | None = None
        """The latest picture, with its number."""
        self._session = secrets.token_hex(4)
        self._lock = threading.Lock()
        self._commands: queue.SimpleQueue[Command] = queue.SimpleQueue()
        self._prompt: Prompt | None = None
        self._prompts = self._notices = 0
        self._working: tuple[str, int, int] = ("Starting", 0, 0)
        self._notice = ""
        self._moving = self._stopping = self._leaving = False
        self._polled_s = -math.inf
        self._end_seen = threading.Event()

    # For the steps' thread.

    @property
    def watched(self) -> bool:
        return time.monotonic() < self._polled_s + _WATCHED_S

    @property
    def interrupted(self) -> bool:
        return self._stopping

    def show(self, prompt: Prompt) -> None:
        with self._lock:
            self._moving = False
            if prompt != self._prompt:  # One that is still open, as after a jog, keeps its number.
                self._commands = queue.SimpleQueue()
                self._prompt, self._prompts, self.live = prompt, self._prompts + 1, Live(prompt.live_checks)

    def working(self, stage: str, done: int = 0, total: int = 0) -> None:
        with self._lock:
            self._prompt, self._working = None, (stage, done, total)
        self.check_stop()

    def show_frame(self, image: Image) -> None:
        self.frame = (self.frame[0] if self.frame else 0) + 1, image

    def notify(self, text: str) -> None:
        self._notice, self._notices = text, self._notices + 1

    def next_command(self, timeout_s: float) -> Command | None:
        self.check_stop()
        try:
            command = self._commands.get(timeout=timeout_s)
        except queue.Empty:
            command = None
        self.check_stop()
        return command

    def check_stop(self) -> None:
        if self._leaving:
            raise Left
        if self._stopping:
            raise Stopped("Stopped by the operator.")

    def clear_stop(self) -> None:
        """Call this only once the arm is closed."""
        self._stopping = False

    def end(self, text: str) -> None:
        """Give an open page a moment to learn how the setup ended."""
        self._prompt, self.overview.ended = None, text
        if self.watched:
            self._end_seen.wait(_WATCHED_S)

    # For the server's thread, and for signal handlers.

    def stop(self) -> None:
        self._stopping = True
        if arm := self.arm:
            arm.stop()

    def leave(self) -> None:
        self._leaving = True
        self.stop()

    def send(self, prompt_number: int, command: Command) -> None:
        """Moves are never queued, and a command counts only for the prompt that its sender could see."""
        with self._lock:
            prompt = self._prompt
            if prompt is None or prompt_number != self._prompts:
                raise Declined("That question has been answered already.")
            if self._moving and not isinstance(command, Layout):
                raise Declined("The machine is still moving. Wait for it, or press Stop.")
            if not self._is_offered(prompt, command):
                raise Declined("That cannot be done at this step.")
            if isinstance(command, Reply | OpenStep):
                self._prompt, self._working = None, ("Working", 0, 0)
            self._moving |= isinstance(command, Jog | GoTo)
            self._commands.put(command)

    def _is_offered(self, prompt: Prompt, command: Command) -> bool:
        match command:
            case Reply(choice):
                return choice in prompt.choices or (choice == "entry" and bool(prompt.entry))
            case Jog(axis):
                return axis in prompt.jog
            case GoTo():
                return "click" in prompt.show
            case OpenStep(name):
                return any(step["name"] == name and step["open"] for step in self.overview.steps)
        return "areas" in prompt.show

    def status(self) -> dict[str, Any]:
        self._polled_s, overview = time.monotonic(), asdict(self.overview)
        with self._lock:
            prompt = self._prompt and {**asdict(self._prompt), "number": self._prompts}
            live, working = asdict(self.live), self._working
        if overview["ended"]:
            self._end_seen.set()
        return overview | {
            "session": self._session,
            "prompt": prompt,
            "working": working,
            "moving": self._moving,
            "live": live,
            "pose": self._pose(),
            "frame": self.frame and self.frame[0],
            "notice": [self._notices, self._notice],
        }

    def _pose(self) -> tuple[float, ...] | None:
        pose = arm.known_pose if (arm := self.arm) else None
        return pose.values if pose else None
