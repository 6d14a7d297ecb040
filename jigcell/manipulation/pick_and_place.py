"""Picks known pieces up and puts them down. Every intent is in the journal before the arm moves."""

from dataclasses import dataclass, replace

from jigcell.config import Rig
from jigcell.drivers import RigFault
from jigcell.events import PieceLocated, PieceMoving, Recorder
from jigcell.geometry import Pose, degrees, rotation
from jigcell.manipulation.faults import ForeignObjectFound, PlacementFault
from jigcell.manipulation.nozzle import ABOVE_ANY_PIECE, Nozzle
from jigcell.perception.detection import convincing
from jigcell.perception.free_space import free_spots
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.localizer import PieceLocalizer
from jigcell.vision.grip import grip_point

CLEARANCE_MM = 2.0
"""What is left round a piece that is set down."""
_REGRIPS = 4
_SPOTS_TRIED = 6


@dataclass(frozen=True)
class Grasp:
    piece: int
    grip: complex
    """The point of the piece that is under the cup."""
    taken_from: Pose
    taken_deg: float
    swing_deg: float
    """How far the nozzle is meant to turn; offsets are taken from there, so that it never goes round the other way."""

    def nozzle_deg(self, pose: Pose) -> float:
        meant = self.taken_from.turn * rotation(self.swing_deg)
        return self.taken_deg + self.swing_deg + degrees(pose.turn / meant)

    def unturned(self) -> "Grasp":
        return replace(self, swing_deg=0.0)


class PickAndPlace:
    def __init__(
        self, rig: Rig, inventory: PieceInventory, record: Recorder, localizer: PieceLocalizer, nozzle: Nozzle
    ) -> None:
        self._rig, self._inventory, self._record, self._localizer, self._nozzle = (
            rig,
            inventory,
            record,
            localizer,
            nozzle,
        )
        self._grips: dict[int, complex | None] = {}

    def grip_of(self, piece: int) -> complex | None:
        """Where the cup goes on a piece, if it fits anywhere."""
        if piece not in self._grips:
            point = grip_point(self._inventory.shapes[piece].points, self._rig.nozzle.cup_diameter_mm / 2)
            self._grips[piece] = None if point is None else complex(*point)
        return self._grips[piece]

    def fetch(self, piece: int, goal: Pose) -> Grasp:
        """Pick a piece up so that it can be turned as the goal is, setting it down on the way if the wrist needs to."""
        for _ in range(_REGRIPS):
            pose = self._inventory.poses[piece]
            reached = self._plan(piece, pose, goal)[1]
            if reached.distance_to(goal)[1] < 0.01:
                return self.pick(piece, pose, goal)
            self.turn_towards(piece, goal)
        raise RigFault("The wrist turns too little to bring a piece round. Check arm.workspace.turn_deg.")

    def pick(self, piece: int, pose: Pose, goal: Pose, level: int = 0) -> Grasp:
        """Pick the piece from that pose. Raises `PlacementFault` if it is not there, or does not come."""
        hold, reached = self._plan(piece, pose, goal)
        self._record(PieceMoving(piece=piece, to=(reached,)))
        height = self._nozzle.press(pose(hold.grip), hold.taken_deg, level + 1, level + 1)
        if height is not None and height < 0.5:
            self._nozzle.rise()
            raise PlacementFault("there was nothing to pick")
        if height is not None and height > level + ABOVE_ANY_PIECE:
            self._nozzle.rise()
            raise ForeignObjectFound(pose(hold.grip), by_touch=True)
        if not self._nozzle.grip():
            self._nozzle.let_go()
            raise PlacementFault("the cup did not seal")
        return hold

    def press(self, hold: Grasp, pose: Pose, highest: int) -> float | None:
        return self._nozzle.press(pose(hold.grip), hold.nozzle_deg(pose), 1, highest)

    def set_down(self, hold: Grasp, pose: Pose) -> Pose:
        """Lay the piece on the bare table, and measure its pose. Raises `PlacementFault` if it is not near there."""
        self._record(PieceMoving(piece=hold.piece, to=(pose,)))
        self.press(hold, pose, 1)
        self._nozzle.let_go()
        found = self._localizer.sight(self._localizer.look(pose.position), hold.piece, pose)
        if not convincing(found) or found.free < 0.8:
            raise PlacementFault("the piece was not where it had been set down")
        self._record(PieceLocated(piece=hold.piece, pose=found.pose))
        return found.pose

    def room_for(self, hold: Grasp, near: complex) -> Pose:
        """A free spot for the piece on the nozzle, at a turn that the wrist can give it there."""
        spot = self.free_spot(near, self._inventory.shapes[hold.piece].radius_mm)
        return Pose(spot, hold.taken_from.turn * rotation(self._nozzle.any_turn(spot) - hold.taken_deg))

    def turn_towards(self, piece: int, goal: Pose) -> tuple[Pose, Pose]:
        """Turn a piece on the bare table as far as the wrist can. Returns where it was sent, and where it lies."""
        spot = self.free_spot(self._inventory.poses[piece].position, self._inventory.shapes[piece].radius_mm, but=piece)
        return self._move(piece, Pose(spot, goal.turn))

    def return_to_supply(self, piece: int) -> None:
        """Take a piece to a free spot."""
        pose = self._inventory.poses[piece]
        self._move(piece, Pose(self.free_spot(pose.position, self._inventory.shapes[piece].radius_mm), pose.turn))

    def free_spot(self, near: complex, radius_mm: float, but: int = -1, look: bool = False) -> complex:
        """The nearest room in the supply, or else in the assembly area. With `look`, the camera must find it bare."""
        table, refused = self._rig.table, list[complex]()
        for areas in (table.supply, [table.assembly]):
            for spot in free_spots(self._inventory, areas, near, radius_mm + CLEARANCE_MM, but):
                if any(abs(spot - other) < radius_mm for other in refused) or not self._nozzle.reaches(spot):
                    continue
                if not look or self._localizer.covered(self._localizer.look(spot), spot, radius_mm) < 0.01:
                    return spot
                refused.append(spot)
                if len(refused) % _SPOTS_TRIED == 0:
                    break
        raise RigFault("There is no room to set a piece down. Clear a spot in the supply area.")

    def _move(self, piece: int, goal: Pose) -> tuple[Pose, Pose]:
        pose = self._inventory.poses[piece]
        sent = self._plan(piece, pose, goal)[1]
        return sent, self.set_down(self.pick(piece, pose, goal), sent)

    def _plan(self, piece: int, pose: Pose, goal: Pose) -> tuple[Grasp, Pose]:
        """How to hold the piece, and the goal as far as the wrist can turn it."""
        grip = self.grip_of(piece) or 0j
        start_deg, end_deg = self._nozzle.turns(pose(grip), goal(grip), degrees(goal.turn / pose.turn))
        swing_deg = end_deg - start_deg
        return Grasp(piece, grip, pose, start_deg, swing_deg), Pose(goal.position, pose.turn * rotation(swing_deg))
