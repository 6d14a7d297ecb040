"""The arm's basic operations: the nozzle's moves, and picking and placing known pieces.

Heights are in piece thicknesses above the table: 1 is the top of a piece that lies flat. A carry is written to the
journal before the arm moves, so that a resumed run knows where to look for the piece.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import shapely
from shapely.ops import nearest_points

from jigcell.calibration import Station
from jigcell.calibration.model import table_point
from jigcell.config import Rig
from jigcell.drivers import NoContact, RigFault
from jigcell.events import PieceLocated, PieceMoving, Recorder
from jigcell.geometry import Pose, degrees, rotation
from jigcell.geometry.curves import Points, centroid
from jigcell.manipulation.faults import ForeignObjectFound, PlacementFault
from jigcell.manipulation.foreign_objects import ObjectGuard
from jigcell.perception.detection import convincing
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.localizer import PieceLocalizer
from jigcell.vision.raster import Image

ImageSink = Callable[[str, Image], None]
"""Saves a picture under that name in the run's folder."""

ABOVE_ANY_PIECE = 3.5
"""No piece explains a higher contact: one that rides gives 2, and a switch that is a whole thickness out gives 3."""
# The values below are assumed, and tested only in the simulator.
CLEARANCE_MM = 2.0
"""The space that is left round a piece that is set down."""
_HEADROOM_MM = 0.7
"""Fast descents end this far above the highest thing that should be there."""
_THICKNESS_ERROR = 0.1
"""The pieces of a stack may be thinner than measured by this share."""
_TURN_RESERVE_DEG = 6.0
"""This much of each end of the wrist's range is reserved for the seating search."""
_MAX_REGRIPS, _MAX_SPOTS_INSPECTED = 4, 6
"""How often a piece is regripped to turn it, and how many spots the camera may reject before the next area is tried."""

_GRIP_MARGINS, _MIN_GRIP_MARGIN = (1.5, 1.3, 1.2), 1.05
"""Clearances to try, in cup radii. A piece that has none of them is held at its widest, down to the least. Assumed."""


class Nozzle:
    """Moves the nozzle in table coordinates. It knows nothing of pieces."""

    def __init__(self, station: Station) -> None:
        self.turn_deg = 0.0
        self._station = station

    def hover(self, point: complex, turn_deg: float) -> None:
        self._station.hover(table_point(point), turn_deg)
        self.turn_deg = turn_deg

    def press(self, point: complex, turn_deg: float, highest: int, level: int = 0) -> float | None:
        """Press there and stay down. Returns the height of the contact, or None on a rig without a switch.

        The press is for a piece that lies on `level` others. A switch stops it at anything higher, or else the spring
        gives way. With a switch it goes on down to the table if it meets nothing.
        """
        station = self._station
        self.hover(point, turn_deg)
        table_mm, thickness_mm = station.table_z_mm(table_point(point)), station.calibration.thickness_mm
        expected = 1 + level * (1 - _THICKNESS_ERROR) * (station.rig.arm.sensing == "camera")
        try:
            contact_mm = station.arm.press(
                table_mm + expected * thickness_mm,
                table_mm + highest * thickness_mm + _HEADROOM_MM,
                stray_mm=thickness_mm,  # A dropped piece may lie on top, which is a recoverable fault.
            )
        except NoContact as fault:
            if fault.floor_mm < table_mm - _HEADROOM_MM:
                raise  # The nozzle did not even meet the table: the switch has failed, or z has lost steps.
            return 0.0
        return None if contact_mm is None else (contact_mm - table_mm) / thickness_mm

    def press_harder(self, point: complex, highest: float) -> None:
        """From a contact at that point, go on down to push a snug piece home. Its top is no higher than `highest`."""
        table_mm, thickness_mm = self._station.table_z_mm(table_point(point)), self._station.calibration.thickness_mm
        self._station.arm.press_harder(table_mm + thickness_mm, table_mm + highest * thickness_mm)

    def grip(self) -> bool:
        """Switch the vacuum on, rise, and return `may_be_holding`."""
        self._station.arm.grip()
        self.rise()
        return self.may_be_holding()

    def release(self) -> None:
        """Switch the vacuum off, and rise."""
        self._station.arm.release()
        self.rise()

    def rise(self) -> None:
        self._station.arm.rise()

    def may_be_holding(self) -> bool:
        """False only if a vacuum sensor says that the cup is empty."""
        return self._station.arm.holding() is not False

    def reaches(self, point: complex) -> bool:
        return self._station.reaches(table_point(point))

    def can_turn_to(self, point: complex, turn_deg: float) -> bool:
        """Whether the wrist has that angle at that point, using its reserve too."""
        low, high = self._station.turn_range_deg(table_point(point))
        return low < turn_deg < high

    def nearest_turn_deg(self, point: complex) -> float:
        """The nozzle angle nearest to the present one that the wrist allows at that point."""
        low, high = self._range_deg(point)
        return min(max(self.turn_deg, low), high)

    def plan_turn(self, source: complex, target: complex, by_deg: float) -> tuple[float, float]:
        """The nozzle's angles at the pick and at the place, to turn a piece by that angle or as far as possible."""
        (low, high), (end_low, end_high) = self._range_deg(source), self._range_deg(target)
        min_deg, max_deg = end_low - high, end_high - low
        choices = [by_deg + 360 * laps for laps in (-1, 0, 1)]
        best = min(choices, key=lambda turn: (max(min_deg - turn, turn - max_deg, 0), abs(turn)))
        turn_deg = min(max(best, min_deg), max_deg)
        start_deg = min(max(self.turn_deg, low, end_low - turn_deg), high, end_high - turn_deg)
        return start_deg, start_deg + turn_deg

    def _range_deg(self, point: complex) -> tuple[float, float]:
        low, high = self._station.turn_range_deg(table_point(point))
        return low + _TURN_RESERVE_DEG, high - _TURN_RESERVE_DEG


