"""The summary of a run: its status, its counts, and what is left for the operator to do."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from jigcell.cell.face_down import FACE_DOWN, OTHER_WAY_UP, PERHAPS_FACE_DOWN
from jigcell.cell.run_state import RunState
from jigcell.solver import Slot, Verdict

_MAX_LISTED, _MAX_SUSPECTS, _MIN_FAILURES = 8, 3, 3
"""How many unplaced pieces get a line each; how many suspects are named, and after how many failures. Assumed."""
_MAX_LONG_SHOTS = 4
"""Any spare piece may be tried in a hole this often: once in each turn."""


def summarise(run_state: RunState, stopped_by: str, machine_time_s: float) -> dict[str, Any]:
    """The content of `summary.json`."""
    inventory, plan = run_state.inventory, run_state.plan
    # A run is complete only if its puzzles are whole, no piece is left over, and the inspection passed.
    whole = bool(plan.layouts) and not plan.holes and inventory.placed == plan.slot_of.keys() == inventory.poses.keys()
    outcome = "stopped" if stopped_by else "complete" if whole and run_state.inspected else "incomplete"
    return {
        "status": outcome,
        "pieces": len(inventory.shapes) - len(inventory.lost),
        "placed": len(inventory.placed),
        "puzzles": [{"rows": layout.rows, "cols": layout.cols} for layout in plan.layouts],
        "frame_rounds": run_state.frame_rounds,
        "verdicts": {verdict.value: run_state.verdicts[verdict] for verdict in Verdict},
        "withdrawn": run_state.withdrawn,
        "faults": dict(sorted(run_state.faults.items())),
        "machine_time_s": round(machine_time_s, 1),
        "to_do": [stopped_by] if stopped_by else list(_to_do(run_state)) if outcome == "incomplete" else [],
    }


def never_reached(run_state: RunState) -> set[int]:
    """The loose pieces of a puzzle that stalled with no layout to follow, if they are too many to list one by one.

    The plan's holes are then only slots that it had not come to.
    """
    loose = run_state.inventory.poses.keys() - run_state.inventory.placed - run_state.absent
    return loose if run_state.plan is not run_state.proposal and len(loose) > _MAX_LISTED else set()


def suspects(run_state: RunState) -> list[tuple[int, int]]:
    """The placed pieces that most tests failed against, on sides that are still open, with the number of failures."""
    placed, joins_of = run_state.inventory.placed, run_state.plan.joins_of
    closed = {mine for piece in placed for mine, theirs in joins_of.get(piece, ()) if theirs // 4 in placed}
    failed = (trial for trial in run_state.evidence if trial.verdict == Verdict.INCORRECT)
    sides = (theirs for trial in failed for _, theirs in trial.joins if theirs not in closed)
    failures = Counter(side // 4 for side in sides if side // 4 in placed)
    return [(piece, count) for piece, count in failures.most_common(_MAX_SUSPECTS) if count >= _MIN_FAILURES]


def _to_do(run_state: RunState) -> Iterator[str]:
    inventory, plan = run_state.inventory, run_state.plan
    yield from run_state.warnings
    if not plan.layouts and not inventory.set_aside:
        yield "The pieces make no puzzle. Check that they are all there, face up, and in focus."
    if unreached := never_reached(run_state):
        yield from _stalled(run_state, len(unreached))
    for piece in sorted(inventory.poses.keys() - inventory.placed - unreached):
        yield _about_loose_piece(run_state, piece)
    for obstacle in inventory.obstacles:
        where = _describe_point(complex(obstacle.centroid.x, obstacle.centroid.y))
        yield f"Something {where} is not a single piece. Spread it out, or take it away."
    if (short := len(plan.holes) - len(inventory.poses.keys() - plan.slot_of.keys())) > 0:
        yield f"{short} {'piece is' if short == 1 else 'pieces are'} missing. Put any that you find in the supply area."
    for slot in [] if unreached else plan.holes:
        yield f"There is no piece for {_describe_slot(run_state, slot)}."


def _about_loose_piece(run_state: RunState, piece: int) -> str:
    inventory, plan = run_state.inventory, run_state.plan
    reason, where = inventory.set_aside.get(piece), _describe_point(inventory.poses[piece].position)
    if reason == FACE_DOWN:
        return f"Turn over piece {piece}, {where}: {reason}."
    if reason == PERHAPS_FACE_DOWN:
        return f"Check piece {piece}, {where}: {reason}."
    if reason and reason.startswith(OTHER_WAY_UP):
        return f"Check piece {piece}, {where}: {reason}. Turn over whichever are face down."
    if piece in plan.slot_of:
        return f"Piece {piece}, {where}, could not be placed at {_describe_slot(run_state, plan.slot_of[piece])}."
    if reason:
        return f"Piece {piece}, {where}, was set aside: {reason}. Check it for damage, and the cup for dirt."
    if hole := _refusing_hole(run_state, piece):
        return f"Piece {piece}, {where}, could not be placed at {_describe_slot(run_state, hole)}. Check it for damage."
    return f"Piece {piece}, {where}, is left over. Check that it belongs to this puzzle, and is face up."


def _refusing_hole(run_state: RunState, piece: int) -> Slot | None:
    """The hole in which the piece was tried again and again, which happens only to the likeliest piece."""
    tried = Counter(Slot(*t.entry[:3]) for t in run_state.build_evidence if t.piece == piece and t.entry)
    insisted = (slot for slot, count in tried.most_common(1) if count > _MAX_LONG_SHOTS)
    return next((slot for slot in insisted if slot in run_state.plan.holes), None)


def _stalled(run_state: RunState, loose: int) -> Iterator[str]:
    poses = run_state.inventory.poses
    yield (
        f"{loose} pieces are still loose: the tests found no place for them. Finish the puzzle by hand, or improve "
        "the light and the focus and start a new run."
    )
    for piece, count in suspects(run_state):
        where = f", {_describe_point(poses[piece].position)}," if piece in poses else ""
        yield f"Check that piece {piece}{where} is right and lies flat: {count} tests failed beside it."


def _describe_point(point: complex) -> str:
    return f"at x {point.real:.0f}, y {point.imag:.0f} mm"


def _describe_slot(run_state: RunState, slot: Slot) -> str:
    plan, inventory = run_state.plan, run_state.inventory
    name = f"row {slot.row}, column {slot.col}" + (f" of puzzle {slot.puzzle}" if len(plan.layouts) > 1 else "")
    beside = [inventory.poses[p.piece].position for p in plan.around(slot, 1) if p.piece in inventory.placed]
    if not beside:
        return name
    middle = sum(beside) / len(beside)
    return f"{name} (near x {middle.real:.0f}, y {middle.imag:.0f} mm)"
