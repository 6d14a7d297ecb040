"""Takes stock: photographs the whole table, and squares what lies there with what the cell believed."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import shapely

from jigcell.config.table import Area
from jigcell.events import PieceLocated, PieceUnlocated
from jigcell.geometry import Pose
from jigcell.geometry.curves import as_points
from jigcell.manipulation.context import ManipulationContext
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.singulation import Singulator
from jigcell.perception.blobs import Blob, blobs_in
from jigcell.perception.localizer import Progress, bounds, outside_mm
from jigcell.perception.mosaic import Mosaic
from jigcell.vision.multiview import most_central

_BORDER_MM = 6.0
"""A piece counts as in an area, or in a view's part of one, while its centre is no further out than this."""
_OVERLAP = 0.75
"""Few pieces are nearly the largest and lie across a seam between views. A look of their own costs less."""
_SLIVER_MM2 = 30.0
_SURVEYS = 3


class Surveyor:
    def __init__(self, context: ManipulationContext, recovery: FaultRecovery) -> None:
        self._rig, self._inventory, self._record, self._keep = (
            context.station.rig,
            context.inventory,
            context.record,
            context.keep,
        )
        self._context, self._localizer, self._recovery = context, context.localizer, recovery
        self._areas = [*self._rig.table.supply, self._rig.table.assembly]

    def take_inventory(self, progress: Progress) -> None:
        """Afterwards every piece lies clear or in a puzzle, or is lost."""
        for _ in range(_SURVEYS):
            if Singulator(self._context, self._recovery).sort_out(self._survey(progress)):
                break
        self._recovery.tidy()

    def _survey(self, progress: Progress) -> list[Blob]:
        mosaic, blobs = Mosaic(bounds(self._areas)), list[tuple[int, Blob]]()
        known, displaced = sorted(self._inventory.poses), list[int]()
        suspicious: list[complex] = []
        parts = self._localizer.parts(
            self._areas, None if self._inventory.placed else self._rig.table.assembly, _OVERLAP
        )
        for number, (view, part) in enumerate(self._localizer.sweep(parts, progress, known, displaced)):
            found = blobs_in(view, self._localizer.height_mm(), self._rig.pieces.largest_mm, partial(_counts_in, part))
            blobs += [(number, blob) for blob in found]
            mosaic.add(view, part, self._localizer.height_mm())
            suspicious += self._context.guard.suspicious_points(view)
        if not self._inventory.shapes:
            self._keep("before.png", mosaic.image)
        for piece in sorted(self._inventory.lost) if suspicious else ():
            # What lies among the built pieces may be a lost one, which an object or a failed vacuum kept there.
            hints = [*self._inventory.last_sought[piece], *map(Pose, suspicious[:1])]
            self._record(PieceUnlocated(piece=piece, to=tuple(hints)))
        self._context.guard.confirm(suspicious, displaced)  # Before any piece that an object hides is taken for moved.
        # If most pieces seem to have moved, it is the table's frame that has, as it does with a new calibration.
        reframed = 2 * len(displaced) > len(known)
        for piece in displaced:
            pose = self._inventory.poses[piece]
            if reframed and (again := self._localizer.sight(self._localizer.look(pose.position), piece, pose)).seen:
                self._record(PieceLocated(piece=piece, pose=again.pose))
            else:
                self._record(PieceUnlocated(piece=piece, to=()))
        return _one_of_each(blobs)


def _counts_in(part: Area, centre: complex) -> bool:
    return outside_mm(part, centre) < _BORDER_MM


def _one_of_each(blobs: Sequence[tuple[int, Blob]]) -> list[Blob]:
    """Each thing's most central view, and a whole one before any that is cut off."""
    views = np.array([number for number, _ in blobs], np.intp)
    centres = as_points(np.array([blob.centre for _, blob in blobs], np.complex128))
    off_axis_mm = np.array([blob.off_axis_mm + 1e3 * blob.cut_off for _, blob in blobs])
    kept = [blobs[index][1] for index in most_central(centres, off_axis_mm, views, same_within=3.0)]
    whole = [blob for blob in kept if not blob.cut_off]
    for blob in (blob for blob in kept if blob.cut_off):
        # Pieces that barely touch can be one blob in one view and two in another.
        near = [other.footprint for other in whole if abs(other.centre - blob.centre) < 200]
        if blob.footprint.difference(shapely.union_all(near)).area > _SLIVER_MM2:
            whole.append(blob)
    return whole
