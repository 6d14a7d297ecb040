"""What discovery finds out about a machine, and the arithmetic that every firmware's part of it shares."""

import math
from dataclasses import dataclass

MARGINS_MM = {"x_mm": 2.0, "y_mm": 2.0, "z_mm": 1.0}
"""How far inside the firmware's limits a workspace ends, so that the nozzle stays off the switches."""


@dataclass(frozen=True)
class Machine:
    firmware: str
    profile: str
    """The key in `PROFILES` of the rig file to start from."""
    values: dict[str, object]
    """Plain YAML values by dotted rig-file key. What the firmware cannot tell is left out."""
    notes: tuple[str, ...]
    """Sentences for the owner."""


def inside(span: tuple[float, float], margin: float) -> list[float] | None:
    """The span less a margin at each end, in whole tenths. None if nothing is left."""
    low, high = math.ceil(round(10 * (span[0] + margin), 3)) / 10, math.floor(round(10 * (span[1] - margin), 3)) / 10
    return [low, high] if low < high else None


def slowest(*limits: float | None) -> float | None:
    """The least of the limits that are known, rounded down to a tenth."""
    known = [limit for limit in limits if limit]
    return max(math.floor(round(10 * min(known), 3)) / 10, 0.1) if known else None


def known(values: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if value is not None}


def travel_notes(values: dict[str, object]) -> list[str]:
    missing = [key[0] for key in MARGINS_MM if values.get(f"arm.workspace.{key}") is None]
    return [f"The firmware does not tell the travel of {', '.join(missing)}. Measure it."] if missing else []
