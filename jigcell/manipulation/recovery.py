"""Fault recovery: finds missing pieces, lays them clear on the table, and tells a failed vacuum from a failed pick."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise

import numpy as np

from jigcell.calibration import View
from jigcell.drivers import NoContact
from jigcell.events import FaultNoticed, PieceLocated, PieceLost, PieceMoving, PieceStacked, PieceUnlocated
from jigcell.geometry import Pose
from jigcell.manipulation.faults import Blocked, Fault, ForeignObjectFound, HandledFault, PlacementFault, VacuumFailed
from jigcell.manipulation.foreign_objects import SEARCH_MM
from jigcell.manipulation.pick_and_place import CLEARANCE_MM, ManipulationContext
from jigcell.perception.pose_refinement import PoseEstimate
from jigcell.perception.stacks import SQUARELY_MM

_VACUUM_TRIES = 3
"""So many test carries must fail in a row. If one carry in 20 fails by chance, one test in 8,000 stops for nothing."""
# The values below are assumed, and tested only in the simulator.
_MAX_ROUNDS, _PATH_ROUNDS = 6, 2
"""Rounds of searching for a missing piece. The first few follow its path, and the rest cover the whole table."""
_GRASP_ERROR_MM = 2.0
"""Extra room for setting down a piece whose pose on the cup is a guess."""
_NEIGHBOUR_MM = 5.0
"""The pieces within this distance of a placement are checked after it."""
_SLIP_MM, _SLIP_DEG = 3.0, 7.0
"""A piece that is further than this from where it was sent has been dropped."""


class FaultRecovery:
    def __init__(self, ctx: ManipulationContext) -> None:
        self._ctx = ctx
        self.after_homing: Callable[[], None] = lambda: None
        self._extracted: list[tuple[int, Pose]] = []
        """The places from which a piece has been pulled, and whose neighbours are still to be checked."""
        self._failed_lifts: list[int] = []
        """The piece of each extraction that has failed since the vacuum last carried anything."""
        self._hard_to_lift: set[int] = set()
        """Pieces that failed a vacuum test which another piece then passed. They are not used for it again."""

    def home(self) -> None:
        """Home the arm. A piece that may be stuck to the nozzle is wiped off first, or it would land on a fiducial."""
        station = self._ctx.station
        for piece, hints in list(self._ctx.inventory.unlocated.items())[:1]:
            if not station.arm.homed:
                station.positioner.home()
            with suppress(NoContact):  # If z has lost steps, only the homing can correct it.
                self._wipe_nozzle(piece, self._bare_spot(piece, hints[0].position))
        station.home()
        self.after_homing()

    def recover_from(self, fault: PlacementFault, piece: int, near: Pose) -> None:
        """Restore the table after a fault in moving that piece to or from that pose, and report the cause."""
        ctx = self._ctx
        ctx.nozzle.rise()
        carried = next(iter(ctx.inventory.unlocated), piece)
        source = ctx.inventory.unlocated.get(carried, [near])[0]
        ctx.guard.check_place(piece, near)
        explained = isinstance(fault, HandledFault) or not self.verify_neighbours(piece, near)
        if isinstance(fault, Blocked) and not explained:
            raise ForeignObjectFound(near.position, by_touch=True)  # No piece has moved, so the obstacle is no piece.
        self._check_grip(carried, source)
        cause = self.find_unlocated().get(carried)
        if cause != Fault.STUCK and not isinstance(fault, HandledFault):
            self.check_vacuum(carried, source.position)
            self.find_unlocated()
        if not explained:
            self.report(cause or Fault.SLIP, f"piece {carried}: {fault}", "found it and laid it clear")

    def find_unlocated(self) -> dict[int, Fault]:
        """Find every unlocated piece, or give it up as lost. Returns what had happened to each one that was found."""
        unlocated, causes = self._ctx.inventory.unlocated, dict[int, Fault]()
        for round_ in range(_MAX_ROUNDS):
            for piece in list(unlocated):
                if piece in unlocated and round_ == _PATH_ROUNDS and self._ctx.inventory.in_loads:
                    self._skim_stacks(piece)
                if piece in unlocated and (cause := self._find(piece, whole_table=round_ >= _PATH_ROUNDS)):
                    causes.setdefault(piece, cause)
                if piece in self._failed_lifts and piece in unlocated:
                    self.check_vacuum(piece, unlocated[piece][-1].position)
            while self._extracted:
                self.verify_neighbours(*self._extracted.pop())
        for piece in list(unlocated):
            self._ctx.record(PieceLost(piece=piece))
        self._failed_lifts.clear()
        return causes

    def verify_neighbours(self, piece: int, pose: Pose, view: View | None = None) -> bool:
        """Whether the pieces round that pose are in place. Any that have really moved are marked as unlocated."""
        ctx = self._ctx
        others = ctx.inventory.beside(piece, pose, _NEIGHBOUR_MM)
        displaced = ctx.localizer.displaced(others, view)
        if not displaced:
            return True
        ctx.guard.check_place(piece, pose)
        if 2 * len(displaced) >= len(others):  # The arm may have lost steps.
            self.home()
            if not (displaced := ctx.localizer.displaced(others)):
                self.report(Fault.LOST_STEPS, "the pieces in view seemed to have moved", "homed again")
                if piece in ctx.inventory.poses:  # Its pose was measured with the arm's position wrong.
                    ctx.record(PieceUnlocated(piece=piece, to=()))
        self.mark_missing(displaced)
        return False

    def mark_missing(self, displaced: Sequence[int]) -> None:
        for piece in displaced:
            self.report(Fault.NEIGHBOUR_MOVED, f"piece {piece} had moved", "took it out, to be placed again")
            self._ctx.record(PieceUnlocated(piece=piece, to=()))

    def report(self, fault: Fault, noticed: str, remedy: str) -> None:
        self._ctx.record(FaultNoticed(fault=fault.value, noticed=noticed, remedy=remedy))

    def check_vacuum(self, suspect: int, near: complex) -> None:
        """After a failed carry of the suspect, carry loose pieces a short way. Raises `VacuumFailed` if none arrives.

        The suspect goes first. Other pieces follow, so that one warped piece does not stop the cell.
        """
        if suspect in self._ctx.inventory.unlocated:  # It may be stuck to the nozzle.
            self._unload(suspect, self._bare_spot(suspect, near))
        failed: list[int] = []
        while len(failed) < _VACUUM_TRIES and (pieces := self._vacuum_test_pieces(suspect, near)):
            piece = min(pieces, key=failed.count)
            if self._test_carry(piece):
                self._hard_to_lift |= set(failed) - {piece}
                self._failed_lifts.clear()
                return
            failed.append(piece)
        # With no loose piece to test, the failed extractions decide.
        if len(failed) == _VACUUM_TRIES or len(self._failed_lifts) > _VACUUM_TRIES:
            raise VacuumFailed

    def _vacuum_test_pieces(self, suspect: int, near: complex) -> list[int]:
        inventory = self._ctx.inventory
        poses, loose = inventory.poses, inventory.loose - self._hard_to_lift
        in_order = sorted(loose, key=lambda piece: (piece != suspect, abs(poses[piece].position - near), piece))
        pickable = filter(self._ctx.pick_and_place.can_pick, in_order)
        return list(islice((p for p in pickable if not inventory.beside(p, poses[p], CLEARANCE_MM / 2)), _VACUUM_TRIES))

    def _test_carry(self, piece: int) -> bool:
        try:
            self._ctx.pick_and_place.return_to_supply(piece)
        except PlacementFault:
            return self._find(piece, whole_table=False) in (Fault.SLIP, Fault.STUCK)  # In both, the vacuum held.
        return True

    def _find(self, piece: int, whole_table: bool) -> Fault | None:
        """Search once for a piece and lay it clear. Returns what had happened to it, or None if it was not found."""
        ctx = self._ctx
        hints = _distinct(ctx.inventory.unlocated[piece])
        for hint in reversed(hints):
            view = ctx.localizer.look(hint.position)
            if found := ctx.localizer.locate(view, piece, hint, SEARCH_MM):
                self._lay_clear(piece, found)
                off_mm, off_deg = found.pose.distance_to(hint)
                untouched = hint is hints[0] and off_mm < ctx.station.rig.cell.capture_mm
                near = hint is hints[-1] and off_mm < _SLIP_MM and off_deg < _SLIP_DEG
                return Fault.MISSED_PICK if untouched else Fault.SLIP if near else Fault.DROP
            if self._hidden_at(view, piece, hint):
                self._extract(piece, hint, 0)
                return Fault.SLIP
        self._unload(piece, self._bare_spot(piece, hints[0].position))
        if piece not in ctx.inventory.unlocated:
            return Fault.STUCK
        for view, centre, within_mm in self._search_table() if whole_table else self._search_path(hints):
            if found := ctx.localizer.locate(view, piece, Pose(centre), within_mm):
                self._lay_clear(piece, found)
                return Fault.DROP
        return None

    def _hidden_at(self, view: View, piece: int, pose: Pose) -> bool:
        """Whether something unknown lies at that pose. It may be the piece, with seams that are too tight to see."""
        inventory = self._ctx.inventory
        shape = inventory.shapes[piece]
        middle = shape.footprint(pose).centroid
        known = any(inventory.footprint(other).contains(middle) for other in inventory.near(pose.position, 0))
        return not known and self._ctx.localizer.covered_fraction(view, pose.position, 0.25 * shape.radius_mm) > 0.6

    def _lay_clear(self, piece: int, found: PoseEstimate) -> None:
        """Record the pose of a piece that lies alone. Carry off one that touches others, or may be a look-alike."""
        if not self._ctx.nozzle.reaches(found.pose.position):
            return
        alone = found.exposed_fraction > 0.95 and not self._ctx.inventory.beside(piece, found.pose, CLEARANCE_MM / 2)
        recognised = found.rms_mm < self._ctx.inventory.shapes[piece].same_shape_mm
        if alone and recognised:
            self._ctx.record(PieceLocated(piece=piece, pose=found.pose))
        elif recognised and (top := self._stack_under(piece, found.pose)) is not None:
            self._ctx.record(PieceStacked(piece=piece, pose=found.pose, on=top))
        else:
            self._extract(piece, found.pose, int(found.rise_mm > self._ctx.localizer.height_mm() / 2))

    def _stack_under(self, piece: int, pose: Pose) -> int | None:
        """The top of the stack on which a missing piece lies squarely, where it was taken from or was going to."""
        inventory = self._ctx.inventory
        top = inventory.top_at(pose.position) if inventory.in_loads else None
        expected = any(abs(hint.position - pose.position) < SQUARELY_MM for hint in inventory.unlocated[piece])
        if top is None or len(inventory.unlocated) > 1 or not expected:  # Another missing piece could lie in between.
            return None
        squarely = abs(inventory.poses[top].position - pose.position) < SQUARELY_MM and not inventory.stacks.above(top)
        clear = set(inventory.beside(piece, pose, CLEARANCE_MM / 2)) <= set(inventory.stacks.of(top))
        return top if squarely and clear else None

    def _skim_stacks(self, piece: int) -> None:
        """Carry off whatever tops the stacks that a missing piece was at, since it may be hard to recognise there."""
        inventory = self._ctx.inventory
        for hint in _distinct(inventory.unlocated[piece]):
            if piece not in inventory.unlocated or (top := inventory.top_at(hint.position)) is None:
                continue
            top = inventory.stacks.of(top)[-1]
            was = inventory.poses[top]
            self._ctx.record(PieceUnlocated(piece=top, to=()))
            self._extract(piece, Pose(was.position, hint.turn), inventory.height_at(was.position) + 1)

    def _extract(self, piece: int, pose: Pose, level: int) -> None:
        """Carry whatever lies at that pose to the bare table, and identify it there."""
        ctx = self._ctx
        self._check_grip(piece, pose)
        goal = Pose(self._bare_spot(piece, pose.position), pose.turn)
        ctx.record(PieceUnlocated(piece=piece, to=(pose,)))
        self._extracted.append((piece, pose))
        missing = len(ctx.inventory.unlocated)
        with suppress(PlacementFault):
            self._unload(piece, goal(ctx.pick_and_place.pick(piece, pose, goal, level).grip))
        carried = len(ctx.inventory.unlocated) < missing
        self._failed_lifts = [] if carried else [*self._failed_lifts, piece]

    def _check_grip(self, piece: int, pose: Pose) -> None:
        grip = self._ctx.pick_and_place.grip_of(piece) or 0j
        self._ctx.guard.check_grip(self._ctx.localizer.look(pose.position), pose(grip))

    def _bare_spot(self, piece: int, near: complex) -> complex:
        radius_mm = self._ctx.inventory.shapes[piece].radius_mm + _GRASP_ERROR_MM
        return self._ctx.pick_and_place.free_spot(near, radius_mm, look=True)

    def _wipe_nozzle(self, piece: int, point: complex) -> None:
        self._ctx.record(PieceMoving(piece=piece, to=(Pose(point),)))
        self._ctx.nozzle.press(point, self._ctx.nozzle.nearest_turn_deg(point), 1)
        self._ctx.nozzle.release()

    def _unload(self, piece: int, point: complex) -> None:
        """Set down whatever is on the nozzle, and see which of the missing pieces it is."""
        ctx = self._ctx
        self._wipe_nozzle(piece, point)
        view = ctx.localizer.look(point)
        if ctx.localizer.covered_fraction(view, point, SEARCH_MM) == 0:
            return
        missing = [*ctx.inventory.unlocated, *sorted(ctx.inventory.lost)]
        seen = {other: ctx.localizer.locate(view, other, Pose(point), SEARCH_MM) for other in missing}
        fits = [(found.rms_mm, other, found) for other, found in seen.items() if found and found.exposed_fraction > 0.8]
        if fits and min(fits)[0] < ctx.inventory.shapes[piece].same_shape_mm:
            _, other, found = min(fits)
            ctx.record(PieceLocated(piece=other, pose=found.pose))

    def _search_path(self, hints: Sequence[Pose]) -> Iterator[tuple[View, complex, float]]:
        """Pictures along the path that the piece was carried, each with the centre and the radius to search."""
        station = self._ctx.station
        step_mm = min(max(min(station.field_mm) - self._ctx.localizer.kind.largest_mm - 2 * SEARCH_MM, SEARCH_MM), 60)
        view = None
        for start, end in pairwise(hints):
            count = math.ceil(abs(end.position - start.position) / step_mm)
            for point in np.linspace(start.position, end.position, count + 1).tolist():
                if view is None or station.calibration.mount == "head":
                    view = self._ctx.localizer.look(point)
                yield view, point, step_mm / 2 + SEARCH_MM

    def _search_table(self) -> Iterator[tuple[View, complex, float]]:
        """As `_search_path`, for the whole table in squares of up to 120 mm."""
        table, localizer = self._ctx.station.rig.table, self._ctx.localizer
        for view, tile in localizer.scan(localizer.scan_tiles([*table.supply, table.assembly])):
            xs, ys = (np.linspace(a, b, 2 * math.ceil((b - a) / 120) + 1) for a, b in (tile.x_mm, tile.y_mm))
            for point in (xs[1::2] + 1j * ys[1::2, None]).ravel().tolist():
                yield view, point, float(max(xs[1] - xs[0], ys[1] - ys[0])) + SEARCH_MM


def _distinct(hints: Sequence[Pose]) -> list[Pose]:
    """Keep one of each run of poses that are close together: the first of the first run, and the last of the others."""
    kept = [hints[0]]
    for hint in hints[1:]:
        if abs(hint.position - kept[-1].position) > SEARCH_MM / 2:
            kept.append(hint)
        elif len(kept) > 1:
            kept[-1] = hint
    return kept
