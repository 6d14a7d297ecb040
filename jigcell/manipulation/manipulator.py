"""Everything that the state machine asks of whoever moves the pieces, and how the robot does it."""

from collections.abc import Callable
from typing import Protocol

import shapely

from jigcell.calibration import Station
from jigcell.config.table import Area
from jigcell.events import Recorder
from jigcell.manipulation.context import ImageSink, ManipulationContext
from jigcell.manipulation.faults import Fault, PlacementFault
from jigcell.manipulation.insertion import InsertionResult, InsertionTest
from jigcell.manipulation.placement import PlacementTask
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.survey import Surveyor
from jigcell.manipulation.verdict_rule import VerdictRule, default_verdict_rule
from jigcell.matching import Matches
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.localizer import Progress
from jigcell.perception.mosaic import Mosaic


class Manipulator(Protocol):
    """What they find out about the table reaches the stock as journal records."""

    @property
    def area(self) -> Area | None:
        """Where the puzzles are built; None when there is all the room that they need."""

    def checkpoint(self) -> None:
        """A safe point, with nothing in the air. It may wait, or raise `Stopped`."""

    def home(self) -> None: ...

    def take_inventory(self, progress: Progress) -> None: ...

    def can_hold(self, piece: int) -> bool: ...

    def test(self, task: PlacementTask, matches: Matches, on_doubt: Callable[[], None]) -> InsertionResult: ...

    def lift(self, piece: int) -> None:
        """Take a piece out of its puzzle."""

    def tidy(self) -> None:
        """Account for every piece, after a fault has cut a move short."""

    def inspect(self, progress: Progress) -> bool:
        """Whether every placed piece lies where it was placed. Any that does not is taken out."""


class RobotManipulator:
    """Implements `Manipulator`."""

    def __init__(
        self,
        station: Station,
        inventory: PieceInventory,
        record: Recorder,
        keep: ImageSink,
        verdict_rule: VerdictRule = default_verdict_rule,
    ) -> None:
        self._context = ManipulationContext.of(station, inventory, record, keep)
        self._recovery = FaultRecovery(self._context)
        self._trials = InsertionTest(self._context, self._recovery, verdict_rule)

    @property
    def area(self) -> Area:
        return self._context.station.rig.table.assembly

    def checkpoint(self) -> None:
        self._context.station.arm.checkpoint()

    def home(self) -> None:
        self._recovery.home()

    def take_inventory(self, progress: Progress) -> None:
        Surveyor(self._context, self._recovery).take_inventory(progress)

    def can_hold(self, piece: int) -> bool:
        pose = self._context.inventory.poses.get(piece)
        grip = self._context.pick_and_place.grip_of(piece)
        return grip is not None and (pose is None or self._context.nozzle.reaches(pose(grip)))

    def test(self, task: PlacementTask, matches: Matches, on_doubt: Callable[[], None]) -> InsertionResult:
        return self._trials.test(task, matches, on_doubt)

    def lift(self, piece: int) -> None:
        pose = self._context.inventory.poses[piece]
        self._context.guard.check_place(piece, pose)
        try:
            self._context.pick_and_place.return_to_supply(piece)
        except PlacementFault as fault:
            self._recovery.mend(piece, pose, fault)
        else:
            self._recovery.verify_neighbours(piece, pose)
            self._recovery.tidy()

    def tidy(self) -> None:
        inventory = self._context.inventory
        for piece, hints in list(inventory.unlocated.items()):
            for hint in hints[:2]:
                self._recovery.verify_neighbours(piece, hint)
        self._recovery.tidy()

    def inspect(self, progress: Progress) -> bool:
        localizer, inventory = self._context.localizer, self._context.inventory
        placed, displaced = sorted(inventory.placed), list[int]()
        built = self.area
        if placed:
            left, bottom, right, top = shapely.total_bounds([inventory.footprint(piece) for piece in placed])
            built = Area(x_mm=(left, right), y_mm=(bottom, top))
        mosaic, suspicious = Mosaic(built), list[complex]()
        for view, part in localizer.sweep(localizer.parts([built]), progress, placed, displaced):
            mosaic.add(view, part, localizer.height_mm())
            suspicious += self._context.guard.suspicious_points(view)
        self._context.keep("after.png", mosaic.image)
        self._context.guard.confirm(suspicious)
        if displaced:
            # Steps lost on the way would make every later piece seem to have moved.
            self.home()
            if not (displaced := localizer.displaced(displaced)):
                self._recovery.note(Fault.LOST_STEPS, "pieces seemed to have moved", "homed again")
        self._recovery.mark_missing(displaced)
        self._recovery.tidy()
        return not displaced
