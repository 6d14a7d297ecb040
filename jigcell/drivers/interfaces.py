"""The interfaces that clocks, ports, cameras and arm drivers implement, and the coordinates that an arm takes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""Grey, or BGR."""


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


class Clock(Protocol):
    def now_s(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


class Port(Protocol):
    """Bytes to and from a firmware. A lost connection raises `RigFault` and leaves the port closed."""

    def open(self) -> bool:
        """Connect, unless connected. True if it was closed, in which case the board may now be starting."""

    def write(self, data: bytes) -> None: ...

    def read(self, timeout_s: float) -> bytes:
        """Whatever comes first. A real port gives up within a few hundredths of a second, so that a stop is seen."""

    def close(self) -> None: ...


class Camera(Protocol):
    def capture(self) -> Image:
        """A frame exposed after this call, once the picture has settled."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Check:
    """One thing that `jigcell doctor` found."""

    level: Literal["ok", "warning", "problem"]
    text: str


class Arm(Protocol):
    """One firmware's driver, built as `Driver(rig, link)`. Only `SafeArm` calls it.

    Every method returns when the machine has finished, or raises `RigFault`. None may send a move twice.
    """

    def connect(self) -> str:
        """Bring the firmware from any state to taking commands, without moving. Returns its name."""

    def review(self) -> Iterator[Check]:
        """Compare the firmware's settings with the rig file, without moving. A problem prevents homing."""

    def home(self) -> ArmPose:
        """Switch the vacuum off, lift, and home."""

    def move(self, target: ArmPose, speed_mm_s: float) -> ArmPose:
        """Go in a straight line, and return where the firmware then says that it is."""

    def probe(self, z_mm: float, speed_mm_s: float) -> tuple[float | None, ArmPose]:
        """Descend until the switch closes, at most to `z_mm`. Returns the contact's z, and where it came to rest."""

    def touching(self) -> bool:
        """Whether the contact switch is closed."""

    def set_vacuum(self, on: bool) -> None: ...

    def vacuum_reading(self) -> float | None:
        """The sensor's raw value; None if it gave none."""

    def halt(self) -> None:
        """Stop moving now and drop what is queued, even in the middle of another call."""


@runtime_checkable
class ReportsPosition(Protocol):
    """An `Arm` may offer this, so that `SafeArm` notices when a person has held or moved the machine at rest."""

    def position(self) -> ArmPose:
        """Where the firmware says that the arm is now."""


@runtime_checkable
class RestoresSettings(Protocol):
    """An `Arm` may offer this, if it changes settings that should not outlast the program."""

    def restore_settings(self) -> None:
        """Called before the port is closed, also after `halt`."""
