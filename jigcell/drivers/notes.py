"""Small notes about a machine that must outlast both this program and a restart of the firmware."""

import hashlib
from pathlib import Path

from jigcell.drivers.errors import NeedsOperator


class Notes:
    """Text by key. With a folder, each note is a file in it; without one, they last as long as this object."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._in_memory: dict[str, str] = {}

    def read(self, key: str) -> str | None:
        if self._folder is None:
            return self._in_memory.get(key)
        try:
            return _path(self._folder, key).read_text(errors="replace")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise _unusable(self._folder, error) from None

    def write(self, key: str, text: str) -> None:
        if self._folder is None:
            self._in_memory[key] = text
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            _path(self._folder, key).write_text(text)
        except OSError as error:
            raise _unusable(self._folder, error) from None

    def remove(self, key: str) -> None:
        if self._folder is None:
            self._in_memory.pop(key, None)
        elif self.read(key) is not None:
            try:
                _path(self._folder, key).unlink(missing_ok=True)
            except OSError as error:
                raise _unusable(self._folder, error) from None


def _path(folder: Path, key: str) -> Path:
    return folder / hashlib.sha256(key.encode()).hexdigest()[:16]


def _unusable(folder: Path, error: OSError) -> NeedsOperator:
    return NeedsOperator(f"Cannot keep a note about the machine in {folder}: {error.strerror}. Make it writable.")
