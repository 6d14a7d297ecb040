"""Reads and obeys the lines that `jigcell jog` takes."""

import io
import re
import sys
from contextlib import closing
from pathlib import Path

from jigcell.app.commissioning import save_photo
from jigcell.cli.keyboard import has_terminal
from jigcell.cli.signals import obey_signals
from jigcell.cli.terminal import complain, say
from jigcell.config import InputError, Rig
from jigcell.drivers import ArmPoint, RigFault, SafeArm, open_arm

HELP = (
    "home             Home the arm. Do this first, with the table clear.",
    "x 10, y -0.5     Move by that many mm. The nozzle goes to safe height first.",
    "z -1             Move down or up by that many mm. Going down ends on contact.",
    "turn 90          Turn the nozzle by that many degrees.",
    "go X Y           Move to that position.",
    "up               Go to safe height.",
    "grip, release    Switch the vacuum on or off.",
    "photo FILE.png   Save what the camera sees.",
    "where, help, quit",
)
_NUMBER = r"([-+]?(?:\d+(?:\.\d*)?|\.\d+))"


class Jogger:
    def __init__(self, rig: Rig, arm: SafeArm) -> None:
        self._rig, self._arm = rig, arm

    def do(self, line: str) -> None:
        arm, command = self._arm, line.partition("#")[0].strip().lower().replace("\u2212", "-")
        plain = {"home": arm.home, "up": arm.rise, "grip": arm.grip, "release": arm.release}
        if command in ("help", "?"):
            for text in HELP:
                say(text)
            return
        if found := re.fullmatch(r"photo\s+(.+)", line, re.IGNORECASE):
            save_photo(self._rig, path := Path(found[1].strip("\"'")), complain)
            say(f"Wrote {path}")
            return
        if command in plain:
            plain[command]()
        elif found := re.fullmatch(rf"(x|y|z|turn)\s*{_NUMBER}", command):
            self._step(found[1], float(found[2]))
        elif found := re.fullmatch(rf"go\s+{_NUMBER},?\s+{_NUMBER}", command):
            arm.travel(ArmPoint(float(found[1]), float(found[2])))
        elif command not in ("where", ""):
            raise InputError(f"{line[:40]!r} is not understood. Type, for example, x -2.5; or help for the list.")
        if command:
            say(self._state())

    def _step(self, axis: str, by: float) -> None:
        pose = self._arm.pose
        if axis == "z":
            self._arm.jog_z(pose.z_mm + by)
        elif axis == "turn":
            self._arm.travel(pose.point, pose.turn_deg + by)
        else:
            self._arm.travel(ArmPoint(pose.x_mm + by * (axis == "x"), pose.y_mm + by * (axis == "y")))

    def _state(self) -> str:
        facts = [str(self._arm.pose)]
        if (touching := self._arm.touching()) is not None:
            facts.append(f"switch {'closed' if touching else 'open'}")
        if (reading := self._arm.vacuum_reading()) is not None:
            facts.append(f"vacuum {reading:.0f}")
        return "; ".join(facts)


def jog_until_quit(rig: Rig) -> None:
    """At a terminal, a line that fails is only reported. When lines are piped in, it ends the command."""
    typed = has_terminal()
    if not typed and isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8")  # Windows would read a file of lines in its legacy code page.
    with closing(open_arm(rig)) as arm, obey_signals(arm, pausable=False):
        jogger = Jogger(rig, arm)
        if typed:
            jogger.do("help")
        while (line := _next_line(typed)).lower() not in ("q", "quit", "exit"):
            try:
                jogger.do(line)
            except (InputError, RigFault) as error:
                if not typed:
                    raise
                complain(str(error))
        if arm.homed:
            arm.release()
            arm.rise()


def _next_line(typed: bool) -> str:
    try:
        return input("jog> " if typed else "").lstrip("\ufeff").strip()
    except EOFError:
        return "quit"
    except UnicodeError:
        raise InputError("The lines are not text. Save them as UTF-8.") from None
