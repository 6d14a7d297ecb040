"""Learns the test piece from one picture and finds it in others, whatever its size, its print and the mat's colour.

The outline network finds the piece. Its print then gives the exact pose, or its steepest edge does if it has no print.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from jigcell.calibration.model import Floats, View
from jigcell.calibration.patch import Patch, patch_of
from jigcell.calibration.print_template import PrintTemplate
from jigcell.geometry import Pose, icp
from jigcell.geometry.curves import Curve, as_curve, as_points, outward_normals, resample, signed_area
from jigcell.vision.edges import snap_to_edge
from jigcell.vision.face_map import look_again
from jigcell.vision.faces import trace_faces
from jigcell.vision.network import PIECE_PX
from jigcell.vision.raster import Float32Array, sample, shrink

# Chosen by trial on the simulated rigs of benchmarks/calibrating.py. Pixels are the network's.
_SIZES_MM = (26.0, 42.0, 16.0)  # Tried in turn. A size is the square root of the area.
_SIZE_RATIOS = (0.65, 1.45)  # What the network can outline, relative to the size that it is told.
_CLEAR_GUESSED_SHARE, _MAX_GUESSED_SHARE = 0.1, 0.6  # Of an outline that needs no other size tried, and of any.
_FIRST_SEARCH_MM = 45.0  # How far the piece may be from where it is expected: at first,
_SEARCHES_MM = (5.0, 32.0)  # and later, when the quicker search comes first.
_OUTLINE_POINTS = 384
_TURNS, _COARSE = 48, 4  # The search tries so many turns, in a map that is so many times smaller.
_MAX_GUESSES, _MIN_SCORE_SHARE = 4, 0.8  # A piece may look much the same at four turns.
_ROUNDS = 8
_ON_EDGE_PX, _MIN_ON_EDGE_SHARE = 1.2, 0.75  # Without print to confirm it, this much of the outline must be seen.
_MAX_DISAGREEMENT_PX = 0.35  # The standard deviation of the network's distances along an edge that is the face's.
_WALL_MM = 0.1  # An edge counts for half where this much of its wall shows.
_DAMPING = np.full(5, 1e-6)
"""All five unknowns are fitted, because light and focus swell an outline, and a rough calibration scales it."""


@dataclass(frozen=True, eq=False)
class Face:
    """A piece's outline on the table, evenly spaced and with positive signed area."""

    ring: Curve
    guessed_share: float

    @property
    def size_mm(self) -> float:
        return math.sqrt(signed_area(as_points(self.ring)))

    @property
    def centre(self) -> complex:
        return complex(self.ring.mean())


def find_face(view: View, near: complex) -> Face | None:
    """The piece nearest to that point, of unknown size."""
    faces: list[Face] = []
    for size_mm in _SIZES_MM:
        if face := _nearest_face(patch_of(view, near, _FIRST_SEARCH_MM + size_mm, size_mm), near):
            faces.append(face)
            if face.guessed_share < _CLEAR_GUESSED_SHARE and abs(face.centre - near) < face.size_mm:
                break
    # A wrong size gives fragments of the piece, or a doubtful outline.
    return max(faces, key=lambda face: face.size_mm * (1 - face.guessed_share), default=None)


def _nearest_face(patch: Patch, near: complex) -> Face | None:
    return min(faces_in(patch), key=lambda face: abs(face.centre - near), default=None)


def faces_in(patch: Patch) -> list[Face]:
    """The faces that are wholly in view, and of about the size that the patch was made for."""
    faces = []
    for outline in trace_faces(patch.faces, divide=False):
        ring = patch.to_table(as_curve(resample(outline.points_px, _OUTLINE_POINTS, closed=True)))
        in_size = _SIZE_RATIOS[0] < outline.size_px / PIECE_PX < _SIZE_RATIOS[1]
        if in_size and outline.guessed_share < _MAX_GUESSED_SHARE and not outline.cut_off and patch.in_picture(ring):
            faces.append(Face(ring, outline.guessed_share))
    return faces


