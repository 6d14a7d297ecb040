"""The table's height map."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.polynomial import legendre

from jigcell.calibration.points import Floats, Plane, as_plane
from jigcell.config import Rig

DEGREE = 4
TERMS = tuple((across, total - across) for total in range(DEGREE + 1) for across in range(total + 1))
"""The degree in x and in y of each term."""
LIKELY_MM = np.array([1.0 if sum(term) <= 2 else 0.15 for term in TERMS])
"""How large each term may well be. This keeps the map tame where nothing could be measured."""
_AS_POWERS = np.array([np.pad(legendre.leg2poly(np.eye(n + 1)[n]), (0, DEGREE - n)) for n in range(DEGREE + 1)])
_Value = TypeVar("_Value", float, Floats)
_OVERHANG = 1.1
"""A polynomial runs wild beyond what was measured, so from there on the map is level."""


@dataclass(frozen=True)
class Surface:
    """The bare table's height above the rig file's `table.z_mm`, as a sum of Legendre polynomials."""

    centre_mm: tuple[float, float]
    size_mm: tuple[float, float]
    terms_mm: tuple[float, ...] = (0.0,) * len(TERMS)

    def __post_init__(self) -> None:
        if len(self.terms_mm) != len(TERMS) or min(self.size_mm) <= 0:
            raise ValueError(f"a height map has a positive size and {len(TERMS)} terms")

    @classmethod
    def flat(cls, rig: Rig) -> "Surface":
        """Level, over everything that lies on the rig's table."""
        areas = (*rig.table.supply, rig.table.assembly)
        spots = [corner for area in areas for corner in zip(area.x_mm, area.y_mm, strict=True)]
        spots += [*rig.table.fiducials_mm, rig.calibrating.target_mm or spots[0]]
        points = as_plane(spots)
        left, right, low, high = map(
            float, (points.real.min(), points.real.max(), points.imag.min(), points.imag.max())
        )
        return cls(((left + right) / 2, (low + high) / 2), (right - left, high - low))

    def covers(self, rig: Rig) -> bool:
        """Whether the map reaches over all that the rig file puts on the table."""
        wanted = Surface.flat(rig)
        reach = np.abs(np.subtract(wanted.centre_mm, self.centre_mm)) + np.divide(wanted.size_mm, 2)
        return bool(np.all(reach <= _OVERHANG * np.divide(self.size_mm, 2)))

    def rise_mm(self, points: Plane) -> Floats:
        return np.asarray(self._evaluate(*self._scaled(points)), np.float64)

    def rise_at_mm(self, point: complex) -> float:
        """The same for one point, without the cost of arrays."""
        offset = point - complex(*self.centre_mm)
        u, v = 2 * offset.real / self.size_mm[0], 2 * offset.imag / self.size_mm[1]
        return self._evaluate(min(max(u, -_OVERHANG), _OVERHANG), min(max(v, -_OVERHANG), _OVERHANG))

    def basis(self, points: Plane) -> Floats:
        """The value of each term at each point."""
        along_x, along_y = (legendre.legvander(t, DEGREE) for t in self._scaled(points))
        return np.stack([along_x[:, i] * along_y[:, j] for i, j in TERMS], axis=1)

    def _scaled(self, points: Plane) -> tuple[Floats, Floats]:
        offset = points - complex(*self.centre_mm)
        u, v = 2 * offset.real / self.size_mm[0], 2 * offset.imag / self.size_mm[1]
        return np.clip(u, -_OVERHANG, _OVERHANG), np.clip(v, -_OVERHANG, _OVERHANG)

    def _evaluate(self, u: _Value, v: _Value) -> _Value:
        total = 0 * u
        for row in self._powers:
            inner = 0 * v
            for weight in row:
                inner = inner * v + weight
            total = total * u + inner
        return total

    @cached_property
    def _powers(self) -> list[list[float]]:
        """The same polynomial in plain powers, highest first, for Horner's rule."""
        weights = np.zeros((DEGREE + 1, DEGREE + 1))
        weights[tuple(zip(*TERMS, strict=True))] = self.terms_mm
        powers = _AS_POWERS.T @ weights @ _AS_POWERS
        return [powers[i, DEGREE - i :: -1].tolist() for i in range(DEGREE, -1, -1)]
