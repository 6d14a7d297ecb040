"""The policy that keeps beliefs.

While every test succeeds it builds the solver's layout, just as the frame-first policy does. From the first failure, or
from the start if the layout is guesswork, that layout is only a prior. Each verdict is then weighed (`evidence`), the
probabilities near it are updated (`local_update`), the plan takes each open slot's best candidate (`assignment`), and
the test that gains most is made (`next_test`).
"""

from dataclasses import replace

import numpy as np
from threadpoolctl import ThreadpoolController

from jigcell.cell.beliefs import sizes
from jigcell.cell.beliefs.assignment import MIN_PROBABILITY, assign, slot_odds
from jigcell.cell.beliefs.evidence import MIN_DOUBT, Evidence, strong_joins
from jigcell.cell.beliefs.join_odds import JoinOdds, Sight
from jigcell.cell.beliefs.local_update import update_window
from jigcell.cell.beliefs.next_test import Ranked, best_test
from jigcell.cell.beliefs.site import Site
from jigcell.cell.frame_first import FrameFirstPolicy
from jigcell.cell.plan import Plan
from jigcell.cell.policy import Choice
from jigcell.cell.run_state import RunState, canonical_join
from jigcell.cell.sequencing import options, start_pose, task_for
from jigcell.config import InputError
from jigcell.config.table import Area, CellSettings
from jigcell.events import Join, PlanRevised
from jigcell.manipulation import PlacementTask
from jigcell.matching import Matches
from jigcell.matching.refit import PRIOR_SHARPNESS, for_poor_outlines, refit
from jigcell.solver import Solution, Verdict
from jigcell.solver.confidence import SURE
from jigcell.solver.costs import Costs, JoinVerdict
from jigcell.solver.frames import frames_of
from jigcell.solver.layout import joins_of

# These values are assumed, and checked by benchmarks/feedback.py.
_MIN_SURE_SHARE = 0.8
"""A layout is guesswork if the solver is sure of a smaller share of its pieces."""
_PARTIAL_SHARE = 0.1
"""With more holes than this for each piece, only part of the box is there."""
_PROPOSED_ODDS, _TOUR_ODDS = 5.0, 1.5
"""A join is so many times as likely if the solver was sure of it, or if it is in the latest tour of the frame."""
_WITHDRAWN_AGAIN = 0.3
"""The same for each further time that it was made and withdrawn. A look-alike would seat every time."""
_REFIT_AT, _MIN_FAILURES_TO_REFIT = (8, 16, 32, 64, 256), 4
"""The scorer is fitted again when so many joins are confirmed, unless it has hardly ever been wrong."""
_FEW_FAILURES = 12
"""The solver takes each failed join as banned, so after more failures than this it is not asked again."""
_PATIENCE, _PATIENCE_PER_PIECE = 40, 5
"""A build has stalled after so many failures without progress, and so many more for each of its braced pieces."""
_EARLY_SHARE, _MAX_RESTARTS = 0.4, 7
"""A stalled build is abandoned only if a smaller share of the pieces is braced, and only so often."""
_MAX_FRUITLESS, _MAX_FRUITLESS_PER_PIECE = 300, 10
"""The run ends after so many tests that do not enlarge the puzzle."""


