"""The cell's main loop. Each state has one handler, whose trigger selects the next state from the table in `states`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Any

from jigcell import events
from jigcell.cell.face_down import find_face_down
from jigcell.cell.journal import Journal
from jigcell.cell.loading import Loader
from jigcell.cell.operator import Cancelled, Operator, OperatorCommand, Question
from jigcell.cell.pieces import match_inventory
from jigcell.cell.policies import policy_for, policy_of
from jigcell.cell.policy import Policy, PolicyFactory
from jigcell.cell.run_state import SKIPPED, RunState
from jigcell.cell.sequencing import needing_operator
from jigcell.cell.states import FINAL, State, StateMachine, Trigger
from jigcell.config import InputError
from jigcell.config.table import CellSettings
from jigcell.drivers import NoContact, RigFault, Stopped
from jigcell.lid import Place, with_lid
from jigcell.manipulation import Fault, InsertionResult, Manipulator, NeedsAttention, PlacementTask
from jigcell.matching import Matcher, Matches
from jigcell.perception import PieceInventory
from jigcell.solver import Verdict

# These limits make every run end. They are assumed, and tested only in the simulator.
_MAX_RIG_FAULTS, _MAX_INSPECTIONS = 6, 5
"""Rig faults in a row with no verdict between them, and inspections in one run."""
_MAX_FALSE_STARTS = 16
"""How often in a row a puzzle's first piece may fail. Nothing is in its way, so after that the rig is blamed."""
_MAX_STEPS_PER_PIECE = 400
"""A last bound on the main loop, far beyond what the other limits allow."""


