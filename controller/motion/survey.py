"""Takes stock: photographs the whole table, and squares what lies there with what the cell believed."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import shapely

from calibration import View
from config.table import Area
from controller.motion.bench import Bench
from controller.motion.blobs import Blob, blobs_in
from controller.motion.eyes import Progress, bounds, outside_mm
from controller.motion.faults import Fault
from controller.motion.mosaic import Mosaic
from controller.motion.pose import Pose
from controller.motion.tidy import Tidier
from controller.vision.curves import as_points, centroid
from controller.vision.touching import split_touching
from controller.vision.views import most_central

_BORDER_MM = 6.0
"""A piece counts as in an area, or in a view's part of one, while its centre is no further out than this."""
_SAME_SHAPE_MM = 0.2
_SINGLE = (0.4, 1.55)
"""The areas of one piece, as shares of the typical one's."""
_LARGEST_CLUMP = 4.6
_PULLS = 10
"""How often the nozzle tries to pull a piece out of one clump."""


class Surveyor:
    def __init__(self, bench: Bench, tidier: Tidier) -> None:
        self._rig, self._stock, self._record, self._keep = bench.station.rig, bench.stock, bench.record, bench.keep
        self._eyes, self._nozzle, self._carrier, self._tidier = bench.eyes, bench.nozzle, bench.carrier, tidier
        self._areas = [*self._rig.table.supply, self._rig.table.assembly]
        self._typical_mm2 = 0.0

    def take_stock(self, progress: Progress) -> None:
        """Afterwards every piece lies clear or in a puzzle, or is lost."""
        mosaic, blobs = Mosaic(bounds(self._areas)), list[tuple[int, Blob]]()
        known, displaced = sorted(self._stock.poses), list[int]()
        parts = self._eyes.parts(self._areas, bare=None if self._stock.placed else self._rig.table.assembly)
        for number, (view, part) in enumerate(self._eyes.sweep(parts, progress, known, displaced)):
            blobs += [(number, blob) for blob in self._blobs(view, partial(_counts_in, part))]
            mosaic.add(view, part, self._eyes.height_mm())
        if not self._stock.shapes:
            self._keep("before.png", mosaic.image)
        # If most pieces seem to have moved, it is the table's frame that has, as it does with a new calibration.
        reframed = 2 * len(displaced) > len(known)
        for piece in displaced:
            pose = self._stock.poses[piece]
            if reframed and (found := self._eyes.sight(self._eyes.look(pose.position), piece, pose)).seen:
                self._record("lies", piece=piece, pose=found.pose.written())
            else:
                self._record("astray", piece=piece, to=[])
        self._sort_out(_one_of_each(blobs))
        self._tidier.tidy()

    def _blobs(self, view: View, wanted: Callable[[complex], bool]) -> list[Blob]:
        return blobs_in(view, self._eyes.height_mm(), self._rig.pieces.largest_mm, wanted)

    def _sort_out(self, blobs: Sequence[Blob]) -> None:
        areas = [blob.area_mm2 for blob in blobs if blob.shape] + [
            s.footprint(Pose(0j)).area for s in self._stock.shapes
        ]
        self._typical_mm2 = float(np.median(areas)) if areas else 0.0
        others = self._adopt([blob for blob in blobs if self._unknown(blob)])
        self._note_obstacles(others)
        while others:
            clump, *others = others
            rest = [blob.footprint for blob in self._pull_apart(clump)]
            done = [obstacle for obstacle in self._stock.obstacles if not obstacle.intersects(clump.footprint)]
            self._record("obstacles", outlines_mm=[_written(obstacle) for obstacle in done + rest])

    def _note_obstacles(self, blobs: Sequence[Blob]) -> None:
        if blobs or self._stock.obstacles:
            self._record("obstacles", outlines_mm=[_written(blob.footprint) for blob in blobs])

    def _unknown(self, blob: Blob) -> bool:
        """False for a fiducial, and for a blob that a known piece is part of."""
        if any(blob.footprint.dwithin(shapely.Point(spot), 3) for spot in self._rig.table.fiducials_mm):
            return False
        reach_mm = float(np.ptp(blob.outline_mm, axis=0).max())
        near = self._stock.near(blob.centre, reach_mm)
        return not any(blob.footprint.intersects(self._stock.footprint(piece)) for piece in near)

    def _adopt(self, blobs: Sequence[Blob]) -> list[Blob]:
        """Enter single pieces in the stock, as new or as found again. Returns the other blobs."""
        stock, others = self._stock, []
        for blob in blobs:
            if not blob.shape or not _SINGLE[0] < blob.area_mm2 / self._typical_mm2 < _SINGLE[1]:
                others.append(blob)
                continue
            ring = blob.centre + blob.shape.ring
            fits = [(*stock.shapes[piece].likeness(ring), piece) for piece in (*stock.astray, *sorted(stock.lost))]
            rms_mm, pose, piece = min(fits, key=lambda fit: fit[0], default=(np.inf, Pose(0j), -1))
            if rms_mm < _SAME_SHAPE_MM:
                self._record("lies", piece=piece, pose=pose.written())
                continue
            if blob.portrait is not None:
                self._keep(f"pieces/{len(stock.shapes)}.jpg", blob.portrait)
            self._record("found", piece=len(stock.shapes), pose=Pose(blob.centre).written(), **blob.shape.written())
        return others

    def _pull_apart(self, clump: Blob) -> list[Blob]:
        """Carry pieces off a clump one by one. Returns what is left of it that is no piece."""
        left = self._look_again(clump) if clump.cut_off else [clump]
        for attempt in range(_PULLS):
            grips = [grip for blob in left for grip in self._grips(blob)]
            if not grips:
                break
            grip = grips[attempt % len(grips)]
            spot = self._carrier.free_spot(grip, 0.55 * self._rig.pieces.largest_mm, look=True)
            self._tidier.note(Fault.TOUCHING, f"a clump at x {grip.real:.0f}, y {grip.imag:.0f}", "moved one away")
            start_deg, end_deg = self._nozzle.turns(grip, spot, 0)
            self._nozzle.press(grip, start_deg, 1, 2)
            self._nozzle.grip()
            self._nozzle.press(spot, end_deg, 1, 1)
            self._nozzle.let_go()
            before = len(self._stock.poses)
            self._adopt(self._unknown_near(spot, shapely.Point(spot.real, spot.imag).buffer(5)))
            pulled = len(self._stock.poses) > before
            left = self._look_again(clump)
            if not pulled:
                # The piece may have stuck to the nozzle, or fallen on the way.
                self._nozzle.press(spot, end_deg, 1, 1)
                self._nozzle.let_go()
                path = shapely.LineString(as_points(np.array([grip, spot]))).buffer(10)
                for point in np.linspace(grip, spot, 2 + int(abs(spot - grip) / 40)).tolist():
                    self._adopt(self._unknown_near(point, path))
        return left

    def _look_again(self, clump: Blob) -> list[Blob]:
        return self._adopt(self._unknown_near(clump.centre, clump.footprint))

    def _unknown_near(self, point: complex, region: shapely.Polygon) -> list[Blob]:
        reach_mm = 1.5 * self._rig.pieces.largest_mm
        blobs = self._blobs(self._eyes.look(point), lambda centre: abs(centre - point) < reach_mm)
        return [blob for blob in blobs if blob.footprint.intersects(region) and self._unknown(blob)]

    def _grips(self, blob: Blob) -> list[complex]:
        """Where a clump's pieces may be picked. The nozzle is kept off anything that is not the size of a few."""
        if not self._typical_mm2 or not _SINGLE[1] <= blob.area_mm2 / self._typical_mm2 < _LARGEST_CLUMP:
            return []
        size_mm = self._typical_mm2**0.5
        if parts := split_touching(blob.outline_mm, [], size_mm):
            return [complex(*centroid(part)) for part in parts]
        if blob.footprint.length < 5.5 * blob.area_mm2**0.5:  # Too smooth to have tabs.
            return []
        cores = shapely.get_parts(blob.footprint.buffer(-0.25 * size_mm))
        return [complex(*core.representative_point().coords[0]) for core in cores if not core.is_empty]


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
        if not any(
            blob.footprint.intersects(other.footprint) for other in whole if abs(other.centre - blob.centre) < 200
        ):
            whole.append(blob)
    return whole


def _written(obstacle: shapely.Polygon) -> list[list[float]]:
    return [[round(x, 1), round(y, 1)] for x, y in obstacle.simplify(0.5).exterior.coords]
