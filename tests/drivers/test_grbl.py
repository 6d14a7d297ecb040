import re

import pytest

from jigcell.drivers import ArmPoint, NeedsOperator, RigFault, Stopped
from tests.drivers.bench import bench, changed, texts


def test_lines_are_ascii_with_fixed_decimals_and_one_newline():
    b = bench("grbl")
    b.arm.travel(ArmPoint(-100, -100), 1e-5)
    assert b.tap.sent[:2] == [b"G90 G53 G1 X-100.000 Y-100.000 A0.000 F30000\n", b"G4 P0\n"]


def test_homing_ends_inside_the_workspace_though_the_switches_are_outside():
    inner = changed("grbl").arm.workspace.model_copy(update={"x_mm": (-800, -10)})
    assert bench("grbl", built_as="grbl", arm={"workspace": inner}).head.pose.values == (-10, -2, -18, 0)


def test_modes_are_set_again_after_every_reset():
    b = bench("grbl")
    b.arm.home()
    assert re.search(r"\x18.*\$H\nG21 G90 G94\n", b.tap.text, re.DOTALL)


def test_a_board_that_is_starting_is_not_talked_to():
    b = bench("grbl", home=False)
    boot_text = bytes(b.board.output)
    b.board.output.clear()
    b.after(
        1.5, lambda: (heard.extend(b.tap.sent), b.tap.inject(b"error:7\r\n$0=10\r\n" + boot_text + b">:error:7\r\n"))
    )
    heard = []
    b.arm.home()
    assert (heard, b.arm.homed) == ([], True)


def test_fluidnc_is_known_by_its_build_even_with_its_banner_changed():
    b = bench("grbl", home=False)
    b.tap.incoming = lambda data: re.sub(
        rb"\[VER.*HAL\]", "[VER:3.9 FluidNC v3.9.1:]\r\n[MSG:Machine: Fräse]".encode(), data, flags=re.DOTALL
    ).replace(b"GrblHAL 1.1f", b"My router")
    assert "FluidNC v3.9.1 with axes XYZA" in texts(b, "ok")
    b.arm.home()
    b.tap.inject(b"ALARM:13\r\n")
    with pytest.raises(RigFault, match="hard stop"):
        b.arm.travel(b.spot)


@pytest.mark.parametrize(("name", "meaning"), [("grbl", "emergency stop"), ("grbl-servo", "dual axis")])
def test_alarms_from_ten_up_are_read_by_family(name, meaning):
    b = bench(name)
    b.after(0.1, lambda: b.board.alarm(10))
    with pytest.raises(NeedsOperator, match=meaning):
        b.arm.travel(b.spot)


@pytest.mark.parametrize("name", ["grbl", "grbl-servo"])
def test_a_soft_limit_alarm_never_gets_its_ok_and_homing_recovers(name):
    b = bench(
        name,
        built_as=changed(name, arm={"workspace": changed(name).arm.workspace.model_copy(update={"x_mm": (-90, -2)})}),
    )
    with pytest.raises(NeedsOperator, match=r"alarm 2.*soft limits"):
        b.arm.travel(b.spot)
    b.arm.home()
    b.arm.travel(ArmPoint(-50, -50))
    assert b.head.pose.point == ArmPoint(-50, -50)


@pytest.mark.parametrize("name", ["grbl", "grbl-servo"])
def test_nothing_is_queued_behind_a_rejected_line_and_the_error_does_not_stick(name):
    b = bench(name, vacuum={"on_commands": ["M64 P0", "M8"], "off_commands": ["M9"]})
    with pytest.raises(NeedsOperator, match="rejected M64 P0 with error 20"):
        b.arm.grip()
    assert "M8" not in b.tap.text
    b.arm.home()
    b.arm.travel(b.spot)


