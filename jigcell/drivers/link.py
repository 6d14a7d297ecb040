"""The transport that all drivers share: every wait has a deadline, and ends at once on a stop."""

import hashlib
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jigcell.drivers.errors import NeedsOperator, Stopped
from jigcell.drivers.interfaces import Clock, Port

STOP_POLL_S = 0.02
"""The longest that a port blocks in one read, and so the longest that a stop goes unnoticed."""
_MAX_LINE = 1024
"""Well over any firmware's longest reply. It bounds the memory that line noise can take."""


class Notes:
    """Small notes about a machine that must outlast both this program and a restart of the firmware.

    With a folder, each note is a file in it; without one, they last as long as this object.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._in_memory: dict[str, str] = {}

    def read(self, key: str) -> str | None:
        if self._folder is None:
            return self._in_memory.get(key)
        with _note_file(self._folder, key) as path, suppress(FileNotFoundError, NotADirectoryError):
            return path.read_text(errors="replace")
        return None

    def write(self, key: str, text: str) -> None:
        if self._folder is None:
            self._in_memory[key] = text
            return
        with _note_file(self._folder, key) as path:
            self._folder.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def remove(self, key: str) -> None:
        if self._folder is None:
            self._in_memory.pop(key, None)
        elif self.read(key) is not None:
            with _note_file(self._folder, key) as path:
                path.unlink(missing_ok=True)


@contextmanager
def _note_file(folder: Path, key: str) -> Iterator[Path]:
    try:
        yield folder / hashlib.sha256(key.encode()).hexdigest()[:16]
    except OSError as error:
        raise NeedsOperator(
            f"Cannot keep a note about the machine in {folder}: {error.strerror}. Make it writable."
        ) from None


class Link:
    def __init__(self, port: Port, clock: Clock, notes: Notes | None = None) -> None:
        self.port, self.clock, self.notes = port, clock, notes or Notes()
        self.stopped = False
        """A plain flag, which is safe to set from a signal handler or another thread."""
        self._urgent = False
        self._early = b""
        """Bytes that arrived during `wait`."""
        self._fresh = False
        self.release_s = 0.0
        """How long the vacuum takes to let go. A driver waits so long before it lifts the nozzle to home."""

    def open(self) -> None:
        self._fresh |= self.port.open()

    def just_opened(self) -> bool:
        """True once after each opening, when the board may still be starting."""
        fresh, self._fresh = self._fresh, False
        return fresh

    def after(self, seconds: float) -> float:
        """A deadline that far from now."""
        return self.clock.now_s() + seconds

    def passed(self, deadline_s: float) -> bool:
        return self.clock.now_s() >= deadline_s - 1e-9

    def write(self, data: bytes) -> None:
        self.check_stop()
        self.port.write(data)

    def read(self, deadline_s: float) -> bytes:
        """The next bytes, or none by the deadline. A deadline that has passed takes only what is already here."""
        data, self._early = self._early, b""
        while not data:
            self.check_stop()
            data = self.port.read(max(0.0, deadline_s - self.clock.now_s()))
            if self.passed(deadline_s):
                break
        return data

    def wait(self, seconds: float) -> None:
        """Let time pass, keeping what arrives for the next read."""
        deadline_s, kept = self.after(seconds), b""
        while not self.passed(deadline_s):
            kept += self.read(deadline_s)
        self._early += kept

    def check_stop(self) -> None:
        if self.stopped and not self._urgent:
            raise Stopped("Stopped by the operator.")

    @contextmanager
    def urgent(self) -> Iterator[None]:
        """Lets the commands that halt the machine through after a stop."""
        self._urgent = True
        try:
            yield
        finally:
            self._urgent = False


class SystemClock:
    """Implements `Clock` with real time."""

    def now_s(self) -> float:
        return time.perf_counter()  # On Windows, `monotonic` ticks only every 16 ms.

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class NoPort:
    """Implements `Port` for a driver that reaches its arm through an SDK, so that `Link.wait` and stops still work."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock

    def open(self) -> bool:
        return False

    def write(self, data: bytes) -> None:
        raise NeedsOperator("This driver writes to a port, and the rig file names none. Set arm.port.")

    def read(self, timeout_s: float) -> bytes:
        self._clock.sleep(min(timeout_s, STOP_POLL_S))
        return b""

    def close(self) -> None:
        """There is nothing to give back."""


class LineSplitter:
    """Whole, non-empty lines from bytes that arrive in any pieces. Bytes beyond ASCII become U+FFFD."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[str]:
        *lines, partial = (self._partial + data).replace(b"\r", b"\n").split(b"\n")
        self._partial = partial[:_MAX_LINE]
        return [text for line in lines if (text := line[:_MAX_LINE].decode("ascii", "replace").strip(" \t"))]


class Lines:
    """A link that carries text."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._splitter = LineSplitter()
        self._ready: deque[str] = deque()

    def until(self, deadline_s: float) -> Iterator[str]:
        """The lines that come by the deadline. A firmware that never falls silent cannot extend it."""
        last_read = False
        while True:
            while self._ready:
                yield self._ready.popleft()
            if last_read:
                return
            self._ready.extend(self._splitter.feed(self._link.read(deadline_s)))
            last_read = self._link.passed(deadline_s)

    def discard(self) -> None:
        self._link.read(0)
        self._splitter = LineSplitter()
        self._ready.clear()
