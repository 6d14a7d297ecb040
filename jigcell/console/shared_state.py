"""The state that the cell's thread shares with the web server's. Reading it cannot disturb the run."""

import json
import math
import secrets
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import oslex

from jigcell.cell import Cell
from jigcell.console.feed import EventFeed
from jigcell.console.presence import SILENT_S, OpenPages
from jigcell.events import Event

POLL_S = 0.02  # How often a waiting thread looks for a reply. Assumed to be too short to notice.
_BATCH = 250  # The most events handled in one request, so that a stop is not kept waiting. Assumed.
_FINAL_FETCH_S = 3.0  # How long a closing server waits for the open pages to fetch the report. Assumed.


class Declined(Exception):
    """A request that cannot be carried out in the present state. The page shows the message."""


class SharedState:
    page: str
    """The name of the page's file in `static`."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        self.cell: Cell | None = None
        self.summary: dict[str, Any] | None = None
        """Set once the cell has come to rest, and its results are written."""
        self._events: Sequence[Event] = ()
        self._feed, self._feed_lock = EventFeed(), threading.Lock()
        self._session = secrets.token_hex(4)
        self._polled_s = -math.inf
        self.ended = False
        self.failure = ""
        """The message of the error that ended the run, if one did."""
        self.dismissed = False
        """Whether someone has asked jigcell to exit."""
        self.pages = OpenPages()
        self.resume_options = ""

    @property
    def watched(self) -> bool:
        """Whether a page or a script is following the run, and so could answer a question."""
        return self.polled_within(SILENT_S)

    def polled_within(self, seconds: float) -> bool:
        return time.monotonic() < self._polled_s + seconds

    def follow(self, folder: Path, events: Sequence[Event], cell: Cell) -> None:
        """Show this run. `events` is the journal's own list, which only grows."""
        self.folder, self._events, self.cell, self.summary = folder, events, cell, None

    def news(self, after: int) -> str:
        """The status, and the updates that follow the first `after`, as JSON."""
        self._polled_s = time.monotonic()
        ended, summary, status = self.ended, self.summary, self.status()
        with self._feed_lock:
            feed = self._feed
            more = not feed.catch_up(self._events, _BATCH) or len(feed.updates) > after + _BATCH
            run_state = feed.run_state
            status |= {
                "session": self._session,
                "run": self.folder and str(self.folder),
                "resume": self.folder and f"jigcell resume {oslex.quote(self.folder)}{self.resume_options}",
                "placed": len(run_state.inventory.placed),
                "pieces": len(run_state.inventory.shapes) - len(run_state.inventory.lost),
                "to_place": max(run_state.pieces_to_place, len(run_state.inventory.placed)),
                "left_s": feed.left_s,
                "scored": bool(self.cell and self.cell.matches),
                "summary": summary,
                "ended": ended,
                "failure": self.failure,
            }
            events = feed.updates[after : after + _BATCH]
        return json.dumps({"status": status, "events": events, "more": more}, separators=(",", ":"))

    def status(self) -> dict[str, Any]:
        """The live values that this kind of page shows, which are not in the journal."""
        raise NotImplementedError

    def request_exit(self) -> None:
        if not self.ended:
            raise Declined("The run has not ended.")
        self.dismiss()

    def dismiss(self) -> None:
        self.dismissed = True

    def end(self) -> None:
        """Give the open pages a moment to learn how the run ended, and to fetch the report."""
        self.ended, deadline_s = True, time.monotonic() + _FINAL_FETCH_S
        while not self.pages.all_have_ending and time.monotonic() < deadline_s:
            time.sleep(POLL_S)
