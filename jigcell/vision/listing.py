"""Choosing the photo files among the paths that a user gives, and naming everything that is skipped."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

from PIL import Image as Pillow

from jigcell.config.errors import InputError
from jigcell.outputs import ResultFilter
from jigcell.ownership import HIDDEN_PREFIX
from jigcell.vision.pdf import is_pdf

Warn = Callable[[str], None]
"""Shows the user one line."""

SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif", ".pdf"}
KINDS = "JPEG, PNG, TIFF, PDF, BMP, WebP or HEIC"
MAX_ENTRIES = 100_000
"""How many files and folders are looked at before a search is given up."""
MAX_DEPTH = 20

_NOT_A_PHOTO = f"not {KINDS}"
_RESULT = "written by jigcell"


def list_photos(paths: Sequence[Path], warn: Warn = lambda line: None) -> list[Path]:
    """The files named, and the photos in the folders named, in natural order."""
    search = _Search()
    photos: list[Path] = []
    for path in paths:
        results_before = len(search.skipped[_RESULT])
        try:
            path.stat()
            found = search.folder(path) if path.is_dir() else search.named_file(path)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from None
        # A shell's `folder/*` brings along stray files, and folders of earlier results.
        if path.is_dir() and not found and len(search.skipped[_RESULT]) == results_before:
            raise _no_photos(path)
        photos += found
    # If only stray files were named, they are meant, and reading them gives the reason why they cannot be used.
    photos = photos or [path for path in paths if not path.is_dir()]
    if not photos:
        raise _no_photos(paths[0])
    used = set(photos)
    for reason, skipped in search.skipped.items():
        if names := [str(path) for path in skipped if path not in used]:
            warn(f"Skipped ({reason}): {', '.join(names)}")
    return photos


def _no_photos(folder: Path) -> InputError:
    return InputError(f"{folder} holds no photos. Give {KINDS} files, or a folder of them.")


class _Search:
    def __init__(self) -> None:
        self.skipped: dict[str, list[Path]] = defaultdict(list)
        """By the reason."""
        self._results = ResultFilter()
        self._entries_left = MAX_ENTRIES

    def named_file(self, path: Path) -> list[Path]:
        if self._results.is_result(path):
            return self._skip(_RESULT, path)
        return [path] if path.suffix.lower() in SUFFIXES or _is_picture(path) else self._skip(_NOT_A_PHOTO, path)

    def folder(self, path: Path, depth: int = 0) -> list[Path]:
        """A folder's own photos or, if it has none, its subfolders'."""
        entries = self._entries(path)
        if not entries:
            return self._skip("empty folder", path)
        photos, subfolders = [], []
        for entry in entries:
            if entry.name.startswith("."):
                self._skip("hidden", entry)
            elif entry.is_dir():
                subfolders.append(entry)
            elif self._results.is_result(entry):
                self._skip(_RESULT, entry)
            elif entry.suffix.lower() in SUFFIXES:
                photos.append(entry)
            else:
                self._skip(_NOT_A_PHOTO, entry)
        has_own_photos = bool(photos)
        for subfolder in subfolders:
            if self._holds_only_results(subfolder):
                self._skip(_RESULT, subfolder)
            elif has_own_photos or subfolder.is_symlink() or depth == MAX_DEPTH:
                self._skip("subfolder; name it to have it read", subfolder)
            else:
                photos += self.folder(subfolder, depth + 1)
        return photos

    def _holds_only_results(self, folder: Path) -> bool:
        try:
            return any(folder.iterdir()) and all(map(self._results.is_result, folder.iterdir()))
        except OSError:
            return False

    def _entries(self, folder: Path) -> list[Path]:
        with os.scandir(folder) as scan:
            names = [entry.name for entry in islice(scan, self._entries_left + 1)]
        self._entries_left -= len(names)
        if self._entries_left < 0:
            raise InputError(f"Gave up at {folder}, after {MAX_ENTRIES:,} files. Give the folder with the photos.")
        return [folder / name for name in sorted(names, key=_natural_order) if not name.startswith(HIDDEN_PREFIX)]

    def _skip(self, reason: str, path: Path) -> list[Path]:
        self.skipped[reason].append(path)
        return []


def _natural_order(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())]


def _is_picture(path: Path) -> bool:
    try:
        if path.is_file() and not is_pdf(path):
            Pillow.open(path).close()
    except (OSError, ValueError):
        return False
    return path.is_file()
