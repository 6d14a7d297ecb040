"""Finds a piece on a crowded table that is safe to turn where it lies. It only looks, and touches nothing."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import shapely

from jigcell.calibration.evidence import CalibrationRefused
from jigcell.calibration.model import View, table_point
from jigcell.calibration.patch import patch_of
from jigcell.calibration.piece_template import Face, faces_in
from jigcell.calibration.session import CalibrationPiece, ProgressCallback
from jigcell.calibration.station import Station
from jigcell.config.table import LARGEST_OVER_PITCH
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.geometry.pose import Flags
from jigcell.vision.piece import NotAPiece, corner_cost, split_into_sides
from jigcell.vision.raster import colour_norm

# These are assumed, and checked on the simulated rigs of benchmarks/recalibrating.py.
FIRST_TURN_DEG = 20.0
"""So small that a wrong offset moves the piece by only a third of itself."""
_MIN_TURN_DEG = 60.0  # A wrist with less range shows the offset too weakly.
_MAX_ELONGATION = 1.45  # Two pieces side by side have about 2.
_MAX_GUESSED_SHARE, _MAX_CORNER_COST = 0.1, 3.5
_CLEARANCE_MM = 2.5  # Of bare table round the piece, wherever it is put down.
_OWN_EDGE_MM, _OWN_SHADOW_MM = 1.0, 2.0  # So far beyond its outline, what is seen may be the piece's own.
_MAX_CONTRAST, _MAX_ODD_SHARE = 45.0, 0.02  # Bare table is all of one colour, to within so many grey levels.
_MIN_BASELINE_MM = 20.0
_HEIGHT_SHARES = (0.4, 1.25)
"""Of a piece's thickness. A stack of two can look as low as 1.5, because the lower piece shows round the upper."""
_REACH_MARGIN_MM = 10.0


@dataclass(frozen=True)
class LonePiece:
    piece: CalibrationPiece
    pose: Pose
    """Where it was found."""
    turn_deg: float
    """The largest turn that the wrist can give it."""
    height_mm: float
    """Of its top above the table, by parallax."""

    def turned(self, turn_deg: float) -> Pose:
        """Its pose after turning about its middle."""
        return self.pose.moved(0j, turn_deg, complex(self.piece.outline.mean()))


def find_lone_piece(station: Station, progress: ProgressCallback) -> LonePiece | None:
    """The assembly area is not searched, because a piece there may be part of the puzzle."""
    size_mm, radius_mm = station.rig.pieces.largest_mm / LARGEST_OVER_PITCH, min(station.field_mm) / 2
    tiles, tried = list(_tiles(station, radius_mm)), [complex(math.inf)]
    for done, tile in enumerate(tiles):
        progress("Looking for a piece that lies alone", done, len(tiles))
        station.arm.checkpoint()
        for face in faces_in(patch_of(station.look(table_point(tile)), tile, radius_mm, size_mm)):
            if min(abs(face.centre - at) for at in tried) > size_mm / 2 and _may_be_one_piece(station, face):
                tried.append(face.centre)
                with suppress(CalibrationRefused):  # It could not be found again, so it will not do.
                    if lone := _examine(station, face):
                        return lone
    return None


def _tiles(station: Station, radius_mm: float) -> Iterator[complex]:
    """The middles of squares that overlap so that each piece in the supply areas is wholly in one."""
    step_mm = max(2 * radius_mm - station.rig.pieces.largest_mm, radius_mm / 2)
    for area in station.rig.table.supply:
        spans = (max(size - 2 * radius_mm, 0) for size in area.size_mm)
        xs, ys = (np.linspace(-span / 2, span / 2, math.ceil(span / step_mm) + 1) for span in spans)
        for row, y in enumerate(ys):
            yield from (complex(*area.centre_mm) + complex(x, y) for x in xs[:: -1 if row % 2 else 1])


