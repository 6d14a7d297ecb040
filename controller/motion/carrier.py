"""Picks known pieces up and puts them down. Every intent is in the journal before the arm moves."""

from dataclasses import dataclass, replace

from config import Rig
from controller.motion.eyes import Eyes
from controller.motion.faults import ForeignObjectFound, Mishap
from controller.motion.nozzle import ABOVE_ANY_PIECE, Nozzle
from controller.motion.pose import Pose, degrees, rotation
from controller.motion.search import convincing
from controller.motion.spots import free_spots
from controller.motion.stock import Recorder, Stock
from controller.vision.grip import grip_point
from drivers import RigFault

CLEARANCE_MM = 2.0
"""What is left round a piece that is set down."""
_REGRIPS = 4
_SPOTS_TRIED = 6


@dataclass(frozen=True)
class Hold:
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

    def unturned(self) -> "Hold":
        return replace(self, swing_deg=0.0)


class Carrier:
    def __init__(self, rig: Rig, stock: Stock, record: Recorder, eyes: Eyes, nozzle: Nozzle) -> None:
        self._rig, self._stock, self._record, self._eyes, self._nozzle = rig, stock, record, eyes, nozzle
        self._grips: dict[int, complex | None] = {}

    def grip_of(self, piece: int) -> complex | None:
        """Where the cup goes on a piece, if it fits anywhere."""
        if piece not in self._grips:
            point = grip_point(self._stock.shapes[piece].points, self._rig.nozzle.cup_diameter_mm / 2)
            self._grips[piece] = None if point is None else complex(*point)
        return self._grips[piece]

    def fetch(self, piece: int, goal: Pose) -> Hold:
        """Pick a piece up so that it can be turned as the goal is, setting it down on the way if the wrist needs to."""
        for _ in range(_REGRIPS):
            pose = self._stock.poses[piece]
            reached = self._plan(piece, pose, goal)[1]
            if reached.apart(goal)[1] < 0.01:
                return self.pick(piece, pose, goal)
            self.turn_towards(piece, goal)
        raise RigFault("The wrist turns too little to bring a piece round. Check arm.workspace.turn_deg.")

    def pick(self, piece: int, pose: Pose, goal: Pose, level: int = 0) -> Hold:
        """Pick the piece from that pose. Raises `Mishap` if it is not there, or does not come."""
        hold, reached = self._plan(piece, pose, goal)
        self._record("moving", piece=piece, to=[reached.written()])
        height = self._nozzle.press(pose(hold.grip), hold.taken_deg, level + 1, level + 1)
        if height is not None and height < 0.5:
            self._nozzle.rise()
            raise Mishap("there was nothing to pick")
        if height is not None and height > level + ABOVE_ANY_PIECE:
            self._nozzle.rise()
            raise ForeignObjectFound(pose(hold.grip), by_touch=True)
        if not self._nozzle.grip():
            self._nozzle.let_go()
            raise Mishap("the cup did not seal")
        return hold

    def press(self, hold: Hold, pose: Pose, highest: int) -> float | None:
        return self._nozzle.press(pose(hold.grip), hold.nozzle_deg(pose), 1, highest)

    def set_down(self, hold: Hold, pose: Pose) -> Pose:
        """Lay the piece on the bare table, and see where it came to lie. Raises `Mishap` if it is not near there."""
        self._record("moving", piece=hold.piece, to=[pose.written()])
        self.press(hold, pose, 1)
        self._nozzle.let_go()
        found = self._eyes.sight(self._eyes.look(pose.position), hold.piece, pose)
        if not convincing(found) or found.free < 0.8:
            raise Mishap("the piece was not where it had been set down")
        self._record("lies", piece=hold.piece, pose=found.pose.written())
        return found.pose

    def room_for(self, hold: Hold, near: complex) -> Pose:
        """A free spot for the piece on the nozzle, at a turn that the wrist can give it there."""
        spot = self.free_spot(near, self._stock.shapes[hold.piece].radius_mm)
        return Pose(spot, hold.taken_from.turn * rotation(self._nozzle.any_turn(spot) - hold.taken_deg))

    def turn_towards(self, piece: int, goal: Pose) -> tuple[Pose, Pose]:
        """Turn a piece on the bare table as far as the wrist can. Returns where it was sent, and where it lies."""
        spot = self.free_spot(self._stock.poses[piece].position, self._stock.shapes[piece].radius_mm, but=piece)
        return self._move(piece, Pose(spot, goal.turn))

    def stow(self, piece: int) -> None:
        """Take a piece to a free spot."""
        pose = self._stock.poses[piece]
        self._move(piece, Pose(self.free_spot(pose.position, self._stock.shapes[piece].radius_mm), pose.turn))

    def free_spot(self, near: complex, radius_mm: float, but: int = -1, look: bool = False) -> complex:
        """The nearest room in the supply, or else in the assembly area. With `look`, the camera must find it bare."""
        table, refused = self._rig.table, list[complex]()
        for areas in (table.supply, [table.assembly]):
            for spot in free_spots(self._stock, areas, near, radius_mm + CLEARANCE_MM, but):
                if any(abs(spot - other) < radius_mm for other in refused) or not self._nozzle.reaches(spot):
                    continue
                if not look or self._eyes.covered(self._eyes.look(spot), spot, radius_mm) < 0.01:
                    return spot
                refused.append(spot)
                if len(refused) % _SPOTS_TRIED == 0:
                    break
        raise RigFault("There is no room to set a piece down. Clear a spot in the supply area.")

    def _move(self, piece: int, goal: Pose) -> tuple[Pose, Pose]:
        pose = self._stock.poses[piece]
        sent = self._plan(piece, pose, goal)[1]
        return sent, self.set_down(self.pick(piece, pose, goal), sent)

    def _plan(self, piece: int, pose: Pose, goal: Pose) -> tuple[Hold, Pose]:
        """How to hold the piece, and the goal as far as the wrist can turn it."""
        grip = self.grip_of(piece) or 0j
        start_deg, end_deg = self._nozzle.turns(pose(grip), goal(grip), degrees(goal.turn / pose.turn))
        swing_deg = end_deg - start_deg
        return Hold(piece, grip, pose, start_deg, swing_deg), Pose(goal.position, pose.turn * rotation(swing_deg))
