"""`guide`: the cell with a person as its arm."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from jigcell.app.advice import OVERLAP, cut_fault, explain
from jigcell.app.assembly import listening, require_unused, save_lid, save_picture, write_results
from jigcell.app.box import NO_BOX, Box, locate_inventory
from jigcell.app.frontend import Frontend
from jigcell.app.options import ViewOptions
from jigcell.app.results import RunResult
from jigcell.app.solve import PhotosRead, no_pieces, read_photos, solve
from jigcell.cell import Cell, Journal, RunState
from jigcell.config import InputError
from jigcell.config.table import CellSettings
from jigcell.console.guide.import_photos import found_events
from jigcell.console.guide.page import Guide, HumanManipulator
from jigcell.console.server import ListenAddress, serving
from jigcell.console.summary import summary_of
from jigcell.drivers import Stopped
from jigcell.events import PieceFound, RunStarted, start_of
from jigcell.options import Metric, PolicyName, Strategy
from jigcell.outputs import GUIDE, RUN_RESULTS
from jigcell.ownership import OutputFolder, output_folder
from jigcell.vision.detect import HARMLESS, Reason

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
) -> RunResult:
    with listening(view) as address:
        folder = output_folder(out, "guide", frontend.say)
        require_unused(folder)
        OutputFolder(folder, GUIDE).check(GUIDE.patterns)  # Check first, because the photos may take minutes to read.
        photos = read_photos(paths, positions, frontend, box)
        detections, box = photos.detections, photos.box
        if not detections.pieces:
            if fault := cut_fault(detections):
                raise InputError(f"No pieces found: {explain(fault, detections, 0)['text']}")
            raise no_pieces("jigcell solve shows what is seen")
        for warning in warnings_before_assembly(photos):
            frontend.warn(warning)
        with OutputFolder(folder, GUIDE).writing(inputs=[*detections.files, positions, *box.input_files]):
            frontend.progress(f"Cutting out {len(detections.pieces)} pieces")
            try:
                found = list(found_events(detections, partial(save_picture, folder)))
                save_lid(folder, box)
            except Stopped as error:
                raise InputError(str(error)) from None
            # Photos have y down, as a mirrored table does.
            start = RunStarted(
                command="guide", feedback=True, withdrawal=True, policy=policy, mirrored=True, pieces=len(found)
            )
            return _serve(folder, box.recorded_in(start), found, address, frontend)


def resume_guide(folder: Path, view: ViewOptions, frontend: Frontend) -> RunResult:
    with listening(view) as address, OutputFolder(folder, GUIDE).writing(RUN_RESULTS):
        return _serve(folder, None, [], address, frontend)


def warnings_before_assembly(photos: PhotosRead) -> Iterator[str]:
    """Name the unused photos. Then solve the puzzle, and give any likely cause of its not being whole."""
    for copy, first in photos.detections.repeats:
        yield f"Skipped {copy}, which shows the same as {first}."
    for photo in photos.detections.photos:
        if not photo.detections and not {reject.reason for reject in photo.rejects} & (HARMLESS - {Reason.MARKER}):
            yield f"Skipped {photo.name}, which shows no whole piece."
    for cause in solve(photos, Metric.AUTO, Strategy.BEAM, Frontend()).explanations:
        mended = cause["kind"] == OVERLAP
        yield cause["text"] if mended else f"These pieces may not make a whole puzzle. Likely cause: {cause['text']}"


def _serve(
    folder: Path,
    start: RunStarted | None,
    found: Sequence[PieceFound],
    address: ListenAddress | None,
    frontend: Frontend,
) -> RunResult:
    assert address
    page = Guide()
    with closing(Journal(folder, time.monotonic, resume=start is None)) as journal:
        run_state = RunState.of(journal.events)
        if start is None and len(run_state.inventory.shapes) != start_of(journal.events).pieces:
            raise InputError(f"The run in {folder} was cut off before it had its pieces. Run jigcell guide again.")
        journal.listeners += [run_state.apply, frontend.event]
        person = HumanManipulator(page, journal, run_state, found)
        lid = partial(locate_inventory, folder, start or start_of(journal.events), frontend)
        cell = Cell(person, journal, run_state, _SETTINGS, person, lid=lid)
        page.follow(folder, journal.events, cell)
        with serving(page, address), frontend.stopping_with(page.stop):
            frontend.say(f"The guide is at {address.url}")
            frontend.say("Every answer is saved. Stop there, or with Ctrl-C.")
            cell.run(start)
            if not journal.events:
                raise InputError(cell.stopped_by)
            summary = summary_of(journal.events, run_state, cell.stopped_by)
            result = write_results(folder, summary, journal.events, run_state, cell.matches, frontend)
            page.summary = summary
    return replace(result, guided=True)
