"""`jigcell init`, `doctor`, `jog` and `emulate`."""

import io
import signal
import socket
import subprocess

import cv2
import pytest

from jigcell.app.commissioning import check_layout
from jigcell.config import PROFILES, load_profile, load_rig, save_rig
from tests.drivers.bench import changed
from tests.emulator import emulating, started, wait_until, world_in
from tests.platforms import needs_signals


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with emulating(tmp_path_factory.mktemp("emulated"), "--protocol", "marlin", "--speed", 200) as path:
        yield path


@pytest.fixture
def jog(jigcell, monkeypatch):
    def run(rig, *lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("\r\n".join(lines)))
        return jigcell("jog", rig)

    return run


@pytest.mark.parametrize("machine", PROFILES)
def test_init_writes_a_commented_rig_file_whose_table_is_sound(jigcell, tmp_path, machine):
    status, printed, _ = jigcell("init", path := tmp_path / "new" / "my rig.yaml", "--machine", machine)
    assert (status, load_rig(path)) == (0, load_profile(machine))
    assert "# EDIT" in path.read_text()
    assert "jigcell doctor" in printed
    assert [check.level for check in check_layout(load_rig(path))] == ["ok"]


def test_init_never_replaces_a_file_and_lists_the_machines(jigcell, tmp_path):
    (path := tmp_path / "rig.yaml").write_text("mine")
    assert (jigcell("init", path)[0], jigcell("init", tmp_path)[0], path.read_text()) == (2, 2, "mine")
    status, _, errors = jigcell("init", tmp_path / "other.yaml", "--machine", "reprap")
    assert (status, "grbl, grbl-servo, marlin, dobot" in errors) == (2, True)


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"table": {"assembly": {"x_mm": (150, 290), "y_mm": (-90, 90)}}}, "cannot reach table.assembly at x 150, y 0"),
        ({"table": {"assembly": {"x_mm": (168, 200), "y_mm": (0, 120)}}}, "table.assembly overlaps table.supply[1]"),
        ({"table": {"fiducials_mm": [(200, 0)]}}, "three fiducials"),
        ({"table": {"fiducials_mm": [(266, 122), (271, 122), (266, 127)]}}, "only 5 mm apart"),
        ({"table": {"fiducials_mm": [(0, 200), (266, 122), (266, -122)]}}, "[0] lies in table.supply[0]"),
        ({"camera": {"park_mm": None}}, "camera.park_mm"),
        ({"camera": {"px_per_mm": 100}}, "less than a piece"),
    ],
)
def test_doctor_finds_mistakes_in_the_layout(changes, text):
    assert any(text in check.text for check in check_layout(changed("dobot", **changes)))


def test_doctor_passes_a_sound_rig_and_names_the_next_step(jigcell, rig):
    status, printed, _ = jigcell("doctor", rig)
    assert status == 0, printed
    for fact in ("Serial ports:", "Cameras:", "Marlin 2.1.2.5", "vacuum sensor reads", "1920 x 1440"):
        assert fact in printed
    assert "jigcell calibrate" in printed.splitlines()[-1]


def test_doctor_reports_every_problem_at_once(jigcell, rig, tmp_path):
    wrong = changed(load_rig(rig), arm={"port": str(tmp_path / "tty")}, camera={"resolution_px": (1280, 960)})
    save_rig(wrong, tmp_path / "rig.yaml")
    status, printed, _ = jigcell("doctor", tmp_path / "rig.yaml")
    assert (status, printed.count("  problem ")) == (1, 2)
    assert "mend the problems" in printed


def test_jog_moves_grips_and_photographs(jog, rig, tmp_path):
    corners = world_in(rig.parent)["pieces"][0]["corners"]
    x, y = (sum(corner[axis] for corner in corners) / 4 for axis in (0, 1))
    lines = ["\ufeffHOME", "go 100, 100", "x -0.5", "turn +10 # a little", f"photo {tmp_path / 'a b.png'}"]
    status, printed, _ = jog(rig, *lines, f"go {x} {y}", "z-19", "grip")
    assert status == 0
    assert "x 99.50, y 100.00, z 31.50, turn 370.0" in printed
    assert printed.endswith("vacuum -3000000\n")
    assert cv2.imread(str(tmp_path / "a b.png")).shape[:2] == (1440, 1920)
    assert (world_in(rig.parent)["picks"], world_in(rig.parent)["collisions"]) == (1, 0)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["x 5"], "Home it first"),
        (["home", "x -1"], "outside arm.workspace"),
        (["home", "x 1,5"], "not understood"),
        (["G0 X5"], "not understood"),
        (["photo notes.txt"], ".png or .jpg"),
    ],
)
def test_a_piped_jog_ends_at_the_first_line_that_fails(jog, rig, lines, cause):
    status, printed, errors = jog(rig, *lines, "home", "x 77")
    assert (status, cause in errors, "x 77" in printed) == (2, True, False)


@needs_signals
@pytest.mark.parametrize(("protocol", "wire"), [("grbl", []), ("marlin", ["--tcp"]), ("dobot", [])])
def test_the_emulator_outlives_clients_that_are_stopped_and_killed(jog, tmp_path, protocol, wire):
    slow = changed(protocol, arm={"speed_mm_s": 0.1, "motion_timeout_s": 3600}, camera={"resolution_px": (64, 48)})
    save_rig(slow, tmp_path / "slow.yaml")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with emulating(tmp_path / "rig", "--rig", tmp_path / "slow.yaml", "--size", "2x2", "--speed", 100, *wire) as rig:
        for number, status in ((signal.SIGTERM, 3), (signal.SIGKILL, -signal.SIGKILL)):
            with started("jog", rig, **pipes) as client:
                print("home", file=client.stdin, flush=True)
                assert client.stdout.readline().startswith("x ")
                assert "another program has it" in jog(rig, "home")[2]
                print("y -20" if protocol == "grbl" else "y 20", file=client.stdin, flush=True)
                start_s = world_in(rig.parent)["machine_time_s"]
                wait_until(lambda start_s=start_s: world_in(rig.parent)["machine_time_s"] > start_s + 30)
                client.send_signal(number)
                assert client.wait(60) == status
        assert jog(rig, "home")[0] == 0
    assert not (tmp_path / "rig" / "port").is_symlink()


def test_emulate_refuses_a_folder_with_a_real_rig_and_a_senseless_speed(jigcell, tmp_path):
    (tmp_path / "rig.yaml").write_text("mine")
    assert jigcell("emulate", "--size", "2x2", "--out", tmp_path)[0] == 2
    assert (tmp_path / "rig.yaml").read_text() == "mine"
    assert jigcell("emulate", "--speed", "nan", "--out", tmp_path / "new")[0] == 2


def test_emulate_serves_on_the_port_given_and_injects_the_faults_chosen(jigcell, jog, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, _, errors = jigcell("emulate", "--size", "2x2", "--port", port, "--out", tmp_path)
    assert (status, f"port {port}: it is in use" in errors) == (2, True)
    options = "--protocol", "marlin", "--speed", 200, "--port", port, "--faults", 1, "--fault-kinds", "missed-pick"
    with emulating(tmp_path, *options) as rig:
        assert load_rig(rig).arm.port == f"socket://127.0.0.1:{port}"
        corners = world_in(tmp_path)["pieces"][0]["corners"]
        x, y = (sum(corner[axis] for corner in corners) / 4 for axis in (0, 1))
        assert jog(rig, "home", f"go {x} {y}", "z-19", "grip")[0] == 0
    assert world_in(tmp_path)["faults"] == {"missed pick": 1}
