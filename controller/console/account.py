"""What a run came to, from its journal alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from controller.cell import Ledger, State, summarise
from controller.console.story import Event
from controller.console.words import counted
from controller.motion import Join, Record
from controller.solver import Verdict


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


def summary_of(records: Sequence[Record], ledger: Ledger, stopped_by: str = "") -> dict[str, Any]:
    """The content of `summary.json`. `stopped_by` is for a stop that the journal could not take."""
    last = next((record for record in reversed(records) if record["kind"] == "state"), {"state": ""})
    ends: dict[str, str] = {State.FINISHED: "", State.STOPPED: str(last.get("reason"))}
    stopped_by = stopped_by or ends.get(last["state"], "The run was cut off, or is still going.")
    summary = summarise(ledger, stopped_by, records[-1]["t"])
    if records[0].get("command") == "guide" and summary["status"] == "incomplete":
        summary["to_do"] = left_to_a_person(ledger, records)
    return summary


def left_to_a_person(ledger: Ledger, records: Sequence[Record]) -> list[str]:
    """A guided run's pieces lie in photos, and not at coordinates."""
    stock, plan = ledger.stock, ledger.plan
    names = [record["seen"]["name"] for record in records if record["kind"] == "found"]
    lines = [
        f"Piece {piece}, in {names[piece]}, is left over: {stock.aside.get(piece, 'it fits no place')}."
        for piece in sorted(stock.poses.keys() - stock.placed)
    ]
    if empty := sum(layout.rows * layout.cols for layout in plan.layouts) - len(stock.placed):
        lines.append(f"The puzzle still has {counted(empty, 'gap')}. Look for pieces that the photos missed.")
    return lines


def frame_rounds(events: Sequence[Event], scores: dict[str, Any]) -> Iterator[Round]:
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
