"""The rig file that setup edits, and the hidden file beside it that keeps setup's progress."""

import hashlib
import re
import shutil
import stat
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from pydantic import ValidationError

from jigcell.app.setup.progress import Progress, is_within
from jigcell.config import PROFILES, InputError, Rig, load_rig, profile_text
from jigcell.config.editing import flattened, with_values
from jigcell.config.files import read_json, read_text, write_atomically, write_json
from jigcell.config.loading import parse_rig
from jigcell.config.yaml_loader import parse
from jigcell.ownership import HIDDEN_PREFIX, writing_to

Values = Mapping[str, object]
"""Rig-file values, by their dotted keys."""
_PLACEHOLDER = "EDIT"
_PLACEHOLDER_ADVICE = re.compile(rf"^# Set the lines marked .*\n| *# {_PLACEHOLDER}\b.*", re.MULTILINE)


class RigFile:
    """The file is read afresh each time, because the owner may edit it at any moment, such as to mend a problem."""

    def __init__(self, path: Path) -> None:
        """Raises `InputError` if a file is there that is not a valid rig file."""
        self.path = path / "rig.yaml" if path.is_dir() else path
        self._progress_path = self.path.with_name(f"{HIDDEN_PREFIX}setup-{self.path.name}.json")
        with self._writing():
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self.progress = self._read_progress() if self.exists and self._progress_path.exists() else Progress()
        self.notice_edits()

    @property
    def exists(self) -> bool:
        return self.path.exists()

    def load(self) -> Rig:
        return load_rig(self.path)

    def values(self) -> dict[str, object]:
        return flattened(parse(self._text()).content)

    def is_owners(self, *keys: str) -> bool:
        """Whether the owner chose the value of any of those keys, or of anything in those sections."""
        return any(is_within(each, keys) for each in self.progress.owners_keys)

    def notice_edits(self) -> None:
        """Values that setup did not write are the owner's. A file that was deleted or replaced starts it all again."""
        if not self.exists:
            self.progress = Progress()
            return
        changed = self._note_changes()
        if changed & (guesses := self._guesses()) and self.progress.digests:
            self.progress = Progress()
            changed = self._note_changes()
        self.progress.owners_keys = sorted({*self.progress.owners_keys, *changed - guesses} & self.values().keys())

    def preview(self, values: Values, profile: str | None = None) -> Rig:
        """The rig as it would be with those values. With `profile`, the file would be started afresh from it."""
        return parse_rig(self._edited(values, profile), str(self.path))

    def write(self, values: Values, profile: str | None = None) -> None:
        if not profile:
            self.notice_edits()
        parse_rig(text := self._edited(values, profile), str(self.path))
        with self._writing():
            if not self.exists:
                write_atomically(self.path, text.encode())
                self.progress.made_the_file = True
            elif text != self._text():
                self._replace(text)
        self._note_changes()
        self.progress.owners_keys = [key for key in self.progress.owners_keys if not is_within(key, values)]
        self.save_progress()

    def save_progress(self) -> None:
        if self.exists:
            with self._writing():
                write_json(self._progress_path, self.progress.model_dump())

    def _note_changes(self) -> set[str]:
        """Make the steps due again whose values have changed since the last call. Returns the changed keys."""
        old = self.progress.digests
        new = {key: hashlib.sha256(repr(value).encode()).hexdigest()[:8] for key, value in self.values().items()}
        changed = {key for key in {*old, *new} if old.get(key) != new.get(key)}
        self.progress.digests = new
        self.progress.note_changes(changed)
        return changed

    def _replace(self, text: str) -> None:
        path, backup = self.path.resolve(), self.path.with_name(f"{self.path.name}.before-setup")
        mode, line_end = path.stat().st_mode, "\r\n" if b"\r\n" in path.read_bytes() else "\n"
        if not mode & stat.S_IWUSR:
            raise InputError(f"{self.path} is read-only. Make it writable, or set up a copy of it.")
        if not (self.progress.made_the_file or backup.exists()):
            shutil.copy2(path, backup)
        write_atomically(path, text.replace("\n", line_end).encode())
        path.chmod(mode)  # It may hold passwords.

    def _edited(self, values: Values, profile: str | None) -> str:
        return with_values(_PLACEHOLDER_ADVICE.sub("", profile_text(profile)) if profile else self._text(), values)

    def _text(self) -> str:
        """Raises `InputError` unless it is a valid rig file."""
        parse_rig(text := read_text(self.path, "rig file"), str(self.path))
        return text

    def _writing(self) -> AbstractContextManager[None]:
        return writing_to(self.path.parent, "Give a rig file in another folder.")

    def _read_progress(self) -> Progress:
        try:
            return Progress.model_validate(read_json(self._progress_path, "setup's progress"))
        except ValidationError:
            raise InputError(f"{self._progress_path} is damaged. Delete it, and setup starts again.") from None

    def _guesses(self) -> set[str]:
        """In an uncalibrated file from `jigcell init`, the keys that still have their profile's values."""
        values = self.values()
        if _PLACEHOLDER not in self._text() or (self.path.parent / self.load().calibration).exists():
            return set()
        profiles = (flattened(parse(profile_text(name)).content) for name in PROFILES)
        return max(({key for key, value in values.items() if each.get(key) == value} for each in profiles), key=len)
