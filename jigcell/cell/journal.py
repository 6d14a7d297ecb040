"""The run's journal: a write-ahead log with one JSON event on each line, on the disk before the cell acts on it."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jigcell.cell.run_state import damaged
from jigcell.config import InputError
from jigcell.config.files import FORMAT
from jigcell.drivers import Stopped
from jigcell.events import MAX_TIME_S, Event, PieceFound, Recorder, SectionMoved, StateEntered, event_from_json
from jigcell.ownership import HIDDEN_PREFIX

JOURNAL = "journal.jsonl"
LOCK = f"{HIDDEN_PREFIX}lock"
MAX_MB = 1_000
"""The limit on a journal's size, far beyond that of any real run."""
_UNSYNCED = (StateEntered, PieceFound, SectionMoved)
"""No move depends on these events alone, so they reach the disk with the next event of another kind."""


class Journal:
    """Locks the run's folder while it is open, so that two processes never write to one run."""

    def __init__(self, folder: Path, now_s: Callable[[], float], *, resume: bool = False) -> None:
        self.listeners: list[Recorder] = []
        self._path, self._now_s = folder / JOURNAL, now_s
        try:
            self._file = self._path.open("r+b" if resume else "xb", buffering=0)
        except FileExistsError:
            raise InputError(refusal_to_overwrite(folder)) from None
        except OSError as error:
            raise InputError(f"Cannot open the journal {self._path}: {error.strerror}. Check the folder.") from None
        # The operating system frees this lock after a kill. filelock's fallback, a marker file, might outlive one.
        self._lock = FileLock(folder / LOCK, timeout=0, thread_local=False, fallback_to_soft=False)
        try:
            _acquire(self._lock, folder)
            self.events, self._length = _parse(self._path) if resume else ([], 0)
        except InputError:
            self.close()
            raise
        self._zero_s = now_s() - (self.events[-1].t if self.events else 0)

    def write(self, event: Event) -> None:
        """Raises `Stopped` if the disk will not take the record."""
        head = {} if self.events else {"format": FORMAT}
        record = {**head, **event.to_json(), "t": round(self._now_s() - self._zero_s, 3)}
        line = f"{json.dumps(record, separators=(',', ':'), allow_nan=False)}\n".encode()
        try:
            self._append(line, sync=not isinstance(event, _UNSYNCED))
        except OSError as error:
            raise Stopped(f"Cannot write the journal {self._path}: {error.strerror}. Make room on the disk.") from None
        # Listeners get the event as it reads back, so that a resumed or replayed run sees exactly the same values.
        self.events.append(event_from_json(json.loads(line)))
        for listener in self.listeners:
            listener(self.events[-1])

    def close(self) -> None:
        self._file.close()
        if self._lock.is_locked:
            with suppress(OSError):  # Windows cannot delete an open file, and there filelock deletes it on release.
                Path(self._lock.lock_file).unlink()
            self._lock.release()

    def _append(self, line: bytes, sync: bool) -> None:
        if self._file.seek(0, os.SEEK_END) != self._length:  # Overwrite a half-written line.
            self._file.truncate(self._file.seek(self._length))
        rest = memoryview(line)
        while rest:
            rest = rest[self._file.write(rest) or 0 :]
        if sync:
            os.fsync(self._file.fileno())
        self._length += len(line)


def read_journal(folder: Path) -> list[Event]:
    """The run's events. A last line that a power cut left half-written is ignored."""
    return _parse(folder / JOURNAL)[0]


def refusal_to_overwrite(folder: Path) -> str:
    return f"{folder} already holds a run. Continue it with jigcell resume, or give another folder with --out."


def _parse(path: Path) -> tuple[list[Event], int]:
    """The events, and how many bytes they take."""
    try:
        if path.stat().st_size > MAX_MB * 1_000_000:
            raise InputError(f"{path} is over {MAX_MB} MB, the limit for a journal. Check that it is the right file.")
        *lines, _ = path.read_bytes().split(b"\n")
    except OSError as error:
        raise InputError(f"{path.parent} holds no run ({path.name}: {error.strerror}). Give a run's folder.") from None
    records: list[dict[str, Any]] = []
    length = 0
    for number, line in enumerate(lines, 1):
        if record := _record(line):
            records.append(record)
        elif line.strip() and number == len(lines):
            break
        elif line.strip():
            raise InputError(f"Line {number} of the journal {path} is damaged. Restore the file, or start a new run.")
        length += len(line) + 1
    if not records or records[0]["kind"] != "started":
        raise InputError(f"The run in {path.parent} never started. Start a new one in another folder.")
    if records[0].get("format") != FORMAT:
        raise InputError(
            f"The journal {path} has format {records[0].get('format')!r}, and this jigcell reads {FORMAT}. "
            "Upgrade jigcell."
        )
    events: list[Event] = []
    try:
        for record in records:
            events.append(event_from_json(record))
    except ValueError:
        raise damaged(len(events) + 1) from None
    return events, length


def _record(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict) or not isinstance(record.get("kind"), str):
        return None
    return record if isinstance(record.get("t"), int | float) and abs(record["t"]) < MAX_TIME_S else None


def _acquire(lock: FileLock, folder: Path) -> None:
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another jigcell is running in {folder}. Stop it first.") from None
    except OSError:
        return  # Some network drives have no locks, so go on without one.