class Grasp(NamedTuple):
    """How a piece is held on the nozzle."""

    piece: int
    grip: complex
    """The point of the piece that is under the cup."""
    taken_from: Pose
    taken_deg: float
    """The nozzle's angle at the pick."""
    rotation_deg: float
    """The nozzle's planned turn. Other angles are taken relative to it, so the wrist never goes round the other way."""

    def nozzle_deg(self, pose: Pose) -> float:
        """The nozzle angle that gives the piece that pose's angle."""
        planned = self.taken_from.turn * rotation(self.rotation_deg)
        return self.taken_deg + self.rotation_deg + degrees(pose.turn / planned)


def grip_point(outline: Points, cup_radius: float) -> tuple[float, float] | None:
    """The point nearest the centroid where the cup lies wholly on the piece with a margin, or None if there is none."""
    piece = shapely.Polygon(outline)
    centre = shapely.Point(centroid(outline))
    if piece.contains(centre) and piece.exterior.distance(centre) >= _GRIP_MARGINS[0] * cup_radius:
        return centre.x, centre.y
    body = piece.simplify(0.01 * cup_radius).buffer(0)
    for margin in _GRIP_MARGINS:
        room = body.buffer(-margin * cup_radius)
        if not room.is_empty:
            nearest = nearest_points(room, centre)[0]
            return nearest.x, nearest.y
    widest = shapely.maximum_inscribed_circle(body, 0.01 * cup_radius)
    x_mm, y_mm = widest.coords[0]
    return (x_mm, y_mm) if widest.length > _MIN_GRIP_MARGIN * cup_radius else None


