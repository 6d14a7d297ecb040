"""How far setup has come, and which of its results a change to the rig file outdates."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

from jigcell.config.section import Span

Direction = Literal["right", "left", "away", "towards"]


class SetupStep(StrEnum):
    """The steps in order, by the names that the page shows."""

    MACHINE = "Machine"
    CAMERA = "Camera"
    AXES = "Axes"
    SWITCH = "Switch"
    TABLE = "Table"
    PICTURE = "Picture"
    VACUUM = "Vacuum"
    AREAS = "Areas"
    CALIBRATION = "Calibration"
    TEST = "Test"

    @property
    def earlier(self) -> list["SetupStep"]:
        steps = list(SetupStep)
        return steps[: steps.index(self)]


_FIRST_TO_RELY_ON = {
    SetupStep.MACHINE: ("arm.protocol", "arm.servo_s"),
    SetupStep.AXES: ("arm.axes", "arm.turn_steps"),
    SetupStep.SWITCH: ("arm.sensing", "arm.switch.endstop", "arm.switch.pin", "arm.switch.closed_level"),
    SetupStep.TABLE: ("table.z_mm", "arm.safe_z_mm"),
    SetupStep.PICTURE: ("camera.mount", "camera.resolution_px", "camera.focus"),
    SetupStep.VACUUM: ("vacuum.on_commands", "vacuum.off_commands"),
    SetupStep.AREAS: ("table", "arm.workspace.x_mm", "arm.workspace.y_mm", "arm.z_home_mm"),
    SetupStep.CALIBRATION: ("camera.px_per_mm", "camera.height_mm", "camera.centre_mm", "camera.roll_deg"),
}
"""A change to one of these keys makes that step, and all later ones, due again."""


def is_within(key: str, sections: Iterable[str]) -> bool:
    """Whether a dotted key is one of those, or lies in one of them."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


class Progress(BaseModel):
    done: list[SetupStep] = []
    digests: dict[str, str] = {}
    """A hash of each value in the rig file, as setup last saw it. The values themselves may hold passwords."""
    owners_keys: list[str] = []
    """The keys whose values the owner chose. Setup asks before it changes one."""
    made_the_file: bool = False
    directions: dict[Literal["x", "y"], Direction] = {"x": "right", "y": "away"}
    z_travel_mm: Span | None = None
    """The workspace's z before setup narrowed it to the table."""
    laid_out: bool = False
    """Whether the owner has chosen the areas. They then stay, whichever step is done again."""
    mirrored: bool = False
    """Whether the picture is mirrored, which the rig file does not say."""

    @property
    def due(self) -> SetupStep | None:
        return next((step for step in SetupStep if step not in self.done), None)

    def is_open(self, step: SetupStep) -> bool:
        return all(before in self.done for before in step.earlier)

    def mark(self, step: SetupStep, *, done: bool) -> None:
        self.done = [each for each in SetupStep if (done if each is step else each in self.done)]

    def undo_from(self, step: SetupStep) -> None:
        self.done = [each for each in self.done if each in step.earlier]

    def note_changes(self, keys: Iterable[str]) -> None:
        for key in keys:
            for step, relied_on in _FIRST_TO_RELY_ON.items():
                if is_within(key, relied_on):
                    self.undo_from(step)
