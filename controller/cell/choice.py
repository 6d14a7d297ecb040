"""Which piece is placed next: the frame first, the surest first, and then the shortest way to go."""

import math
from collections.abc import Iterator
from enum import IntEnum

from config.table import CellSettings
from controller.cell.ledger import Ledger, key
from controller.cell.sites import laid_out
from controller.matching import Matches
from controller.motion import Job, Join, Pose, guiding, misfit_mm
from controller.solver import Verdict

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


def next_job(ledger: Ledger, matches: Matches, settings: CellSettings) -> Job | None:
    plan = ledger.plan

    def order(option: tuple[_Tier, int, tuple[Join, ...]]) -> tuple[float, ...]:
        tier, piece, joins = option
        doubt = 0.0 if plan.sure(piece) else (1 - plan.confidence[piece]) / max(len(joins), 1) ** 2
        corners = 0 if joins else -plan.borders(plan.place_of[piece])
        return tier, corners, doubt, _detour_mm(ledger, piece), piece

    best = min(_options(ledger, matches, settings), key=order, default=None)
    if best is None:
        return None
    _, piece, joins = best
    place, start = plan.place_of[piece], None
    if not joins:
        site, own = plan.sites[place.puzzle], laid_out(matches, plan.layouts[place.puzzle])[0][piece]
        start = Pose(site(own.position), site.turn * own.turn)
    vouched = any((trial := ledger.standing.get(key(join))) and trial.by_operator for join in joins)
    return Job(piece, joins, tuple(plan.around(place, _WINDOW)), start, plan.sure(piece), vouched)


def _detour_mm(ledger: Ledger, piece: int) -> float:
    """The way to a piece, less what it typically is from its puzzle: a far piece is best fetched from the near side."""
    plan, source = ledger.plan, ledger.stock.poses[piece].position
    puzzle = plan.place_of[piece].puzzle
    layout = plan.layouts[puzzle]
    spread_mm = math.hypot(layout.rows, layout.cols) * ledger.stock.shapes[0].radius_mm / math.sqrt(12)
    return abs(source - ledger.last_position) - math.hypot(abs(source - plan.sites[puzzle].position), spread_mm)


def in_doubt(ledger: Ledger, settings: CellSettings) -> list[int]:
    """The pieces that have been undecidable so often that only the operator can help."""
    stuck = (piece for piece, times in sorted(ledger.undecided.items()) if times > 2 * settings.retries + 1)
    return [piece for piece in stuck if piece not in ledger.absent and piece not in ledger.stock.placed]


def _options(ledger: Ledger, matches: Matches, settings: CellSettings) -> Iterator[tuple[_Tier, int, tuple[Join, ...]]]:
    plan, stock = ledger.plan, ledger.stock
    placed = stock.placed
    begun = {plan.place_of[piece].puzzle for piece in placed}
    filling = {plan.place_of[piece].puzzle for piece in placed - plan.frame}
    open_frames = {plan.place_of[piece].puzzle for piece in plan.frame - placed}
    open_frames |= {place.puzzle for place in plan.holes if plan.borders(place)}
    loose = (stock.poses.keys() & plan.place_of.keys()) - placed - ledger.absent - set(in_doubt(ledger, settings))
    for piece in loose:
        joins = tuple(join for join in plan.beside[piece] if join[1] // 4 in placed)
        puzzle = plan.place_of[piece].puzzle
        if (not joins and puzzle in begun) or any(_banned(ledger, join) for join in joins):
            continue
        if ledger.undecided[piece] > settings.retries:
            tier = _Tier.PUT_OFF
        elif joins and not guiding(joins, matches):
            tier = _Tier.AWKWARD
        elif piece in plan.frame:
            # If the frame will not close, the interior will show which of its joins is to blame.
            bent = misfit_mm(Job(piece, joins, ()), matches, stock) > settings.capture_mm
            tier = _Tier.AWKWARD if bent else _Tier.FRAME
        else:
            # Until the frame has closed, an interior begun at two corners might not meet in the middle.
            apart = puzzle in open_frames and puzzle in filling and all(b // 4 in plan.frame for _, b in joins)
            tier = _Tier.HELD if len(joins) > 1 and not apart else _Tier.AWKWARD
        yield tier, piece, joins


def _banned(ledger: Ledger, join: Join) -> bool:
    trial = ledger.standing.get(key(join))
    return trial is not None and trial.verdict == Verdict.INCORRECT
