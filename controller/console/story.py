"""A journal retold for a page: one event for each record that changes the picture, holding only what changed."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from config import InputError
from controller.cell import Ledger, State
from controller.console.words import sentence
from controller.motion import Join, Record
from controller.motion.mosaic import PORTRAIT_PX_PER_MM, portrait_half_px
from controller.solver import Layout, Verdict

Event = dict[str, Any]

PAUSED = "paused"
_STRIDE = 2
"""A page gets every second point of an outline."""
_SWEEPING = {"plan", "matched", "resumed", "overruled", "undone"}
"""The kinds of record that can change any piece or join."""
_WHILE_PAUSED = {"jogged", "overruled", "aside", "fault"}
_PLACING = [state for state in State if state not in (State.HOMING, State.PHOTOGRAPHING, State.MATCHING, State.STOPPED)]
_PACE_OVER = 40
"""How many of the latest placements the time left is judged by."""


class Story:
    def __init__(self) -> None:
        self.ledger = Ledger()
        self.events: list[Event] = []
        self.spent_s: Counter[str] = Counter()
        """The time in each state, and paused."""
        self._told, self._now_s = 0, 0.0
        self._state = self._doing = State.HOMING.value
        self._pieces: dict[int, list[Any]] = {}
        self._joins: dict[Join, int] = {}
        self._plan = self.ledger.plan
        self._placed_at_s: deque[float] = deque(maxlen=_PACE_OVER)

    def catch_up(self, records: Sequence[Record], most: int | None = None) -> bool:
        """Tell the records that are new. False if `most` of them were not all."""
        for record in records[self._told : most and self._told + most]:
            self._told += 1
            self.ledger.restore(self._told, record)
            try:
                self._keep_time(record)
                changes = self._changes(record)
            except (LookupError, TypeError, ValueError, AttributeError):
                raise InputError(f"Record {self._told} of the journal is damaged. Restore the file.") from None
            if changes:
                self.events.append({"t": record["t"], "kind": record["kind"], **changes})
        return self._told >= len(records)

    @property
    def left_s(self) -> float | None:
        """How long the rest will take at the recent pace; None until there is one."""
        times = self._placed_at_s
        if len(times) < 3:
            return None
        waiting = self.ledger.plan.place_of.keys() - self.ledger.stock.placed - self.ledger.absent
        return len(waiting) * (times[-1] - times[0]) / (len(times) - 1)

    def _keep_time(self, record: Record) -> None:
        self.spent_s[self._doing] += record["t"] - self._now_s
        self._now_s = record["t"]
        if record["kind"] == "state":
            self._state = record["state"]
        at_rest = record["kind"] == PAUSED or (self._doing == PAUSED and record["kind"] in _WHILE_PAUSED)
        self._doing = PAUSED if at_rest else self._state
        if record["kind"] == "verdict" and record["verdict"] == Verdict.CORRECT:
            self._placed_at_s.append(sum(self.spent_s[state] for state in _PLACING))

    def _changes(self, record: Record) -> Event:
        ledger, kind = self.ledger, record["kind"]
        named = [record["piece"]] if "piece" in record else []
        changes = {
            **self._particulars(record),
            "text": sentence(record, ledger),
            "pieces": self._changed_pieces(range(len(ledger.stock.shapes)) if kind in _SWEEPING else named),
            "joins": self._changed_joins() if kind in _SWEEPING else self._judged_joins() if kind == "verdict" else {},
        }
        if ledger.plan is not self._plan:
            self._plan = ledger.plan
            changes["plan"] = _puzzles(ledger)
        return {name: value for name, value in changes.items() if value not in ("", {})}

    def _particulars(self, record: Record) -> Event:
        ledger = self.ledger
        match record["kind"]:
            case "started":
                areas = {"assembly": record["area"], "supply": record.get("supply", [])}
                return {"table": {**areas, "mirrored": record.get("mirrored", False)}}
            case "found":
                shape = ledger.stock.shapes[-1]
                steps = np.diff(np.rint(100 * shape.points[::_STRIDE]), axis=0, prepend=0).astype(int)
                half_mm = (portrait_half_px(shape) + 0.5) / PORTRAIT_PX_PER_MM
                return {"shape": {"piece": record["piece"], "steps": steps.ravel().tolist(), "half_mm": half_mm}}
            case "matched":
                return {"corners": (np.array(ledger.corners) // _STRIDE).tolist(), "noise_mm": record["noise_mm"]}
            case "obstacles":
                return {"obstacles": record["outlines_mm"]}
            case "verdict" | "overruled":
                trial = ledger.trials[-1]
                evidence = {name: value for name, value in record.items() if name.endswith("_mm") or name == "presses"}
                return {"trial": {**vars(trial), "t": record["t"], "reason": record.get("reason", ""), **evidence}}
            case "plan":
                return {"frame": record["frame"]}
            case "fault":
                return {"fault": [record["fault"], record["noticed"], record["remedy"]]}
            case "undone":
                return {"trials": len(ledger.trials)}
        return {}

    def _changed_pieces(self, pieces: Iterable[int]) -> dict[int, list[Any]]:
        changed = {piece: now for piece in pieces if (now := self._piece(piece)) != self._pieces.get(piece)}
        self._pieces |= changed
        return changed

    def _piece(self, piece: int) -> list[Any]:
        """Its status, its pose, and why it is set aside. A piece on the move is shown where it is going."""
        stock = self.ledger.stock
        if piece in stock.poses:
            status = "placed" if piece in stock.placed else "aside" if piece in stock.aside else "loose"
            pose = stock.poses[piece]
        elif stock.astray.get(piece):
            status, pose = "moving", stock.astray[piece][-1]
        else:
            return ["lost", None, ""]
        return [status, [round(value, 2) for value in pose.written()], stock.aside.get(piece, "")]

    def _judged_joins(self) -> dict[str, int | None]:
        trial = self.ledger.trials[-1]
        judged = {join: self.ledger.standing.get(join, trial).number for join in trial.keys}
        self._joins |= judged
        return {_name(join): number for join, number in judged.items()}

    def _changed_joins(self) -> dict[str, int | None]:
        """A join shows the verdict in force, or else a last one that decided nothing."""
        latest = {join: trial for trial in self.ledger.trials for join in trial.keys}
        undecided = {join: trial for join, trial in latest.items() if trial.verdict == Verdict.UNDECIDABLE}
        old, self._joins = self._joins, {j: trial.number for j, trial in (undecided | self.ledger.standing).items()}
        return {_name(j): self._joins.get(j) for j in sorted(old | self._joins) if old.get(j) != self._joins.get(j)}


def tour(layout: Layout) -> list[int | None]:
    """The pieces round the border, in the order in which M's entries join them. None is a hole."""
    at = {(p.row, p.col): p.piece for p in layout.placements}
    bottom, right = layout.rows - 1, layout.cols - 1
    border = [
        *((0, col) for col in range(right)),
        *((row, right) for row in range(bottom)),
        *((bottom, col) for col in range(right, 0, -1)),
        *((row, 0) for row in range(bottom, 0, -1)),
    ]
    return [at.get(place) for place in border]


def _name(join: Join) -> str:
    return f"{join[0]}-{join[1]}"


def _puzzles(ledger: Ledger) -> list[Event]:
    plan = ledger.plan

    def pitch_mm(layout: Layout, direction: int) -> float:
        sides = [placement.side(direction) for placement in layout.placements[:: len(layout.placements) // 60 + 1]]
        ends = [
            ledger.stock.shapes[side // 4].outline[[ledger.corners[side // 4][(side + end) % 4] for end in (0, 1)]]
            for side in sides
        ]
        return float(np.abs(np.diff(ends)).mean())

    return [
        {
            "rows": layout.rows,
            "cols": layout.cols,
            "pose": site.written(),
            "size_mm": [round(layout.cols * pitch_mm(layout, 0), 1), round(layout.rows * pitch_mm(layout, 1), 1)],
            "tour": tour(layout),
        }
        for layout, site in zip(plan.layouts, plan.sites, strict=True)
    ]
