"""The first release's `controller.motion`. See compat/README.md."""

from collections.abc import Callable
from typing import Any, Protocol

from _jigcell_aliases import add_old_fields, add_old_members, add_old_parameters, with_old_parameters
from jigcell.calibration import Station
from jigcell.config.table import Area
from jigcell.drivers.cameras import CheckedCamera
from jigcell.events import Event, Join, PieceFound, event_from_json
from jigcell.geometry import Pose
from jigcell.manipulation import Fault, RobotManipulator, seating_search
from jigcell.manipulation import InsertionResult as Outcome
from jigcell.manipulation import PlacementTask as Job
from jigcell.manipulation.seating_search import reliable_joins as guiding
from jigcell.matching import Matches
from jigcell.perception import PieceInventory as Stock
from jigcell.perception import PieceModel as Shape

Record = dict[str, Any]
"""An event, as its line in the journal has it."""


def as_event(record: Record | Event) -> Event:
    return record if isinstance(record, Event) else event_from_json(record)


def fields_of(event: Event) -> Record:
    return {name: value for name, value in event.to_json().items() if name not in ("kind", "t")}


class Recorder(Protocol):
    def __call__(self, kind: str, **fields: Any) -> None: ...


class Hands(Protocol):
    @property
    def area(self) -> Area | None: ...

    def checkpoint(self) -> None: ...

    def home(self) -> None: ...

    def take_stock(self, progress: Callable[[int, int], None]) -> None: ...

    def can_hold(self, piece: int) -> bool: ...

    def test(self, job: Job, matches: Matches, on_doubt: Callable[[], None]) -> Outcome: ...

    def lift(self, piece: int) -> None: ...

    def tidy(self) -> None: ...

    def inspect(self, progress: Callable[[int, int], None]) -> bool: ...


class RobotHands(RobotManipulator):
    def __init__(self, station: Station, stock: Stock, record: Recorder, keep: Callable[[str, Any], None]) -> None:
        super().__init__(station, stock, lambda event: record(event.kind, **fields_of(event)), keep)


def _read_shape(cls: type[Shape], fields: Record) -> Shape:
    return cls.from_event(PieceFound.model_validate({"piece": 0, "pose": Pose(0j), **fields}))


def _written_shape(self: Shape) -> Record:
    fields = fields_of(self.to_event(0, Pose(0j)))
    return {name: value for name, value in fields.items() if name not in ("piece", "pose")}


_apply = Stock.apply
setattr(Stock, "apply", lambda self, record: _apply(self, as_event(record)))  # noqa: B010
setattr(Shape, "read", classmethod(_read_shape))  # noqa: B010
setattr(Shape, "written", _written_shape)  # noqa: B010
add_old_members(Pose, read="from_json", written="to_json", nudged="moved", apart="distance_to")
add_old_members(Stock, astray="unlocated", aside="set_aside")
add_old_members(Shape, likeness="register")
add_old_fields(Shape, faint="low_contrast")
add_old_fields(Job, window="layout", vouched="operator_confirmed")
add_old_members(RobotHands, take_stock="take_inventory", tidy="recover_pieces")
add_old_parameters(RobotHands, "test", job="task", on_doubt="on_likely_failure")
misfit_mm = with_old_parameters(seating_search.misfit_mm, job="task", stock="inventory")

__all__ = [
    "CheckedCamera",
    "Fault",
    "Hands",
    "Job",
    "Join",
    "Outcome",
    "Pose",
    "Record",
    "Recorder",
    "RobotHands",
    "Shape",
    "Stock",
    "guiding",
    "misfit_mm",
]
