"""Turns the ledger into the next plan: what goes where, which verdicts go, and which pieces must come out again."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from jigcell.cell.belief_revision import Evidence, Standing, revise_beliefs
from jigcell.cell.packing import laid_out, pack
from jigcell.cell.plan import Plan
from jigcell.cell.run_state import RunState, Trial, canonical_join
from jigcell.config import InputError
from jigcell.config.table import Area
from jigcell.events import Join, PlanRevised
from jigcell.geometry import Pose
from jigcell.manipulation import PlacementTask
from jigcell.matching import Matches
from jigcell.solver import JoinVerdict, Layout, Solution, Verdict, solve

_CONFIDENCE_DIGITS = 2
_ASKEW_MM = 0.1


class Planner:
    def __init__(self, matches: Matches, area: Area | None) -> None:
        self.matches, self._area = matches, area
        self._worker = ThreadPoolExecutor(1, "planner")
        self._foreseen: tuple[Evidence, Future[tuple[Solution, list[Join]]]] | None = None

    def foresee(self, run_state: RunState, task: PlacementTask) -> None:
        """Start on the plan that follows if this job fails, while the arm is still finding out."""
        if run_state.feedback:
            evidence = Evidence.of(run_state, Trial(len(run_state.trials), task.piece, task.joins, Verdict.INCORRECT))
            if self._foreseen is None or self._foreseen[0] != evidence:
                self._forget()
                self._foreseen = evidence, self._worker.submit(self._reconsider, evidence)

    def revise(self, run_state: RunState) -> PlanRevised:
        """The next plan. Raises `InputError` if the first plan does not fit the table."""
        evidence, old = Evidence.of(run_state), run_state.plan
        foreseen = self._foreseen[1].result() if self._foreseen and self._foreseen[0] == evidence else None
        self._forget()
        solution, withdrawn = foreseen or self._reconsider(evidence)
        layouts = [_as_built(layout, number, run_state) for number, layout in enumerate(solution.layouts)]
        sites = self._sites(layouts, old, refuse=not run_state.trials, in_doubt=bool(solution.doubtful))
        layouts = layouts[: len(sites)]
        pieces = [placement.piece for layout in layouts for placement in layout.placements]
        confidence = {piece: round(float(solution.confidence[piece]), _CONFIDENCE_DIGITS) for piece in pieces}
        plan = Plan(tuple(layouts), tuple(sites), confidence, round(solution.cost, 3), run_state.absent)
        lift = _to_lift(run_state, plan, withdrawn)
        return plan.changes_from(old, withdrawn, lift)

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _forget(self) -> None:
        """A plan that is no longer wanted must not queue ahead of one that is."""
        if self._foreseen:
            self._foreseen[1].cancel()
        self._foreseen = None

    def _reconsider(self, evidence: Evidence) -> tuple[Solution, list[Join]]:
        def solved(active_verdicts: Standing) -> Solution:
            findings = [JoinVerdict(*join, trial.verdict) for join, trial in active_verdicts.items()]
            return solve(self.matches, findings=findings, previous=evidence.plan.layouts, absent=evidence.absent)

        return revise_beliefs(evidence, solved)

    def _sites(self, layouts: Sequence[Layout], old: Plan, refuse: bool, in_doubt: bool) -> list[Pose]:
        """As before, unless a size has changed. If all will not fit, late or doubtful extra layouts go."""
        if _sizes(layouts) == _sizes(old.layouts[: len(layouts)]):
            return list(old.sites[: len(layouts)])
        sizes_mm = [laid_out(self.matches, layout)[1] for layout in layouts]
        while (sites := pack(sizes_mm, self._area)) is None:
            if refuse and self._area and (len(sizes_mm) == 1 or not in_doubt):
                raise InputError(_too_large(sizes_mm, self._area, in_doubt))
            sizes_mm.pop()
            if _sizes(layouts[: len(sizes_mm)]) == _sizes(old.layouts[: len(sizes_mm)]):
                return list(old.sites[: len(sizes_mm)])
        return [Pose.from_json(site.to_json()) for site in sites]


def _too_large(sizes_mm: Sequence[complex], area: Area, in_doubt: bool) -> str:
    needed = " and ".join(f"{size.real:.0f} x {size.imag:.0f}" for size in sizes_mm)
    return (
        f"A puzzle of {needed} mm does not fit the assembly area of {area.size_mm[0]:.0f} x {area.size_mm[1]:.0f} mm. "
        "Enlarge table.assembly, or use a smaller puzzle."
        + " If that is not its size, the outlines are too poor to solve: check the focus and the light."
        * in_doubt
    )


def _sizes(layouts: Sequence[Layout]) -> list[tuple[int, int]]:
    return [(layout.rows, layout.cols) for layout in layouts]


def _as_built(layout: Layout, number: int, run_state: RunState) -> Layout:
    """The layout the way up that keeps the most placed pieces where they are."""
    old, placed = run_state.plan, run_state.inventory.placed
    ways = [layout]
    for _ in range(3 if placed else 0):
        ways.append(ways[-1].turned())
    return max(
        ways,
        key=lambda way: sum(
            p.piece in placed and old.entry(p.piece) == (number, p.row, p.col, p.top) for p in way.placements
        ),
    )


def _to_lift(run_state: RunState, plan: Plan, withdrawn: Sequence[Join]) -> set[int]:
    old, placed = run_state.plan, run_state.inventory.placed - run_state.to_remove

    def site(of: Plan, piece: int) -> tuple[list[float], int, int]:
        puzzle = of.place_of[piece].puzzle
        return of.sites[puzzle].to_json(), of.layouts[puzzle].rows, of.layouts[puzzle].cols

    lift = {p for p in placed if plan.entry(p) != old.entry(p) or site(plan, p) != site(old, p)}
    banned = {join for join, trial in run_state.active_verdicts.items() if trial.verdict == Verdict.INCORRECT} - set(
        withdrawn
    )
    lift |= {
        run_state.active_verdicts[canonical_join(join)].piece
        for piece in placed - lift
        for join in plan.beside[piece]
        if join[1] // 4 in placed and canonical_join(join) in banned
    } & placed
    for join in withdrawn:
        # A piece that the shapes insist on, and that keeps failing, may have neighbours that lie badly.
        trial = run_state.active_verdicts[join]
        reach = min(run_state.failures[each] for each in trial.keys) - (1 if trial.misfit_mm > _ASKEW_MM else 2)
        if trial.verdict == Verdict.INCORRECT and reach > 0 and trial.piece in plan.place_of:
            lift |= {placement.piece for placement in plan.around(plan.place_of[trial.piece], reach)} & placed
    return lift | _adrift(plan, placed - lift) if lift else lift


def _adrift(plan: Plan, kept: set[int]) -> set[int]:
    """All but the largest connected group of each puzzle. The others took their positions from a wrong piece."""
    groups: dict[int, list[set[int]]] = {}
    unseen = set(kept)
    while unseen:
        group, waiting = set[int](), [min(unseen)]
        while waiting:
            if (piece := waiting.pop()) in unseen:
                unseen.remove(piece)
                group.add(piece)
                waiting += [theirs // 4 for _, theirs in plan.beside[piece]]
        groups.setdefault(plan.place_of[min(group)].puzzle, []).append(group)
    return kept.difference(*(max(own, key=len) for own in groups.values()))
