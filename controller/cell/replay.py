"""Makes a run's decisions again, from what its journal says was seen, and compares them with those it made."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from config.table import Area, CellSettings
from controller.cell.choice import next_job
from controller.cell.ledger import Ledger, damaged
from controller.cell.pieces import match_stock
from controller.cell.planner import Planner
from controller.matching import Matches
from controller.motion import Record


@dataclass(frozen=True)
class Decision:
    number: int
    """Of its record, from 1."""
    recorded: Record
    differences: list[str]
    """The fields that came out otherwise."""


def replay(records: Sequence[Record]) -> Iterator[Decision]:
    """Each decision starts from the recorded ones before it, so that one difference does not hide the rest."""
    ledger, settings, area = Ledger(), CellSettings(), None
    matches: Matches | None = None
    for number, record in enumerate(records, 1):
        again: Record | None = None
        match record["kind"]:
            case "started" | "resumed":
                try:
                    settings = CellSettings.model_validate(record["settings"])
                    area = Area.model_validate(record["area"]) if record["area"] else None
                except (KeyError, ValueError):
                    raise damaged(number) from None
            case "matched":
                matches = match_stock(ledger.stock)
                again = {"corners": [piece.corners for piece in matches.pieces]}
            case "plan" if matches:
                again = Planner(matches, area).revise(ledger)
            case "chosen" if matches:
                job = next_job(ledger, matches, settings)
                again = {"piece": job and job.piece, "joins": job and job.joins}
        if again is not None:
            fields = json.loads(json.dumps(again)).items()
            yield Decision(number, record, [name for name, value in fields if value != record.get(name)])
        ledger.restore(number, record)
