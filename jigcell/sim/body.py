"""A physical piece: what touches, what the camera sees, and where it lies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely.geometry.base import BaseGeometry

from jigcell.sim.curves import Curve, as_curve, as_points, outward_normals, resample_ring, with_outline_noise
from jigcell.sim.cut import CutPiece
from jigcell.sim.physics import Physics

EDGE_SPACING_MM = 0.12


@dataclass(eq=False)
class Body:
    """Curves are relative to the piece's own middle, in millimetres, with positive signed area."""

    puzzle: int
    row: int
    col: int
    cut: Curve
    seen: Curve
    corners: Curve
    shade: float
    """Its brightness, relative to the average piece."""
    position: complex = 0j
    turn: complex = 1 + 0j
    level: int = 0
    """How many pieces' thickness it lies above the table."""

    def on_table(self, curve: Curve) -> Curve:
        return self.position + self.turn * curve

    def from_table(self, curve: Curve) -> Curve:
        return (curve - self.position) / self.turn

    @cached_property
    def radius_mm(self) -> float:
        return float(np.abs(self.cut).max())

    @cached_property
    def shape(self) -> BaseGeometry:
        return shapely.make_valid(shapely.Polygon(as_points(self.cut)), method="structure")

    @cached_property
    def edge(self) -> tuple[Curve, Curve, KDTree]:
        """The cut closely sampled, its outward normals, and an index of it.

        Samples are the middles of equal parts of the cut's own segments, so two mates have the very same ones.
        """
        runs = np.roll(self.cut, -1) - self.cut
        parts = np.ceil(np.abs(runs) / EDGE_SPACING_MM - 1e-6).astype(int)
        segment = np.repeat(np.arange(len(runs)), parts)
        share = (np.arange(len(segment)) - (np.cumsum(parts) - parts)[segment] + 0.5) / parts[segment]
        samples = self.cut[segment] + share * runs[segment]
        normals = -1j * runs[segment] / np.abs(runs[segment])
        return samples, normals, KDTree(as_points(samples), leafsize=32, balanced_tree=False)

    def margin_mm(self, point: complex) -> float:
        """How far inside the piece a point of the table is; negative outside."""
        local = (point - self.position) / self.turn
        spot = shapely.Point(local.real, local.imag)
        distance = float(self.shape.boundary.distance(spot))
        return distance if self.shape.contains(spot) else -distance


def make_body(piece: CutPiece, puzzle: int, physics: Physics, rng: np.random.Generator) -> Body:
    # A cut has y down and the table has y up, so the mirror keeps the picture side on top.
    outline = as_curve(piece.outline_mm).conj()
    middle = shapely.minimum_bounding_circle(shapely.MultiPoint(as_points(outline))).centroid
    outline -= complex(middle.x, middle.y)
    cut = outline[::-1]
    seen = with_outline_noise(_shrunk(cut, physics.clearance_mm), physics.outline_noise_mm, rng)
    return Body(puzzle, piece.row, piece.col, cut, seen, outline[list(piece.corners)], rng.uniform(0.96, 1.04))


def _shrunk(ring: Curve, by_mm: float) -> Curve:
    ring = resample_ring(ring, EDGE_SPACING_MM)
    return ring - by_mm * outward_normals(ring)
