"""`guide`: the cell with a person as its arm."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from jigcell.app.advice import ADD_PHOTO, cut_fault, explain, overlap_note
from jigcell.app.assembly import listening, require_unused, save_lid, save_picture, write_results
from jigcell.app.box import NO_BOX, Box, locate_inventory
from jigcell.app.frontend import Frontend
from jigcell.app.guide_photos import photos_taken, solve_photos, take_uploads
from jigcell.app.guide_warnings import census_of, is_credible
from jigcell.app.options import ViewOptions
from jigcell.app.results import RunResult
from jigcell.app.serving import serving_page
from jigcell.app.solution import Solved
from jigcell.app.solve import PhotosRead, no_pieces, read_photos
from jigcell.cell import Cell, Journal, RunState
from jigcell.config import InputError
from jigcell.config.table import CellSettings
from jigcell.console.guide.import_photos import PhotoSet, found_events
from jigcell.console.guide.known_photos import with_unique_sections
from jigcell.console.guide.page import Guide
from jigcell.console.guide.person import HumanManipulator
from jigcell.console.guide.uploads import Uploads
from jigcell.console.leftovers import ending_of
from jigcell.console.server import ListenAddress
from jigcell.console.summary import summary_of
from jigcell.drivers import Stopped
from jigcell.events import Event, RunStarted, start_of
from jigcell.lid import Place
from jigcell.matching import Matches
from jigcell.options import BoxHints, PolicyName
from jigcell.outputs import GUIDE
from jigcell.ownership import OutputFolder, output_folder
from jigcell.perception import PieceInventory
from jigcell.vision.built import detect_built
from jigcell.vision.dataset import Detections
from jigcell.vision.detect import HARMLESS, Photo, Reason
from jigcell.vision.files import list_pages, list_photos

_SETTINGS = CellSettings(retries=0)
"""A person who is unsure moves on to another piece at once."""


def guide(
    paths: Sequence[Path],
    positions: Path | None,
    out: Path | None,
    view: ViewOptions,
    frontend: Frontend,
    box: Box = NO_BOX,
    policy: PolicyName = PolicyName.BELIEFS,
    built: Sequence[Path] = (),
) -> RunResult:
    """`built` are photos of what is built already. With no photos at all, the page asks for them."""
    if positions and not paths:
        raise InputError("--positions describes the photos that are given on the command line. Give them too.")
    with listening(view) as address:
        folder = output_folder(out, "guide", frontend.say)
        require_unused(folder)
        OutputFolder(folder, GUIDE).check(GUIDE.patterns)  # Check first, because the photos may take minutes to read.
        read = _read(paths, built, positions, frontend, box)
        detections, box, first = read.detections, read.box, list[Event]()
        with OutputFolder(folder, GUIDE).writing(inputs=[*detections.files, positions, *box.input_files]):
            try:
                save_lid(folder, box)
                if detections.pieces:
                    first = _first_events(folder, detections, box, frontend)
            except Stopped as error:
                raise InputError(str(error)) from None
            # Photos have y down, as a mirrored table does.
            start = RunStarted(command="guide", feedback=True, withdrawal=True, policy=policy, mirrored=True)
            start = box.recorded_in(start).model_copy(update={"pieces": len(detections.pieces)})
            return _serve(folder, start, first, address, frontend)


def resume_guide(folder: Path, view: ViewOptions, frontend: Frontend) -> RunResult:
    with listening(view) as address, OutputFolder(folder, GUIDE).writing():
        return _serve(folder, None, [], address, frontend)


def warnings_before_assembly(solved: Solved, hints: BoxHints) -> Iterator[str]:
    """Name the unused photos, and give any likely cause of the puzzle's not being whole."""
    for copy, first in solved.detections.repeats:
        yield f"Skipped {copy}, which shows the same as {first}."
    for photo in solved.detections.photos:
        if not photo.detections and not {reject.reason for reject in photo.rejects} & (HARMLESS - {Reason.MARKER}):
            yield f"Skipped {photo.name}, which shows no whole piece."
    if solved.detections.merged:
        yield overlap_note(solved.detections)["text"]
    census = census_of(solved, hints)
    if census.warning:
        yield f"{census.warning} You can add photos on the page at any time."
    for cause in solved.causes:
        if is_credible(cause, solved, census):
            text = explain(cause, solved.detections, len(solved.solution.layouts))["text"]
            # The guide takes added photos on its page, and writes no annotated copies.
            text = text.replace(ADD_PHOTO, "Add the new photo on the page").replace("annotated/", "the page's photos")
            yield f"These pieces may not make a whole puzzle. Likely cause: {text}"


