"""What every driver must do. JIGCELL_RIGS adds rig files, such as one for a driver from another package."""

import math
import os
import pickle
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from jigcell.config import PROFILES, load_rig
from jigcell.drivers import ArmPoint, NeedsOperator, NoContact, Refused, RigFault, Stopped, open_arm
from tests.drivers.bench import GRBLS, bench, changed, profile

RIGS = {
    **{name: profile(name) for name in PROFILES},
    "grbl-fluidnc": changed(GRBLS["fluidnc"], arm={"press_speed_mm_s": 12}),
    "grbl-switch": changed("grbl", arm={"sensing": "switch"}),
    "marlin-probe": changed("marlin", arm={"sensing": "probe"}),
    "marlin-switch": changed("marlin", arm={"sensing": "switch"}),
    "dobot-camera": changed(
        "dobot",
        arm={"sensing": "camera"},
        vacuum={"sensor": {"kind": "analog", "channel": 9, "open_reading": 900, "sealed_reading": 3000}},
    ),
    **{path: load_rig(Path(path)) for path in os.environ.get("JIGCELL_RIGS", "").split(os.pathsep) if path},
}
every_rig = pytest.mark.parametrize("rig", RIGS.values(), ids=RIGS)
SENSING = {name: rig for name, rig in RIGS.items() if rig.arm.sensing != "camera"}
every_rig_with_a_switch = pytest.mark.parametrize("rig", SENSING.values(), ids=SENSING)


def assert_recovers(b):
    assert not b.arm.homed
    with pytest.raises(Refused, match="Home it"):
        b.arm.travel(b.spot)
    b.arm.home()
    b.arm.travel(b.spot)
    assert b.head.pose.values[:3] == pytest.approx((b.spot.x_mm, b.spot.y_mm, b.rig.arm.safe_z_mm), abs=0.01)
    assert b.head.collisions == 0


@every_rig
def test_a_piece_is_picked_turned_and_set_down(rig):
    b = bench(rig)
    body, sensed = b.world.bodies[0], rig.vacuum.sensor is not None
    was, contact_mm = body.turn, b.pick()
    assert contact_mm == (None if rig.arm.sensing == "camera" else pytest.approx(b.top_mm, abs=0.12))
    assert b.arm.holding() is (True if sensed else None)
    turn_deg = sum(b.arm.turn_range_deg(b.spot)) / 2 + 40
    turned = math.radians(turn_deg - b.arm.pose.turn_deg)
    b.arm.travel(b.spot, turn_deg)
    b.press()
    b.arm.release()
    b.arm.rise()
    assert b.arm.holding() is (False if sensed else None)
    assert body.position == pytest.approx(complex(b.spot.x_mm, b.spot.y_mm), abs=0.01)
    assert body.turn / was == pytest.approx(complex(math.cos(turned), math.sin(turned)), abs=1e-3)
    assert (b.head.picks, b.head.collisions, b.head.held) == (1, 0, None)


@every_rig
def test_nothing_moves_before_homing(rig):
    b = bench(rig, home=False)
    was = b.head.pose
    assert [check for check in b.arm.examine() if check.level != "ok"] == []
    for act in (b.press, b.arm.rise, b.arm.grip, lambda: b.arm.travel(b.spot), lambda: b.arm.jog_z(b.top_mm)):
        with pytest.raises(Refused):
            act()
    b.settle()
    assert (b.tap.moves, b.head.pose) == ([], was)


@every_rig
def test_a_target_outside_the_workspace_is_refused_not_clipped(rig):
    b, space = bench(rig), rig.arm.workspace
    for act in (
        lambda: b.arm.travel(ArmPoint(space.x_mm[1] + 0.01, b.spot.y_mm)),
        lambda: b.arm.travel(ArmPoint(math.nan, b.spot.y_mm)),
        lambda: b.arm.travel(b.spot, b.arm.turn_range_deg(b.spot)[1] + 0.1),
        lambda: b.arm.travel(b.spot, math.nan),
        lambda: b.arm.press(space.z_mm[0] - 0.1, b.top_mm),
        lambda: b.arm.press(b.top_mm, math.nan),
        lambda: b.arm.press(b.top_mm, b.top_mm - 1),
        lambda: b.arm.jog_z(space.z_mm[1] + 0.1),
    ):
        with pytest.raises(Refused):
            act()
    assert b.tap.sent == []
    assert b.arm.homed


