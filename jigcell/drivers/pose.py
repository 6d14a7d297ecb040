"""Arm coordinates."""

import math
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

    @property
    def point(self) -> ArmPoint:
        return ArmPoint(self.x_mm, self.y_mm)

    @property
    def values(self) -> tuple[float, float, float, float]:
        return self.x_mm, self.y_mm, self.z_mm, self.turn_deg

    def distance_mm(self, other: "ArmPose") -> float:
        return math.dist(self.values[:3], other.values[:3])

    def at_z(self, z_mm: float) -> "ArmPose":
        return ArmPose(self.x_mm, self.y_mm, z_mm, self.turn_deg)

    def __str__(self) -> str:
        return f"x {self.x_mm:.2f}, y {self.y_mm:.2f}, z {self.z_mm:.2f}, turn {self.turn_deg:.1f}"


def move_time_s(distance: float, speed: float, acceleration: float) -> float:
    """The time of a trapezoidal move from rest to rest."""
    if distance < speed**2 / acceleration:
        return 2 * math.sqrt(distance / acceleration)
    return distance / speed + speed / acceleration
