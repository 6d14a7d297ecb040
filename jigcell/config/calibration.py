"""The rig file's `calibrating` section, the names of the steps, and what a person is asked to do during them."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, Field

from jigcell.config.section import Positive, Section
from jigcell.config.table import Area

RULER_MM = 150.0
"""The length of the ruler on the printed target."""
FIDUCIALS_APART_MM = 60.0
"""The least distance between fiducials, so that the search for one cannot find another. Assumed."""


class Step(StrEnum):
    """Calibration's steps, in order."""

    TARGET = "target"
    LENS = "lens"
    AXES = "axes"
    FIDUCIALS = "fiducials"
    TABLE = "table"
    NOZZLE = "nozzle"
    BACKLASH = "backlash"
    VERIFY = "verify"


class OperatorTask(StrEnum):
    PREPARE = "prepare"
    """Clear the table, and stick the fiducials and the head mark on if they are not there yet."""
    LAY_TARGET = "lay_target"
    CLEAR = "clear"
    LAY_PIECE = "lay_piece"
    JOG = "jog"
    """Jog the cup until it just touches the middle of a fiducial."""
    JOG_REFUSED = "jog_refused"
    """Tells the operator that the last jog would have gone out of bounds. It needs no action."""
    FINISH = "finish"


class TaskRequest(Section):
    task: Annotated[OperatorTask, Field(validation_alias=AliasChoices("task", "chore"))]
    at_mm: tuple[float, float] = (0.0, 0.0)
    """Roughly where the task is to be done, in arm coordinates."""


class SetupRequest(Section):
    """What `jigcell setup` asks of an emulator's operator, beyond calibration's tasks."""

    setup: Literal["push_nozzle", "let_nozzle_go", "stick_fiducials", "spread_pieces"]
    fiducials_mm: tuple[tuple[float, float], ...] = ()
    areas: tuple[Area, ...] = ()


class TaskReply(Section):
    nudge_mm: tuple[float, float, float] | None = None
    """The next jog in x, y and z; None when the task is done."""


def _on_this_computer(url: str) -> str:
    host, _, port = url.removeprefix("http://").partition("/")[0].partition(":")
    if not (url.startswith("http://") and host in ("127.0.0.1", "localhost") and port.isdecimal()):
        raise ValueError("write it as http://127.0.0.1:PORT/operator, or leave it out")
    return url


class CalibratingSettings(Section):
    target_mm: tuple[float, float] | None = None
    """Roughly where the middle of the printed target lies; by default the middle of the assembly area."""
    ruler_mm: Annotated[float, Field(ge=120, le=180)] = RULER_MM
    """What the target's 150 mm ruler really measures, for a printer that cannot print at true size."""
    tolerance_mm: Positive = 0.2
    """The placing error that 95% of the verification moves must keep within."""
    tolerance_deg: Positive = 0.5
    """The same for the error in angle."""
    operator_url: Annotated[str, AfterValidator(_on_this_computer)] | None = None
    """The simulated operator's address, used in place of a person at the terminal. `jigcell emulate` sets it."""
