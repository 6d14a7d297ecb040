"""The rigid transform of the plane. Points are x + iy, and a rotation is a complex number of length 1."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from jigcell.geometry.curves import Curve

_Where = TypeVar("_Where", complex, Curve)


@dataclass(frozen=True)
class Pose:
    """Where a piece lies: takes its own coordinates, usually about its centroid, to the table's millimetres."""

    position: complex
    turn: complex = 1 + 0j

    def __call__(self, local: _Where) -> _Where:
        return self.position + self.turn * local

    @classmethod
    def from_json(cls, numbers: Sequence[float]) -> "Pose":
        x_mm, y_mm, turn_deg = numbers
        return cls(complex(x_mm, y_mm), rotation(turn_deg))

    def to_json(self) -> list[float]:
        """x_mm, y_mm and turn_deg, as the journal has them."""
        return [round(value, 4) for value in (self.position.real, self.position.imag, degrees(self.turn))]

    def moved(self, shift_mm: complex = 0j, turn_deg: float = 0.0, pivot: complex = 0j) -> "Pose":
        """This pose turned about `pivot`, which is in the piece's coordinates, then shifted on the table."""
        turn = self.turn * rotation(turn_deg)
        return Pose(self(pivot) - turn * pivot + shift_mm, turn)

    def distance_to(self, other: "Pose") -> tuple[float, float]:
        """The distance between two poses, in millimetres and in degrees."""
        return abs(self.position - other.position), abs(degrees(self.turn / other.turn))


def rotation(turn_deg: float) -> complex:
    return cmath.rect(1, math.radians(turn_deg))


def degrees(turn: complex) -> float:
    return math.degrees(cmath.phase(turn))
