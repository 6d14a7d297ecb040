import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from jigcell.sim.simulation import Simulation
from tests.emulator import started, wait_until
from tests.platforms import needs_signals

FORMAT_1_RUN = Path(__file__).with_name("run-format-1")


def read(folder, name):
    return json.loads((folder / name).read_text())


def test_an_imperfect_rig_is_calibrated_and_assembles_a_puzzle(jigcell, tmp_path):
    status, printed, _ = jigcell("simulate", "--size", "3x4", "--seed", 2, "--out", tmp_path)
    assert status == 0
    assert "17 of 17 joins made" in printed
    summary, world = read(tmp_path, "summary.json"), read(tmp_path, "world.json")
    assert (summary["format"], summary["status"], summary["placed"], summary["withdrawn"]) == (1, "complete", 12, 0)
    assert (world["format"], world["picks"], world["collisions"], len(world["pieces"])) == (1, 12, 0, 12)
    for name in ("before.png", "after.png", "assembled.png"):
        darkest, brightest = Image.open(tmp_path / name).convert("L").getextrema()
        assert darkest < 60 < 180 < brightest

    assert jigcell("replay", tmp_path)[:2] == (
        0,
        "14 of 14 decisions came out the same (matchings 1, plans 1, choices of piece 12).\n",
    )
    journal = (tmp_path / "journal.jsonl").read_bytes()
    status, _, errors = jigcell("simulate", "--size", "2x2", "--out", tmp_path)
    assert (status, (tmp_path / "journal.jsonl").read_bytes()) == (2, journal)
    assert "already holds a run" in errors


def test_the_rig_file_s_numbers_alone_do_not_assemble_it(jigcell, small_rig, tmp_path):
    assert jigcell("simulate", "--size", "2x2", "--rig", small_rig, "--no-calibration", "--out", tmp_path)[0] in (1, 3)
    assert read(tmp_path, "summary.json")["status"] != "complete"


def test_success_is_not_reported_unless_the_world_agrees(jigcell, small_rig, tmp_path, monkeypatch):
    monkeypatch.setattr(Simulation, "joins", lambda _: (3, 4))
    status, _, errors = jigcell("simulate", "--size", "2x2", "--rig", small_rig, "--out", tmp_path)
    assert (status, read(tmp_path, "summary.json")["status"]) == (1, "complete")
    assert "the simulator does not agree" in errors


def test_a_real_cut_is_assembled(jigcell, data, tmp_path):
    status, printed, _ = jigcell("simulate", "--cut", data / "cuts" / "backs-49a.json", "--out", tmp_path)
    assert status == 0
    assert "84 of 84 joins made" in printed


@needs_signals
def test_a_simulation_that_is_stopped_and_then_killed_is_resumed_to_the_end(jigcell, small_rig, tmp_path):
    def verdicts():
        journal = tmp_path / "journal.jsonl"
        return journal.read_bytes().count(b'"kind":"verdict"') if journal.exists() else 0

    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with started("simulate", "--size", "3x3", "--rig", small_rig, "--speed", 10, "--out", tmp_path, **quiet) as run:
        wait_until(lambda: verdicts() >= 2)
        run.send_signal(signal.SIGTERM)
        assert run.wait(60) == 3
    assert read(tmp_path, "summary.json")["status"] == "stopped"
    goal = verdicts() + 2
    with started("resume", tmp_path, "--speed", 10, **quiet):
        wait_until(lambda: verdicts() >= goal)
    status, printed, _ = jigcell("resume", tmp_path)
    assert status == 0
    assert "12 of 12 joins made" in printed


def test_a_run_folder_of_format_1_opens_whole(jigcell, tmp_path):
    folder = Path(shutil.copytree(FORMAT_1_RUN, tmp_path / "run"))
    assert read(folder, "summary.json")["placed"] == 2
    assert jigcell("report", folder)[0] == 0
    assert "of the decisions came from an earlier release" in jigcell("replay", folder)[1]
    status, printed, _ = jigcell("resume", folder)
    assert status == 0
    assert "4 of 4 joins made, after 4 picks" in printed


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["simulate", "--size", "1x9"], "not a puzzle's size"),
        (["simulate", "--size", "100x100"], "up to 2500 pieces"),
        (["simulate", "--size", "2x2", "--faults", "nan"], "not a chance"),
        (["simulate", "--size", "2x2", "--missing", "4"], "only 4 pieces"),
        (["simulate", "--outline-noise", "-1"], "out of range"),
        (["simulate", "--cut", "absent.json"], "Cannot read the cut file"),
        (["simulate", "--protocol", "dobot"], "a smaller puzzle with --size"),
        (["simulate", "--seeds", "1..4"], "not a range of seeds"),
        (["simulate", "--seeds", "1-99999999999"], "1 to 10,000 seeds"),
        (["simulate", "--seeds", "1-2", "--console"], "cannot be watched"),
        (["simulate", "--seeds", "1-2", "--size", "1x9"], "not a puzzle's size"),
        (["emulate", "--faults", "0.1", "--fault-kinds", "drop,"], "not a kind of fault"),
        (["run", "absent.yaml"], "Cannot read the rig file"),
        (["resume", "."], "holds no run"),
        (["replay", "."], "holds no run"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(args, message, jigcell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, errors = jigcell(*args)
    assert (status, errors.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert message in errors
