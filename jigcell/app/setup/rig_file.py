"""The rig file that setup edits, and the hidden file beside it that says how far setup has come."""

import re
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from jigcell.config import PROFILES, InputError, Rig, load_rig, profile_text
from jigcell.config.editing import flattened, with_values
from jigcell.config.files import read_json, read_text, write_atomically, write_json
from jigcell.config.loading import parse_rig
from jigcell.config.section import Span
from jigcell.config.yaml_loader import parse
from jigcell.ownership import HIDDEN_PREFIX, writing_to

Values = Mapping[str, object]
"""Rig-file values, by their dotted keys."""
Direction = Literal["right", "left", "away", "towards"]
_PLACEHOLDER = "EDIT"
_PLACEHOLDER_ADVICE = re.compile(rf"^# Set the lines marked .*\n| *# {_PLACEHOLDER}\b.*", re.MULTILINE)


class Progress(BaseModel):
    done: list[str] = []
    owners_keys: list[str] = []
    """The keys whose values the owner chose. Setup asks before it changes one."""
    directions: dict[Literal["x", "y"], Direction] = {"x": "right", "y": "away"}
    z_travel_mm: Span | None = None
    """The workspace's z before setup narrowed it to the table."""
    laid_out: bool = False
    """Whether the owner has chosen the areas. They then stay, whichever step is done again."""
    mirrored: bool = False
    """Whether the picture is mirrored, which the rig file does not say."""


class RigFile:
    def __init__(self, path: Path) -> None:
        """Raises `InputError` if a file is there that is not a valid rig file."""
        self.path = path / "rig.yaml" if path.is_dir() else path
        self._progress_path = self.path.with_name(f"{HIDDEN_PREFIX}setup-{self.path.name}.json")
        self.progress = Progress()
        with self._writing():
            self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.exists:
            return
        rig = self.load()
        if self._progress_path.exists():
            self.progress = self._read_progress()
        else:
            self.progress.owners_keys = self._owners_keys(calibrated=(self.path.parent / rig.calibration).exists())

    @property
    def exists(self) -> bool:
        return self.path.exists()

    def load(self) -> Rig:
        """It is read afresh each time, because the owner may edit it to mend a problem."""
        return load_rig(self.path)

    def values(self) -> dict[str, object]:
        return flattened(parse(self._text()).content) if self.exists else {}

    def is_owners(self, key: str) -> bool:
        return any(f"{each}.".startswith(f"{key}.") for each in self.progress.owners_keys)

    def preview(self, values: Values, profile: str | None = None) -> Rig:
        """The rig as it would be with those values. With `profile`, the file would be started afresh from it."""
        return parse_rig(self._edited(values, profile), str(self.path))

    def write(self, values: Values, profile: str | None = None) -> None:
        """Before the first change to an owner's file, a copy is kept beside it."""
        text = self._edited(values, profile)
        parse_rig(text, str(self.path))
        with self._writing():
            if not (self.exists and text == self._text()):
                self._replace(text)
        self.progress.owners_keys = [
            each for each in self.progress.owners_keys if not any(f"{each}.".startswith(f"{key}.") for key in values)
        ]
        self.save_progress()

    def save_progress(self) -> None:
        with self._writing():
            write_json(self._progress_path, self.progress.model_dump())

    def _replace(self, text: str) -> None:
        path, backup = self.path.resolve(), self.path.with_name(f"{self.path.name}.before-setup")
        if not self.exists:
            write_atomically(path, text.encode())
            return
        if self.progress.owners_keys and not backup.exists():
            shutil.copy2(path, backup)
        mode, line_end = path.stat().st_mode, "\r\n" if b"\r\n" in path.read_bytes() else "\n"
        write_atomically(path, text.replace("\n", line_end).encode())
        path.chmod(mode)  # It may hold passwords.

    def _edited(self, values: Values, profile: str | None) -> str:
        return with_values(_PLACEHOLDER_ADVICE.sub("", profile_text(profile)) if profile else self._text(), values)

    def _text(self) -> str:
        return read_text(self.path, "rig file")

    def _writing(self) -> AbstractContextManager[None]:
        return writing_to(self.path.parent, "Give a rig file in another folder.")

    def _read_progress(self) -> Progress:
        try:
            return Progress.model_validate(read_json(self._progress_path, "setup's progress"))
        except ValidationError:
            raise InputError(f"{self._progress_path} is damaged. Delete it, and setup starts again.") from None

    def _owners_keys(self, calibrated: bool) -> list[str]:
        """All keys, except those of a file from `jigcell init` that still have their profile's values."""
        values = self.values()
        if calibrated or _PLACEHOLDER not in self._text():
            return list(values)
        profiles = (flattened(parse(profile_text(name)).content) for name in PROFILES)
        return min(([key for key, value in values.items() if each.get(key) != value] for each in profiles), key=len)
