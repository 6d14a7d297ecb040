"""What every step works with: the page, the rig file, the arm and the camera."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from jigcell.app.calibrate import RemoteOperator
from jigcell.app.setup.live_camera import LiveCamera
from jigcell.app.setup.rig_file import RigFile, Values
from jigcell.calibration import Calibration
from jigcell.calibration.first_look import with_mirroring
from jigcell.calibration.picture_checks import check_light, check_mat, sharpness
from jigcell.config import Rig
from jigcell.config.calibration import OperatorTask, SetupRequest, TaskRequest
from jigcell.config.editing import flattened
from jigcell.config.yaml_loader import dump
from jigcell.console.setup_page import GoTo, Jog, Layout, OpenStep, Prompt, Reply, SetupPage
from jigcell.drivers import ArmPoint, Check, Refused, SafeArm, open_arm

# Until the rig is verified, it moves no faster than this. Assumed.
_SLOW = {"speed_mm_s": 50.0, "z_speed_mm_s": 20.0, "press_speed_mm_s": 5.0}
_POLL_S = 0.1
_NEW_PICTURE = "picture"
_PREVIEW_SHARE = 0.3
"""The share of the time that may go on the live picture."""


class StepOpened(Exception):
    """The owner has chosen another step in the list."""

    def __init__(self, name: str) -> None:
        self.name = name


class Session:
    def __init__(self, file: RigFile, page: SetupPage, emulated: Rig | None) -> None:
        """In a rehearsal, `emulated` is the emulator's rig file. It gives only its addresses and its waits."""
        self.file, self.page, self.emulated = file, page, emulated
        self.camera = LiveCamera(page)
        self.switch_has_closed = False
        """Whether the contact switch was seen closed during the last prompt that showed it."""
        self._arm_rig: Rig | None = None
        self._first_frame_here = 0
        """The number of the first picture that was taken where the arm now is."""

    # Asking.

    def ask(self, prompt: Prompt, on_layout: Callable[[Layout], Sequence[Check]] | None = None) -> Reply:
        """Show the prompt until it is answered. Meanwhile keep the picture live, and make the owner's jogs."""
        while not isinstance(command := self.ask_or_jog(prompt, on_layout), Reply):
            self._jog(command)
        return command

    def ask_or_jog(
        self, prompt: Prompt, on_layout: Callable[[Layout], Sequence[Check]] | None = None
    ) -> Reply | Jog | GoTo:
        """Return the answer, or a move for the caller to make before it asks again."""
        if self.camera.takes_photos and {"focus", "light"} & {*prompt.show}:
            prompt = replace(prompt, choices={**prompt.choices, _NEW_PICTURE: "Take another picture"})
        self.page.show(prompt)
        self.switch_has_closed, next_picture_s = False, 0.0
        self._first_frame_here = self.page.frame[0] + 1 if self.page.frame else 0
        while True:
            match command := self.page.next_command(_POLL_S):
                case Reply(choice) if choice == _NEW_PICTURE:
                    self.page.show(prompt)
                    next_picture_s = 0.0
                case Reply() | Jog() | GoTo():
                    return command
                case OpenStep(name):
                    raise StepOpened(name)
                case Layout() if on_layout:
                    self.page.live.checks = on_layout(command)
                case None if self.page.watched:
                    if "switch" in prompt.show:
                        self.read_switch()
                    if time.monotonic() >= next_picture_s:
                        next_picture_s = self._show_picture(prompt)

    def confirm(self, title: str, *text: str, button: str = "Done") -> None:
        self.ask(Prompt(title, text, {"next": button}))

    def rehearse(self, task: OperatorTask | SetupRequest, at: complex = 0j) -> tuple[float, float, float] | None:
        """In a rehearsal, have the emulator's operator do what the owner has just said is done. Returns any jog."""
        if not (self.emulated and (url := self.emulated.calibrating.operator_url)):
            return None
        request = TaskRequest(task=task, at_mm=(at.real, at.imag)) if isinstance(task, OperatorTask) else task
        return RemoteOperator(url)(request).nudge_mm

    def record(self, values: Values) -> bool:
        """Write measured values in the rig file. Where the owner had others, ask first. False if theirs stay."""
        self.file.notice_edits()
        old, new = self.file.values(), flattened(dict(values))
        differing = [key for key, value in new.items() if self.file.is_owners(key) and old.get(key) != value]
        rows = [(key, dump(old.get(key), one_line=True), dump(new[key], one_line=True)) for key in differing]
        choices = {"measured": "Use the measured values", "keep": "Keep mine"}
        heading = ("Key", "Your rig file", "Measured")
        prompt = Prompt("Your rig file has other values", [], choices, "measured", rows=[heading, *rows])
        if rows and self.ask(prompt).choice == "keep":
            return False
        self.file.write(values)
        return True

    # The arm.

    @property
    def arm(self) -> SafeArm:
        assert self.page.arm
        return self.page.arm

    @property
    def position(self) -> complex:
        return complex(self.arm.pose.x_mm, self.arm.pose.y_mm)

    def connect(self, rig: Rig) -> SafeArm:
        """Open the arm for that rig, unless it is open for one that moves the same way. Nothing moves."""
        before = self._arm_rig
        if not (before and (before.arm, before.vacuum, before.nozzle) == (rig.arm, rig.vacuum, rig.nozzle)):
            self.close_arm()
            self.page.arm, self._arm_rig = open_arm(rig), rig
        self.page.check_stop()  # A stop may have come while there was no arm to tell.
        return self.arm

    def homed_arm(self, rig: Rig) -> SafeArm:
        """The arm, at slow speeds. If it is not homed, its firmware is reviewed, and the owner is asked first."""
        arm = self.connect(slowed(rig))
        if not arm.homed:
            self.page.working("Reading the firmware's settings")
            checks = arm.examine()
            if any(check.level == "problem" for check in checks):
                raise Unready(checks)
            text = [
                "The machine will now move to its home switches, and then to its travelling height.",
                "Take tall things off the table, and keep a hand near the power switch.",
            ]
            self.ask(Prompt("Home the machine", text, {"next": "Home it"}, checks=checks))
            self.page.working("Homing")
            arm.home()
        return arm

    def go(self, point: complex) -> None:
        self.page.working("Moving")
        self.arm.travel(ArmPoint(point.real, point.imag))

    def read_switch(self) -> bool:
        self.page.live.switch_closed = closed = bool(self.arm.touching())
        self.switch_has_closed |= closed
        return closed

    def close_arm(self) -> None:
        """This also switches the vacuum off, and halts the machine after a stop."""
        if arm := self.page.arm:
            arm.close()
        self.page.arm = self._arm_rig = None

    def _jog(self, command: Jog | GoTo) -> None:
        arm, pose = self.arm, self.arm.pose
        try:
            if isinstance(command, GoTo) and command.frame < self._first_frame_here:
                self.page.notify("That picture is from before the last move. Click again.")
            elif isinstance(command, GoTo):
                goal = self._clicked_point(command)
                arm.travel(ArmPoint(goal.real, goal.imag))
            elif command.axis == "z":
                arm.jog_z(pose.z_mm + command.by_mm)
            else:
                goal = self.position + command.by_mm * (1 if command.axis == "x" else 1j)
                arm.travel(ArmPoint(goal.real, goal.imag))
        except Refused:
            self.page.notify("Not moved: that is beyond the machine's travel. Try a smaller step, or the other way.")

    # The picture.

    def _rough_calibration(self) -> Calibration:
        return with_mirroring(Calibration.nominal(self.file.load()), self.file.progress.mirrored)

    def _clicked_point(self, click: GoTo) -> complex:
        calibration = self._rough_calibration()
        width, height = calibration.lens.resolution_px
        pixel = complex(click.across * width, click.down * height)
        return complex(calibration.to_table(np.array([pixel]), self.position, 0.0)[0])

    def _show_picture(self, prompt: Prompt) -> float:
        """Returns when the next is due."""
        started_s, live = time.monotonic(), self.page.live
        if (image := self.camera.preview()) is None:
            return started_s + 1
        if "focus" in prompt.show:
            live.sharpness = sharpness(image)
        if "light" in prompt.show:
            mat = check_mat(image) if "mat" in prompt.show else []
            live.checks = [check_light(image, paper="focus" in prompt.show), *mat]
        if "click" in prompt.show:
            pixel = complex(self._rough_calibration().to_pixels(np.array([self.position]), self.position, 0.0)[0])
            live.nozzle_in_picture = pixel.real / image.shape[1], pixel.imag / image.shape[0]
        return np.inf if self.camera.takes_photos else started_s + (time.monotonic() - started_s) / _PREVIEW_SHARE


class Unready(Exception):
    """Checks found problems. Each text holds its remedy."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks = checks


def problem(text: str) -> Unready:
    return Unready([Check("problem", text)])


def slowed(rig: Rig) -> Rig:
    speeds = {key: min(getattr(rig.arm, key), most) for key, most in _SLOW.items()}
    return rig.model_copy(update={"arm": rig.arm.model_copy(update=speeds)})
