"""Takes stock: photographs the whole table, and squares what lies there with what the cell believed."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import shapely

from config.table import Area
from controller.motion.bench import Bench
from controller.motion.blobs import Blob, blobs_in
from controller.motion.eyes import Progress, bounds, outside_mm
from controller.motion.mosaic import Mosaic
from controller.motion.pose import Pose
from controller.motion.sorting import Sorter
from controller.motion.tidy import Tidier
from controller.vision.curves import as_points
from controller.vision.views import most_central

_BORDER_MM = 6.0
"""A piece counts as in an area, or in a view's part of one, while its centre is no further out than this."""
_OVERLAP = 0.75
"""Few pieces are nearly the largest and lie across a seam between views. A look of their own costs less."""
_SLIVER_MM2 = 30.0
_SURVEYS = 3


class Surveyor:
    def __init__(self, bench: Bench, tidier: Tidier) -> None:
        self._rig, self._stock, self._record, self._keep = bench.station.rig, bench.stock, bench.record, bench.keep
        self._bench, self._eyes, self._tidier = bench, bench.eyes, tidier
        self._areas = [*self._rig.table.supply, self._rig.table.assembly]

    def take_stock(self, progress: Progress) -> None:
        """Afterwards every piece lies clear or in a puzzle, or is lost."""
        for _ in range(_SURVEYS):
            if Sorter(self._bench, self._tidier).sort_out(self._survey(progress)):
                break
        self._tidier.tidy()

    def _survey(self, progress: Progress) -> list[Blob]:
        mosaic, blobs = Mosaic(bounds(self._areas)), list[tuple[int, Blob]]()
        known, displaced = sorted(self._stock.poses), list[int]()
        suspicious: list[complex] = []
        parts = self._eyes.parts(self._areas, None if self._stock.placed else self._rig.table.assembly, _OVERLAP)
        for number, (view, part) in enumerate(self._eyes.sweep(parts, progress, known, displaced)):
            found = blobs_in(view, self._eyes.height_mm(), self._rig.pieces.largest_mm, partial(_counts_in, part))
            blobs += [(number, blob) for blob in found]
            mosaic.add(view, part, self._eyes.height_mm())
            suspicious += self._bench.guard.suspicious_points(view)
        if not self._stock.shapes:
            self._keep("before.png", mosaic.image)
        for piece in sorted(self._stock.lost) if suspicious else ():
            # What lies among the built pieces may be a lost one, which an object or a failed vacuum kept there.
            hints = [*self._stock.last_sought[piece], *map(Pose, suspicious[:1])]
            self._record("astray", piece=piece, to=[hint.written() for hint in hints])
        self._bench.guard.confirm(suspicious, displaced)  # Before any piece that an object hides is taken for moved.
        # If most pieces seem to have moved, it is the table's frame that has, as it does with a new calibration.
        reframed = 2 * len(displaced) > len(known)
        for piece in displaced:
            pose = self._stock.poses[piece]
            if reframed and (again := self._eyes.sight(self._eyes.look(pose.position), piece, pose)).seen:
                self._record("lies", piece=piece, pose=again.pose.written())
            else:
                self._record("astray", piece=piece, to=[])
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
