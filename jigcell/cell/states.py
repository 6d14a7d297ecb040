"""The assembly method, as a table of states and the triggers that lead from one to the next."""

from enum import StrEnum, auto

from transitions import Machine


class State(StrEnum):
    HOMING = "homing"
    PHOTOGRAPHING = "photographing"
    STORING = "storing"
    LOADING = "loading"
    MATCHING = "matching"
    PROPOSING_FRAME = "proposing_frame"
    PROPOSING_INTERIOR = "proposing_interior"
    CHOOSING = "choosing"
    DIGGING = "digging"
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
    HOMED = auto()
    PIECES_FOUND = auto()
    LOAD_FOUND = auto()
    MORE_TO_COME = auto()
    LOADED = auto()
    BOX_EMPTY = auto()
    PIECES_OFFERED = auto()
    PIECE_BURIED = auto()
    UNCOVERED = auto()
    SIDES_SCORED = auto()
    PROPOSED = auto()
    FRAME_PIECE = auto()
    INTERIOR_PIECE = auto()
    VERDICT = auto()
    PLAN_HOLDS = auto()
    FRAME_REFUTED = auto()
    INTERIOR_REFUTED = auto()
    NEXT_IN_DOUBT = auto()
    PIECE_WITHDRAWN = auto()
    LIFTED = auto()
    ONLY_UNDECIDED_LEFT = auto()
    ANSWERED = auto()
    NOTHING_LEFT = auto()
    PIECES_MOVED = auto()
    ALL_IN_PLACE = auto()
    RIG_FAULT = auto()
    RECOVERED = auto()
    NO_INVENTORY_YET = auto()
    CANCELLED = auto()
    STOP = auto()


FINAL = (State.FINISHED, State.STOPPED)
WORKING = tuple(state for state in State if state not in FINAL)
INTERRUPTIBLE = (State.TESTING_FRAME, State.TESTING_INTERIOR, State.WITHDRAWING, State.INSPECTING)

TRANSITIONS: tuple[tuple[tuple[State, ...], Trigger, State], ...] = (
    ((State.HOMING,), Trigger.HOMED, State.PHOTOGRAPHING),
    ((State.PHOTOGRAPHING,), Trigger.PIECES_FOUND, State.MATCHING),
    ((State.PHOTOGRAPHING,), Trigger.LOAD_FOUND, State.STORING),
    ((State.STORING,), Trigger.MORE_TO_COME, State.LOADING),
    ((State.LOADING,), Trigger.LOADED, State.HOMING),
    ((State.STORING, State.LOADING), Trigger.BOX_EMPTY, State.MATCHING),
    ((State.MATCHING,), Trigger.SIDES_SCORED, State.PROPOSING_FRAME),
    ((State.PROPOSING_FRAME, State.PROPOSING_INTERIOR), Trigger.PROPOSED, State.CHOOSING),
    ((State.CHOOSING,), Trigger.PIECES_OFFERED, State.LOADING),
    ((State.CHOOSING,), Trigger.PIECE_BURIED, State.DIGGING),
    ((State.DIGGING,), Trigger.UNCOVERED, State.CHOOSING),
    ((State.CHOOSING,), Trigger.FRAME_PIECE, State.TESTING_FRAME),
    ((State.CHOOSING,), Trigger.INTERIOR_PIECE, State.TESTING_INTERIOR),
    ((State.TESTING_FRAME, State.TESTING_INTERIOR), Trigger.VERDICT, State.FEEDING_BACK),
    ((State.FEEDING_BACK,), Trigger.PLAN_HOLDS, State.CHOOSING),
    ((State.FEEDING_BACK, State.CHOOSING), Trigger.FRAME_REFUTED, State.PROPOSING_FRAME),
    ((State.FEEDING_BACK, State.CHOOSING), Trigger.INTERIOR_REFUTED, State.PROPOSING_INTERIOR),
    ((State.FEEDING_BACK, State.CHOOSING), Trigger.NEXT_IN_DOUBT, State.PROPOSING_INTERIOR),
    ((State.CHOOSING,), Trigger.PIECE_WITHDRAWN, State.WITHDRAWING),
    ((State.WITHDRAWING,), Trigger.LIFTED, State.CHOOSING),
    ((State.CHOOSING,), Trigger.ONLY_UNDECIDED_LEFT, State.ASKING),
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
    """The cell's current state. A trigger that the table does not allow in that state raises `MachineError`."""

    state: State

    def __init__(self) -> None:
        table = [{"trigger": trigger.value, "source": list(old), "dest": new} for old, trigger, new in TRANSITIONS]
        self._machine = Machine(self, State, State.HOMING, table, auto_transitions=False)

    def fire(self, trigger: Trigger) -> None:
        self._machine.dispatch(trigger.value)


def diagram() -> str:
    """The table as a Mermaid state diagram."""
    lines = ["stateDiagram-v2", f"    [*] --> {State.HOMING}"]
    for sources, trigger, target in TRANSITIONS:
        for source in ["any_state"] if sources == WORKING else sources:
            lines.append(f"    {source} --> {target}: {trigger.replace('_', ' ')}")
    return "\n".join([*lines, *(f"    {state} --> [*]" for state in FINAL)])
