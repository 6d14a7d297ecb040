import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jigcell.config.arm import Ring
from jigcell.drivers import ArmPoint, NeedsOperator, Refused, RigFault
from jigcell.drivers.dobot.packets import Packet, PacketSplitter, alarm_text
from tests.drivers.bench import bench, changed

MOVE_REPLY = rb"(?s)\xaa\xaa\x0a\x54.*"


def on_ring(radius_mm, bearing_deg):
    return ArmPoint(radius_mm * math.cos(math.radians(bearing_deg)), radius_mm * math.sin(math.radians(bearing_deg)))


def test_a_frame_is_laid_out_as_documented():
    move = Packet(84, 3, struct.pack("<B4f", 2, 200, 0, 20, 0))
    assert move.encoded().hex() == "aaaa13540302" + "00004843" + "00000000" + "0000a041" + "00000000" + "3b"


def test_a_header_in_the_data_a_zero_checksum_and_routing_bits_are_taken():
    data = Packet(10, 0, b"\xaa\xaa\xa2").encoded() + Packet(10, 0x31).encoded()
    assert data[8] == 0
    assert PacketSplitter().feed(b"\x00" + data) == [Packet(10, 0, b"\xaa\xaa\xa2"), Packet(10, 1)]


def test_alarm_n_is_bit_n():
    assert alarm_text(bytes([0, 0, 0, 0, 4]) + bytes(11)) == "the move left its reach (0x22)"
    assert alarm_text(bytes(16)) == ""


@pytest.mark.parametrize("point", [ArmPoint(100, 0), on_ring(250, 130), ArmPoint(300, 300)])
def test_the_workspace_is_a_ring_not_a_box(point):
    b = bench("dobot")
    with pytest.raises(Refused, match="outside"):
        b.arm.travel(point)


def test_the_wrists_range_turns_with_the_base():
    b = bench("dobot")
    assert b.arm.turn_range_deg(on_ring(250, 100)) == pytest.approx((-45, 245))
    b.arm.travel(on_ring(250, 100), 240)
    b.arm.travel(on_ring(250, 0))
    assert b.arm.pose.turn_deg == pytest.approx(145)


def edge(low, high):
    return st.sampled_from([low, high]) | st.floats(low, high)


@given(st.lists(st.tuples(edge(165, 315), edge(-120, 120), edge(-145, 145)), min_size=2, max_size=4))
def test_any_two_poses_in_the_ring_are_joined_without_an_alarm(stops):
    b = bench("dobot")
    for radius_mm, bearing_deg, wrist_deg in stops:
        b.arm.travel(on_ring(radius_mm, bearing_deg), bearing_deg + wrist_deg)
    assert b.head.pose.values == pytest.approx(b.arm.pose.values, abs=0.01)


def test_a_way_round_the_base_that_would_leave_the_box_is_refused():
    walled = changed("dobot").arm.workspace.model_copy(update={"x_mm": (-160, 100)})
    b = bench("dobot", arm={"workspace": walled}, table={"assembly": {"x_mm": (0, 90), "y_mm": (200, 290)}})
    b.arm.travel(on_ring(250, 100))
    with pytest.raises(Refused, match="no way"):
        b.arm.travel(on_ring(250, -100))


def test_a_move_that_counts_as_done_but_fell_short_is_a_fault_and_homing_clears_it():
    ring = Ring(radius_mm=(165, 450), bearing_deg=(-120, 120))
    b = bench("dobot", arm={"workspace": changed("dobot").arm.workspace.model_copy(update={"ring": ring})})
    with pytest.raises(NeedsOperator, match="0x22"):
        b.arm.travel(ArmPoint(310, 310))
    assert any("0x22" in check.text for check in b.arm.examine())
    b.arm.home()
    b.arm.travel(b.spot)


def test_lost_steps_are_a_fault():
    b = bench("dobot")
    b.after(0.1, lambda: b.board.raise_alarm(0x51))
    with pytest.raises(NeedsOperator, match="lost steps"):
        b.arm.travel(b.piece)


@pytest.mark.parametrize("mishap", ["corrupt_next_reply", "drop_next_reply"])
def test_a_read_is_tried_again(mishap):
    b = bench("dobot")
    getattr(b.world.port, mishap)()
    assert b.arm.touching() is False
    assert len(b.tap.sent) == 2


@pytest.mark.parametrize("reply", [b"", b"\xaa\xaa\x0a\x54\x03" + bytes(9)])
def test_a_move_is_never_tried_again(reply):
    b = bench("dobot")
    b.tap.once("incoming", MOVE_REPLY, reply)
    with pytest.raises(RigFault, match="missing or garbled"):
        b.arm.travel(b.spot)
    assert len(b.tap.moves) == 1
    assert [data[3] for data in b.tap.sent[-2:]] == [242, 245]


def test_a_queue_that_does_not_run_is_noticed():
    b = bench("dobot")
    b.board.receive(Packet(242, 1).encoded())
    with pytest.raises(RigFault, match="has not made it"):
        b.arm.travel(b.spot)


def test_an_index_that_is_reached_early_is_not_taken_for_arrival():
    b = bench("dobot")

    def eager(data):
        if data[3] == 84:
            issued[:] = [data[5:13]]
        return Packet(246, 0, issued[0]).encoded() if data[3] == 246 and issued else data

    issued, b.tap.incoming = [], eager
    b.arm.travel(on_ring(250, 20))
    assert b.head.pose.values == pytest.approx(b.arm.pose.values, abs=0.01)


def test_the_switchs_pin_and_level_are_settings():
    b = bench("dobot", arm={"switch": {"pin": 5, "closed_level": 1, "step_mm": 0.05}})
    assert b.pick() == pytest.approx(b.top_mm, abs=0.08)


@pytest.mark.parametrize("closed_level", [0, 1])
def test_the_switchs_pin_is_pulled_to_its_open_level(closed_level):
    b = bench("dobot", arm={"switch": {"closed_level": closed_level}})
    b.pick()
    b.arm.rise()
    assert b.arm.touching() is False
