"""The rig file's `camera` section."""

from typing import Literal

from pydantic import PositiveInt

from config.section import Positive, Section


class CameraSettings(Section):
    """The camera and, as drawn, where it sits. Calibration measures where it really does."""

    source: int | str = 0
    mount: Literal["head", "fixed"] = "head"
    resolution_px: tuple[PositiveInt, PositiveInt]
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
