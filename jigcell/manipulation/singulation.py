"""Sorts what a survey saw into known pieces, new ones, clumps to pull apart, and things that are no pieces."""

from collections.abc import Sequence

import numpy as np
import shapely

from jigcell.drivers import Stopped
from jigcell.events import ObstaclesSeen, PieceLocated, PieceUnlocated
from jigcell.geometry import Pose
from jigcell.geometry.curves import Points, as_curve, centroid
from jigcell.manipulation.context import ManipulationContext
from jigcell.manipulation.faults import Fault, ForeignObjectFound
from jigcell.manipulation.nozzle import ABOVE_ANY_PIECE
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.perception.blobs import Blob, blobs_in
from jigcell.perception.localizer import outside_mm
from jigcell.vision.corners import corner_cost, split_into_sides
from jigcell.vision.touching import split_touching

_SAME_SHAPE_MM = 0.2
_BORDERS_MM = 1.0
_SMALLEST, _SURELY_ONE, _CLUMP = 0.25, 1.4, (1.1, 4.6)
"""Areas, as shares of the typical piece's."""
_CLEARLY = 1.0
"""A difference in the cost of corners."""
_JAGGED = 5.2
"""A perimeter over the root of the area that a thing needs to be taken for pieces. A square has 4."""
_CONVEX, _NOTCHED = 0.98, 0.95
"""Shares of its convex hull that an outline fills. A box or a coin fills all of it, and a piece with tabs or blanks
about 0.7 to 0.9. Among pieces that are typically under the second figure, a thing over the first is not one."""
_PULLS = 8
"""How often the nozzle tries to pull a piece out of one clump."""


