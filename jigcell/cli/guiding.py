"""The cell with a person as its arm."""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from jigcell.cell import Cell, Journal, RunState
from jigcell.cli.folders import claimed
from jigcell.cli.memory import reserve_blas_buffers
from jigcell.cli.results import conclude, leave_results
from jigcell.cli.run_pictures import keep_picture
from jigcell.cli.solve_causes import warnings_before_assembly
from jigcell.cli.terminal import Exit, complain, progress, say
from jigcell.config import InputError
from jigcell.config.table import CellSettings
from jigcell.console.guide import Guide, HumanManipulator
from jigcell.console.import_photos import found_events
from jigcell.console.server import ListenAddress, serving
from jigcell.console.summary import summary_of
from jigcell.drivers import Stopped
from jigcell.events import PieceFound, RunStarted, start_of
from jigcell.outputs import GUIDE, RUN_RESULTS
from jigcell.ownership import OutputFolder
from jigcell.vision.dataset import Detections, find_pieces
from jigcell.vision.detect import HARMLESS, Reason

_SETTINGS = CellSettings(retries=0)
"""A person who is unsure moves on to another piece at once."""


def begin(folder: Path, paths: Sequence[Path], positions: Path | None, address: ListenAddress) -> Exit:
    OutputFolder(folder, GUIDE).check(GUIDE.patterns)  # Before the photos, which may take minutes to read.
    reserve_blas_buffers()
    with progress() as report:
        detections = find_pieces(paths, positions, lambda done, total: report("Reading photos", done, total), complain)
    if not detections.pieces:
        raise InputError(
            "No pieces found. Lay them apart, wholly in view, on a plain background of another colour; "
            "jigcell solve shows what is seen."
        )
    _name_unused_photos(detections)
    for warning in warnings_before_assembly(detections):
        complain(warning)
    with claimed(folder, GUIDE, inputs=[*detections.files, positions]):
        with progress() as report:
            report(f"Cutting out {len(detections.pieces)} pieces", 0, 0)
            try:
                found = list(found_events(detections, lambda name, image: keep_picture(folder / name, image)))
            except Stopped as error:
                raise InputError(str(error)) from None
        # Photos have y down, as a mirrored table does.
        start = RunStarted(command="guide", feedback=True, withdrawal=True, mirrored=True, pieces=len(found))
        return _guide(folder, start, found, address)


def go_on(folder: Path, address: ListenAddress) -> Exit:
    with claimed(folder, GUIDE, RUN_RESULTS):
        return _guide(folder, None, [], address)


def _name_unused_photos(detections: Detections) -> None:
    for copy, first in detections.repeats:
        complain(f"Skipped {copy}, which shows the same as {first}.")
    for photo in detections.photos:
        if not photo.sightings and not {reject.reason for reject in photo.rejects} & (HARMLESS - {Reason.MARKER}):
            complain(f"Skipped {photo.name}, which shows no whole piece.")


def _guide(folder: Path, start: RunStarted | None, found: Sequence[PieceFound], address: ListenAddress) -> Exit:
    guide = Guide()
    with closing(Journal(folder, time.monotonic, resume=start is None)) as journal:
        run_state = RunState.of(journal.events)
        if start is None and len(run_state.inventory.shapes) != start_of(journal.events).pieces:
            raise InputError(f"The run in {folder} was cut off before it had its pieces. Run jigcell guide again.")
        journal.listeners.append(run_state.apply)
        person = HumanManipulator(guide, journal, run_state, found)
        cell = Cell(person, journal, run_state, _SETTINGS, person)
        guide.follow(folder, journal.events, cell)
        with serving(guide, address), _stopping_on_signals(guide):
            say(f"The guide is at {address.url}")
            say("Every answer is saved. Stop there, or with Ctrl-C.")
            cell.run(start)
            if not journal.events:
                raise InputError(cell.stopped_by)
            summary = summary_of(journal.events, run_state, cell.stopped_by)
            leave_results(folder, summary, journal.events, run_state, cell.matches)
            guide.summary = summary
    return conclude(summary, folder, "work")


@contextmanager
def _stopping_on_signals(guide: Guide) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, number, signal.signal(number, lambda *_: guide.stop()))
        yield
