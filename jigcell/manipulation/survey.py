"""Scans of the table: the survey that builds the inventory, and the final inspection."""

from collections.abc import Callable, Sequence

import shapely

from jigcell.calibration import View
from jigcell.config.table import Area
from jigcell.events import PieceLocated, PieceUnlocated, Warned
from jigcell.geometry import Pose
from jigcell.manipulation.association import MAX_SINGLE_AREA, MIN_AREA, BlobAssociator
from jigcell.manipulation.faults import Fault
from jigcell.manipulation.mat_advice import mat_advice
from jigcell.manipulation.pick_and_place import ManipulationContext
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.sizing import measure_pieces_and_light
from jigcell.manipulation.stacking import Stacker
from jigcell.perception.blobs import Blob, BlobCollector
from jigcell.perception.localizer import ScanProgress, bounds
from jigcell.perception.mosaic import Mosaic
from jigcell.perception.search_lines import REACH_MM

# These values are assumed, and tested only in the simulator.
_TILE_MARGIN_MM = 6.0
"""A blob belongs to a tile if its centre is no further outside than this."""
_OVERLAP = 0.75
"""Pictures overlap by this share of the largest piece. The few pieces that are then cut off get a picture each."""
_MAX_SURVEYS = 3
"""How often the table is surveyed."""
_BAND_SIZES = 2
"""A section is inspected in bands of so many piece sizes."""


def survey_table(ctx: ManipulationContext, recovery: FaultRecovery, stacker: Stacker, progress: ScanProgress) -> None:
    measure_pieces_and_light(ctx)
    stacker.require_room_for_box()
    for _ in range(_MAX_SURVEYS):
        blobs = _photograph_table(ctx, stacker, progress)
        if not ctx.inventory.shapes:
            _check_mat(ctx, blobs)
        if BlobAssociator(ctx, recovery, stacker, blobs).run():
            break
    recovery.find_unlocated()


def _check_mat(ctx: ManipulationContext, blobs: Sequence[Blob]) -> None:
    assert ctx.localizer.lighting
    areas = [(blob, blob.area_mm2 / ctx.localizer.kind.size_mm**2) for blob in blobs if not blob.cut_off]
    pieces = [blob for blob, area in areas if MIN_AREA < area < MAX_SINGLE_AREA]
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
        here = [piece for piece in pieces if tile.outside_mm(ctx.inventory.poses[piece].position) <= 0]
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


def _photograph_table(ctx: ManipulationContext, stacker: Stacker, progress: ScanProgress) -> list[Blob]:
    """Photograph the whole table, mark the known pieces that have moved as unlocated, and return every blob."""
    inventory, localizer, table = ctx.inventory, ctx.localizer, ctx.station.rig.table
    known, collector = (
        sorted(piece for piece in inventory.poses if not inventory.may_be_stacked(piece)),
        BlobCollector(localizer.kind),
    )

    def segment(view: View, tile: Area) -> None:
        collector.add(localizer.blobs_in(view, tile, _TILE_MARGIN_MM))
        stacker.note_tops_in(view, tile)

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
    stacker.check_doubtful_tops()
    localizer.look_round_doubtful(collector)
    return collector.blobs()