def _read(
    paths: Sequence[Path], built: Sequence[Path], positions: Path | None, frontend: Frontend, box: Box
) -> PhotosRead:
    built_files = list_photos(built, frontend.warn) if built else []
    sections = with_unique_sections([photo for file in built_files for photo in _read_built(file, frontend)], [])
    if built and paths:
        paths = [file for file in list_photos(paths, frontend.warn) if not any(map(file.samefile, built_files))]
    read = read_photos(paths, positions, frontend, box) if paths else PhotosRead(Detections([], []), [], 0, box)
    loose = read.detections
    if paths and not loose.pieces:
        if fault := cut_fault(loose):
            raise InputError(f"No pieces found: {explain(fault, loose, 0)['text']}")
        raise no_pieces("jigcell solve shows what is seen")
    return replace(read, detections=replace(loose, photos=loose.photos + sections, files=[*loose.files, *built_files]))


def _read_built(file: Path, frontend: Frontend) -> Iterator[Photo]:
    frontend.progress("Reading the built part")
    for page in list_pages([file]):
        photo = detect_built(file, page.label(file.name), page.index)
        if not any(seen.piece.built for seen in photo.detections):
            raise InputError(
                f"No built part was found in {photo.name}. Photograph it from straight above, wholly in view, on a "
                "plain surface of another colour."
            )
        yield photo


def _first_events(folder: Path, detections: Detections, box: Box, frontend: Frontend) -> list[Event]:
    photos = PhotoSet.first(detections)
    frontend.progress(f"Matching {len(detections.pieces)} pieces")
    solved = solve_photos(photos, box)
    for warning in warnings_before_assembly(solved, box.hints):
        frontend.warn(warning)
    frontend.progress(f"Cutting out {len(detections.pieces)} pieces")
    return [*found_events(photos, partial(save_picture, folder)), photos_taken(photos, box, solved)]


def _serve(
    folder: Path, start: RunStarted | None, first: Sequence[Event], address: ListenAddress | None, frontend: Frontend
) -> RunResult:
    assert address
    with closing(Journal(folder, time.monotonic, resume=start is None)) as journal, closing(Uploads(folder)) as uploads:
        run_state, started = RunState.of(journal.events), start or start_of(journal.events)
        if start is None and len(run_state.inventory.shapes) < (started.pieces or 0):
            raise InputError(f"The run in {folder} was cut off before it had its pieces. Run jigcell guide again.")
        journal.listeners += [run_state.apply, frontend.event]

        def on_lid(inventory: PieceInventory, matches: Matches) -> Sequence[Place]:
            with_lid = started.model_copy(update={"lid": run_state.guided.photos.lid})
            return locate_inventory(folder, with_lid, frontend, inventory, matches)

        page = Guide(run_state, uploads)
        take = partial(take_uploads, folder, page, journal.write)
        person = HumanManipulator(page, journal.write, run_state, first, take)
        cell = Cell(person, journal, run_state, _SETTINGS, person, lid=on_lid)
        page.follow(folder, journal.events, cell)
        with serving_page(page, address, frontend, "guide"), frontend.stopping_with(page.dismiss):
            frontend.say("Every answer is saved. Stop there, or with Ctrl-C.")
            cell.run(start)
            if not journal.events:
                raise InputError(cell.stopped_by)
            summary = summary_of(journal.events, run_state, cell.stopped_by)
            result = write_results(folder, summary, journal.events, run_state, cell.matches, frontend)
            page.ending, page.summary = ending_of(run_state).to_json(), summary
    return replace(result, guided=True)