@every_rig
def test_a_pressed_nozzle_rises_before_it_travels_or_homes(rig):
    b = bench(rig)
    b.pick()
    b.arm.travel(b.spot)
    b.press()
    b.arm.home()
    assert (b.head.collisions, b.head.held) == (0, None)
    assert b.world.bodies[0].position == pytest.approx(complex(b.spot.x_mm, b.spot.y_mm), abs=0.01)


@every_rig_with_a_switch
def test_a_press_that_meets_nothing_ends_within_the_spring(rig):
    b = bench(rig)
    b.arm.travel(b.spot)
    lowest, move_to = [], b.head.move_to
    b.head.move_to = lambda pose: (lowest.append(pose.z_mm), move_to(pose))
    with pytest.raises(NoContact):
        b.arm.press(rig.table.z_mm + 4, rig.table.z_mm + 5)
    assert rig.table.z_mm + 4 - rig.nozzle.spring_travel_mm < min(lowest) < rig.table.z_mm + 2
    assert b.arm.pose.z_mm == b.head.pose.z_mm == rig.arm.safe_z_mm


@every_rig_with_a_switch
def test_a_switch_that_closes_early_stops_the_work_unless_a_stray_piece_is_allowed_for(rig):
    b = bench(rig)
    b.arm.travel(b.piece)
    with pytest.raises(NeedsOperator, match="closed early"):
        b.arm.press(b.top_mm - 2, b.top_mm - 1)
    assert b.head.pose.z_mm == pytest.approx(rig.arm.safe_z_mm)
    assert b.arm.press(b.top_mm - 2, b.top_mm - 1, stray_mm=2) == pytest.approx(b.top_mm, abs=0.12)
    assert b.head.collisions == 0


@every_rig_with_a_switch
def test_a_switch_that_is_stuck_closed_is_a_fault(rig, monkeypatch):
    b = bench(rig)
    b.arm.travel(b.spot)
    monkeypatch.setattr(type(b.head), "touching", True)
    with pytest.raises(NeedsOperator, match="closed at safe height"):
        b.press()


@every_rig_with_a_switch
def test_jogging_down_ends_on_contact(rig):
    b = bench(rig)
    b.arm.travel(b.piece)
    for _ in range(2):
        b.arm.jog_z(rig.arm.workspace.z_mm[0])
    assert b.arm.touching()
    assert b.head.collisions == 0


@every_rig
@pytest.mark.parametrize("mishap", ["reboot", "close"])
@pytest.mark.parametrize("moving", [False, True])
def test_a_reboot_or_a_lost_port_makes_the_position_unknown(rig, mishap, moving):
    b = bench(rig)
    b.pick()
    b.tap.sent.clear()
    if moving:
        b.after(0.15, getattr(b.world.port, mishap))
    else:
        getattr(b.world.port, mishap)()
    with pytest.raises(RigFault) as raised:
        b.arm.travel(b.spot)
    assert not raised.value.needs_operator
    if mishap == "reboot" and not moving:
        assert b.tap.moves == []
    assert_recovers(b)


@every_rig
def test_a_silent_firmware_is_a_fault_within_seconds(rig):
    b = bench(rig)
    b.tap.incoming, start_s = lambda _: b"", b.world.clock.now_s()
    with pytest.raises(RigFault):
        b.arm.travel(b.spot)
    assert b.world.clock.now_s() - start_s < 3 * rig.arm.reply_timeout_s
    assert len(b.tap.moves) <= 1
    with pytest.raises(RigFault, match=r"arm\.port"):
        b.arm.home()
    b.tap.incoming = lambda data: data
    if b.tap.text.endswith("?") and "!" in b.tap.text:  # A Grbl that was still moving has been left in a hold.
        b.board.receive(b"~")
    assert_recovers(b)


@pytest.mark.parametrize("name", ["grbl", "marlin"])
def test_a_board_that_is_slow_to_start_is_waited_for_and_boot_s_is_named(name):
    b = bench(name, home=False)
    b.board.boot_s = 12
    b.world.port.reboot()
    assert re.search(r"Raise arm.boot_s to 1[2-4]", " ".join(check.text for check in b.arm.examine()))
    b.board.boot_s = 40
    b.world.port.reboot()
    with pytest.raises(RigFault, match=r"raise arm\.boot_s"):
        b.arm.home()


