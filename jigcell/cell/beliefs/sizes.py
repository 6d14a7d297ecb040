"""The puzzle's size and its place on the table, where the outlines are too poor for the solver to give them.

Such a puzzle is grown from the slot in row 0 and column 0. Which of its sides is the long one is not known until the
pieces reach a border, so a size and its transpose are separate hypotheses.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jigcell.capacity.estimate import MARGIN_MM
from jigcell.cell.packing import pack, too_large
from jigcell.cell.plan import Plan
from jigcell.cell.run_state import Trial
from jigcell.config.table import Area
from jigcell.geometry import Pose
from jigcell.geometry.curves import unit
from jigcell.matching import Matches
from jigcell.options import BoxHints
from jigcell.solver import Layout, Verdict

Size = tuple[int, int]

# These values are assumed, and checked by benchmarks/feedback.py.
_NATS_PER_SPARE, _NATS_PER_HOLE, _NATS_PER_FLAT = 2.5, 1.5, 1.5
"""For each piece or flat side by which the count is out."""
_HINT_NATS = 4.0
"""For a size other than the box's."""
_WEAK_SEAT_NATS, _STRONG_SEAT_NATS = 0.9, 3.9
"""For a seat against one neighbour, or several, if the size gives that piece other flat sides."""
_INDEPENDENT_NATS = 5.0
"""Beyond this, seats count for ever less: a block of true joins may have been built in the wrong place."""
_FAILURE_NATS, _MAX_FAILURES = 0.16, 15
"""For each piece that suits the size but failed in a slot where the size and its transpose part, up to a limit a slot.

Without this, a few false seats would settle the size for good, since only pieces that suit it are then tried.
"""
_MIN_PROBABILITY, _MIN_TO_KEEP = 0.02, 0.2
"""A size is plausible above the first, and the plan keeps its size above the second."""
_MIN_TO_STAY = 0.06
"""Starting again is dear, so a puzzle stays where it is until its size is less likely than this."""
_OBLONG = 0.07
"""By this share a puzzle may be longer or shorter than square pieces would make it."""


def is_one_puzzle(matches: Matches, present: Sequence[int]) -> bool:
    """Whether the pieces have the corners of one puzzle, and about as many flat sides as it needs."""
    flats = matches.table.flat.reshape(-1, 4)[list(present)].sum(axis=1)
    return 1 <= (flats == 2).sum() <= 5 and flats.sum() > 3 * math.sqrt(len(present)) and len(present) >= 4


