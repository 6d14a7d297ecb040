"""A person as the arm: each thing that the cell asks of its hands becomes a step on their page."""

import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

from controller.cell import ChangedMind, Journal, Ledger, Order, Question
from controller.cell.ledger import SKIPPED, key
from controller.cell.operator import Answer
from controller.cell.plan import Plan
from controller.cell.sites import laid_out
from controller.console.account import left_to_a_person
from controller.console.desk import POLL_S, Declined, Desk
from controller.console.intake import tray_pose
from controller.console.words import DOING
from controller.matching import Matches
from controller.motion import Job, Outcome, Pose, Record
from controller.motion.eyes import Progress
from controller.motion.pose import degrees
from controller.solver import Verdict
from drivers import Stopped

Reply = Literal["fits", "does_not_fit", "unsure", "done", "skip", "retry", "undo"]

_OUTCOMES = {
    "fits": Outcome(Verdict.CORRECT, "it fitted"),
    "done": Outcome(Verdict.CORRECT, "it was laid down"),
    "does_not_fit": Outcome(Verdict.INCORRECT, "it did not fit"),
    "unsure": Outcome(Verdict.UNDECIDABLE, "the person was unsure"),
}
_REDRAW_MM = 0.5


class Guide(Desk):
    """Passes steps to the page, and replies back."""

    page = "guide.html"

    def __init__(self) -> None:
        super().__init__()
        self._step: dict[str, Any] | None = None
        self._replies: dict[int, Reply] = {}
        # A page left open from another day must not answer today's first step.
        self._numbers = itertools.count(time.time_ns() // 1_000_000)
        self._stopping = False

    def reply(self, number: int, reply: Reply) -> None:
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
            "doing": DOING[self.cell.state] if self.cell else "Starting",
            "step": step if step and step["number"] not in self._replies else None,
        }

    def check_stop(self) -> None:
        if self._stopping:
            raise Stopped("Stopped for now.")

    def put(self, step: dict[str, Any]) -> Reply:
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


class Person:
    """Implements `Hands` and `Operator`."""

    area = None

    def __init__(self, guide: Guide, journal: Journal, ledger: Ledger, found: Iterable[Record]) -> None:
        """`found` is for the pieces that the journal does not yet hold."""
        self._guide, self._journal, self._ledger, self._found = guide, journal, ledger, found
        self._record = journal.write
        self._laid: tuple[Plan | None, dict[int, Pose]] = None, {}

    def checkpoint(self) -> None:
        self._guide.check_stop()

    def home(self) -> None:
        """A person knows where they are."""

    def tidy(self) -> None:
        """And drops nothing without noticing."""

    def take_stock(self, progress: Progress) -> None:
        for fields in self._found:
            self._record("found", **fields)
        stock = self._ledger.stock
        for piece in list(stock.astray):  # The power failed between two records.
            self._record("lies", piece=piece, pose=tray_pose(piece, len(stock.shapes)).written())

    def can_hold(self, piece: int) -> bool:
        return True

    def test(self, job: Job, matches: Matches, on_doubt: Callable[[], None]) -> Outcome:
        ledger, pose = self._ledger, self._poses(matches)[job.piece]
        seen = self._seen(job.piece)
        step = {
            "kind": "place",
            "seen": seen,
            "turn_deg": round((degrees(pose.turn) - seen["turn_deg"] + 180) % 360 - 180),
            "joins": job.joins,
            "refused_before": bool(job.joins) and all(ledger.failures[key(join)] for join in job.joins),
            **self._whereabouts(job.piece, pose),
        }
        reply = self._put(step, ["fits", "does_not_fit", "unsure", "skip"] if job.joins else ["done", "skip"])
        if reply == "skip":
            self._record("aside", piece=job.piece, reason=SKIPPED)
            raise ChangedMind
        if _OUTCOMES[reply].verdict == Verdict.CORRECT:
            self._record("lies", piece=job.piece, pose=pose.written())
        return _OUTCOMES[reply]

    def lift(self, piece: int) -> None:
        stock = self._ledger.stock
        self._put(
            {"kind": "lift", "seen": self._seen(piece), "piece": piece, "pose": stock.poses[piece].written()}, ["done"]
        )
        pose = tray_pose(piece, len(stock.shapes)).written()
        self._record("moving", piece=piece, to=[pose])
        self._record("lies", piece=piece, pose=pose)

    def inspect(self, progress: Progress) -> bool:
        aside = sorted(self._ledger.stock.aside)
        step = {"kind": "finish", "to_do": left_to_a_person(self._ledger, self._journal.records)}
        if self._put(step, ["done", "retry"] if aside else ["done"]) == "retry":
            for piece in aside:
                self._record("overruled", piece=piece, joins=[], verdict=Verdict.UNDECIDABLE)
            raise ChangedMind
        return True

    def ask(self, question: Question) -> Answer | None:
        """A piece that they are unsure of comes round again until they decide, or skip it."""
        return "retry"

    def orders(self) -> Iterable[Order]:
        return ()

    def _put(self, step: dict[str, Any], replies: Sequence[Reply]) -> Reply:
        reply = self._guide.put({**step, "replies": [*replies, *(["undo"] if self._ledger.answers else [])]})
        if reply == "undo":
            self._record("undone")
            raise ChangedMind
        self._record("answered", reply=reply)
        return reply

    def _seen(self, piece: int) -> Record:
        seen: Record = next(r for r in self._journal.records if r["kind"] == "found" and r["piece"] == piece)["seen"]
        return seen

    def _whereabouts(self, piece: int, pose: Pose) -> Record:
        plan = self._ledger.plan
        place = plan.place_of[piece]
        return {"piece": piece, "pose": pose.written(), **place._asdict(), "borders": plan.borders(place)}

    def _poses(self, matches: Matches) -> dict[int, Pose]:
        """No camera sees where a person lays a piece, so each is taken to lie where the whole plan has it."""
        plan, stock = self._ledger.plan, self._ledger.stock
        if self._laid[0] is not plan:
            poses = {
                piece: Pose(site(own.position), site.turn * own.turn)
                for layout, site in zip(plan.layouts, plan.sites, strict=True)
                for piece, own in laid_out(matches, layout)[0].items()
            }
            self._laid = plan, poses
            for piece in sorted(stock.placed):
                if poses[piece].apart(stock.poses[piece])[0] > _REDRAW_MM:
                    self._record("lies", piece=piece, pose=poses[piece].written())
        return self._laid[1]
