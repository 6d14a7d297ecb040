"""What the cell believes at the end of a run, and what it leaves for the operator."""

from collections.abc import Iterator
from typing import Any

from controller.cell.ledger import Ledger
from controller.cell.pieces import FACE_DOWN
from controller.solver import Place, Verdict


def status(ledger: Ledger, stopped: bool) -> str:
    """Only a passed inspection of whole puzzles, with no piece left over, is complete."""
    if stopped:
        return "stopped"
    stock, plan = ledger.stock, ledger.plan
    whole = bool(plan.layouts) and not plan.holes and stock.placed == plan.place_of.keys() == stock.poses.keys()
    return "complete" if whole and ledger.inspected else "incomplete"


def summarise(ledger: Ledger, stopped_by: str, machine_time_s: float) -> dict[str, Any]:
    """The content of `summary.json`."""
    stock = ledger.stock
    outcome = status(ledger, bool(stopped_by))
    return {
        "status": outcome,
        "pieces": len(stock.shapes) - len(stock.lost),
        "placed": len(stock.placed),
        "puzzles": [{"rows": layout.rows, "cols": layout.cols} for layout in ledger.plan.layouts],
        "frame_rounds": ledger.frame_rounds,
        "verdicts": {verdict.value: ledger.verdicts[verdict] for verdict in Verdict},
        "withdrawn": ledger.withdrawn,
        "faults": dict(sorted(ledger.faults.items())),
        "machine_time_s": round(machine_time_s, 1),
        "to_do": [stopped_by] if stopped_by else list(_to_do(ledger)) if outcome == "incomplete" else [],
    }


def _to_do(ledger: Ledger) -> Iterator[str]:
    stock, plan = ledger.stock, ledger.plan
    if not plan.layouts and not stock.aside:
        yield "The pieces make no puzzle. Check that they are all there, face up, and in focus."
    for piece in sorted(stock.poses.keys() - stock.placed):
        reason, where = stock.aside.get(piece), _at(stock.poses[piece].position)
        if reason == FACE_DOWN:
            yield f"Turn over piece {piece}, {where}: {reason}."
        elif piece in plan.place_of:
            yield f"Piece {piece}, {where}, could not be placed at {_place(ledger, plan.place_of[piece])}."
        elif reason:
            yield f"Piece {piece}, {where}, was set aside: {reason}. Check it for damage, and the cup for dirt."
        else:
            yield f"Piece {piece}, {where}, is left over. Check that it belongs to this puzzle, and is face up."
    for obstacle in stock.obstacles:
        where = _at(complex(obstacle.centroid.x, obstacle.centroid.y))
        yield f"Something {where} is not a single piece. Spread it out, or take it away."
    if (short := len(plan.holes) - len(stock.poses.keys() - plan.place_of.keys())) > 0:
        yield f"{short} {'piece is' if short == 1 else 'pieces are'} missing. Put any that you find in the supply area."
    for place in plan.holes:
        yield f"There is no piece for {_place(ledger, place)}."


def _at(point: complex) -> str:
    return f"at x {point.real:.0f}, y {point.imag:.0f} mm"


def _place(ledger: Ledger, place: Place) -> str:
    plan, stock = ledger.plan, ledger.stock
    name = f"row {place.row}, column {place.col}" + (f" of puzzle {place.puzzle}" if len(plan.layouts) > 1 else "")
    beside = [stock.poses[p.piece].position for p in plan.around(place, 1) if p.piece in stock.placed]
    if not beside:
        return name
    middle = sum(beside) / len(beside)
    return f"{name} (near x {middle.real:.0f}, y {middle.imag:.0f} mm)"
