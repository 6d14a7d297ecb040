"""What a run came to, from its journal alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jigcell.cell import RunState, State, summarise
from jigcell.console.feed import PageUpdate
from jigcell.console.messages import counted
from jigcell.events import Event, Join, PieceFound, PlaceInPhoto, StateEntered, start_of
from jigcell.solver import Verdict


@dataclass(frozen=True)
class Round:
    """One solving of the frame. Entries of M are pairs of pieces: the row's, then the column's."""

    event: int
    time_s: float
    puzzles: list[tuple[int, int]]
    fixed: list[Join]
    banned: list[Join]
    freed: list[Join]
    """Those three are the changes to M since the round before."""
    new_in_tour: int


def summary_of(events: Sequence[Event], run_state: RunState, stopped_by: str = "") -> dict[str, Any]:
    """The content of `summary.json`. `stopped_by` is for a stop that the journal could not take."""
    last = next((event for event in reversed(events) if isinstance(event, StateEntered)), StateEntered(state=""))
    ends: dict[str, str] = {State.FINISHED: "", State.STOPPED: last.reason}
    stopped_by = stopped_by or ends.get(last.state, "The run was cut off, or is still going.")
    summary = summarise(run_state, stopped_by, events[-1].t)
    if start_of(events).command == "guide" and summary["status"] == "incomplete":
        summary["to_do"] = left_to_a_person(run_state, events)
    return summary


def places_in_photos(events: Sequence[Event]) -> dict[int, PlaceInPhoto]:
    return {event.piece: event.seen for event in events if isinstance(event, PieceFound) and event.seen}


def left_to_a_person(run_state: RunState, events: Sequence[Event]) -> list[str]:
    """A guided run's pieces lie in photos, and not at coordinates."""
    inventory, plan = run_state.inventory, run_state.plan
    names = {piece: seen.name for piece, seen in places_in_photos(events).items()}
    lines = [
        f"Piece {piece}, in {names[piece]}, is left over: {inventory.set_aside.get(piece, 'it fits no place')}."
        for piece in sorted(inventory.poses.keys() - inventory.placed)
    ]
    if empty := sum(layout.rows * layout.cols for layout in plan.layouts) - len(inventory.placed):
        lines.append(f"The puzzle still has {counted(empty, 'gap')}. Look for pieces that the photos missed.")
    return lines


def frame_rounds(events: Sequence[PageUpdate], scores: dict[str, Any]) -> Iterator[Round]:
    right, left = set(scores["right"]), set(scores["left"])
    verdicts: dict[int, str] = {}
    entries: dict[Join, str | None] = {}
    before: dict[Join, str | None] = {}
    toured: set[Join] = set()
    for index, event in enumerate(events):
        if trial := event.get("trial"):
            verdicts[trial["number"]] = trial["verdict"]
        for name, number in event.get("joins", {}).items():
            a, b = map(int, name.split("-"))
            verdict = verdicts.get(number)
            for row, column in ((a, b), (b, a)):
                if row in right and column in left:
                    entries[row // 4, column // 4] = None if verdict == Verdict.UNDECIDABLE else verdict
        if event.get("frame"):
            changed = [entry for entry, verdict in entries.items() if verdict != before.get(entry)]
            fixed, banned, freed = (
                [entry for entry in changed if entries[entry] == verdict]
                for verdict in (Verdict.CORRECT, Verdict.INCORRECT, None)
            )
            tours = [puzzle["tour"] for puzzle in event["plan"]]
            steps = {step for tour in tours for step in zip(tour, tour[1:] + tour[:1], strict=True) if None not in step}
            puzzles = [(puzzle["rows"], puzzle["cols"]) for puzzle in event["plan"]]
            yield Round(index, event["t"], puzzles, fixed, banned, freed, len(steps - toured))
            before, toured = dict(entries), steps
