"""Chooses the next piece to place: frame pieces first, then the most confident, the least buried, the nearest.

Once built pieces have been seen to give way, the puzzle is instead grown from one corner. A thin frame would bend, and
its ends would not meet. Behind a staircase every piece has two neighbours, and no loop or hole is ever left to close.
"""

import math
from collections.abc import Iterator
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from jigcell.cell.packing import upright_poses
from jigcell.cell.plan import Plan
from jigcell.cell.run_state import RunState, canonical_join
from jigcell.config.table import CellSettings
from jigcell.events import Join
from jigcell.geometry import Pose
from jigcell.manipulation.seating_search import PlacementTask, misfit_mm, reliable_joins
from jigcell.matching import Matches
from jigcell.solver import Slot, Verdict

_MAX_LEAD = 3
"""How many slots a row or column of the staircase may run ahead of the next one. Assumed."""


class Tier(IntEnum):
    STAIRCASE = 0
    """A piece whose neighbours towards the starting corner are placed, where pieces give way."""
    LEADING = 1
    """The same, but it would make a thin spur."""
    FRAME = 2
    INTERIOR = 3
    """An interior piece with at least two placed neighbours."""
    RISKY = 4
    """A piece with one neighbour, with no reliable join, or between parts of the frame that may not line up."""
    POSTPONED = 5
    """A piece that has been undecidable too often in a row."""


class Option(NamedTuple):
    """A piece of the plan that could be placed now, with the joins that it would make."""

    tier: Tier
    piece: int
    joins: tuple[Join, ...]


def next_task(run_state: RunState, matches: Matches, settings: CellSettings) -> PlacementTask | None:
    allowed = (option for option in options(run_state, matches, settings) if not any(map(run_state.bans, option.joins)))
    best = min(allowed, key=partial(usual_order, run_state), default=None)
    if best is None:
        return None
    return task_for(run_state, best, None if best.joins else start_pose(run_state.plan, matches, best.piece))


def usual_order(run_state: RunState, option: Option) -> tuple[float, ...]:
    plan, (tier, piece, joins) = run_state.plan, option
    doubt = 0.0 if plan.sure(piece) else (1 - plan.confidence[piece]) / max(len(joins), 1) ** 2
    corners = 0 if joins else -plan.borders(plan.slot_of[piece])
    return tier, corners, doubt, len(run_state.inventory.stacks.above(piece)), _detour_mm(run_state, piece), piece


def expected_order(run_state: RunState) -> dict[int, float]:
    """For each piece of the plan, a number that is greater the later it is likely to be wanted."""
    plan, inventory = run_state.plan, run_state.inventory
    corners = [starting_corner(plan, inventory.placed & plan.slot_of.keys(), n) for n in range(len(plan.layouts))]
    order = {}
    for piece, slot in plan.slot_of.items():
        (down, right), (rows, cols) = corners[slot.puzzle], plan.sizes[slot.puzzle]
        steps = (slot.row if down > 0 else rows - 1 - slot.row) + (slot.col if right > 0 else cols - 1 - slot.col)
        order[piece] = float(steps if inventory.learnt.gives_way else steps + (rows + cols) * (piece not in plan.frame))
    return order


def start_pose(plan: Plan, matches: Matches, piece: int) -> Pose:
    """Where the first piece of a puzzle goes."""
    puzzle = plan.slot_of[piece].puzzle
    return plan.sites[puzzle].after(upright_poses(matches, plan.layouts[puzzle])[0][piece])


def task_for(run_state: RunState, option: Option, start: Pose | None) -> PlacementTask:
    plan, (_, piece, joins) = run_state.plan, option
    trials = (run_state.active_verdicts.get(canonical_join(join)) for join in joins)
    operator_confirmed = any(trial and trial.by_operator and trial.verdict == Verdict.CORRECT for trial in trials)
    layout = plan.layouts[plan.slot_of[piece].puzzle]
    return PlacementTask(piece, joins, layout.placements, start, plan.sure(piece), operator_confirmed)


