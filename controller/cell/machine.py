"""The cell: does each state's work, and lets the table in `states` say what comes next."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial

from config import InputError
from config.table import CellSettings
from controller.cell.choice import in_doubt, next_job
from controller.cell.journal import Journal
from controller.cell.ledger import SKIPPED, Ledger
from controller.cell.operator import ChangedMind, Nobody, Operator, Order, Question
from controller.cell.pieces import FACE_DOWN, face_down, match_stock
from controller.cell.planner import Planner
from controller.cell.states import FINAL, Event, Position, State
from controller.matching import Matches
from controller.motion import Fault, Hands, Job, NeedsAttention, Outcome, Record
from controller.solver import Verdict
from drivers import NoContact, RigFault, Stopped

Progress = Callable[[str, int, int], None]
"""Takes a stage's name, how much of it is done, and its total (0 when unknown)."""

MOST_ATTEMPTS = 16
"""How often one piece is placed before it is set aside."""
MOST_RIG_FAULTS = 6
"""In a row, with no verdict between them."""
MOST_FALSE_STARTS = 16
"""How often in a row a puzzle's first piece may fail. Nothing is in its way, so then the rig is to blame."""
MOST_INSPECTIONS = 5
_STEPS_A_PIECE = 400
"""A last bound on the whole loop, far beyond what the others allow a run to need."""


