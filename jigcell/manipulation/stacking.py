"""Stores loose pieces in low stacks in the supply, and digs them out again.

Any piece that lies in the supply can be a stack's base, so most of the first layer is not moved. Digging is the block
relocation problem: a piece that is in the way goes where it covers nothing that is wanted sooner, if there is a place.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice

import shapely

from jigcell.calibration import View
from jigcell.calibration.model import table_point
from jigcell.capacity import Puzzle, estimate, stack_limit
from jigcell.capacity.estimate import RESERVE
from jigcell.config import InputError
from jigcell.config.table import Area
from jigcell.drivers import Stopped
from jigcell.events import PieceLocated, PieceStacked, PieceUnlocated
from jigcell.geometry import Pose
from jigcell.manipulation.faults import Fault, PlacementFault
from jigcell.manipulation.foreign_objects import SEARCH_MM
from jigcell.manipulation.pick_and_place import CLEARANCE_MM, ManipulationContext
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.perception.localizer import ScanProgress
from jigcell.perception.pose_refinement import PoseEstimate
from jigcell.perception.stacks import SQUARELY_MM

# These values are assumed, and tested only in the simulator.
_TURNS_DEG = (0, 30, -30, 60, -60, 90)
"""A piece is turned by each of these until it clears the stacks beside the one that it is laid on."""
_INTRUSION_MM = 3.0
"""A piece that reaches further into the assembly area is cleared away."""
_SPOT_SHARE = 0.55
"""The radius of a reserved spot, as a share of the longest distance across a piece."""
_MIN_COVERAGE = 0.5
"""On a stack, the print beneath hides parts of a piece's outline. This share of its lines must agree."""
_MAX_STACKINGS, _MAX_FAULTS = 2, 8
"""A piece that has gone missing so often is kept off stacks, which may camouflage it. At the second, the cell stops."""
_ROUNDED_COUNT = 0.9
"""A box has at least this share of the pieces that it says."""

Order = Mapping[int, float]
"""A number for each piece that is greater the later it is wanted. A piece without one is wanted last."""


