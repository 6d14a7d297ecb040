"""The list of photos that the guide's page shows: those that are waiting, and those that the run has."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jigcell.cell import RunState
from jigcell.console.assets import read_picture
from jigcell.console.guide.findings import marked
from jigcell.console.guide.known_photos import removable_photos, stored_photos
from jigcell.console.guide.uploads import MAX_PAGES, MAX_UPLOAD_BYTES, MAX_WAITING, Upload, Uploads
from jigcell.console.wording import counted
from jigcell.lid import count_sure
from jigcell.vision.files import KINDS, MAX_MEGAPIXELS

_LIMITS = (
    f"{KINDS}. Each may have up to {MAX_UPLOAD_BYTES // 10**6} MB, {MAX_MEGAPIXELS} megapixels and {MAX_PAGES} pages. "
    f"Add up to {MAX_WAITING} at a time."
)


def album(run_state: RunState, uploads: Uploads) -> dict[str, Any]:
    counts = Counter(seen.photo for seen in list(run_state.guided.seen.values()))
    lost = Counter(run_state.guided.seen[piece].photo for piece in list(run_state.inventory.lost))
    removable = removable_photos(run_state)
    taken = [
        {
            "name": photo.name,
            "summary": photo.summary or counted(counts[photo.number], "piece"),
            "advice": photo.advice,
            "picture": f"api/marked/{photo.number}.jpg",
            "photo": photo.number if photo.number in removable else None,
            "unwanted": photo.number in uploads.unwanted & removable,
        }
        for photo in stored_photos(run_state)
        if not 0 < lost[photo.number] == counts[photo.number]
    ]
    return {
        "limits": _LIMITS,
        "max_bytes": MAX_UPLOAD_BYTES,
        "box_pieces": run_state.hints.pieces,
        "waiting": [entry for upload in uploads.waiting for entry in _entries(upload)],
        "taken": [*_lid(run_state), *taken],
    }


def marked_photo(run_state: RunState, folder: Path, number: int) -> bytes | None:
    photo = next((photo for photo in stored_photos(run_state) if photo.number == number), None)
    picture = read_picture(folder / "photos" / f"{number}.jpg")
    rings = [np.array(seen.ring_px) for seen in list(run_state.guided.seen.values()) if seen.photo == number]
    return None if photo is None or picture is None else marked(picture, rings, photo)


def _entries(upload: Upload) -> Iterator[dict[str, Any]]:
    reading, entry = upload.reading, {"upload": upload.number, "name": upload.name, "advice": []}
    if reading is None:
        yield entry | {"summary": "Looking at it", "reading": True}
    elif reading.error:
        yield entry | {"summary": "It cannot be used", "advice": [reading.error]}
    for photo, _ in reading.findings if reading else ():
        picture = f"api/uploads/{upload.number}/{photo.number}.jpg"
        words = photo.model_dump(include={"name", "summary", "advice"})
        yield entry | words | {"picture": picture, "usable": upload.usable}


def _lid(run_state: RunState) -> Iterator[dict[str, Any]]:
    if (name := run_state.guided.photos.lid) is None:
        return
    summary, advice = "The picture on the box", []
    if run_state.lid_places:
        summary += f". It shows where {count_sure(run_state.lid_places):,} of the pieces go"
    elif not run_state.rematched:
        advice = ["The pieces were not found in it. Photograph the whole picture again, square on and without glare."]
    yield {
        "name": name,
        "summary": summary,
        "advice": advice,
        "picture": f"api/lid.jpg?from={run_state.guided.photos.t}",
    }
