"""The table's height map."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from calibration.points import Floats, Plane, as_plane
from config import Rig

DEGREE = 4
TERMS = tuple((across, total - across) for total in range(DEGREE + 1) for across in range(total + 1))
"""The degree in x and in y of each term."""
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

    def rise_mm(self, points: Plane | complex) -> Floats:
        offset = np.asarray(points) - complex(*self.centre_mm)
        u = np.clip(2 * offset.real / self.size_mm[0], -_OVERHANG, _OVERHANG)
        v = np.clip(2 * offset.imag / self.size_mm[1], -_OVERHANG, _OVERHANG)
        weights = np.zeros((DEGREE + 1, DEGREE + 1))
        weights[tuple(zip(*TERMS, strict=True))] = self.terms_mm
        rise = (legendre.legvander(u, DEGREE) @ weights * legendre.legvander(v, DEGREE)).sum(axis=-1)
        return np.asarray(rise, np.float64).reshape(offset.shape)
