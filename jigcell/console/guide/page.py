"""What the guide's page and the cell's thread share: the step on show, its reply, and the photos."""

import itertools
import time
from typing import Any, Literal

from jigcell.cell import RunState, State
from jigcell.console.guide.uploads import Uploads
from jigcell.console.shared_state import POLL_S, Declined, SharedState
from jigcell.drivers import Stopped
from jigcell.options import MIN_BOX_PIECES
from jigcell.vision.piece import MAX_PIECES

StepReply = Literal["fits", "does_not_fit", "unsure", "done", "skip", "retry", "undo", "photos", "turn"]

_READING = (State.HOMING, State.PHOTOGRAPHING, State.LOADING, State.MATCHING)


class Guide(SharedState):
    """Passes steps to the page, and replies back."""

    page = "guide.html"

    def __init__(self, run_state: RunState | None = None, uploads: Uploads | None = None) -> None:
        super().__init__()
        self.run_state, self.uploads = run_state or RunState(), uploads
        self.box_pieces: int | None = None
        """The box's count, if it has been typed on the page and not yet taken in. It is 0 if it has been cleared."""
        self.taking_photos = ""
        """How far the work on new photos has come, while it lasts."""
        self.ending: dict[str, Any] | None = None
        self._step: dict[str, Any] | None = None
        self._replies: dict[int, StepReply] = {}
        # Numbers start from the clock, so that a page left open from an earlier process cannot answer a new step.
        self._numbers = itertools.count(time.time_ns() // 1_000_000)

    def reply(self, number: int, reply: StepReply, box_pieces: int | None = None) -> None:
        """A reply names its step, so that a second page cannot answer the next one."""
        step = self._step
        if step is None or step["number"] != number or number in self._replies:
            raise Declined("That step has been answered already.")
        if reply not in step["replies"]:
            raise Declined("That is no answer to this step.")
        if reply == "photos":
            self._require_photos(box_pieces)
            self.box_pieces, self.taking_photos = box_pieces, "Working"
        self._replies[number] = reply

    def status(self) -> dict[str, Any]:
        step, run_state, guided = self._step, self.run_state, self.run_state.guided
        reading = self.cell is None or self.cell.state in _READING
        return {
            "doing": "Stopping" if self.dismissed else self.taking_photos or ("Matching" if reading else "Thinking"),
            "unused_photos": bool(self.uploads and any(upload.usable for upload in self.uploads.waiting)),
            "step": step if step and step["number"] not in self._replies else None,
            "quarter_turns": guided.quarter_turns or 0,
            "size_known": guided.photos.size_known,
            "warnings": guided.photos.warnings,
            "paced": not any(shape.built for shape in run_state.inventory.shapes),
            "answered": bool(guided.replies),
            "photos_version": f"{guided.photos.t}-{self.uploads and self.uploads.version}-{run_state.rematched}",
            "ending": self.ending,
        }

    def check_stop(self) -> None:
        if self.dismissed:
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

    def _require_photos(self, box_pieces: int | None) -> None:
        waiting = self.uploads.waiting if self.uploads else []
        unwanted, run_state = self.uploads.unwanted if self.uploads else set(), self.run_state
        if any(upload.reading is None for upload in waiting):
            raise Declined("Some photos are still being read. Wait a moment.")
        if box_pieces and not MIN_BOX_PIECES <= box_pieces <= MAX_PIECES:
            raise Declined(f"A box has {MIN_BOX_PIECES} to {MAX_PIECES:,} pieces. Type its count, or leave that empty.")
        kept = any(run_state.guided.seen[piece].photo not in unwanted for piece in run_state.inventory.poses)
        if not (kept or any(upload.photos for upload in waiting)):
            raise Declined("Add a photo of the pieces first.")
        if not (unwanted or box_pieces is not None or any(upload.usable for upload in waiting)):
            raise Declined("There are no new photos to use.")
