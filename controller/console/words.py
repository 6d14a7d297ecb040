"""What the pages say of a run, in plain sentences."""

from collections.abc import Iterable

from controller.cell import Ledger, State
from controller.motion import Record

DOING = {
    State.HOMING: "Homing",
    State.PHOTOGRAPHING: "Photographing",
    State.MATCHING: "Matching sides",
    State.PROPOSING_FRAME: "Proposing the frame",
    State.PROPOSING_INTERIOR: "Proposing the interior",
    State.CHOOSING: "Choosing a piece",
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
_PLAIN = {"resumed": "The run was resumed.", "undone": "The last answer was undone."}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def sizes(puzzles: Iterable[Iterable[int]]) -> str:
    return " and ".join("{} \u00d7 {}".format(*puzzle) for puzzle in puzzles)


def sentence(record: Record, ledger: Ledger) -> str:
    """The log's line for a record that the ledger has just taken in, or nothing."""
    match record["kind"]:
        case "matched":
            return f"Matched the sides of {counted(len(record['corners']), 'piece')}."
        case "plan":
            return _proposal(record, ledger.frame_rounds)
        case "verdict" | "overruled":
            return _verdict(record)
        case "fault":
            return f"{record['fault'].capitalize()}: {record['noticed'].rstrip('.')}; {record['remedy']}."
        case "aside":
            return f"Piece {record['piece']} is set aside: {record['reason']}."
        case "lost":
            return f"Piece {record['piece']} is lost."
        case "inspected":
            return "Every placed piece is in place." if record["in_place"] else "Placed pieces have moved."
        case "state" if record["state"] == State.STOPPED:
            return str(record["reason"])
    return _PLAIN.get(record["kind"], "")


def _proposal(record: Record, frame_rounds: int) -> str:
    parts = [
        f"Frame round {frame_rounds}: {sizes(record['puzzles']) or 'no puzzle'}" if record["frame"] else "New plan"
    ]
    if record["withdrawn"]:
        parts.append(f"verdicts on {counted(len(record['withdrawn']), 'join')} withdrawn")
    if record["lift"]:
        parts.append(f"{counted(len(record['lift']), 'piece')} to take out")
    return f"{'; '.join(parts)}."


def _verdict(record: Record) -> str:
    piece, others = record["piece"], [str(theirs // 4) for _, theirs in record["joins"]]
    if record["kind"] == "overruled" and not others:
        return f"Piece {piece} is to be tried again."
    where = f"Piece {piece} beside {', '.join(others)}" if others else f"Piece {piece} first"
    return f"{where}: {record['verdict']}; {record.get('reason', 'the operator says so')}."
