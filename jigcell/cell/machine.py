"""The cell: does each state's work, and lets the table in `states` say what comes next."""

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from jigcell.cell.journal import Journal
from jigcell.cell.operator import Cancelled, NullOperator, Operator, OperatorCommand, Question
from jigcell.cell.pieces import FACE_DOWN, face_down, match_inventory
from jigcell.cell.planner import Planner
from jigcell.cell.run_state import SKIPPED, RunState
from jigcell.cell.sequencing import in_doubt, next_task
from jigcell.cell.states import FINAL, State, StateMachine, Trigger
from jigcell.config import InputError
from jigcell.config.table import CellSettings
from jigcell.drivers import NoContact, RigFault, Stopped
from jigcell.events import (
    FaultNoticed,
    Inspected,
    PieceChosen,
    PieceSetAside,
    QuestionAsked,
    RunResumed,
    RunStarted,
    SidesMatched,
    StateEntered,
    VerdictGiven,
    VerdictOverruled,
)
from jigcell.manipulation import Fault, InsertionResult, Manipulator, NeedsAttention, PlacementTask
from jigcell.matching import Matcher, Matches
from jigcell.solver import Verdict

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
        manipulator: Manipulator,
        journal: Journal,
        run_state: RunState,
        settings: CellSettings,
        operator: Operator | None = None,
        progress: Progress = lambda stage, done, total: None,
        matcher: Matcher | None = None,
    ) -> None:
        """The ledger must be one of the journal's listeners."""
        self.matches: Matches | None = None
        self.task: PlacementTask | None = None
        self.stopped_by = ""
        self._matcher = matcher
        self._manipulator, self._record, self._run_state, self._settings = (
            manipulator,
            journal.write,
            run_state,
            settings,
        )
        self._operator, self._progress = operator or NullOperator(), progress
        self._position = StateMachine()
        self._planner: Planner | None = None
        self._outcome = InsertionResult(Verdict.UNDECIDABLE, "")
        self._face_down: dict[int, bool] = {}
        """Suspects, which a second failed test condemns."""
        self._rig_faults = self._false_starts = self._inspections = 0
        self._work: dict[State, Callable[[], Trigger]] = {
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

    def run(self, start: RunStarted | None) -> None:
        """Work until finished or stopped, in a new run with that first event, or else a resumed one.

        Raises `InputError` if there is nothing that this rig can assemble.
        """
        steps = 0
        setting = {"when": _now(), "settings": self._settings, "area": self._manipulator.area}
        try:
            self._record((start or RunResumed()).model_copy(update=setting))
            while self.state not in FINAL:
                steps += 1
                self._position.take(
                    self._step(overdue=steps > _STEPS_A_PIECE * (len(self._run_state.inventory.shapes) + 1))
                )
            self._record(StateEntered(state=self.state, reason=self.stopped_by))
        except Stopped as stop:  # Between steps, or the disk is full.
            self.stopped_by = self.stopped_by or str(stop)
        finally:
            if self._planner:
                self._planner.close()

    def _step(self, overdue: bool) -> Trigger:
        try:
            if overdue:
                raise Stopped("The cell is going round in circles. Look at the table and the report.")
            self._record(StateEntered(state=self.state))
            try:
                return self._work[self.state]()
            except RigFault as fault:
                return self._rig_fault(fault)
            except NeedsAttention as stop:
                self._record(FaultNoticed(fault=stop.fault, noticed=stop.noticed, remedy="stopped"))
                raise
            except Cancelled:
                return Trigger.CANCELLED
        except Stopped as stop:
            self.stopped_by = str(stop)
            return Trigger.STOP

    def _rig_fault(self, fault: RigFault) -> Trigger:
        self._rig_faults += 1
        give_up = self._rig_faults > MOST_RIG_FAULTS or fault.needs_operator
        self._record(FaultNoticed(fault=Fault.RIG, noticed=str(fault), remedy="stopped" if give_up else "homed again"))
        if give_up:
            # A nozzle that has lost its cup is too short to reach the table.
            cup = " Check also that the vacuum cup is still on the nozzle." if isinstance(fault, NoContact) else ""
            raise Stopped(f"{fault}{cup}")
        return Trigger.RIG_FAULT

    def _home(self) -> Trigger:
        self._progress("Homing", 0, 0)
        self._manipulator.home()
        return Trigger.HOMED

    def _photograph(self) -> Trigger:
        self._manipulator.take_inventory(partial(self._progress, "Photographing"))
        if not self._run_state.inventory.shapes:
            raise InputError("No pieces found. Lay them apart in the supply area, and check the light and the focus.")
        return Trigger.PIECES_FOUND

    def _match(self) -> Trigger:
        inventory = self._run_state.inventory
        self._progress(f"Matching {len(inventory.shapes)} pieces", 0, 0)
        matches = match_inventory(inventory)
        self.matches = matches = self._matcher(matches) if self._matcher else matches
        self._planner = Planner(matches, self._manipulator.area)
        self._record(
            SidesMatched(corners=[piece.corners for piece in matches.pieces], noise_mm=round(matches.noise, 4))
        )
        for piece in range(len(inventory.shapes)):
            if not self._manipulator.can_hold(piece):
                self._record(PieceSetAside(piece=piece, reason="the cup cannot reach or hold it"))
        self._face_down = face_down(matches, self._run_state.absent)
        for piece, placeless in self._face_down.items():
            if placeless and piece not in inventory.placed:
                self._record(PieceSetAside(piece=piece, reason=FACE_DOWN))
        return Trigger.SIDES_SCORED

    def _propose(self, frame: bool) -> Trigger:
        if self._run_state.stale and self._planner:
            started_s = time.perf_counter()
            revision = self._planner.revise(self._run_state)
            waited_s = round(time.perf_counter() - started_s, 3)
            self._record(revision.model_copy(update={"frame": frame, "waited_s": waited_s}))
        return Trigger.PROPOSED

    def _choose(self) -> Trigger:
        run_state = self._run_state
        self._progress("Placing", len(run_state.inventory.placed), len(run_state.plan.place_of))
        self._manipulator.checkpoint()
        for order in self._operator.orders():
            self.obey(order)
        if run_state.stale:
            return self._refuted()
        if run_state.to_remove:
            return Trigger.PIECE_WITHDRAWN
        self.task = next_task(run_state, self.matches, self._settings) if self.matches else None
        if self.task is None:
            return Trigger.ONLY_DOUBTS_LEFT if in_doubt(run_state, self._settings) else Trigger.NOTHING_LEFT
        self._record(PieceChosen(piece=self.task.piece, joins=self.task.joins))
        return Trigger.FRAME_PIECE if self.task.piece in run_state.plan.frame else Trigger.INTERIOR_PIECE

    def _test(self) -> Trigger:
        assert self.task
        assert self._planner
        foresee = partial(self._planner.foresee, self._run_state, self.task)
        self._outcome = self._manipulator.test(self.task, self._planner.matches, foresee)
        if self._outcome.verdict == Verdict.INCORRECT and not self.task.joins:  # There is no join to refute.
            self._outcome = replace(self._outcome, verdict=Verdict.UNDECIDABLE)
        self._rig_faults = 0
        return Trigger.VERDICT

    def _feed_back(self) -> Trigger:
        assert self.task
        run_state, piece, outcome = self._run_state, self.task.piece, self._outcome
        evidence: dict[str, Any] = {name: round(value, 3) for name, value in outcome.evidence.items()}
        self._record(
            VerdictGiven(piece=piece, joins=self.task.joins, verdict=outcome.verdict, reason=outcome.reason, **evidence)
        )
        self._false_starts = 0 if self.task.joins or outcome.verdict == Verdict.CORRECT else self._false_starts + 1
        if self._false_starts >= MOST_FALSE_STARTS:
            raise Stopped(
                f"No piece can be laid on the bare table: the last time, {outcome.reason}. Check the vacuum, the cup "
                "and the light. For pieces of another thickness, run jigcell calibrate."
            )
        if outcome.verdict == Verdict.INCORRECT and piece in self._face_down and run_state.attempts[piece] > 1:
            self._record(PieceSetAside(piece=piece, reason=FACE_DOWN))
        elif outcome.verdict == Verdict.INCORRECT and (
            run_state.attempts[piece] >= MOST_ATTEMPTS or not run_state.feedback
        ):
            self._record(PieceSetAside(piece=piece, reason="it fits nowhere that it was tried"))
        return self._refuted() if run_state.stale else Trigger.PLAN_HOLDS

    def _refuted(self) -> Trigger:
        return Trigger.FRAME_REFUTED if self._run_state.frame_open else Trigger.INTERIOR_REFUTED

    def _withdraw(self) -> Trigger:
        self._manipulator.lift(min(self._run_state.to_remove))
        self._rig_faults = 0
        return Trigger.LIFTED

    def _ask(self) -> Trigger:
        run_state = self._run_state
        piece = in_doubt(run_state, self._settings)[0]
        trial = next(trial for trial in reversed(run_state.trials) if trial.piece == piece)
        others = " and ".join(str(theirs // 4) for _, theirs in trial.joins)
        text = f"The cell cannot tell whether piece {piece} fits" + (f" beside {others}." if others else ".")
        self._record(QuestionAsked(piece=piece, trial=trial.number, text=text))
        if answer := self._operator.ask(Question(piece, trial.number, text)):
            self.obey(OperatorCommand(answer, piece, trial.number))
        else:
            self._record(PieceSetAside(piece=piece, reason="its placement stayed undecidable"))
        return Trigger.ANSWERED

    def obey(self, order: OperatorCommand) -> None:
        """For the cell's own thread, between placements."""
        if order.answer == "skip":
            self._record(PieceSetAside(piece=order.piece, reason=SKIPPED))
        elif order.answer == "retry" or order.trial is None:
            self._record(VerdictOverruled(piece=order.piece, joins=(), verdict=Verdict.UNDECIDABLE))
        else:
            trial = self._run_state.trials[order.trial]
            self._record(
                VerdictOverruled(
                    piece=trial.piece, joins=trial.joins, verdict=Verdict(order.answer), trial=trial.number
                )
            )

    def _inspect(self) -> Trigger:
        self._inspections += 1
        inventory = self._run_state.inventory
        for piece in sorted(
            (self._face_down.keys() & inventory.poses.keys()) - inventory.placed - inventory.set_aside.keys()
        ):
            self._record(PieceSetAside(piece=piece, reason=FACE_DOWN))
        in_place = self._manipulator.inspect(partial(self._progress, "Inspecting"))
        self._record(Inspected(in_place=in_place))
        if not in_place and self._inspections >= MOST_INSPECTIONS:
            raise Stopped("Placed pieces keep moving. Check that the mat cannot slide, and that nothing drags on it.")
        late = list(self._operator.orders())
        for order in late:
            self.obey(order)
        if late:
            return Trigger.CANCELLED
        return Trigger.ALL_IN_PLACE if in_place else Trigger.PIECES_MOVED

    def _recover(self) -> Trigger:
        self._progress("Recovering", 0, 0)
        self._manipulator.home()
        if self.matches is None:
            return Trigger.NO_INVENTORY_YET
        self._manipulator.tidy()
        return Trigger.RECOVERED


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
