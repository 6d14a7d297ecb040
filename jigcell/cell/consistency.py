"""Checks an event from a file against the state that it has led to."""

from jigcell import events
from jigcell.cell.plan import Plan
from jigcell.perception import PieceInventory


def is_consistent(event: events.Event, inventory: PieceInventory, plan: Plan) -> bool:
    """Whether the event, once applied, names only pieces that exist, and places no piece that has no pose."""
    named = [event.piece] if isinstance(event, events.PieceEvent) else []
    if isinstance(event, events.PieceChosen | events.VerdictEvent):
        named += [side // 4 for join in event.joins for side in join]
    if isinstance(event, events.PieceStacked):
        named.append(event.on)
    if isinstance(event, events.SidesMatched):
        named += [piece for piece, *_ in event.lid]
    if isinstance(event, events.PlanRevised):
        named += plan.slot_of
        named += [piece for odds in event.odds for piece, _, _ in odds.leading]
        named += [side // 4 for join in event.tour for side in join]
    no_pose = isinstance(event, events.VerdictGiven) and event.piece in inventory.placed - inventory.poses.keys()
    return not no_pose and all(piece in range(len(inventory.shapes)) for piece in named)
