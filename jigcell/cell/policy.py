"""What the state machine asks of whatever decides which placement to test."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from jigcell.cell.run_state import RunState
from jigcell.config.table import Area, CellSettings
from jigcell.events import PlanRevised
from jigcell.manipulation import PlacementTask
from jigcell.matching import Matches


class Choice(NamedTuple):
    task: PlacementTask
    why: str = ""
    """A sentence for the operator, if there was any doubt."""


class Policy(Protocol):
    """Its answers must follow from the run's state alone, so that a run can be resumed and replayed."""

    @property
    def matches(self) -> Matches:
        """The matches to aim by."""

    def is_stale(self, run_state: RunState) -> bool:
        """Whether the plan must be revised before the next choice."""

    def propose_frame(self, run_state: RunState) -> PlanRevised:
        """Solve the frame as a tour on M, and revise the plan. Raises `InputError` if the first does not fit."""

    def propose_interior(self, run_state: RunState) -> PlanRevised:
        """Revise the plan without a new tour."""

    def choose(self, run_state: RunState) -> Choice | None:
        """The next test, which must be of a placement in the plan. None if nothing is left to try."""

    def expect_failure(self, run_state: RunState, task: PlacementTask) -> None:
        """The arm is still testing this task, but it is likely to fail. Work may begin in the background."""

    def gives_up_on(self, run_state: RunState, piece: int) -> bool:
        """Whether to set aside a piece that has just failed."""

    def close(self) -> None: ...


PolicyFactory = Callable[[Matches, Area | None, CellSettings], Policy]
"""Takes the matches, the assembly area (None if space is unlimited) and the cell's settings."""
