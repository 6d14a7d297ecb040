"""Scans of the table: the survey that builds the inventory and separates touching pieces, and the final inspection."""

from collections.abc import Callable, Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from jigcell.calibration import View
from jigcell.config.table import Area
from jigcell.drivers import Stopped
from jigcell.events import ObstaclesSeen, PieceLocated, PieceUnlocated, Warned
from jigcell.geometry import Pose
from jigcell.geometry.curves import Points, as_curve, centroid
from jigcell.manipulation.faults import Fault, ForeignObjectFound
from jigcell.manipulation.mat_advice import mat_advice
from jigcell.manipulation.pick_and_place import ABOVE_ANY_PIECE, ManipulationContext
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.sizing import measure_pieces_and_light
from jigcell.manipulation.stacking import Stacker
from jigcell.perception.blobs import Blob, BlobCollector, solidity
from jigcell.perception.localizer import ScanProgress, bounds, outside_mm
from jigcell.perception.mosaic import Mosaic, portrait_half_px
from jigcell.perception.search_lines import REACH_MM
from jigcell.vision.left_out import MAX_PIECE_SOLIDITY
from jigcell.vision.piece import corner_cost, split_into_sides
from jigcell.vision.touching import split_touching

# These values are assumed, and tested only in the simulator.
_TILE_MARGIN_MM = 6.0
"""A blob belongs to a tile if its centre is no further outside than this."""
_OVERLAP = 0.75
"""Pictures overlap by this share of the largest piece. The few pieces that are then cut off get a picture each."""
_MAX_SURVEYS, _MAX_PULLS = 3, 8
"""How often the table is surveyed, and how often the nozzle tries to pull a piece out of one clump."""
_SAME_SHAPE_MM = 0.17
"""A blob is a known piece if their outlines fit better than this RMS."""
_MIN_AREA, _MAX_SINGLE_AREA, _CLUMP_AREAS = 0.25, 1.4, (1.1, 4.6)
"""In typical pieces' areas: the smallest piece, the largest blob that is surely one piece, and the range of clumps."""
_CORNER_COST_MARGIN = 1.0
"""A larger blob is one piece only if its corners cost this much less than those of its worst part."""
_MIN_CLUMP_PERIMETER = 5.2
"""A heap of pieces has at least this perimeter over the root of its area. A square has 4."""
_BAND_SIZES = 2
"""A section is inspected in bands of so many piece sizes."""
_STACK_BLUR_MM = 3.0
"""How far beyond its pieces' outlines a stack may seem to reach."""
_CONVEX = 0.98
"""If the typical piece is notched, a blob with a greater solidity than this is a box or a coin, and not a piece."""


def survey_table(ctx: ManipulationContext, recovery: FaultRecovery, stacker: Stacker, progress: ScanProgress) -> None:
    measure_pieces_and_light(ctx)
    stacker.require_room_for_box()
    for _ in range(_MAX_SURVEYS):
        blobs = _photograph_table(ctx, progress)
        if not ctx.inventory.shapes:
            _check_mat(ctx, blobs)
        if _BlobAssociator(ctx, recovery, stacker, blobs).run():
            break
    recovery.find_unlocated()


def _check_mat(ctx: ManipulationContext, blobs: Sequence[Blob]) -> None:
    assert ctx.localizer.lighting
    areas = [(blob, blob.area_mm2 / ctx.localizer.kind.size_mm**2) for blob in blobs if not blob.cut_off]
    pieces = [blob for blob, area in areas if _MIN_AREA < area < _MAX_SINGLE_AREA]
    if advice := mat_advice(pieces, ctx.localizer.lighting.mat):
        ctx.record(Warned(text=advice))


def inspect_puzzles(ctx: ManipulationContext, recovery: FaultRecovery, progress: ScanProgress) -> bool:
    placed, built = sorted(ctx.inventory.placed), ctx.station.rig.table.assembly
    if placed:
        left, bottom, right, top = shapely.total_bounds([ctx.inventory.footprint(piece) for piece in placed])
        built = Area(x_mm=(left, right), y_mm=(bottom, top))
    mosaic, displaced, suspicious = _scan(ctx, ctx.localizer.scan_tiles([built]), placed, progress)
    ctx.save_image("after.png", mosaic.image)
    ctx.guard.confirm(suspicious)
    if displaced:
        recovery.home()  # Steps lost during the scan would make every later piece seem to have moved.
        if not (displaced := _out_of_place(ctx)):
            recovery.report(Fault.LOST_STEPS, "pieces seemed to have moved", "homed again")
    recovery.mark_missing(displaced)
    recovery.find_unlocated()
    return not displaced


