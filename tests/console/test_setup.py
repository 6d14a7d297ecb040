"""What setup does when things go wrong, when it is left, and with a rig file that is already there."""

import pytest

from jigcell.config import load_rig, profile_text
from jigcell.config.editing import with_values
from tests.console.served import request
from tests.console.setting_up import setting_up
from tests.drivers.bench import bench
from tests.drivers.test_klipper import moonraker
from tests.emulator import emulating, world_in

EMULATED = with_values(profile_text("grbl"), {"calibrating.operator_url": "http://127.0.0.1:1/operator"})


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulator")
    with emulating(folder, "--size", "2x2", "--speed", 200):
        yield folder


def mends(setup, words):
    """Expect a problem with those words, and start the step again."""
    prompt = setup.prompt()
    assert [(check["level"], words in check["text"]) for check in prompt["checks"]] == [("problem", True)], prompt
    setup.reply()


def test_a_setup_with_mishaps_is_left_and_taken_up_again(emulator, tmp_path):
    path = tmp_path / "new" / "rig.yaml"
    with setting_up(path, "--emulator", emulator) as setup:
        assert setup.send("reply", choice="entry", text="COM3") == 409  # A rehearsal reaches only its emulator.
        assert request(setup.url, "POST", "/api/leave", Origin="http://other.example")[0] == 403
        assert request(setup.url, "GET", "/api/setup", Host="other.example")[0] == 403
        assert request(setup.url, "GET", "/target-a4.pdf")[2].startswith(b"%PDF")

        number = setup.go_to("Home the machine")["number"]
        assert setup.status()["pose"] is None
        assert setup.send("jog", axis="x", by=-10) == 409
        assert setup.send("open", step="Calibration") == 409
        assert setup.send("reply", choice="no such button") == 409
        setup.reply()
        assert setup.post("reply", prompt=number, choice="next") == 409  # A double click.

        setup.go_to("Did the nozzle come nearer")
        setup.reply("wrong")
        mends(setup, "z must count upwards")
        setup.go_to("Find the table")
        start = setup.status()["pose"]
        assert setup.send("jog", axis="z", by=-1) == 409
        for _ in range(3):
            assert setup.send("jog", axis="x", by=100) == 204
        assert "beyond the machine's travel" in setup.until(lambda s: not s["moving"])["notice"][1]
        assert setup.status()["pose"][0] == start[0] + 100

        setup.stop()
        assert (setup.prompt()["title"], setup.status()["pose"]) == ("Stopped", None)
        setup.reply()
        assert setup.prompt()["title"] == "Home the machine"
        setup.post("leave")
        setup.until(lambda status: status["ended"])
        status, printed = setup.finish()
    assert (status, f"Go on later with: jigcell setup {path}" in printed) == (1, True)
    assert load_rig(path).arm.safe_z_mm == load_rig(path).arm.workspace.z_mm[1]

    with setting_up(path) as setup:
        assert setup.prompt()["title"] == "Home the machine"
        assert [step["name"] for step in setup.status()["steps"] if step["current"]] == ["Table"]
        setup.go_to("Found the table")
        setup.reply()
        setup.open("Machine")  # The same machine again undoes nothing.
        setup.go_to("Home the machine")
        assert [step["name"] for step in setup.status()["steps"] if step["current"]] == ["Picture"]
        setup.open("Axes")
        setup.go_to("Which way did the nozzle go in x")
        setup.reply("none")
        setup.prompt()
        assert [step["name"] for step in setup.status()["steps"] if step["open"]] == ["Machine", "Camera", "Axes"]
        path.write_text((good := path.read_text()).replace("  port:", "\tport:"))
        mends(setup, "Switch the power off")
        assert "indented with a tab" in setup.prompt()["checks"][0]["text"]
        path.write_text(good)
    rig = load_rig(path)
    assert rig.table.z_mm == pytest.approx(-30, abs=1.5)
    assert rig.arm.safe_z_mm - rig.table.z_mm == pytest.approx(16, abs=0.5)
    assert world_in(emulator)["collisions"] == 0


