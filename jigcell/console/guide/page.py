"""Guided assembly, with a person in place of the robot: each request to the manipulator becomes a step on a page."""

import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from jigcell import events
from jigcell.cell import Journal, RunState
from jigcell.cell.operator import Answer, Cancelled, Operator, Question
from jigcell.cell.packing import upright_poses
from jigcell.cell.plan import Plan
from jigcell.cell.run_state import SKIPPED, canonical_join
from jigcell.console.guide.import_photos import tray_pose
from jigcell.console.leftovers import guided_to_do, places_in_photos
from jigcell.console.shared_state import POLL_S, Declined, SharedState
from jigcell.console.summary import STATE_LABELS
from jigcell.drivers import Stopped
from jigcell.geometry import Pose, degrees
from jigcell.manipulation import InsertionResult, PlacementTask
from jigcell.manipulation.seating_search import fit_to_neighbours
from jigcell.matching import Matches
from jigcell.perception.localizer import ScanProgress
from jigcell.solver import Verdict

StepReply = Literal["fits", "does_not_fit", "unsure", "done", "skip", "retry", "undo"]

_RESULTS = {
    "fits": InsertionResult(Verdict.CORRECT, "it fitted"),
    "done": InsertionResult(Verdict.CORRECT, "it was laid down"),
    "does_not_fit": InsertionResult(Verdict.INCORRECT, "it did not fit"),
    "unsure": InsertionResult(Verdict.UNDECIDABLE, "the person was unsure"),
}
_REDRAW_MM = 0.5
"""A placed piece is moved on the map if a new plan shifts it by more than this. Assumed."""


