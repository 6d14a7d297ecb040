"""Looks at known pieces, to see whether they are where the stock has them."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from jigcell.calibration import Station, View
from jigcell.calibration.points import table_point
from jigcell.config import InputError
from jigcell.config.table import Area
from jigcell.events import PieceLocated, Recorder
from jigcell.geometry import Pose
from jigcell.perception.detection import convincing, detect_piece
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.pose_refinement import REACH_MM, PoseEstimate, covered, refine_pose

Progress = Callable[[int, int], None]

_CREPT = 0.2
"""A piece has crept if it has moved by this share of the capture range. Beyond the whole range it is out of place."""
_RARE, _CREEPS_KEPT = 0.05, 100
_ENOUGH_IN_VIEW, _PLAINLY = 0.5, 0.85
_SPOILT_GLANCES = 5
"""After so many, the camera is always moved over the piece."""
_LEAST_STEP_MM = 5.0
_REPEATS_MM = 0.03
"""What the arm adds to the difference between two looks."""


class PieceLocalizer:
    def __init__(self, station: Station, inventory: PieceInventory, record: Recorder) -> None:
        self._station, self._inventory, self._record = station, inventory, record
        self._glances = _SPOILT_GLANCES
        self._creeps: deque[bool] = deque(maxlen=_CREEPS_KEPT)

    def height_mm(self, level: int = 0) -> float:
        """Of the top of a piece that lies on `level` others."""
        return (level + 1) * self._station.calibration.thickness_mm

    def look(self, point: complex) -> View:
        return self._station.look(table_point(point))

    def look_at_piece(self, piece: int, pose: Pose) -> View:
        """A new picture that would show the whole piece at that pose. The arm stays still if it can."""
        station = self._station
        here = station.positioner.position
        if station.calibration.mount == "head" and self._glances > 0 and self._in_view(here, piece, pose) == 1:
            return station.look_from(here)
        return self.look(pose.position)

    def parts(self, areas: Sequence[Area], bare: Area | None = None, overlap: float = 1.0) -> list[Area]:
        """The areas cut up, in the order of visiting, so that a view of a part shows whole any piece centred in it.

        With less `overlap` that holds only for a piece of that share of the largest size. In the area that should be
        `bare` the views hardly overlap at all.
        """
        if self._station.calibration.mount == "fixed":
            return [bounds(areas)]
        largest_mm = self._station.rig.pieces.largest_mm
        steps_mm = [side - largest_mm - 2 * REACH_MM for side in self._station.field_mm]
        if min(steps_mm) < _LEAST_STEP_MM:
            raise InputError(
                f"The camera sees {min(self._station.field_mm):.0f} mm, too little for pieces of {largest_mm:g} mm. "
                "Raise it, or lower pieces.largest_mm in the rig file."
            )
        rows = []
        for area in sorted(areas, key=lambda area: area.centre_mm[::-1]):
            more_mm = largest_mm * (1 if area == bare else 1 - overlap)
            xs, ys = (
                np.linspace(*span, math.ceil((span[1] - span[0]) / (step_mm + more_mm)) + 1).tolist()
                for span, step_mm in zip((area.x_mm, area.y_mm), steps_mm, strict=True)
            )
            rows += [[Area(x_mm=x_mm, y_mm=y_mm) for x_mm in pairwise(xs)] for y_mm in pairwise(ys)]
        return [part for number, row in enumerate(rows) for part in row[:: -1 if number % 2 else 1]]

    def sweep(
        self,
        parts: Sequence[Area],
        progress: Progress = lambda done, total: None,
        check: Iterable[int] = (),
        displaced: list[int] | None = None,
    ) -> Iterator[tuple[View, Area]]:
        """A view of each part. Those of the pieces to `check` that are not in place are added to `displaced`."""
        unchecked = {piece: self._inventory.poses[piece].position for piece in check}
        displaced = [] if displaced is None else displaced
        for number, part in enumerate(parts, 1):
            self._station.arm.checkpoint()
            view = self.look(complex(*part.centre_mm))
            here = [piece for piece, position in unchecked.items() if outside_mm(part, position) <= 0]
            displaced += self.displaced(here, view)
            for piece in here:
                del unchecked[piece]
            yield view, part
            progress(number, len(parts))
        displaced += self.displaced(unchecked)

    def sight(self, view: View, piece: int, guess: Pose, level: int = 0) -> PoseEstimate:
        return refine_pose(view, self._inventory.shapes[piece], guess, self.height_mm(level))

    def locate(self, view: View, piece: int, guess: Pose, within_mm: float) -> PoseEstimate | None:
        """Find a piece, at any angle, with its centre within about that distance of the guess."""
        inventory = self._inventory
        if self._in_view(view.arm, piece, guess) == 1 and convincing(found := self.sight(view, piece, guess)):
            return found
        radius_mm = within_mm + inventory.shapes[piece].radius_mm
        others = [other for other in inventory.near(guess.position, 1.5 * radius_mm) if other != piece]
        known = [inventory.poses[other](inventory.shapes[other].ring) for other in others]
        return detect_piece(view, inventory.shapes[piece], guess.position, radius_mm, known, self.height_mm())

    def locate_without_moving(self, piece: int, guess: Pose) -> tuple[View, PoseEstimate]:
        """Sight a piece that has just been let go, without moving if the camera has it in view from here."""
        station = self._station
        here = station.positioner.position
        if station.calibration.mount == "head" and self._glances > 0 and self._in_view(here, piece, guess) == 1:
            view = station.look_from(here)
            if (found := self.sight(view, piece, guess)).support > _PLAINLY:
                return view, found
            view = self.look(guess.position)
            # If a better view shows it, the nozzle may have been in the way.
            self._glances -= (found := self.sight(view, piece, guess)).support > _PLAINLY
            return view, found
        view = self.look(guess.position)
        return view, self.sight(view, piece, guess)

    def _in_view(self, arm: complex, piece: int, pose: Pose) -> float:
        """The share of the piece's outline that the camera sees with the arm there."""
        shape, calibration = self._inventory.shapes[piece], self._station.calibration
        pixels = calibration.to_pixels(pose(shape.ring + REACH_MM * shape.normals)[::4], arm, self.height_mm())
        width, height = calibration.lens.resolution_px
        return float(np.mean((pixels.real > 0) & (pixels.real < width) & (pixels.imag > 0) & (pixels.imag < height)))

    def covered(self, view: View, centre: complex, radius_mm: float) -> float:
        """The share of a disc of the table on which something lies."""
        turns = np.arange(400)
        sunflower = centre + radius_mm * np.sqrt(turns / len(turns)) * np.exp(2.4j * turns)
        shapes = self._inventory.shapes
        nearest = next(iter(self._inventory.near(centre, 100)), 0)
        return covered(view, shapes[nearest], sunflower, self.height_mm()) if shapes else 0.0

    def in_place(self, view: View, piece: int) -> bool:
        """Whether the piece still lies where it did.

        Where pieces seldom creep, one that has was knocked, and would bend the frame. Where they often do, as on a
        slippery mat, the new pose is recorded and aimed at.
        """
        was, settings = self._inventory.poses[piece], self._station.rig.cell
        found = self.sight(view, piece, was)
        moved_mm, turned_deg = found.pose.distance_to(was)
        doubt_mm = 2 * found.sd_mm
        doubt_deg = math.degrees(doubt_mm / self._inventory.shapes[piece].radius_mm)
        moved = max(
            (moved_mm - doubt_mm - _REPEATS_MM) / settings.capture_mm, (turned_deg - doubt_deg) / settings.capture_deg
        )
        if not found.seen or moved > 1:
            return False
        crept = moved > _CREPT and found.free > 0.2
        self._creeps.append(crept)
        if crept and sum(self._creeps) <= _RARE * _CREEPS_KEPT:
            return False
        if crept:
            self._record(PieceLocated(piece=piece, pose=found.pose))
        return True

    def displaced(self, pieces: Iterable[int], view: View | None = None) -> list[int]:
        """Those of the pieces that are not in place, judged from the view given and as many more as it takes."""
        out = []
        for piece in pieces:
            pose = self._inventory.poses[piece]
            if view is None or self._in_view(view.arm, piece, pose) < _ENOUGH_IN_VIEW:
                view = self.look(pose.position)
            if not self.in_place(view, piece):
                out.append(piece)
        return out

    def rise_by_parallax(self, piece: int, guess: Pose, first: PoseEstimate) -> tuple[float, float]:
        """How much higher than the table a piece lies, and the standard deviation, from two views far apart."""
        base_mm = self._station.field_mm[0] / 2 - self._inventory.shapes[piece].radius_mm - 2 * REACH_MM
        if self._station.calibration.mount == "fixed" or base_mm <= 0:
            return first.rise_mm, first.rise_sd_mm
        drop_mm = self._station.calibration.lens.height_mm - self.height_mm()
        base_mm = min(base_mm, 0.6 * REACH_MM * drop_mm / self.height_mm())
        views = [self.look(guess.position + side * base_mm) for side in (-1, 1)]
        left, right = (self.sight(view, piece, guess) for view in views)
        base = complex(*views[1].axis) - complex(*views[0].axis)
        if not (left.seen and right.seen and abs(base) > 1):
            return first.rise_mm, math.inf
        slip = (left.pose.position - right.pose.position) / base
        return drop_mm * slip.real, drop_mm * math.hypot(left.sd_mm, right.sd_mm, _REPEATS_MM) / abs(base)


def bounds(areas: Sequence[Area]) -> Area:
    xs, ys = [x for area in areas for x in area.x_mm], [y for area in areas for y in area.y_mm]
    return Area(x_mm=(min(xs), max(xs)), y_mm=(min(ys), max(ys)))


def outside_mm(area: Area, point: complex) -> float:
    """How far a point is beyond the area's edge in x or y; negative inside."""
    return max(
        area.x_mm[0] - point.real, point.real - area.x_mm[1], area.y_mm[0] - point.imag, point.imag - area.y_mm[1]
    )