class BeliefPolicy:
    """Implements `Policy`."""

    def __init__(self, matches: Matches, area: Area | None, settings: CellSettings) -> None:
        self.matches = self._first_matches = matches
        self._area, self._settings = area, settings
        self._solver = FrameFirstPolicy(matches, area, settings)
        self._threads = ThreadpoolController()
        self._fitted_to: tuple[list[Join], bool] = [], False
        """The confirmed joins, and whether the puzzle is grown."""
        self._sharpness = PRIOR_SHARPNESS
        self._sight: Sight | None = None

    def is_stale(self, run_state: RunState) -> bool:
        if run_state.stale or run_state.to_remove:
            return run_state.stale and not (run_state.to_remove and self._in_doubt(run_state))
        if not self._in_doubt(run_state) or self._is_fruitless(run_state):
            return False
        site = self._site(run_state)
        gain = best.gain if (best := self._best_test(site)) else 0
        if site.front and gain < SURE and run_state.revised_at < run_state.changes:
            return True
        # Before a long shot, or the end, every open slot is brought up to date.
        outdated = (slot for slot in site.front if site.updated_at(slot) < run_state.changes)
        return gain < MIN_PROBABILITY and not all(map(site.is_sure, outdated))

    def propose_frame(self, run_state: RunState) -> PlanRevised:
        grown = self._is_grown(run_state)
        # With more photos the solver may be sure. A person can keep what was grown, but an arm would have to lift it.
        if (grown and not run_state.guided.active) or (self._in_doubt(run_state) and not run_state.rematched):
            return self._update(run_state, self._tour(run_state))
        solution, withdrawn = self._solver.solved(run_state, tour=True)
        if (grown or not run_state.inventory.placed) and self._is_guesswork(solution, run_state):
            return self._update(run_state, self._tour(run_state), grown=True)
        try:
            return self._solver.planned(run_state, solution, withdrawn)
        except InputError:
            if not (solution.doubtful and sizes.is_one_puzzle(self.matches, self._in_box(run_state))):
                raise
            return self._update(run_state, self._tour(run_state), grown=True)  # The layout's size may be what is wrong.

    def propose_interior(self, run_state: RunState) -> PlanRevised:
        return self._update(run_state, None) if self._in_doubt(run_state) else self._solver.propose_interior(run_state)

    def choose(self, run_state: RunState) -> Choice | None:
        if not self._in_doubt(run_state):
            return self._solver.choose(run_state)
        if self._is_fruitless(run_state) or not (best := self._best_test(self._site(run_state))):
            return None
        plan, (_, piece, joins), grown = run_state.plan, best.option, self._is_grown(run_state)
        start = None if joins else (sizes.start_pose if grown else start_pose)(plan, self.matches, piece)
        task = task_for(run_state, best.option, start)
        # A layout with guesses in it would pull the piece away from its neighbours.
        layout = task.layout if task.sure and not grown else ()
        return Choice(replace(task, layout=layout, probability=plan.confidence[piece]), best.why)

    def expect_failure(self, run_state: RunState, task: PlacementTask) -> None:
        """An update is quick enough to wait for."""

    def gives_up_on(self, run_state: RunState, piece: int) -> bool:
        return False

    def close(self) -> None:
        self._solver.close()

    def _in_doubt(self, run_state: RunState) -> bool:
        """Whether the solver's layout has failed a test, was guesswork, or has left both a hole and a spare piece."""
        plan, loose = run_state.plan, run_state.inventory.loose
        if not plan.layouts:
            return False
        if run_state.pending_failure or plan is not run_state.proposal:
            return True
        unfinished = run_state.failures or (plan.holes and loose - plan.slot_of.keys())
        return bool(unfinished) and self._solver.choose(run_state) is None

    def _is_grown(self, run_state: RunState) -> bool:
        """Whether the puzzle is grown from a corner with no layout to follow."""
        return bool(run_state.plan.layouts) and not run_state.proposal.layouts

    def _may_grow(self, run_state: RunState) -> bool:
        """A person's built part cannot be grown from a corner, and growing a part of a box only wastes their time."""
        return not (run_state.guided.photos.part_of_box or any(piece.built for piece in self.matches.pieces))

    def _is_guesswork(self, solution: Solution, run_state: RunState) -> bool:
        """A layout of part of a box is never sure. But it is no guess if it has a place for every piece."""
        present = [piece for piece in self._in_box(run_state) if piece not in run_state.absent]
        if not (present and self._may_grow(run_state)) or not sizes.is_one_puzzle(
            self.matches, self._in_box(run_state)
        ):
            return False
        missing = len(solution.holes) - len(run_state.inventory.set_aside)
        if len(solution.layouts) == 1 and not solution.strays and missing > _PARTIAL_SHARE * len(present):
            return False
        return float(np.mean(solution.confidence[present] >= SURE)) < _MIN_SURE_SHARE

    def _is_fruitless(self, run_state: RunState) -> bool:
        limit = min(_MAX_FRUITLESS, _MAX_FRUITLESS_PER_PIECE * len(self.matches.pieces))
        return run_state.build.tests_since_grown > limit

    def _in_box(self, run_state: RunState) -> list[int]:
        """The pieces that count towards the puzzle's size. One that is set aside still has its slot."""
        return sorted(set(range(len(self.matches.pieces))) - run_state.inventory.lost)

    def _sizes(self, run_state: RunState) -> dict[sizes.Size, float]:
        priors = sizes.size_priors(self.matches, self._in_box(run_state), run_state.hints)
        return sizes.size_probabilities(priors, self.matches, run_state.build_evidence)

    def _site(self, run_state: RunState) -> Site:
        return Site(run_state, run_state.plan, self._sizes(run_state) if self._is_grown(run_state) else {})

    def _best_test(self, site: Site) -> Ranked | None:
        self._refit(site.run_state)
        scouting = sizes.may_move(site.plan, site.sizes, self.matches, self._area)
        return best_test(site, options(site.run_state, self.matches, self._settings), scouting)

    def _update(self, run_state: RunState, tour: list[Join] | None, grown: bool = False) -> PlanRevised:
        if fresh := self._restart(run_state) or self._second_opinion(run_state):
            return fresh.model_copy(update={"tour": tour} if tour else {})
        plan, likely_sizes = run_state.plan, {}
        if grown or self._is_grown(run_state):
            likely_sizes = self._sizes(run_state)
            plan = sizes.resized(plan, likely_sizes, self.matches, self._area)
        site = Site(run_state, plan, likely_sizes)
        evidence = Evidence(run_state.evidence, _joins_among(plan, site.placed_pieces))
        with self._threads.limit(limits=1, user_api="blas"):  # Sums must not depend on the number of cores.
            odds = self._odds(run_state, evidence, run_state.tour if tour is None else tour)
            update = update_window(site, self.matches.table, odds, evidence)
        plan, lift = assign(site, update, evidence, odds.polarity)
        lift |= run_state.inventory.placed - run_state.to_remove - site.placed_pieces
        before, after = (_joins_among(each, set(each.slot_of)) for each in (run_state.plan, plan))
        withdrawn = sorted(j for j in (before - after).intersection(run_state.active_verdicts) if not run_state.bans(j))
        fields = {"by": "beliefs", "odds": slot_odds(update)} | ({"tour": tour} if tour else {})
        return plan.changes_from(run_state.plan, withdrawn, lift).model_copy(update=fields)

    def _second_opinion(self, run_state: RunState) -> PlanRevised | None:
        """The solver's new layout, if a sure placement has failed again and another whole layout explains that.

        Local updates are slow to see that two look-alikes far apart have changed places.
        """
        plan, trial = run_state.plan, run_state.pending_failure
        if not trial or self._is_grown(run_state) or run_state.verdicts[Verdict.INCORRECT] > _FEW_FAILURES:
            return None
        again = sum(t.joins == trial.joins and t.verdict == Verdict.INCORRECT for t in run_state.evidence) == 2
        if not (again and trial.piece in plan.slot_of and plan.sure(trial.piece)):
            return None
        revision = self._solver.propose_interior(run_state)
        other = plan.with_changes(revision)
        whole = other.sites == plan.sites and len(other.slot_of) >= len(run_state.proposal.slot_of)
        return revision if whole and not set(trial.joins) <= set(other.joins_of.get(trial.piece, ())) else None

    def _restart(self, run_state: RunState) -> PlanRevised | None:
        """Begin at another corner if this build has stalled early. Its outlines may be poor, or its first joins wrong.

        What the tests have shown about each join is kept.
        """
        build, pieces = run_state.build, self._in_box(run_state)
        stalled = build.failures_since_braced > _PATIENCE * (1 + build.number / 2) + _PATIENCE_PER_PIECE * build.braced
        stalled |= self._is_walled_in(run_state)
        early = build.braced < _EARLY_SHARE * len(pieces) and build.number < _MAX_RESTARTS and self._may_grow(run_state)
        if not (stalled and early and len(run_state.plan.layouts) == 1 and sizes.is_one_puzzle(self.matches, pieces)):
            return None
        likely = sizes.size_probabilities(sizes.size_priors(self.matches, pieces, run_state.hints), self.matches, [])
        try:
            plan = sizes.resized(Plan(absent=run_state.absent), likely, self.matches, self._area)
        except InputError:
            return None
        revision = plan.changes_from(run_state.plan, [], run_state.inventory.placed)
        return revision.model_copy(update={"by": "beliefs", "restart": True})

    def _is_walled_in(self, run_state: RunState) -> bool:
        """Whether a person has just failed to find a second piece, with next to nothing grown."""
        skipped = set(run_state.skipped)
        early = run_state.guided.active and self._is_grown(run_state) and not run_state.build.braced
        return early and bool(run_state.inventory.placed and len(skipped) > 1 and skipped - run_state.plan.absent)

    def _tour(self, run_state: RunState) -> list[Join]:
        """The frame's cheapest tour on M. A seat enters M as zero, and a failure of one join as almost infinity."""
        made = _joins_among(run_state.plan, run_state.inventory.placed - run_state.to_remove)
        failed = {t.keys[0] for t in run_state.evidence if t.verdict == Verdict.INCORRECT and len(t.joins) == 1}
        verdicts = [JoinVerdict(*join, Verdict.CORRECT) for join in sorted(made)]
        verdicts += [JoinVerdict(*join, Verdict.INCORRECT) for join in sorted(failed - made)]
        frames = frames_of(Costs(self.matches.table, verdicts, run_state.absent))
        return sorted({join for frame in frames for join in joins_of(frame.placements)} - made)

    def _odds(self, run_state: RunState, evidence: Evidence, tour: list[Join]) -> JoinOdds:
        self._refit(run_state)
        if self._sight is None or self._sight.matches is not self.matches:
            self._sight = Sight(self.matches, self._sharpness)
        proposal, factors = run_state.proposal, evidence.join_factors()
        proposed = _joins_among(proposal, set(filter(proposal.sure, proposal.slot_of)))
        for joins, odds in ((sorted(proposed), _PROPOSED_ODDS), (tour, _TOUR_ODDS)):
            factors |= {join: factors.get(join, 1) * odds for join in joins}
        for join, times in run_state.withdrawals.items():
            factors[join] = factors.get(join, 1) * max(_WITHDRAWN_AGAIN ** (times - 1), MIN_DOUBT)
        return self._sight.odds(factors, evidence.exhausted_sides())

    def _refit(self, run_state: RunState) -> None:
        joins = strong_joins(run_state.evidence) if run_state.failures.total() >= _MIN_FAILURES_TO_REFIT else []
        joins = joins[: max((count for count in _REFIT_AT if count <= len(joins)), default=0)]
        if (fitted_to := (joins, self._is_grown(run_state))) == self._fitted_to:
            return
        self._fitted_to, first = fitted_to, self._first_matches
        if joins:
            self.matches, self._sharpness = refit(first, np.array(joins))
        else:
            self.matches = for_poor_outlines(first) if self._is_grown(run_state) else first
            self._sharpness = PRIOR_SHARPNESS


def _joins_among(plan: Plan, pieces: set[int]) -> set[Join]:
    planned = pieces.intersection(plan.slot_of)
    return {canonical_join(join) for piece in planned for join in plan.joins_of[piece] if join[1] // 4 in planned}
