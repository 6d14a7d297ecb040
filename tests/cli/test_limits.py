"""Running out of memory, and absurd arguments, end in one line and no traceback."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from jigcell.config import Rig, load_profile, save_rig
from jigcell.vision import workers
from tests.scenes import save, scatter

LONG = "x" * 300
RIG = Path(__file__).with_name("run-format-1") / "world" / "rig.yaml"


def exhaust_numpy(*_):
    np.empty(1 << 60, np.uint8)


def exhaust_opencv(*_):
    cv2.repeat(np.zeros((1024, 1024), np.float64), 1 << 18, 1 << 18)


def get_killed(*_):
    os.kill(os.getpid(), 9)


@pytest.mark.parametrize(
    ("failure", "processes"),
    [(exhaust_numpy, False), (exhaust_opencv, False), (exhaust_opencv, True), (get_killed, True)],
)
def test_running_out_of_memory_is_explained(jigcell, tmp_path, monkeypatch, failure, processes):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    monkeypatch.setattr(workers, "PROCESSES_FROM", 1 if processes else 100)
    monkeypatch.setattr(workers, "detect_pieces", failure)
    status, _, errors = jigcell("solve", save(tmp_path / "a.png", scatter(2, 2, 60).photo()), "--out", tmp_path / "out")
    assert (status, "memory. Close other programs" in errors.splitlines()[-1]) == (3, True)


@pytest.mark.parametrize(
    "args",
    [
        *([command, LONG] for command in ("init", "solve", "doctor", "jog", "run", "resume", "report", "replay")),
        ["guide", LONG, "--port", 0],
        ["calibrate", LONG],
        ["calibrate", RIG, "--step", "lens", "--photos", LONG],
        ["calibrate", "--step", "target", "--out", LONG],
        ["solve", "a.png", "--positions", LONG],
        ["solve", "a.png", "--out", LONG],
        ["emulate", "--size", "2x2", "--out", LONG],
        *(["simulate", flag, LONG] for flag in ("--cut", "--rig", "--size")),
        ["simulate", "--size", "2x2", "--missing", "9" * 400],
        ["simulate", "--size", "2x2", "--touching", "9" * 400],
    ],
    ids=lambda args: " ".join(str(arg)[:12] for arg in args),
)
def test_an_absurd_argument_gets_one_short_line(jigcell, tmp_path, monkeypatch, args):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a.png", np.zeros((30, 30), np.uint8))
    status, _, errors = jigcell(*args)
    assert (status, errors.count("\n")) == (2, 1)
    assert len(errors) < 300


def test_a_supply_area_of_absurd_size_is_not_simulated(jigcell, tmp_path):
    rig = load_profile("grbl").model_dump()
    rig["table"]["supply"] = [{"x_mm": (-20_000, 0), "y_mm": (-30_000, 0)}]
    save_rig(Rig.model_validate(rig), tmp_path / "rig.yaml")
    status, _, errors = jigcell("simulate", "--size", "2x2", "--rig", tmp_path / "rig.yaml", "--out", tmp_path / "out")
    assert (status, "square metres" in errors) == (2, True)


def test_a_puzzle_too_large_for_any_gantry_is_refused(jigcell, tmp_path, monkeypatch):
    monkeypatch.setattr("jigcell.sim.scenario._BORDER_MM", 200_000)
    status, _, errors = jigcell("simulate", "--size", "2x2", "--out", tmp_path)
    assert (status, "needs a larger gantry" in errors) == (2, True)
