"""Turns a journal into updates for a page: one for each event that changes the display, holding only what changed."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jigcell import events
from jigcell.cell import RunState, State
from jigcell.cell.plan import Plan
from jigcell.cell.summary import describe_mark
from jigcell.config import InputError
from jigcell.console.log_lines import log_line
from jigcell.console.odds import OddsFeed
from jigcell.events import Event, Join
from jigcell.geometry import Pose
from jigcell.perception.mosaic import PORTRAIT_PX_PER_MM, portrait_half_px
from jigcell.solver import Layout, Verdict

PageUpdate = dict[str, Any]

PAUSED = "paused"
_OUTLINE_STRIDE = 2
"""A page gets every second point of an outline. Assumed to be enough for drawing."""
_MAX_DRIFT_MM = 0.4
"""A section that creeps is drawn again only after it has moved so far, which keeps a large puzzle's report small."""
_GLOBAL_EVENTS = (
    events.Inspected,
    events.PlanRevised,
    events.SidesMatched,
    events.RunResumed,
    events.VerdictOverruled,
    events.MarkUndone,
    events.AnswerUndone,
)
"""The kinds of event that can change any piece or join. An update of the beliefs is an exception."""
_WHILE_PAUSED = (events.Jogged, events.VerdictOverruled, events.MarkUndone, events.PieceSetAside, events.FaultNoticed)
_NOT_PLACING = (State.HOMING, State.PHOTOGRAPHING, State.MATCHING, State.STORING, State.LOADING, State.STOPPED)
_PLACING = [state for state in State if state not in _NOT_PLACING]
_PACE_WINDOW = 40
"""The time left is estimated from this many of the latest placements. Assumed."""
_MIN_FOR_PITCH, _MAX_FOR_PITCH = 8, 60
"""How many pieces are measured to draw a puzzle's grid. Assumed."""


