"""Data association after a survey: which blobs are known pieces, new pieces, clumps to pull apart, or obstacles."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from jigcell.config.table import Area
from jigcell.drivers import Stopped
from jigcell.events import ObstaclesSeen, PieceLocated, PieceUnlocated
from jigcell.geometry import Pose
from jigcell.geometry.curves import Points, as_curve, centroid
from jigcell.manipulation.faults import Fault, ForeignObjectFound
from jigcell.manipulation.pick_and_place import ABOVE_ANY_PIECE, ManipulationContext
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.stacking import Stacker
from jigcell.perception.blobs import Blob, BlobCollector, solidity
from jigcell.perception.mosaic import portrait_half_px
from jigcell.vision.left_out import MAX_PIECE_SOLIDITY
from jigcell.vision.piece import corner_cost, split_into_sides
from jigcell.vision.touching import split_touching

# These values are assumed, and tested only in the simulator.
_MAX_PULLS = 8
"""How often the nozzle tries to pull a piece out of one clump."""
_SAME_SHAPE_MM = 0.17
"""A blob is a known piece if their outlines fit better than this RMS."""
MIN_AREA, MAX_SINGLE_AREA, _CLUMP_AREAS = 0.25, 1.4, (1.1, 4.6)
"""In typical pieces' areas: the smallest piece, the largest blob that is surely one piece, and the range of clumps."""
_CORNER_COST_MARGIN = 1.0
"""A larger blob is one piece only if its corners cost this much less than those of its worst part."""
_MIN_CLUMP_PERIMETER = 5.2
"""A heap of pieces has at least this perimeter over the root of its area. A square has 4."""
_STACK_BLUR_MM = 3.0
"""How far beyond its pieces' outlines a stack may seem to reach."""
_CONVEX = 0.98
"""If the typical piece is notched, a blob with a greater solidity than this is a box or a coin, and not a piece."""