@dataclass
class PickAndPlace:
    rig: Rig
    inventory: PieceInventory
    record: Recorder
    localizer: PieceLocalizer
    nozzle: Nozzle
    _grips: dict[int, complex | None] = field(default_factory=dict, init=False)

    def grip_of(self, piece: int) -> complex | None:
        """Where the cup goes on a piece; None if it fits nowhere."""
        if piece not in self._grips:
            point = grip_point(self.inventory.shapes[piece].points, self.rig.nozzle.cup_diameter_mm / 2)
            self._grips[piece] = None if point is None else complex(*point)
        return self._grips[piece]

    def can_pick(self, piece: int) -> bool:
        pose, grip = self.inventory.poses.get(piece), self.grip_of(piece)
        return grip is not None and (pose is None or self.nozzle.reaches(pose(grip)))

    def fetch(self, piece: int, goal: Pose) -> Grasp:
        """Pick a piece so that it can be turned to the goal's angle, regripping it if the wrist's range needs that."""
        for _ in range(_MAX_REGRIPS):
            pose = self.inventory.poses[piece]
            if self.plan(piece, pose, goal)[1].distance_to(goal)[1] < 0.01:
                return self.pick(piece, pose, goal)
            self.turn_towards(piece, goal)
        raise RigFault("The wrist turns too little to bring a piece round. Check arm.workspace.turn_deg.")

    def pick(self, piece: int, pose: Pose, goal: Pose, level: int = 0) -> Grasp:
        """Pick a piece that lies on `level` others. Raises `PlacementFault` if it is not there, or is not lifted."""
        grasp, reached = self.plan(piece, pose, goal)
        stacked_on = self.inventory.stacks.level(piece)
        self.record(PieceMoving(piece=piece, to=(reached,)))
        height = self.press_at(pose(grasp.grip), grasp.taken_deg, level + 1)
        level = max(level, self.inventory.tallest_stack(pose.position, 0))
        if height is not None and height < stacked_on + 0.5:
            self.nozzle.rise()
            raise PlacementFault("there was nothing to pick")
        if height is not None and height > level + ABOVE_ANY_PIECE:
            self.nozzle.rise()
            raise ForeignObjectFound(pose(grasp.grip), by_touch=True)
        if not self.nozzle.grip():
            self.nozzle.release()
            raise PlacementFault("the cup did not seal")
        return grasp

    def press(self, grasp: Grasp, pose: Pose, highest: int) -> float | None:
        return self.nozzle.press(pose(grasp.grip), grasp.nozzle_deg(pose), highest)

    def press_at(self, point: complex, turn_deg: float, highest: int) -> float | None:
        """As `Nozzle.press`, for a piece that may lie on the loose pieces that are known to be there."""
        level, tallest = self.inventory.height_at(point), self.inventory.tallest_stack(point, 0)
        return self.nozzle.press(point, turn_deg, max(highest, level + 1, tallest + 1), level)

    def set_down(self, grasp: Grasp, pose: Pose) -> Pose:
        """Lay the piece on the bare table, and measure its pose. Raises `PlacementFault` if it is not near there."""
        self.record(PieceMoving(piece=grasp.piece, to=(pose,)))
        self.press(grasp, pose, 1)
        self.nozzle.release()
        found = self.localizer.refine(self.localizer.look(pose.position), grasp.piece, pose)
        if not convincing(found) or found.exposed_fraction < 0.8:
            raise PlacementFault("the piece was not where it had been set down")
        self.record(PieceLocated(piece=grasp.piece, pose=found.pose))
        return found.pose

    def turn_towards(self, piece: int, goal: Pose) -> tuple[Pose, Pose]:
        """Turn a piece on the bare table as far as the wrist can. Returns where it was sent, and where it landed."""
        return self._move_nearby(piece, goal.turn, ignore=piece)

    def return_to_supply(self, piece: int) -> None:
        """Carry a piece to the nearest free spot."""
        self._move_nearby(piece, self.inventory.poses[piece].turn)

    def free_pose(self, grasp: Grasp, near: complex) -> Pose:
        """A free spot for the piece on the nozzle, at an angle that the wrist can give it there."""
        spot = self.free_spot(near, self.inventory.shapes[grasp.piece].radius_mm)
        return Pose(spot, grasp.taken_from.turn * rotation(self.nozzle.nearest_turn_deg(spot) - grasp.taken_deg))

    def free_spot(self, near: complex, radius_mm: float, ignore: int = -1, look: bool = False) -> complex:
        """The nearest room in the supply, or else in the assembly area. With `look`, the camera must find it bare."""
        rejected: list[complex] = []
        for areas in (self.rig.table.supply, [self.rig.table.assembly]):
            for spot in self.inventory.free_spots(areas, near, radius_mm + CLEARANCE_MM, ignore):
                if any(abs(spot - other) < radius_mm for other in rejected) or not self.nozzle.reaches(spot):
                    continue
                if not look or self.localizer.covered_fraction(self.localizer.look(spot), spot, radius_mm) < 0.01:
                    return spot
                rejected.append(spot)
                if len(rejected) % _MAX_SPOTS_INSPECTED == 0:
                    break
        raise RigFault("There is no room to set a piece down. Clear a spot in the supply area.")

    def _move_nearby(self, piece: int, turn: complex, ignore: int = -1) -> tuple[Pose, Pose]:
        pose = self.inventory.poses[piece]
        goal = Pose(self.free_spot(pose.position, self.inventory.shapes[piece].radius_mm, ignore), turn)
        sent = self.plan(piece, pose, goal)[1]
        return sent, self.set_down(self.pick(piece, pose, goal), sent)

    def plan(self, piece: int, pose: Pose, goal: Pose) -> tuple[Grasp, Pose]:
        """How to grasp the piece, and the pose nearest to the goal that the wrist can then give it."""
        grip = self.grip_of(piece) or 0j
        start_deg, end_deg = self.nozzle.plan_turn(pose(grip), goal(grip), degrees(goal.turn / pose.turn))
        turn_deg = end_deg - start_deg
        return Grasp(piece, grip, pose, start_deg, turn_deg), Pose(goal.position, pose.turn * rotation(turn_deg))


@dataclass
class ManipulationContext:
    """The objects that the insertion test, fault recovery and the survey share."""

    station: Station
    inventory: PieceInventory
    record: Recorder
    save_image: ImageSink

    def __post_init__(self) -> None:
        self.nozzle = Nozzle(self.station)
        self.localizer = PieceLocalizer(self.station, self.inventory, self.record)
        self.pick_and_place = PickAndPlace(self.station.rig, self.inventory, self.record, self.localizer, self.nozzle)
        self.guard = ObjectGuard(self.station, self.inventory, self.localizer)
