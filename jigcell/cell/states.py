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


class Trigger(StrEnum):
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
    NO_INVENTORY_YET = "no_stock_yet"
    CANCELLED = "changed_mind"
    STOP = "stop"


FINAL = (State.FINISHED, State.STOPPED)
WORKING = tuple(state for state in State if state not in FINAL)
INTERRUPTIBLE = (State.TESTING_FRAME, State.TESTING_INTERIOR, State.WITHDRAWING, State.INSPECTING)

TRANSITIONS: tuple[tuple[tuple[State, ...], Trigger, State], ...] = (
    ((State.HOMING,), Trigger.HOMED, State.PHOTOGRAPHING),
    ((State.PHOTOGRAPHING,), Trigger.PIECES_FOUND, State.MATCHING),
    ((State.MATCHING,), Trigger.SIDES_SCORED, State.PROPOSING_FRAME),
    ((State.PROPOSING_FRAME, State.PROPOSING_INTERIOR), Trigger.PROPOSED, State.CHOOSING),
    ((State.CHOOSING,), Trigger.FRAME_PIECE, State.TESTING_FRAME),
    ((State.CHOOSING,), Trigger.INTERIOR_PIECE, State.TESTING_INTERIOR),
    ((State.TESTING_FRAME, State.TESTING_INTERIOR), Trigger.VERDICT, State.FEEDING_BACK),
    ((State.FEEDING_BACK,), Trigger.PLAN_HOLDS, State.CHOOSING),
    ((State.FEEDING_BACK, State.CHOOSING), Trigger.FRAME_REFUTED, State.PROPOSING_FRAME),
    ((State.FEEDING_BACK, State.CHOOSING), Trigger.INTERIOR_REFUTED, State.PROPOSING_INTERIOR),
    ((State.CHOOSING,), Trigger.PIECE_WITHDRAWN, State.WITHDRAWING),
    ((State.WITHDRAWING,), Trigger.LIFTED, State.CHOOSING),
    ((State.CHOOSING,), Trigger.ONLY_DOUBTS_LEFT, State.ASKING),
    ((State.ASKING,), Trigger.ANSWERED, State.CHOOSING),
    ((State.CHOOSING,), Trigger.NOTHING_LEFT, State.INSPECTING),
    ((State.INSPECTING,), Trigger.PIECES_MOVED, State.CHOOSING),
    ((State.INSPECTING,), Trigger.ALL_IN_PLACE, State.FINISHED),
    (INTERRUPTIBLE, Trigger.CANCELLED, State.CHOOSING),
    ((State.RECOVERING,), Trigger.RECOVERED, State.CHOOSING),
    ((State.RECOVERING,), Trigger.NO_INVENTORY_YET, State.PHOTOGRAPHING),
    (WORKING, Trigger.RIG_FAULT, State.RECOVERING),
    (WORKING, Trigger.STOP, State.STOPPED),
)


class StateMachine:
    """Where in the table the cell is. An event that the table does not allow there raises `MachineError`."""

    state: State

    def __init__(self) -> None:
        table = [{"trigger": event.value, "source": list(was), "dest": now} for was, event, now in TRANSITIONS]
        self._machine = Machine(self, State, State.HOMING, table, auto_transitions=False)

    def take(self, event: Trigger) -> None:
        self._machine.dispatch(event.value)


def diagram() -> str:
    """The table as a Mermaid state diagram."""
    lines = ["stateDiagram-v2", f"    [*] --> {State.HOMING}"]
    for sources, event, target in TRANSITIONS:
        for source in ["any_state"] if sources == WORKING else sources:
            lines.append(f"    {source} --> {target}: {event.replace('_', ' ')}")
    return "\n".join([*lines, *(f"    {state} --> [*]" for state in FINAL)])
