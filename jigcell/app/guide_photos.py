"""Brings photos into a guided run, from the command line or from its page."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from jigcell.app.assembly import save_lid, save_picture
from jigcell.app.box import Box, Lid
from jigcell.app.frontend import Frontend
from jigcell.app.guide_warnings import census_of, page_warnings
from jigcell.app.solution import Solved
from jigcell.app.solve import PhotosRead, solve
from jigcell.cell import RunState
from jigcell.config import InputError
from jigcell.console.guide.findings import describe
from jigcell.console.guide.import_photos import PhotoSet, found_events
from jigcell.console.guide.known_photos import AlreadyKnown, with_new_photos
from jigcell.console.guide.page import Guide
from jigcell.console.guide.uploads import Upload
from jigcell.events import Event, PhotosTaken, PieceFound, Recorder, VerdictOverruled
from jigcell.lid import read_lid
from jigcell.options import BoxHints, Metric, Strategy
from jigcell.outputs import LID_COPY
from jigcell.solver import Verdict


def solve_photos(photos: PhotoSet, box: Box) -> Solved:
    return solve(PhotosRead(photos.detections, [], 0, box), Metric.AUTO, Strategy.BEAM, Frontend())


def photo_events(folder: Path, photos: PhotoSet, box: Box, solved: Solved) -> tuple[list[PieceFound], PhotosTaken]:
    """Also saves the pictures that the page and a resumed run need."""
    new = list(zip(photos.detections.photos, photos.numbers, strict=True))[len(photos.known) :]
    census = census_of(solved, box.hints)
    taken = PhotosTaken(
        photos=[*photos.known, *(describe(photo, number) for photo, number in new)],
        lid=box.lid.path.name if box.lid else None,
        box_pieces=box.hints.pieces,
        warnings=list(page_warnings(solved, census)),
        size_known=census.size_known,
        part_of_box=census.part_of_box,
    )
    return found_events(photos, partial(save_picture, folder)), taken


def take_uploads(folder: Path, page: Guide, record: Recorder) -> None:
    """Record the photos that are waiting. Those that cannot be used stay on the page, with the reason."""
    assert page.uploads
    run_state, waiting = page.run_state, [upload for upload in page.uploads.waiting if upload.reading]
    usable = [upload for upload in waiting if upload.reading and upload.reading.usable]
    new = [photo for upload in usable if upload.reading for photo in upload.reading.photos if photo.detections]
    box = Box(
        _lid(folder, run_state, usable), BoxHints(run_state.hints.size, page.box_pieces or run_state.hints.pieces)
    )
    try:
        photos = with_new_photos(run_state, folder, new)
        found, taken = photo_events(folder, photos, box, solve_photos(photos, box))
    except InputError as error:
        for upload in usable:
            if not isinstance(error, AlreadyKnown) or (upload.reading and error.photo in upload.reading.photos):
                page.uploads.reject(upload, str(error))
        return
    if any(upload.kind == "lid" for upload in usable):
        save_lid(folder, box)
    for event in [*_in_place(found, run_state), taken]:
        record(event)
    for upload in waiting:
        page.uploads.remove(upload.number)


def _in_place(found: Sequence[PieceFound], run_state: RunState) -> list[Event]:
    """Placed pieces stay where they are. A piece that is in a new photo gets a new chance, even if it was not found."""
    inventory, seen = run_state.inventory, run_state.guided.seen
    events: list[Event] = []
    for event in found:
        piece = event.piece
        events.append(event.model_copy(update={"pose": inventory.poses[piece]}) if piece in inventory.placed else event)
        if piece in seen and event.seen and event.seen.photo != seen[piece].photo:
            events.append(VerdictOverruled(piece=piece, joins=(), verdict=Verdict.UNDECIDABLE))
    return events


def _lid(folder: Path, run_state: RunState, uploads: Sequence[Upload]) -> Lid | None:
    """The latest lid to be uploaded, or else the run's own."""
    for upload in reversed(uploads):
        if upload.reading and upload.reading.lid is not None:
            return Lid(Path(upload.name), upload.reading.lid)
    if name := run_state.guided.photos.lid:
        with suppress(InputError):
            return Lid(Path(name), read_lid(folder / LID_COPY))
    return None
