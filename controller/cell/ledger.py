"""All that the cell believes. It changes only by journal records, so a run's journal restores it exactly."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from config import InputError
from controller.cell.plan import Plan
from controller.motion import Join, Record, Stock
from controller.solver import Verdict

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
    """How badly the neighbours, as they lay, suited the piece."""

    @property
    def keys(self) -> list[Join]:
        return [key(join) for join in self.joins]


def key(join: Join) -> Join:
    return min(join), max(join)


def damaged(number: int) -> InputError:
    return InputError(f"Record {number} of the journal is damaged. Restore the file, or start anew.")


class Ledger:
    def __init__(self) -> None:
        self.stock = Stock()
        self.plan = Plan()
        self.feedback = self.withdrawal = True
        self.trials: list[Trial] = []
        self.standing: dict[Join, Trial] = {}
        """The verdict in force on each join, oldest first. With the scores, this is M."""
        self.refuting: Trial | None = None
        """The latest incorrect verdict that the plan has not yet taken in."""
        self.evicted: set[int] = set()
        """Placed pieces that are to be lifted out."""
        self.failures: Counter[Join] = Counter()
        self.attempts: Counter[int] = Counter()
        self.undecided: Counter[int] = Counter()
        self.verdicts: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()
        self.frame_rounds = self.withdrawn = 0
        self.corners: list[list[int]] = []
        self.last_position = 0j
        self.inspected = False
        """Whether the puzzle has passed its inspection, with nothing moved since."""
        self.answers: list[int] = []
        """Where each answer of a person who is the arm stands among the records in force."""
        self._records: list[Record] = []
        self._rematched = False

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Ledger":
        ledger = cls()
        for number, record in enumerate(records, 1):
            ledger.restore(number, record)
        return ledger

    @property
    def absent(self) -> frozenset[int]:
        return frozenset(self.stock.lost | self.stock.aside.keys())

    @property
    def stale(self) -> bool:
        """Whether the plan must be made again."""
        if not self.frame_rounds:
            return True
        return self.feedback and (self._rematched or self.refuting is not None or self.absent != self.plan.absent)

    @property
    def frame_open(self) -> bool:
        return not self.plan.frame or not self.plan.frame <= self.stock.placed - self.evicted

    def restore(self, number: int, record: Record) -> None:
        """Apply a record that has been read from a file."""
        try:
            self.apply(record)
            sound = self._agrees_with(record)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            sound = False
        if not sound:
            raise damaged(number)

    def _agrees_with(self, record: Record) -> bool:
        """Whether the record, once applied, names only pieces that exist, and places only one that lies somewhere."""
        named = [side // 4 for join in record.get("joins", ()) for side in join]
        named += [record["piece"]] if "piece" in record else []
        named += self.plan.place_of if record["kind"] == "plan" else []
        nowhere = record["kind"] == "verdict" and record["piece"] in self.stock.placed - self.stock.poses.keys()
        return not nowhere and all(piece in range(len(self.stock.shapes)) for piece in named)

    def apply(self, record: Record) -> None:
        if record["kind"] == "undone":
            self.__dict__ = Ledger.of(self._records[: self.answers[-1]]).__dict__
            return
        if record["kind"] == "answered":
            self.answers.append(len(self._records))
        self._records.append(record)
        self.stock.apply(record)
        match record["kind"]:
            case "started":
                self.feedback, self.withdrawal = record["feedback"], record["withdrawal"]
            case "resumed":
                self._resume()
            case "matched":
                self._match(record["corners"])
            case "plan":
                self._adopt(record)
            case "verdict" | "overruled":
                self._feed_back(record)
            case "moving" | "astray":
                self.evicted.discard(record["piece"])
                self.inspected = False
            case "aside" if record["piece"] in self.stock.placed:
                self.evicted.add(record["piece"])
            case "fault":
                self.faults[record["fault"]] += 1
            case "inspected":
                self.inspected = record["in_place"]

    def _resume(self) -> None:
        """The operator may have mended things, so every piece gets another chance."""
        self.stock.aside = {piece: reason for piece, reason in self.stock.aside.items() if reason == SKIPPED}
        self.attempts.clear()
        self.undecided.clear()
        self.inspected = False

    def _match(self, corners: list[list[int]]) -> None:
        """New pieces can change how an old one is cut into sides, and with that what its verdicts mean."""
        revised = {piece for piece, (old, new) in enumerate(zip(self.corners, corners, strict=False)) if old != new}
        self.standing = {j: t for j, t in self.standing.items() if not {j[0] // 4, j[1] // 4} & revised}
        self.evicted |= revised & self.stock.placed
        self._rematched |= corners != self.corners
        self.corners = corners

    def _adopt(self, record: Record) -> None:
        self.plan = self.plan.with_changes(record)
        self.frame_rounds += record["frame"]
        self.withdrawn += len({self.standing.pop(key((a, b))) for a, b in record["withdrawn"]})
        self.evicted |= set(record["lift"]) & self.stock.placed
        self.refuting, self._rematched = None, False

    def _feed_back(self, record: Record) -> None:
        piece, verdict, by_operator = record["piece"], Verdict(record["verdict"]), record["kind"] == "overruled"
        joins = tuple((a, b) for a, b in record["joins"])
        trial = Trial(len(self.trials), piece, joins, verdict, by_operator, record.get("misfit_mm", 0.0))
        self.trials.append(trial)
        if by_operator:
            self._overrule(trial)
        else:
            self.verdicts[verdict] += 1
            self.attempts[piece] += verdict != Verdict.UNDECIDABLE
            self.undecided[piece] = self.undecided[piece] + 1 if verdict == Verdict.UNDECIDABLE else 0
            if piece in self.stock.poses:
                self.last_position = self.stock.poses[piece].position
        if verdict == Verdict.INCORRECT:
            self.failures.update(trial.keys)
            self.refuting = trial
        for join in trial.keys if verdict != Verdict.UNDECIDABLE else ():
            self.standing.pop(join, None)
            self.standing[join] = trial

    def _overrule(self, trial: Trial) -> None:
        self.attempts[trial.piece] = self.undecided[trial.piece] = 0
        self.stock.aside.pop(trial.piece, None)
        self._rematched = True
        if trial.verdict == Verdict.CORRECT:
            sides = {side for join in trial.joins for side in join}
            rivals = [j for j, t in self.standing.items() if t.verdict == Verdict.CORRECT and sides & set(j)]
            self.standing = {j: t for j, t in self.standing.items() if j not in rivals}