class Cell:
    def __init__(
        self,
        manipulator: Manipulator,
        journal: Journal,
        run_state: RunState,
        settings: CellSettings,
        operator: Operator | None = None,
        progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
        matcher: Matcher | None = None,
        lid: Callable[[PieceInventory, Matches], Sequence[Place]] = lambda inventory, matches: (),
        policy: PolicyFactory | None = None,
        loader: Loader | None = None,
    ) -> None:
        """`run_state.apply` must be one of the journal's listeners. `progress` gets a total of 0 if it is unknown.

        `lid` finds the pieces' places on the box's lid, if there is one. `policy` replaces the one that the run names.
        Without a `loader`, all the pieces must lie apart on the table from the start.
        """
        self.matches: Matches | None = None
        self.task: PlacementTask | None = None
        self.stopped_by = ""
        self._manipulator, self._matcher, self._lid = manipulator, matcher, lid
        self._record, self._run_state, self._settings = journal.write, run_state, settings
        self._operator, self._progress = operator or Operator(), progress
        self._machine = StateMachine()
        self._make_policy, self._loader = policy, loader
        self._policy: Policy | None = None
        self._result = InsertionResult(Verdict.UNDECIDABLE, "")
        self._face_down: dict[int, str] = {}
        """Pieces that may lie face down, each with the reason for setting it aside if it fails a third test."""
        self._rig_faults = self._false_starts = self._inspections = 0
        self._handlers: dict[State, Callable[[], Trigger]] = {
            State.HOMING: self._home,
            State.PHOTOGRAPHING: self._photograph,
            State.STORING: self._store,
            State.LOADING: self._load,
            State.MATCHING: self._match,
            State.DIGGING: self._dig,
            State.PROPOSING_FRAME: self._propose_frame,
            State.PROPOSING_INTERIOR: self._propose_interior,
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
        return self._machine.state

    def run(self, start: events.RunStarted | None) -> None:
        """Work until finished or stopped. `start` is a new run's first event; None resumes the journal's run.

        Raises `InputError` if there is nothing that this rig can assemble.
        """
        steps, now = 0, datetime.now().astimezone().isoformat(timespec="seconds")
        fields = {
            "when": now,
            "release": version("jigcell"),
            "settings": self._settings,
            "area": self._manipulator.area,
        }
        fields |= {"policy": policy_for(start)} if start else {}
        try:
            self._record((start or events.RunResumed()).model_copy(update=fields))
            while self.state not in FINAL:
                steps += 1
                self._machine.fire(self._step(steps))
            self._record(events.StateEntered(state=self.state, reason=self.stopped_by))
        except Stopped as stop:  # The stop came between steps, or the disk is full.
            self.stopped_by = self.stopped_by or str(stop)
        finally:
            if self._policy:
                self._policy.close()

    def apply_command(self, command: OperatorCommand) -> None:
        """Carry out an operator's command. Call this only on the cell's thread, between placements."""
        if command.answer == "skip":
            if command.piece not in self._run_state.skipped:
                self._set_aside(command.piece, SKIPPED)
        elif command.answer == "unmark":
            for mark in filter(command.names, self._run_state.marks):  # A later order may have replaced it.
                self._record(events.MarkUndone(piece=mark.piece, trial=mark.number))
        elif command.answer == "retry" or command.trial is None:
            self._record(events.VerdictOverruled(piece=command.piece, joins=(), verdict=Verdict.UNDECIDABLE))
        else:
            old, verdict = self._run_state.trials[command.trial], Verdict(command.answer)
            self._record(events.VerdictOverruled(piece=old.piece, joins=old.joins, verdict=verdict, trial=old.number))

    def _step(self, number: int) -> Trigger:
        try:
            if number > _MAX_STEPS_PER_PIECE * (len(self._run_state.inventory.shapes) + 1):
                raise Stopped("The cell is going round in circles. Look at the table and the report.")
            self._record(events.StateEntered(state=self.state))
            try:
                return self._handlers[self.state]()
            except RigFault as fault:
                return self._on_rig_fault(fault)
            except NeedsAttention as stop:
                self._record(events.FaultNoticed(fault=stop.fault, noticed=stop.noticed, remedy="stopped"))
                raise
            except Cancelled:
                return Trigger.CANCELLED
        except Stopped as stop:
            self.stopped_by = str(stop)
            return Trigger.STOP

    def _on_rig_fault(self, fault: RigFault) -> Trigger:
        self._rig_faults += 1
        give_up = self._rig_faults > _MAX_RIG_FAULTS or fault.needs_operator
        remedy = "stopped" if give_up else "homed again"
        self._record(events.FaultNoticed(fault=Fault.RIG, noticed=str(fault), remedy=remedy))
        if give_up:
            # A nozzle that has lost its cup is too short to reach the table.
            cup = " Check also that the vacuum cup is still on the nozzle." if isinstance(fault, NoContact) else ""
            raise Stopped(f"{fault}{cup}")
        return Trigger.RIG_FAULT

    def _set_aside(self, piece: int, reason: str) -> None:
        self._record(events.PieceSetAside(piece=piece, reason=reason))

    def _home(self) -> Trigger:
        self._progress("Homing", 0, 0)
        self._manipulator.home()
        return Trigger.HOMED

    def _photograph(self) -> Trigger:
        self._manipulator.take_inventory(partial(self._progress, "Photographing"))
        if not self._run_state.inventory.shapes:
            raise InputError(
                "No pieces found. Lay them apart in the supply area, and check the light, the focus, and that the mat "
                "differs from them in colour."
            )
        inventory = self._run_state.inventory
        return Trigger.LOAD_FOUND if inventory.in_loads and not inventory.placed else Trigger.PIECES_FOUND

    def _store(self) -> Trigger:
        assert self._loader

        def stored(done: int, total: int) -> None:
            self._rig_faults = 0 if done else self._rig_faults
            self._progress("Stacking", done, total)

        self._loader.store(stored)
        return Trigger.MORE_TO_COME if self._run_state.inventory.more_to_come else Trigger.BOX_EMPTY

    def _load(self) -> Trigger:
        """With no loader, as in a guided run, the pieces have been added already."""
        self.matches = None  # If a fault interrupts the survey, it must be made again.
        return Trigger.BOX_EMPTY if self._loader and self._loader.ask_for_load() == "none" else Trigger.LOADED

    def _dig(self) -> Trigger:
        assert self._loader
        assert self.task
        self._loader.uncover(self.task.piece)
        return Trigger.UNCOVERED

    def _match(self) -> Trigger:
        inventory = self._run_state.inventory
        if self._policy:
            self._policy.close()
        self._progress(f"Matching {len(inventory.shapes)} pieces", 0, 0)
        matches = match_inventory(inventory, self._matcher)
        places = self._lid(inventory, matches)
        self.matches = matches = with_lid(matches, places)
        make_policy = self._make_policy or policy_of(self._run_state)
        self._policy = make_policy(matches, self._manipulator.area, self._settings)
        matched = events.SidesMatched(corners=[p.corners for p in matches.pieces], noise_mm=round(matches.noise, 4))
        self._record(matched.model_copy(update={"lid": list(places)} if places else {}))
        for piece in range(len(inventory.shapes)):
            if not self._manipulator.can_hold(piece):
                self._set_aside(piece, "the cup cannot reach or hold it")
        face_down = find_face_down(matches, inventory.lost)
        self._face_down = face_down.reasons()
        for piece in sorted(inventory.loose.intersection(self._face_down) - face_down.suspects):
            self._set_aside(piece, self._face_down[piece])
        return Trigger.SIDES_SCORED

    def _propose_frame(self) -> Trigger:
        assert self._policy
        if self._run_state.stale:  # A resumed run passes through this state with a plan that may still hold.
            self._record_revision(self._policy.propose_frame, frame=True)
        return Trigger.PROPOSED

    def _propose_interior(self) -> Trigger:
        assert self._policy
        self._record_revision(self._policy.propose_interior, frame=False)
        return Trigger.PROPOSED

    def _record_revision(self, propose: Callable[[RunState], events.PlanRevised], frame: bool) -> None:
        started_s = time.perf_counter()
        revision = propose(self._run_state)
        waited_s = round(time.perf_counter() - started_s, 3)
        self._record(revision.model_copy(update={"frame": frame, "waited_s": waited_s}))

    def _choose(self) -> Trigger:
        assert self._policy
        run_state = self._run_state
        self._progress("Placing", len(run_state.inventory.placed), run_state.pieces_to_place)
        self._manipulator.checkpoint()
        for command in self._operator.pending_commands():
            self.apply_command(command)
        if (self._loader or run_state.guided.active) and self._operator.wants_to_add_pieces():
            return Trigger.PIECES_OFFERED
        if self._policy.is_stale(run_state):
            return self._reason_to_revise()
        if run_state.to_remove:
            return Trigger.PIECE_WITHDRAWN
        self.task, why = self._policy.choose(run_state) or (None, "")
        if self.task is None:
            return Trigger.ONLY_UNDECIDED_LEFT if needing_operator(run_state, self._settings) else Trigger.NOTHING_LEFT
        if not run_state.inventory.stacks.is_ready(self.task.piece):
            return Trigger.PIECE_BURIED
        self._record(
            events.PieceChosen(piece=self.task.piece, joins=self.task.joins).model_copy(
                update={"why": why} if why else {}
            )
        )
        return Trigger.FRAME_PIECE if self.task.piece in run_state.plan.frame else Trigger.INTERIOR_PIECE

    def _test(self) -> Trigger:
        assert self.task
        assert self._policy
        expect_failure = partial(self._policy.expect_failure, self._run_state, self.task)
        self._result = self._manipulator.test(self.task, self._policy.matches, expect_failure)
        if self._result.verdict == Verdict.INCORRECT and not self.task.joins:  # There is no join to refute.
            self._result = replace(self._result, verdict=Verdict.UNDECIDABLE)
        self._rig_faults = 0
        return Trigger.VERDICT

    def _feed_back(self) -> Trigger:
        assert self.task
        assert self._policy
        run_state, piece, joins = self._run_state, self.task.piece, self.task.joins
        verdict, reason = self._result.verdict, self._result.reason
        evidence: dict[str, Any] = {name: round(value, 3) for name, value in self._result.evidence.items()}
        self._record(events.VerdictGiven(piece=piece, joins=joins, verdict=verdict, reason=reason, **evidence))
        self._false_starts = 0 if joins or verdict == Verdict.CORRECT else self._false_starts + 1
        if self._false_starts >= _MAX_FALSE_STARTS:
            raise Stopped(
                f"No piece can be laid on the bare table: the last time, {reason}. Check the vacuum, the cup "
                "and the light, and run jigcell calibrate if the table has been moved."
            )
        if verdict == Verdict.INCORRECT and piece in self._face_down and run_state.attempts[piece] > 2:
            self._set_aside(piece, self._face_down[piece])
        elif verdict == Verdict.INCORRECT and self._policy.gives_up_on(run_state, piece):
            self._set_aside(piece, "it fits nowhere that it was tried")
        return self._reason_to_revise() if self._policy.is_stale(run_state) else Trigger.PLAN_HOLDS

    def _reason_to_revise(self) -> Trigger:
        if not self._run_state.stale:
            return Trigger.NEXT_IN_DOUBT
        return Trigger.FRAME_REFUTED if self._run_state.frame_refuted else Trigger.INTERIOR_REFUTED

    def _withdraw(self) -> Trigger:
        self._manipulator.lift(min(self._run_state.to_remove))
        self._rig_faults = 0
        return Trigger.LIFTED

    def _ask(self) -> Trigger:
        piece = needing_operator(self._run_state, self._settings)[0]
        trial = next(trial for trial in reversed(self._run_state.trials) if trial.piece == piece)
        others = " and ".join(str(theirs // 4) for _, theirs in trial.joins)
        text = f"The cell cannot tell whether piece {piece} fits" + (f" beside {others}." if others else ".")
        self._record(events.QuestionAsked(piece=piece, trial=trial.number, text=text))
        if answer := self._operator.ask(Question(piece, trial.number, text)):
            self.apply_command(OperatorCommand(answer, piece, trial.number))
        else:
            self._set_aside(piece, "its placement stayed undecidable")
        return Trigger.ANSWERED

    def _inspect(self) -> Trigger:
        self._inspections += 1
        for piece in sorted(self._run_state.inventory.loose.intersection(self._face_down)):
            self._set_aside(piece, self._face_down[piece])
        in_place = self._manipulator.inspect(partial(self._progress, "Inspecting"))
        self._record(events.Inspected(in_place=in_place))
        if not in_place and self._inspections >= _MAX_INSPECTIONS:
            raise Stopped("Placed pieces keep moving. Check that the mat cannot slide, and that nothing drags on it.")
        if late_commands := list(self._operator.pending_commands()):
            for command in late_commands:
                self.apply_command(command)
            return Trigger.CANCELLED
        return Trigger.ALL_IN_PLACE if in_place else Trigger.PIECES_MOVED

    def _recover(self) -> Trigger:
        self._progress("Recovering", 0, 0)
        self._manipulator.home()
        if self.matches is None:
            return Trigger.NO_INVENTORY_YET
        self._manipulator.recover_pieces()
        return Trigger.RECOVERED
