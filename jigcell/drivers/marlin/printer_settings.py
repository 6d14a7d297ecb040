"""What a printer's Marlin tells of itself, and which of its settings must change for a while. No I/O."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from jigcell.config.arm import ArmSettings
from jigcell.drivers.gcode import NUMBER
from jigcell.drivers.machine import slowest
from jigcell.drivers.printers import Point, PrinterLimits

_BED_JERK_MM_S = 5.0
"""A change of speed that the firmware makes at once. A loose piece slides 0.004 mm at this one."""


@dataclass(frozen=True)
class PrinterSettings:
    stored: dict[str, dict[str, float]]
    """M503's answer."""
    travel: dict[str, tuple[float, float]]
    """M211's, by axis letter."""
    inputs: frozenset[str]
    """The names in M119's."""

    @property
    def e_steps_per_mm(self) -> float | None:
        return self.stored.get("M92", {}).get("E")

    @property
    def has_bed_probe(self) -> bool:
        return "M851" in self.stored or "z_probe" in self.inputs

    @property
    def homes_down(self) -> bool:
        """With a switch at each end the direction is not told, and down is the one to guard against."""
        return "z_max" not in self.inputs or "z_min" in self.inputs or self.has_bed_probe

    @property
    def homes_by_stalling(self) -> bool:
        return "M914" in self.stored

    @property
    def is_box(self) -> bool:
        """False for a delta or a SCARA."""
        return "M665" not in self.stored

    def limits(self, z_home_mm: Point | None = None) -> PrinterLimits:
        """`z_home_mm` is the owner's word for where z homes, which Marlin does not tell beforehand."""
        speeds, accelerations = self.stored.get("M203", {}), self.stored.get("M201", {})
        return PrinterLimits(
            {f"{letter.lower()}_mm": self.travel[letter] for letter in "XYZ" if letter in self.travel},
            slowest(speeds.get("X"), speeds.get("Y")),
            speeds.get("Z"),
            slowest(accelerations.get("X"), accelerations.get("Y")),
            self.homes_down,
            (z_home_mm or self._likely_homing_spot()) if self.homes_down else None,
        )

    def overrides(self, arm: ArmSettings) -> Iterator[tuple[str, str]]:
        """Each command that changes a stored setting, with the command that puts it back."""
        wanted = {
            "M204": dict.fromkeys("PT", arm.acceleration_mm_s2),  # A move that turns the nozzle counts as printing.
            "M205": dict.fromkeys("XY", _BED_JERK_MM_S) if arm.moving_bed else {},
            "M200": {"S": 0.0},  # Volumetric extrusion scales the turn.
            "M209": {"S": 0.0},  # Automatic retraction takes a turn for a retract.
            "M412": {"S": 0.0},  # The filament sensor would start a filament change.
            "M900": {"K": 0.0},  # Linear advance turns the motor with the speed.
        }
        for code, values in wanted.items():
            if pair := self.override(code, values, only_lower=code != "M204"):
                yield pair

    def override(self, code: str, values: dict[str, float], *, only_lower: bool = True) -> tuple[str, str] | None:
        """None if the firmware lacks the setting, or it need not change."""
        stored = self.stored.get(code, {})
        letters = [key for key, to in values.items() if key in stored and (to < stored[key] or not only_lower)]
        if not letters:
            return None
        change, restore = (" ".join(f"{key}{each[key]:g}" for key in letters) for each in (values, stored))
        return f"{code} {change}", f"{code} {restore}"

    def _likely_homing_spot(self) -> Point | None:
        """A probe homes in the middle of the bed, and a switch in the corner where x and y have homed."""
        if not {"X", "Y"} <= set(self.travel):
            return None
        x_mm, y_mm = (
            sum(self.travel[letter]) / 2
            if self.has_bed_probe
            else self.travel[letter][f"{letter.lower()}_min" not in self.inputs]
            for letter in "XY"
        )
        return x_mm, y_mm


def is_heating(lines: Iterable[str]) -> bool:
    """From M105's answer: whether any heater has a target."""
    return any(float(target) > 0 for target in re.findall(rf"\b[TBC]\d?:{NUMBER} ?/({NUMBER})", " ".join(lines)))
