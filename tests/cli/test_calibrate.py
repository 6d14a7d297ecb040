import io
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import cv2
import pytest
from PIL import Image

from jigcell.app.calibrate import RemoteOperator
from jigcell.calibration import load_calibration
from jigcell.calibration.storage import load_draft, save_draft
from jigcell.cli.frontend import TerminalOperator
from jigcell.config import InputError, load_rig, save_rig
from jigcell.config.calibration import OperatorTask, Step, TaskRequest
from jigcell.drivers import ArmPoint, RigFault, Stopped
from tests.calibration.rigs import calibrated, rig_of, world
from tests.drivers.bench import changed


@pytest.fixture
def rig_file(tmp_path):
    save_rig(rig_of("grbl"), tmp_path / "rig.yaml")
    return tmp_path / "rig.yaml"


@pytest.fixture
def wired(monkeypatch):
    """The command's port and camera lead to a simulated rig, where each Enter at the terminal does the task."""
    place, ask = world(), TerminalOperator.__call__
    monkeypatch.setattr("jigcell.app.calibrate.open_arm", lambda *_, **__: place.arm)
    monkeypatch.setattr("jigcell.app.calibrate.open_camera", lambda *_: place.sim.camera)
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 9))
    monkeypatch.setattr(TerminalOperator, "__call__", lambda self, it: (ask(self, it), place.operator(it))[1])
    return place


def test_a_simulated_rig_is_calibrated_verified_and_measured(jigcell, rig_file, tmp_path):
    status, printed, _ = jigcell("calibrate", rig_file, "--sim", "--seed", 4, "--out", out := tmp_path / "out")
    truth, verified = (json.loads((out / name).read_text()) for name in ("world.json", "verification.json"))
    assert status == 0
    assert truth["placement_error_mm"]["p95"] < min(0.1, truth["placement_error_mm"]["max"])
    assert f"p95 {verified['p95_mm']:.3f} mm" in printed
    assert load_calibration(out / "calibration.json", rig_of("grbl")).accuracy.p95_mm == verified["p95_mm"]
    assert Image.open(out / "residuals.png").width > 800
    assert not (tmp_path / "calibration.json").exists()


def test_a_person_at_the_terminal_is_led_through_it_step_by_step(jigcell, rig_file, tmp_path, wired):
    status, printed, _ = jigcell("calibrate", rig_file, "--step", "lens", "--step", "axes", "--out", tmp_path / "out")
    assert status == 0
    assert printed.count("Tape the target down flat, with its middle within about 20 mm of x -400, y -384") == 1
    assert "go on with --step fiducials --step table --step nozzle --step backlash --step verify" in printed
    assert not (tmp_path / "calibration.json").exists()


@pytest.mark.parametrize(("tolerance_mm", "status"), [(0.2, 0), (0.01, 1)])
def test_only_a_verified_calibration_replaces_the_last(jigcell, rig_file, tmp_path, wired, tolerance_mm, status):
    save_rig(changed(rig_of("grbl"), calibrating={"tolerance_mm": tolerance_mm}), rig_file)
    save_draft(calibrated()[1][Step.BACKLASH], tmp_path / "calibration.draft.json")
    (tmp_path / "calibration.json").write_text("earlier")
    assert jigcell("calibrate", rig_file, "--step", "verify", "--out", tmp_path / "out")[0] == status
    assert ((tmp_path / "calibration.json").read_text() == "earlier") == bool(status)
    assert (tmp_path / "out" / "residuals.png").exists()


def test_a_step_on_a_bumped_camera_stops(jigcell, rig_file, tmp_path, wired):
    save_draft(calibrated()[1][Step.BACKLASH], tmp_path / "calibration.draft.json")
    wired.sim.camera.offset_mm += 1
    status, _, errors = jigcell("calibrate", rig_file, "--step", "verify", "--out", tmp_path / "out")
    assert (status, "has moved by" in errors) == (3, True)


