"""The summary of a run: its status, its counts, and what is left for the operator to do."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from jigcell.cell.face_down import FACE_DOWN, OTHER_WAY_UP, PERHAPS_FACE_DOWN
from jigcell.cell.places import row_and_column, slot_position
from jigcell.cell.run_state import SKIPPED, RunState
from jigcell.cell.trial import Trial
from jigcell.solver import Slot, Verdict

_MAX_LISTED, _MAX_SUSPECTS, _MIN_FAILURES = 8, 3, 3
"""How many unplaced pieces get a line each; how many suspects are named, and after how many failures. Assumed."""
_MAX_LONG_SHOTS = 4
"""Any spare piece may be tried in a hole this often: once in each turn."""


class _ToDo(NamedTuple):
    text: str
    at: tuple[complex, ...] = ()
    """The places on the table that it is about."""


def summarise(run_state: RunState, stopped_by: str, machine_time_s: float) -> dict[str, Any]:
    """The content of `summary.json`."""
    inventory, plan = run_state.inventory, run_state.plan
    # A run is complete only if its puzzles are whole, no piece is left over, and the inspection passed.
    whole = bool(plan.layouts) and not plan.holes and inventory.placed == plan.slot_of.keys() == inventory.poses.keys()
    outcome = "stopped" if stopped_by else "complete" if whole and run_state.inspected else "incomplete"
    to_do = [_ToDo(stopped_by)] if stopped_by else list(_to_do(run_state)) if outcome == "incomplete" else []
    return {
        "status": outcome,
        "pieces": len(inventory.shapes) - len(inventory.lost),
        "placed": len(inventory.placed),
        "puzzles": [{"rows": layout.rows, "cols": layout.cols} for layout in plan.layouts],
        "frame_rounds": run_state.frame_rounds,
        "verdicts": {verdict.value: run_state.verdicts[verdict] for verdict in Verdict},
        "withdrawn": run_state.withdrawn,
        "faults": dict(sorted(run_state.faults.items())),
        "orders": {name: run_state.orders[name] for name in ("marks", "skips", "undone")},
        "machine_time_s": round(machine_time_s, 1),
        "to_do": [item.text for item in to_do],
        "to_do_at_mm": [[[round(point.real, 1), round(point.imag, 1)] for point in item.at] for item in to_do],
    }


def describe_mark(mark: Trial) -> str:
    others = " and ".join(str(theirs // 4) for _, theirs in mark.joins)
    return f"piece {mark.piece} {mark.verdict}" + (f" beside {others}" if others else "")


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


def _to_do(run_state: RunState) -> Iterator[_ToDo]:
    inventory, plan = run_state.inventory, run_state.plan
    if run_state.overruled and run_state.feedback:
        yield _ToDo("Marks or skips have changed since the run ended. Resume it, so that the cell plans again.")
        return
    marks = _marks_in_the_way(run_state)
    for mark in marks:
        advice = "The cell keeps to that. If it was a mistake, undo the mark in the console, and resume."
        yield _ToDo(f"The operator marked {describe_mark(mark)}. {advice}", _positions(run_state, mark.piece))
    yield from map(_ToDo, run_state.warnings)
    if not plan.layouts and not inventory.set_aside:
        yield _ToDo("The pieces make no puzzle. Check that they are all there, face up, and in focus.")
    if unreached := never_reached(run_state):
        yield from _stalled(run_state, unreached)
    for piece in sorted(inventory.poses.keys() - inventory.placed - unreached):
        yield _about_loose_piece(run_state, piece, bool(marks))
    for obstacle in inventory.obstacles:
        at = complex(obstacle.centroid.x, obstacle.centroid.y)
        yield _ToDo(f"Something {_describe_point(at)} is not a single piece. Spread it out, or take it away.", (at,))
    if (short := len(plan.holes) - len(inventory.poses.keys() - plan.slot_of.keys())) > 0:
        missing = f"{short} {'piece is' if short == 1 else 'pieces are'} missing."
        supply = tuple(complex(*area.centre_mm) for area in run_state.supply[:1])
        yield _ToDo(f"{missing} Put any that you find in the supply area.", supply)
    gaps = [] if unreached else plan.holes
    for slot in sorted(gaps, key=lambda gap: (gap.puzzle, row_and_column(run_state, gap))):
        yield _ToDo(f"There is no piece for {_describe_slot(run_state, slot)}.", (slot_position(run_state, slot),))


def _marks_in_the_way(run_state: RunState) -> list[Trial]:
    """The marks that may be why pieces are left out. One can keep out any piece, by moving the pieces that it names."""
    inventory, excused = run_state.inventory, (SKIPPED, FACE_DOWN, PERHAPS_FACE_DOWN)
    if all(inventory.set_aside.get(piece) in excused for piece in inventory.poses.keys() - inventory.placed):
        return []
    return list(run_state.marks)


def _about_loose_piece(run_state: RunState, piece: int, marked: bool) -> _ToDo:
    """With `marked`, a mark may be keeping the piece out, so the piece itself is not blamed."""
    inventory, plan = run_state.inventory, run_state.plan
    reason, at = inventory.set_aside.get(piece), inventory.poses[piece].position
    name = f"{piece}, {_describe_point(at)}"

    def blaming(check: str) -> str:
        return "A mark may be keeping it out." if marked else check

    def refused_at(slot: Slot, advice: str) -> _ToDo:
        text = f"Piece {name}, could not be placed at {_describe_slot(run_state, slot)}. {advice}"
        return _ToDo(text.rstrip(), (at, slot_position(run_state, slot)))

    if reason == SKIPPED:
        text = f"Piece {name}, was skipped by the operator. To place it, undo the skip in the console, and resume."
    elif reason == FACE_DOWN:
        text = f"Turn over piece {name}: {reason}."
    elif reason == PERHAPS_FACE_DOWN:
        text = f"Check piece {name}: {reason}."
    elif reason and reason.startswith(OTHER_WAY_UP):
        text = f"Check piece {name}: {reason}. Turn over whichever are face down."
    elif piece in plan.slot_of:
        return refused_at(plan.slot_of[piece], blaming(""))
    elif reason:
        text = f"Piece {name}, was set aside: {reason}. {blaming('Check it for damage, and the cup for dirt.')}"
    elif hole := _refusing_hole(run_state, piece):
        return refused_at(hole, blaming("Check it for damage."))
    else:
        text = f"Piece {name}, is left over. {blaming('Check that it belongs to this puzzle, and is face up.')}"
    return _ToDo(text, (at,))


def _refusing_hole(run_state: RunState, piece: int) -> Slot | None:
    """The hole in which the piece was tried again and again, which happens only to the likeliest piece."""
    tried = Counter(Slot(*t.entry[:3]) for t in run_state.build_evidence if t.piece == piece and t.entry)
    insisted = (slot for slot, count in tried.most_common(1) if count > _MAX_LONG_SHOTS)
    return next((slot for slot in insisted if slot in run_state.plan.holes), None)


def _stalled(run_state: RunState, loose: set[int]) -> Iterator[_ToDo]:
    yield _ToDo(
        f"{len(loose)} pieces are still loose: the tests found no place for them. Finish the puzzle by hand, or "
        "improve the light and the focus and start a new run.",
        _positions(run_state, *sorted(loose)),
    )
    for piece, count in suspects(run_state):
        at = _positions(run_state, piece)
        where = f", {_describe_point(at[0])}," if at else ""
        yield _ToDo(f"Check that piece {piece}{where} is right and lies flat: {count} tests failed beside it.", at)


def _positions(run_state: RunState, *pieces: int) -> tuple[complex, ...]:
    poses = run_state.inventory.poses
    return tuple(poses[piece].position for piece in pieces if piece in poses)


def _describe_point(point: complex) -> str:
    return f"at x {point.real:.0f}, y {point.imag:.0f} mm"


def _describe_slot(run_state: RunState, slot: Slot) -> str:
    row, column = row_and_column(run_state, slot)
    puzzle = f" of puzzle {slot.puzzle + 1}" if len(run_state.plan.layouts) > 1 else ""
    return f"row {row}, column {column}{puzzle} ({_describe_point(slot_position(run_state, slot))})"
