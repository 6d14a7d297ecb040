"""Which piece is placed next: the frame first, the surest first, and then the shortest way to go."""

import math
from collections.abc import Iterator
from enum import IntEnum

from jigcell.cell.packing import laid_out
from jigcell.cell.run_state import RunState, canonical_join
from jigcell.config.table import CellSettings
from jigcell.events import Join
from jigcell.geometry import Pose
from jigcell.manipulation import PlacementTask, misfit_mm, reliable_joins
from jigcell.matching import Matches
from jigcell.solver import Verdict

_WINDOW = 2
"""How many places round a piece its aim takes in."""


class _Tier(IntEnum):
    FRAME = 0
    HELD = 1
    """In the interior, against two pieces or more."""
    AWKWARD = 2
    """Against one piece, with no side to aim by, or between parts of the frame that may not line up."""
    PUT_OFF = 3
    """Undecidable too often in a row."""


def next_task(run_state: RunState, matches: Matches, settings: CellSettings) -> PlacementTask | None:
    plan = run_state.plan

    def order(option: tuple[_Tier, int, tuple[Join, ...]]) -> tuple[float, ...]:
        tier, piece, joins = option
        doubt = 0.0 if plan.sure(piece) else (1 - plan.confidence[piece]) / max(len(joins), 1) ** 2
        corners = 0 if joins else -plan.borders(plan.place_of[piece])
        return tier, corners, doubt, _detour_mm(run_state, piece), piece

    best = min(_options(run_state, matches, settings), key=order, default=None)
    if best is None:
        return None
    _, piece, joins = best
    place, start = plan.place_of[piece], None
    if not joins:
        site, own = plan.sites[place.puzzle], laid_out(matches, plan.layouts[place.puzzle])[0][piece]
        start = Pose(site(own.position), site.turn * own.turn)
    operator_confirmed = any(
        (trial := run_state.active_verdicts.get(canonical_join(join))) and trial.by_operator for join in joins
    )
    return PlacementTask(piece, joins, tuple(plan.around(place, _WINDOW)), start, plan.sure(piece), operator_confirmed)


def _detour_mm(run_state: RunState, piece: int) -> float:
    """The way to a piece, less what it typically is from its puzzle: a far piece is best fetched from the near side."""
    plan, source = run_state.plan, run_state.inventory.poses[piece].position
    puzzle = plan.place_of[piece].puzzle
    layout = plan.layouts[puzzle]
    spread_mm = math.hypot(layout.rows, layout.cols) * run_state.inventory.shapes[0].radius_mm / math.sqrt(12)
    return abs(source - run_state.last_position) - math.hypot(abs(source - plan.sites[puzzle].position), spread_mm)


def in_doubt(run_state: RunState, settings: CellSettings) -> list[int]:
    """The pieces that have been undecidable so often that only the operator can help."""
    stuck = (piece for piece, times in sorted(run_state.undecided.items()) if times > 2 * settings.retries + 1)
    return [piece for piece in stuck if piece not in run_state.absent and piece not in run_state.inventory.placed]


def _options(
    run_state: RunState, matches: Matches, settings: CellSettings
) -> Iterator[tuple[_Tier, int, tuple[Join, ...]]]:
    plan, inventory = run_state.plan, run_state.inventory
    placed = inventory.placed
    begun = {plan.place_of[piece].puzzle for piece in placed}
    filling = {plan.place_of[piece].puzzle for piece in placed - plan.frame}
    open_frames = {plan.place_of[piece].puzzle for piece in plan.frame - placed}
    open_frames |= {place.puzzle for place in plan.holes if plan.borders(place)}
    loose = (
        (inventory.poses.keys() & plan.place_of.keys()) - placed - run_state.absent - set(in_doubt(run_state, settings))
    )
    for piece in loose:
        joins = tuple(join for join in plan.beside[piece] if join[1] // 4 in placed)
        puzzle = plan.place_of[piece].puzzle
        if (not joins and puzzle in begun) or any(_banned(run_state, join) for join in joins):
            continue
        if run_state.undecided[piece] > settings.retries:
            tier = _Tier.PUT_OFF
        elif joins and not reliable_joins(joins, matches):
            tier = _Tier.AWKWARD
        elif piece in plan.frame:
            # If the frame will not close, the interior will show which of its joins is to blame.
            bent = misfit_mm(PlacementTask(piece, joins, ()), matches, inventory) > settings.capture_mm
            tier = _Tier.AWKWARD if bent else _Tier.FRAME
        else:
            # Until the frame has closed, an interior begun at two corners might not meet in the middle.
            apart = puzzle in open_frames and puzzle in filling and all(b // 4 in plan.frame for _, b in joins)
            tier = _Tier.HELD if len(joins) > 1 and not apart else _Tier.AWKWARD
        yield tier, piece, joins


def _banned(run_state: RunState, join: Join) -> bool:
    trial = run_state.active_verdicts.get(canonical_join(join))
    return trial is not None and trial.verdict == Verdict.INCORRECT