def test_with_nobody_at_the_terminal_nothing_moves(jigcell, rig_file, tmp_path, wired, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    status, _, errors = jigcell("calibrate", rig_file, "--step", "lens", "--out", tmp_path / "out")
    assert (status, "needs a person" in errors, wired.sim.clock.now_s()) == (2, True, 0)


def test_the_target_needs_no_rig(jigcell, tmp_path):
    assert jigcell("calibrate", "--step", "target", "--out", tmp_path)[0] == 0
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["target-a4.pdf", "target-letter.pdf"]


def test_the_lens_is_fitted_to_saved_photos_with_no_rig_attached(jigcell, rig_file, tmp_path):
    place, photos = world(), tmp_path / "my photos"
    photos.mkdir()
    place.arm.home()
    place.arm.travel(ArmPoint(-440, -384))
    for number, at in enumerate([(-400, -384), (-430, -350), (-370, -410), (-380, -360), (0, 0)]):
        place.operator(TaskRequest(task=OperatorTask.LAY_TARGET, at_mm=at))
        cv2.imwrite(str(photos / f"IMG_{number}.JPG"), place.sim.camera.capture())
    (photos / "Thumbs.db").write_bytes(b"\0")
    command = ("calibrate", rig_file, "--step", "lens", "--photos", photos, "--out", tmp_path / "out")
    status, printed, errors = jigcell(*command)
    assert [f"IMG_{number}.JPG: the target was not found" in errors for number in range(5)] == [False] * 4 + [True]
    lens, rig_errors = (
        load_draft(tmp_path / "calibration.draft.json", rig_of("grbl")).calibration.lens,
        place.sim.table.rig_errors,
    )
    assert (status, "found in 4 of 5 photos" in printed) == (0, True)
    assert lens.radial[0] == pytest.approx(rig_errors.lens_radial[0], abs=0.015)
    assert lens.px_per_mm == pytest.approx(7 * rig_errors.camera_scale, rel=0.01)
    Image.open(photos / "IMG_0.JPG").reduce(2).save(photos / "small.png")
    status, _, errors = jigcell(*command)
    assert (status, "small.png is 560 x 420 pixels" in errors) == (2, True)
    shutil.rmtree(photos)
    assert jigcell(*command)[0] == 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ((), "Name the rig"),
        (("RIG", "--seed", 2), "Add --sim"),
        (("RIG", "--step", "nozzle"), "nozzle needs lens, axes, fiducials, table first"),
        (("RIG", "--step", "axes", "--photos", "."), "Add --step lens"),
        (("--sim", "--size", "2x2"), "holds a rig or a run"),
    ],
)
def test_bad_usage_is_one_line(jigcell, rig_file, tmp_path, options, complaint):
    status, _, errors = jigcell("calibrate", *(rig_file if o == "RIG" else o for o in options), "--out", tmp_path)
    assert (status, complaint in errors, errors.count("\n")) == (2, True, 1)


def test_jogs_are_read_as_people_type_them(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("X +1.5\r\ny\u22120,2 mm\nz 50\nz nan\n z-.5 \n\n"))
    operator, jog = TerminalOperator(rig_of("grbl"), tmp_path), TaskRequest(task=OperatorTask.JOG)
    assert [operator(jog).nudge_mm for _ in range(4)] == [(1.5, 0, 0), (0, -0.2, 0), (0, 0, -0.5), None]
    assert capsys.readouterr().err.count("is not a move") == 2
    with pytest.raises(Stopped):
        operator(jog)


def test_a_rig_file_cannot_name_an_operator_on_another_computer(rig_file):
    rig_file.write_text(rig_file.read_text().replace("operator_url: null", "operator_url: 'http://example.invalid:1/'"))
    with pytest.raises(InputError, match="operator_url"):
        load_rig(rig_file)


def test_an_emulator_that_answers_nonsense_or_has_gone_is_a_fault():
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        operator = RemoteOperator(f"http://127.0.0.1:{server.server_port}/operator")
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(RigFault, match="No operator answers"):
            operator(TaskRequest(task=OperatorTask.PREPARE))
    with pytest.raises(RigFault, match="Start jigcell emulate again"):
        operator(TaskRequest(task=OperatorTask.PREPARE))
