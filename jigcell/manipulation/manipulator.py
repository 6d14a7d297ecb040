"""What the state machine asks of whoever moves the pieces, and the robot's implementation of it."""

from collections.abc import Callable
from typing import Protocol

from jigcell.calibration import Station
from jigcell.config.table import Area
from jigcell.events import Recorder
from jigcell.manipulation.faults import PlacementFault
from jigcell.manipulation.insertion import InsertionResult, InsertionTest
from jigcell.manipulation.pick_and_place import ImageSink, ManipulationContext
from jigcell.manipulation.recovery import FaultRecovery
from jigcell.manipulation.seating_search import PlacementTask
from jigcell.manipulation.stacking import Stacker
from jigcell.manipulation.survey import inspect_puzzles, survey_table
from jigcell.manipulation.verdict_rule import VerdictRule, default_verdict_rule
from jigcell.matching import Matches
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.localizer import ScanProgress


class Manipulator(Protocol):
    """A robot or a person. It reports what it learns about the table as events, which update the inventory."""

    @property
    def area(self) -> Area | None:
        """Where the puzzles are built; None if space is unlimited."""

    def checkpoint(self) -> None:
        """Called at a safe point, with no piece in the air. It may pause, or raise `Stopped`."""

    def home(self) -> None: ...

    def take_inventory(self, progress: ScanProgress) -> None:
        """Survey the table. Afterwards every piece lies clear or in a puzzle, or is lost."""

    def can_hold(self, piece: int) -> bool: ...

    def test(self, task: PlacementTask, matches: Matches, on_likely_failure: Callable[[], None]) -> InsertionResult:
        """Try a placement. The piece stays seated if the verdict is correct, and otherwise lies clear or is lost.

        The callback is called once an incorrect verdict is likely, so that the solver can work while the arm does.
        """

    def lift(self, piece: int) -> None:
        """Take a piece out of its puzzle."""

    def recover_pieces(self) -> None:
        """Locate every piece again, after a fault has interrupted a move."""

    def inspect(self, progress: ScanProgress) -> bool:
        """Whether every placed piece lies where it was placed. Any that does not is taken out."""


class RobotManipulator:
    """Implements `Manipulator`."""

    def __init__(
        self,
        station: Station,
        inventory: PieceInventory,
        record: Recorder,
        save_image: ImageSink,
        verdict_rule: VerdictRule = default_verdict_rule,
    ) -> None:
        self.area = station.rig.table.assembly
        self._ctx = ManipulationContext(station, inventory, record, save_image)
        self._recovery = FaultRecovery(self._ctx)
        self.stacker = Stacker(self._ctx, self._recovery)
        self._insertion = InsertionTest(self._ctx, self._recovery, self.stacker, verdict_rule)

    def checkpoint(self) -> None:
        self._ctx.station.arm.checkpoint()

    def home(self) -> None:
        self._recovery.home()

    def take_inventory(self, progress: ScanProgress) -> None:
        survey_table(self._ctx, self._recovery, self.stacker, progress)

    def can_hold(self, piece: int) -> bool:
        return self._ctx.pick_and_place.can_pick(piece)

    def test(self, task: PlacementTask, matches: Matches, on_likely_failure: Callable[[], None]) -> InsertionResult:
        return self._insertion.run(task, matches, on_likely_failure)

    def lift(self, piece: int) -> None:
        pose = self._ctx.inventory.poses[piece]
        self._ctx.guard.check_place(piece, pose)
        try:
            self._ctx.pick_and_place.return_to_supply(piece)
        except PlacementFault as fault:
            self._recovery.recover_from(fault, piece, pose)
        else:
            self._recovery.verify_neighbours(piece, pose)
            self._recovery.find_unlocated()
        self.stacker.make_room()

    def recover_pieces(self) -> None:
        for piece, hints in list(self._ctx.inventory.unlocated.items()):
            for hint in hints[:2]:  # Where the piece was picked, and where it was going.
                self._recovery.verify_neighbours(piece, hint)
        self._recovery.find_unlocated()

    def inspect(self, progress: ScanProgress) -> bool:
        return inspect_puzzles(self._ctx, self._recovery, progress)
