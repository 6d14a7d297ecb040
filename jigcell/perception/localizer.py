"""Points the camera at known pieces and measures their poses, to check and update the inventory."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import cv2
import numpy as np

from jigcell.calibration import Station, View
from jigcell.calibration.model import table_point
from jigcell.config import InputError
from jigcell.config.table import Area
from jigcell.events import Recorder
from jigcell.geometry import Pose
from jigcell.perception.anomalies import FIDUCIAL_MM
from jigcell.perception.blobs import Blob, BlobCollector, blobs_of
from jigcell.perception.detection import convincing, detect_piece
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.piece_model import PieceModel
from jigcell.perception.pose_refinement import PoseEstimate, covered, refine_pose
from jigcell.perception.scene import Lighting, PieceKind
from jigcell.perception.search_lines import REACH_MM
from jigcell.perception.section import UNMOVED, SectionTracker
from jigcell.perception.tracing import trace_area

ScanProgress = Callable[[int, int], None]
"""Takes the number of tiles that have been photographed, and their total."""

# These values are assumed, and tested only in the simulator.
_MAX_LOOSE_ERROR_MM, _MAX_LOOSE_ERROR_DEG = 0.3, 1.0
"""A loose piece that is further from where it was seen has been displaced."""
_TRACKED_PIECES, _TRACKED_SIZES = 5, 2.2
"""A section is tracked by up to so many of its pieces, within so many piece sizes of the point of interest."""
_VIEW_OFFSET_MM = 30.0
"""How far to one side, in x and in y, the camera goes to see a piece's walls."""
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
        self.tracker = SectionTracker(inventory, record)
        self.lighting: Lighting | None = None
        largest_mm = min(station.rig.pieces.largest_mm, min(station.field_mm) / 2)
        self.kind = PieceKind(largest_mm / 2, largest_mm, plain=True)
        """This and the lighting are measured before the survey. Until then the rig file's size is a guess."""

    def height_mm(self, level: int = 0) -> float:
        """The height of the top of a piece that lies on `level` others."""
        return (level + 1) * self._station.calibration.thickness_mm

    def look(self, point: complex) -> View:
        return self._evened(self._station.look(table_point(point)))

    def look_with_own_light(self, point: complex) -> tuple[View, Lighting]:
        """Take a picture that is mostly of the mat, and even it out by the lighting that it shows.

        The fiducials are painted out, because a sticker and its squares look like a mat with pieces on it.
        """
        view = self._station.look(table_point(point))
        image, usual = view.image.copy(), np.atleast_1d(np.median(view.image[::16, ::16], axis=(0, 1))).tolist()
        fiducials = np.array([complex(*at) for at in self._station.rig.table.fiducials_mm], np.complex128)
        in_view = np.abs(fiducials - complex(*view.axis)) < math.hypot(*self._station.field_mm) / 2 + FIDUCIAL_MM
        radius_px = round(FIDUCIAL_MM * view.calibration.lens.px_per_mm)
        for at in view.calibration.to_pixels(fiducials[in_view], view.arm, 0.0).tolist():
            cv2.circle(image, (round(at.real), round(at.imag)), radius_px, usual, cv2.FILLED)
        lighting = Lighting.of(image, view.calibration.lens.px_per_mm)
        return replace(view, image=lighting.evened(image)), lighting

    def blobs_round(self, view: View, centre: complex) -> list[Blob]:
        """The blobs whose centres are within about half a piece of that point."""
        half_mm = self.kind.size_mm / 2
        x_mm, y_mm = ((middle - half_mm, middle + half_mm) for middle in (centre.real, centre.imag))
        return self.blobs_in(view, Area(x_mm=x_mm, y_mm=y_mm), 0.0)

    def look_round_doubtful(self, collector: BlobCollector) -> None:
        """Take more pictures of each piece whose outline is doubtful, from opposite sides, if the camera can move.

        Each side is then seen once without its wall, and once with it, which shows even a camouflaged edge.
        """
        if self._station.calibration.mount == "fixed":
            return
        x_mm, y_mm = (
            min(max((side - self.kind.largest_mm) / 2 - 3, 0), _VIEW_OFFSET_MM) for side in self._station.field_mm
        )
        for thing in list(collector.things):
            if self._inventory.top_at(thing.best.centre) is not None:  # It is known already.
                continue
            for offset in (complex(x_mm, y_mm), complex(x_mm, -y_mm)):
                if collector.is_doubtful(thing):
                    self._station.arm.checkpoint()
                    centre = thing.merged.centre
                    for side in (1, -1):
                        collector.add(self.blobs_round(self.look(centre + side * offset), centre))

    def blobs_in(self, view: View, area: Area, margin_mm: float) -> list[Blob]:
        """The blobs in a picture whose centres are no further outside the area than the margin."""
        assert self.lighting
        traces = trace_area(view, area, self.lighting.mat, self.kind, self.height_mm())
        return blobs_of(traces, view, self.height_mm(), self.kind, lambda point: area.outside_mm(point) < margin_mm)

    def follow_section(self, view: View, near: complex) -> Pose:
        """Update the pose of the section nearest to that point, if the picture shows any of it. Returns its motion."""
        inventory = self._inventory
        placed = [p for p in inventory.near(near, (_TRACKED_SIZES - 1) * self.kind.size_mm) if p in inventory.placed]
        section = inventory.section(placed[0]) if placed else set()
        visible = (piece for piece in placed if piece in section and self._shows(view, piece))
        pieces = list(islice(visible, _TRACKED_PIECES))
        return self.tracker.follow(view, pieces, self.height_mm()).motion if pieces else UNMOVED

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
        largest_mm = self.kind.largest_mm
        steps_mm = [side - largest_mm - 2 * REACH_MM for side in self._station.field_mm]
        if min(steps_mm) < _MIN_TILE_MM:
            raise InputError(
                f"The camera sees {min(self._station.field_mm):.0f} mm, too little for pieces of {largest_mm:g} mm. "
                "Raise it, or use a wider lens."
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

    def refine(self, view: View, piece: int, guess: Pose, level: int | None = None) -> PoseEstimate:
        """Measure the pose of a piece that is within about a millimetre of the guess, and lies on `level` others."""
        level = self._inventory.stacks.level(piece) if level is None else level
        return refine_pose(view, self._inventory.shapes[piece], guess, self.height_mm(level))

    def locate(self, view: View, piece: int, guess: Pose, within_mm: float) -> PoseEstimate | None:
        """Find a piece, at any angle, with its centre within about that distance of the guess. It may be on a stack."""
        inventory = self._inventory
        level = inventory.stacks.level(piece) if piece in inventory.poses else inventory.height_at(guess.position)
        whole = self._visible_fraction(view.arm, piece, guess) == 1
        if whole and convincing(found := self.refine(view, piece, guess, level)):
            return found
        radius_mm = within_mm + inventory.shapes[piece].radius_mm
        others = [other for other in inventory.near(guess.position, 1.5 * radius_mm) if other != piece]
        known = [self.apparent_pose(view, other)(inventory.shapes[other].ring) for other in others]
        for each in dict.fromkeys([0, inventory.tallest_stack(guess.position, within_mm)]):
            shape, height_mm = inventory.shapes[piece], self.height_mm(each)
            if detected := detect_piece(view, shape, guess.position, radius_mm, known, height_mm):
                return detected
        return None

    def apparent_pose(self, view: View, piece: int) -> Pose:
        """Where a piece seems to be, if it is taken to lie on the table. Parallax moves one that is in a stack."""
        pose, rise_mm = self._inventory.poses[piece], self.height_mm(self._inventory.stacks.level(piece) - 1)
        drop_mm = view.calibration.lens.height_mm - self.height_mm() - rise_mm
        return pose.moved((pose.position - complex(*view.axis)) * rise_mm / drop_mm)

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

    def displaced(self, pieces: Sequence[int], view: View | None = None, *, creep_only: bool = False) -> list[int]:
        """Those of the pieces that have moved, other than with their section, whose new pose is recorded.

        More pictures are taken if the given one does not show them all, and to confirm that a built piece has moved.
        `creep_only` is as for `SectionTracker.follow`. Stacks are left out, since each is checked before it is used.
        """
        pieces = [piece for piece in pieces if not self._inventory.may_be_stacked(piece)]
        suspects = self._seem_displaced(pieces, view, creep_only)
        built = [piece for piece in suspects if piece in self._inventory.placed]
        cleared = set(built).difference(self._seem_displaced(built, None, creep_only=True))
        if cleared:
            # They lie well with their own neighbours, so the section has been bent by pushes that were not seen.
            self._seem_displaced(pieces, view, creep_only, cleared)
        return [piece for piece in suspects if piece not in cleared]

    def _seem_displaced(
        self, pieces: Iterable[int], view: View | None, creep_only: bool, cleared: Collection[int] = ()
    ) -> list[int]:
        inventory, waiting, moved = self._inventory, list(pieces), list[int]()
        while waiting:
            first = waiting[0]
            if view is None or not self._shows(view, first):
                view = self.look(inventory.poses[first].position)
            group = [first]
            if first in inventory.placed:
                section = inventory.section(first)
                group += [piece for piece in waiting[1:] if piece in section and self._shows(view, piece)]
                # A few pieces cannot show which of them have moved, so others of the section serve as witnesses.
                near = inventory.near(inventory.poses[first].position, self.kind.size_mm)
                others = (
                    piece for piece in near if piece in section and piece not in group and self._shows(view, piece)
                )
                witnesses = list(islice(others, len(group) + 1 if creep_only else max(3 - len(group), 0)))
                tracking = self.tracker.follow(
                    view, group + witnesses, self.height_mm(), creep_only=creep_only, cleared=cleared
                )
                moved += [piece for piece in tracking.displaced if piece in group]
            elif not self.lies_at(self.refine(view, first, inventory.poses[first]), first):
                moved.append(first)
            waiting = [piece for piece in waiting if piece not in group]
        return moved

    def lies_at(self, found: PoseEstimate, piece: int) -> bool:
        """Whether a measurement agrees with where the inventory has a loose piece."""
        moved_mm, turned_deg = found.pose.distance_to(self._inventory.poses[piece])
        error_deg = math.degrees(2 * found.sd_mm / self._inventory.shapes[piece].radius_mm)
        return (
            found.seen
            and moved_mm - 2 * found.sd_mm < _MAX_LOOSE_ERROR_MM
            and turned_deg - error_deg < _MAX_LOOSE_ERROR_DEG
        )

    def rise_by_parallax(self, shape: PieceModel, found: PoseEstimate) -> tuple[float, float]:
        """A piece's height above the table and its standard deviation, from a stereo pair if the camera can move."""
        offset_mm = self._station.field_mm[0] / 2 - shape.radius_mm - 2 * REACH_MM
        if self._station.calibration.mount == "fixed" or offset_mm <= 0:
            return found.rise_mm, found.rise_scatter_mm
        distance_mm = self._station.calibration.lens.height_mm - self.height_mm()
        offset_mm = min(offset_mm, 0.6 * REACH_MM * distance_mm / self.height_mm())
        views = [self.look(found.pose.position + side * offset_mm) for side in (-1, 1)]
        left, right = (refine_pose(view, shape, found.pose, self.height_mm()) for view in views)
        baseline = complex(*views[1].axis) - complex(*views[0].axis)
        if not (left.seen and right.seen and abs(baseline) > 1):
            return found.rise_mm, math.inf
        disparity = (left.pose.position - right.pose.position) / baseline
        error_mm = math.hypot(left.sd_mm, right.sd_mm, _REPEATABILITY_MM)
        return distance_mm * disparity.real, distance_mm * error_mm / abs(baseline)

    def _look_without_moving(self, piece: int, pose: Pose) -> View | None:
        here = self._station.positioner.position
        usable = self._station.calibration.mount == "head" and self._occlusions < _MAX_OCCLUSIONS
        return (
            self._evened(self._station.look_from(here))
            if usable and self._visible_fraction(here, piece, pose) == 1
            else None
        )

    def _evened(self, view: View) -> View:
        self.lighting = self.lighting or Lighting.of(view.image, view.calibration.lens.px_per_mm)
        return replace(view, image=self.lighting.evened(view.image))

    def _shows(self, view: View, piece: int) -> bool:
        return self._visible_fraction(view.arm, piece, self._inventory.poses[piece]) >= _MIN_VISIBLE

    def _visible_fraction(self, arm: complex, piece: int, pose: Pose) -> float:
        """The share of the piece's outline that the camera sees with the arm there."""
        shape, calibration = self._inventory.shapes[piece], self._station.calibration
        pixels = calibration.to_pixels(pose(shape.ring + REACH_MM * shape.normals)[::4], arm, self.height_mm())
        width, height = calibration.lens.resolution_px
        return float(np.mean((pixels.real > 0) & (pixels.real < width) & (pixels.imag > 0) & (pixels.imag < height)))


def bounds(areas: Sequence[Area]) -> Area:
    xs, ys = [x for area in areas for x in area.x_mm], [y for area in areas for y in area.y_mm]
    return Area(x_mm=(min(xs), max(xs)), y_mm=(min(ys), max(ys)))
