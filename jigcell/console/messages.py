"""What the pages say of a run, in plain sentences."""

from collections.abc import Iterable

from jigcell.cell import RunState, State
from jigcell.events import (
    AnswerUndone,
    Event,
    FaultNoticed,
    Inspected,
    PieceLost,
    PieceSetAside,
    PlanRevised,
    RunResumed,
    SidesMatched,
    StateEntered,
    VerdictEvent,
    VerdictGiven,
    VerdictOverruled,
)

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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def sizes(puzzles: Iterable[Iterable[int]]) -> str:
    return " and ".join("{} \u00d7 {}".format(*puzzle) for puzzle in puzzles)


def sentence(event: Event, run_state: RunState) -> str:
    """The log's line for an event that the run's state has just taken in, or nothing."""
    match event:
        case SidesMatched():
            return f"Matched the sides of {counted(len(event.corners), 'piece')}."
        case PlanRevised():
            return _proposal(event, run_state.frame_rounds)
        case VerdictEvent():
            return _verdict(event)
        case FaultNoticed():
            return f"{event.fault.capitalize()}: {event.noticed.rstrip('.')}; {event.remedy}."
        case PieceSetAside():
            return f"Piece {event.piece} is set aside: {event.reason}."
        case PieceLost():
            return f"Piece {event.piece} is lost."
        case Inspected():
            return "Every placed piece is in place." if event.in_place else "Placed pieces have moved."
        case StateEntered(state=State.STOPPED):
            return event.reason
        case RunResumed():
            return "The run was resumed."
        case AnswerUndone():
            return "The last answer was undone."
    return ""


def _proposal(plan: PlanRevised, frame_rounds: int) -> str:
    parts = [f"Frame round {frame_rounds}: {sizes(plan.puzzles) or 'no puzzle'}" if plan.frame else "New plan"]
    if plan.withdrawn:
        parts.append(f"verdicts on {counted(len(plan.withdrawn), 'join')} withdrawn")
    if plan.lift:
        parts.append(f"{counted(len(plan.lift), 'piece')} to take out")
    return f"{'; '.join(parts)}."


def _verdict(event: VerdictEvent) -> str:
    piece, others = event.piece, [str(theirs // 4) for _, theirs in event.joins]
    if isinstance(event, VerdictOverruled) and not others:
        return f"Piece {piece} is to be tried again."
    where = f"Piece {piece} beside {', '.join(others)}" if others else f"Piece {piece} first"
    return f"{where}: {event.verdict}; {event.reason if isinstance(event, VerdictGiven) else 'the operator says so'}."
