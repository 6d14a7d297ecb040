"""The method, as a table of states and the events that lead from one to the next."""

from enum import StrEnum

from transitions import Machine


class State(StrEnum):
    HOMING = "homing"
    PHOTOGRAPHING = "photographing"
    MATCHING = "matching"
    PROPOSING_FRAME = "proposing_frame"
    PROPOSING_INTERIOR = "proposing_interior"
    CHOOSING = "choosing"
    TESTING_FRAME = "testing_frame"
    TESTING_INTERIOR = "testing_interior"
    FEEDING_BACK = "feeding_back"
    WITHDRAWING = "withdrawing"
    ASKING = "asking"
    INSPECTING = "inspecting"
    RECOVERING = "recovering"
    FINISHED = "finished"
    STOPPED = "stopped"


class Event(StrEnum):
    HOMED = "homed"
    PIECES_FOUND = "pieces_found"
    SIDES_SCORED = "sides_scored"
    PROPOSED = "proposed"
    FRAME_PIECE = "frame_piece"
    INTERIOR_PIECE = "interior_piece"
    VERDICT = "verdict"
    PLAN_HOLDS = "plan_holds"
    FRAME_REFUTED = "frame_refuted"
    INTERIOR_REFUTED = "interior_refuted"
    PIECE_WITHDRAWN = "piece_withdrawn"
    LIFTED = "lifted"
    ONLY_DOUBTS_LEFT = "only_doubts_left"
    ANSWERED = "answered"
    NOTHING_LEFT = "nothing_left"
    PIECES_MOVED = "pieces_moved"
    ALL_IN_PLACE = "all_in_place"
    RIG_FAULT = "rig_fault"
    RECOVERED = "recovered"
    NO_STOCK_YET = "no_stock_yet"
    CHANGED_MIND = "changed_mind"
    STOP = "stop"


FINAL = (State.FINISHED, State.STOPPED)
WORKING = tuple(state for state in State if state not in FINAL)
BY_HAND = (State.TESTING_FRAME, State.TESTING_INTERIOR, State.WITHDRAWING, State.INSPECTING)

TRANSITIONS: tuple[tuple[tuple[State, ...], Event, State], ...] = (
    ((State.HOMING,), Event.HOMED, State.PHOTOGRAPHING),
    ((State.PHOTOGRAPHING,), Event.PIECES_FOUND, State.MATCHING),
    ((State.MATCHING,), Event.SIDES_SCORED, State.PROPOSING_FRAME),
    ((State.PROPOSING_FRAME, State.PROPOSING_INTERIOR), Event.PROPOSED, State.CHOOSING),
    ((State.CHOOSING,), Event.FRAME_PIECE, State.TESTING_FRAME),
    ((State.CHOOSING,), Event.INTERIOR_PIECE, State.TESTING_INTERIOR),
    ((State.TESTING_FRAME, State.TESTING_INTERIOR), Event.VERDICT, State.FEEDING_BACK),
    ((State.FEEDING_BACK,), Event.PLAN_HOLDS, State.CHOOSING),
    ((State.FEEDING_BACK, State.CHOOSING), Event.FRAME_REFUTED, State.PROPOSING_FRAME),
    ((State.FEEDING_BACK, State.CHOOSING), Event.INTERIOR_REFUTED, State.PROPOSING_INTERIOR),
    ((State.CHOOSING,), Event.PIECE_WITHDRAWN, State.WITHDRAWING),
    ((State.WITHDRAWING,), Event.LIFTED, State.CHOOSING),
    ((State.CHOOSING,), Event.ONLY_DOUBTS_LEFT, State.ASKING),
    ((State.ASKING,), Event.ANSWERED, State.CHOOSING),
    ((State.CHOOSING,), Event.NOTHING_LEFT, State.INSPECTING),
    ((State.INSPECTING,), Event.PIECES_MOVED, State.CHOOSING),
    ((State.INSPECTING,), Event.ALL_IN_PLACE, State.FINISHED),
    (BY_HAND, Event.CHANGED_MIND, State.CHOOSING),
    ((State.RECOVERING,), Event.RECOVERED, State.CHOOSING),
    ((State.RECOVERING,), Event.NO_STOCK_YET, State.PHOTOGRAPHING),
    (WORKING, Event.RIG_FAULT, State.RECOVERING),
    (WORKING, Event.STOP, State.STOPPED),
)


class Position:
    """Where in the table the cell is. An event that the table does not allow there raises `MachineError`."""

    state: State

    def __init__(self) -> None:
        table = [{"trigger": event.value, "source": list(was), "dest": now} for was, event, now in TRANSITIONS]
        self._machine = Machine(self, State, State.HOMING, table, auto_transitions=False)

    def take(self, event: Event) -> None:
        self._machine.dispatch(event.value)


def diagram() -> str:
    """The table as a Mermaid state diagram."""
    lines = ["stateDiagram-v2", f"    [*] --> {State.HOMING}"]
    for sources, event, target in TRANSITIONS:
        for source in ["any_state"] if sources == WORKING else sources:
            lines.append(f"    {source} --> {target}: {event.replace('_', ' ')}")
    return "\n".join([*lines, *(f"    {state} --> [*]" for state in FINAL)])