def _may_be_one_piece(station: Station, face: Face) -> bool:
    rig, (x, y) = station.rig, table_point(face.centre)
    narrow, wide = np.sqrt(np.linalg.eigvalsh(np.cov(as_points(face.ring).T)))
    assembly = rig.table.assembly
    return bool(
        face.guessed_share < _MAX_GUESSED_SHARE
        and wide < _MAX_ELONGATION * narrow
        and np.abs(face.ring - face.ring[:, None]).max() < rig.pieces.largest_mm
        and _has_corners(face)
        and not (assembly.x_mm[0] < x < assembly.x_mm[1] and assembly.y_mm[0] < y < assembly.y_mm[1])
        and station.positioner.reaches(station.calibration.table_to_arm(face.centre), _REACH_MARGIN_MM)
    )


def _has_corners(face: Face) -> bool:
    try:
        return corner_cost(split_into_sides(as_points(face.ring))) < _MAX_CORNER_COST
    except NotAPiece:
        return False


def _examine(station: Station, face: Face) -> LonePiece | None:
    centre = table_point(face.centre)
    low, high = station.turn_range_deg(centre)
    turn_deg = min(180.0, 0.8 * (high - low))
    if turn_deg < _MIN_TURN_DEG or not _has_room(station.look(centre), face, turn_deg):
        return None
    piece = CalibrationPiece(station, face.centre)
    pose = piece.first_pose
    if abs(pose(piece.outline).mean() - face.centre) > _OWN_EDGE_MM:
        return None
    height_mm = _height_mm(station, piece)
    return LonePiece(piece, pose, turn_deg, height_mm) if is_one_piece_high(station, height_mm) else None


def is_one_piece_high(station: Station, height_mm: float) -> bool:
    """The rig file's thickness counts if it is less than the test piece's, because this puzzle may be a thinner one."""
    thickness_mm = min(station.calibration.thickness_mm, station.rig.pieces.thickness_mm)
    return _HEIGHT_SHARES[0] < height_mm / thickness_mm < _HEIGHT_SHARES[1]


def _has_room(view: View, face: Face, turn_deg: float) -> bool:
    """Whether the table is bare wherever the piece will be put down."""
    radius_mm = float(np.abs(face.ring - face.centre).max()) + _CLEARANCE_MM
    rings = [Pose(face.centre).moved(0j, deg)(face.ring - face.centre) for deg in (0, FIRST_TURN_DEG, turn_deg)]
    patch = patch_of(view, face.centre, radius_mm + face.size_mm / 2, face.size_mm)
    if not patch.in_picture(face.centre + radius_mm * np.array([1, 1j, -1, -1j])):
        return False
    rows, columns = np.indices(patch.faces.distance.shape)
    points = patch.to_table(as_curve(np.stack([columns, rows], axis=-1)))

    def within(margin_mm: float, *outlines: Curve) -> Flags:
        region = shapely.union_all([shapely.Polygon(as_points(ring)).buffer(margin_mm) for ring in outlines])
        shapely.prepare(region)
        return np.asarray(shapely.contains_xy(region, points.real, points.imag))

    needed = within(_CLEARANCE_MM, *rings)
    if (patch.faces.distance[needed & ~within(_OWN_EDGE_MM, face.ring)] > 0).any():
        return False
    # The network knows only pieces, so anything else must show by its colour.
    colours = patch.faces.image[needed & ~within(_OWN_SHADOW_MM, face.ring)].astype(np.float32)[None]
    return bool(np.mean(colour_norm(colours - np.median(colours, axis=1)) > _MAX_CONTRAST) < _MAX_ODD_SHARE)


def _height_mm(station: Station, piece: CalibrationPiece) -> float:
    """By parallax between pictures from either side. Infinite if the arm cannot get far enough apart."""
    aside = 1 + 0j if station.field_mm[0] > station.field_mm[1] else 1j
    (one, one_view), (other, other_view) = (piece.look(piece.first_pose.position, way * aside) for way in (1, -1))
    baseline = complex(*one_view.axis) - complex(*other_view.axis)
    if abs(baseline) < _MIN_BASELINE_MM:
        return math.inf
    lens_mm, assumed_mm = station.calibration.lens.height_mm, station.calibration.thickness_mm
    return lens_mm - (lens_mm - assumed_mm) / (1 - ((one.position - other.position) / baseline).real)
