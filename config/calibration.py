"""The rig file's `calibrating` section, and the names of the steps."""

from enum import StrEnum

from config.section import Positive, Section


class Step(StrEnum):
    """In the order in which they are done."""

    TARGET = "target"
    LENS = "lens"
    AXES = "axes"
    FIDUCIALS = "fiducials"
    TABLE = "table"
    NOZZLE = "nozzle"
    BACKLASH = "backlash"
    VERIFY = "verify"


class CalibratingSettings(Section):
    target_mm: tuple[float, float] | None = None
    """Roughly where the middle of the printed target lies; by default the middle of the assembly area."""
    ruler_mm: Positive = 150.0
    """What the target's 150 mm ruler really measures, for a printer that cannot print at true size."""
    tolerance_mm: Positive = 0.2
    """The placing error that 95% of the trial moves must keep within."""
    tolerance_deg: Positive = 0.5
    """The same for the error in angle."""
