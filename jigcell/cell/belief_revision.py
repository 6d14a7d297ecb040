"""Solves again after an incorrect verdict, and asks whether some verdict is what is wrong.

Each suspicion is a set of findings to solve without. The cheapest answer wins, once it has paid for every verdict
that it goes against. Those verdicts are withdrawn.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from jigcell.cell.plan import Plan
from jigcell.cell.run_state import RunState, Trial
from jigcell.events import Join
from jigcell.solver import Solution, Verdict

Standing = Mapping[Join, Trial]

# All in nats, like the solver's costs.
STRAIN = 5.0
"""A verdict that makes the best plan worse by more than this is in tension with the shapes."""
WRONG_SEAT = 1.5
"""The price of supposing that a wrong join seated."""
WRONG_FAILURE = 14.0
"""The price of supposing that a true join failed. It doubles with each further failure of that join."""
LEFT_OVER = 30.0
"""The price of a hole and a spare piece together. A box seldom has both, whatever the shapes say."""
_OPERATOR = 1e4
FINAL_FAILURES = 4
"""A join that has failed so often is not tried again."""


@dataclass(frozen=True)
class Evidence:
    """The part of the ledger that a new plan depends on."""

    plan: Plan
    active_verdicts: dict[Join, Trial]
    failures: Counter[Join]
    pending_failure: Trial | None
    absent: frozenset[int]
    withdrawal: bool

    @classmethod
    def of(cls, run_state: RunState, expected: Trial | None = None) -> "Evidence":
        """As it is, or as it will be after an incorrect verdict that is expected."""
        active_verdicts, failures = dict(run_state.active_verdicts), run_state.failures.copy()
        for join in expected.keys if expected else ():
            active_verdicts.pop(join, None)
        if expected:
            active_verdicts |= dict.fromkeys(expected.keys, expected)
            failures.update(expected.keys)
        return cls(
            run_state.plan,
            active_verdicts,
            failures,
            expected or run_state.pending_failure,
            run_state.absent,
            run_state.withdrawal,
        )


def revise_beliefs(evidence: Evidence, solve: Callable[[Standing], Solution]) -> tuple[Solution, list[Join]]:
    """The solution to work to, and the joins whose verdicts are withdrawn for it."""
    best = solve(evidence.active_verdicts)
    if not evidence.withdrawal:
        return best, []
    if _strained(evidence, best):
        for doubted in _suspicions(evidence):
            other = solve({join: trial for join, trial in evidence.active_verdicts.items() if join not in doubted})
            best = min(best, other, key=lambda solution: solution.cost + _price(evidence, solution))
    final = {j for j, trial in evidence.active_verdicts.items() if trial.verdict == Verdict.INCORRECT}
    final = {join for join in final if evidence.failures[join] >= FINAL_FAILURES}
    return best, [join for join in _against(evidence, best) if join not in final]


def _strained(evidence: Evidence, solution: Solution) -> bool:
    failed = evidence.pending_failure
    if failed is None or failed.by_operator:
        return False
    if solution.broken or failed.piece in solution.strays:
        return True
    return solution.cost > evidence.plan.cost + STRAIN or len(_related(evidence, failed)) > 2


def _related(evidence: Evidence, failed: Trial) -> set[Trial]:
    """The standing failures of this piece, and of other pieces at this place."""
    sides = {theirs for _, theirs in failed.joins}
    return {
        trial
        for trial in evidence.active_verdicts.values()
        if trial.verdict == Verdict.INCORRECT
        and (trial.piece == failed.piece or any(theirs in sides for _, theirs in trial.joins))
    }


def _suspicions(evidence: Evidence) -> Iterator[set[Join]]:
    if (failed := evidence.pending_failure) is None:
        return
    related = _related(evidence, failed)
    # A wrong piece has usually changed places with another, which may lie anywhere. The shapes keep the rest in place.
    seated = {
        j for j, trial in evidence.active_verdicts.items() if trial.verdict == Verdict.CORRECT and not trial.by_operator
    }
    for _, theirs in failed.joins:
        # That neighbour is the wrong one, so failures beside it say nothing about the other neighbours.
        beside_it = [trial for trial in related if any(side == theirs for _, side in trial.joins)]
        yield seated | {join for trial in beside_it for join in trial.keys if theirs not in join}
    fewest = min((_repeats(evidence, trial) for trial in related), default=0)
    yield seated | {join for trial in related if _repeats(evidence, trial) == fewest for join in trial.keys}


def _against(evidence: Evidence, solution: Solution) -> list[Join]:
    return [
        join
        for join, trial in evidence.active_verdicts.items()
        if (join in solution.joins) != (trial.verdict == Verdict.CORRECT)
        and not {join[0] // 4, join[1] // 4} & evidence.absent
        and not (trial.by_operator and trial.verdict == Verdict.INCORRECT)
    ]


def _price(evidence: Evidence, solution: Solution) -> float:
    against = _against(evidence, solution)
    price = LEFT_OVER * _left_over(solution)
    for trial in sorted({evidence.active_verdicts[join] for join in against}, key=lambda trial: trial.number):
        if trial.by_operator:
            price += _OPERATOR
        elif trial.verdict == Verdict.CORRECT:
            price += WRONG_SEAT * sum(join in against for join in trial.keys)
        elif all(join in solution.joins for join in trial.keys):
            price += WRONG_FAILURE * 2 ** (_repeats(evidence, trial) - 1)
    return price


def _left_over(solution: Solution) -> int:
    return min(len(solution.holes), len(solution.strays))


def _repeats(evidence: Evidence, trial: Trial) -> int:
    return min((evidence.failures[join] for join in trial.keys), default=1)
