"""Plans the lift that takes the nozzle clear of the pieces before x and y are homed."""

import re

from jigcell.config.arm import ArmSettings
from jigcell.drivers.errors import NeedsOperator
from jigcell.drivers.gcode import NUMBER
from jigcell.drivers.link import Link

_LEAST_MM = 1.0
"""A shorter lift is not made."""


def note_key(subject: str, settings: ArmSettings) -> str:
    """Without the port's number, which can change when the board restarts."""
    return f"{subject}, on {str(settings.port).rstrip('0123456789')}"


def would_drag() -> NeedsOperator:
    return NeedsOperator(
        "The contact switch is closed, so homing would drag the nozzle. Raise the nozzle by hand, or check the "
        "switch's wiring."
    )


class Lift:
    """After a restart the firmware takes z for its lowest wherever it is, so lifts would add up to a crash.

    So a lift is noted before it starts, and there is no other until `forget` is called.
    """

    def __init__(self, link: Link, settings: ArmSettings, firmware: str, clearance_mm: float) -> None:
        self._notes, self._safe_z_mm, self._clearance_mm = link.notes, settings.safe_z_mm, clearance_mm
        self._key = note_key(f"{firmware}'s lift before homing", settings)

    def plan(self, z_mm: float) -> float | None:
        """The z to rise to from there, if any."""
        if (note := self._notes.read(self._key)) is None:
            top_mm = min(z_mm + self._clearance_mm, self._safe_z_mm)
            if top_mm > z_mm + _LEAST_MM:
                self._notes.write(self._key, f"from {z_mm:.2f} to {top_mm:.2f}")
        else:
            # A lift that was cut short is finished, unless the firmware has lost count of it by restarting.
            noted = re.fullmatch(rf"from ({NUMBER}) to ({NUMBER})", note)
            top_mm = float(noted[2]) if noted and z_mm > float(noted[1]) else z_mm
        return top_mm if top_mm > z_mm + _LEAST_MM else None

    def forget(self) -> None:
        """The nozzle may be low again."""
        self._notes.remove(self._key)
