"""Everything that the cell believes. Only events change it, so replaying a run's journal restores it exactly."""

import math
from collections import Counter
from collections.abc import Iterable

from jigcell import events
from jigcell.cell.build import Build
from jigcell.cell.consistency import is_consistent
from jigcell.cell.guided_state import GuidedState
from jigcell.cell.plan import Plan
from jigcell.cell.trial import Trial, canonical_join, without_mark
from jigcell.config import InputError
from jigcell.config.table import Area
from jigcell.events import Join
from jigcell.lid import Place
from jigcell.options import NO_HINTS, BoxHints, PolicyName
from jigcell.perception import PieceInventory
from jigcell.solver import Slot, Verdict

__all__ = ["SKIPPED", "RunState", "Trial", "canonical_join", "damaged"]

SKIPPED = "the operator skipped it"
_SAME_CORNER_POINTS = 12
"""Corners that have moved by no more of their outline's points are the same ones. Assumed: a tenth of a side."""


def damaged(number: int) -> InputError:
    return InputError(f"Record {number} of the journal is damaged. Restore the file, or start anew.")


class RunState:
    def __init__(self) -> None:
        self.inventory = PieceInventory()
        self.plan = Plan()
        self.proposal = Plan()
        """The latest plan that came from solving the whole puzzle."""
        self.tour: list[Join] = []
        self.odds: dict[Slot, tuple[int, events.SlotOdds]] = {}
        """What is believed about open slots, each with the value of `changes` when it was worked out."""
        self.policy = PolicyName.FRAME_FIRST
        self.feedback = self.withdrawal = True
        self.trials: list[Trial] = []
        self.evidence: list[Trial] = []
        """The trials that still count: not undecidable, not overruled, and on sides that still exist."""
        self.changes = self.revised_at = 0
        """How many verdicts and lifts there have been, and how many when the plan was last revised."""
        self.build = Build()
        self.rematched = False
        """Whether the pieces or their corners have changed since the last plan."""
        self.active_verdicts: dict[Join, Trial] = {}
        """The verdict in force on each join, oldest first. With the scores, they make the method's matrix M."""
        self.pending_failure: Trial | None = None
        """The latest incorrect verdict that the plan does not yet reflect."""
        self.to_remove: set[int] = set()
        """Placed pieces that are to be lifted out."""
        self.failures: Counter[Join] = Counter()
        self.withdrawals: Counter[Join] = Counter()
        """How often each join's verdict has been withdrawn."""
        self.attempts: Counter[int] = Counter()
        self.undecided: Counter[int] = Counter()
        self.verdicts: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self.orders: Counter[str] = Counter()
        """How many `marks` and `skips` the operator has given, and how many of them were `undone`."""
        self.overruled = False
        """Whether the operator has marked, undone or retried something since the last plan."""
        self.mirrored = False
        self.supply: tuple[Area, ...] = ()
        self.warnings: list[str] = []
        self.frame_rounds = self.withdrawn = 0
        self.corners: list[tuple[int, int, int, int]] = []
        self.hints = NO_HINTS
        self.lid_places: list[Place] = []
        self.last_position = 0j
        self.inspected = False
        """Whether the puzzle has passed its inspection, with nothing moved since."""
        self.guided = GuidedState()
        self.answers: list[int] = []
        """In guided assembly, the index in `_events` of each answer that can be undone."""
        self._events: list[events.Event] = []
        self._lifted_to_skip: set[int] = set()
        """The pieces of `to_remove` that could stay if their skip were undone."""

    @classmethod
    def of(cls, history: Iterable[events.Event]) -> "RunState":
        run_state = cls()
        for number, event in enumerate(history, 1):
            run_state.restore(number, event)
        return run_state

    @property
    def absent(self) -> frozenset[int]:
        return frozenset(self.inventory.lost | self.inventory.set_aside.keys())

    @property
    def marks(self) -> list[Trial]:
        """The operator's verdicts that still count."""
        return [trial for trial in self.evidence if trial.by_operator]

    @property
    def skipped(self) -> list[int]:
        return [piece for piece, why in self.inventory.set_aside.items() if why == SKIPPED]

    @property
    def pieces_to_place(self) -> int:
        """How many pieces the finished puzzles are expected to hold."""
        return min(self.plan.slot_count, len(self.inventory.shapes) - len(self.absent))

    @property
    def build_evidence(self) -> list[Trial]:
        """The evidence whose rows and columns count from the same corner as the plan's."""
        return [trial for trial in self.evidence if trial.number >= self.build.first_trial]

    @property
    def stale(self) -> bool:
        """Whether the plan is out of date."""
        if not self.frame_rounds:
            return True
        news = self.rematched or self.overruled or self.pending_failure is not None
        return self.feedback and (news or self.absent != self.plan.absent)

    @property
    def frame_refuted(self) -> bool:
        """Whether the frame must be proposed again: its pieces have changed, or one has failed where it was tried."""
        if not self.frame_rounds or self.rematched or self.plan.frame & (self.absent - self.plan.absent):
            return True
        return self.pending_failure is not None and self.pending_failure.piece in self.plan.frame

    def bans(self, join: Join) -> bool:
        """Whether the active verdict on the join is incorrect."""
        trial = self.active_verdicts.get(canonical_join(join))
        return trial is not None and trial.verdict == Verdict.INCORRECT

    def restore(self, number: int, event: events.Event) -> None:
        """Apply an event from a file. Raises `InputError` if it contradicts the events before it."""
        try:
            self.apply(event)
            consistent = is_consistent(event, self.inventory, self.plan)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            consistent = False
        if not consistent:
            raise damaged(number)

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.AnswerUndone):
            guided, self.__dict__ = self.guided, RunState.of(self._events[: self.answers[-1]]).__dict__
            self.guided.after_undo(guided)
            return
        if isinstance(event, events.StepAnswered):
            self.answers.append(len(self._events))
        self._events.append(event)
        if isinstance(event, events.PieceMoving | events.PieceUnlocated):
            self.changes += event.piece in self.inventory.placed
        self.inventory.apply(event)
        self.guided.apply(event)
        self._note_for_summary(event)
        self._update_beliefs(event)

    def _update_beliefs(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self.feedback, self.withdrawal = event.feedback, event.withdrawal
                self.mirrored, self.supply = event.mirrored, event.supply
                self.policy = event.policy or PolicyName.FRAME_FIRST
                self.hints = BoxHints(event.box_size, event.box_pieces)
            case events.RunResumed():
                self._resume()
            case events.PhotosTaken():
                self._take_photos(event)
            case events.SidesMatched():
                self._match(event.corners)
                self.lid_places = [Place(*place) for place in event.lid]
            case events.PlanRevised():
                self._revise_plan(event)
            case events.VerdictEvent():
                self._feed_back(event)
            case events.MarkUndone():
                self._undo_mark(self.trials[event.trial])
            case events.PieceMoving() | events.PieceUnlocated():
                self.to_remove.discard(event.piece)
                self.inspected = False
            case events.PieceSetAside() if event.piece in self.inventory.placed - self.to_remove:
                self.to_remove.add(event.piece)
                self._lifted_to_skip.add(event.piece)
            case events.Inspected():
                self.inspected = event.in_place

    def _note_for_summary(self, event: events.Event) -> None:
        if isinstance(event, events.FaultNoticed):
            self.faults[event.fault] += 1
        elif isinstance(event, events.Warned) and event.text not in self.warnings:
            self.warnings.append(event.text)
        elif isinstance(event, events.PieceSetAside):
            self.orders["skips"] += event.reason == SKIPPED

    def _resume(self) -> None:
        """A rig's operator may have fixed the cause of a failure. A guided run goes on from the very same step."""
        self.inspected = False
        if not self.guided.active:
            self._renew_chances()

    def _take_photos(self, taken: events.PhotosTaken) -> None:
        self.answers, self.hints = [], BoxHints(self.hints.size, taken.box_pieces)
        self.rematched, self.inspected = True, False
        self._renew_chances()
        if not self.inventory.placed:
            self.plan = self.proposal = Plan()

    def _renew_chances(self) -> None:
        self.inventory.set_aside = {piece: why for piece, why in self.inventory.set_aside.items() if why == SKIPPED}
        self.attempts.clear()
        self.undecided.clear()
        self.build.renew_patience()
        latest = {(t.piece, t.joins, t.verdict, t.by_operator): t for t in self.evidence}  # Repeats count once.
        self.evidence = sorted(latest.values(), key=lambda trial: trial.number)

    def _match(self, corners: list[tuple[int, int, int, int]]) -> None:
        """Matching again can move a piece's corners. Its sides are then different ones, so its verdicts are dropped."""
        moves = (math.dist(old, new) for old, new in zip(self.corners, corners, strict=False))
        revised = {piece for piece, points in enumerate(moves) if points > _SAME_CORNER_POINTS}
        self.active_verdicts = {j: t for j, t in self.active_verdicts.items() if not {j[0] // 4, j[1] // 4} & revised}
        self.to_remove |= revised & self.inventory.placed
        self.evidence = [t for t in self.evidence if revised.isdisjoint(s // 4 for join in t.joins for s in join)]
        self.rematched |= corners != self.corners
        self.corners = corners

    def _revise_plan(self, revision: events.PlanRevised) -> None:
        old, self.plan = self.plan, self.plan.with_changes(revision)
        staying = self.inventory.placed - self.to_remove - set(revision.lift)
        if any(self.plan.entry(piece) != old.entry(piece) for piece in staying):  # A person's section has other slots.
            self.odds, self.build.first_trial = {}, len(self.trials)
        self.frame_rounds += revision.frame
        self.withdrawn += len({self.active_verdicts.pop(canonical_join(join)) for join in revision.withdrawn})
        self.withdrawals.update(map(canonical_join, revision.withdrawn))
        self.to_remove |= set(revision.lift) & self.inventory.placed
        self.pending_failure, self.revised_at = None, self.changes
        self.rematched = self.overruled = False
        self._lifted_to_skip.clear()
        if revision.by == "solver":
            self.proposal, self.odds = self.plan, {}
        if revision.restart:
            self.proposal, self.odds, self.build = Plan(), {}, Build(self.build.number + 1, len(self.trials))
        self.odds |= {Slot(*odds.slot): (self.changes, odds) for odds in revision.odds}
        self.tour = revision.tour if revision.frame else self.tour

    def _feed_back(self, event: events.VerdictEvent) -> None:
        piece, verdict, by_operator = event.piece, event.verdict, isinstance(event, events.VerdictOverruled)
        measured = event.model_dump(include={"misfit_mm", "presses", "coverage", "seam_mm"}, exclude_none=True)
        entry = None if by_operator else self.plan.entry(piece)
        trial = Trial(len(self.trials), piece, event.joins, verdict, by_operator, entry=entry, **measured)
        self.trials.append(trial)
        self.changes += 1
        if by_operator:
            self._overrule(trial)
        else:
            self.build.note_test(piece, len(event.joins), verdict == Verdict.INCORRECT, self.inventory.placed)
            self.verdicts[verdict] += 1
            self.attempts[piece] += verdict != Verdict.UNDECIDABLE
            self.undecided[piece] = self.undecided[piece] + 1 if verdict == Verdict.UNDECIDABLE else 0
            if piece in self.inventory.poses:
                self.last_position = self.inventory.poses[piece].position
        if verdict != Verdict.UNDECIDABLE:
            self.evidence.append(trial)
        if verdict == Verdict.INCORRECT:
            self.failures.update(trial.keys)
            self.pending_failure = trial
        for join in trial.keys if verdict != Verdict.UNDECIDABLE else ():
            self.active_verdicts.pop(join, None)
            self.active_verdicts[join] = trial

    def _overrule(self, trial: Trial) -> None:
        self.orders["marks"] += trial.verdict != Verdict.UNDECIDABLE
        if self.inventory.set_aside.pop(trial.piece, None) == SKIPPED:
            self.orders["undone"] += 1
            self.to_remove -= self._lifted_to_skip & {trial.piece}
        self._start_afresh_with(trial.piece)
        if trial.joins:
            self.evidence = [t for t in self.evidence if t.joins != trial.joins]
        else:
            self._forget_failures(trial.piece)
        if trial.verdict == Verdict.CORRECT:
            sides = {side for join in trial.joins for side in join}
            rivals = [j for j, t in self.active_verdicts.items() if t.verdict == Verdict.CORRECT and sides & set(j)]
            self.active_verdicts = {j: t for j, t in self.active_verdicts.items() if j not in rivals}

    def _undo_mark(self, mark: Trial) -> None:
        placed, joins_of = self.inventory.placed - self.to_remove, self.plan.joins_of

        def is_made(join: Join) -> bool:
            return {join[0] // 4, join[1] // 4} <= placed and join in joins_of.get(join[0] // 4, ())

        self.evidence, self.active_verdicts = without_mark(
            mark, self.trials, self.evidence, self.active_verdicts, is_made
        )
        self.failures -= Counter(mark.keys if mark.verdict == Verdict.INCORRECT else ())
        self.pending_failure = None if self.pending_failure == mark else self.pending_failure
        self.orders["undone"] += 1
        self.changes += 1
        self._start_afresh_with(mark.piece)

    def _start_afresh_with(self, piece: int) -> None:
        self.attempts[piece] = self.undecided[piece] = 0
        self.overruled = True
        self.build.renew_patience()

    def _forget_failures(self, piece: int) -> None:
        self.evidence = [t for t in self.evidence if t.piece != piece or t.verdict == Verdict.CORRECT]
        self.active_verdicts = {
            join: t for join, t in self.active_verdicts.items() if t.piece != piece or t.verdict == Verdict.CORRECT
        }
        self.failures = Counter({j: count for j, count in self.failures.items() if piece not in (j[0] // 4, j[1] // 4)})
