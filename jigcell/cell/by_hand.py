"""Adapts a policy to a person, who can slide built sections about, build several at once, and bring a built part.

Only the joins on the table matter, then, and not their slots. A new plan lifts a piece only if it undoes a join.
"""

from dataclasses import replace

from jigcell.cell.plan import Plan
from jigcell.cell.policy import Choice, PolicyFactory
from jigcell.cell.run_state import RunState
from jigcell.cell.sequencing import start_pose
from jigcell.config.table import Area, CellSettings
from jigcell.events import PlanRevised
from jigcell.manipulation import PlacementTask
from jigcell.matching import Matches
from jigcell.solver.weak import connected_components

_MIN_PROBABILITY = 0.3
"""With only a part of the box in the photos, no less likely placement is offered. Assumed."""


class ByHandPolicy:
    """Implements `Policy`."""

    def __init__(self, make_policy: PolicyFactory, matches: Matches, area: Area | None, settings: CellSettings) -> None:
        self._policy = make_policy(matches, area, settings)
        self._section_of = {number: piece.built.section for number, piece in enumerate(matches.pieces) if piece.built}

    @property
    def matches(self) -> Matches:
        return self._policy.matches

    def is_stale(self, run_state: RunState) -> bool:
        return run_state.stale if self._next_built(run_state) is not None else self._policy.is_stale(run_state)

    def propose_frame(self, run_state: RunState) -> PlanRevised:
        return _without_skipped(run_state) or _lifting_least(run_state, self._policy.propose_frame(run_state))

    def propose_interior(self, run_state: RunState) -> PlanRevised:
        return _without_skipped(run_state) or _lifting_least(run_state, self._policy.propose_interior(run_state))

    def choose(self, run_state: RunState) -> Choice | None:
        piece = self._next_built(run_state)
        if piece is None and (choice := self._policy.choose(run_state)) and _is_worth_asking(choice.task, run_state):
            return choice
        if piece is None and (piece := _fresh_start(run_state)) is None:
            return None
        plan = run_state.plan
        joins = tuple(join for join in plan.joins_of[piece] if join[1] // 4 in run_state.inventory.placed)
        start = None if joins else start_pose(plan, self.matches, piece)
        return Choice(PlacementTask(piece, joins, plan.layouts[plan.slot_of[piece].puzzle].placements, start, True))

    def expect_failure(self, run_state: RunState, task: PlacementTask) -> None:
        """A person gives no warning."""

    def gives_up_on(self, run_state: RunState, piece: int) -> bool:
        return self._policy.gives_up_on(run_state, piece)

    def close(self) -> None:
        self._policy.close()

    def _next_built(self, run_state: RunState) -> int | None:
        """A piece of a built part that is on the table with the rest of its section, or of the largest at the start."""
        plan, inventory, section_of = run_state.plan, run_state.inventory, self._section_of
        waiting = sorted(inventory.loose.intersection(section_of, plan.slot_of))
        if not waiting or run_state.to_remove:
            return None
        if not inventory.placed:
            sections = [section_of[piece] for piece in waiting]
            return waiting[sections.index(max(sorted(set(sections)), key=sections.count))]
        for piece in waiting:
            beside = (theirs // 4 for _, theirs in plan.joins_of[piece])
            if any(other in inventory.placed and section_of.get(other) == section_of[piece] for other in beside):
                return piece
        return None


def _is_worth_asking(task: PlacementTask, run_state: RunState) -> bool:
    """With much of the box in no photo, an unlikely piece is nearly always wrong: the right one is not there."""
    unlikely = bool(task.joins) and task.probability is not None and task.probability < _MIN_PROBABILITY
    return not (unlikely and run_state.guided.photos.part_of_box)


def _fresh_start(run_state: RunState) -> int | None:
    """A sure piece to begin another section with, when gaps have cut it off from all that is built."""
    plan, inventory = run_state.plan, run_state.inventory
    apart = (
        piece
        for piece in sorted(inventory.loose.intersection(plan.slot_of))
        if plan.sure(piece) and not any(theirs // 4 in inventory.placed for _, theirs in plan.joins_of[piece])
    )
    return max(apart, key=lambda piece: plan.borders(plan.slot_of[piece]), default=None)


def _without_skipped(run_state: RunState) -> PlanRevised | None:
    """The solver's plan with a gap, if the only news is a piece that cannot be found. It still belongs there."""
    plan = run_state.plan
    skipped = run_state.absent - plan.absent
    if not skipped or not skipped.issubset(run_state.skipped):
        return None
    if plan is not run_state.proposal or run_state.rematched or run_state.pending_failure:
        return None
    layouts = (
        replace(layout, placements=tuple(p for p in layout.placements if p.piece not in skipped))
        for layout in plan.layouts
    )
    return replace(plan, layouts=tuple(layouts), absent=run_state.absent).changes_from(plan, [], [])


def _lifting_least(run_state: RunState, revision: PlanRevised) -> PlanRevised:
    old, inventory = run_state.plan, run_state.inventory
    lift = _in_the_way(old, old.with_changes(revision), inventory.placed - run_state.to_remove)
    if revision.by == "beliefs":  # It also lifts what was built on a wrong piece, whose slots are then in doubt.
        doubted: set[int] = set()
        for piece in lift:
            doubted |= set() if piece in doubted else inventory.section(piece)
        lift |= doubted.intersection(revision.lift)
    return revision.model_copy(update={"lift": sorted(lift)})


def _in_the_way(old: Plan, new: Plan, placed: set[int]) -> set[int]:
    """The placed pieces that the new plan drops, or joins otherwise than they are joined. The larger group stays."""
    planned = placed.intersection(new.slot_of)
    made, wanted = (
        {join for piece in planned for join in plan.joins_of[piece] if join[1] // 4 in planned} for plan in (old, new)
    )
    clashes = {(mine // 4, theirs // 4) for mine, theirs in made ^ wanted}
    groups = connected_components(planned, ((mine // 4, theirs // 4) for mine, theirs in made & wanted))
    kept: set[int] = set()
    for group in sorted(groups, key=lambda group: (-len(group), old.entry(min(group)) != new.entry(min(group)))):
        if not any(piece in group and other in kept for piece, other in clashes):
            kept |= group
    return placed - kept
