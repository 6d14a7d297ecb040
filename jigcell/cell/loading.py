"""Takes the pieces in loads: clears each one from the assembly area, asks for the next, and digs pieces out later."""

from jigcell.cell.run_state import RunState
from jigcell.cell.sequencing import expected_order
from jigcell.cell.supply import Supply
from jigcell.config.table import Area
from jigcell.events import LoadAnswer, LoadAnswered, LoadRequested, Recorder
from jigcell.manipulation.stacking import Stacker
from jigcell.perception.localizer import ScanProgress


class Loader:
    def __init__(self, stacker: Stacker, supply: Supply, assembly: Area, run_state: RunState, record: Recorder) -> None:
        self._stacker, self._supply, self._assembly = stacker, supply, assembly
        self._run_state, self._record = run_state, record

    def store(self, progress: ScanProgress) -> None:
        self._stacker.clear_assembly(progress)

    def ask_for_load(self) -> LoadAnswer:
        """Ask for the next load from the box or, once building has begun, for a piece that has turned up."""
        request = self._next_load() if self._run_state.inventory.more_to_come else self._stray_pieces()
        self._stacker.park(request.area)
        self._record(request)
        answer = self._supply.next_load(request)
        self._record(LoadAnswered(answer=answer))
        return answer

    def uncover(self, piece: int) -> None:
        self._stacker.uncover(piece, expected_order(self._run_state))

    def _next_load(self) -> LoadRequested:
        inventory, room = self._run_state.inventory, self._stacker.room()
        seen = f"{len(inventory.shapes)}{f' of about {inventory.expected}' if inventory.expected else ''}"
        text = (
            f"The cell has {seen} pieces, and room for {room} more. Spread the next load in the assembly area, "
            f"{_describe(self._assembly)}: face up, apart, and clear of the stacks."
        )
        return LoadRequested(area=self._assembly, room=room, text=text)

    def _stray_pieces(self) -> LoadRequested:
        area = self._stacker.bare_place()
        text = f"Lay the new pieces face up and apart, on bare parts of the supply. One spot is {_describe(area)}."
        return LoadRequested(area=area, room=max(self._stacker.room(), 1), text=text)


def _describe(area: Area) -> str:
    (left, right), (bottom, top) = area.x_mm, area.y_mm
    return f"x {left:.0f} to {right:.0f}, y {bottom:.0f} to {top:.0f} mm"
