"""Which browser pages are open. Each page names itself in its polls, and says when it is closed."""

import threading
import time
from dataclasses import dataclass

# All assumed.
SILENT_S = 70.0
"""A page counts as open this long after a poll. Browsers poll a hidden tab once a minute."""
RELOAD_S = 5.0
"""A page counts as open this long after it has closed, since a reload looks the same at first."""
_ACTIVE_S = 3.0
"""A page that has polled within this time is about to poll again."""


@dataclass(frozen=True)
class _Page:
    heard_s: float
    has_ending: bool = False
    closed: bool = False

    def is_open(self, now_s: float) -> bool:
        return now_s < self.heard_s + (RELOAD_S if self.closed else SILENT_S)


class OpenPages:
    def __init__(self) -> None:
        self._pages: dict[str, _Page] = {}
        self._lock = threading.Lock()

    def polled(self, name: str, has_ending: bool) -> None:
        """`has_ending` is whether the page has learnt how the run ended, and holds a copy of the report."""
        with self._lock:
            if not (name in self._pages and self._pages[name].closed):  # A last poll can arrive after the goodbye.
                self._update(name, _Page(time.monotonic(), has_ending))

    def closed(self, name: str) -> None:
        with self._lock:
            self._update(name, _Page(time.monotonic(), closed=True))

    @property
    def any_open(self) -> bool:
        return any(page.is_open(time.monotonic()) for page in self._pages.values())

    @property
    def all_have_ending(self) -> bool:
        """Of the pages that are polling now."""
        since_s = time.monotonic() - _ACTIVE_S
        return all(page.has_ending or page.closed or page.heard_s < since_s for page in self._pages.values())

    def _update(self, name: str, page: _Page) -> None:
        """The dictionary is replaced whole, so that readers need no lock."""
        self._pages = {other: old for other, old in self._pages.items() if old.is_open(page.heard_s)} | {name: page}