def test_an_owners_values_and_comments_are_kept(emulator, tmp_path):
    space = load_rig(emulator / "rig.yaml").arm.workspace
    mine = {"arm.speed_mm_s": 77, "arm.safe_z_mm": -17, "table.z_mm": -29, "arm.workspace.x_mm": [-250, -20]}
    mine["calibrating.operator_url"] = load_rig(emulator / "rig.yaml").calibrating.operator_url
    text = "# Gr\u00fc\u00dfe from the shed\n" + with_values(profile_text("grbl"), mine)
    (path := tmp_path / "rig.yaml").write_bytes(original := text.replace("\n", "\r\n").encode("utf-8-sig"))
    with setting_up(path, "--emulator", emulator) as setup:
        rows = setup.go_to("Your rig file has other values")["rows"]
        assert [row[:2] for row in rows[1:]] == [["table.z_mm", "-29"], ["arm.safe_z_mm", "-17"]]
        setup.reply("keep")
        assert "moves are made at z -17" in setup.prompt()["text"][0]
    rig, saved = load_rig(path), path.read_bytes().decode()
    assert (rig.arm.speed_mm_s, rig.arm.safe_z_mm, rig.table.z_mm) == (77, -17, -29)
    assert rig.arm.workspace.x_mm == (-250, -20)
    assert rig.arm.workspace.y_mm == pytest.approx(space.y_mm, abs=2)  # This one was still the profile's guess.
    assert all(f"#{line.partition('#')[2]}\r\n" in saved for line in text.splitlines() if "#" in line)
    assert (tmp_path / "rig.yaml.before-setup").read_bytes() == original


def test_a_typed_port_is_tried_and_a_spindle_is_asked_about_before_any_homing(tmp_path):
    (servo := tmp_path / "servo.yaml").write_text(profile_text("grbl-servo"))
    (tmp_path / "calibration.json").write_text("another rig's")
    path = tmp_path / "rig.yaml"
    with emulating(tmp_path / "cnc", "--rig", servo, "--size", "2x2") as cnc, setting_up(path) as setup:
        setup.reply("entry", str(tmp_path / "no-such-port"))
        mends(setup, "Plug it in")
        assert not path.exists()
        setup.reply("entry", load_rig(cnc).arm.port)
        setup.go_to("What is on the spindle output?")
        setup.reply("spindle")
        mends(setup, "unplug the spindle or laser")
        assert setup.prompt()["title"] == "Which port is the machine on?"
    assert load_rig(path).calibration == "rig-calibration.json"


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ({"rig.yaml": "arm: {protocl: grbl}"}, [], "Did you mean protocol?"),
        ({"rig.yaml": profile_text("grbl"), ".jigcell-setup-rig.yaml.json": '{"done": 3}'}, [], "Delete it"),
        ({"other/rig.yaml": profile_text("grbl")}, ["--emulator", "other"], "not an emulator's folder"),
        ({"rig.yaml": profile_text("grbl"), "other/rig.yaml": EMULATED}, ["--emulator", "other"], "for a real machine"),
    ],
)
def test_bad_input_is_refused_before_the_page_opens(files, options, words, jigcell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    status, _, errors = jigcell("setup", "--port", 0, *options)
    assert (status, words in errors) == (2, True), errors
    assert all((tmp_path / name).read_text() == text for name, text in files.items())


def test_moonrakers_key_is_asked_for_and_saved_but_never_shown(tmp_path, monkeypatch):
    path = tmp_path / "mine" / "rig.yaml"
    with moonraker(bench("klipper", home=False), tmp_path, monkeypatch) as server, setting_up(path) as setup:
        setup.reply("entry", server.rig.arm.port)
        for key in ("wrong", "sesame"):
            assert setup.prompt()["title"] == "Moonraker asks for its API key"
            setup.reply("entry", key)
        assert setup.prompt()["title"].startswith("Found Klipper")
        assert "sesame" not in str(setup.status())
    assert load_rig(path).arm.api_key == "sesame"
