import json
import shutil
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest

from jigcell import InputError, Notice, StageProgress, solve_photos


def test_it_gives_the_command_s_solution_and_neither_writes_nor_prints(jigcell, photos, tmp_path, monkeypatch, capsys):
    folder = shutil.copytree(photos, tmp_path / "photos")
    (folder / "notes.txt").write_text("not a photo")
    monkeypatch.chdir(tmp_path)
    before, events = sorted(tmp_path.rglob("*")), []
    result = solve_photos(["photos"], on_event=events.append)
    assert (sorted(tmp_path.rglob("*")), capsys.readouterr()) == (before, ("", ""))
    assert (result.status, result.folder, len({(piece.row, piece.col) for piece in result.pieces})) == (
        "complete",
        None,
        12,
    )
    assert "notes.txt" in result.skipped[0]
    assert [event.text for event in events if isinstance(event, Notice)] == result.skipped
    assert StageProgress(stage="Reading photos", done=1, total=1) in events

    jigcell("solve", "photos", "--out", "out")
    written = json.loads((tmp_path / "out" / "solution.json").read_text())
    assert written.keys() - asdict(result).keys() == {"format"}
    assert all(written[key] == asdict(result)[key] for key in written.keys() - {"format", "timings_s"})


def test_a_matcher_decides_the_layout(photos, tmp_path):
    def contrary(matches):
        pairs, costs = matches.candidate_pairs()
        return matches.with_costs(pairs, np.where(costs < 22, 1000, costs))

    result = solve_photos(photos, out=str(tmp_path), matcher=contrary)
    assert (result.status, result.folder) == ("incomplete", tmp_path)
    assert "skipped" not in json.loads((tmp_path / "solution.json").read_text())
    with pytest.raises(InputError, match="The matcher returned None"):
        solve_photos(photos, matcher=lambda matches: None)


def test_a_callback_s_exception_is_not_taken_for_a_failure_to_write(photos, tmp_path):
    def fail(event):
        raise FileNotFoundError(2, "No such file", "my.log")

    with pytest.raises(FileNotFoundError):
        solve_photos(photos, out=tmp_path, on_event=fail)
    assert list(tmp_path.iterdir()) == []


def test_worker_processes_do_not_run_a_script_again(photos, tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import os, jigcell, jigcell.vision.workers as workers\n"
        "os.sched_getaffinity, workers.PROCESSES_FROM = lambda _: {0, 1}, 1\n"
        f"print(jigcell.solve_photos({str(photos)!r}).status)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("complete\n", "")
