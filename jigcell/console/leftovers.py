"""What is left at the end of a guided run, in a puzzler's words."""

from collections.abc import Sequence

from jigcell.cell import RunState
from jigcell.cell.summary import never_reached, suspects
from jigcell.console.wording import counted
from jigcell.events import Event, PieceFound, PlaceInPhoto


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
