"""What each verdict shows, as a likelihood ratio. The rates behind them are learnt from the run's own tests."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import exp, prod
from statistics import median

from jigcell.cell.run_state import Trial
from jigcell.events import Join
from jigcell.solver import Verdict

# These values are assumed, and checked by benchmarks/feedback.py.
_PRIOR_TRIALS = 6
"""The weight, in tests, of the rates that a run starts with."""
_FULL_SEARCH, _PERSON, _MAX_SEAT_CHANCE = 0.9, 0.97, 0.97
"""The chance that a right piece seats in a search of all the rings, in a person's hands, and at the most."""
_WRONG_BY_ROBOT, _WRONG_BY_PERSON = (0.4, 0.03), (0.03, 0.02)
"""The chance that a likely wrong piece seats against one neighbour, and against several."""
_SHARE_OF_SEAT = 0.8
"""The exponent that each join gets of a seat against several. Above a half, since one wrong join mostly prevents it."""
_REPEAT_WEIGHT = 0.6
"""A repeated failure counts for less, because the cause of a miss may persist."""
_LIFTED = 0.7
"""An unconfirmed join is less likely by this factor each time that it is undone, so that lifts do not go in circles."""
_FREE_REPAIRS, _REPAIRED, MIN_DOUBT = 2, 0.4, 0.02
"""The same for a confirmed join, after so many times and down to a limit. If seating a piece again never lets the next
one in, it may be a look-alike."""
_OPERATOR = 1e6
_NATS_PER_WIDTH, _MIN_SEAM_RATIO = 1.0, 0.3
"""For each usual width by which a seam is wider than usual, and the limit of that."""
_MIN_MISS = 0.003
"""Repeated failures count for no more than this, since one cause may explain them all."""
_MAX_REPEATS = 5
"""A placement is given up when it has failed so often with its neighbours lying as they do."""


@dataclass(frozen=True)
class Failure:
    """A placement that has failed. It shows only that not all of its joins are true."""

    trial: Trial
    """The latest test of it."""
    repeats: int
    ratio: float
    """How much likelier the failures are if all the joins are true than if they are not."""


