"""No command replaces or deletes a file that it did not write, and none skips an input without saying so."""

import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from jigcell.cli.jogging import Jogger
from jigcell.config import InputError, load_profile, save_rig
from jigcell.drivers import Stopped
from jigcell.sim.serve import Server
from tests.scenes import save, scatter

SCENE = scatter(2, 2, 60)
FORMAT_1_RUN = Path(__file__).with_name("run-format-1")
MINE = '{"mine": true}'


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(path, text=MINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def as_from_the_first_release(folder):
    """It wrote the same files, but no manifest."""
    [manifest] = folder.glob(".jigcell-*")
    manifest.unlink()


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Each command's arguments. Those that would run for long are stopped once they have begun to write."""

    def stop(*_):
        raise Stopped("Stopped.")

    serve = Server.serve
    monkeypatch.setattr(Server, "serve", lambda server: (server.stop(), serve(server)))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("jigcell.app.simulate.calibrate_simulation", stop)
    monkeypatch.setattr("jigcell.app.calibrate.calibrate", stop)
    monkeypatch.setattr("jigcell.app.guide._serve", stop)
    photo, rig = save(tmp_path / "in" / "a.png", SCENE.photo()), FORMAT_1_RUN / "world" / "rig.yaml"
    shutil.copy(rig, tmp_path / "in")
    shutil.copy(FORMAT_1_RUN / "calibration.json", tmp_path / "in")
    return {
        "solve": ["solve", photo],
        "guide": ["guide", photo, "--port", 0],
        "simulate": ["simulate", "--size", "2x2"],
        "emulate": ["emulate", "--size", "2x2"],
        "run": ["run", tmp_path / "in" / "rig.yaml"],
        "calibrate": ["calibrate", tmp_path / "in" / "rig.yaml"],
        "calibrate --sim": ["calibrate", "--sim", "--size", "2x2"],
        "target": ["calibrate", "--step", "target"],
    }


WRITTEN = {
    "solve": "solution.json assembled.png annotated",
    "guide": "photos/0.jpg pieces/3.jpg pieces summary.json report.html assembled.png",
    "simulate": "calibration.json world.json world/rig.yaml world/cut-0.json before.png summary.json",
    "emulate": "rig.yaml world.json port",
    "run": "before.png after.png pieces/12.jpg report.html",
    "calibrate": "calibration.json residuals.png verification.json target-a4.pdf",
    "calibrate --sim": "world.json calibration.draft.json",
    "target": "target-letter.pdf",
}


@pytest.mark.parametrize(("command", "name"), [(key, name) for key in WRITTEN for name in WRITTEN[key].split()])
def test_a_user_s_file_with_a_result_s_name_stops_the_command(jigcell, commands, tmp_path, command, name):
    mine = put(tmp_path / "out" / name)
    status, _, errors = jigcell(*commands[command], "--out", tmp_path / "out")
    assert (status, contents(tmp_path / "out")) == (2, {name: MINE.encode()})
    assert f"{mine} was not written by jigcell" in errors


@pytest.mark.parametrize("command", ["solve", "simulate", "emulate", "target"])
def test_a_command_can_be_repeated_into_its_own_folder(jigcell, commands, tmp_path, command):
    arguments = [*commands[command], "--out", tmp_path / "out"]
    first = jigcell(*arguments)[0]
    names = contents(tmp_path / "out").keys()
    assert first != 2
    assert jigcell(*arguments)[0] == first
    as_from_the_first_release(tmp_path / "out")
    assert jigcell(*arguments)[0] == first
    assert contents(tmp_path / "out").keys() == names


@pytest.mark.parametrize(("command", "name"), [("solve", "assembled.png"), ("emulate", "rig.yaml")])
def test_a_result_that_the_user_has_edited_is_theirs(jigcell, commands, tmp_path, command, name):
    jigcell(*commands[command], "--out", tmp_path / "out")
    with (tmp_path / "out" / name).open("ab") as file:
        file.write(b"# my note\n")
    before = contents(tmp_path / "out")
    status, _, errors = jigcell(*commands[command], "--out", tmp_path / "out")
    assert (status, contents(tmp_path / "out")) == (2, before)
    assert f"{name} has changed since" in errors


@pytest.mark.parametrize(
    ("command", "name"), [("report", "report.html"), ("resume", "report.html"), ("resume", "assembled.png")]
)
def test_a_user_s_file_in_a_run_s_folder_is_kept(jigcell, tmp_path, command, name):
    folder = shutil.copytree(FORMAT_1_RUN, tmp_path / "run")
    put(folder / name)
    before = contents(folder)
    assert (jigcell(command, folder)[0], contents(folder)) == (2, before)


def test_solve_does_not_replace_a_run_s_picture(jigcell, commands, tmp_path):
    folder = shutil.copytree(FORMAT_1_RUN, tmp_path / "run")
    assert jigcell("resume", folder)[0] == 0
    before = contents(folder)
    assert (jigcell(*commands["solve"], "--out", folder)[0], contents(folder)) == (2, before)


def test_solve_writes_round_a_user_s_files_under_annotated(jigcell, commands, tmp_path):
    mine = [put(tmp_path / "out" / "annotated" / name) for name in ("a-annotated.jpg", "box-annotated.jpg")]
    for _ in range(2):
        assert jigcell(*commands["solve"], "--out", tmp_path / "out")[0] != 2
        assert [path.read_text() for path in mine] == [MINE, MINE]
        assert len(contents(tmp_path / "out" / "annotated")) == 3


def test_a_photo_named_like_a_result_is_not_overwritten(jigcell, commands, tmp_path):
    jigcell(*commands["solve"], "--out", tmp_path / "out")
    as_from_the_first_release(tmp_path / "out")
    photo = save(tmp_path / "out" / "assembled.png", SCENE.photo())
    before = contents(tmp_path / "out")
    assert (jigcell("solve", photo, "--out", tmp_path / "out")[0], contents(tmp_path / "out")) == (2, before)


def test_a_command_s_own_result_is_kept_when_it_is_the_input(jigcell, commands, tmp_path):
    jigcell(*commands["emulate"], "--out", tmp_path / "out")
    status, _, errors = jigcell(*commands["emulate"], "--rig", tmp_path / "out" / "rig.yaml", "--out", tmp_path / "out")
    assert (status, "is an input" in errors) == (2, True)


@pytest.mark.parametrize("cause", ["no pieces", "too many to match"])
def test_a_refused_solve_leaves_the_last_results_whole(jigcell, commands, tmp_path, monkeypatch, cause):
    def refuse(*_, **__):
        raise InputError("Too many.")

    jigcell(*commands["solve"], "--out", tmp_path / "out")
    before = contents(tmp_path / "out")
    monkeypatch.setattr("jigcell.matching.match", refuse)
    photo = save(tmp_path / "a.png", SCENE.only([] if cause == "no pieces" else [0]).photo())
    assert (jigcell("solve", photo, "--out", tmp_path / "out")[0], contents(tmp_path / "out")) == (2, before)


def test_results_that_a_shell_lists_with_the_photos_are_not_read(jigcell, commands, tmp_path):
    folder = tmp_path / "in"
    jigcell("solve", folder, "--out", folder)
    jigcell(*commands["target"], "--out", folder)
    _, printed, errors = jigcell("solve", *folder.glob("[!.]*"), "--out", folder)
    assert printed.startswith("Found 4 pieces in 1 photo.")
    assert all(name in errors for name in ("assembled.png", "a-annotated.jpg", "target-a4.pdf"))


def test_calibrate_does_not_save_over_a_file_that_is_no_calibration(jigcell, tmp_path):
    save_rig(load_profile("grbl").model_copy(update={"calibration": "rig.yaml"}), tmp_path / "rig.yaml")
    status, _, errors = jigcell("calibrate", tmp_path / "rig.yaml", "--out", tmp_path / "out")
    assert (status, "rig.yaml was not written by jigcell calibrate" in errors) == (2, True)


def test_jog_replaces_only_its_own_photos(tmp_path, monkeypatch):
    class Camera:
        def capture(self):
            return np.zeros((8, 8), np.uint8)

        def close(self):
            pass

    monkeypatch.setattr("jigcell.app.commissioning.open_camera", lambda *_: Camera())
    jogger = Jogger(load_profile("grbl"), Mock())
    for name in ("a.png", "b.png", "a.png"):
        jogger.do(f"photo {tmp_path / name}")
    with pytest.raises(InputError, match="was not written by jigcell jog"):
        jogger.do(f"photo {put(tmp_path / 'mine.png')}")
    assert (tmp_path / "mine.png").read_text() == MINE


@pytest.mark.parametrize("command", ["solve", "guide"])
def test_everything_skipped_is_named(jigcell, commands, tmp_path, command):
    skipped = [put(tmp_path / "in" / name) for name in ("raw.cr2", ".hidden.jpg", "more/b.jpg")]
    named, blank = put(tmp_path / "notes.txt"), save(tmp_path / "in" / "blank.png", SCENE.only([]).photo())
    _, printed, errors = jigcell(command, tmp_path / "in", named, *commands[command][2:], "--out", tmp_path / "out")
    for path in (*skipped[:2], skipped[2].parent, named, blank):
        assert path.name in printed + errors


def test_a_pdf_beside_a_photo_is_solved_page_by_page(jigcell, tmp_path):
    first, second = (Image.fromarray(SCENE.only([number]).photo()) for number in (2, 3))
    first.save(tmp_path / "b.pdf", save_all=True, append_images=[second], resolution=300)
    photo = save(tmp_path / "a.jpg", SCENE.only([0, 1]).photo())
    jigcell("solve", photo, tmp_path / "b.pdf", "--out", tmp_path / "out")
    pieces = json.loads((tmp_path / "out" / "solution.json").read_text())["pieces"]
    assert [piece["image"] for piece in pieces] == ["a.jpg", "a.jpg", "b.pdf page 1", "b.pdf page 2"]
    assert "b-page-2-annotated.jpg" in contents(tmp_path / "out" / "annotated")