class PieceTemplate:
    """The piece's origin is the point furthest from its edge, to suit the cup."""

    def __init__(self, view: View, rough: Face) -> None:
        """Learn the piece from a view in which it has about that outline."""
        self._size_mm = rough.size_mm
        patch = patch_of(view, rough.centre, 1.5 * self._size_mm, self._size_mm)
        look_again(patch.faces, as_points(patch.to_pixels(rough.ring)))
        ring = (_nearest_face(patch, rough.centre) or rough).ring
        room = shapely.maximum_inscribed_circle(shapely.Polygon(as_points(ring)).buffer(0), 0.05)
        self.first_pose = Pose(complex(*room.coords[0]))
        self.outline = ring - self.first_pose.position
        self.radius_mm = float(np.abs(self.outline).max())
        self._normals = as_curve(outward_normals(as_points(self.outline)))
        self._silhouettes = _silhouettes(self.outline * patch.px_per_mm / _COARSE)
        self._print = PrintTemplate(patch, self.first_pose, self.outline)
        edge = _steepest_edge(patch, ring)
        self._edge = None if edge is None else edge - self.first_pose.position

    def locate(self, view: View, near: complex) -> Pose | None:
        """The piece's pose, if it is wholly in view near that point."""
        for search_mm in _SEARCHES_MM:
            patch = patch_of(view, near, self.radius_mm + search_mm, self._size_mm)
            fits = [self._fit_outline(patch, guess) for guess in self._guesses(patch)]
            fits.sort(key=lambda fit: np.minimum(np.abs(fit.residuals), 2 * _ON_EDGE_PX / patch.px_per_mm).mean())
            pose = next((pose for fit in fits if (pose := self._print.align(patch, fit.pose))), None)
            on_edge = np.mean(np.abs(fits[0].residuals) * patch.px_per_mm < _ON_EDGE_PX) if fits else 0
            if pose is None and on_edge > _MIN_ON_EDGE_SHARE:
                pose = self._fit_edge(patch, fits[0].pose)
            if pose and patch.in_picture(pose(self.outline)):
                offset = pose.position - near
                if max(abs(offset.real), abs(offset.imag)) < search_mm:
                    return pose
        return None

    def _guesses(self, patch: Patch) -> list[Pose]:
        """The poses at which the silhouette best covers the network's map, by correlation at each turn."""
        inside = shrink(np.tanh(patch.faces.distance / 2), _COARSE)
        peaks = [cv2.minMaxLoc(cv2.matchTemplate(inside, each, cv2.TM_CCOEFF)) for each in self._silhouettes]
        scores = np.array([peak[1] for peak in peaks])
        best = (scores > np.roll(scores, 1)) & (scores >= np.roll(scores, -1))
        chosen = sorted(np.flatnonzero(best & (scores > _MIN_SCORE_SHARE * scores.max())), key=lambda n: -scores[n])
        middle = (1 + 1j) * (len(self._silhouettes[0]) * _COARSE - 1) / 2
        return [
            Pose(patch.corner + (complex(*peaks[n][3]) * _COARSE + middle) / patch.px_per_mm, _turn(int(n)))
            for n in chosen[:_MAX_GUESSES]
        ]

    def _fit_outline(self, patch: Patch, pose: Pose) -> icp.IcpStep:
        """Move the outline onto the zero level of the network's distances, by reweighted least squares."""
        for _ in range(_ROUNDS):
            points, normals = pose.turn * self.outline, pose.turn * self._normals
            pixels = as_points(patch.to_pixels(pose.position + points))[None]
            gaps, errors = (sample(each, pixels)[0] for each in (patch.faces.distance, patch.faces.error))
            weights = 1 / (0.1 + errors**2) / (1 + (gaps / (3 * np.median(np.abs(gaps)) + 0.1)) ** 2)
            weights = weights * _wall_weights(patch.view, pose.position + points, normals)
            fit = icp.step(pose, icp.jacobian(points, normals), gaps / patch.px_per_mm, _DAMPING, weights)
            pose = fit.pose
        return fit

    def _fit_edge(self, patch: Patch, pose: Pose) -> Pose:
        """Refine the pose on the steepest edge, if that is the face's. It is then more exact than the network."""
        if self._edge is None or (seen := _steepest_edge(patch, pose(self.outline))) is None:
            return pose
        normals = as_curve(outward_normals(as_points(self._edge)))
        return icp.align(pose, self._edge, normals, KDTree(as_points(seen)), [math.inf] * 3, _DAMPING, True).pose


def _turn(index: int) -> complex:
    return complex(np.exp(2j * np.pi * index / _TURNS))


def _silhouettes(outline_px: Curve) -> list[Float32Array]:
    """The filled outline at each turn, with its origin at the middle."""
    side, fine = 2 * math.ceil(np.abs(outline_px).max()) + 1, 4
    pictures = []
    for index in range(_TURNS):
        ring = np.rint(as_points(outline_px * _turn(index) * fine) + (side * fine - 1) / 2).astype(np.int32)
        filled = np.asarray(cv2.fillPoly(np.zeros((side * fine,) * 2, np.float32), [ring], 1), np.float32)
        pictures.append(shrink(filled, fine))
    return pictures


def _wall_weights(view: View, points: Curve, normals: Curve) -> Floats:
    """Lower for an edge that faces the lens, where the wall shows beside it."""
    calibration = view.calibration
    facing_mm = np.maximum(((calibration.lens_at(view.arm) - points) * normals.conj()).real, 0)
    wall_mm = facing_mm * calibration.thickness_mm / calibration.lens.height_mm
    return np.asarray(np.maximum(1 / (1 + (wall_mm / _WALL_MM) ** 2), 0.1), np.float64)


def _steepest_edge(patch: Patch, ring: Curve) -> Curve | None:
    """The steepest edge near a ring, in the camera's own picture. None if walls or shadows part it from the face's."""
    view, calibration = patch.view, patch.view.calibration
    pixels = as_points(calibration.to_pixels(ring, view.arm, calibration.thickness_mm))
    area = signed_area(pixels)
    mat = np.asarray(patch.faces.surface[::8, ::8].mean(axis=(0, 1) if view.image.ndim == 3 else None), np.float32)
    snapped = snap_to_edge(view.image, pixels if area > 0 else pixels[::-1], mat, math.sqrt(abs(area)))
    edge = calibration.to_table(as_curve(snapped if area > 0 else snapped[::-1]), view.arm, calibration.thickness_mm)
    depths_px = sample(patch.faces.distance, as_points(patch.to_pixels(edge))[None])
    return as_curve(resample(as_points(edge), 512, closed=True)) if depths_px.std() < _MAX_DISAGREEMENT_PX else None
