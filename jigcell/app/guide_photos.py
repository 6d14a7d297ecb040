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
from jigcell.console.guide.known_photos import AlreadyKnown, removable_photos, with_new_photos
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
    waiting = [upload for upload in page.uploads.waiting if upload.reading]
    usable = [upload for upload in waiting if upload.usable]
    try:
        for event in _events_for(usable, page.uploads.unwanted, folder, page):
            record(event)
        page.uploads.unwanted = set()
        for upload in waiting:
            page.uploads.remove(upload.number)
    except InputError as error:
        for upload in usable:
            if not isinstance(error, AlreadyKnown) or error.photo in upload.photos:
                page.uploads.reject(upload, str(error))
    finally:
        page.taking_photos = ""


def _events_for(uploads: Sequence[Upload], unwanted: set[int], folder: Path, page: Guide) -> list[events.Event]:
    def begin(stage: int) -> None:
        page.check_stop()
        page.taking_photos = f"Working: {stage} of 3"

    run_state, inventory = page.run_state, page.run_state.inventory
    new = [photo for upload in uploads for photo in upload.photos]
    count = run_state.hints.pieces if page.box_pieces is None else page.box_pieces or None
    box = Box(_lid(folder, run_state, uploads), BoxHints(run_state.hints.size, count))
    removed = unwanted & removable_photos(run_state)
    gone = inventory.lost | {piece for piece, seen in run_state.guided.seen.items() if seen.photo in removed}
    begin(1)
    photos = with_new_photos(run_state, folder, new, gone)
    begin(2)
    solved = solve_photos(photos, box, gone)
    begin(3)
    found = found_events(photos, partial(save_picture, folder))
    if replaced := set(_replaced(found, run_state, solved, [p for p in photos.piece_ids if p not in gone])):
        gone |= replaced
        solved = solve_photos(photos, box, gone)
    if any(upload.kind == "lid" for upload in uploads):
        save_lid(folder, box)
    return [*_in_place(found, run_state, gone), photos_taken(photos, box, solved)]


def _replaced(
    found: Sequence[events.PieceFound], run_state: RunState, solved: Solved, ids: Sequence[int]
) -> Iterator[int]:
    """The known pieces that lay face down or could not be found, and that a later photo shows again.

    Print cannot tell, if one view is of the back or is plain. Nor can the outline alone, since dies repeat their
    shapes. So the puzzle must also have pieces to spare, and room for only one of the two. `ids` are those of the
    pieces in `solved`.
    """
    inventory, solution = run_state.inventory, solved.solution
    strays, spare = {ids[n] for n in solution.strays}, len(solution.strays) - len(solution.holes)
    mirrored = {ids[n] for cause in solved.causes if isinstance(cause, MirroredPieces) for n in cause.pieces}
    suspects = (mirrored | inventory.set_aside.keys()).intersection(
        ids, range(len(inventory.shapes))
    ) - inventory.placed
    shapes = {piece: PieceModel.from_event(found[piece]) for piece in ids} if suspects and spare > 0 else {}
    for piece in sorted(suspects.intersection(shapes)):
        views = (shapes[piece], PieceModel(shapes[piece].outline.conj()[::-1], None))
        rivals = (other for other in shapes if other > piece and (other in strays) != (piece in strays))
        fits = {other: min(view.register(shapes[other].ring)[0] for view in views) for other in rivals}
        if spare > 0 and fits and min(fits.values()) < _SAME_OUTLINE_MM and not shapes[piece].built:
            spare -= 1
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
        if upload.lid is not None:
            return Lid(Path(upload.name), upload.lid)
    if name := run_state.guided.photos.lid:
        with suppress(InputError):
            return Lid(Path(name), read_lid(folder / LID_COPY))
    return None