def size_priors(matches: Matches, present: Sequence[int], hints: BoxHints) -> dict[Size, float]:
    """The log probability of each likely size, by the counts of pieces and of flat sides, and by the box's hints."""
    pieces, flats = len(present), int(matches.table.flat.reshape(-1, 4)[list(present)].sum())

    def nats(rows: int, cols: int) -> float:
        holes = rows * cols - pieces
        return max(_NATS_PER_HOLE * holes, -_NATS_PER_SPARE * holes) + _NATS_PER_FLAT * abs(2 * (rows + cols) - flats)

    counted = [(r, c) for r in range(2, math.isqrt(pieces) + 2) for c in (pieces // r, pieces // r + 1) if c >= 2]
    costs = {size: nats(*size) + _HINT_NATS for size in counted}
    if hints.size and min(hints.size) >= 2:
        costs = {size: cost for size, cost in costs.items() if size != hints.size[::-1]} | {
            hints.size: nats(*hints.size)
        }
    return {each: -cost for size, cost in costs.items() for each in (size, size[::-1])}


def size_probabilities(priors: dict[Size, float], matches: Matches, trials: Sequence[Trial]) -> dict[Size, float]:
    """The sizes that are still plausible, given the flat sides of the pieces that seated or failed in each slot."""
    seats: dict[tuple[int, int], Trial] = {}
    failures = defaultdict(list)
    for trial in trials:
        if trial.entry and trial.verdict == Verdict.INCORRECT:
            failures[trial.entry[1:3]].append(trial)
        elif trial.entry:
            seats[trial.entry[1:3]] = trial
            if len(trial.joins) > 1:
                failures.pop(trial.entry[1:3], None)
    logs = {}
    for size, prior in priors.items():
        unsuited = (trial for trial in seats.values() if not _suits(trial, size, matches))
        seat_nats = sum(_STRONG_SEAT_NATS if len(trial.joins) > 1 else _WEAK_SEAT_NATS for trial in unsuited)
        parting = (each for slot, each in failures.items() if max(slot) == min(size) - 1)
        failed = sum(min(sum(_suits(trial, size, matches) for trial in each), _MAX_FAILURES) for each in parting)
        logs[size] = prior - _INDEPENDENT_NATS * math.log1p(seat_nats / _INDEPENDENT_NATS) - _FAILURE_NATS * failed
    weights = {size: math.exp(log - max(logs.values())) for size, log in logs.items()}
    kept = {size: weight for size, weight in weights.items() if weight > _MIN_PROBABILITY}
    return {size: weight / sum(kept.values()) for size, weight in kept.items()}


def resized(plan: Plan, sizes: dict[Size, float], matches: Matches, area: Area | None) -> Plan:
    """The plan at the likeliest size. It is empty if the puzzle must be begun elsewhere, to stay within the area.

    Raises `InputError` if there is no plan yet, and no plausible size fits.
    """
    old = plan.sizes[0] if plan.layouts else None
    if old in sizes and sizes[old] >= _MIN_TO_KEEP:
        return plan
    ranked = sorted(sizes, key=lambda size: (-round(sizes[size], 6), size))
    if old and _fits_from(corner := _corner(plan, matches), matches, ranked[0], area):
        kept = tuple(p for p in plan.layouts[0].placements if p.row < ranked[0][0] and p.col < ranked[0][1])
        return _at_corner(plan, Layout(*ranked[0], kept), corner, matches)
    if old in sizes and sizes[old] > _MIN_TO_STAY:
        return plan
    for size in ranked:
        if roomiest := _roomiest_corner(matches, size, area):
            return _at_corner(plan, Layout(*size, ()), roomiest, matches)
    if area and not old:
        raise too_large([_nominal_mm(matches, ranked[0])], area, doubtful=True)
    return plan


def may_move(plan: Plan, sizes: dict[Size, float], matches: Matches, area: Area | None) -> bool:
    """Whether the puzzle may well turn out to have a size that leaves the area, and so have to be begun again."""
    outside = (chance for size, chance in sizes.items() if not _fits_from(_corner(plan, matches), matches, size, area))
    return len(sizes) > 1 and sum(outside) > _MIN_TO_STAY


def start_pose(plan: Plan, matches: Matches, piece: int) -> Pose:
    """Where the first piece goes. Its flat sides give the direction of the border."""
    placement = plan.at[plan.slot_of[piece]]
    sides, ids = matches.sides, np.array([placement.side(way) for way in range(4)])
    chords = (sides.points[ids, -20:-4].mean(axis=1) - sides.points[ids, 4:20].mean(axis=1)) / 1j ** np.arange(4)
    turn = complex(unit(np.asarray(chords @ np.where(matches.table.flat[ids], 1, 0.01))).conjugate())
    middle = complex((sides.centres[ids] + sides.ends[ids, 0]).mean())
    place = _nominal_mm(matches, (1, 1)).real * complex(placement.col + 0.5, placement.row + 0.5)
    return _corner(plan, matches).after(Pose(place - turn * middle, turn))


def _suits(trial: Trial, size: Size, matches: Matches) -> bool:
    """Whether the size has the trial's slot, with the far borders that its piece has."""
    assert trial.entry
    (_, row, col, top), (rows, cols) = trial.entry, size
    flat = tuple(bool(matches.table.flat[4 * trial.piece + (top + way) % 4]) for way in (2, 1))
    return row < rows and col < cols and flat == (row == rows - 1, col == cols - 1)


def _nominal_mm(matches: Matches, size: Size) -> complex:
    """The width + i height that square pieces would give."""
    return float(np.mean(abs(np.diff(matches.sides.ends)))) * complex(size[1], size[0])


def _corner(plan: Plan, matches: Matches) -> Pose:
    """The pose of the puzzle's upper left corner."""
    return plan.sites[0].after(Pose(-_nominal_mm(matches, plan.sizes[0]) / 2))


def _at_corner(plan: Plan, layout: Layout, corner: Pose, matches: Matches) -> Plan:
    site = corner.after(Pose(_nominal_mm(matches, (layout.rows, layout.cols)) / 2))
    return replace(plan, layouts=(layout,), sites=(Pose.from_json(site.to_json()),))  # Rounded as in the journal.


def _roomiest_corner(matches: Matches, size: Size, area: Area | None) -> Pose | None:
    """None if the puzzle cannot fit."""
    size_mm = _nominal_mm(matches, size)
    if not (sites := pack([(1 - _OBLONG / 2) * size_mm], area)):
        return None
    site, size_mm = sites[0], (1 + _OBLONG) * size_mm
    if area:
        room = complex(*area.size_mm) / site.turn
        width, height = (abs(length) - 2 * MARGIN_MM for length in (room.real, room.imag))
        size_mm = complex(min(size_mm.real, width), min(size_mm.imag, height))
    return Pose(site(-size_mm / 2), site.turn)


def _fits_from(corner: Pose, matches: Matches, size: Size, area: Area | None) -> bool:
    """Whether a puzzle that has been begun at that corner stays in the area."""
    far = corner(_nominal_mm(matches, size) * (1 - _OBLONG / 2))
    return area is None or (area.x_mm[0] < far.real < area.x_mm[1] and area.y_mm[0] < far.imag < area.y_mm[1])
