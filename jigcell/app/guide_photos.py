"""Brings photos into a guided run, from the command line or from its page."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from jigcell import events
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
from jigcell.lid import read_lid
from jigcell.options import BoxHints, Metric, Strategy
from jigcell.outputs import LID_COPY
from jigcell.perception import PieceModel
from jigcell.solver import Verdict
from jigcell.solver.causes import MirroredPieces
from jigcell.vision.detect import Reason

_SAME_OUTLINE_MM = 0.3
"""The RMS distance between two photos' outlines of one piece, which is 25 across. Assumed."""


def solve_photos(photos: PhotoSet, box: Box, without: Collection[int] = ()) -> Solved:
    """`without` are the ids of pieces to leave out."""
    detections = photos.detections
    gone = {seen for seen, piece in zip(detections.pieces, photos.piece_ids, strict=True) if piece in without}
    kept = [p.without([seen for seen in p.detections if seen in gone], Reason.SEEN_BETTER) for p in detections.photos]
    return solve(PhotosRead(replace(detections, photos=kept), [], 0, box), Metric.AUTO, Strategy.BEAM, Frontend())


def photos_taken(photos: PhotoSet, box: Box, solved: Solved) -> events.PhotosTaken:
    new = list(zip(photos.detections.photos, photos.numbers, strict=True))[len(photos.known) :]
    census = census_of(solved, box.hints)
    return events.PhotosTaken(
        photos=[*photos.known, *(describe(photo, number) for photo, number in new)],
        lid=box.lid.path.name if box.lid else None,
        box_pieces=box.hints.pieces,
        warnings=list(page_warnings(solved, census)),
        size_known=census.size_known,
        part_of_box=census.part_of_box,
    )


def take_uploads(folder: Path, page: Guide, record: events.Recorder) -> None:
    """Record the photos that are waiting. Those that cannot be used stay on the page, with the reason."""
    assert page.uploads
    run_state, waiting = page.run_state, [upload for upload in page.uploads.waiting if upload.reading]
    usable = [upload for upload in waiting if upload.reading and upload.reading.usable]
    new = [photo for upload in usable if upload.reading for photo in upload.reading.photos if photo.detections]
    hints = BoxHints(run_state.hints.size, page.box_pieces or run_state.hints.pieces)
    box = Box(_lid(folder, run_state, usable), hints)
    try:
        photos = with_new_photos(run_state, folder, new)
        solved = solve_photos(photos, box, run_state.inventory.lost)
    except InputError as error:
        for upload in usable:
            if not isinstance(error, AlreadyKnown) or (upload.reading and error.photo in upload.reading.photos):
                page.uploads.reject(upload, str(error))
        return
    found, gone = found_events(photos, partial(save_picture, folder)), set(run_state.inventory.lost)
    ids = [piece for piece in photos.piece_ids if piece not in gone]
    mirrored = {ids[n] for cause in solved.causes if isinstance(cause, MirroredPieces) for n in cause.pieces}
    if replaced := set(_replaced(found, run_state, mirrored)):
        gone |= replaced
        solved = solve_photos(photos, box, gone)
    if any(upload.kind == "lid" for upload in usable):
        save_lid(folder, box)
    for event in [*_in_place(found, run_state, gone), photos_taken(photos, box, solved)]:
        record(event)
    for upload in waiting:
        page.uploads.remove(upload.number)


def _replaced(found: Sequence[events.PieceFound], run_state: RunState, mirrored: set[int]) -> Iterator[int]:
    """The known pieces that lay face down or could not be found, and whose outline one of the new pieces has.

    Print cannot show these to be one piece, since one of the two views is of its back or is plain.
    """
    inventory = run_state.inventory
    rings = [PieceModel.from_event(event).ring for event in found[len(inventory.shapes) :]]
    for piece in sorted((mirrored | inventory.set_aside.keys()) & (inventory.poses.keys() - inventory.placed)):
        shape = PieceModel.from_event(found[piece])
        views = (shape, PieceModel(shape.outline.conj()[::-1], None))
        fits = [min(view.register(ring)[0] for view in views) for ring in rings]
        if fits and min(fits) < _SAME_OUTLINE_MM and not shape.built:
            del rings[fits.index(min(fits))]
            yield piece


def _in_place(found: Sequence[events.PieceFound], run_state: RunState, gone: set[int]) -> list[events.Event]:
    """Placed pieces stay where they are. A piece that is in a new photo gets a new chance, even if it was not found."""
    inventory, seen = run_state.inventory, run_state.guided.seen
    records: list[events.Event] = []
    for event in found:
        piece = event.piece
        records.append(
            event.model_copy(update={"pose": inventory.poses[piece]}) if piece in inventory.placed else event
        )
        if piece in seen and event.seen and event.seen.photo != seen[piece].photo:
            records.append(events.VerdictOverruled(piece=piece, joins=(), verdict=Verdict.UNDECIDABLE))
        elif piece in gone:
            records += [events.PieceUnlocated(piece=piece, to=()), events.PieceLost(piece=piece)]
    return records


def _lid(folder: Path, run_state: RunState, uploads: Sequence[Upload]) -> Lid | None:
    """The latest lid to be uploaded, or else the run's own."""
    for upload in reversed(uploads):
        if upload.reading and upload.reading.lid is not None:
            return Lid(Path(upload.name), upload.reading.lid)
    if name := run_state.guided.photos.lid:
        with suppress(InputError):
            return Lid(Path(name), read_lid(folder / LID_COPY))
    return None
