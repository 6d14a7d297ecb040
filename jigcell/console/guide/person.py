"""A person in place of the robot: each request to the manipulator becomes a step on the page."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from jigcell import events
from jigcell.cell import RunState
from jigcell.cell.operator import Answer, Cancelled, Operator, Question
from jigcell.cell.packing import upright_poses
from jigcell.cell.plan import Plan
from jigcell.cell.run_state import SKIPPED, canonical_join
from jigcell.console.guide.import_photos import tray_pose
from jigcell.console.guide.page import Guide, StepReply
from jigcell.console.leftovers import ending_of, refused_pieces
from jigcell.geometry import Pose, degrees
from jigcell.manipulation import InsertionResult, PlacementTask
from jigcell.manipulation.seating_search import fit_to_neighbours
from jigcell.matching import Matches
from jigcell.perception.localizer import ScanProgress
from jigcell.solver import Verdict
from jigcell.vision.piece import SideKind

_RESULTS = {
    "fits": InsertionResult(Verdict.CORRECT, "it fitted"),
    "done": InsertionResult(Verdict.CORRECT, "it was laid down"),
    "does_not_fit": InsertionResult(Verdict.INCORRECT, "it did not fit"),
    "unsure": InsertionResult(Verdict.UNDECIDABLE, "the person was unsure"),
}
_BUILT = InsertionResult(Verdict.CORRECT, "it was built already")
_REDRAW_MM = 0.5
"""A placed piece is moved on the map if a new plan shifts it by more than this. Assumed."""


class HumanManipulator(Operator):
    """Implements `Manipulator`. The same person is the operator."""

    area = None

    def __init__(
        self,
        guide: Guide,
        record: events.Recorder,
        run_state: RunState,
        first: Sequence[events.Event] = (),
        take_uploads: Callable[[], None] = lambda: None,
    ) -> None:
        """`first` brings a new run's first photos into the journal. `take_uploads` records those from the page."""
        self._guide, self._record, self._run_state = guide, record, run_state
        self._first, self._take_uploads = list(first), take_uploads
        self._plan_poses: tuple[Plan | None, dict[int, Pose]] = None, {}
        self._adding = self._has_asked = False

    def checkpoint(self) -> None:
        self._guide.check_stop()

    def home(self) -> None:
        """A person needs no homing."""

    def recover_pieces(self) -> None:
        """A person needs no fault recovery."""

    def wants_to_add_pieces(self) -> bool:
        return self._adding

    def take_inventory(self, progress: ScanProgress) -> None:
        while self._first:
            self._record(self._first.pop(0))
        self._take_photos()
        while not self._run_state.inventory.shapes:
            self._show_step({"kind": "photos"}, [])
            self._take_photos()
        inventory = self._run_state.inventory
        for piece in list(inventory.unlocated):  # The power failed between two records.
            self._record(events.PieceLocated(piece=piece, pose=tray_pose(piece, len(inventory.shapes))))

    def can_hold(self, piece: int) -> bool:
        return True

    def test(self, task: PlacementTask, matches: Matches, on_likely_failure: Callable[[], None]) -> InsertionResult:
        pose = self._pose_for(task, matches)
        result = _BUILT if self._is_in_place(task, pose) else self._offer(task, matches, pose)
        if result.verdict == Verdict.CORRECT:
            self._record(events.PieceLocated(piece=task.piece, pose=pose))
        return result

    def lift(self, piece: int) -> None:
        inventory, section = self._run_state.inventory, self._built_section(piece)
        # A built part comes away whole, with its first piece.
        if not section or (section < inventory.section(piece) and section <= self._run_state.to_remove):
            self._ask({"kind": "lift", "pose": inventory.poses[piece].to_json(), **self._about(piece)}, ["done"])
        pose = tray_pose(piece, len(inventory.shapes))
        self._record(events.PieceMoving(piece=piece, to=(pose,)))
        self._record(events.PieceLocated(piece=piece, pose=pose))

    def inspect(self, progress: ScanProgress) -> bool:
        run_state = self._run_state
        again = refused_pieces(run_state)
        if again and not self._has_asked:  # Someone who resumes a run that got stuck wants another try.
            self._has_asked = True
            self._record(events.StepAnswered(reply="retry"))
        else:
            self._turn_like_lid()
            again |= run_state.inventory.set_aside.keys() - run_state.inventory.lost
            ending = ending_of(run_state)
            step = {"kind": "finish", "to_do": ending.to_do, "ending": ending.to_json()}
            if self._ask(step, ["done", "retry"] if again else ["done"]) == "done":
                return True
        for piece in sorted(again):
            self._record(events.VerdictOverruled(piece=piece, joins=(), verdict=Verdict.UNDECIDABLE))
        raise Cancelled

    def ask(self, question: Question) -> Answer | None:
        """Offer an undecided piece again, until the person decides or skips it."""
        return "retry"

    def _take_photos(self) -> None:
        if self._adding:
            self._take_uploads()
        self._adding = False
        if self._run_state.guided.replies[-1:] == ["photos"]:  # They were refused, or the power failed meanwhile.
            self._record(events.AnswerUndone())

    def _offer(self, task: PlacementTask, matches: Matches, pose: Pose) -> InsertionResult:
        run_state, piece, joins = self._run_state, task.piece, task.joins
        tests = [trial for trial in run_state.trials if not trial.by_operator]
        last = next((trial for trial in reversed(tests) if trial.piece == piece), None)
        neighbours = {theirs // 4 for _, theirs in joins}
        step = {
            "kind": "place",
            "pose": pose.to_json(),
            "joins": joins,
            "borders": min(matches.pieces[piece].kinds.count(SideKind.FLAT), 2),
            "refused_before": bool(joins) and all(run_state.failures[canonical_join(join)] for join in joins),
            "unsure_before": bool(last and last.verdict == Verdict.UNDECIDABLE),
            "apart": bool(not joins and run_state.inventory.placed),
            "bridges": bool(joins) and not neighbours <= run_state.inventory.section(min(neighbours)),
            **self._about(piece),
        }
        reply = self._ask(step, ["fits", "does_not_fit", "unsure", "skip"] if joins else ["done", "skip"])
        if reply == "skip":
            for skipped in sorted(self._built_section(piece) or [piece]):
                self._record(events.PieceSetAside(piece=skipped, reason=SKIPPED))
            raise Cancelled
        return _RESULTS[reply]

    def _about(self, piece: int) -> dict[str, Any]:
        seen = self._run_state.guided.seen[piece]
        return {"piece": piece, "seen": seen.model_dump(), "built": len(self._built_section(piece))}

    def _ask(self, step: dict[str, Any], replies: Sequence[StepReply]) -> StepReply:
        """Raises `Cancelled` if the person does something other than answer."""
        if (reply := self._show_step(step, replies)) in ("undo", "photos"):
            raise Cancelled
        return reply

    def _show_step(self, step: dict[str, Any], replies: Sequence[StepReply]) -> StepReply:
        run_state, self._has_asked = self._run_state, True
        offered = [*replies, *(["undo"] if run_state.answers else []), "photos", "turn"]
        while (reply := self._guide.show_step({**step, **self._as_shown(step), "replies": offered})) == "turn":
            self._turn_picture((run_state.guided.quarter_turns or 0) + 1)
        self._record(events.AnswerUndone() if reply == "undo" else events.StepAnswered(reply=reply))
        self._adding = reply == "photos"
        return reply

    def _as_shown(self, step: dict[str, Any]) -> dict[str, Any]:
        """The parts of a step that depend on how the picture is turned, and on the last undo."""
        guided, plan = self._run_state.guided, self._run_state.plan
        turns = guided.quarter_turns or 0
        if step["kind"] != "place":
            return {"undone": guided.undone}
        puzzle, row, col = plan.slot_of[step["piece"]]
        rows, cols = plan.sizes[puzzle]
        for _ in range(turns):
            row, col, rows, cols = col, rows - 1 - row, cols, rows
        turn_deg = round((step["pose"][2] + 90 * turns - step["seen"]["turn_deg"] + 180) % 360 - 180)
        return {"undone": guided.undone, "turn_deg": turn_deg, "puzzle": puzzle, "row": row, "col": col}

    def _turn_picture(self, quarter_turns: int) -> None:
        self._record(events.PictureTurned.model_validate({"quarter_turns": quarter_turns % 4}))

    def _turn_like_lid(self) -> None:
        """A lid that came late did not turn what was being built. It turns the finished picture."""
        run_state = self._run_state
        entries = ((run_state.plan.entry(place.piece), place.top) for place in run_state.lid_places)
        votes = Counter((entry[3] - top) % 4 for entry, top in entries if entry)
        if run_state.guided.quarter_turns is None and votes and (turns := votes.most_common(1)[0][0]):
            self._turn_picture(turns)

    def _built_section(self, piece: int) -> set[int]:
        """The pieces that were photographed joined to this one, itself included. Empty for a loose piece."""
        shapes = self._run_state.inventory.shapes
        if (cell := shapes[piece].built) is None:
            return set()
        return {number for number, shape in enumerate(shapes) if shape.built and shape.built.section == cell.section}

    def _is_in_place(self, task: PlacementTask, pose: Pose) -> bool:
        """Whether the piece is in a built part that need not be moved. The first is shown as its photo shows it."""
        run_state, section = self._run_state, self._built_section(task.piece)
        if section and not run_state.inventory.placed and run_state.guided.quarter_turns is None:
            self._turn_picture(round((run_state.guided.seen[task.piece].turn_deg - degrees(pose.turn)) / 90))
        return bool(section) and (not task.joins or any(theirs // 4 in section for _, theirs in task.joins))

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
