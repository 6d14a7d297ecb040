"""The lines of a page's log."""

from jigcell import events
from jigcell.cell import RunState, State
from jigcell.cell.plan import Plan
from jigcell.cell.summary import describe_mark
from jigcell.console.wording import counted, sizes
from jigcell.events import Event

_LOAD_ANSWERS = {
    "more": "Pieces were added, and more are to come.",
    "last": "The last pieces were added.",
    "none": "No pieces were added.",
}
_FIXED_LINES: dict[type[Event], str] = {
    events.RunResumed: "The run was resumed.",
    events.AnswerUndone: "The last answer was undone.",
}


def log_line(event: Event, run_state: RunState, old_plan: Plan) -> str:
    """The log's line for an event that has just been applied to `run_state`; empty if it has none."""
    match event:
        case events.SidesMatched():
            return f"Matched the sides of {counted(len(event.corners), 'piece')}."
        case events.PlanRevised():
            return _proposal(event, run_state.frame_rounds, old_plan)
        case events.VerdictEvent():
            return _verdict(event)
        case events.MarkUndone():
            return f"The operator took back a mark: {describe_mark(run_state.trials[event.trial])}."
        case events.FaultNoticed():
            return f"{event.fault.capitalize()}: {event.noticed.rstrip('.')}; {event.remedy}."
        case events.PieceSetAside():
            return f"Piece {event.piece} is set aside: {event.reason}."
        case events.Warned() | events.LoadRequested():
            return event.text
        case events.LoadAnswered():
            return _LOAD_ANSWERS[event.answer]
        case events.PieceLost():
            return f"Piece {event.piece} is lost."
        case events.Inspected():
            return "Every placed piece is in place." if event.in_place else "Placed pieces have moved."
        case events.StateEntered(state=State.STOPPED):
            return event.reason
    return _FIXED_LINES.get(type(event), "")


def _proposal(plan: events.PlanRevised, frame_rounds: int, old: Plan) -> str:
    """An update of the beliefs has a line only if it changes the puzzle's size or undoes something."""
    parts = ["New plan"] if plan.by == "solver" else []
    if plan.frame:
        parts = [f"Frame round {frame_rounds}: {sizes(plan.puzzles) or 'no puzzle'}"]
    if plan.by == "beliefs" and plan.puzzles != old.sizes:
        grown = "no layout is sure enough, so the puzzle is grown from a corner"
        parts.append(f"the puzzle now seems to be {sizes(plan.puzzles)}" if old.layouts else grown)
    if plan.withdrawn:
        parts.append(f"verdicts on {counted(len(plan.withdrawn), 'join')} withdrawn")
    if plan.lift:
        parts.append(f"{counted(len(plan.lift), 'piece')} to take out")
    line = "; ".join(parts)
    return line and f"{line[0].upper()}{line[1:]}."


def _verdict(event: events.VerdictEvent) -> str:
    piece, others = event.piece, [str(theirs // 4) for _, theirs in event.joins]
    if isinstance(event, events.VerdictOverruled) and not others:
        return f"Piece {piece} is to be tried again."
    where = f"Piece {piece} beside {', '.join(others)}" if others else f"Piece {piece} first"
    why = event.reason if isinstance(event, events.VerdictGiven) else "the operator says so"
    return f"{where}: {event.verdict}; {why}."
