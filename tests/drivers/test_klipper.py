import re
import threading
from contextlib import closing

import pytest

from jigcell.config import InputError, load_rig, profile_text, save_rig
from jigcell.config.loading import KLIPPER_CONFIG
from jigcell.drivers import NeedsOperator, RigFault, Stopped, open_arm, registry
from jigcell.drivers.discovery import discover
from jigcell.drivers.klipper.discovery import installed_ports
from jigcell.drivers.klipper.moonraker import NeedsApiKey
from jigcell.sim.serve import Server
from jigcell.sim.serve.moonraker import MoonrakerWire
from jigcell.sim.serve.web import WebServer
from tests.drivers.bench import bench, changed, texts


def test_a_stop_in_mid_move_shuts_klipper_down_and_homing_restarts_it():
    b = bench("klipper")
    b.after(1, b.arm.stop)
    with pytest.raises(Stopped):
        b.arm.travel(b.spot)
    b.settle()
    assert 50 < b.head.pose.y_mm < b.spot.y_mm - 50
    assert b.board.shutdown
    b.arm.clear_stop()
    b.arm.home()
    assert b.tap.text.count("FIRMWARE_RESTART") == 1


def test_a_stop_at_rest_needs_no_shutdown():
    b = bench("klipper")
    b.arm.stop()
    b.arm.close()
    assert (b.board.shutdown, b.board.acceleration, b.board.idle_timeout_s) == (None, 3000, 600)


@pytest.mark.parametrize("cause", ["webhooks request", "M112 command"])
def test_someone_elses_emergency_stop_is_never_cleared(cause):
    b = bench("klipper")
    b.after(1, lambda: b.board.shut_down(cause))
    for act in (lambda: b.arm.travel(b.spot), b.arm.home):
        with pytest.raises(NeedsOperator, match=f"{cause}.*send it FIRMWARE_RESTART"):
            act()
    assert "FIRMWARE_RESTART" not in b.tap.text
    b.board.receive(b"FIRMWARE_RESTART\n")
    b.arm.home()


def test_the_motors_stay_on_through_a_long_pause_and_m84_is_noticed():
    b = bench("klipper")
    b.world.clock.sleep(3600)
    b.arm.travel(b.spot)
    b.board.receive(b"M84\n")
    b.settle()
    with pytest.raises(RigFault, match="lost its position"):
        b.arm.travel(b.piece)


def test_half_a_move_that_a_killed_program_left_is_not_run():
    b = bench("klipper")
    b.board.receive(b"G1 X10")
    was = b.head.pose
    b.arm.examine()
    b.settle()
    assert b.head.pose == was


def test_the_vacuum_may_have_an_output_of_its_own():
    b = bench("klipper", home=False)
    b.board.config["output_pin jigcell_vacuum"] = b.board.config.pop("fan")
    b.arm.home()
    b.pick()
    assert b.head.held


def test_without_jigcells_lines_the_remedy_names_the_file_that_has_them():
    b = bench("klipper", home=False)
    b.board.has_macros = False
    with pytest.raises(NeedsOperator, match=re.escape(f"Copy {KLIPPER_CONFIG} ")):
        b.arm.home()
    shipped = KLIPPER_CONFIG.read_text()
    assert [name for name in b.board.config if name != "status" and f'"{name}"' not in shipped] == []


@pytest.mark.parametrize(
    ("section", "options", "cause"),
    [
        ("manual_stepper jigcell_turn", None, "which turns the nozzle"),
        ("gcode_button jigcell_contact", None, "sensing: camera"),
        ("force_move", None, "enable_force_move"),
        ("fan", None, "to switch the vacuum"),
        ("homing_override", {"heats": True}, "sets a heater"),
        ("printer", {"kinematics": "delta"}, "delta kinematics"),
        ("status", {"reports_extra_axes": False}, "too old"),
        ("status", {"job": "paused", "reports_extra_axes": True}, "print under way"),
    ],
)
def test_a_printer_cfg_that_will_not_do_prevents_homing(section, options, cause):
    b = bench("klipper", home=False)
    if options is None:
        del b.board.config[section]
    else:
        b.board.config[section] = options
    with pytest.raises(NeedsOperator, match=cause):
        b.arm.home()
    assert b.tap.moves == []


