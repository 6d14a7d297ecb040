"""Ranks the placements that could be tested now, by what each is expected to gain."""

from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from jigcell.cell.beliefs.site import Site
from jigcell.cell.sequencing import Option, Tier, usual_order
from jigcell.solver import Slot, Verdict
from jigcell.solver.confidence import SURE

# These factors are assumed, and checked by benchmarks/feedback.py. A seat against several neighbours is worth 1.
_ONE_FRAME_JOIN, _ONE_INNER_JOIN = 0.5, 0.02
"""A wrong piece often seats against one neighbour. On the frame it has few rivals, and it opens a whole row."""
_PER_UNCONFIRMED, _MAX_CHAIN = 0.3, 4
"""For each frame piece behind this one that the row inside has not confirmed."""
_LEADING, _ROUND_A_DOUBT, _ROUND_A_SURE_PIECE = 0.3, 0.2, 0.01
"""Where pieces give way, a thin spur bends, and the pieces round a gap drift until nothing fits it."""
_PER_FURTHER_GAP, _FAR_ROUND = 0.25, 0.02
"""For each further gap between a slot and the starting corner, and a floor, so that a missing piece is passed."""
_FREE_LEAD, _PER_STEP_OF_LEAD, _FAR_AHEAD = 1.0, 0.4, 0.1
"""The same for running ahead. The front is kept convex, since a piece that is pressed into an angle wedges it open."""
_REPEAT = 0.05
"""For each time that a placement has failed, with no other test of its slot, its piece or its neighbours since."""
_REPEAT_ON_STAIRCASE, _LIKELY = 0.8, 0.5
"""The same for a likely piece that holds up the staircase. Arms that were built on past it would drift apart."""
_OFF_STRIP, _STRIP = 0.3, 2
"""A scouting puzzle is grown as a strip of this width along one border, to find a corner soon."""
_LONG_SHOT, _LONG_SHOT_WORTH = 0.005, 0.1
"""If no piece is likelier than this, a neighbour is probably wrong, and a test elsewhere will show that sooner."""
_POSTPONED = 1e-4


class Ranked(NamedTuple):
    gain: float
    option: Option
    why: str


def best_test(site: Site, options: Iterable[Option], scouting: bool) -> Ranked | None:
    """Among placements that are equally sure, the order is that of a clean puzzle.

    With `scouting`, the puzzle's size must be found before much is built.
    """
    front = set(site.front)
    ranked = (
        _ranked(site, each, scouting) for each in options if not each.joins or site.plan.slot_of[each.piece] in front
    )
    return min(ranked, key=lambda each: (-each.gain, usual_order(site.run_state, each.option)), default=None)


def _ranked(site: Site, option: Option, scouting: bool) -> Ranked:
    plan, slot = site.plan, site.plan.slot_of[option.piece]
    probability, sure = plan.confidence[option.piece], plan.confidence[option.piece] >= SURE
    worth, why = _worth(site, option, slot, sure)
    if repeats := _failures_without_new_evidence(site, option, slot):
        holds_up = site.run_state.inventory.learnt.gives_way and option.tier <= Tier.LEADING and probability > _LIKELY
        worth *= (_REPEAT_ON_STAIRCASE if holds_up else _REPEAT) ** repeats
        why = "it has failed here, but is still the best that is left, so the search goes on"
    elif probability < 0.001:
        why = "it has no likely place, and has not been tried in this one"
    if scouting and slot.row >= _STRIP:
        worth *= _OFF_STRIP
    if site.run_state.inventory.learnt.gives_way and option.joins:
        worth *= _compactness(site, slot, scouting)
    if probability < _LONG_SHOT:
        worth *= _LONG_SHOT_WORTH
    if option.tier == Tier.POSTPONED:
        worth *= _POSTPONED
    return Ranked(worth * (1 if sure else probability + 1e-6), option, why)


def _compactness(site: Site, slot: Slot, scouting: bool) -> float:
    """A factor that keeps the built part solid, and its front short."""
    gaps = (other for other in site.behind(slot) if other not in site.placed)
    factor = min((_ROUND_A_SURE_PIECE if site.is_sure(gap) else _ROUND_A_DOUBT for gap in gaps), default=1.0)
    if (depth := site.gaps_behind(slot)) > 1:
        factor *= max(_PER_FURTHER_GAP ** (depth - 1), _FAR_ROUND / depth)
    if not (scouting and slot.row < _STRIP) and (lead := site.lead(slot)) > _FREE_LEAD:
        factor *= max(_PER_STEP_OF_LEAD ** (lead - _FREE_LEAD), _FAR_AHEAD / lead)
    return factor


def _worth(site: Site, option: Option, slot: Slot, sure: bool) -> tuple[float, str]:
    if not option.joins:
        return (1 if site.plan.borders(slot) == 2 else _ONE_INNER_JOIN), "the puzzle is grown from a corner"
    if sure and option.tier <= Tier.INTERIOR:
        bends = site.run_state.inventory.learnt.gives_way and option.tier > Tier.STAIRCASE and len(option.joins) < 3
        return _LEADING if bends else 1, ""
    if len(option.joins) > 1:
        return 1, f"a seat against {len(option.joins)} neighbours would confirm them too"
    if not site.plan.borders(slot):
        return _ONE_INNER_JOIN, "no better test is left, though one neighbour is weak evidence"
    return _ONE_FRAME_JOIN * _PER_UNCONFIRMED ** _unconfirmed(site, slot), "it extends the frame, to open another row"


def _unconfirmed(site: Site, slot: Slot) -> int:
    """The length of the single file of placed pieces that leads to a slot."""
    behind = None
    for length in range(_MAX_CHAIN + 1):
        beside = [other for other in site.plan.beside(slot) if other in site.placed and other != behind]
        if len(beside) != 1 or beside[0] is None:
            return max(length - 1, 0)
        behind, slot = slot, beside[0]
    return _MAX_CHAIN


def _failures_without_new_evidence(site: Site, option: Option, slot: Slot) -> int:
    """How often in a row this placement has failed, with no new evidence in between."""
    if not site.run_state.attempts[option.piece]:
        return 0
    pieces = {option.piece, *(theirs // 4 for _, theirs in option.joins)}
    related = (t for t in reversed(site.run_state.evidence) if t.piece in pieces or (t.entry and t.entry[:3] == slot))
    return len(list(takewhile(lambda t: t.verdict == Verdict.INCORRECT and t.joins == option.joins, related)))
