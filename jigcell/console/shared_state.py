"""What the cell's thread and the web server's share. The server only reads, so no page can disturb the run."""

import json
import math
import secrets
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jigcell.cell import Cell
from jigcell.console.feed import EventFeed
from jigcell.events import Event

POLL_S = 0.02
_AT_ONCE = 250
"""How many records are retold, and events sent, for one request. More would keep a stop waiting."""
_WATCHED_S = 70.0
"""A browser asks only once a minute for a tab that is out of sight."""
_LAST_LOOK_S = 3.0


class Declined(Exception):
    """A request that makes no sense just now. The message is for the page."""


class SharedState:
    page: str
    """The name of its file in `static`."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        self.cell: Cell | None = None
        self.summary: dict[str, Any] | None = None
        """Set once the cell has come to rest, and its results are written."""
        self._events: Sequence[Event] = ()
        self._feed, self._telling = EventFeed(), threading.Lock()
        self._session = secrets.token_hex(4)
        self._asked_s = -math.inf
        self.ended = False
        self.report_fetched = threading.Event()

    @property
    def watched(self) -> bool:
        return self.asked_within(_WATCHED_S)

    def asked_within(self, seconds: float) -> bool:
        return time.monotonic() < self._asked_s + seconds

    def follow(self, folder: Path, events: Sequence[Event], cell: Cell) -> None:
        """`events` is the journal's own list, which only grows."""
        self.folder, self._events, self.cell, self.summary = folder, events, cell, None

    def news(self, after: int) -> str:
        """The status, and the events that follow the first `after`, as JSON."""
        self._asked_s = time.monotonic()
        ended, summary, status = self.ended, self.summary, self.status()
        with self._telling:
            feed = self._feed
            more = not feed.catch_up(self._events, _AT_ONCE) or len(feed.updates) > after + _AT_ONCE
            run_state = feed.run_state
            status |= {
                "session": self._session,
                "run": self.folder and str(self.folder),
                "placed": len(run_state.inventory.placed),
                "pieces": len(run_state.inventory.shapes) - len(run_state.inventory.lost),
                "left_s": feed.left_s,
                "scored": bool(self.cell and self.cell.matches),
                "summary": summary,
                "ended": ended,
            }
            events = feed.updates[after : after + _AT_ONCE]
        return json.dumps({"status": status, "events": events, "more": more}, separators=(",", ":"))

    def status(self) -> dict[str, Any]:
        """What this kind of page shows that the journal does not hold."""
        raise NotImplementedError

    def end(self) -> None:
        """Give an open page a moment to learn how the run ended. The last thing that it fetches is the report."""
        self.ended = True
        if self.asked_within(_LAST_LOOK_S):
            self.report_fetched.wait(_LAST_LOOK_S)