class Guide(SharedState):
    """Passes steps to the page, and replies back."""

    page = "guide.html"

    def __init__(self) -> None:
        super().__init__()
        self._step: dict[str, Any] | None = None
        self._replies: dict[int, StepReply] = {}
        # Numbers start from the clock, so that a page left open from an earlier session cannot answer a new step.
        self._numbers = itertools.count(time.time_ns() // 1_000_000)
        self._stopping = False

    def reply(self, number: int, reply: StepReply) -> None:
        """A reply names its step, so that a double tap or a second page cannot answer the next one."""
        step = self._step
        if step is None or step["number"] != number or number in self._replies:
            raise Declined("That step has been answered already.")
        if reply not in step["replies"]:
            raise Declined("That is no answer to this step.")
        self._replies[number] = reply

    def stop(self) -> None:
        self._stopping = True

    def status(self) -> dict[str, Any]:
        step = self._step
        return {
            "doing": STATE_LABELS[self.cell.state] if self.cell else "Starting",
            "step": step if step and step["number"] not in self._replies else None,
        }

    def check_stop(self) -> None:
        if self._stopping:
            raise Stopped("Stopped for now.")

    def show_step(self, step: dict[str, Any]) -> StepReply:
        """Show a step, and wait for its reply."""
        number = next(self._numbers)
        self._step = {"number": number, **step}
        try:
            while number not in self._replies:
                self.check_stop()
                time.sleep(POLL_S)
        finally:
            self._step = None
        return self._replies.pop(number)


class HumanManipulator(Operator):
    """Implements `Manipulator`. The same person is the operator."""

    area = None

    def __init__(self, guide: Guide, journal: Journal, run_state: RunState, found: Iterable[events.PieceFound]) -> None:
        """`found` lists the pieces that are not yet in the journal."""
        self._guide, self._journal, self._run_state, self._found = guide, journal, run_state, found
        self._record = journal.write
        self._plan_poses: tuple[Plan | None, dict[int, Pose]] = None, {}

    def checkpoint(self) -> None:
        self._guide.check_stop()

    def home(self) -> None:
        """A person needs no homing."""

    def recover_pieces(self) -> None:
        """A person needs no fault recovery."""

    def take_inventory(self, progress: ScanProgress) -> None:
        for event in self._found:
            self._record(event)
        inventory = self._run_state.inventory
        for piece in list(inventory.unlocated):  # The power failed between two records.
            self._record(events.PieceLocated(piece=piece, pose=tray_pose(piece, len(inventory.shapes))))

    def can_hold(self, piece: int) -> bool:
        return True

    def test(self, task: PlacementTask, matches: Matches, on_likely_failure: Callable[[], None]) -> InsertionResult:
        run_state, pose = self._run_state, self._pose_for(task, matches)
        seen = self._place_in_photo(task.piece)
        step = {
            "kind": "place",
            "seen": seen,
            "turn_deg": round((degrees(pose.turn) - seen["turn_deg"] + 180) % 360 - 180),
            "joins": task.joins,
            "refused_before": bool(task.joins) and all(run_state.failures[canonical_join(join)] for join in task.joins),
            **self._target(task.piece, pose),
        }
        reply = self._show_step(step, ["fits", "does_not_fit", "unsure", "skip"] if task.joins else ["done", "skip"])
        if reply == "skip":
            self._record(events.PieceSetAside(piece=task.piece, reason=SKIPPED))
            raise Cancelled
        if _RESULTS[reply].verdict == Verdict.CORRECT:
            self._record(events.PieceLocated(piece=task.piece, pose=pose))
        return _RESULTS[reply]

    def lift(self, piece: int) -> None:
        inventory = self._run_state.inventory
        self._show_step(
            {
                "kind": "lift",
                "seen": self._place_in_photo(piece),
                "piece": piece,
                "pose": inventory.poses[piece].to_json(),
            },
            ["done"],
        )
        pose = tray_pose(piece, len(inventory.shapes))
        self._record(events.PieceMoving(piece=piece, to=(pose,)))
        self._record(events.PieceLocated(piece=piece, pose=pose))

    def inspect(self, progress: ScanProgress) -> bool:
        skipped = sorted(self._run_state.inventory.set_aside)
        step = {"kind": "finish", "to_do": guided_to_do(self._run_state, self._journal.events)}
        if self._show_step(step, ["done", "retry"] if skipped else ["done"]) == "retry":
            for piece in skipped:
                self._record(events.VerdictOverruled(piece=piece, joins=(), verdict=Verdict.UNDECIDABLE))
            raise Cancelled
        return True

    def ask(self, question: Question) -> Answer | None:
        """Offer an undecided piece again, until the person decides or skips it."""
        return "retry"

    def _show_step(self, step: dict[str, Any], replies: Sequence[StepReply]) -> StepReply:
        reply = self._guide.show_step({**step, "replies": [*replies, *(["undo"] if self._run_state.answers else [])]})
        if reply == "undo":
            self._record(events.AnswerUndone())
            raise Cancelled
        self._record(events.StepAnswered(reply=reply))
        return reply

    def _place_in_photo(self, piece: int) -> dict[str, Any]:
        return places_in_photos(self._journal.events)[piece].model_dump()

    def _target(self, piece: int, pose: Pose) -> dict[str, Any]:
        plan = self._run_state.plan
        slot = plan.slot_of[piece]
        return {"piece": piece, "pose": pose.to_json(), **slot._asdict(), "borders": plan.borders(slot)}

    def _pose_for(self, task: PlacementTask, matches: Matches) -> Pose:
        if task.layout:
            return self._poses(matches)[task.piece]
        return task.start or fit_to_neighbours(task.joins, matches, self._run_state.inventory).pose

    def _poses(self, matches: Matches) -> dict[int, Pose]:
        """Each piece's planned pose. No camera sees where a person lays a piece, so it is taken to lie there."""
        plan, inventory = self._run_state.plan, self._run_state.inventory
        if self._plan_poses[0] is not plan:
            poses = {
                piece: Pose(site(own.position), site.turn * own.turn)
                for layout, site in zip(plan.layouts, plan.sites, strict=True)
                if layout.placements
                for piece, own in upright_poses(matches, layout)[0].items()
            }
            self._plan_poses = plan, poses
            for piece in sorted(inventory.placed):
                if poses[piece].distance_to(inventory.poses[piece])[0] > _REDRAW_MM:
                    self._record(events.PieceLocated(piece=piece, pose=poses[piece]))
        return self._plan_poses[1]