class Evidence:
    def __init__(self, trials: Sequence[Trial], made: Iterable[Join]) -> None:
        """`made` lists the joins that are on the table now."""
        self._trials = [trial for trial in trials if trial.joins]
        self._made = set(made)
        tests = [trial for trial in self._trials if not trial.by_operator]
        # Past tests are labelled in hindsight, by the joins that a seat against several neighbours has confirmed.
        confirmed = self._made.intersection(strong_joins(tests))
        claimed = {side for join in confirmed for side in join}
        right = [trial for trial in tests if confirmed.issuperset(trial.keys)]
        wrong = [t for t in tests if any(j not in confirmed and claimed.intersection(j) for j in t.keys)]
        self._seats, self._misses = (
            sorted(t.presses or 0 for t in right if t.verdict == v) for v in (Verdict.CORRECT, Verdict.INCORRECT)
        )
        priors = _WRONG_BY_PERSON if all(trial.presses is None for trial in tests) else _WRONG_BY_ROBOT
        self.wrong_seat_rates = [
            _seat_rate([t for t in wrong if (len(t.joins) > 1) == several], priors[several])
            for several in (False, True)
        ]
        """How often a wrong piece seats against one neighbour, and against several."""
        repeats = defaultdict(list)
        for trial in self._trials:
            if trial.verdict == Verdict.INCORRECT:
                repeats[frozenset(trial.joins)].append(trial)
            elif trial.verdict == Verdict.CORRECT:
                repeats.pop(frozenset(trial.joins), None)  # They were misses.
        self.failures = {joins: Failure(same[-1], len(same), self._ratio(same)) for joins, same in repeats.items()}
        self._repeats = repeats
        self._seated_at = {trial.piece: trial.number for trial in trials if trial.verdict == Verdict.CORRECT}
        self._rejected = [joins for joins, failure in self.failures.items() if not failure.ratio]
        self._usual_seam_mm = median([t.seam_mm for t in self._trials if t.seam_mm and len(t.joins) > 1] or [0])

    def join_factors(self) -> dict[Join, float]:
        """The ratios that belong to one join alone: those of seats, and of failures against one neighbour."""
        factors: dict[Join, float] = {}
        for trial in self._trials:
            if trial.verdict == Verdict.CORRECT:
                ratio = _OPERATOR if trial.by_operator else self._seat_ratio(trial)
                for join in trial.keys:  # A wrong piece that seats once will seat again, so only the best seat counts.
                    factors[join] = max(factors.get(join, 1), ratio ** (_SHARE_OF_SEAT if len(trial.joins) > 1 else 1))
        seats = Counter(join for trial in self._trials if trial.verdict == Verdict.CORRECT for join in trial.keys)
        strong = set(strong_joins(self._trials))
        for join, count in seats.items():
            lifts = count - (join in self._made)
            factors[join] *= (
                max(_REPAIRED ** max(lifts - _FREE_REPAIRS, 0), MIN_DOUBT) if join in strong else _LIFTED**lifts
            )
        for failure in self.failures.values():
            if len(failure.trial.joins) == 1 or failure.trial.by_operator:
                factors |= {join: factors.get(join, 1) * failure.ratio for join in failure.trial.keys}
        return factors

    def unchanged_repeats(self, joins: Collection[Join]) -> int:
        """How often a placement has failed since any of its neighbours last seated."""
        since = max((self._seated_at.get(theirs // 4, -1) for _, theirs in joins), default=-1)
        return sum(trial.number > since for trial in self._repeats.get(frozenset(joins), ()))

    def rules_out(self, joins: set[Join]) -> bool:
        """Whether the operator has rejected a placement, or it has been tried enough."""
        return any(rejected <= joins for rejected in self._rejected) or self.unchanged_repeats(joins) >= _MAX_REPEATS

    def blame(self) -> Counter[int]:
        """For each piece, how many others have failed beside it since it last seated."""
        counts = Counter[int]()
        for trial in self._trials:
            if trial.verdict == Verdict.CORRECT:
                counts[trial.piece] = 0
            else:
                counts.update(theirs // 4 for _, theirs in trial.joins)
        return counts

    def unquestioned(self) -> set[int]:
        """The pieces that have seated since the last failure."""
        seats = takewhile(lambda trial: trial.verdict == Verdict.CORRECT, reversed(self._trials))
        return {trial.piece for trial in seats}

    def exhausted_sides(self) -> set[int]:
        """The sides against which more than one candidate has failed."""
        counts = Counter(theirs for joins in self.failures for _, theirs in joins)
        return {side for side, count in counts.items() if count > 1}

    def _seat_ratio(self, trial: Trial) -> float:
        """A seam that measures wider than is usual in this run makes a seat count for less."""
        width = trial.seam_mm / self._usual_seam_mm if trial.seam_mm and self._usual_seam_mm else 1
        return _FULL_SEARCH / self._wrong_rate(trial) * max(exp(_NATS_PER_WIDTH * (1 - width)), _MIN_SEAM_RATIO)

    def _wrong_rate(self, trial: Trial) -> float:
        return self.wrong_seat_rates[len(trial.joins) > 1]

    def _ratio(self, failures: Sequence[Trial]) -> float:
        if any(trial.by_operator for trial in failures):
            return 0.0
        first, *repeats = (1 - self.seat_chance(trial) for trial in failures)
        if_right = max(first * prod(repeats) ** _REPEAT_WEIGHT, _MIN_MISS)
        return min(if_right / (1 - self._wrong_rate(failures[0]) * (1 - first)), 0.7)

    def seat_chance(self, trial: Trial) -> float:
        """The chance that a right piece would have seated in this test, going by those that are known to be right."""
        prior = _PERSON if trial.presses is None else trial.coverage or _FULL_SEARCH
        seats = len(self._seats) if trial.coverage is None else bisect(self._seats, trial.presses or 0)
        tests = len(self._seats) + len(self._misses)
        return min((seats + _PRIOR_TRIALS * prior) / (tests + _PRIOR_TRIALS), _MAX_SEAT_CHANCE)


def strong_joins(trials: Iterable[Trial]) -> list[Join]:
    """The joins of the pieces that seated against several neighbours, oldest first."""
    seats = (trial for trial in trials if trial.verdict == Verdict.CORRECT and len(trial.joins) > 1)
    return list(dict.fromkeys(join for trial in seats for join in trial.keys))


def _seat_rate(trials: Sequence[Trial], prior: float) -> float:
    seats = sum(trial.verdict == Verdict.CORRECT for trial in trials)
    return min((seats + _PRIOR_TRIALS * prior) / (len(trials) + _PRIOR_TRIALS), 0.8)
