"""Chooses a command's folder, and enforces one rule: never replace or delete a file that the command did not write.

A command lists the files that it wrote, with their SHA-256 digests, in a hidden manifest in its output folder. A file
belongs to the command while its digest matches. A folder from jigcell 0.1.0 has no manifest, and a command that was
killed leaves an incomplete one. In those two cases, a file that is not listed is recognised by its content.
"""

import hashlib
import itertools
import os
import re
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from jigcell.config.errors import InputError
from jigcell.config.files import read_json, write_json

HIDDEN_PREFIX = ".jigcell-"
"""Starts the names of manifests and of temporary files."""
_MAX_MANIFEST_MB = 20


@dataclass(frozen=True)
class Outputs:
    """The files that one command writes."""

    command: str
    patterns: tuple[str, ...]
    """Paths within the folder. `<n>` stands for a number, and `<name>` for any text."""
    recognise: Callable[[Path], Collection[str]]
    """Given a folder, returns the patterns or paths whose files have the content that this command writes."""


class _Manifest(BaseModel):
    complete: bool = False
    """Whether every file that the command wrote is listed."""
    sha256: dict[str, str] = {}


class OutputFolder:
    """One command's view of a folder. File names are relative to the folder, with forward slashes."""

    def __init__(self, path: Path, outputs: Outputs) -> None:
        self.path, self._outputs = path, outputs
        self._manifest_path = path / f"{HIDDEN_PREFIX}{outputs.command}.json"
        self._manifest = _read_manifest(self._manifest_path)

    def owns(self, name: str) -> bool:
        """Whether the command wrote this file, and nobody has changed it since."""
        if name in self._manifest.sha256:
            return self._manifest.sha256[name] == _digest(self.path / name)
        if self._manifest.complete or name in self._listed_by_others:
            return False
        patterns = [pattern for pattern in self._outputs.patterns if pattern in self._recognised]
        return name in self._recognised or any(matches(pattern, name) for pattern in patterns)

    def may_write(self, name: str) -> bool:
        return not os.path.lexists(self.path / name) or self.owns(name)

    def check(self, patterns: Collection[str], inputs: Iterable[Path] = ()) -> None:
        """Raise `InputError` if writing files with these names would replace an input, or someone else's file."""
        self.check_subfolders(patterns)
        input_paths = {os.path.realpath(path) for path in inputs}
        for name in self._existing(patterns):
            if os.path.realpath(self.path / name) in input_paths:
                raise InputError(
                    f"{self.path / name} is an input, and the results would replace it. Give another folder with --out."
                )
            if not self.owns(name):
                raise self._refusal(self.path / name)

    def check_subfolders(self, patterns: Iterable[str]) -> None:
        """Raise `InputError` if a file stands where one of these names needs a folder."""
        for subfolder in {(self.path / pattern).parent for pattern in patterns} - {self.path}:
            if os.path.lexists(subfolder) and not subfolder.is_dir():
                raise self._refusal(subfolder)

    @contextmanager
    def writing(self, patterns: Collection[str] | None = None, inputs: Iterable[Path | None] = ()) -> Iterator[None]:
        """Wrap all of a command's writing in this: by default, of all its outputs.

        It checks the names first, and lists the files in the manifest afterwards.
        """
        complete = self._manifest.complete or patterns is None
        patterns = self._outputs.patterns if patterns is None else patterns
        with writing_to(self.path, "Check the folder."):
            self.check(patterns, filter(None, inputs))
            # Until the block ends, these files change and have no fixed digest.
            changing = set(self._existing(patterns))
            self._save({name: digest for name, digest in self._manifest.sha256.items() if name not in changing}, False)
        try:
            yield
        finally:
            with suppress(OSError):  # On a full disk the manifest stays incomplete, as after a kill.
                self._save(self._digests(self._existing(patterns)) | self._manifest.sha256, complete)

    def record(self, name: str) -> None:
        """List a finished file now, so that a user's later edit is not taken for the command's work."""
        self._save(self._manifest.sha256 | self._digests([name]), self._manifest.complete)

    def replace_results(self, staging: Path, inputs: Collection[Path] = ()) -> None:
        """Move in the files from a temporary folder, and delete the command's earlier results."""
        new = [path.relative_to(staging).as_posix() for path in staging.rglob("*") if path.is_file()]
        self.check(new, inputs)
        input_paths = {os.path.realpath(path) for path in inputs}
        old = [
            name
            for name in self._existing(self._outputs.patterns)
            if self.owns(name) and os.path.realpath(self.path / name) not in input_paths
        ]
        digests = {name: _digest(staging / name) for name in new}
        # Old files stay listed until they are gone, so that an interrupted command can be repeated.
        self._save(self._digests(old), True)
        for name in old:
            (self.path / name).unlink()
        self._save(digests, True)
        for name in new:
            (self.path / name).parent.mkdir(exist_ok=True)
            shutil.move(staging / name, self.path / name)

    @cached_property
    def _recognised(self) -> Collection[str]:
        return self._outputs.recognise(self.path)

    @cached_property
    def _listed_by_others(self) -> set[str]:
        others = set(self.path.glob(f"{HIDDEN_PREFIX}*.json")) - {self._manifest_path}
        return {name for path in others for name in _read_manifest(path).sha256}

    def _existing(self, patterns: Iterable[str]) -> Iterator[str]:
        for pattern in patterns:
            subfolder = pattern.rpartition("/")[0]
            if not re.search("<n>|<name>", pattern):
                yield from [pattern] if os.path.lexists(self.path / pattern) else []
            elif (self.path / subfolder).is_dir():
                names = (path.relative_to(self.path).as_posix() for path in sorted((self.path / subfolder).iterdir()))
                yield from (name for name in names if matches(pattern, name))

    def _digests(self, names: Iterable[str]) -> dict[str, str]:
        return {name: _digest(self.path / name) for name in names}

    def _save(self, sha256: dict[str, str], complete: bool) -> None:
        self._manifest = _Manifest(complete=complete, sha256=sha256)
        if sha256:
            write_json(self._manifest_path, self._manifest.model_dump())
        else:
            self._manifest_path.unlink(missing_ok=True)

    def _refusal(self, path: Path) -> InputError:
        command = self._outputs.command
        listed = path.relative_to(self.path).as_posix() in self._manifest.sha256
        cause = f"has changed since jigcell {command} wrote it" if listed else f"was not written by jigcell {command}"
        return InputError(f"{path} {cause}, and would be replaced. Move or rename it, or write somewhere else.")