class BlobAssociator:
    """Associates a survey's blobs with known pieces, adds new pieces, pulls clumps apart and records obstacles."""

    def __init__(
        self, ctx: ManipulationContext, recovery: FaultRecovery, stacker: Stacker, blobs: Sequence[Blob]
    ) -> None:
        self._ctx, self._recovery, self._stacker, self._blobs = ctx, recovery, stacker, blobs
        areas = [blob.area_mm2 for blob in blobs if blob.shape] + [shape.area_mm2 for shape in ctx.inventory.shapes]
        self._typical_mm2 = float(np.median(areas)) if areas else 0.0
        outlines = [blob.footprint for blob in blobs if blob.shape]
        outlines += [shape.footprint(Pose(0j)) for shape in ctx.inventory.shapes]
        self._notched = bool(outlines) and float(np.median([solidity(each) for each in outlines])) < MAX_PIECE_SOLIDITY
        self._dropped_a_piece = False

    def run(self) -> bool:
        """Returns False if another survey is needed, as when a piece was dropped before it was in the inventory."""
        waiting, obstacles = self._associate([blob for blob in self._blobs if self._is_unknown(blob)]), list[Blob]()
        self._record_obstacles(waiting)
        while waiting:
            obstacles += self._pull_apart(waiting.pop())
            self._record_obstacles(waiting + obstacles)
        obstacles = [blob for blob in obstacles if blob.area_mm2 > MIN_AREA * self._typical_mm2]
        if obstacles and self._ctx.inventory.unlocated:  # The obstacles may be those pieces, so find them first.
            self._recovery.find_unlocated()
            return False
        if found := next(filter(self._in_assembly_area, obstacles), None):
            raise Stopped(
                f"Something that is not a piece lies in the assembly area, at x {found.centre.real:.0f}, "
                f"y {found.centre.imag:.0f} mm. Take it away."
            )
        return not self._dropped_a_piece

    def _in_assembly_area(self, blob: Blob) -> bool:
        return self._ctx.station.rig.table.assembly.outside_mm(blob.centre) < 0

    def _record_obstacles(self, blobs: Sequence[Blob]) -> None:
        if blobs or self._ctx.inventory.obstacles:
            rings = (shapely.get_coordinates(blob.footprint.simplify(0.5)) for blob in blobs)
            self._ctx.record(ObstaclesSeen(outlines_mm=[np.round(ring, 1).tolist() for ring in rings]))

    def _is_unknown(self, blob: Blob) -> bool:
        """False for a fiducial or for known pieces. Known loose pieces within a larger blob are marked as unlocated."""
        inventory = self._ctx.inventory
        if any(blob.footprint.dwithin(shapely.Point(spot), 3) for spot in self._ctx.station.rig.table.fiducials_mm):
            return False
        near = inventory.near(blob.centre, float(np.ptp(blob.outline_mm, axis=0).max()))
        # When the puzzle fills a picture, the bare table beside it is segmented as a blob that borders the puzzle.
        placed = (inventory.footprint(piece) for piece in near if piece in inventory.placed)
        if any(blob.footprint.dwithin(footprint, 0 if blob.shape else 1.0) for footprint in placed):
            return False
        known = [piece for piece in near if blob.footprint.intersects(inventory.footprint(piece))]
        if any(map(inventory.may_be_stacked, known)):
            return self._beyond_known(blob).area > MIN_AREA * self._typical_mm2
        excess_mm2 = blob.area_mm2 - sum(inventory.footprint(piece).area for piece in known)
        if known and excess_mm2 < MIN_AREA * self._typical_mm2:
            return False
        for piece in known:
            self._ctx.record(PieceUnlocated(piece=piece, to=()))
        return True

    def _beyond_known(self, blob: Blob) -> BaseGeometry:
        """The part of a blob that no known piece explains. A stack looks larger than it is, and shows its walls."""
        inventory = self._ctx.inventory
        near = inventory.near(blob.centre, float(np.ptp(blob.outline_mm, axis=0).max()))
        return blob.footprint.difference(
            shapely.union_all([inventory.footprint(p) for p in near]).buffer(_STACK_BLUR_MM)
        )

    def _touches_stack(self, blob: Blob) -> bool:
        inventory = self._ctx.inventory
        near = inventory.near(blob.centre, float(np.ptp(blob.outline_mm, axis=0).max()))
        return any(blob.footprint.intersects(inventory.footprint(p)) for p in near if inventory.may_be_stacked(p))

    def _associate(self, blobs: Sequence[Blob]) -> list[Blob]:
        """Record each single piece, as a missing one found again or else as a new one. Returns the other blobs."""
        inventory, others = self._ctx.inventory, []
        for blob in blobs:
            if not blob.shape or not self._is_single(blob) or self._touches_stack(blob):
                others.append(blob)
                continue
            ring, missing = blob.centre + blob.shape.ring, [*inventory.unlocated, *sorted(inventory.lost)]
            fits = [(*inventory.shapes[piece].register(ring), piece) for piece in missing]
            rms_mm, pose, piece = min(fits, key=lambda fit: fit[0], default=(np.inf, Pose(0j), -1))
            if rms_mm < _SAME_SHAPE_MM:
                self._ctx.record(PieceLocated(piece=piece, pose=pose))
                continue
            self._ctx.save_image(f"pieces/{len(inventory.shapes)}.jpg", blob.portrait(portrait_half_px(blob.shape)))
            self._ctx.record(blob.shape.to_event(len(inventory.shapes), Pose(blob.centre)))
        return others

    def _is_single(self, blob: Blob) -> bool:
        """Whether a blob is one piece. A large piece has better corners than the parts that it would split into."""
        if self._notched and solidity(blob.footprint) > _CONVEX:
            return False
        self._typical_mm2 = self._typical_mm2 or blob.area_mm2  # The survey may have seen no whole piece.
        share = blob.area_mm2 / self._typical_mm2
        if share < MAX_SINGLE_AREA:
            return share > MIN_AREA
        whole = corner_cost(split_into_sides(blob.outline_mm))
        worst_part = max((corner_cost(split_into_sides(part)) for part in self._split(blob)), default=np.inf)
        return worst_part > whole + _CORNER_COST_MARGIN

    def _split(self, blob: Blob) -> list[Points]:
        return split_touching(blob.outline_mm, [], self._typical_mm2**0.5)

    def _pull_apart(self, clump: Blob) -> list[Blob]:
        """Carry pieces off a clump one by one. Returns what remains of it that is not a single piece."""
        remaining, elsewhere = self._unknown_blobs(clump.centre, clump.footprint), list[Blob]()
        carried = False
        for attempt in range(_MAX_PULLS):
            # A clump can be seen beside its own parts, which have just become known pieces.
            remaining = list(filter(self._is_unknown, self._associate(remaining)))
            grips = [grip for blob in remaining for grip in self._grips(blob) if self._ctx.nozzle.reaches(grip)]
            if not grips:
                break
            before_mm2 = sum(blob.area_mm2 for blob in remaining)
            arrived = self._pull(grips[attempt % len(grips)])
            carried |= bool(arrived)
            elsewhere += self._associate(arrived)
            remaining = self._unknown_blobs(clump.centre, clump.footprint)
            if not arrived and before_mm2 - sum(blob.area_mm2 for blob in remaining) > MIN_AREA * self._typical_mm2:
                self._dropped_a_piece = True
            if not carried and attempt == _MAX_PULLS // 2:  # Every likely grip has failed.
                self._recovery.check_vacuum(-1, clump.centre)
        return self._associate(remaining) + elsewhere

    def _pull(self, grip: complex) -> list[Blob]:
        """Carry whatever is at that point to a free spot, and return what arrives."""
        ctx = self._ctx
        self._stacker.make_room()
        spot = ctx.pick_and_place.free_spot(grip, 0.55 * ctx.localizer.kind.largest_mm, look=True)
        self._recovery.report(Fault.TOUCHING, f"a clump at x {grip.real:.0f}, y {grip.imag:.0f} mm", "moved one away")
        start_deg, end_deg = ctx.nozzle.plan_turn(grip, spot, 0)
        if (ctx.pick_and_place.press_at(grip, start_deg, 2) or 0) > ABOVE_ANY_PIECE + ctx.inventory.tallest_stack(
            grip, 0
        ):
            ctx.nozzle.rise()
            raise ForeignObjectFound(grip, by_touch=True)
        ctx.nozzle.grip()
        for _ in range(2):  # The second press wipes off a piece that has stuck.
            ctx.nozzle.press(spot, end_deg, 1)
            ctx.nozzle.release()
            if arrived := self._unknown_blobs(spot, shapely.Point(spot.real, spot.imag).buffer(5)):
                break
        return arrived

    def _unknown_blobs(self, point: complex, region: shapely.Polygon) -> list[Blob]:
        """Take a picture at that point, and return the unknown blobs that reach into the region."""
        localizer, (left, bottom, right, top) = self._ctx.localizer, region.bounds
        blobs = localizer.blobs_in(
            localizer.look(point), Area(x_mm=(left, right), y_mm=(bottom, top)), localizer.kind.largest_mm
        )
        collector = BlobCollector(localizer.kind)
        collector.add([blob for blob in blobs if blob.footprint.intersects(region)])
        localizer.look_round_doubtful(collector)
        return [blob for blob in collector.blobs() if blob.footprint.intersects(region) and self._is_unknown(blob)]

    def _grips(self, blob: Blob) -> list[complex]:
        """Where to try picking a clump. There are none unless it looks like a few pieces, in case it is an object."""
        if self._touches_stack(blob):
            # A missing piece is better searched for. Without a switch, the height of an unknown one cannot be felt.
            if self._ctx.inventory.unlocated or self._ctx.station.rig.arm.sensing == "camera":
                return []
            stray = max(shapely.get_parts(self._beyond_known(blob)), key=lambda part: part.area)
            like_pieces = MIN_AREA < stray.area / self._typical_mm2 < _CLUMP_AREAS[1]
            return [complex(*shapely.maximum_inscribed_circle(stray, 0.5).coords[0])] if like_pieces else []
        if not self._typical_mm2 or not _CLUMP_AREAS[0] < blob.area_mm2 / self._typical_mm2 < _CLUMP_AREAS[1]:
            return []
        if parts := self._split(blob):
            return [complex(*centroid(part)) for part in parts]
        if self._in_assembly_area(blob) and not (self._ctx.inventory.unlocated or self._ctx.inventory.in_loads):
            return []  # Only a dropped piece can have made a heap here.
        core = blob.footprint.buffer(-0.3 * self._typical_mm2**0.5)
        if blob.footprint.length < _MIN_CLUMP_PERIMETER * blob.area_mm2**0.5 or core.is_empty:
            return []
        # Of overlapping pieces only the upper one lifts, and it lies towards one end. So use farthest-point sampling.
        points = as_curve(shapely.get_coordinates(core))
        grips = [complex(points[np.abs(points - blob.centre).argmax()])]
        while len(grips) < _MAX_PULLS // 2:
            grips.append(complex(points[np.abs(points[:, None] - grips).min(axis=1).argmax()]))
        return grips
