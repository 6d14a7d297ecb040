"""Arm coordinates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ArmPoint:
    """A horizontal position, as the firmware counts it."""

    x_mm: float
    y_mm: float


@dataclass(frozen=True)
class ArmPose:
    """All four axes, as the firmware counts them. z is up; the turn is the nozzle's, from +x towards +y."""

    x_mm: float
    y_mm: float
    z_mm: float
    turn_deg: float
