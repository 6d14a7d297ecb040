"""Everything that the state machine asks of whoever moves the pieces, and how the robot does it."""

from collections.abc import Callable
from typing import Protocol

import shapely

from calibration import Station
from config.table import Area
from controller.matching import Matches
from controller.motion.aim import Job
from controller.motion.bench import Bench, Keeper
from controller.motion.eyes import Progress
from controller.motion.faults import Fault, Mishap
from controller.motion.mosaic import Mosaic
from controller.motion.stock import Recorder, Stock
from controller.motion.survey import Surveyor
from controller.motion.tidy import Tidier
from controller.motion.trial import Outcome, Trials


class Hands(Protocol):
    """What they find out about the table reaches the stock as journal records."""

    @property
    def area(self) -> Area | None:
        """Where the puzzles are built; None when there is all the room that they need."""

    def checkpoint(self) -> None:
        """A safe point, with nothing in the air. It may wait, or raise `Stopped`."""

    def home(self) -> None: ...

    def take_stock(self, progress: Progress) -> None: ...

    def can_hold(self, piece: int) -> bool: ...

    def test(self, job: Job, matches: Matches, on_doubt: Callable[[], None]) -> Outcome: ...

    def lift(self, piece: int) -> None:
        """Take a piece out of its puzzle."""

    def tidy(self) -> None:
        """Account for every piece, after a fault has cut a move short."""

    def inspect(self, progress: Progress) -> bool:
        """Whether every placed piece lies where it was placed. Any that does not is taken out."""


class RobotHands:
    """Implements `Hands`."""

    def __init__(self, station: Station, stock: Stock, record: Recorder, keep: Keeper) -> None:
        self._bench = Bench.of(station, stock, record, keep)
        self._tidier = Tidier(self._bench)
        self._trials = Trials(self._bench, self._tidier)

    @property
    def area(self) -> Area:
        return self._bench.station.rig.table.assembly

    def checkpoint(self) -> None:
        self._bench.station.arm.checkpoint()

    def home(self) -> None:
        self._tidier.home()

    def take_stock(self, progress: Progress) -> None:
        Surveyor(self._bench, self._tidier).take_stock(progress)

    def can_hold(self, piece: int) -> bool:
        pose = self._bench.stock.poses.get(piece)
        grip = self._bench.carrier.grip_of(piece)
        return grip is not None and (pose is None or self._bench.nozzle.reaches(pose(grip)))

    def test(self, job: Job, matches: Matches, on_doubt: Callable[[], None]) -> Outcome:
        return self._trials.test(job, matches, on_doubt)

    def lift(self, piece: int) -> None:
        pose = self._bench.stock.poses[piece]
        self._bench.guard.check_place(piece, pose)
        try:
            self._bench.carrier.stow(piece)
        except Mishap as mishap:
            self._tidier.mend(piece, pose, mishap)
        else:
            self._tidier.check_round(piece, pose)
            self._tidier.tidy()

    def tidy(self) -> None:
        stock = self._bench.stock
        for piece, hints in list(stock.astray.items()):
            for hint in hints[:2]:
                self._tidier.check_round(piece, hint)
        self._tidier.tidy()

    def inspect(self, progress: Progress) -> bool:
        eyes, stock = self._bench.eyes, self._bench.stock
        placed, displaced = sorted(stock.placed), list[int]()
        built = self.area
        if placed:
            left, bottom, right, top = shapely.total_bounds([stock.footprint(piece) for piece in placed])
            built = Area(x_mm=(left, right), y_mm=(bottom, top))
        mosaic, suspicious = Mosaic(built), list[complex]()
        for view, part in eyes.sweep(eyes.parts([built]), progress, placed, displaced):
            mosaic.add(view, part, eyes.height_mm())
            suspicious += self._bench.guard.suspicious_points(view)
        self._bench.keep("after.png", mosaic.image)
        self._bench.guard.confirm(suspicious)
        if displaced:
            # Steps lost on the way would make every later piece seem to have moved.
            self.home()
            if not (displaced := eyes.displaced(displaced)):
                self._tidier.note(Fault.LOST_STEPS, "pieces seemed to have moved", "homed again")
        self._tidier.send_astray(displaced)
        self._tidier.tidy()
        return not displaced