class Stacker:
    def __init__(self, ctx: ManipulationContext, recovery: FaultRecovery) -> None:
        self._ctx, self._recovery, self._inventory = ctx, recovery, ctx.inventory
        self._assembly = shapely.box(*ctx.station.rig.table.assembly.bounds).buffer(-_INTRUSION_MM)
        self._faults = Counter[int]()
        self._doubtful_tops: set[int] = set()

    def require_room_for_box(self) -> None:
        """Raises `InputError` if the box's count of pieces, at the size that was measured, clearly cannot fit."""
        rig, count = self._ctx.station.rig, int(_ROUNDED_COUNT * (self._inventory.expected or 0))
        if not count or not self._inventory.in_loads or self._inventory.shapes:
            return
        side_mm, room_mm = math.sqrt(count) * self._ctx.localizer.kind.size_mm, rig.table.assembly.size_mm
        storable = estimate(rig, Puzzle(count, (side_mm, side_mm), self._ctx.localizer.height_mm())).storable
        if (most := min(storable, int(count * math.prod(room_mm) / side_mm**2))) < count:
            raise InputError(
                f"This table takes about {most} pieces of this size, and the box has {self._inventory.expected}. "
                "jigcell plan says what would fit."
            )

    def clear_assembly(self, progress: ScanProgress) -> None:
        inventory, pick_and_place = self._inventory, self._ctx.pick_and_place
        self.make_room()
        done, at = 0, complex(*self._ctx.station.rig.table.assembly.centre_mm)
        while left := [p for p in self._in_assembly() if pick_and_place.can_pick(p)]:
            self._ctx.station.arm.checkpoint()
            progress(done, done + len(left))
            piece = inventory.stacks.of(min(left, key=lambda p: (abs(inventory.poses[p].position - at), p)))[-1]
            if not self._guarded(piece, partial(self._put_away, piece, None, set())):
                raise Stopped(
                    f"The stacks are full, and {len(left)} pieces still lie in the assembly area. jigcell plan says "
                    "what would fit. Take them away and resume, or raise arm.safe_z_mm for higher stacks."
                )
            done, at = done + 1, inventory.poses[piece].position if piece in inventory.poses else at
            self.make_room()

    def uncover(self, piece: int, order: Order) -> None:
        """Move one piece off it, or else check where it lies. Call this until `Stacks.is_ready`, or it is lost."""
        stacks = self._inventory.stacks
        if not (above := stacks.above(piece)):
            self._check(piece)
        elif not self._guarded(above[-1], lambda: self._put_away(above[-1], order, set(stacks.of(piece)))):
            self._guarded(above[-1], lambda: self._lay_flat(above[-1]))

    def note_tops_in(self, view: View, tile: Area) -> None:
        """Check the stacks in one picture of a survey. A top that was knocked off must not be taken for a new piece."""
        inventory = self._inventory
        for piece in inventory.near(complex(*tile.centre_mm), math.hypot(*tile.size_mm) / 2):
            pose, stacks = inventory.poses[piece], inventory.stacks
            top = stacks.level(piece) and not stacks.above(piece) and tile.outside_mm(pose.position) <= 0
            if top and not _recognised(self._ctx.localizer.refine(view, piece, pose)):
                self._doubtful_tops.add(piece)

    def check_doubtful_tops(self) -> None:
        """Look at each from straight above, and mark it as unlocated if it is not there."""
        while self._doubtful_tops:
            self._doubtful_tops.remove(piece := min(self._doubtful_tops))
            if piece in self._inventory.poses and not self._going_to(piece):
                self._confirm(piece)

    def _going_to(self, top: int) -> set[int]:
        """The missing pieces that may lie on it."""
        at = self._inventory.poses[top].position
        return {
            p
            for p, hints in self._inventory.unlocated.items()
            if any(abs(h.position - at) < SQUARELY_MM for h in hints)
        }

    def move_aside(self, piece: int, keep_clear: int) -> None:
        """Move a loose piece, and whatever lies on it, to bare spots. Raises `PlacementFault`."""
        for each in reversed([piece, *self._inventory.stacks.above(piece)]):
            if each != keep_clear:
                self._lay_flat(each)

    def make_room(self) -> None:
        """Stack pieces that lie alone until the supply has its reserve of bare spots, if they come in loads."""
        inventory, near = self._inventory, complex(*self._ctx.station.rig.table.assembly.centre_mm)
        while inventory.in_loads and len(self._bare_spots(RESERVE)) < RESERVE:
            alone = inventory.loose.difference(self._in_assembly())
            alone = {p for p in alone if p not in inventory.stacks and self._faults[p] < _MAX_STACKINGS}
            alone = set(filter(self._ctx.pick_and_place.can_pick, alone))
            if not alone:
                return
            # Neighbours are taken, since one piece may leave too small a gap.
            piece = min(alone, key=lambda p: (abs(inventory.poses[p].position - near), p))
            near = inventory.poses[piece].position
            if not self._guarded(piece, partial(self._stack, piece, None, {piece}, away_mm=4 * self._spot_mm)):
                return

    def room(self) -> int:
        """About how many more pieces the supply can take, leaving a stack's worth of places for digging."""
        inventory, supply = self._inventory, self._ctx.station.rig.table.supply
        stacks = sum(self._limit(top) - inventory.stacks.level(top) - 1 for top in self._tops())
        limit = self._limit_at(complex(*supply[0].centre_mm))
        return max(stacks + limit * (len(self._bare_spots(None)) - RESERVE - 1), 0)

    def bare_place(self) -> Area:
        """Where a person can lay a piece, in the supply if it has room."""
        near = complex(*self._ctx.station.rig.table.assembly.centre_mm)
        spot, half_mm = self._ctx.pick_and_place.free_spot(near, self._spot_mm), self._spot_mm
        return Area(x_mm=(spot.real - half_mm, spot.real + half_mm), y_mm=(spot.imag - half_mm, spot.imag + half_mm))

    def park(self, away_from: Area) -> None:
        """Take the head out of a person's way, to the far end of the areas."""
        table, nozzle, centre = self._ctx.station.rig.table, self._ctx.nozzle, complex(*away_from.centre_mm)
        places = [complex(*at) for at in (*table.fiducials_mm, *(area.centre_mm for area in table.supply))]
        point = max(filter(nozzle.reaches, places), key=lambda place: abs(place - centre), default=centre)
        nozzle.hover(point, nozzle.nearest_turn_deg(point))

    @property
    def _spot_mm(self) -> float:
        return _SPOT_SHARE * self._ctx.localizer.kind.largest_mm

    def _in_assembly(self) -> list[int]:
        inventory, area = self._inventory, self._ctx.station.rig.table.assembly
        near = inventory.near(complex(*area.centre_mm), math.hypot(*area.size_mm) / 2)
        return [p for p in near if p not in inventory.placed and self._assembly.intersects(inventory.footprint(p))]

    def _bare_spots(self, most: int | None) -> list[complex]:
        """Bare spots of the supply that do not overlap, from its far end on."""
        supply, radius_mm = self._ctx.station.rig.table.supply, self._spot_mm + CLEARANCE_MM
        found: list[complex] = []
        for spot in self._inventory.free_spots(supply, complex(*supply[-1].bounds[2:]), radius_mm):
            if all(abs(spot - other) > 2 * self._spot_mm for other in found) and self._ctx.nozzle.reaches(spot):
                found.append(spot)
                if len(found) == most:
                    break
        return found

    def _guarded(self, piece: int, move: Callable[[], bool]) -> bool:
        """Make a move, and recover if it fails. False only if it found no place for the piece."""
        was = self._inventory.poses[piece]
        try:
            return move()
        except PlacementFault as fault:
            self._recovery.recover_from(fault, piece, self._inventory.unlocated.get(piece, [was])[-1])
            self._count_fault(piece, str(fault))
            return True

    def _count_fault(self, piece: int, noticed: str) -> None:
        self._faults[piece] += 1
        if self._faults[piece] % _MAX_FAULTS == 0:
            raise Stopped(f"Piece {piece} cannot be stored: the last time, {noticed}. Check it, the cup and the light.")

    def _check(self, piece: int) -> None:
        """Measure an uncovered piece. If it is no longer squarely in its place, search for it and lay it clear."""
        if not self._confirm(piece):
            self._recovery.find_unlocated()
            self._count_fault(piece, "it was not seen on its stack")

    def _confirm(self, piece: int) -> bool:
        """Record an uncovered piece's pose, or else that it is unlocated."""
        ctx, pose = self._ctx, self._inventory.poses[piece]
        view = ctx.localizer.look(pose.position)
        found: PoseEstimate | None = ctx.localizer.refine(view, piece, pose)
        if not (found and _recognised(found)):
            found = ctx.localizer.locate(view, piece, pose, SEARCH_MM)
        if found and self._lies_well(piece, found.pose):
            ctx.record(PieceLocated(piece=piece, pose=ctx.localizer.refine(view, piece, found.pose).pose))
            return True
        self._recovery.report(Fault.STACK, f"piece {piece} was not seen on top of its stack", "searched for it")
        ctx.record(PieceUnlocated(piece=piece, to=()))
        return False

    def _lies_well(self, piece: int, pose: Pose) -> bool:
        inventory = self._inventory
        stack = inventory.stacks.of(piece)
        squarely = abs(pose.position - inventory.poses[stack[-2:][0]].position) < SQUARELY_MM
        return squarely and set(inventory.beside(piece, pose, CLEARANCE_MM / 4)) <= set(stack)

    def _put_away(self, piece: int, order: Order | None, avoid: set[int]) -> bool:
        """Move a stack's top to a spare spot of the supply, or else onto another stack."""
        ctx, inventory = self._ctx, self._inventory
        if not inventory.stacks.is_ready(piece):
            self._check(piece)
            return True
        pose, reserve = (
            inventory.poses[piece],
            self._bare_spots(RESERVE) if self._faults[piece] < _MAX_STACKINGS else [],
        )
        radius_mm = inventory.shapes[piece].radius_mm + CLEARANCE_MM
        free = inventory.free_spots(ctx.station.rig.table.supply, pose.position, radius_mm)
        spare = (spot for spot in free if all(abs(spot - kept) > radius_mm + self._spot_mm for kept in reserve))
        shape = inventory.shapes[piece]
        spare = (spot for spot in spare if not self._assembly.intersects(shape.footprint(Pose(spot, pose.turn))))
        for spot in islice(filter(ctx.nozzle.reaches, spare), 1):
            goal = ctx.pick_and_place.plan(piece, pose, Pose(spot, pose.turn))[1]
            ctx.pick_and_place.set_down(ctx.pick_and_place.pick(piece, pose, goal), goal)
            return True
        return self._stack(piece, order, avoid | {piece})

    def _lay_flat(self, piece: int) -> bool:
        if not self._inventory.stacks.is_ready(piece):
            self._check(piece)
        if piece in self._inventory.poses:
            self._ctx.pick_and_place.return_to_supply(piece)
        return True

    def _stack(self, piece: int, order: Order | None, avoid: set[int], away_mm: float = 0.0) -> bool:
        """Lay a piece on the best stack that has none of `avoid`, and is further off than `away_mm`."""
        ctx, inventory = self._ctx, self._inventory
        source = inventory.poses[piece]
        tops = (top for top in self._tops() if top not in avoid and inventory.stacks.level(top) + 1 < self._limit(top))
        tops = (top for top in tops if abs(inventory.poses[top].position - source.position) > away_mm)
        places = (
            (top, goal)
            for top in sorted(tops, key=self._preference(piece, order))
            for goal in self._poses_on(piece, top)
        )
        if not (place := next(places, None)):
            return False
        top, goal = place
        if not inventory.stacks.is_ready(top):
            self._check(top)
            return True
        grasp, level = ctx.pick_and_place.pick(piece, source, goal), inventory.stacks.level(top) + 1
        ctx.pick_and_place.press_at(goal(grasp.grip), grasp.nozzle_deg(goal), level + 1)
        ctx.nozzle.release()
        found = ctx.localizer.refine(ctx.localizer.look(goal.position), piece, goal, level)
        if not _recognised(found):
            raise PlacementFault("the piece was not seen on the stack where it had been laid")
        ctx.record(PieceStacked(piece=piece, pose=found.pose, on=top))
        return True

    def _preference(self, piece: int, order: Order | None) -> Callable[[int], tuple[float, ...]]:
        inventory = self._inventory

        def key(top: int) -> tuple[float, ...]:
            distance_mm = abs(inventory.poses[top].position - inventory.poses[piece].position)
            if order is None:  # Even stacks need the least digging.
                return inventory.stacks.level(top), distance_mm, top
            first = min(order.get(each, math.inf) for each in inventory.stacks.of(top))
            return (0, distance_mm, top) if first > order.get(piece, math.inf) else (1, -first, distance_mm, top)

        return key

    def _tops(self) -> Iterator[int]:
        """The uncovered loose pieces of the supply."""
        inventory = self._inventory
        return (p for p in inventory.loose.difference(self._in_assembly()) if not inventory.stacks.above(p))

    def _limit(self, top: int) -> int:
        return self._limit_at(self._inventory.poses[top].position)

    def _limit_at(self, point: complex) -> int:
        station = self._ctx.station
        return stack_limit(station.rig, station.table_z_mm(table_point(point)), self._ctx.localizer.height_mm())

    def _poses_on(self, piece: int, top: int) -> Iterator[Pose]:
        """The poses that the wrist can give a piece with its centroid over the stack's, clear of all else."""
        ctx, inventory = self._ctx, self._inventory
        source, stack = inventory.poses[piece], inventory.stacks.of(top)
        for turn_deg in _TURNS_DEG:
            goal = Pose(inventory.poses[stack[0]].position, source.turn).moved(0j, turn_deg)
            grasp, goal = ctx.pick_and_place.plan(piece, source, goal)
            footprint = inventory.shapes[piece].footprint(goal)
            blocked = self._assembly.intersects(footprint) or any(
                footprint.dwithin(each, CLEARANCE_MM) for each in inventory.obstacles
            )
            if (
                not blocked
                and ctx.nozzle.reaches(goal(grasp.grip))
                and set(inventory.beside(piece, goal, CLEARANCE_MM)) <= set(stack)
            ):
                yield goal


def _recognised(found: PoseEstimate) -> bool:
    return found.seen and found.coverage >= _MIN_COVERAGE
