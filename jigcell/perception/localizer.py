"""Points the camera at known pieces and measures their poses, to check and update the inventory."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from jigcell.calibration import Station, View
from jigcell.calibration.model import table_point
from jigcell.config import InputError
from jigcell.config.table import Area
from jigcell.events import PieceLocated, Recorder
from jigcell.geometry import Pose
from jigcell.perception.detection import convincing, detect_piece
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.pose_refinement import REACH_MM, PoseEstimate, covered, refine_pose

ScanProgress = Callable[[int, int], None]
"""Takes the number of tiles that have been photographed, and their total."""

# These values are assumed, and tested only in the simulator.
_CREEP = 0.2
"""A piece has crept if it moved by this share of the capture range. Beyond the whole range it is displaced."""
_RARE_CREEP, _CREEP_HISTORY = 0.05, 100
"""Creep is rare while at most this share of the last so many checks found it."""
_MIN_VISIBLE = 0.5
"""The share of a piece's outline that a picture must show to check the piece's pose."""
_CLEAR_INLIER_RATIO, _MAX_OCCLUSIONS = 0.85, 5
"""A piece is clearly seen above this ratio. Once the nozzle has hidden so many, the camera always moves to look."""
_MIN_TILE_MM = 5.0
_REPEATABILITY_MM = 0.03
"""The error that the arm adds to the difference between two pictures."""


class PieceLocalizer:
    def __init__(self, station: Station, inventory: PieceInventory, record: Recorder) -> None:
        self._station, self._inventory, self._record = station, inventory, record
        self._occlusions = 0
        self._creeps: deque[bool] = deque(maxlen=_CREEP_HISTORY)

    def height_mm(self, level: int = 0) -> float:
        """The height of the top of a piece that lies on `level` others."""
        return (level + 1) * self._station.calibration.thickness_mm

    def look(self, point: complex) -> View:
        return self._station.look(table_point(point))

    def look_at_piece(self, piece: int, pose: Pose) -> View:
        """Take a picture that would show the whole piece at that pose. The arm stays still if it can."""
        return self._look_without_moving(piece, pose) or self.look(pose.position)

    def scan_tiles(self, areas: Sequence[Area], empty: Area | None = None, overlap: float = 1.0) -> list[Area]:
        """Cut the areas into tiles, in serpentine order. A tile's picture shows the whole of any piece centred in it.

        With less `overlap`, that holds only for pieces up to that share of the largest size. The pictures of the area
        that should be `empty` hardly overlap at all.
        """
        if self._station.calibration.mount == "fixed":
            return [bounds(areas)]
        largest_mm = self._station.rig.pieces.largest_mm
        steps_mm = [side - largest_mm - 2 * REACH_MM for side in self._station.field_mm]
        if min(steps_mm) < _MIN_TILE_MM:
            raise InputError(
                f"The camera sees {min(self._station.field_mm):.0f} mm, too little for pieces of {largest_mm:g} mm. "
                "Raise it, or lower pieces.largest_mm in the rig file."
            )
        rows = []
        for area in sorted(areas, key=lambda area: area.centre_mm[::-1]):
            extra_mm = largest_mm * (1 if area == empty else 1 - overlap)
            xs, ys = (
                np.linspace(*span, math.ceil((span[1] - span[0]) / (step_mm + extra_mm)) + 1).tolist()
                for span, step_mm in zip((area.x_mm, area.y_mm), steps_mm, strict=True)
            )
            rows += [[Area(x_mm=x_mm, y_mm=y_mm) for x_mm in pairwise(xs)] for y_mm in pairwise(ys)]
        return [tile for number, row in enumerate(rows) for tile in row[:: -1 if number % 2 else 1]]

    def scan(self, tiles: Sequence[Area]) -> Iterator[tuple[View, Area]]:
        """Photograph each tile. The operator can pause the run between tiles."""
        for tile in tiles:
            self._station.arm.checkpoint()
            yield self.look(complex(*tile.centre_mm)), tile

    def refine(self, view: View, piece: int, guess: Pose, level: int = 0) -> PoseEstimate:
        """Measure the pose of a piece that is within about a millimetre of the guess."""
        return refine_pose(view, self._inventory.shapes[piece], guess, self.height_mm(level))

    def locate(self, view: View, piece: int, guess: Pose, within_mm: float) -> PoseEstimate | None:
        """Find a piece, at any angle, with its centre within about that distance of the guess."""
        inventory = self._inventory
        if self._visible_fraction(view.arm, piece, guess) == 1 and convincing(found := self.refine(view, piece, guess)):
            return found
        radius_mm = within_mm + inventory.shapes[piece].radius_mm
        others = [other for other in inventory.near(guess.position, 1.5 * radius_mm) if other != piece]
        known = [inventory.poses[other](inventory.shapes[other].ring) for other in others]
        return detect_piece(view, inventory.shapes[piece], guess.position, radius_mm, known, self.height_mm())

    def locate_released(self, piece: int, guess: Pose) -> tuple[View, PoseEstimate]:
        """Measure a piece that the nozzle has just released. The arm stays still if the piece is clearly seen."""
        from_here = self._look_without_moving(piece, guess)
        if from_here and (found := self.refine(from_here, piece, guess)).inlier_ratio > _CLEAR_INLIER_RATIO:
            return from_here, found
        view = self.look(guess.position)
        found = self.refine(view, piece, guess)
        if from_here and found.inlier_ratio > _CLEAR_INLIER_RATIO:  # The nozzle probably hid it in the first picture.
            self._occlusions += 1
        return view, found

    def covered_fraction(self, view: View, centre: complex, radius_mm: float) -> float:
        """The share of a disc of the table on which something lies."""
        steps = np.arange(400)
        spiral = centre + radius_mm * np.sqrt(steps / len(steps)) * np.exp(2.4j * steps)  # Vogel's: evenly spread.
        shapes = self._inventory.shapes
        nearest = next(iter(self._inventory.near(centre, 100)), 0)
        return covered(view, shapes[nearest], spiral, self.height_mm()) if shapes else 0.0

    def displaced(self, pieces: Iterable[int], view: View | None = None) -> list[int]:
        """Those of the pieces that have moved. More pictures are taken if the given one does not show them all."""
        moved = []
        for piece in pieces:
            pose = self._inventory.poses[piece]
            if view is None or self._visible_fraction(view.arm, piece, pose) < _MIN_VISIBLE:
                view = self.look(pose.position)
            if not self._in_place(view, piece):
                moved.append(piece)
        return moved

    def rise_by_parallax(self, piece: int, found: PoseEstimate) -> tuple[float, float]:
        """A piece's height above the table and its standard deviation, from a stereo pair if the camera can move."""
        offset_mm = self._station.field_mm[0] / 2 - self._inventory.shapes[piece].radius_mm - 2 * REACH_MM
        if self._station.calibration.mount == "fixed" or offset_mm <= 0:
            return found.rise_mm, found.rise_sd_mm
        distance_mm = self._station.calibration.lens.height_mm - self.height_mm()
        offset_mm = min(offset_mm, 0.6 * REACH_MM * distance_mm / self.height_mm())
        views = [self.look(found.pose.position + side * offset_mm) for side in (-1, 1)]
        left, right = (self.refine(view, piece, found.pose) for view in views)
        baseline = complex(*views[1].axis) - complex(*views[0].axis)
        if not (left.seen and right.seen and abs(baseline) > 1):
            return found.rise_mm, math.inf
        disparity = (left.pose.position - right.pose.position) / baseline
        error_mm = math.hypot(left.sd_mm, right.sd_mm, _REPEATABILITY_MM)
        return distance_mm * disparity.real, distance_mm * error_mm / abs(baseline)

    def _in_place(self, view: View, piece: int) -> bool:
        """Whether the piece still lies where the inventory has it.

        If creep is rare, a piece that has crept was knocked and would bend the frame, so it counts as displaced. If
        creep is common, as on a slippery mat, the new pose is recorded and later pieces are fitted to it.
        """
        expected, settings = self._inventory.poses[piece], self._station.rig.cell
        found = self.refine(view, piece, expected)
        moved_mm, turned_deg = found.pose.distance_to(expected)
        error_mm = 2 * found.sd_mm
        error_deg = math.degrees(error_mm / self._inventory.shapes[piece].radius_mm)
        shift = (moved_mm - error_mm - _REPEATABILITY_MM) / settings.capture_mm
        moved = max(shift, (turned_deg - error_deg) / settings.capture_deg)
        if not found.seen or moved > 1:
            return False
        crept = moved > _CREEP and found.exposed_fraction > 0.2
        self._creeps.append(crept)
        if crept and sum(self._creeps) <= _RARE_CREEP * _CREEP_HISTORY:
            return False
        if crept:
            self._record(PieceLocated(piece=piece, pose=found.pose))
        return True

    def _look_without_moving(self, piece: int, pose: Pose) -> View | None:
        here = self._station.positioner.position
        usable = self._station.calibration.mount == "head" and self._occlusions < _MAX_OCCLUSIONS
        return self._station.look_from(here) if usable and self._visible_fraction(here, piece, pose) == 1 else None

    def _visible_fraction(self, arm: complex, piece: int, pose: Pose) -> float:
        """The share of the piece's outline that the camera sees with the arm there."""
        shape, calibration = self._inventory.shapes[piece], self._station.calibration
        pixels = calibration.to_pixels(pose(shape.ring + REACH_MM * shape.normals)[::4], arm, self.height_mm())
        width, height = calibration.lens.resolution_px
        return float(np.mean((pixels.real > 0) & (pixels.real < width) & (pixels.imag > 0) & (pixels.imag < height)))


def bounds(areas: Sequence[Area]) -> Area:
    xs, ys = [x for area in areas for x in area.x_mm], [y for area in areas for y in area.y_mm]
    return Area(x_mm=(min(xs), max(xs)), y_mm=(min(ys), max(ys)))


def outside_mm(area: Area, point: complex) -> float:
    """How far a point is beyond the area's edge in x or y; negative inside."""
    (left, right), (bottom, top) = area.x_mm, area.y_mm
    return max(left - point.real, point.real - right, bottom - point.imag, point.imag - top)