class Singulator:
    def __init__(self, context: ManipulationContext, recovery: FaultRecovery) -> None:
        self._rig, self._inventory, self._record, self._keep = (
            context.station.rig,
            context.inventory,
            context.record,
            context.keep,
        )
        self._localizer, self._nozzle, self._pick_and_place, self._recovery = (
            context.localizer,
            context.nozzle,
            context.pick_and_place,
            recovery,
        )
        self._typical_mm2 = 0.0
        self._accounted = True
        self._notched = False

    def sort_out(self, blobs: Sequence[Blob]) -> bool:
        """False if it takes another survey, as when a piece that the stock does not have yet has fallen somewhere."""
        areas = [blob.area_mm2 for blob in blobs if blob.shape]
        areas += [shape.footprint(Pose(0j)).area for shape in self._inventory.shapes]
        self._typical_mm2 = float(np.median(areas)) if areas else 0.0
        outlines = [blob.footprint for blob in blobs if blob.shape]
        outlines += [shape.footprint(Pose(0j)) for shape in self._inventory.shapes]
        self._notched = bool(outlines) and float(np.median([_solidity(outline) for outline in outlines])) < _NOTCHED
        waiting, obstacles = self._adopt([blob for blob in blobs if self._unknown(blob)]), list[Blob]()
        self._note_obstacles(waiting)
        while waiting:
            obstacles += self._pull_apart(waiting.pop())
            self._note_obstacles(waiting + obstacles)
        obstacles = [blob for blob in obstacles if blob.area_mm2 > _SMALLEST * self._typical_mm2]
        if obstacles and self._inventory.unlocated:  # They may be those pieces. Whatever is left afterwards is not.
            self._recovery.tidy()
            return False
        for blob in obstacles:
            if outside_mm(self._rig.table.assembly, blob.centre) < 0:
                raise Stopped(
                    f"Something that is not a piece lies in the assembly area, at x {blob.centre.real:.0f}, "
                    f"y {blob.centre.imag:.0f} mm. Take it away."
                )
        return self._accounted

    def _note_obstacles(self, blobs: Sequence[Blob]) -> None:
        if blobs or self._inventory.obstacles:
            rings = (shapely.get_coordinates(blob.footprint.simplify(0.5)) for blob in blobs)
            self._record(ObstaclesSeen(outlines_mm=[np.round(ring, 1).tolist() for ring in rings]))

    def _unknown(self, blob: Blob) -> bool:
        """False for a fiducial, and for what known pieces account for. Loose ones with more on them go astray."""
        inventory = self._inventory
        if any(blob.footprint.dwithin(shapely.Point(spot), 3) for spot in self._rig.table.fiducials_mm):
            return False
        near = inventory.near(blob.centre, float(np.ptp(blob.outline_mm, axis=0).max()))
        # In a view that the puzzle fills, it is the bare table beside it that stands out.
        placed = (inventory.footprint(piece) for piece in near if piece in inventory.placed)
        if any(blob.footprint.dwithin(footprint, 0 if blob.shape else _BORDERS_MM) for footprint in placed):
            return False
        known = [piece for piece in near if blob.footprint.intersects(inventory.footprint(piece))]
        excess_mm2 = blob.area_mm2 - sum(inventory.footprint(piece).area for piece in known)
        if known and excess_mm2 < _SMALLEST * self._typical_mm2:
            return False
        for piece in known:
            self._record(PieceUnlocated(piece=piece, to=()))
        return True

    def _adopt(self, blobs: Sequence[Blob]) -> list[Blob]:
        """Enter single pieces in the stock, as new or as found again. Returns the other blobs."""
        inventory, others = self._inventory, []
        for blob in blobs:
            if not blob.shape or not self._single(blob):
                others.append(blob)
                continue
            ring = blob.centre + blob.shape.ring
            fits = [
                (*inventory.shapes[piece].register(ring), piece)
                for piece in (*inventory.unlocated, *sorted(inventory.lost))
            ]
            rms_mm, pose, piece = min(fits, key=lambda fit: fit[0], default=(np.inf, Pose(0j), -1))
            if rms_mm < _SAME_SHAPE_MM:
                self._record(PieceLocated(piece=piece, pose=pose))
                continue
            if blob.portrait is not None:
                self._keep(f"pieces/{len(inventory.shapes)}.jpg", blob.portrait)
            self._record(blob.shape.to_event(len(inventory.shapes), Pose(blob.centre)))
        return others

    def _single(self, blob: Blob) -> bool:
        """A large piece is told from two small ones by having better corners than its parts would."""
        if self._notched and _solidity(blob.footprint) > _CONVEX:
            return False
        self._typical_mm2 = self._typical_mm2 or blob.area_mm2  # The survey may have seen none whole.
        share = blob.area_mm2 / self._typical_mm2
        if share < _SURELY_ONE:
            return share > _SMALLEST
        whole = corner_cost(split_into_sides(blob.outline_mm))
        return (
            max((corner_cost(split_into_sides(part)) for part in self._parts(blob)), default=np.inf) > whole + _CLEARLY
        )

    def _parts(self, blob: Blob) -> list[Points]:
        return split_touching(blob.outline_mm, [], self._typical_mm2**0.5)

    def _pull_apart(self, clump: Blob) -> list[Blob]:
        """Carry pieces off a clump one by one. Returns what is left of it that is no piece."""
        left, elsewhere = self._seen_near(clump.centre, clump.footprint), list[Blob]()
        carried = False
        for attempt in range(_PULLS):
            left = self._adopt(left)
            grips = [grip for blob in left for grip in self._grips(blob) if self._nozzle.reaches(grip)]
            if not grips:
                break
            before_mm2 = sum(blob.area_mm2 for blob in left)
            arrived = self._pull(grips[attempt % len(grips)])
            carried |= bool(arrived)
            elsewhere += self._adopt(arrived)
            left = self._seen_near(clump.centre, clump.footprint)
            if not arrived and before_mm2 - sum(blob.area_mm2 for blob in left) > _SMALLEST * self._typical_mm2:
                self._accounted = False
            if not carried and attempt == _PULLS // 2:  # Every likely grip has failed.
                self._recovery.check_vacuum(-1, clump.centre)
        return self._adopt(left) + elsewhere

    def _pull(self, grip: complex) -> list[Blob]:
        """Carry whatever is at that point to a free spot, and see what arrives."""
        spot = self._pick_and_place.free_spot(grip, 0.55 * self._rig.pieces.largest_mm, look=True)
        self._recovery.note(Fault.TOUCHING, f"a clump at x {grip.real:.0f}, y {grip.imag:.0f} mm", "moved one away")
        start_deg, end_deg = self._nozzle.turns(grip, spot, 0)
        if (self._nozzle.press(grip, start_deg, 1, 2) or 0) > ABOVE_ANY_PIECE:
            self._nozzle.rise()
            raise ForeignObjectFound(grip, by_touch=True)
        self._nozzle.grip()
        for _ in range(2):  # The second press wipes off a piece that has stuck.
            self._nozzle.press(spot, end_deg, 1, 1)
            self._nozzle.let_go()
            if arrived := self._seen_near(spot, shapely.Point(spot.real, spot.imag).buffer(5)):
                break
        return arrived

    def _seen_near(self, point: complex, region: shapely.Polygon) -> list[Blob]:
        """Look there, for whatever unknown thing reaches into the region."""
        largest_mm, view = self._rig.pieces.largest_mm, self._localizer.look(point)
        blobs = blobs_in(
            view, self._localizer.height_mm(), largest_mm, lambda centre: abs(centre - point) < 1.5 * largest_mm
        )
        return [blob for blob in blobs if blob.footprint.intersects(region) and self._unknown(blob)]

    def _grips(self, blob: Blob) -> list[complex]:
        """Where a clump's pieces may be picked. The nozzle is kept off anything that does not look like a few."""
        if not self._typical_mm2 or not _CLUMP[0] < blob.area_mm2 / self._typical_mm2 < _CLUMP[1]:
            return []
        if parts := self._parts(blob):
            return [complex(*centroid(part)) for part in parts]
        if outside_mm(self._rig.table.assembly, blob.centre) < 0 and not self._inventory.unlocated:
            return []  # Only a dropped piece can have made a heap here.
        core = blob.footprint.buffer(-0.3 * self._typical_mm2**0.5)
        if blob.footprint.length < _JAGGED * blob.area_mm2**0.5 or core.is_empty:
            return []
        # Pieces that overlap do not split, and only the upper one will come. Its middle is towards one end.
        points = as_curve(shapely.get_coordinates(core))
        grips = [complex(points[np.abs(points - blob.centre).argmax()])]
        while len(grips) < _PULLS // 2:
            grips.append(complex(points[np.abs(points[:, None] - grips).min(axis=1).argmax()]))
        return grips


def _solidity(outline: shapely.Polygon) -> float:
    return float(outline.area / outline.convex_hull.area)
