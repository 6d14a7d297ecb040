"""Describes a run from its journal alone: its summary, and the wording that all the pages share."""

from collections.abc import Iterable, Sequence
from typing import Any

from jigcell.cell import RunState, State, summarise
from jigcell.cell.summary import never_reached, suspects
from jigcell.events import Event, PieceFound, PlaceInPhoto, StateEntered, start_of

STATE_LABELS = {
    State.HOMING: "Homing",
    State.PHOTOGRAPHING: "Photographing",
    State.STORING: "Stacking pieces",
    State.LOADING: "Waiting for pieces",
    State.MATCHING: "Matching sides",
    State.PROPOSING_FRAME: "Proposing the frame",
    State.PROPOSING_INTERIOR: "Proposing the interior",
    State.CHOOSING: "Choosing a piece",
    State.DIGGING: "Uncovering a piece",
    State.TESTING_FRAME: "Testing the frame",
    State.TESTING_INTERIOR: "Testing the interior",
    State.FEEDING_BACK: "Feeding back",
    State.WITHDRAWING: "Taking pieces out",
    State.ASKING: "Asking the operator",
    State.INSPECTING: "Inspecting",
    State.RECOVERING: "Recovering",
    State.FINISHED: "Finished",
    State.STOPPED: "Stopped",
}


def summary_of(events: Sequence[Event], run_state: RunState, stopped_by: str = "") -> dict[str, Any]:
    """The content of `summary.json`. `stopped_by` is the cause of a stop that could not be written to the journal."""
    last = next((event for event in reversed(events) if isinstance(event, StateEntered)), StateEntered(state=""))
    ends: dict[str, str] = {State.FINISHED: "", State.STOPPED: last.reason}
    stopped_by = stopped_by or ends.get(last.state, "The run was cut off, or is still going.")
    summary = summarise(run_state, stopped_by, events[-1].t)
    if start_of(events).command == "guide" and summary["status"] == "incomplete":
        summary["to_do"] = guided_to_do(run_state, events)
    return summary


def places_in_photos(events: Sequence[Event]) -> dict[int, PlaceInPhoto]:
    return {event.piece: event.seen for event in events if isinstance(event, PieceFound) and event.seen}


def guided_to_do(run_state: RunState, events: Sequence[Event]) -> list[str]:
    """The to-do list of a guided run. It locates pieces by photo, since they have no table coordinates."""
    inventory, plan = run_state.inventory, run_state.plan
    names = {piece: seen.name for piece, seen in places_in_photos(events).items()}
    unreached = never_reached(run_state)
    lines = [
        f"Piece {piece}, in {names[piece]}, is left over: {inventory.set_aside.get(piece, 'it fits no place')}."
        for piece in sorted(inventory.poses.keys() - inventory.placed - unreached)
    ]
    if unreached:
        advice = "Finish the puzzle by eye, or take sharper photos and start again."
        checks = [f"Check piece {piece}: {count} tries failed beside it." for piece, count in suspects(run_state)]
        return [f"{len(unreached)} pieces are still loose: no place was found for them. {advice}", *checks, *lines]
    if empty := plan.slot_count - len(inventory.placed):
        lines.append(f"The puzzle still has {counted(empty, 'gap')}. Look for pieces that the photos missed.")
    return lines


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def sizes(puzzles: Iterable[Iterable[int]]) -> str:
    return " and ".join("{} \u00d7 {}".format(*puzzle) for puzzle in puzzles)
