"""Turns probabilities into a plan: a candidate for each open slot, and the placed pieces that must make way."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jigcell.cell.beliefs.evidence import Evidence
from jigcell.cell.beliefs.local_update import Update
from jigcell.cell.beliefs.site import Site, side_of
from jigcell.cell.plan import Plan
from jigcell.events import SlotOdds
from jigcell.geometry.pose import Flags
from jigcell.matching.sides import Ids, turned
from jigcell.solver import Layout, Placement, Slot, Verdict
from jigcell.vision.raster import Float32Array

# These values are assumed, and checked by benchmarks/feedback.py.
MIN_PROBABILITY = 0.005
"""A piece that has failed in a slot is not tried there again if it is less likely than this."""
_INERTIA = 2.0
"""A placed piece makes way only for one that is this many times as likely, so that lifts do not go in circles."""
_MIN_TO_DISPLACE, _MIN_TO_DISPLACE_BLAMELESS = 0.3, 0.9
"""The least probability for which a placed piece makes way, and the same if few tests have failed beside it."""
_DISCREDITED, _MIN_BLAME = 0.15, 3
"""A placed piece that is less likely than the first is lifted for no other, once so many have failed beside it."""
_UNCHECKED = 0.05
"""The weight of a placement that was planned earlier, away from the front, relative to its confidence."""
_UNSURE = 0.5
"""The confidence of an earlier placement whose neighbour has changed. It is worked out again before it is tried."""
_CANDIDATES, _SHOWN = 8, 3
_INSISTENT = 0.8
"""A piece that has failed twice and is still this likely suggests that its neighbours are badly seated."""
_PLAUSIBLE = 0.3
"""The same for a slot that has been built round, where pieces give way. Such a slot seldom keeps its shape."""
_MAX_REPAIRS = 16
_REACH = 3
"""The pieces that were built on such a neighbour come out with it, up to so many rows and columns away."""


class _Bid(NamedTuple):
    weight: float
    slot: Slot
    top_id: int
    confidence: float


def assign(site: Site, update: Update, evidence: Evidence, polarity: Ids) -> tuple[Plan, set[int]]:
    """The new plan, by greedy assignment, and the pieces to lift."""
    bids = [*_standing_bids(site, update, evidence), *_candidates(site, update, evidence, polarity)]
    bids += _challengers(site, update)
    won: dict[Slot, _Bid] = {}
    taken = set(site.run_state.absent)
    for bid in sorted(bids, key=lambda bid: -bid.weight):
        if bid.slot not in won and bid.top_id // 4 not in taken:
            won[bid.slot] = bid
            taken.add(bid.top_id // 4)
    changed = [slot for slot, top_id in site.planned.items() if slot not in won or won[slot].top_id != top_id]
    unsettled = site.near(changed, 1).difference(update.centres, site.placed)
    confidence = {b.top_id // 4: min(b.confidence, _UNSURE if slot in unsettled else 1) for slot, b in won.items()}
    placements = defaultdict(list)
    for slot, bid in sorted(won.items()):
        placements[slot.puzzle].append(Placement(bid.top_id // 4, slot.row, slot.col, bid.top_id % 4))
    layouts = tuple(Layout(old.rows, old.cols, tuple(placements[n])) for n, old in enumerate(site.plan.layouts))
    plan = replace(site.plan, layouts=layouts, confidence=confidence, absent=site.run_state.absent)
    lift = {site.placed[slot] // 4 for slot in changed if slot in site.placed} | _badly_seated(site, plan, evidence)
    return plan, lift | plan.disconnected(site.placed_pieces - lift) if lift else lift


def slot_odds(update: Update) -> list[SlotOdds]:
    """The leading candidates for each slot that was updated."""
    rows = ((slot, update.marginals.with_neighbours[update.slots.index(slot)]) for slot in update.centres)
    return [
        SlotOdds(
            slot=slot,
            leading=[(*divmod(top, 4), round(float(row[top]), 3)) for top in _best(row, _SHOWN) if row[top] >= 0.001],
            none_fits=round(max(1 - float(row.sum()), 0), 3),
        )
        for slot, row in rows
    ]


def _standing_bids(site: Site, update: Update, evidence: Evidence) -> Iterator[_Bid]:
    """The placed pieces, and what was planned for the slots that were not updated."""
    plan, marginals, row_of = site.plan, update.marginals, {slot: row for row, slot in enumerate(update.slots)}
    front, centres, blame = set(site.front), set(update.centres), evidence.blame()
    unquestioned = evidence.unquestioned()
    rejected = {t.piece for t in site.run_state.evidence if t.by_operator and t.verdict == Verdict.INCORRECT}
    for slot, top_id in site.planned.items():
        confidence = plan.confidence[top_id // 4]
        if slot not in site.placed:
            if slot not in centres:
                yield _Bid(confidence * (1 if slot in front else _UNCHECKED), slot, top_id, confidence)
        elif top_id // 4 not in rejected or not _is_ruled_out(site, slot, top_id, evidence):
            probability = float(marginals.states[row_of[slot], top_id]) if slot in row_of else np.inf
            probability = np.inf if top_id // 4 in unquestioned else probability
            if blame[top_id // 4] < _MIN_BLAME:
                yield _Bid(max(_INERTIA * probability, _MIN_TO_DISPLACE_BLAMELESS), slot, top_id, confidence)
            elif probability > _DISCREDITED:
                yield _Bid(_INERTIA * probability, slot, top_id, confidence)


def _candidates(site: Site, update: Update, evidence: Evidence, polarity: Ids) -> Iterator[_Bid]:
    """The likeliest pieces for each open slot, and spare pieces however unlikely, since an outline may be spoiled."""
    top_ids, spare = np.arange(len(polarity)), list(site.run_state.inventory.loose - site.plan.slot_of.keys())
    for slot in update.centres:
        probabilities = update.marginals.with_neighbours[update.slots.index(slot)]
        untried = _untried(site, slot, evidence, polarity)
        spares = np.flatnonzero(untried & np.isin(top_ids // 4, spare))
        last_resort = spares[_best(probabilities[spares], _CANDIDATES)].tolist()
        for top_id in dict.fromkeys([*_best(probabilities, _CANDIDATES), *last_resort]):
            probability = float(probabilities[top_id])
            least = _MIN_TO_DISPLACE if top_id // 4 in site.placed_pieces else 0 if untried[top_id] else MIN_PROBABILITY
            if probability >= least and not _is_ruled_out(site, slot, top_id, evidence):
                yield _Bid(probability, slot, top_id, round(probability, 4))


def _untried(site: Site, slot: Slot, evidence: Evidence, polarity: Ids) -> Flags:
    """For each top id: the piece has not failed in the slot, or this is another turn in which its tabs would fit."""
    top_ids, first = np.arange(len(polarity)), site.run_state.build.first_trial
    trials = (failure.trial for failure in evidence.failures.values() if failure.trial.number >= first)
    failed = np.array([4 * t.piece + t.entry[3] for t in trials if t.entry and t.entry[:3] == slot], np.intp)
    untried = ~np.isin(top_ids, failed)
    for way, theirs in enumerate(site.facing(slot)):
        if theirs >= 0:
            untried &= polarity[turned(top_ids, way)] * polarity[theirs] < 0
    return untried | ~np.isin(top_ids // 4, failed // 4)


def _challengers(site: Site, update: Update) -> Iterator[_Bid]:
    """Other pieces for the slots that are filled."""
    for slot, probabilities in zip(update.slots, update.marginals.states, strict=True):
        for top_id in _best(probabilities, 2) if slot in site.placed else ():
            if top_id != site.placed[slot] and (probability := float(probabilities[top_id])) > _MIN_TO_DISPLACE:
                yield _Bid(probability, slot, top_id, min(round(probability, 4), _UNSURE))


def _best(probabilities: Float32Array, count: int) -> list[int]:
    return list(np.argsort(-probabilities, kind="stable")[:count].tolist())


def _is_ruled_out(site: Site, slot: Slot, top_id: int, evidence: Evidence) -> bool:
    joins = {(side_of(top_id, way), theirs) for way, theirs in enumerate(site.facing(slot)) if theirs >= 0}
    return evidence.rules_out(joins)


def _badly_seated(site: Site, plan: Plan, evidence: Evidence) -> set[int]:
    """The neighbours of a piece that keeps failing, although everything else says that it is right."""
    trial = site.run_state.pending_failure
    failure = evidence.failures.get(frozenset(trial.joins)) if trial else None
    if not (trial and failure and 1 < failure.repeats <= _MAX_REPAIRS and len(trial.joins) > 1):
        return set()
    if trial.presses is None:  # A person eases the neighbours into place.
        return set()
    if plan.entry(trial.piece) != trial.entry:
        return set()
    slot, gives_way = plan.slot_of[trial.piece], site.run_state.inventory.learnt.gives_way
    if plan.confidence[trial.piece] < (_PLAUSIBLE if gives_way and len(trial.joins) > 2 else _INSISTENT):
        return set()
    if not gives_way:
        near = plan.around(slot, failure.repeats // 2) if failure.repeats in (3, 5) else []
        return {placement.piece for placement in near} & site.placed_pieces
    # Take turns between the two neighbours behind it, starting with the one that has less built on it.
    choices = sorted((site.built_on(other, _REACH) for other in site.behind(slot)), key=len) or [set()]
    slots = choices[-1 if failure.repeats % 3 == 1 else 0] | site.built_on(slot, _REACH + failure.repeats)
    return {site.placed[other] // 4 for other in slots - site.anchors}
