"""`simulate --seeds`, `--junit` and `--fault-kinds`."""

import json
from xml.etree import ElementTree

import pytest

from jigcell import RigFault, VerdictGiven, resume, simulate
from jigcell.config import save_rig
from tests.cells import world_of
from tests.drivers.bench import changed


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    save_rig(world_of((2, 2)).rig, path := tmp_path_factory.mktemp("rig") / "rig.yaml")
    return path


def cases(path):
    """For each test case in a JUnit report, its kinds of problem."""
    return {case.get("name"): [each.tag for each in case] for case in ElementTree.parse(path).iter("testcase")}


def test_a_sweep_gives_what_each_seed_gives_alone_and_resume_keeps_the_kinds_of_fault(jigcell, rig, tmp_path):
    def stop(event):
        if isinstance(event, VerdictGiven):
            raise KeyboardInterrupt

    options = "--size", "2x2", "--rig", rig, "--faults", 0.7, "--fault-kinds", "slip,Missed-Pick", "--out", tmp_path
    status, printed, _ = jigcell("simulate", "--seeds", "2-3", *options, "--junit", junit := tmp_path / "ci" / "a.xml")
    assert (status, cases(junit)) == (0, {"seed-2": [], "seed-3": []})
    rows = [line.split()[:4] for line in printed.splitlines()]
    assert rows[1:] == [["2", "complete", "4/4", "4/4"], ["3", "complete", "4/4", "4/4"], ["2", "of", "2", "seeds"]]

    same = {"size": (2, 2), "rig": rig, "faults": 0.7, "fault_kinds": ["missed pick", "slip"], "seed": 3}
    alone = simulate(**same, out=tmp_path / "alone", junit=junit)
    assert alone.world == json.loads((tmp_path / "seed-3" / "world.json").read_text())
    assert cases(junit) == {"seed-3": []}

    with pytest.raises(KeyboardInterrupt):
        simulate(**same, out=tmp_path / "stopped", on_event=stop)
    before = json.loads((tmp_path / "stopped" / "world.json").read_text())["faults"]
    after = resume(tmp_path / "stopped").world["faults"]
    assert sum(after.values()) > sum(before.values())
    assert after.keys() | alone.world["faults"].keys() == {"slip", "missed pick"}

    status, _, errors = jigcell("simulate", "--seeds", "1-2", *options)
    assert (status, "seed-2 already holds a run" in errors, (tmp_path / "seed-1").exists()) == (2, True, False)


def test_a_seed_that_fails_is_reported_and_fails_the_sweep(jigcell, rig, tmp_path):
    options = "--size", "2x2", "--rig", rig, "--no-calibration", "--out", tmp_path, "--junit", tmp_path / "a.xml"
    status, printed, _ = jigcell("simulate", "--seeds", "1", *options)
    assert (status, cases(tmp_path / "a.xml")) == (1, {"seed-1": ["failure"]})
    assert "0 of 1 seeds passed" in printed


def test_a_seed_that_cannot_calibrate_is_an_error(tmp_path):
    save_rig(changed(world_of((2, 2), seed=4).rig, table={"fiducials_mm": []}), tmp_path / "rig.yaml")
    sweep = simulate(size="2x2", rig=tmp_path / "rig.yaml", seeds=[4], out=tmp_path, junit=tmp_path / "a.xml")
    assert (sweep.status, sweep.runs, cases(tmp_path / "a.xml")) == ("incomplete", {}, {"seed-4": ["error"]})
    assert "fiducials" in sweep.failures[4]


def test_junit_replaces_only_its_own_unchanged_report(jigcell, rig, tmp_path, monkeypatch):
    def fail(*_):
        raise RigFault("A <fault> \x07.")

    monkeypatch.setattr("jigcell.app.simulate.calibrate_simulation", fail)
    command = "simulate", "--size", "2x2", "--rig", rig, "--out", tmp_path / "out", "--junit"
    for _ in range(2):
        status, _, errors = jigcell(*command, junit := tmp_path / "a.xml")
        assert (status, cases(junit), "The run had not begun." in errors) == (3, {"seed-1": ["error"]}, True)
    junit.write_text(edited := junit.read_text().replace("seed-1", "mine"))
    for path in (junit, rig, junit / "a.xml", tmp_path / "out", tmp_path / "out" / "summary.json"):
        status, _, errors = jigcell(*command, path)
        assert (status, "--junit" in errors) == (2, True)
    assert junit.read_text() == edited


@pytest.mark.parametrize("name", ["seed-2", "seed-2/summary.json"])
def test_a_user_s_file_in_any_seed_s_way_stops_the_sweep_before_it_begins(jigcell, tmp_path, name):
    (mine := tmp_path / name).parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    status, _, errors = jigcell("simulate", "--size", "2x2", "--seeds", "1-2", "--out", tmp_path)
    assert (status, mine.read_text(), [path.name for path in tmp_path.iterdir()]) == (2, "mine", ["seed-2"])
    assert "was not written by jigcell" in errors
