"""Recomputes a run's decisions from the observations in its journal, and compares them with the recorded ones."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jigcell.cell.pieces import match_inventory
from jigcell.cell.policies import policy_of
from jigcell.cell.policy import Policy
from jigcell.cell.run_state import RunState
from jigcell.config.table import CellSettings
from jigcell.events import CellStarted, Event, PieceChosen, PlanRevised, SidesMatched
from jigcell.lid import Place, with_lid


@dataclass(frozen=True)
class Decision:
    number: int
    """The number of its record in the journal, from 1."""
    recorded: Event
    differences: list[str]
    """The fields that came out differently."""
    release: str
    """The version of jigcell that made it. Empty for the first release, which did not record one."""


def replay(events: Sequence[Event]) -> Iterator[Decision]:
    """Each decision starts from the recorded ones before it, so that one difference does not hide the rest."""
    run_state, settings, area = RunState(), CellSettings(), None
    policy: Policy | None = None
    release = ""
    for number, event in enumerate(events, 1):
        recomputed: dict[str, Any] | None = None
        match event:
            case CellStarted():
                settings, area, release = event.settings, event.area, event.release
            case SidesMatched():
                matches = with_lid(match_inventory(run_state.inventory), [Place(*place) for place in event.lid])
                recomputed = {"corners": [piece.corners for piece in matches.pieces]}
                policy = policy_of(run_state)(matches, area, settings)
            case PlanRevised() if policy:
                propose = policy.propose_frame if event.frame else policy.propose_interior
                recomputed = propose(run_state).model_dump(exclude_unset=True)
            case PieceChosen() if policy:
                task, _ = policy.choose(run_state) or (None, "")
                recomputed = {"piece": task and task.piece, "joins": task and task.joins}
        if recomputed is not None:
            recorded, fields = event.to_json(), json.loads(json.dumps(recomputed)).items()
            yield Decision(number, event, [name for name, value in fields if value != recorded.get(name)], release)
        run_state.restore(number, event)