def output_folder(out: Path | None, command: str, say: Callable[[str], None]) -> Path:
    """Make the folder that `--out` names, or a new one under `runs/`, and check that files can be written there."""
    with writing_to(out or Path("runs")):
        folder = out or _new_folder(command)
        folder.mkdir(parents=True, exist_ok=True)
        check_writable(folder)
    if out is None:
        say(f"Writing to {folder}")
    return folder


def check_writable(folder: Path) -> None:
    """Raise `OSError` if not. Only trying tells, because `os.access` ignores Windows' access control lists."""
    with temporary_folder(folder):
        pass


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """On Windows, `tempfile` retries without end where writing is denied, and its files stay private when moved."""
    folder = parent / f"{HIDDEN_PREFIX}{uuid.uuid4().hex[:8]}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def writing_to(folder: Path, remedy: str = "Give another folder with --out.") -> Iterator[None]:
    """Report an `OSError` in this block as an `InputError` about the folder."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. {remedy}") from None


def _new_folder(command: str) -> Path:
    stem = f"{command}-{datetime.now():%Y%m%d-%H%M%S}"
    Path("runs").mkdir(exist_ok=True)
    for attempt in itertools.count(1):
        folder = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def matches(pattern: str, name: str) -> bool:
    """Whether a name fits one of the `Outputs.patterns`. Case is ignored, as it is by Windows and macOS."""
    expression = re.escape(pattern).replace("<n>", "[0-9]+").replace("<name>", "[^/]*")
    return re.fullmatch(expression, name, re.IGNORECASE) is not None


def _read_manifest(path: Path) -> _Manifest:
    """A manifest that is missing or damaged counts as an empty, incomplete one."""
    try:
        return _Manifest.model_validate(read_json(path, "manifest", _MAX_MANIFEST_MB))
    except (InputError, ValueError):
        return _Manifest()


def _digest(path: Path) -> str:
    if path.is_symlink():
        return f"link to {path.readlink()}"
    if not path.is_file():
        return "not a file"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