@every_rig
def test_a_firmware_that_never_stops_talking_cannot_hold_the_driver(rig):
    b = bench(rig)

    def chatter(_):
        b.world.clock.sleep(0.3)
        return b"echo:busy: processing\n" if rig.arm.protocol == "marlin" else b"[MSG:more]\r\n"

    b.tap.read = chatter
    start_s = b.world.clock.now_s()
    with pytest.raises(RigFault):
        b.arm.travel(b.spot)
    assert b.world.clock.now_s() - start_s < rig.arm.motion_timeout_s + 10


@every_rig
def test_a_stop_halts_the_move_and_holds_until_it_is_cleared(rig):
    b = bench(rig)
    b.arm.travel(b.spot)
    b.after(0.15, b.arm.stop)
    with pytest.raises(Stopped):
        b.arm.travel(b.piece)
    b.settle()
    assert math.dist(b.head.pose.values[:2], (b.piece.x_mm, b.piece.y_mm)) > 20
    for act in (b.arm.home, b.arm.rise, b.arm.checkpoint):
        with pytest.raises(Stopped):
            act()
    b.arm.clear_stop()
    assert_recovers(b)


@every_rig
def test_a_stop_ends_homing(rig):
    b = bench(rig)
    b.arm.travel(b.spot)
    b.after(0.9, b.arm.stop)
    with pytest.raises(Stopped):
        b.arm.home()
    b.settle()
    assert b.head.pose.point == b.spot
    assert len(b.tap.moves) > 1


@every_rig
@pytest.mark.parametrize("stopped", [False, True])
def test_closing_switches_the_vacuum_off(rig, stopped):
    b = bench(rig)
    b.pick()
    if stopped:
        b.after(0.02, b.arm.stop)
        with pytest.raises(Stopped):
            b.arm.travel(b.spot)
    b.arm.close()
    b.settle()
    assert b.head.held is None


@every_rig
def test_a_new_program_takes_over_from_one_killed_in_the_middle_of_a_command(rig):
    b = bench(rig)
    b.pick()
    b.arm.rise()
    b.after(0.1, b.world.port.close)
    with pytest.raises(RigFault):
        b.arm.travel(b.spot)
    b.board.receive(b.tap.sent[-2][:3])
    b.arm = open_arm(rig, b.tap, b.world.clock)
    assert_recovers(b)


@every_rig
def test_the_emulator_can_be_pickled_in_the_middle_of_a_move(rig):
    b, saved = bench(rig), []
    b.after(0.1, lambda: saved.append(pickle.dumps(b.world)))
    b.arm.travel(b.piece)
    world = pickle.loads(saved[0])
    arm = open_arm(rig, world.port, world.clock)
    arm.home()
    arm.travel(b.spot)
    assert world.mechanism.pose.values[:2] == pytest.approx((b.spot.x_mm, b.spot.y_mm), abs=0.01)


@every_rig
@pytest.mark.parametrize("chunk", [1, 7])
def test_replies_may_arrive_in_any_pieces(rig, chunk):
    b = bench(rig, home=False)
    b.tap.chunk = chunk
    b.arm.home()
    b.pick()
    assert b.head.held is b.world.bodies[0]


def spoil(data, how, place, noise):
    at = place % len(data)
    return {
        "drop": b"",
        "cut": data[:at],
        "replace": data[:at] + noise[:1] + data[at + 1 :],
        "insert": data[:at] + noise + data[at:],
        "repeat": data * 2,
    }[how]


@pytest.mark.parametrize("name", [name for name in RIGS if "-" not in name or name == "marlin-probe"])
@settings(max_examples=100, phases=[Phase.generate])  # Shrinking takes minutes.
@given(
    nth=st.integers(0, 45),
    how=st.sampled_from(["drop", "cut", "replace", "insert", "repeat"]),
    place=st.integers(0, 80),
    noise=st.binary(min_size=1, max_size=6),
    chunk=st.sampled_from([None, 1, 5]),
)
def test_no_damage_to_a_reply_hangs_crashes_or_repeats_a_move(name, nth, how, place, noise, chunk):
    b, count = bench(RIGS[name]), iter(range(10**6))
    b.tap.incoming = lambda data: spoil(data, how, place, noise) if next(count) == nth else data
    b.tap.chunk, start_s = chunk, b.world.clock.now_s()
    with suppress(RigFault):
        b.pick()
        b.arm.travel(b.spot)
        assert b.head.pose.distance_mm(b.arm.pose) < 0.01
    assert all(first != second for first, second in zip(b.tap.moves, b.tap.moves[1:], strict=False))
    assert b.world.clock.now_s() - start_s < 30
    b.tap.incoming = lambda data: data
    b.arm.home()
    assert b.head.collisions == 0