@pytest.mark.parametrize("settings", [{}, {10: 0}, {13: 1}, {10: 0, 13: 1}], ids=str)
def test_work_offsets_and_inch_reports_change_nothing(settings):
    b = bench("grbl")
    b.board.receive(b"G10 L2 P1 X-20 Y-30 Z-5\n")
    b.board.settings |= settings
    b.arm.home()
    assert b.pick() == pytest.approx(b.top_mm, abs=0.07)
    assert b.head.held is b.world.bodies[0]


def test_the_height_is_the_probes_not_where_braking_ended():
    b = bench("grbl")
    assert b.pick() == pytest.approx(b.top_mm, abs=0.07)
    assert b.arm.pose.z_mm == pytest.approx(b.head.pose.z_mm, abs=0.001)
    assert b.arm.pose.z_mm < b.top_mm - 0.5


def test_a_probe_alarm_is_a_fault_although_ok_follows():
    b = bench("grbl")
    b.arm.travel(b.piece)
    b.tap.once("incoming", rb"\[PRB.*\]", b"ALARM:4")
    with pytest.raises(RigFault, match="alarm 4"):
        b.press()


def test_a_probe_result_off_the_path_is_a_fault():
    b = bench("grbl")
    b.arm.travel(b.piece)
    b.tap.once("incoming", rb"\[PRB.*\]", b"[PRB:0.000,0.000,-2.000,0.000:1]")
    with pytest.raises(RigFault, match="off the press's path"):
        b.press()


def test_a_command_damaged_on_the_way_shows_in_the_position():
    b = bench("grbl")
    b.tap.once("outgoing", b"X-150", b"X-50")
    with pytest.raises(RigFault, match=r"sent to x -150.*reports x -50"):
        b.arm.travel(ArmPoint(-150, -150))


@pytest.mark.parametrize("mishap", ["corrupt_next_reply", "drop_next_reply"])
def test_a_spoilt_ok_stops_the_machine_and_the_move_is_not_sent_again(mishap):
    b = bench("grbl")
    getattr(b.world.port, mishap)()
    with pytest.raises(RigFault, match=r"garbled|did not answer"):
        b.arm.travel(b.spot)
    assert len(b.tap.moves) == 1
    assert b.tap.sent[-1] == b"\x18"


def test_a_slow_machine_is_waited_for_while_it_moves():
    b = bench("grbl")
    b.board.settings |= {110: 300, 111: 300}
    b.arm.travel(ArmPoint(-200, -200))
    assert b.world.clock.now_s() > 39


def test_a_stop_brakes_before_the_reset_so_that_no_steps_are_lost():
    b = bench("grbl")
    b.after(0.2, b.arm.stop)
    heard = []
    b.tap.incoming = lambda data: heard.append(data) or data
    with pytest.raises(Stopped):
        b.arm.travel(b.spot)
    assert re.search(r"!\?+\x18$", b.tap.text)
    assert not any(b"ALARM" in data for data in heard)
    assert b"Grbl" in heard[-1]


def test_failed_homing_names_the_cause():
    b = bench("grbl", home=False)
    b.after(0.9, lambda: b.board.alarm(9))
    with pytest.raises(NeedsOperator, match="homing found no switch"):
        b.arm.home()


def test_stock_grbl_without_a_servo_is_told_of_one():
    b = bench("grbl", built_as="grbl-servo", home=False)
    with pytest.raises(NeedsOperator, match=r"no A axis.*grbl-servo"):
        b.arm.home()
    assert b.tap.moves == []


def test_a_servo_is_given_time_to_turn():
    b = bench("grbl-servo")
    start_s = b.world.clock.now_s()
    b.arm.travel(b.arm.pose.point, 90)
    assert b.tap.sent[0] == b"M3 S1000.00\n"
    assert b.world.clock.now_s() - start_s >= 90 / b.rig.arm.turn_speed_deg_s


