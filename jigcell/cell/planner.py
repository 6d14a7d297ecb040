"""Makes the next plan: which piece goes in which slot, which verdicts are withdrawn, and which pieces come out."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from jigcell.cell.belief_revision import Beliefs, revise_beliefs
from jigcell.cell.packing import pack, upright_poses
from jigcell.cell.plan import Plan
from jigcell.cell.run_state import RunState, Trial, canonical_join
from jigcell.config import InputError
from jigcell.config.table import Area
from jigcell.events import Join, PlanRevised
from jigcell.geometry import Pose
from jigcell.manipulation import PlacementTask
from jigcell.matching import Matches
from jigcell.solver import Layout, Solution, Verdict
from jigcell.solver.weak import connected_components

_MAX_MISFIT_MM = 0.1
"""Above this `misfit_mm`, a failed piece's neighbours are lifted one failure sooner. Assumed."""


class Planner:
    def __init__(self, matches: Matches, area: Area | None) -> None:
        self.matches, self._area = matches, area
        self._worker = ThreadPoolExecutor(1, "planner")
        self._presolved: tuple[Beliefs, Future[tuple[Solution, list[Join]]]] | None = None

    def presolve_failure(self, run_state: RunState, task: PlacementTask) -> None:
        """Start solving in the background for the case that this task fails, while the arm is still testing it."""
        if run_state.feedback:
            beliefs = Beliefs.of(run_state, Trial(len(run_state.trials), task.piece, task.joins, Verdict.INCORRECT))
            if self._presolved is None or self._presolved[0] != beliefs:
                self._cancel_presolve()
                self._presolved = beliefs, self._worker.submit(revise_beliefs, beliefs, self.matches)

    def revise(self, run_state: RunState) -> PlanRevised:
        """The next plan. Raises `InputError` if the first plan does not fit the table."""
        beliefs, old = Beliefs.of(run_state), run_state.plan
        presolved = self._presolved[1].result() if self._presolved and self._presolved[0] == beliefs else None
        self._cancel_presolve()
        solution, withdrawn = presolved or revise_beliefs(beliefs, self.matches)
        layouts = [_align_to_table(layout, number, run_state) for number, layout in enumerate(solution.layouts)]
        sites = self._sites(layouts, run_state, doubtful=bool(solution.doubtful))
        layouts = layouts[: len(sites)]
        pieces = [placement.piece for layout in layouts for placement in layout.placements]
        confidence = {piece: round(float(solution.confidence[piece]), 2) for piece in pieces}
        plan = Plan(tuple(layouts), tuple(sites), confidence, round(solution.cost, 3), run_state.absent)
        return plan.changes_from(old, withdrawn, _to_lift(run_state, plan, withdrawn))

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
                raise InputError(_too_large(sizes_mm, self._area, doubtful))
            sizes_mm.pop()
            if _sizes(layouts[: len(sizes_mm)]) == _sizes(old.layouts[: len(sizes_mm)]):
                return list(old.sites[: len(sizes_mm)])
        return [Pose.from_json(site.to_json()) for site in sites]  # Rounded as in the journal.


def _too_large(sizes_mm: Sequence[complex], area: Area, doubtful: bool) -> str:
    needed = " and ".join(f"{size.real:.0f} x {size.imag:.0f}" for size in sizes_mm)
    doubt = " If that is not its size, the outlines are too poor to solve: check the focus and the light."
    return (
        f"A puzzle of {needed} mm does not fit the assembly area of {area.size_mm[0]:.0f} x {area.size_mm[1]:.0f} mm. "
        f"Enlarge table.assembly, or use a smaller puzzle.{doubt if doubtful else ''}"
    )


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
    return lift | _disconnected(plan, placed - lift) if lift else lift


def _disconnected(plan: Plan, kept: set[int]) -> set[int]:
    """The pieces outside each puzzle's largest connected component. They were positioned against a lifted piece."""
    links = ((a // 4, b // 4) for piece in kept for a, b in plan.joins_of[piece] if b // 4 in kept)
    largest: dict[int, set[int]] = {}
    # The sort is stable, so a tie goes to the component with the lowest piece.
    for component in sorted(connected_components(kept, links), key=len, reverse=True):
        largest.setdefault(plan.slot_of[min(component)].puzzle, component)
    return kept.difference(*largest.values())