class EventFeed:
    def __init__(self) -> None:
        self.run_state = RunState()
        self.updates: list[PageUpdate] = []
        self.spent_s: defaultdict[str, float] = defaultdict(float)
        """The time spent in each state, and in `PAUSED`."""
        self._applied, self._now_s = 0, 0.0
        self._state = self._activity = State.HOMING.value
        self._pieces: dict[int, list[Any]] = {}
        self._joins: dict[Join, int] = {}
        self._plan = self.run_state.plan
        self._planned_when_drawn = 0
        self._odds = OddsFeed()
        self._stacked_with: dict[int, list[int]] = {}
        self._loading = False
        self._orders: list[PageUpdate] = []
        self._placed_at_s: deque[float] = deque(maxlen=_PACE_WINDOW)

    def catch_up(self, history: Sequence[Event], limit: int | None = None) -> bool:
        """Apply the new events, or at most `limit` of them. Returns whether none is left."""
        for event in history[self._applied : limit and self._applied + limit]:
            self._applied += 1
            self.run_state.restore(self._applied, event)
            try:
                self._keep_time(event)
                changes = self._changes(event)
            except (LookupError, TypeError, ValueError, AttributeError):
                raise InputError(f"Record {self._applied} of the journal is damaged. Restore the file.") from None
            if changes:
                self.updates.append({"t": event.t, "kind": event.kind, **changes})
        return self._applied >= len(history)

    @property
    def left_s(self) -> float | None:
        """The time left at the recent pace; None until three pieces are placed."""
        times = self._placed_at_s
        if len(times) < 3:
            return None
        waiting = max(self.run_state.pieces_to_place - len(self.run_state.inventory.placed), 0)
        return waiting * (times[-1] - times[0]) / (len(times) - 1)

    def _keep_time(self, event: Event) -> None:
        self.spent_s[self._activity] += event.t - self._now_s
        self._now_s = event.t
        if isinstance(event, events.StateEntered):
            self._state = event.state
        at_rest = isinstance(event, events.Paused) or (self._activity == PAUSED and isinstance(event, _WHILE_PAUSED))
        self._activity = PAUSED if at_rest else self._state
        if isinstance(event, events.VerdictGiven) and event.verdict == Verdict.CORRECT:
            self._placed_at_s.append(sum(self.spent_s[state] for state in _PLACING))

    def _changes(self, event: Event) -> PageUpdate:
        run_state, old_plan, self._plan = self.run_state, self._plan, self.run_state.plan
        by_beliefs = isinstance(event, events.PlanRevised) and event.by == "beliefs"
        is_global = isinstance(event, _GLOBAL_EVENTS) and not by_beliefs
        named = [event.piece] if isinstance(event, events.PieceEvent) else []
        if isinstance(event, events.SectionMoved):
            named = self._drifted(sorted(run_state.inventory.section(event.piece)))
        named += self._restacked(event)
        judged = self._judged_joins() if isinstance(event, events.VerdictGiven) else {}
        if is_global or (isinstance(event, events.PlanRevised) and event.withdrawn):
            judged = self._changed_joins()
        changes = {
            **self._details(event),
            **self._load_area(event),
            **self._odds.changes(event, run_state, old_plan),
            "text": log_line(event, run_state, old_plan),
            "pieces": self._changed_pieces(range(len(run_state.inventory.shapes)) if is_global else named),
            "joins": judged,
        }
        if is_global or isinstance(event, events.PieceSetAside):
            old_orders, self._orders = self._orders, _orders_in_force(run_state)
            changes |= {"orders": self._orders} if self._orders != old_orders else {}
        if self._plan is not old_plan and (is_global or "frame" in changes or self._grid_changed(old_plan)):
            self._planned_when_drawn = len(self._plan.slot_of)
            changes |= {"plan": _puzzles(run_state), "tour": run_state.tour}
        return {name: value for name, value in changes.items() if value not in ("", {})}

    def _grid_changed(self, old: Plan) -> bool:
        """Whether a puzzle has another size or site, or has doubled, so that its pitch can be measured better."""
        plan = self._plan
        return (plan.sizes, plan.sites) != (old.sizes, old.sites) or (
            len(plan.slot_of) >= max(2 * self._planned_when_drawn, _MIN_FOR_PITCH)
        )

    def _details(self, event: Event) -> PageUpdate:
        run_state = self.run_state
        match event:
            case events.RunStarted():
                table = event.model_dump(include={"area", "supply", "mirrored"})
                return {"table": {"assembly": table.pop("area"), **table}}
            case events.PieceFound():
                shape = run_state.inventory.shapes[event.piece]
                steps = np.diff(np.rint(100 * shape.points[::_OUTLINE_STRIDE]), axis=0, prepend=0).astype(int)
                half_mm = (portrait_half_px(shape) + 0.5) / PORTRAIT_PX_PER_MM
                return {"shape": {"piece": event.piece, "steps": steps.ravel().tolist(), "half_mm": half_mm}}
            case events.SidesMatched():
                return {
                    "corners": (np.array(run_state.corners) // _OUTLINE_STRIDE).tolist(),
                    "noise_mm": event.noise_mm,
                }
            case events.ObstaclesSeen():
                return {"obstacles": event.outlines_mm}
            case events.VerdictEvent():
                measured = event.model_dump(include={"reason", "presses", "gap_mm", "seam_mm"}, exclude_none=True)
                return {"trial": {**vars(run_state.trials[-1]), "t": event.t, "reason": "", **measured}}
            case events.PlanRevised() if event.frame or event.by == "solver":
                return {"frame": event.frame}
            case events.FaultNoticed():
                return {"fault": [event.fault, event.noticed, event.remedy]}
            case events.AnswerUndone():
                return {"trials": len(run_state.trials)}
        return {}

    def _load_area(self, event: Event) -> PageUpdate:
        """The area to highlight while the cell waits for pieces, and False once it no longer does."""
        if isinstance(event, events.LoadRequested):
            self._loading = True
            return {"load": event.area.model_dump()}
        moved_on = isinstance(event, events.StateEntered) and event.state != State.LOADING
        if self._loading and (moved_on or isinstance(event, events.LoadAnswered | events.RunResumed)):
            self._loading = False
            return {"load": False}
        return {}

    def _restacked(self, event: Event) -> list[int]:
        """The pieces of the stack that the event's piece has joined or left."""
        if isinstance(event, events.PieceStacked):
            stack = self.run_state.inventory.stacks.of(event.piece)
            self._stacked_with |= dict.fromkeys(stack, stack)
            return stack
        if isinstance(event, events.PieceMoving | events.PieceUnlocated):
            return self._stacked_with.pop(event.piece, [])
        return []

    def _drifted(self, section: list[int]) -> list[int]:
        """The whole section if it has moved visibly from where it is drawn, and otherwise none of it."""
        poses, sample = self.run_state.inventory.poses, section[:: len(section) // 4 + 1]
        drift_mm = max(abs(poses[piece].position - complex(*self._pieces[piece][1][:2])) for piece in sample)
        return section if drift_mm > _MAX_DRIFT_MM else []

    def _changed_pieces(self, pieces: Iterable[int]) -> dict[int, list[Any]]:
        changed = {piece: now for piece in pieces if (now := self._piece(piece)) != self._pieces.get(piece)}
        self._pieces |= changed
        return changed

    def _piece(self, piece: int) -> list[Any]:
        """A piece's status, its pose, why it is set aside and, in a stack, its level from 1 and whether it is covered.

        A piece on the move is shown where it is going.
        """
        inventory = self.run_state.inventory
        if piece in inventory.poses:
            status = "placed" if piece in inventory.placed else "aside" if piece in inventory.set_aside else "loose"
            pose = inventory.poses[piece]
        elif inventory.unlocated.get(piece):
            status, pose = "moving", inventory.unlocated[piece][-1]
        else:
            return ["lost", None, ""]
        rounded = [round(value, 2) for value in pose.to_json()]
        stacks = inventory.stacks
        in_stack = [stacks.level(piece) + 1, bool(stacks.above(piece))] if piece in stacks else []
        return [status, rounded, inventory.set_aside.get(piece, ""), *in_stack]

    def _judged_joins(self) -> dict[str, int | None]:
        trial = self.run_state.trials[-1]
        judged = {join: self.run_state.active_verdicts.get(join, trial).number for join in trial.keys}
        self._joins |= judged
        return {_join_name(join): number for join, number in judged.items()}

    def _changed_joins(self) -> dict[str, int | None]:
        """A join shows its active verdict, or else its last test if that was undecidable."""
        latest = {join: trial for trial in self.run_state.trials for join in trial.keys}
        undecided = {join: trial for join, trial in latest.items() if trial.verdict == Verdict.UNDECIDABLE}
        new = {join: trial.number for join, trial in (undecided | self.run_state.active_verdicts).items()}
        old, self._joins = self._joins, new
        return {_join_name(join): new.get(join) for join in sorted(old | new) if old.get(join) != new.get(join)}


def _orders_in_force(run_state: RunState) -> list[PageUpdate]:
    """Each mark and skip in words, with the order that undoes it."""
    marks = [(f"Marked {describe_mark(mark)}", "unmark", mark.piece, mark.number) for mark in run_state.marks]
    skips = [(f"Skipped piece {piece}", "retry", piece, None) for piece in run_state.skipped]
    return [
        {"text": text, "undo": {"answer": answer, "piece": piece, "trial": trial}}
        for text, answer, piece, trial in (*marks, *skips)
    ]


def _tour(layout: Layout) -> list[int | None]:
    """The pieces round the border, in the order in which M's entries join them. None is a hole."""
    at = {(p.row, p.col): p.piece for p in layout.placements}
    bottom, right = layout.rows - 1, layout.cols - 1
    border = [
        *((0, col) for col in range(right)),
        *((row, right) for row in range(bottom)),
        *((bottom, col) for col in range(right, 0, -1)),
        *((row, 0) for row in range(bottom, 0, -1)),
    ]
    return [at.get(slot) for slot in border]


def _join_name(join: Join) -> str:
    return f"{join[0]}-{join[1]}"


def _puzzles(run_state: RunState) -> list[PageUpdate]:
    plan, shapes, corners = run_state.plan, run_state.inventory.shapes, run_state.corners

    def mean_length_mm(sides: Sequence[int]) -> float:
        """The mean distance between those sides' corners."""
        ends = [shapes[s // 4].outline[[corners[s // 4][s % 4], corners[s // 4][(s + 1) % 4]]] for s in sides]
        return float(np.abs(np.diff(ends)).mean())

    def drawn(layout: Layout, site: Pose) -> PageUpdate:
        counts, grown = np.array([layout.cols, layout.rows]), not run_state.proposal.layouts
        sample = layout.placements[:: len(layout.placements) // _MAX_FOR_PITCH + 1]
        size_mm = square_mm = counts * mean_length_mm(range(4 * min(len(corners), _MAX_FOR_PITCH)))
        if len(sample) >= (_MIN_FOR_PITCH if grown else 1):
            size_mm = counts * [mean_length_mm([each.side(way) for each in sample]) for way in (0, 1)]
        if grown:  # Its site assumes square pieces, so only its first corner is exact.
            site = site.after(Pose(complex(*(size_mm - square_mm)) / 2))
        return {
            "rows": layout.rows,
            "cols": layout.cols,
            "pose": site.to_json(),
            "size_mm": size_mm.round(1).tolist(),
            "tour": _tour(layout),
        }

    return [drawn(layout, site) for layout, site in zip(plan.layouts, plan.sites, strict=True)]
