import pytest

from jigcell.drivers import ArmPoint, Link, NeedsOperator, RigFault, SafeArm, Stopped
from jigcell.drivers.link import Notes
from jigcell.drivers.marlin.driver import Marlin
from jigcell.drivers.marlin.replies import numbered
from tests.drivers.bench import bench, changed, texts


def test_lines_carry_a_number_and_a_checksum():
    assert numbered(0, "M110 N0") == b"N0 M110 N0*125\n"
    assert numbered(2, "G0 X20") == b"N2 G0 X20*81\n"


def test_a_board_that_does_not_reset_needs_no_boot_text():
    b = bench("marlin", home=False, arm={"boot_s": 2})
    b.board.output.clear()
    b.arm.home()
    assert b.arm.homed


@pytest.mark.parametrize(("old", "new"), [(b"X216", b"X916"), (rb"\*\d+", b""), (rb"N\d+", b"N999")])
def test_a_line_damaged_on_the_way_is_sent_again_and_runs_once(old, new):
    b, ran = bench("marlin"), []
    move_to = b.head.move_to
    b.head.move_to = lambda pose: (ran.append(pose.point), move_to(pose))
    b.tap.once("outgoing", old, new)
    b.arm.travel(b.spot)
    assert b.tap.sent[0] == b.tap.sent[1]
    assert ran == [b.spot]


def test_a_line_that_is_always_damaged_is_given_up():
    b = bench("marlin")
    b.tap.outgoing = lambda data: data.replace(b"X2", b"X3")
    with pytest.raises(RigFault, match="damaged 4 times"):
        b.arm.travel(b.spot)


@pytest.mark.parametrize("mishap", ["corrupt_next_reply", "drop_next_reply"])
def test_a_spoilt_ok_stops_the_machine_and_the_move_is_not_sent_again(mishap):
    b = bench("marlin")
    getattr(b.world.port, mishap)()
    with pytest.raises(RigFault, match=r"garbled|did not answer"):
        b.arm.travel(b.spot)
    assert len(b.tap.moves) == 1
    assert b.tap.sent[-1] == b"\nM410\n"


def test_a_restart_that_goes_unheard_shows_in_the_line_numbers():
    b = bench("marlin")
    b.world.port.drop_next_reply()
    b.world.port.reboot()
    was = b.head.pose
    with pytest.raises(RigFault, match="lost count"):
        b.arm.travel(b.spot)
    b.settle()
    assert b.head.pose == was


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b'echo:Unknown command: "M106"\nok', "does not know M106"),
        (b"Error:Protected Pin\nok", "Protected Pin"),
        (b"Error:Printer stopped due to errors. Fix the error and use M999 to restart.\nok", "stopped due to errors"),
        (b"Error:Printer halted. kill() called!", "reset button"),
        (b"echo:busy: paused for user", "its own panel"),
    ],
)
def test_ok_does_not_mean_success(reply, cause):
    b = bench("marlin")
    b.tap.once("incoming", b"ok", reply)
    with pytest.raises(NeedsOperator, match=cause):
        b.arm.grip()


def test_advanced_ok_crlf_and_chatter_are_taken():
    b = bench("marlin", home=False)
    b.tap.incoming = lambda data: data.replace(b"ok\n", b" T:21.0 /0.0\r\necho:SD card ok\nok N7 P15 B3\r\n")
    b.arm.home()
    b.pick()
    assert b.arm.holding()


def test_keep_alives_extend_the_wait_for_a_slow_machine():
    b = bench("marlin", built_as=changed("marlin", arm={"speed_mm_s": 10}))
    start_s = b.world.clock.now_s()
    b.arm.travel(b.spot)
    assert b.world.clock.now_s() - start_s > 35


def test_a_target_that_the_firmware_clamps_is_foreseen_and_noticed():
    narrow = changed("marlin").arm.workspace.model_copy(update={"x_mm": (0, 200)})
    b = bench("marlin", built_as=changed("marlin", arm={"workspace": narrow}), home=False)
    assert any("X moves short outside 0 to 200" in check.text for check in b.arm.examine())
    b.arm.home()
    with pytest.raises(RigFault, match="reports x 200"):
        b.arm.travel(b.spot)


def test_the_motors_stay_on_through_a_long_pause():
    b = bench("marlin")
    b.world.clock.sleep(600)
    b.arm.travel(b.spot)
    assert b.head.pose.point == b.spot


def test_a_turn_with_a_tiny_step_goes_at_the_turns_speed():
    b = bench("marlin")
    b.arm.travel(ArmPoint(0.02, 0), 0)
    assert b.tap.moves == ["G1 X0.020 F24000", "G1 A0.000 F43200"]


def test_after_a_restart_the_lift_is_only_enough_to_clear_the_pieces():
    b = bench("marlin")
    b.world.port.reboot()
    b.arm.home()
    assert b.tap.moves[:2] == ["G1 Z8.000 F1200", "G28"]


def test_lifts_do_not_add_up_when_homing_is_cut_short_and_both_sides_restart(tmp_path):
    b = bench("marlin")
    for _ in range(3):
        b.world.port.reboot()
        link = Link(b.tap, b.world.clock, Notes(tmp_path))
        arm = SafeArm(b.rig, Marlin(b.rig, link), link)
        b.after(1.5, arm.stop)
        with pytest.raises(Stopped):
            arm.home()
        assert b.head.pose.z_mm == pytest.approx(b.rig.arm.safe_z_mm + 8)
    b.world.port.reboot()
    arm.clear_stop()
    arm.home()
    assert list(tmp_path.iterdir()) == []


