"""Who does calibration's chores: a person at the terminal, or the one inside `jigcell emulate`."""

import re
import urllib.request
from http.client import HTTPException
from pathlib import Path

from jigcell.cli.terminal import complain, say
from jigcell.config import InputError, Rig
from jigcell.config.calibration import OperatorTask, TaskReply, TaskRequest
from jigcell.drivers import RigFault, Stopped

MOST_NUDGE_MM = 10.0
_TIMEOUT_S = 30.0
_NUDGE = re.compile(r"([xyz])\s*([-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+))\s*(?:mm)?")


class TerminalOperator:
    def __init__(self, rig: Rig, folder: Path) -> None:
        self._rig, self._folder = rig, folder
        self._jogging = False

    def __call__(self, request: TaskRequest) -> TaskReply:
        at = _place(request.at_mm)
        match request.chore:
            case OperatorTask.PREPARE:
                self._prepare()
            case OperatorTask.LAY_TARGET:
                _wait(f"Tape the target down flat, with its middle within about 20 mm of {at}.")
            case OperatorTask.CLEAR:
                _wait("Take the target away. Leave the fiducials.")
            case OperatorTask.LAY_PIECE:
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
            if found and abs(by_mm := float(found[2].replace(",", "."))) <= MOST_NUDGE_MM:
                x, y, z = (by_mm * (axis == found[1]) for axis in "xyz")
                return TaskReply(nudge_mm=(x, y, z))
            complain(f"{line[:40]!r} is not a move. Type x, y or z, and up to {MOST_NUDGE_MM:g} mm.")
        self._jogging = False
        return TaskReply()


class RemoteOperator:
    def __init__(self, url: str) -> None:
        self._url = url
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __call__(self, request: TaskRequest) -> TaskReply:
        post = urllib.request.Request(
            self._url, request.model_dump_json().encode(), {"Content-Type": "application/json"}
        )
        try:
            with self._opener.open(post, timeout=_TIMEOUT_S) as answer:
                return TaskReply.model_validate_json(answer.read(10_000))
        except (OSError, HTTPException, ValueError):
            raise RigFault(
                f"No operator answers at {self._url}. Start jigcell emulate again, or take calibrating.operator_url "
                "out of the rig file."
            ) from None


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