def _detour_mm(run_state: RunState, piece: int) -> float:
    """The travel to a piece, minus its typical distance from its puzzle, which must be travelled at some time."""
    plan, source = run_state.plan, run_state.inventory.poses[piece].position
    puzzle = plan.slot_of[piece].puzzle
    layout = plan.layouts[puzzle]
    spread_mm = math.hypot(layout.rows, layout.cols) * run_state.inventory.shapes[0].radius_mm / math.sqrt(12)
    return abs(source - run_state.last_position) - math.hypot(abs(source - plan.sites[puzzle].position), spread_mm)


def needing_operator(run_state: RunState, settings: CellSettings) -> list[int]:
    """The pieces that have been undecidable so often that only the operator can help."""
    stuck = (piece for piece, times in sorted(run_state.undecided.items()) if times > 2 * settings.retries + 1)
    return [piece for piece in stuck if piece not in run_state.absent and piece not in run_state.inventory.placed]


def options(run_state: RunState, matches: Matches, settings: CellSettings) -> Iterator[Option]:
    plan, inventory = run_state.plan, run_state.inventory
    placed = inventory.placed
    begun = {plan.slot_of[piece].puzzle for piece in placed}
    filling = {plan.slot_of[piece].puzzle for piece in placed - plan.frame}
    open_frames = {plan.slot_of[piece].puzzle for piece in plan.frame - placed}
    open_frames |= {slot.puzzle for slot in plan.holes if plan.borders(slot)}
    origins = {puzzle: starting_corner(plan, placed, puzzle) for puzzle in begun if inventory.learnt.gives_way}
    for piece in inventory.loose.intersection(plan.slot_of).difference(needing_operator(run_state, settings)):
        joins = tuple(join for join in plan.joins_of[piece] if join[1] // 4 in placed)
        puzzle = plan.slot_of[piece].puzzle
        if not joins and puzzle in begun:
            continue
        if run_state.undecided[piece] > settings.retries:
            tier = Tier.POSTPONED
        elif joins and not reliable_joins(joins, matches):
            tier = Tier.RISKY
        elif puzzle in origins and (step := _step_tier(run_state, plan.slot_of[piece], origins[puzzle])) is not None:
            tier = step
        elif piece in plan.frame:
            # If the frame will not close, the interior will show which of its joins is to blame.
            bent = misfit_mm(PlacementTask(piece, joins, ()), matches, inventory) > settings.capture_mm
            tier = Tier.RISKY if bent else Tier.FRAME
        else:
            # Until the frame has closed, an interior begun at two corners might not meet in the middle.
            apart = puzzle in open_frames and puzzle in filling and all(b // 4 in plan.frame for _, b in joins)
            tier = Tier.INTERIOR if len(joins) > 1 and not apart else Tier.RISKY
        yield Option(tier, piece, joins)


def starting_corner(plan: Plan, placed: set[int], puzzle: int) -> tuple[int, int]:
    """The directions, down and to the right as 1 or -1, from the corner nearest to the built pieces into the puzzle."""
    layout, slots = plan.layouts[puzzle], [plan.slot_of[p] for p in placed if plan.slot_of[p].puzzle == puzzle]
    top = 2 * sum(slot.row for slot in slots) <= (layout.rows - 1) * len(slots)
    left = 2 * sum(slot.col for slot in slots) <= (layout.cols - 1) * len(slots)
    return 1 if top else -1, 1 if left else -1


def _step_tier(run_state: RunState, slot: Slot, directions: tuple[int, int]) -> Tier | None:
    """None unless the slot is next on the staircase. A slot that is off the grid or has no piece counts as filled."""

    def filled(down: int, right: int) -> bool:
        other = run_state.plan.at.get(
            Slot(slot.puzzle, slot.row + down * directions[0], slot.col + right * directions[1])
        )
        return other is None or other.piece in run_state.inventory.placed

    if not (filled(-1, 0) and filled(0, -1)):
        return None
    return Tier.STAIRCASE if filled(1, -_MAX_LEAD) and filled(-_MAX_LEAD, 1) else Tier.LEADING