def _scan(
    ctx: ManipulationContext,
    tiles: Sequence[Area],
    pieces: Sequence[int],
    progress: ScanProgress,
    on_view: Callable[[View, Area], None] = lambda view, tile: None,
) -> tuple[Mosaic, list[int], list[complex]]:
    """Photograph the tiles. Returns their mosaic, those of the pieces that have moved, and possible foreign objects."""
    mosaic, displaced, suspicious = Mosaic(bounds(tiles)), list[int](), list[complex]()
    for number, (view, tile) in enumerate(ctx.localizer.scan(tiles), 1):
        here = [piece for piece in pieces if outside_mm(tile, ctx.inventory.poses[piece].position) <= 0]
        pieces = sorted(set(pieces).difference(here))
        displaced += ctx.localizer.displaced(here, view)
        on_view(view, tile)
        mosaic.add(view, tile, ctx.localizer.height_mm())
        suspicious += ctx.guard.suspicious_points(view)
        progress(number, len(tiles))
    displaced += ctx.localizer.displaced(pieces)
    if ctx.localizer.tracker.largest_jump_mm > REACH_MM:
        built = ctx.inventory.placed
        displaced = [piece for piece in displaced if piece not in built] + _out_of_place(ctx)
    return mosaic, displaced, suspicious


def _out_of_place(ctx: ManipulationContext) -> list[int]:
    """The built pieces that do not lie with the greater part of their section. A part may have broken off whole."""
    waiting, displaced = set(ctx.inventory.placed), list[int]()
    while waiting:
        section = _in_serpentine_order(ctx, ctx.inventory.section(min(waiting)))
        waiting.difference_update(section)
        apart = ctx.localizer.displaced(section, creep_only=True)
        if 2 * len(apart) > len(section):  # The greater part has moved, or the smaller one was followed by mistake.
            ctx.localizer.displaced(apart)
            apart = ctx.localizer.displaced(section, creep_only=True)
        displaced += apart
    return displaced


def _in_serpentine_order(ctx: ManipulationContext, pieces: set[int]) -> list[int]:
    """A large section bends as it is built. Between neighbouring pictures that is slight, and a break is not."""

    def key(piece: int) -> tuple[int, float]:
        position = ctx.inventory.poses[piece].position
        band = int(position.imag // (_BAND_SIZES * ctx.localizer.kind.size_mm))
        return band, -position.real if band % 2 else position.real

    return sorted(sorted(pieces), key=key)


def _photograph_table(ctx: ManipulationContext, progress: ScanProgress) -> list[Blob]:
    """Photograph the whole table, mark the known pieces that have moved as unlocated, and return every blob."""
    inventory, localizer, table = ctx.inventory, ctx.localizer, ctx.station.rig.table
    known, collector = (
        sorted(piece for piece in inventory.poses if piece not in inventory.stacks),
        BlobCollector(localizer.kind),
    )

    def segment(view: View, tile: Area) -> None:
        collector.add(localizer.blobs_in(view, tile, _TILE_MARGIN_MM))

    empty = None if inventory.placed or inventory.in_loads else table.assembly
    tiles = localizer.scan_tiles([*table.supply, table.assembly], empty, _OVERLAP)
    mosaic, displaced, suspicious = _scan(ctx, tiles, known, progress, segment)
    if not inventory.shapes:
        ctx.save_image("before.png", mosaic.image)
    for piece in sorted(inventory.lost) if suspicious else ():
        # The suspected object may be a lost piece, which a foreign object or a failed vacuum left on the puzzle.
        ctx.record(PieceUnlocated(piece=piece, to=(*inventory.last_sought[piece], Pose(suspicious[0]))))
    ctx.guard.confirm(suspicious, displaced)  # This comes first, because a piece under an object seems to have moved.
    # If most pieces seem to have moved, the table's coordinates have changed, as they do with a new calibration.
    recalibrated = 2 * len(displaced) > len(known)
    for piece in displaced:
        pose = inventory.poses[piece]
        if recalibrated and (found := localizer.refine(localizer.look(pose.position), piece, pose)).seen:
            ctx.record(PieceLocated(piece=piece, pose=found.pose))
        else:
            ctx.record(PieceUnlocated(piece=piece, to=()))
    localizer.look_round_doubtful(collector)
    return collector.blobs()


class _BlobAssociator:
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
        obstacles = [blob for blob in obstacles if blob.area_mm2 > _MIN_AREA * self._typical_mm2]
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
        return outside_mm(self._ctx.station.rig.table.assembly, blob.centre) < 0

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
        if any(piece in inventory.stacks for piece in known):
            return self._beyond_known(blob).area > _MIN_AREA * self._typical_mm2
        excess_mm2 = blob.area_mm2 - sum(inventory.footprint(piece).area for piece in known)
        if known and excess_mm2 < _MIN_AREA * self._typical_mm2:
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
        return any(blob.footprint.intersects(inventory.footprint(p)) for p in near if p in inventory.stacks)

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
        if share < _MAX_SINGLE_AREA:
            return share > _MIN_AREA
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
            if not arrived and before_mm2 - sum(blob.area_mm2 for blob in remaining) > _MIN_AREA * self._typical_mm2:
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
            stray = max(shapely.get_parts(self._beyond_known(blob)), key=lambda part: part.area)
            like_pieces = _MIN_AREA < stray.area / self._typical_mm2 < _CLUMP_AREAS[1]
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
