"""The cell with a person as its arm."""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from config import InputError
from config.table import CellSettings
from controller.cell import Cell, Journal, Ledger
from controller.cli.folders import claimed
from controller.cli.memory import reserve_blas_buffers
from controller.cli.results import conclude, leave_results
from controller.cli.run_pictures import keep_picture
from controller.cli.solve_causes import warnings_before_assembly
from controller.cli.terminal import Exit, complain, progress, say
from controller.console.account import summary_of
from controller.console.guide import Guide, Person
from controller.console.intake import found_records
from controller.console.server import Door, serving
from controller.motion import Record
from controller.outputs import GUIDE, RUN_RESULTS
from controller.ownership import OutputFolder
from controller.vision.photo import HARMLESS, Reason
from controller.vision.photos import Haul, find_pieces
from drivers import Stopped

_SETTINGS = CellSettings(retries=0)
"""A person who is unsure moves on to another piece at once."""


def begin(folder: Path, paths: Sequence[Path], positions: Path | None, door: Door) -> Exit:
    OutputFolder(folder, GUIDE).check(GUIDE.patterns)  # Before the photos, which may take minutes to read.
    reserve_blas_buffers()
    with progress() as report:
        haul = find_pieces(paths, positions, lambda done, total: report("Reading photos", done, total), complain)
    if not haul.pieces:
        raise InputError(
            "No pieces found. Lay them apart, wholly in view, on a plain background of another colour; "
            "jigcell solve shows what is seen."
        )
    _name_unused_photos(haul)
    for warning in warnings_before_assembly(haul):
        complain(warning)
    with claimed(folder, GUIDE, inputs=[*haul.files, positions]):
        with progress() as report:
            report(f"Cutting out {len(haul.pieces)} pieces", 0, 0)
            try:
                found = list(found_records(haul, lambda name, image: keep_picture(folder / name, image)))
            except Stopped as error:
                raise InputError(str(error)) from None
        # Photos have y down, as a mirrored table does.
        start = {"command": "guide", "feedback": True, "withdrawal": True, "mirrored": True, "pieces": len(found)}
        return _guide(folder, start, found, door)


def go_on(folder: Path, door: Door) -> Exit:
    with claimed(folder, GUIDE, RUN_RESULTS):
        return _guide(folder, None, [], door)


def _name_unused_photos(haul: Haul) -> None:
    for copy, first in haul.repeats:
        complain(f"Skipped {copy}, which shows the same as {first}.")
    for photo in haul.photos:
        if not photo.sightings and not {reject.reason for reject in photo.rejects} & (HARMLESS - {Reason.MARKER}):
            complain(f"Skipped {photo.name}, which shows no whole piece.")


def _guide(folder: Path, start: Record | None, found: Sequence[Record], door: Door) -> Exit:
    guide = Guide()
    with closing(Journal(folder, time.monotonic, resume=start is None)) as journal:
        ledger = Ledger.of(journal.records)
        if start is None and len(ledger.stock.shapes) != journal.records[0].get("pieces"):
            raise InputError(f"The run in {folder} was cut off before it had its pieces. Run jigcell guide again.")
        journal.listeners.append(ledger.apply)
        person = Person(guide, journal, ledger, found)
        cell = Cell(person, journal, ledger, _SETTINGS, person)
        guide.follow(folder, journal.records, cell)
        with serving(guide, door), _stopping_on_signals(guide):
            say(f"The guide is at {door.url}")
            say("Every answer is saved. Stop there, or with Ctrl-C.")
            cell.run(start)
            if not journal.records:
                raise InputError(cell.stopped_by)
            summary = summary_of(journal.records, ledger, cell.stopped_by)
            leave_results(folder, summary, journal.records, ledger, cell.matches)
            guide.summary = summary
    return conclude(summary, folder, "work")


@contextmanager
def _stopping_on_signals(guide: Guide) -> Iterator[None]:
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                restore.callback(signal.signal, number, signal.signal(number, lambda *_: guide.stop()))
        yield
