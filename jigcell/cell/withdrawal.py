"""The frame-first policy's step: after an incorrect verdict, solve again, and decide whether a verdict was wrong.

Each hypothesis is a set of verdicts to solve without. The winning solution has the least sum of its cost and the
penalties for the verdicts that it contradicts. Those verdicts are withdrawn.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from jigcell.cell.plan import Plan
from jigcell.cell.run_state import RunState, Trial
from jigcell.events import Join
from jigcell.lid import lid_layouts
from jigcell.matching import Matches
from jigcell.options import BoxHints
from jigcell.solver import Layout, Solution, Verdict, solve
from jigcell.solver.costs import JoinVerdict

# Penalties are in nats, like the solver's costs. These values are assumed, and tested only in the simulator.
_SURPRISE = 5.0
"""Verdicts are questioned when a failure makes the best plan worse by more than this."""
_FALSE_SEAT, _FALSE_FAILURE, _FALSE_OPERATOR = 1.5, 14.0, 1e4
"""For supposing that a wrong join seated, that a true one failed (doubled per repeat), or that the operator erred."""
_HOLE_AND_SPARE = 30.0
"""For a hole together with a spare piece. A box seldom has both."""
_MAX_FAILURES = 4
"""A join that has failed so often is not tried again."""


@dataclass(frozen=True)
class Findings:
    """A copy of the part of `RunState` that the next plan depends on, for use on another thread."""

    plan: Plan
    active_verdicts: dict[Join, Trial]
    failures: Counter[Join]
    pending_failure: Trial | None
    absent: frozenset[int]
    withdrawal: bool
    hints: BoxHints
    start: Sequence[Layout]
    """The layouts that the search starts from: the plan's, or at first the lid's."""
    tour: bool
    """Whether the frame is solved again as a tour on M. If not, the interior is repaired within it."""

    @classmethod
    def of(cls, state: RunState, tour: bool, expected: Trial | None = None) -> "Findings":
        """The findings now, or as they will be after an `expected` incorrect verdict."""
        joins = expected.keys if expected else []
        verdicts = {join: trial for join, trial in state.active_verdicts.items() if join not in joins}
        verdicts |= dict.fromkeys(joins, expected) if expected else {}
        pending = expected or state.pending_failure
        failures, start = state.failures + Counter(joins), state.plan.layouts or lid_layouts(state.lid_places)
        return cls(state.plan, verdicts, failures, pending, state.absent, state.withdrawal, state.hints, start, tour)


def solve_again(findings: Findings, matches: Matches) -> tuple[Solution, list[Join]]:
    """The solution to build next, and the joins whose verdicts must be withdrawn for it."""
    verdicts, failed = findings.active_verdicts, findings.pending_failure

    def solve_without(ignored: Collection[Join]) -> Solution:
        kept = [JoinVerdict(*join, trial.verdict) for join, trial in verdicts.items() if join not in ignored]
        return solve(
            matches,
            verdicts=kept,
            previous=findings.start,
            absent=findings.absent,
            hints=findings.hints,
            tour=findings.tour,
        )

    best = solve_without(())
    if not findings.withdrawal:
        return best, []
    if failed and not failed.by_operator and _is_surprising(findings, failed, best):
        candidates = [best, *map(solve_without, _hypotheses(findings, failed))]
        best = min(candidates, key=lambda solution: solution.cost + _penalty(findings, solution))
    final = {j for j, t in verdicts.items() if t.verdict == Verdict.INCORRECT and findings.failures[j] >= _MAX_FAILURES}
    return best, [join for join in _contradicted(findings, best) if join not in final]


def _is_surprising(findings: Findings, failed: Trial, solution: Solution) -> bool:
    if solution.broken or failed.piece in solution.strays:
        return True
    return solution.cost > findings.plan.cost + _SURPRISE or len(_related_failures(findings, failed)) > 2


def _related_failures(findings: Findings, failed: Trial) -> set[Trial]:
    """The active incorrect verdicts on this piece, and on other pieces in this slot."""
    sides = {theirs for _, theirs in failed.joins}
    failures = (trial for trial in findings.active_verdicts.values() if trial.verdict == Verdict.INCORRECT)
    return {t for t in failures if t.piece == failed.piece or any(theirs in sides for _, theirs in t.joins)}


def _hypotheses(findings: Findings, failed: Trial) -> Iterator[set[Join]]:
    """One hypothesis for each neighbour being the wrong piece, and one for the least repeated failures being false."""
    related = _related_failures(findings, failed)
    # A wrong piece has usually swapped with another, which may be anywhere. So every seated join is questioned.
    seated = {j for j, t in findings.active_verdicts.items() if t.verdict == Verdict.CORRECT and not t.by_operator}
    for _, theirs in failed.joins:
        # If this neighbour is wrong, failures beside it say nothing about the other neighbours.
        beside_it = [trial for trial in related if any(side == theirs for _, side in trial.joins)]
        yield seated | {join for trial in beside_it for join in trial.keys if theirs not in join}
    fewest = min((_repeats(findings, trial) for trial in related), default=0)
    yield seated | {join for trial in related if _repeats(findings, trial) == fewest for join in trial.keys}


def _contradicted(findings: Findings, solution: Solution) -> list[Join]:
    return [
        join
        for join, trial in findings.active_verdicts.items()
        if (join in solution.joins) != (trial.verdict == Verdict.CORRECT)
        and not {join[0] // 4, join[1] // 4} & findings.absent
        and not (trial.by_operator and trial.verdict == Verdict.INCORRECT)
    ]


def _penalty(findings: Findings, solution: Solution) -> float:
    contradicted = _contradicted(findings, solution)
    penalty = _HOLE_AND_SPARE * min(len(solution.holes), len(solution.strays))
    for trial in sorted({findings.active_verdicts[join] for join in contradicted}, key=lambda trial: trial.number):
        if trial.by_operator:
            penalty += _FALSE_OPERATOR
        elif trial.verdict == Verdict.CORRECT:
            penalty += _FALSE_SEAT * sum(join in contradicted for join in trial.keys)
        elif all(join in solution.joins for join in trial.keys):
            penalty += _FALSE_FAILURE * 2 ** (_repeats(findings, trial) - 1)
    return penalty


def _repeats(findings: Findings, trial: Trial) -> int:
    """How often all of a trial's joins have failed."""
    return min((findings.failures[join] for join in trial.keys), default=1)
