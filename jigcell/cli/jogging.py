"""The lines that `jigcell jog` takes."""

import re
from contextlib import closing
from pathlib import Path

from jigcell.cli.folders import claimed
from jigcell.cli.terminal import complain, say
from jigcell.config import InputError, Rig
from jigcell.config.files import write_atomically
from jigcell.drivers import ArmPoint, SafeArm, open_camera
from jigcell.outputs import JOG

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
        arm, order = self._arm, line.partition("#")[0].strip().lower().replace("\u2212", "-")
        plain = {"home": arm.home, "up": arm.rise, "grip": arm.grip, "release": arm.release}
        if order in ("help", "?"):
            for text in HELP:
                say(text)
            return
        if found := re.fullmatch(r"photo\s+(.+)", line, re.IGNORECASE):
            self._photo(Path(found[1].strip("\"'")))
            return
        if order in plain:
            plain[order]()
        elif found := re.fullmatch(rf"(x|y|z|turn)\s*{_NUMBER}", order):
            self._step(found[1], float(found[2]))
        elif found := re.fullmatch(rf"go\s+{_NUMBER},?\s+{_NUMBER}", order):
            arm.travel(ArmPoint(float(found[1]), float(found[2])))
        elif order not in ("where", ""):
            raise InputError(f"{line[:40]!r} is not understood. Type, for example, x -2.5; or help for the list.")
        if order:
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

    def _photo(self, path: Path) -> None:
        import cv2

        if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
            raise InputError(f"{path} is no name for a photo. End it in .png or .jpg.")
        with closing(open_camera(self._rig, complain)) as camera:
            picture = cv2.imencode(path.suffix, camera.capture())[1]
        try:
            with claimed(path.parent, JOG, [path.name]):
                write_atomically(path, picture.tobytes())
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Give another path.") from None
        say(f"Wrote {path}")