class Cell:
    def __init__(
        self,
        hands: Hands,
        journal: Journal,
        ledger: Ledger,
        settings: CellSettings,
        operator: Operator | None = None,
        progress: Progress = lambda stage, done, total: None,
    ) -> None:
        """The ledger must be one of the journal's listeners."""
        self.matches: Matches | None = None
        self.job: Job | None = None
        self.stopped_by = ""
        self._hands, self._record, self._ledger, self._settings = hands, journal.write, ledger, settings
        self._operator, self._progress = operator or Nobody(), progress
        self._position = Position()
        self._planner: Planner | None = None
        self._outcome = Outcome(Verdict.UNDECIDABLE, "")
        self._face_down: dict[int, bool] = {}
        """Suspects, which a second failed test condemns."""
        self._rig_faults = self._false_starts = self._inspections = 0
        self._work: dict[State, Callable[[], Event]] = {
            State.HOMING: self._home,
            State.PHOTOGRAPHING: self._photograph,
            State.MATCHING: self._match,
            State.PROPOSING_FRAME: partial(self._propose, frame=True),
            State.PROPOSING_INTERIOR: partial(self._propose, frame=False),
            State.CHOOSING: self._choose,
            State.TESTING_FRAME: self._test,
            State.TESTING_INTERIOR: self._test,
            State.FEEDING_BACK: self._feed_back,
            State.WITHDRAWING: self._withdraw,
            State.ASKING: self._ask,
            State.INSPECTING: self._inspect,
            State.RECOVERING: self._recover,
        }

    @property
    def state(self) -> State:
        return self._position.state

    def run(self, start: Record | None) -> None:
        """Work until finished or stopped, in a new run with those fields in its first record, or else a resumed one.

        Raises `InputError` if there is nothing that this rig can assemble.
        """
        steps, area = 0, self._hands.area
        setting = {"settings": self._settings.model_dump(), "area": area and area.model_dump()}
        try:
            self._record("started" if start else "resumed", when=_now(), **setting, **(start or {}))
            while self.state not in FINAL:
                steps += 1
                self._position.take(self._step(overdue=steps > _STEPS_A_PIECE * (len(self._ledger.stock.shapes) + 1)))
            self._record("state", state=self.state, reason=self.stopped_by)
        except Stopped as stop:  # Between steps, or the disk is full.
            self.stopped_by = self.stopped_by or str(stop)
        finally:
            if self._planner:
                self._planner.close()

    def _step(self, overdue: bool) -> Event:
        try:
            if overdue:
                raise Stopped("The cell is going round in circles. Look at the table and the report.")
            self._record("state", state=self.state)
            try:
                return self._work[self.state]()
            except RigFault as fault:
                return self._rig_fault(fault)
            except NeedsAttention as stop:
                self._record("fault", fault=stop.fault, noticed=stop.noticed, remedy="stopped")
                raise
            except ChangedMind:
                return Event.CHANGED_MIND
        except Stopped as stop:
            self.stopped_by = str(stop)
            return Event.STOP

    def _rig_fault(self, fault: RigFault) -> Event:
        self._rig_faults += 1
        give_up = self._rig_faults > MOST_RIG_FAULTS or fault.needs_operator
        self._record("fault", fault=Fault.RIG, noticed=str(fault), remedy="stopped" if give_up else "homed again")
        if give_up:
            # A nozzle that has lost its cup is too short to reach the table.
            cup = " Check also that the vacuum cup is still on the nozzle." if isinstance(fault, NoContact) else ""
            raise Stopped(f"{fault}{cup}")
        return Event.RIG_FAULT

    def _home(self) -> Event:
        self._progress("Homing", 0, 0)
        self._hands.home()
        return Event.HOMED

    def _photograph(self) -> Event:
        self._hands.take_stock(partial(self._progress, "Photographing"))
        if not self._ledger.stock.shapes:
            raise InputError("No pieces found. Lay them apart in the supply area, and check the light and the focus.")
        return Event.PIECES_FOUND

    def _match(self) -> Event:
        stock = self._ledger.stock
        self._progress(f"Matching {len(stock.shapes)} pieces", 0, 0)
        self.matches = matches = match_stock(stock)
        self._planner = Planner(matches, self._hands.area)
        self._record("matched", corners=[piece.corners for piece in matches.pieces], noise_mm=round(matches.noise, 4))
        for piece in range(len(stock.shapes)):
            if not self._hands.can_hold(piece):
                self._record("aside", piece=piece, reason="the cup cannot reach or hold it")
        self._face_down = face_down(matches, self._ledger.absent)
        for piece, placeless in self._face_down.items():
            if placeless and piece not in stock.placed:
                self._record("aside", piece=piece, reason=FACE_DOWN)
        return Event.SIDES_SCORED

    def _propose(self, frame: bool) -> Event:
        if self._ledger.stale and self._planner:
            started_s = time.perf_counter()
            revision = self._planner.revise(self._ledger)
            self._record("plan", frame=frame, waited_s=round(time.perf_counter() - started_s, 3), **revision)
        return Event.PROPOSED

    def _choose(self) -> Event:
        ledger = self._ledger
        self._progress("Placing", len(ledger.stock.placed), len(ledger.plan.place_of))
        self._hands.checkpoint()
        for order in self._operator.orders():
            self.obey(order)
        if ledger.stale:
            return self._refuted()
        if ledger.evicted:
            return Event.PIECE_WITHDRAWN
        self.job = next_job(ledger, self.matches, self._settings) if self.matches else None
        if self.job is None:
            return Event.ONLY_DOUBTS_LEFT if in_doubt(ledger, self._settings) else Event.NOTHING_LEFT
        self._record("chosen", piece=self.job.piece, joins=self.job.joins)
        return Event.FRAME_PIECE if self.job.piece in ledger.plan.frame else Event.INTERIOR_PIECE

    def _test(self) -> Event:
        assert self.job
        assert self._planner
        foresee = partial(self._planner.foresee, self._ledger, self.job)
        self._outcome = self._hands.test(self.job, self._planner.matches, foresee)
        if self._outcome.verdict == Verdict.INCORRECT and not self.job.joins:  # There is no join to refute.
            self._outcome = replace(self._outcome, verdict=Verdict.UNDECIDABLE)
        self._rig_faults = 0
        return Event.VERDICT

    def _feed_back(self) -> Event:
        assert self.job
        ledger, piece, outcome = self._ledger, self.job.piece, self._outcome
        evidence = {name: round(value, 3) for name, value in outcome.evidence.items()}
        self._record(
            "verdict", piece=piece, joins=self.job.joins, verdict=outcome.verdict, reason=outcome.reason, **evidence
        )
        self._false_starts = 0 if self.job.joins or outcome.verdict == Verdict.CORRECT else self._false_starts + 1
        if self._false_starts >= MOST_FALSE_STARTS:
            raise Stopped(
                f"No piece can be laid on the bare table: the last time, {outcome.reason}. Check the vacuum, the cup "
                "and the light. For pieces of another thickness, run jigcell calibrate."
            )
        if outcome.verdict == Verdict.INCORRECT and piece in self._face_down and ledger.attempts[piece] > 1:
            self._record("aside", piece=piece, reason=FACE_DOWN)
        elif outcome.verdict == Verdict.INCORRECT and (ledger.attempts[piece] >= MOST_ATTEMPTS or not ledger.feedback):
            self._record("aside", piece=piece, reason="it fits nowhere that it was tried")
        return self._refuted() if ledger.stale else Event.PLAN_HOLDS

    def _refuted(self) -> Event:
        return Event.FRAME_REFUTED if self._ledger.frame_open else Event.INTERIOR_REFUTED

    def _withdraw(self) -> Event:
        self._hands.lift(min(self._ledger.evicted))
        self._rig_faults = 0
        return Event.LIFTED

    def _ask(self) -> Event:
        ledger = self._ledger
        piece = in_doubt(ledger, self._settings)[0]
        trial = next(trial for trial in reversed(ledger.trials) if trial.piece == piece)
        others = " and ".join(str(theirs // 4) for _, theirs in trial.joins)
        text = f"The cell cannot tell whether piece {piece} fits" + (f" beside {others}." if others else ".")
        self._record("asked", piece=piece, trial=trial.number, text=text)
        if answer := self._operator.ask(Question(piece, trial.number, text)):
            self.obey(Order(answer, piece, trial.number))
        else:
            self._record("aside", piece=piece, reason="its placement stayed undecidable")
        return Event.ANSWERED

    def obey(self, order: Order) -> None:
        """For the cell's own thread, between placements."""
        if order.answer == "skip":
            self._record("aside", piece=order.piece, reason=SKIPPED)
        elif order.answer == "retry" or order.trial is None:
            self._record("overruled", piece=order.piece, joins=[], verdict=Verdict.UNDECIDABLE)
        else:
            trial = self._ledger.trials[order.trial]
            self._record("overruled", piece=trial.piece, joins=trial.joins, verdict=order.answer, trial=trial.number)

    def _inspect(self) -> Event:
        self._inspections += 1
        stock = self._ledger.stock
        for piece in sorted((self._face_down.keys() & stock.poses.keys()) - stock.placed - stock.aside.keys()):
            self._record("aside", piece=piece, reason=FACE_DOWN)
        in_place = self._hands.inspect(partial(self._progress, "Inspecting"))
        self._record("inspected", in_place=in_place)
        if not in_place and self._inspections >= MOST_INSPECTIONS:
            raise Stopped("Placed pieces keep moving. Check that the mat cannot slide, and that nothing drags on it.")
        late = list(self._operator.orders())
        for order in late:
            self.obey(order)
        if late:
            return Event.CHANGED_MIND
        return Event.ALL_IN_PLACE if in_place else Event.PIECES_MOVED

    def _recover(self) -> Event:
        self._progress("Recovering", 0, 0)
        self._hands.home()
        if self.matches is None:
            return Event.NO_STOCK_YET
        self._hands.tidy()
        return Event.RECOVERED


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
