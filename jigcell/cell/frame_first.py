"""The paper's policy: build one layout, frame first, and solve the whole puzzle again after each incorrect verdict."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from jigcell.cell.packing import pack, too_large, upright_poses
from jigcell.cell.plan import Plan
from jigcell.cell.policy import Choice
from jigcell.cell.run_state import RunState, Trial, canonical_join
from jigcell.cell.sequencing import next_task
from jigcell.cell.withdrawal import Findings, solve_again
from jigcell.config.table import Area, CellSettings
from jigcell.events import Join, PlanRevised
from jigcell.geometry import Pose
from jigcell.manipulation import PlacementTask
from jigcell.matching import Matches
from jigcell.solver import Layout, Solution, Verdict

_MAX_ATTEMPTS = 16
"""How often one piece is tried before it is set aside. Assumed."""
_MAX_MISFIT_MM = 0.1
"""Above this `misfit_mm`, a failed piece's neighbours are lifted one failure sooner. Assumed."""


class FrameFirstPolicy:
    """Implements `Policy`."""

    def __init__(self, matches: Matches, area: Area | None, settings: CellSettings) -> None:
        self.matches, self._area, self._settings = matches, area, settings
        self._worker = ThreadPoolExecutor(1, "solver")
        self._presolved: tuple[Findings, Future[tuple[Solution, list[Join]]]] | None = None

    def is_stale(self, run_state: RunState) -> bool:
        return run_state.stale

    def propose_frame(self, run_state: RunState) -> PlanRevised:
        return self.planned(run_state, *self.solved(run_state, tour=True))

    def propose_interior(self, run_state: RunState) -> PlanRevised:
        return self.planned(run_state, *self.solved(run_state, tour=False))

    def choose(self, run_state: RunState) -> Choice | None:
        task = next_task(run_state, self.matches, self._settings)
        return Choice(task) if task else None

    def expect_failure(self, run_state: RunState, task: PlacementTask) -> None:
        if run_state.feedback:
            failure = Trial(len(run_state.trials), task.piece, task.joins, Verdict.INCORRECT)
            findings = Findings.of(run_state, task.piece in run_state.plan.frame, failure)
            if self._presolved is None or self._presolved[0] != findings:
                self._cancel_presolve()
                self._presolved = findings, self._worker.submit(solve_again, findings, self.matches)

    def gives_up_on(self, run_state: RunState, piece: int) -> bool:
        return run_state.attempts[piece] >= _MAX_ATTEMPTS or not run_state.feedback

    def solved(self, run_state: RunState, tour: bool) -> tuple[Solution, list[Join]]:
        """The whole puzzle's solution, and the joins whose verdicts it contradicts."""
        findings = Findings.of(run_state, tour)
        presolved = self._presolved[1].result() if self._presolved and self._presolved[0] == findings else None
        self._cancel_presolve()
        return presolved or solve_again(findings, self.matches)

    def planned(self, run_state: RunState, solution: Solution, withdrawn: Sequence[Join]) -> PlanRevised:
        """Find a solution its place on the table. Raises `InputError` if the first one does not fit."""
        layouts = [_align_to_table(layout, number, run_state) for number, layout in enumerate(solution.layouts)]
        sites = self._sites(layouts, run_state, doubtful=bool(solution.doubtful))
        layouts = layouts[: len(sites)]
        pieces = [placement.piece for layout in layouts for placement in layout.placements]
        confidence = {piece: round(float(solution.confidence[piece]), 2) for piece in pieces}
        plan = Plan(tuple(layouts), tuple(sites), confidence, round(solution.cost, 3), run_state.absent)
        return plan.changes_from(run_state.plan, withdrawn, _to_lift(run_state, plan, withdrawn))

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _cancel_presolve(self) -> None:
        """Cancel the background solve, so that it does not delay one that is needed."""
        if self._presolved:
            self._presolved[1].cancel()
        self._presolved = None

    def _sites(self, layouts: Sequence[Layout], run_state: RunState, doubtful: bool) -> list[Pose]:
        """Where to build each layout. If not all fit, the last are dropped, or at the start it is an error."""
        old, refuse = run_state.plan, not run_state.trials
        if _sizes(layouts) == _sizes(old.layouts[: len(layouts)]):
            return list(old.sites[: len(layouts)])
        sizes_mm = [upright_poses(self.matches, layout)[1] for layout in layouts]
        while (sites := pack(sizes_mm, self._area, upright=bool(run_state.lid_places))) is None:
            if refuse and self._area and (len(sizes_mm) == 1 or not doubtful):
                raise too_large(sizes_mm, self._area, doubtful)
            sizes_mm.pop()
            if _sizes(layouts[: len(sizes_mm)]) == _sizes(old.layouts[: len(sizes_mm)]):
                return list(old.sites[: len(sizes_mm)])
        return [Pose.from_json(site.to_json()) for site in sites]  # Rounded as in the journal.


def _sizes(layouts: Sequence[Layout]) -> list[tuple[int, int]]:
    return [(layout.rows, layout.cols) for layout in layouts]


def _align_to_table(layout: Layout, number: int, run_state: RunState) -> Layout:
    """Turn the layout so that the most placed pieces keep their slots."""
    old, placed = run_state.plan, run_state.inventory.placed
    turns = [layout]
    for _ in range(3 if placed else 0):
        turns.append(turns[-1].turned())
    built = {(piece, old.entry(piece)) for piece in placed}
    return max(
        turns, key=lambda turned: sum((p.piece, (number, p.row, p.col, p.top)) in built for p in turned.placements)
    )


def _to_lift(run_state: RunState, plan: Plan, withdrawn: Sequence[Join]) -> set[int]:
    """The placed pieces that must come out for the new plan."""
    old, placed = run_state.plan, run_state.inventory.placed - run_state.to_remove

    def site(of: Plan, piece: int) -> tuple[list[float], int, int]:
        puzzle = of.slot_of[piece].puzzle
        return of.sites[puzzle].to_json(), of.layouts[puzzle].rows, of.layouts[puzzle].cols

    lift = {p for p in placed if plan.entry(p) != old.entry(p) or site(plan, p) != site(old, p)}
    # A join that has been made must be undone if an incorrect verdict on it is still active.
    made = {canonical_join(j) for piece in placed - lift for j in plan.joins_of[piece] if j[1] // 4 in placed}
    lift |= {run_state.active_verdicts[join].piece for join in made - set(withdrawn) if run_state.bans(join)} & placed
    for join in withdrawn:
        # If the solver insists on a piece that keeps failing, its neighbours may be badly seated.
        trial = run_state.active_verdicts[join]
        reach = min(run_state.failures[each] for each in trial.keys) - (1 if trial.misfit_mm > _MAX_MISFIT_MM else 2)
        if trial.verdict == Verdict.INCORRECT and reach > 0 and trial.piece in plan.slot_of:
            lift |= {placement.piece for placement in plan.around(plan.slot_of[trial.piece], reach)} & placed
    # Pieces that are cut off were positioned against a lifted piece.
    return lift | plan.disconnected(placed - lift) if lift else lift
