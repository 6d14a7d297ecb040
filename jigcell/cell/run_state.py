"""Everything that the cell believes. Only events change it, so replaying a run's journal restores it exactly."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from jigcell import events
from jigcell.cell.plan import Plan
from jigcell.config import InputError
from jigcell.events import Join
from jigcell.lid import Place
from jigcell.options import NO_HINTS, BoxHints
from jigcell.perception import PieceInventory
from jigcell.solver import Verdict

SKIPPED = "the operator skipped it"


@dataclass(frozen=True)
class Trial:
    """One placement, and the verdict on the joins that it made or failed to make."""

    number: int
    piece: int
    joins: tuple[Join, ...]
    verdict: Verdict
    by_operator: bool = False
    misfit_mm: float = field(default=0.0, compare=False)
    """How badly the piece fitted its neighbours together, as they lay."""

    @property
    def keys(self) -> list[Join]:
        """The joins in canonical order, as `RunState` indexes them."""
        return [canonical_join(join) for join in self.joins]


def canonical_join(join: Join) -> Join:
    return min(join), max(join)


def damaged(number: int) -> InputError:
    return InputError(f"Record {number} of the journal is damaged. Restore the file, or start anew.")


class RunState:
    def __init__(self) -> None:
        self.inventory = PieceInventory()
        self.plan = Plan()
        self.feedback = self.withdrawal = True
        self.trials: list[Trial] = []
        self.active_verdicts: dict[Join, Trial] = {}
        """The verdict in force on each join, oldest first. With the scores, they make the method's matrix M."""
        self.pending_failure: Trial | None = None
        """The latest incorrect verdict that the plan does not yet reflect."""
        self.to_remove: set[int] = set()
        """Placed pieces that are to be lifted out."""
        self.failures: Counter[Join] = Counter()
        self.attempts: Counter[int] = Counter()
        self.undecided: Counter[int] = Counter()
        self.verdicts: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self.warnings: list[str] = []
        self.frame_rounds = self.withdrawn = 0
        self.corners: list[tuple[int, int, int, int]] = []
        self.hints = NO_HINTS
        self.lid_places: list[Place] = []
        self.last_position = 0j
        self.inspected = False
        """Whether the puzzle has passed its inspection, with nothing moved since."""
        self.answers: list[int] = []
        """In guided assembly, the index in `_events` of each answer that can be undone."""
        self._events: list[events.Event] = []
        self._must_replan = False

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
    def stale(self) -> bool:
        """Whether the plan is out of date."""
        if not self.frame_rounds:
            return True
        return self.feedback and (
            self._must_replan or self.pending_failure is not None or self.absent != self.plan.absent
        )

    @property
    def frame_open(self) -> bool:
        return not self.plan.frame or not self.plan.frame <= self.inventory.placed - self.to_remove

    def bans(self, join: Join) -> bool:
        """Whether the active verdict on the join is incorrect."""
        trial = self.active_verdicts.get(canonical_join(join))
        return trial is not None and trial.verdict == Verdict.INCORRECT

    def restore(self, number: int, event: events.Event) -> None:
        """Apply an event from a file. Raises `InputError` if it contradicts the events before it."""
        try:
            self.apply(event)
            consistent = self._is_consistent(event)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            consistent = False
        if not consistent:
            raise damaged(number)

    def _is_consistent(self, event: events.Event) -> bool:
        """Whether the event, once applied, names only pieces that exist, and places no piece that has no pose."""
        inventory = self.inventory
        named = [event.piece] if isinstance(event, events.PieceEvent) else []
        if isinstance(event, events.PieceChosen | events.VerdictEvent):
            named += [side // 4 for join in event.joins for side in join]
        if isinstance(event, events.SidesMatched):
            named += [place.piece for place in self.lid_places]
        if isinstance(event, events.PlanRevised):
            named += self.plan.slot_of
        no_pose = isinstance(event, events.VerdictGiven) and event.piece in inventory.placed - inventory.poses.keys()
        return not no_pose and all(piece in range(len(inventory.shapes)) for piece in named)

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.AnswerUndone):
            self.__dict__ = RunState.of(self._events[: self.answers[-1]]).__dict__
            return
        if isinstance(event, events.StepAnswered):
            self.answers.append(len(self._events))
        self._events.append(event)
        self.inventory.apply(event)
        self._note_for_summary(event)
        match event:
            case events.RunStarted():
                self.feedback, self.withdrawal = event.feedback, event.withdrawal
                self.hints = BoxHints(event.box_size, event.box_pieces)
            case events.RunResumed():
                self._resume()
            case events.SidesMatched():
                self._match(event.corners)
                self.lid_places = [Place(*place) for place in event.lid]
            case events.PlanRevised():
                self._revise_plan(event)
            case events.VerdictEvent():
                self._feed_back(event)
            case events.PieceMoving() | events.PieceUnlocated():
                self.to_remove.discard(event.piece)
                self.inspected = False
            case events.PieceSetAside() if event.piece in self.inventory.placed:
                self.to_remove.add(event.piece)
            case events.Inspected():
                self.inspected = event.in_place

    def _note_for_summary(self, event: events.Event) -> None:
        if isinstance(event, events.FaultNoticed):
            self.faults[event.fault] += 1
        elif isinstance(event, events.Warned) and event.text not in self.warnings:
            self.warnings.append(event.text)

    def _resume(self) -> None:
        """The operator may have fixed the cause of a failure, so every piece gets another chance."""
        self.inventory.set_aside = {piece: why for piece, why in self.inventory.set_aside.items() if why == SKIPPED}
        self.attempts.clear()
        self.undecided.clear()
        self.inspected = False

    def _match(self, corners: list[tuple[int, int, int, int]]) -> None:
        """Matching again can move a piece's corners. Its sides are then different ones, so its verdicts are dropped."""
        revised = {piece for piece, (old, new) in enumerate(zip(self.corners, corners, strict=False)) if old != new}
        self.active_verdicts = {j: t for j, t in self.active_verdicts.items() if not {j[0] // 4, j[1] // 4} & revised}
        self.to_remove |= revised & self.inventory.placed
        self._must_replan |= corners != self.corners
        self.corners = corners

    def _revise_plan(self, revision: events.PlanRevised) -> None:
        self.plan = self.plan.with_changes(revision)
        self.frame_rounds += revision.frame
        self.withdrawn += len({self.active_verdicts.pop(canonical_join(join)) for join in revision.withdrawn})
        self.to_remove |= set(revision.lift) & self.inventory.placed
        self.pending_failure, self._must_replan = None, False

    def _feed_back(self, event: events.VerdictEvent) -> None:
        piece, verdict, by_operator = event.piece, event.verdict, isinstance(event, events.VerdictOverruled)
        misfit_mm = event.misfit_mm if isinstance(event, events.VerdictGiven) else None
        trial = Trial(len(self.trials), piece, event.joins, verdict, by_operator, misfit_mm or 0.0)
        self.trials.append(trial)
        if by_operator:
            self._overrule(trial)
        else:
            self.verdicts[verdict] += 1
            self.attempts[piece] += verdict != Verdict.UNDECIDABLE
            self.undecided[piece] = self.undecided[piece] + 1 if verdict == Verdict.UNDECIDABLE else 0
            if piece in self.inventory.poses:
                self.last_position = self.inventory.poses[piece].position
        if verdict == Verdict.INCORRECT:
            self.failures.update(trial.keys)
            self.pending_failure = trial
        for join in trial.keys if verdict != Verdict.UNDECIDABLE else ():
            self.active_verdicts.pop(join, None)
            self.active_verdicts[join] = trial

    def _overrule(self, trial: Trial) -> None:
        self.attempts[trial.piece] = self.undecided[trial.piece] = 0
        self.inventory.set_aside.pop(trial.piece, None)
        self._must_replan = True
        if trial.verdict == Verdict.CORRECT:
            sides = {side for join in trial.joins for side in join}
            rivals = [j for j, t in self.active_verdicts.items() if t.verdict == Verdict.CORRECT and sides & set(j)]
            self.active_verdicts = {j: t for j, t in self.active_verdicts.items() if j not in rivals}
