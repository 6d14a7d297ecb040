"""The photos that a page has sent, from their arrival until the run takes them in.

Each is read at once on a thread of its own, and waits on the disk, so that a resumed run still has it.
"""

import itertools
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from jigcell.config import InputError
from jigcell.config.errors import is_out_of_memory
from jigcell.config.files import write_atomically
from jigcell.console.guide.findings import describe, marked
from jigcell.console.guide.import_photos import picture_of
from jigcell.console.shared_state import Declined
from jigcell.events import StoredPhoto
from jigcell.lid import read_lid
from jigcell.ownership import HIDDEN_PREFIX
from jigcell.vision.built import detect_built
from jigcell.vision.detect import Photo, detect_pieces
from jigcell.vision.files import list_pages
from jigcell.vision.raster import Image, rescaled

PhotoKind = Literal["pieces", "built", "lid"]

# Assumed limits, which bound the disk and the memory that a page can fill.
MAX_UPLOAD_BYTES = 50_000_000
MAX_WAITING = 100
MAX_PAGES = 20
"""In one PDF or TIFF file."""
_FOLDER = f"{HIDDEN_PREFIX}uploads"


class _Label(BaseModel):
    """Stored beside the upload, whose own file is named by its number alone."""

    name: str
    kind: PhotoKind


@dataclass(frozen=True)
class Reading:
    """What was made of an upload."""

    photos: Sequence[Photo] = ()
    lid: Image | None = None
    findings: Sequence[tuple[StoredPhoto, bytes]] = ()
    """For each page, the words and the marked picture."""
    error: str = ""


@dataclass(eq=False)
class Upload:
    number: int
    name: str
    kind: PhotoKind
    reading: Reading | None = field(default=None, repr=False)
    """None until it has been read."""

    @property
    def photos(self) -> list[Photo]:
        """Its pages that show pieces."""
        return [photo for photo in self.reading.photos if photo.detections] if self.reading else []

    @property
    def lid(self) -> Image | None:
        return self.reading.lid if self.reading else None

    @property
    def usable(self) -> bool:
        return self.lid is not None or bool(self.photos)


class Uploads:
    def __init__(self, run_folder: Path) -> None:
        self.version = 0
        """Grows with each change, so that a page knows when to fetch the list again."""
        self._folder, self._lock = run_folder / _FOLDER, threading.RLock()
        self._waiting: dict[int, Upload] = {}
        self._reader = ThreadPoolExecutor(1, "uploads")
        self._next_number = 0
        self.unwanted: set[int] = set()
        """The numbers of the run's own photos that are to be removed."""
        for path in sorted(self._folder.glob("*.json")):
            with suppress(OSError, ValueError):  # Its upload was never acknowledged.
                self._queue(int(path.stem), _Label.model_validate_json(path.read_bytes()))

    @property
    def waiting(self) -> list[Upload]:
        with self._lock:
            return sorted(self._waiting.values(), key=lambda upload: upload.number)

    def add(self, name: str, kind: PhotoKind, content: bytes, taken: Collection[str] = ()) -> None:
        """A name that is waiting or `taken` gets a number, since some phones call every photo image.jpg."""
        with self._lock:
            names = itertools.chain([name], (f"{name} ({copy})" for copy in itertools.count(2)))
            in_use = {*taken, *(upload.name for upload in self._waiting.values())}
            name = next(each for each in names if each not in in_use)
            if len(self._waiting) >= MAX_WAITING:
                raise Declined(f"{MAX_WAITING} photos are waiting, the limit. Use them first, and then add more.")
            number, label = self._next_number, _Label(name=name, kind=kind)
            try:
                self._folder.mkdir(exist_ok=True)
                write_atomically(self._path(number), content)
                write_atomically(self._path(number).with_suffix(".json"), label.model_dump_json().encode())
            except OSError as error:
                raise Declined(f"Cannot save {name}: {error.strerror}. Make room on the computer's disk.") from None
            self._queue(number, label)

    def remove(self, number: int) -> None:
        with self._lock, suppress(OSError):
            self._waiting.pop(number, None)
            self.version += 1
            self._path(number).with_suffix(".json").unlink()
            self._path(number).unlink()
            self._folder.rmdir()

    def toggle_unwanted(self, photo: int) -> None:
        with self._lock:
            self.unwanted ^= {photo}
            self.version += 1

    def reject(self, upload: Upload, error: str) -> None:
        upload.reading = Reading(error=error)
        self.version += 1

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)

    def _path(self, number: int) -> Path:
        return self._folder / str(number)

    def _queue(self, number: int, label: _Label) -> None:
        self._waiting[number] = upload = Upload(number, label.name, label.kind)
        self._next_number, self.version = max(self._next_number, number + 1), self.version + 1
        self._reader.submit(self._read, upload)

    def _read(self, upload: Upload) -> None:
        path = self._path(upload.number)
        try:
            upload.reading = _read_lid(upload, path) if upload.kind == "lid" else _read_pieces(upload, path)
        except InputError as error:
            upload.reading = Reading(error=str(error).removeprefix("--lid ").replace(str(path), upload.name))
        except Exception as error:  # One odd photo must neither end the run nor stay "being read" for ever.
            cause = "it needs too much memory" if is_out_of_memory(error) else repr(error)
            upload.reading = Reading(error=f"Cannot use {upload.name}: {cause}. Take it again, or make it smaller.")
        with self._lock:
            self.version += 1


def _read_lid(upload: Upload, path: Path) -> Reading:
    lid, words = read_lid(path), StoredPhoto(number=0, name=upload.name, summary="The picture on the box")
    return Reading(lid=lid, findings=[(words, marked(lid, [], words))])


def _read_pieces(upload: Upload, path: Path) -> Reading:
    pages, detect = list_pages([path]), detect_built if upload.kind == "built" else detect_pieces
    if len(pages) > MAX_PAGES:
        raise InputError(f"{upload.name} has over {MAX_PAGES} pages, the limit. Split it into smaller files.")
    photos, findings = [detect(path, page.label(upload.name), page.index) for page in pages], []
    for number, photo in enumerate(photos):
        words = describe(photo, number)
        if upload.kind == "built" and not any(seen.piece.built for seen in photo.detections):
            retake = "No built part was found. Take it again from straight above, with a plain surface all round it."
            words = words.model_copy(update={"advice": [retake]})
        rings = [rescaled(seen.outline_px, photo.preview_scale) for seen in photo.detections]
        findings.append((words, marked(picture_of(photo), rings, words)))
    return Reading(photos, findings=findings)
