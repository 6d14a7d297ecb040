"""Describes a run from its journal alone: its summary, and the names of its states."""

from collections.abc import Sequence
from typing import Any

from jigcell.cell import RunState, State, summarise
from jigcell.console.leftovers import ending_of
from jigcell.events import Event, StateEntered, start_of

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
        summary["to_do"] = ending_of(run_state).to_do
        summary["to_do_at_mm"] = [[] for _ in summary["to_do"]]  # Photos give no places on a table.
    if not run_state.guided.photos.size_known and summary["status"] != "complete":
        summary["puzzles"] = []  # The plan's size is only a guess.
    return summary
