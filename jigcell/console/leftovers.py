"""How a guided run has ended, and what is left over, in a puzzler's words."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from jigcell.cell import RunState
from jigcell.cell.face_down import FACE_DOWN, OTHER_WAY_UP, PERHAPS_FACE_DOWN
from jigcell.cell.run_state import SKIPPED
from jigcell.cell.summary import never_reached, suspects
from jigcell.console.wording import counted
from jigcell.solver import Verdict


@dataclass(frozen=True)
class Leftover:
    piece: int
    photo: str
    reason: str


@dataclass(frozen=True)
class Ending:
    title: str
    lines: list[str]
    leftovers: list[Leftover]
    to_do: list[str]
    """The same, for a terminal and for `summary.json`. It is empty if the puzzle is complete."""

    def to_json(self) -> dict[str, Any]:
        return {"title": self.title, "lines": self.lines, "leftovers": [asdict(each) for each in self.leftovers]}


def ending_of(run_state: RunState) -> Ending:
    inventory, plan, seen = run_state.inventory, run_state.plan, run_state.guided.seen
    loose, refused = sorted(inventory.poses.keys() - inventory.placed), refused_pieces(run_state)
    if plan.layouts and not loose and not plan.holes:
        return Ending("The puzzle is complete", [f"All {len(inventory.placed):,} pieces are in place."], [], [])
    leftovers = [
        Leftover(piece, seen[piece].name if piece in seen else "a photo", _reason(run_state, piece, piece in refused))
        for piece in loose
    ]
    lines, unreached = list(_advice(run_state)), never_reached(run_state)
    named = [
        f"Piece {each.piece}, in {each.photo}, is left over. {each.reason}"
        for each in leftovers
        if each.piece not in unreached
    ]
    placed = f"{len(inventory.placed):,} of the {counted(len(inventory.poses), 'piece')} in your photos"
    whole = bool(plan.layouts) and len(inventory.placed) == plan.slot_count
    title = "The puzzle is whole, with pieces to spare" if whole else "That is as far as it goes"
    return Ending(title, [f"In place: {placed}.", *lines], leftovers, lines + named)


def refused_pieces(run_state: RunState) -> set[int]:
    """The pieces that are not placed, and that the person has turned down somewhere."""
    refused = {trial.piece for trial in run_state.evidence if trial.verdict == Verdict.INCORRECT}
    return refused.difference(run_state.inventory.placed, run_state.inventory.lost, run_state.skipped)


def _reason(run_state: RunState, piece: int, refused: bool) -> str:
    why = run_state.inventory.set_aside.get(piece, "")
    if why == SKIPPED:
        return "You could not find it."
    if why in (FACE_DOWN, PERHAPS_FACE_DOWN) or why.startswith(OTHER_WAY_UP):
        return "It seems to lie face down. Turn it over, and add a photo of it."
    if refused:
        return "It did not fit where it was tried."
    return "Its neighbours are not in place." if piece in run_state.plan.slot_of else "No place was found for it."


def _advice(run_state: RunState) -> Iterator[str]:
    inventory, photos = run_state.inventory, run_state.guided.photos
    if photos.part_of_box and not photos.size_known:
        yield "The photos seem to show only a part of the puzzle, so its size is not known. Add photos of the rest."
    elif unreached := never_reached(run_state):
        yield (
            f"{len(unreached)} pieces are still loose: no place was found for them. "
            "Add photos of any pieces that are missing, or sharper ones of these."
        )
        yield from (f"Check piece {piece}: {count} tries failed beside it." for piece, count in suspects(run_state))
    elif photos.size_known and (unseen := run_state.plan.slot_count - len(inventory.poses)) > 0:
        yield f"The puzzle seems to need {counted(unseen, 'more piece')}. Add a photo of any that you find."
