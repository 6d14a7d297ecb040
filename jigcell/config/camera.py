"""The rig file's `camera` section."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from jigcell.config.section import CommandWords, Conflict, Lower, Positive, Seconds, Section

Pixels = Annotated[int, Field(gt=0, le=12_000)]


def _device_number(source: object) -> object:
    """Read a number in quotes as a device's number."""
    return int(source) if isinstance(source, str) and re.fullmatch("[0-9]{1,9}", source) else source


class CameraSettings(Section):
    """The camera, and roughly where it is mounted. Calibration measures the true geometry."""

    source: Annotated[NonNegativeInt | str, BeforeValidator(_device_number)] = 0
    """A device's number or path, or a stream's URL."""
    command: CommandWords = ()
    """Instead of a source: a program, and its arguments, that writes a photo to `{path}`."""
    mount: Annotated[Literal["head", "fixed"], Lower] = "head"
    resolution_px: tuple[Pixels, Pixels]
    px_per_mm: Positive
    """The scale on the table's surface."""
    height_mm: Positive
    """From the table to the lens."""
    centre_mm: tuple[float, float]
    """What the middle of the picture shows: relative to the nozzle on a head, in arm coordinates when fixed."""
    roll_deg: float = 0.0
    """From the arm's +x to the picture's right, turning towards +y. At 0 the arm's +y is up in the picture."""
    park_mm: tuple[float, float] | None = None
    """Where the nozzle waits, out of view, while a fixed camera takes a picture."""
    exposure: float | None = None
    """In the camera's own units. Without a value, it is locked at the automatic setting's."""
    focus: float | None = None
    white_balance: float | None = None
    settle_s: Seconds = 0.2
    """From the end of a move until the picture shows it: the rig's shaking plus the camera's delay."""
    timeout_s: Annotated[Seconds, Field(gt=0)] = 15.0

    @model_validator(mode="after")
    def _has_path(self) -> Self:
        if self.command and not any("{path}" in word for word in self.command):
            raise Conflict("command", 'put "{path}" where the program takes the name of the photo to write')
        return self
