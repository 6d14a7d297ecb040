"""The operator's orders on their way to the cell."""

from collections import deque
from collections.abc import Callable, Iterator

from jigcell.cell import RunState
from jigcell.cell.operator import OperatorCommand
from jigcell.console.shared_state import Declined

_MAX_WAITING = 8  # Assumed.


class OrderQueue:
    """The server's thread checks and adds orders, and the cell's thread takes them between placements."""

    def __init__(self, notify: Callable[[str], None]) -> None:
        self._waiting: deque[tuple[OperatorCommand, bool]] = deque()
        self._notify = notify

    def __len__(self) -> int:
        return len(self._waiting)

    def check(self, order: OperatorCommand, run_state: RunState) -> None:
        if not 0 <= order.piece < len(run_state.inventory.shapes):
            raise Declined(f"There is no piece {order.piece}.")
        if order.answer in ("correct", "incorrect") and not any(map(order.names, run_state.trials)):
            raise Declined(f"Piece {order.piece} has had no such test.")
        if order.answer == "unmark" and not any(map(order.names, run_state.marks)):
            raise Declined(f"Piece {order.piece} has no such mark.")
        if len(self) >= _MAX_WAITING:
            raise Declined("Earlier orders are still waiting for the cell.")

    def add(self, order: OperatorCommand, may_lift: bool) -> None:
        """Without `may_lift`, a skip is dropped if the piece is placed by the time that the cell takes it up."""
        self._waiting.append((order, may_lift))

    def take(self, run_state: RunState) -> Iterator[OperatorCommand]:
        while self._waiting:
            order, may_lift = self._waiting.popleft()
            if order.answer == "skip" and order.piece in run_state.inventory.placed and not may_lift:
                self._notify(f"Piece {order.piece} has been placed meanwhile, so it was not skipped.")
            else:
                yield order
