"""A simulated piece: the outline that touches its neighbours, the outline that the camera sees, and its pose."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from shapely.geometry.base import BaseGeometry

from jigcell.geometry import Pose, curves
from jigcell.geometry.curves import Curve, as_curve, as_points, resample_curve
from jigcell.geometry.pose import Indices
from jigcell.sim.cut import CutPiece
from jigcell.sim.physics import Physics

EDGE_SPACING_MM = 0.12
"""The spacing of the samples used to test contact. Assumed fine enough, since seating allows 0.16 mm of overlap."""
REACH_MM = 1.2
"""Edges further apart than this cannot meet in one press, and edges that overlap more cannot part."""
NOISE_SIGMA_MM = 2.0
"""The length along the outline over which its error is smoothed. Assumed."""


@dataclass(frozen=True)
class Snugness:
    """A tight fit, which stops a piece short of its seat."""

    proud: float
    """By how much, as a share of the thickness."""
    load: float
    """The share of the spring's travel that presses it home."""


@dataclass(eq=False)
class Body:
    """A rigid piece. Its curves are in millimetres from its own centre, and have positive signed area."""

    puzzle: int
    row: int
    col: int
    cut: Curve
    seen: Curve
    corners: Curve
    shade: float
    """Its brightness, relative to the average piece."""
    home: complex = 0j
    """Where its centre is in the solved puzzle, with y up."""
    face_down: bool = False
    snug: "Snugness | None" = None
    proud: float = 0.0
    """The share of a thickness by which it stands above its seat."""
    position: complex = 0j
    turn: complex = 1 + 0j
    level: int = 0
    """How many piece thicknesses it lies above the table."""

    @property
    def pose(self) -> Pose:
        return Pose(self.position, self.turn)

    def place(self, pose: Pose, level: int, proud: float = 0.0) -> None:
        self.position, self.turn, self.level, self.proud = pose.position, pose.turn, level, proud

    def on_table(self, curve: Curve) -> Curve:
        return self.pose(curve)

    def footprint(self) -> shapely.Polygon:
        return shapely.Polygon(as_points(self.on_table(self.cut)))

    @cached_property
    def radius_mm(self) -> float:
        return float(np.abs(self.cut).max())

    @cached_property
    def shape(self) -> BaseGeometry:
        return shapely.make_valid(shapely.Polygon(as_points(self.cut)), method="structure")

    @cached_property
    def edge(self) -> tuple[Curve, Curve, KDTree]:
        """Closely spaced samples of the cut, their outward normals, and a k-d tree of the samples.

        Each segment of the cut is sampled at the middles of equal parts, so two mating sides have identical samples.
        """
        runs = np.roll(self.cut, -1) - self.cut
        parts = np.ceil(np.abs(runs) / EDGE_SPACING_MM - 1e-6).astype(int)
        segment = np.repeat(np.arange(len(runs)), parts)
        share = (np.arange(len(segment)) - (np.cumsum(parts) - parts)[segment] + 0.5) / parts[segment]
        samples = self.cut[segment] + share * runs[segment]
        normals = -1j * runs[segment] / np.abs(runs[segment])
        return samples, normals, KDTree(as_points(samples), leafsize=32, balanced_tree=False)

    def depths_of(self, local: Curve) -> tuple[Indices, Indices, NDArray[np.float64]]:
        """Which of those points face the edge from within reach, the nearest sample to each, and its depth inside."""
        near = np.flatnonzero(np.abs(local) < self.radius_mm + REACH_MM)
        ring, normals, index = self.edge
        distance, nearest = index.query(as_points(local[near]), distance_upper_bound=REACH_MM)
        found = np.isfinite(distance)
        near, nearest = near[found], np.asarray(nearest)[found]
        offsets = (ring[nearest] - local[near]) * normals[nearest].conj()
        # A point that is off to one side of its nearest sample's normal is past a corner.
        facing = np.abs(offsets.imag) < 0.6 * EDGE_SPACING_MM + 0.3 * np.abs(offsets.real)
        return near[facing], nearest[facing], offsets.real[facing]

    def margin_mm(self, point: complex) -> float:
        """How far inside the piece a point of the table is; negative outside."""
        local = (point - self.position) / self.turn
        spot = shapely.Point(local.real, local.imag)
        distance = float(self.shape.boundary.distance(spot))
        return distance if self.shape.contains(spot) else -distance


def make_body(piece: CutPiece, puzzle: int, physics: Physics, rng: np.random.Generator) -> Body:
    # A cut has y down and the table has y up. Mirroring the coordinates keeps the picture side on top.
    outline = as_curve(piece.outline_mm).conj()
    centre = shapely.minimum_bounding_circle(shapely.MultiPoint(as_points(outline))).centroid
    home = complex(centre.x, centre.y)
    outline -= home
    cut = outline[::-1]
    ring = _resample_ring(cut, EDGE_SPACING_MM)
    seen = with_outline_noise(ring - physics.clearance_mm * outward_normals(ring), physics.outline_noise_mm, rng)
    return Body(puzzle, piece.row, piece.col, cut, seen, outline[list(piece.corners)], rng.uniform(0.96, 1.04), home)


def with_outline_noise(ring: Curve, rms_mm: float, rng: np.random.Generator, spacing_mm: float = 0.2) -> Curve:
    """The ring as a camera would see it: displaced along its normal by smoothed Gaussian noise."""
    ring = _resample_ring(ring, spacing_mm)
    error = gaussian_filter1d(rng.normal(size=len(ring)), NOISE_SIGMA_MM / spacing_mm, mode="wrap")
    return np.asarray(ring + outward_normals(ring) * error * rms_mm / np.sqrt(np.mean(error**2)), np.complex128)


def outward_normals(ring: Curve) -> Curve:
    return as_curve(curves.outward_normals(as_points(ring)))


def _resample_ring(ring: Curve, spacing_mm: float) -> Curve:
    closed = np.append(ring, ring[0])
    return resample_curve(closed, round(float(np.abs(np.diff(closed)).sum()) / spacing_mm) + 1)[:-1]
