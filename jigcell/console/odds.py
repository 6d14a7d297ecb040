"""The part of a page's updates that shows the candidates for open slots, and the test that is being made."""

from collections.abc import Iterable
from typing import Any

from jigcell import events
from jigcell.cell import RunState
from jigcell.cell.plan import Plan
from jigcell.solver import Slot, Verdict


class OddsFeed:
    """A slot's odds assume the pieces that lay round it, so they are shown only until one of those changes."""

    def __init__(self) -> None:
        self._shown: dict[Slot, dict[str, Any]] = {}
        self._has_doubted = False

    def changes(self, event: events.Event, run_state: RunState, old: Plan) -> dict[str, Any]:
        """For an event that has just been applied to `run_state`. `old` is the plan as it was before."""
        plan = run_state.plan
        match event:
            case events.PieceChosen():
                self._has_doubted |= bool(event.why or self._shown)
                return {"trying": self._trying(event, plan)} if self._has_doubted else {}
            case events.PlanRevised(by="beliefs"):
                fresh = {Slot(*odds.slot): _in_percent(odds) for odds in event.odds}
                outdated = dict.fromkeys(self._shown if plan.sites != old.sites else ())
                return self._update(outdated | fresh | dict.fromkeys(_slots_round(old, event.lift)))
            case events.VerdictGiven(verdict=Verdict.CORRECT) if self._shown:
                return self._update(dict.fromkeys(_slots_round(plan, [event.piece])))
            case events.VerdictGiven(verdict=Verdict.INCORRECT) if event.piece in plan.slot_of:
                return self._update({plan.slot_of[event.piece]: None})
            case events.PlanRevised() | events.AnswerUndone():
                return self._update(dict.fromkeys(self._shown))
        return {}

    def _update(self, odds: dict[Slot, dict[str, Any] | None]) -> dict[str, Any]:
        """None takes a slot's odds off the page."""
        changed = {slot: now for slot, now in odds.items() if now != self._shown.get(slot)}
        self._shown = {slot: now for slot, now in (self._shown | changed).items() if now}
        return {"odds": {_slot_name(slot): now for slot, now in changed.items()}}

    def _trying(self, event: events.PieceChosen, plan: Plan) -> dict[str, Any]:
        slot, beside = plan.slot_of.get(event.piece), [theirs // 4 for _, theirs in event.joins]
        trying: dict[str, Any] = {"piece": event.piece, "beside": beside, "why": event.why}
        if slot is None:
            return trying
        top = plan.at[slot].top
        trying |= {"slot": _slot_name(slot), "top": top}
        # Any corner will do as the first piece, so its odds say nothing about the test.
        if event.why and beside and (odds := self._shown.get(slot)):
            listed = any(candidate[:2] == [event.piece, top] for candidate in odds["leading"])
            own = [] if listed else [[event.piece, top, round(100 * plan.confidence[event.piece])]]
            trying["odds"] = odds | {"leading": odds["leading"] + own}
        return trying


def _in_percent(odds: events.SlotOdds) -> dict[str, Any]:
    leading = [[piece, top, round(100 * probability)] for piece, top, probability in odds.leading]
    return {"leading": leading, "none_fits": round(100 * odds.none_fits)}


def _slots_round(plan: Plan, pieces: Iterable[int]) -> list[Slot]:
    """The slots of these pieces, and those beside them."""
    slots = [plan.slot_of[piece] for piece in pieces if piece in plan.slot_of]
    return [near for slot in slots for near in (slot, *plan.beside(slot)) if near]


def _slot_name(slot: Slot) -> str:
    return "-".join(map(str, slot))
