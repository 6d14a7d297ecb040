"""The first release's `controller.cell`. See compat/README.md."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Protocol

from _jigcell_aliases import add_old_members, with_old_parameters
from controller.motion import Hands, Record, as_event
from jigcell import cell
from jigcell.cell import State
from jigcell.cell.operator import Cancelled as ChangedMind
from jigcell.cell.operator import OperatorCommand as Order
from jigcell.cell.operator import Question
from jigcell.cell.plan import Plan
from jigcell.cell.run_state import damaged
from jigcell.config.table import CellSettings
from jigcell.events import Event, RunStarted, event_from_json

summarise = with_old_parameters(cell.summarise, ledger="run_state")


def read_journal(folder: Path) -> list[Record]:
    return [event.to_json() for event in cell.read_journal(folder)]


class Journal:
    """Takes and gives records as dicts."""

    def __init__(self, folder: Path, now_s: Callable[[], float], *, resume: bool = False) -> None:
        self.typed = cell.Journal(folder, now_s, resume=resume)
        self.typed.listeners.append(self._pass_on)
        self.listeners: list[Callable[[Record], None]] = []
        self.records = [event.to_json() for event in self.typed.events]

    def write(self, kind: str, **fields: Any) -> None:
        self.typed.write(event_from_json({"kind": kind, **fields}))

    def close(self) -> None:
        self.typed.close()

    def _pass_on(self, event: Event) -> None:
        self.records.append(event.to_json())
        for listener in self.listeners:
            listener(self.records[-1])


class Ledger(cell.RunState):
    @classmethod
    def of(cls, records: Iterable[Any]) -> Any:
        return super().of(records)

    def restore(self, number: int, record: Record | Event) -> None:
        try:
            event = as_event(record)
        except ValueError:
            raise damaged(number) from None
        super().restore(number, event)

    def apply(self, record: Record | Event) -> None:
        super().apply(as_event(record))

    @property
    def frame_open(self) -> bool:
        return not self.plan.frame or not self.plan.frame <= self.inventory.placed - self.to_remove


class Operator(Protocol):
    def ask(self, question: Question) -> str | None: ...

    def orders(self) -> Iterable[Order]: ...


class _ByOldNames:
    """Lets today's cell call an object that has the old method names."""

    def __init__(self, target: object, **new_to_old: str) -> None:
        self._target, self._new_to_old = target, new_to_old

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, self._new_to_old.get(name, name))


class Cell(cell.Cell):
    def __init__(
        self,
        hands: Hands,
        journal: Journal,
        ledger: Ledger,
        settings: CellSettings,
        operator: Operator | None = None,
        progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
    ) -> None:
        manipulator: Any = _ByOldNames(hands, take_inventory="take_stock", recover_pieces="tidy")
        person: Any = operator and _ByOldNames(operator, pending_commands="orders")
        super().__init__(manipulator, journal.typed, ledger, settings, person, progress)

    def run(self, start: Record | RunStarted | None) -> None:
        super().run(RunStarted.model_validate(start) if start else None)

    def obey(self, order: Order) -> None:
        self.apply_command(order)


add_old_members(Cell, job="task")
add_old_members(Ledger, stock="inventory", standing="active_verdicts", refuting="pending_failure", evicted="to_remove")
add_old_members(Plan, beside="joins_of", place_of="slot_of")

__all__ = [
    "Cell",
    "ChangedMind",
    "Journal",
    "Ledger",
    "Operator",
    "Order",
    "Question",
    "State",
    "read_journal",
    "summarise",
]