def test_a_lift_that_was_cut_short_is_finished():
    b = bench("marlin")
    b.pick()
    b.arm.release()
    b.world.port.reboot()
    b.after(0.45, b.arm.stop)
    with pytest.raises(Stopped):
        b.arm.home()
    assert b.tap.moves[-1] == "G1 Z8.000 F1200"
    b.arm.clear_stop()
    b.arm.home()
    assert (b.tap.moves.count("G1 Z8.000 F1200"), b.head.collisions) == (2, 0)


def test_a_line_that_runs_twice_after_a_quick_stop_does_not_put_the_replies_out_of_step():
    b = bench("marlin")
    b.board.receive(b"M410\nM118 E1 twice\n")
    b.settle()
    assert b.board.output.count(b"echo:twice") == 2
    b.board.output.clear()
    b.after(0.2, b.arm.stop)
    with pytest.raises(Stopped):
        b.arm.travel(b.spot)
    b.arm.clear_stop()
    b.arm.home()
    b.pick()
    assert b.arm.holding()


def test_moves_that_the_firmware_would_drop_are_made():
    b = bench("marlin")
    b.arm.travel(b.spot, 360)
    was_deg = b.head.pose.turn_deg
    for turn_deg in (361, 361.1, 360.1, 359):
        b.arm.travel(b.spot, turn_deg)
        assert b.head.pose.turn_deg - was_deg == pytest.approx(turn_deg - 360)
    heights, move_to = [], b.head.move_to
    b.head.move_to = lambda pose: (heights.append(pose.z_mm), move_to(pose))
    for z_mm in (15, 14.9, 14.8, 14.9):
        b.arm.jog_z(z_mm)
        assert b.head.pose.z_mm == pytest.approx(z_mm)
    assert min(heights) == pytest.approx(14.8)


@pytest.mark.parametrize("stopped", [False, True])
def test_closing_lets_the_motors_rest_again(stopped):
    b = bench("marlin")
    assert b.board.settings["M84 S"] == 0
    if stopped:
        b.arm.stop()
    b.arm.close()
    b.settle()
    assert b.board.settings["M84 S"] == 120


def test_a_workspace_beyond_the_travel_is_a_problem_without_soft_endstops():
    wide = changed("marlin").arm.workspace.model_copy(update={"x_mm": (0, 600)})
    b = bench("marlin", built_as="marlin", home=False, arm={"workspace": wide})
    b.board.soft_endstops = False
    assert "Nothing would stop X" in texts(b, "problem")


@pytest.mark.parametrize(
    "sensor", [{"kind": "m3426", "address": 0, "gain": 2}, {"address": 88, "multiplexer_address": 113}], ids=str
)
def test_the_sensors_addresses_are_settings(sensor):
    b = bench("marlin", vacuum={"sensor": {"kind": "lumenpnp", "open_reading": 9, "sealed_reading": 900} | sensor})
    b.pick()
    assert b.arm.vacuum_reading() == 900


def test_only_the_operator_kills_the_board_during_homing():
    b = bench("marlin")
    b.after(0.9, b.world.port.corrupt_next_reply)
    with pytest.raises(RigFault, match="garbled"):
        b.arm.home()
    b.arm.home()
    b.after(0.9, b.arm.stop)
    with pytest.raises(Stopped):
        b.arm.home()
    assert b.tap.text.count("M112") == 1
    b.arm.clear_stop()
    with pytest.raises(RigFault, match="reset button"):
        b.arm.home()


@pytest.mark.parametrize(
    ("built_as", "wanted", "remedy"),
    [
        ({}, {"arm": {"sensing": "switch"}}, "no input z_probe"),
        ({"arm": {"sensing": "switch"}}, {"arm": {"sensing": "probe"}}, "G38_PROBE_TARGET"),
        ({}, {"arm": {"axes": {"turn": "B"}}}, "no B axis"),
    ],
)
def test_what_the_firmware_lacks_is_found_before_any_move(built_as, wanted, remedy):
    b = bench("marlin", built_as=changed("marlin", **built_as), home=False, **wanted)
    with pytest.raises(NeedsOperator, match=remedy):
        b.arm.home()
    assert b.tap.moves == []


@pytest.mark.parametrize(("kind", "sealed"), [("lumenpnp", -3_000_000), ("lumenpnp", 4_000_001), ("m3426", 20_000)])
def test_the_vacuum_sensor_gives_the_present_reading(kind, sealed):
    b = bench("marlin", vacuum={"sensor": {"kind": kind, "open_reading": 1000, "sealed_reading": sealed}})
    b.arm.grip()
    assert b.arm.vacuum_reading() == 1000
    b.pick()
    assert b.arm.vacuum_reading() == sealed


def test_a_build_without_the_light_or_the_sensor_still_works_with_warnings():
    b = bench("marlin", built_as=changed("marlin", vacuum={"sensor": None}), arm={"start_commands": "M355 S1"})
    b.pick()
    assert b.arm.holding() is None
    assert [check.level for check in b.arm.examine()] == ["ok", "warning", "warning"]


def test_a_failed_or_halfway_reading_says_nothing():
    b = bench("marlin")
    b.pick()
    b.tap.once("incoming", rb"echo:i2c.*\n", b"")
    assert b.arm.holding() is None
    b.tap.once("incoming", rb"data:..", b"data:E3")
    assert b.arm.holding() is None
    assert b.arm.holding() is True
