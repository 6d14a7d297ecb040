"""What the cell's thread and the web server's share. The server only reads, so no page can disturb the run."""

import json
import math
import secrets
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from controller.cell import Cell
from controller.console.story import Story
from controller.motion import Record

POLL_S = 0.02
_AT_ONCE = 250
"""How many records are retold, and events sent, for one request. More would keep a stop waiting."""
_WATCHED_S = 70.0
"""A browser asks only once a minute for a tab that is out of sight."""
_LAST_LOOK_S = 3.0


class Declined(Exception):
    """A request that makes no sense just now. The message is for the page."""


class Desk:
    page: str
    """The name of its file in `static`."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        self.cell: Cell | None = None
        self.summary: dict[str, Any] | None = None
        """Set once the cell has come to rest, and its results are written."""
        self._records: Sequence[Record] = ()
        self._story, self._telling = Story(), threading.Lock()
        self._session = secrets.token_hex(4)
        self._asked_s = -math.inf
        self.ended = False
        self.report_fetched = threading.Event()

    @property
    def watched(self) -> bool:
        return self.asked_within(_WATCHED_S)

    def asked_within(self, seconds: float) -> bool:
        return time.monotonic() < self._asked_s + seconds

    def follow(self, folder: Path, records: Sequence[Record], cell: Cell) -> None:
        """`records` is the journal's own list, which only grows."""
        self.folder, self._records, self.cell, self.summary = folder, records, cell, None

    def news(self, after: int) -> str:
        """The status, and the events that follow the first `after`, as JSON."""
        self._asked_s = time.monotonic()
        ended, summary, status = self.ended, self.summary, self.status()
        with self._telling:
            story = self._story
            more = not story.catch_up(self._records, _AT_ONCE) or len(story.events) > after + _AT_ONCE
            ledger = story.ledger
            status |= {
                "session": self._session,
                "run": self.folder and str(self.folder),
                "placed": len(ledger.stock.placed),
                "pieces": len(ledger.stock.shapes) - len(ledger.stock.lost),
                "left_s": story.left_s,
                "scored": bool(self.cell and self.cell.matches),
                "summary": summary,
                "ended": ended,
            }
            events = story.events[after : after + _AT_ONCE]
        return json.dumps({"status": status, "events": events, "more": more}, separators=(",", ":"))

    def status(self) -> dict[str, Any]:
        """What this kind of page shows that the journal does not hold."""
        raise NotImplementedError

    def end(self) -> None:
        """Give an open page a moment to learn how the run ended. The last thing that it fetches is the report."""
        self.ended = True
        if self.asked_within(_LAST_LOOK_S):
            self.report_fetched.wait(_LAST_LOOK_S)
