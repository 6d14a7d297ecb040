import errno
import os
import subprocess
import sys

import pytest

from jigcell.cell import Journal, read_journal
from jigcell.cell.journal import JOURNAL, LOCK
from jigcell.config import InputError
from jigcell.events import Event, RunStarted
from tests.cells import records_in


def journal_of(folder, count):
    journal = Journal(folder, lambda: 0.0)
    journal.write(RunStarted())
    for number in range(count):
        journal.write(Event(kind="note", number=number))
    journal.close()
    return (folder / JOURNAL).read_bytes()


@pytest.mark.parametrize("debris", [b"", b"\0" * 40, b"\0\0\n"])
def test_a_half_written_last_line_is_dropped_and_written_over(debris, tmp_path):
    whole = journal_of(tmp_path, 2)
    for length in range(whole.rindex(b"{"), len(whole) - 1):
        (tmp_path / JOURNAL).write_bytes(whole[:length] + debris)
        journal = Journal(tmp_path, lambda: 0.0, resume=True)
        journal.write(Event(kind="note", number=7))
        journal.close()
        assert [record.get("number") for record in records_in(tmp_path)] == [None, 0, 7]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"number":0}', b"", "Line 2 of the journal"), (b'"format":1', b'"format":2', "Upgrade jigcell")],
)
def test_a_journal_that_cannot_be_trusted_is_refused(old, new, message, tmp_path):
    (tmp_path / JOURNAL).write_bytes(journal_of(tmp_path, 3).replace(old, new))
    with pytest.raises(InputError, match=message):
        read_journal(tmp_path)


def test_a_new_run_never_overwrites_an_old_one(tmp_path):
    old = journal_of(tmp_path, 1)
    with pytest.raises(InputError, match="already holds a run"):
        Journal(tmp_path, lambda: 0.0)
    assert (tmp_path / JOURNAL).read_bytes() == old


def test_two_cells_cannot_share_a_run(tmp_path):
    journal = Journal(tmp_path, lambda: 0.0)
    journal.write(RunStarted())
    for _ in range(2):  # The first refusal must leave the lock in place.
        with pytest.raises(InputError, match="Another jigcell"):
            Journal(tmp_path, lambda: 0.0, resume=True)
    journal.close()
    assert [path.name for path in tmp_path.iterdir()] == [JOURNAL]


def test_a_killed_process_does_not_leave_its_run_locked(tmp_path):
    journal_of(tmp_path, 1)
    script = (
        "import pathlib, sys; from jigcell.cell import Journal;"
        "journal = Journal(pathlib.Path(sys.argv[1]), float, resume=True); print('locked', flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        assert run.stdout.readline().strip() == b"locked"
        with pytest.raises(InputError, match="Another jigcell"):
            Journal(tmp_path, lambda: 0.0, resume=True)
        run.kill()
        run.wait()
    assert (tmp_path / LOCK).exists()
    Journal(tmp_path, lambda: 0.0, resume=True).close()


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_run_on_a_drive_without_locks_is_written_and_resumed(code, tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    journal_of(tmp_path, 1)
    (tmp_path / LOCK).touch()  # As a killed run leaves it.
    journal = Journal(tmp_path, lambda: 0.0, resume=True)
    journal.write(Event(kind="note", number=7))
    journal.close()
    assert [record.get("number") for record in records_in(tmp_path)] == [None, 0, 7]
