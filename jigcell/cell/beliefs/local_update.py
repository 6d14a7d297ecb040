"""Works out the probabilities in a window of slots, which is small enough that the arm need not wait."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from jigcell.cell.beliefs.evidence import Evidence
from jigcell.cell.beliefs.join_odds import JoinOdds
from jigcell.cell.beliefs.propagation import Marginals, Window, propagate
from jigcell.cell.beliefs.site import Site
from jigcell.matching.sides import Floats, turned
from jigcell.matching.table import ScoreTable
from jigcell.solver import Slot
from jigcell.vision.raster import Float32Array

# These values are assumed, and checked by benchmarks/feedback.py.
_MAX_STATES, _MIN_SLOTS, _MAX_SLOTS = 100_000, 30, 120
"""A window has as many slots as give it that many states, within these limits."""
_CONTEXT = 2
"""The slots within so many steps of one that is updated are in the window too."""
_MAX_BORDER_NATS = 9.0
_PLACED_CLAIM, _PLANNED_CLAIM = 1000.0, 10.0
"""The odds that a piece belongs outside the window, if it is placed there or is planned there with confidence."""
_WANTED = 0.2
"""If a piece that is placed elsewhere is this likely in an open slot, its own slot is questioned."""
_ABANDONED = 0.05
"""The weight of beginning at a corner again, for each time that it led nowhere."""
_UNSEEN_LOSS = 0.05
"""The expected number of missing pieces when the count says none."""


@dataclass(frozen=True, eq=False)
class Update:
    slots: list[Slot]
    """The slot of each row of the marginals."""
    centres: list[Slot]
    """The open slots that had their whole context in the window."""
    marginals: Marginals


def update_window(site: Site, table: ScoreTable, odds: JoinOdds, evidence: Evidence) -> Update:
    centres, slots = _choose_slots(site, len(table.flat))
    marginals = propagate(_window(site, slots, table, evidence), odds)
    likeliest = marginals.states[[slots.index(slot) for slot in centres]].max(axis=0, initial=0)
    wanted = set((np.flatnonzero(likeliest > _WANTED) // 4).tolist()) & site.placed_pieces
    if extra := site.near((site.plan.slot_of[piece] for piece in sorted(wanted)[:3]), 1) - set(slots) - site.anchors:
        slots = [*slots, *sorted(extra)]
        marginals = propagate(_window(site, slots, table, evidence), odds)
    return Update(slots, centres, marginals)


def _choose_slots(site: Site, sides: int) -> tuple[list[Slot], list[Slot]]:
    """First the doubtful slot that has waited longest, then those near the last test, then more that have waited."""
    tested = [site.plan.slot_of[t.piece] for t in site.run_state.trials[-1:] if t.piece in site.plan.slot_of]
    waiting = sorted((slot for slot in site.front if not site.is_sure(slot)), key=site.updated_at)
    close = [slot for steps in range(3) for slot in sorted(site.near(tested, steps).intersection(site.front))]
    budget, centres, slots = min(max(_MAX_STATES // sides, _MIN_SLOTS), _MAX_SLOTS), [], site.near(tested, 1)
    for slot in dict.fromkeys([*waiting[:1], *close, *waiting]):
        if len(larger := slots | site.near([slot], _CONTEXT)) <= budget:
            centres.append(slot)
            slots = larger
    return centres, sorted(slots - site.anchors)


def _window(site: Site, slots: Sequence[Slot], table: ScoreTable, evidence: Evidence) -> Window:
    plan, run_state, row_of = site.plan, site.run_state, {slot: row for row, slot in enumerate(slots)}
    claims = np.ones(len(table.flat) // 4)
    for slot, top_id in site.planned.items():
        if slot not in row_of and (slot in site.placed or site.is_sure(slot)):
            claims[top_id // 4] = _PLACED_CLAIM if slot in site.placed else _PLANNED_CLAIM
    excluded = [*run_state.absent, *(site.placed[slot] // 4 for slot in site.anchors)]
    slot_count = plan.slot_count
    hole_prior = min((slot_count - run_state.pieces_to_place + _UNSEEN_LOSS) / (slot_count - len(site.placed) + 1), 0.5)
    failed = [
        (row_of[slot], 4 * failure.trial.piece + entry[3], failure)
        for failure in evidence.failures.values()
        if len(failure.trial.joins) > 1 and (entry := failure.trial.entry) and (slot := Slot(*entry[:3])) in row_of
    ]
    against = np.full((len(failed), 4), -1)
    for number, (_, top_id, failure) in enumerate(failed):
        for mine, theirs in failure.trial.joins:
            against[number, (mine - top_id) % 4] = theirs
    return Window(
        _priors(site, slots, table, excluded, 1 / claims),
        np.full(len(slots), hole_prior),
        np.array(
            [[row_of.get(other, -1) if other else -1 for other in plan.beside(s)] for s in slots], np.intp
        ).reshape(-1, 4),
        np.array([site.facing(slot) for slot in slots], np.intp).reshape(-1, 4),
        claims,
        np.array([each[:2] for each in failed], np.intp).reshape(-1, 2),
        against,
        np.array([failure.ratio for _, _, failure in failed]),
    )


def _priors(
    site: Site, slots: Sequence[Slot], table: ScoreTable, excluded: Sequence[int], freedom: Floats
) -> Float32Array:
    """How well each piece's flat sides suit each slot, averaged over the plausible sizes."""
    top_ids = np.arange(len(table.flat))

    @cache
    def suited(borders: tuple[bool, ...]) -> Floats:
        costs = ((table.border if border else table.inside)[turned(top_ids, way)] for way, border in enumerate(borders))
        weights = np.exp(-np.minimum(list(costs), _MAX_BORDER_NATS).sum(axis=0)) * ~np.isin(top_ids // 4, excluded)
        return np.asarray(weights / (weights @ freedom.repeat(4) + 1e-3))

    priors = np.zeros((len(slots), len(top_ids)), np.float32)
    for number, (puzzle, row, col) in enumerate(slots):
        layout = site.plan.layouts[puzzle]
        for (rows, cols), probability in (site.sizes or {(layout.rows, layout.cols): 1.0}).items():
            if row < rows and col < cols:
                priors[number] += probability * suited((row == 0, col == cols - 1, row == rows - 1, col == 0))
        if (first := site.firsts.get(Slot(puzzle, row, col))) is not None:
            priors[number, first] *= _PLACED_CLAIM  # A puzzle that has had to move is begun at the same corner.
        elif site.sizes and row == col == 0:
            for piece in site.abandoned_starts:
                priors[number, top_ids // 4 == piece] *= _ABANDONED
    return priors
