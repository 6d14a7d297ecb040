"""Finds the pieces that have gone astray, and brings them back to the bare table."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from jigcell.calibration import View
from jigcell.drivers import NoContact
from jigcell.events import FaultNoticed, PieceLocated, PieceLost, PieceMoving, PieceUnlocated
from jigcell.geometry import Pose
from jigcell.manipulation.context import ManipulationContext
from jigcell.manipulation.faults import Blocked, Fault, ForeignObjectFound, HandledFault, PlacementFault, VacuumFailed
from jigcell.manipulation.pick_and_place import CLEARANCE_MM
from jigcell.manipulation.vacuum import TRIES, VacuumCheck
from jigcell.perception.pose_refinement import PoseEstimate

_ROUNDS = 6
_WHOLE_TABLE_FROM = 2
"""The round from which the search leaves the piece's own path."""
_NEAR_MM = 15.0
_BLIND_MM = 2.0
"""Extra room for a piece whose pose on the cup is a guess."""
_SAME_SHAPE_MM = 0.09
"""A piece's own outline fits it better than this RMS, and a look-alike's does not."""
_NEIGHBOUR_MM = 5.0
_SLIP_MM, _SLIP_DEG = 3.0, 7.0
"""A piece that is further from where it was sent has fallen."""


class FaultRecovery:
    def __init__(self, context: ManipulationContext) -> None:
        self._station, self._inventory, self._record = context.station, context.inventory, context.record
        self._localizer, self._nozzle, self._pick_and_place = context.localizer, context.nozzle, context.pick_and_place
        self._guard = context.guard
        self._vacuum = VacuumCheck(context, lambda piece: self._recover(piece, whole_table=False))
        self.after_homing: Callable[[], None] = lambda: None
        self._touched: list[tuple[int, Pose]] = []
        self._failed_lifts: list[int] = []
        """A piece for each attempt to take one out that has failed since the vacuum last carried anything."""

    def home(self) -> None:
        """A piece that may be stuck to the nozzle is wiped off first, or it would be left on a fiducial."""
        for piece, hints in list(self._inventory.unlocated.items())[:1]:
            if not self._station.arm.homed:
                self._station.positioner.home()
            with suppress(NoContact):  # If z has lost steps, only the homing can mend it.
                self._wipe(piece, self._spot(piece, hints[0].position))
        self._station.home()
        self.after_homing()

    def tidy(self) -> dict[int, Fault]:
        """Leave no piece astray: each is found or given up as lost. Returns what had happened to those found."""
        inventory, causes = self._inventory, dict[int, Fault]()
        for round_ in range(_ROUNDS):
            for piece in list(inventory.unlocated):
                if piece in inventory.unlocated and (cause := self._recover(piece, round_ >= _WHOLE_TABLE_FROM)):
                    causes.setdefault(piece, cause)
                if piece in self._failed_lifts and piece in inventory.unlocated:
                    self.check_vacuum(piece, inventory.unlocated[piece][-1].position)
            while self._touched:
                self.verify_neighbours(*self._touched.pop())
        for piece in list(inventory.unlocated):
            self._record(PieceLost(piece=piece))
        self._failed_lifts.clear()
        return causes

    def mend(self, piece: int, near: Pose, fault: PlacementFault) -> None:
        """Set the table right after a mishap in a move of that piece to or from that pose."""
        self._nozzle.rise()
        carried = next(iter(self._inventory.unlocated), piece)
        source = self._inventory.unlocated.get(carried, [near])[0]
        self._guard.check_place(piece, near)
        explained = isinstance(fault, HandledFault) or not self.verify_neighbours(piece, near)
        if isinstance(fault, Blocked) and not explained:
            raise ForeignObjectFound(near.position, by_touch=True)  # No piece has moved, so this is not one.
        self._check_grip(carried, source)
        cause = self.tidy().get(carried)
        if cause != Fault.STUCK and not isinstance(fault, HandledFault):
            self.check_vacuum(carried, source.position)
            self.tidy()
        if not explained:
            self.note(cause or Fault.SLIP, f"piece {carried}: {fault}", "found it and laid it clear")

    def check_vacuum(self, suspect: int, near: complex) -> None:
        """After a failed carry of that piece, raise `VacuumFailed` if the vacuum is to blame."""
        if suspect in self._inventory.unlocated:  # It may be stuck to the nozzle.
            self._unload(suspect, self._spot(suspect, near))
        if self._vacuum.run(suspect, near):
            self._failed_lifts.clear()
        elif len(self._failed_lifts) > TRIES:  # There is no loose piece to test with, so these failures decide.
            raise VacuumFailed

    def verify_neighbours(self, piece: int, pose: Pose, view: View | None = None) -> bool:
        """Whether the pieces round that pose are in place. Any that is not goes astray, unless the arm moved."""
        others = self._inventory.beside(piece, pose, _NEIGHBOUR_MM)
        displaced = self._localizer.displaced(others, view)
        if not displaced:
            return True
        self._guard.check_place(piece, pose)
        if 2 * len(displaced) >= len(others):
            self.home()
            if not (displaced := self._localizer.displaced(others)):
                self.note(Fault.LOST_STEPS, "the pieces in view seemed to have moved", "homed again")
                if piece in self._inventory.poses:  # It was seen from where the arm thought that it was.
                    self._record(PieceUnlocated(piece=piece, to=()))
        self.mark_missing(displaced)
        return False

    def mark_missing(self, displaced: Sequence[int]) -> None:
        for piece in displaced:
            self.note(Fault.NEIGHBOUR_MOVED, f"piece {piece} had moved", "took it out, to be placed again")
            self._record(PieceUnlocated(piece=piece, to=()))

    def note(self, fault: Fault, noticed: str, remedy: str) -> None:
        self._record(FaultNoticed(fault=fault.value, noticed=noticed, remedy=remedy))

    def _recover(self, piece: int, whole_table: bool) -> Fault | None:
        """One try at finding a piece and making it lie clear."""
        hints = _distinct(self._inventory.unlocated[piece])
        for hint in reversed(hints):
            view = self._localizer.look(hint.position)
            if found := self._localizer.locate(view, piece, hint, _NEAR_MM):
                self._collect(piece, found)
                off_mm, off_deg = found.pose.distance_to(hint)
                untouched = hint is hints[0] and off_mm < self._station.rig.cell.capture_mm
                near = hint is hints[-1] and off_mm < _SLIP_MM and off_deg < _SLIP_DEG
                return Fault.MISSED_PICK if untouched else Fault.SLIP if near else Fault.DROP
            if self._hidden_at(view, piece, hint):
                self._take_out(piece, hint, 0)
                return Fault.SLIP
        self._unload(piece, self._spot(piece, hints[0].position))
        if piece not in self._inventory.unlocated:
            return Fault.STUCK
        for view, centre, within_mm in self._sweep() if whole_table else self._paths(hints):
            if found := self._localizer.locate(view, piece, Pose(centre), within_mm):
                self._collect(piece, found)
                return Fault.DROP
        return None

    def _hidden_at(self, view: View, piece: int, pose: Pose) -> bool:
        """Whether something unknown lies there, as a piece does whose seams are too tight to see."""
        shape = self._inventory.shapes[piece]
        middle = shape.footprint(pose).centroid
        known = any(
            self._inventory.footprint(other).contains(middle) for other in self._inventory.near(pose.position, 0)
        )
        return not known and self._localizer.covered(view, pose.position, 0.25 * shape.radius_mm) > 0.6

    def _collect(self, piece: int, found: PoseEstimate) -> None:
        alone = found.free > 0.95 and not self._inventory.beside(piece, found.pose, CLEARANCE_MM / 2)
        if alone and found.rms_mm < _SAME_SHAPE_MM and self._nozzle.reaches(found.pose.position):
            self._record(PieceLocated(piece=piece, pose=found.pose))
        elif self._nozzle.reaches(found.pose.position):
            self._take_out(piece, found.pose, int(found.rise_mm > self._localizer.height_mm() / 2))

    def _check_grip(self, piece: int, pose: Pose) -> None:
        self._guard.check_grip(self._localizer.look(pose.position), pose(self._pick_and_place.grip_of(piece) or 0j))

    def _take_out(self, piece: int, pose: Pose, level: int) -> None:
        self._check_grip(piece, pose)
        goal = Pose(self._spot(piece, pose.position), pose.turn)
        self._record(PieceUnlocated(piece=piece, to=(pose,)))
        self._touched.append((piece, pose))
        missing = len(self._inventory.unlocated)
        with suppress(PlacementFault):
            hold = self._pick_and_place.pick(piece, pose, goal, level)
            self._unload(piece, goal(hold.grip))
        carried = len(self._inventory.unlocated) < missing
        self._failed_lifts = [] if carried else [*self._failed_lifts, piece]

    def _spot(self, piece: int, near: complex) -> complex:
        return self._pick_and_place.free_spot(near, self._inventory.shapes[piece].radius_mm + _BLIND_MM, look=True)

    def _wipe(self, piece: int, point: complex) -> None:
        self._record(PieceMoving(piece=piece, to=(Pose(point),)))
        self._nozzle.press(point, self._nozzle.any_turn(point), 1, 1)
        self._nozzle.let_go()

    def _unload(self, piece: int, point: complex) -> None:
        """Let go of whatever the nozzle has, and see which piece that is."""
        self._wipe(piece, point)
        view = self._localizer.look(point)
        if self._localizer.covered(view, point, _NEAR_MM) == 0:
            return
        sightings = {
            other: self._localizer.locate(view, other, Pose(point), _NEAR_MM) for other in self._inventory.unlocated
        }
        fits = [(found.rms_mm, other, found) for other, found in sightings.items() if found and found.free > 0.8]
        if fits and min(fits)[0] < _SAME_SHAPE_MM:
            _, other, found = min(fits)
            self._record(PieceLocated(piece=other, pose=found.pose))

    def _paths(self, hints: Sequence[Pose]) -> Iterator[tuple[View, complex, float]]:
        """Views along the way that the piece was carried, each with the middle and the radius of what to search."""
        step_mm = max(min(self._station.field_mm) - self._station.rig.pieces.largest_mm - 2 * _NEAR_MM, _NEAR_MM)
        step_mm, view = min(step_mm, 60), None
        for start, end in pairwise(hints):
            count = math.ceil(abs(end.position - start.position) / step_mm)
            for point in np.linspace(start.position, end.position, count + 1).tolist():
                if view is None or self._station.calibration.mount == "head":
                    view = self._localizer.look(point)
                yield view, point, step_mm / 2 + _NEAR_MM

    def _sweep(self) -> Iterator[tuple[View, complex, float]]:
        table = self._station.rig.table
        for view, part in self._localizer.sweep(self._localizer.parts([*table.supply, table.assembly])):
            xs, ys = (
                np.linspace(*span, 2 * math.ceil((span[1] - span[0]) / 120) + 1) for span in (part.x_mm, part.y_mm)
            )
            for point in (xs[1::2] + 1j * ys[1::2, None]).ravel().tolist():
                yield view, point, float(max(xs[1] - xs[0], ys[1] - ys[0])) + _NEAR_MM


def _distinct(hints: Sequence[Pose]) -> list[Pose]:
    """One of each run of poses that are close together: the first of the first run, and the last of the others."""
    kept = [hints[0]]
    for hint in hints[1:]:
        if abs(hint.position - kept[-1].position) > _NEAR_MM / 2:
            kept.append(hint)
        elif len(kept) > 1:
            kept[-1] = hint
    return kept