def test_axis_letters_and_vacuum_commands_are_settings():
    b = bench(
        "grbl",
        arm={"axes": {"x": "Y", "y": "X", "turn": "C"}},
        vacuum={"on_commands": "m3 s1000", "off_commands": "M5"},
    )
    b.arm.travel(ArmPoint(-10, -20), 30)
    b.pick()
    assert "Y-10.000 X-20.000 C30.000" in b.tap.text
    assert "M3 S1000\n" in b.tap.text
    assert b.head.held


@pytest.mark.parametrize(
    ("name", "settings", "level", "remedy"),
    [
        ("grbl", {22: 0}, "problem", "$22=1"),
        ("grbl", {44: 7}, "problem", "$44=4"),
        ("grbl-servo", {32: 1}, "problem", "$32=0"),
        ("grbl-servo", {30: 255}, "problem", "$30=255"),
        ("grbl", {45: 1}, "problem", "every axis in $44 to $46"),
        ("grbl", {23: 4}, "problem", "$23=0"),
        ("grbl-servo", {1: 25}, "problem", "$1=255"),
        ("grbl", {1: 25}, "problem", "$1=255"),
        ("grbl", {20: 0, 131: 200}, "problem", "$131"),
        ("grbl", {20: 0}, "warning", "$20=1"),
        ("grbl", {131: 200}, "warning", "workspace.y_mm"),
        ("grbl", {110: 600}, "warning", "10 mm/s"),
        ("grbl", {122: 10}, "warning", "press_speed_mm_s"),
    ],
)
def test_the_firmwares_settings_are_reviewed_and_never_written(name, settings, level, remedy):
    b = bench(name, home=False)
    b.board.settings |= settings
    assert remedy in texts(b, level)
    assert "=" not in b.tap.text


@pytest.mark.parametrize("soft_limits", [0, 1])
def test_a_workspace_of_the_wrong_sign_prevents_homing(soft_limits):
    mirrored = changed("grbl-servo").arm.workspace.model_copy(update={"x_mm": (20, 480), "y_mm": (20, 440)})
    b = bench("grbl-servo", built_as="grbl-servo", home=False, arm={"workspace": mirrored})
    b.board.settings[20] = soft_limits
    with pytest.raises(NeedsOperator, match="mind their sign"):
        b.arm.home()
    assert b.tap.moves == []


def test_a_positive_workspace_suits_a_firmware_that_counts_up_from_its_switches():
    mirrored = changed("grbl").arm.workspace.model_copy(update={"x_mm": (2, 800)})
    b = bench("grbl", built_as="grbl", home=False, arm={"workspace": mirrored})
    b.board.settings |= {22: 9, 23: 1}
    assert texts(b, "problem") == ""


def test_a_reset_that_grbl_ignores_after_an_alarm_is_sent_again():
    b = bench("grbl-servo")
    b.board.alarm(2)
    b.board.receive(b"\x18")
    assert b"Grbl" not in b.board.output
    with pytest.raises(NeedsOperator, match="alarm 2"):
        b.arm.travel(b.spot)
    assert b.tap.text.count("\x18") > 1
    b.arm.home()


def test_a_new_program_resets_a_grbl_that_an_alarm_has_silenced():
    b = bench("grbl-servo", home=False)
    b.board.alarm(1)
    assert texts(b, "warning") == ""


@pytest.mark.parametrize(("old", "new"), [(rb"\$22=1\r\n", b""), (rb"\$1=255", b"$1=25")])
def test_one_damaged_reply_is_not_taken_for_a_wrong_setting(old, new):
    b = bench("grbl")
    b.tap.once("incoming", old, new)
    b.arm.home()
    assert b.tap.text.count("$$") == 2


def test_a_move_that_arrives_damaged_as_an_unknown_code_needs_no_operator():
    b = bench("grbl")
    b.tap.once("outgoing", b"G53", b"G5")
    with pytest.raises(RigFault, match="error 20") as raised:
        b.arm.travel(b.spot)
    assert not raised.value.needs_operator