@pytest.mark.parametrize("damaged", [b"position_m\xf1x", b"position_top"])
def test_settings_that_cannot_be_read_are_a_fault(damaged):
    b = bench("klipper", home=False)
    b.tap.once("incoming", b"position_max", damaged)
    with pytest.raises(RigFault, match="JIGCELL_SETTINGS was missing or garbled"):
        b.arm.examine()


def test_a_homing_macro_hides_where_z_homes_until_the_rig_file_says():
    b = bench("klipper", home=False)
    b.board.config["homing_override"] = {}
    assert "arm.z_home_mm" in texts(b, "warning")


def moonraker(b, folder, monkeypatch):
    monkeypatch.setattr(registry, "user_state_path", lambda *_, **__: folder)
    monkeypatch.setattr("jigcell.sim.serve.server.MoonrakerWire", lambda port: MoonrakerWire(port, "sesame"))
    return Server(b.world, folder, 1000, bytes, tcp=True).in_background()


def test_through_moonraker_it_is_discovered_driven_stopped_and_recovered(tmp_path, monkeypatch):
    b = bench("klipper", home=False)
    with moonraker(b, tmp_path, monkeypatch) as server:
        for key in (None, "wrong"):
            with pytest.raises(NeedsApiKey, match=r"arm\.api_key"):
                discover(server.rig.arm.port, key)
        values = discover(server.rig.arm.port, "sesame").values
        assert (values["arm.workspace.z_mm"], values["arm.api_key"]) == ([1, 225], "sesame")
        rig = changed(server.rig, arm={"api_key": "sesame"})
        with closing(open_arm(rig)) as arm:
            with pytest.raises(InputError, match="another jigcell has it"):
                open_arm(rig)
            arm.home()
            server.speed, queue, shut_down, heard = 0.01, b.board.motors.queue, b.board.shut_down, threading.Event()
            b.board.shut_down = lambda cause: (shut_down(cause), heard.set())
            b.board.motors.queue = lambda *move: (queue(*move), arm.stop())
            with pytest.raises(Stopped):
                arm.travel(b.spot)
            assert heard.wait(60)
            server.speed, b.board.motors.queue = 1000, queue
            arm.clear_stop()
            assert arm.examine()[0].text == "The firmware is Klipper v0.13.0-emulated."
            assert (b.board.homed, b.head.pose.y_mm < b.spot.y_mm / 2) == (set(), True)
            arm.home()
            arm.travel(b.spot)
    assert b.head.pose.point == b.spot
    with pytest.raises(InputError, match="Cannot reach Moonraker"):
        open_arm(rig)


def test_a_web_server_that_is_not_moonraker_is_named_as_such():
    with WebServer(bytes, int, bytes) as web:
        threading.Thread(target=web.handle_request).start()
        with pytest.raises(RigFault, match="is not Moonraker"):
            discover(web.url)


def test_the_api_key_is_kept_out_of_messages_and_of_copies_of_the_rig(tmp_path):
    path = tmp_path / "rig.yaml"
    path.write_text(profile_text("klipper").replace("# api_key: ...", "api_key: 'open sesame'"))
    with pytest.raises(InputError, match=r"arm\.api_key is not valid"):
        load_rig(path)
    save_rig(changed("klipper", arm={"api_key": "sesame"}), path)
    rig = load_rig(path)
    assert (rig.arm.api_key, "sesame" in f"{rig!r}{rig.model_dump()}") == ("sesame", False)


def test_an_installed_klipper_is_found_from_its_files(tmp_path):
    assert list(installed_ports(tmp_path, tmp_path / "printer")) == []
    for part in ("config", "comms"):
        (tmp_path / "printer_data" / part).mkdir(parents=True)
    (tmp_path / "printer_data/config/moonraker.conf").write_text(
        "[mqtt]\nport: 1883\n[server]\nhost: all\nport: 7126\n"
    )
    assert [name for name, _ in installed_ports(tmp_path, tmp_path / "printer")] == ["http://127.0.0.1:7126"]
