"""Every parser, on split, merged and corrupt bytes."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jigcell.drivers.dobot.packets import Packet, PacketSplitter
from jigcell.drivers.grbl import replies as grbl
from jigcell.drivers.link import LineSplitter
from jigcell.drivers.marlin import replies as marlin

LINES = [
    "ok",
    "error:20",
    "ALARM:2",
    "<Hold:0|WPos:-24.248,-20.000,-5.000,90.000|Bf:99,1023|Pn:PZ|WCO:1.000,2.000,3.000,0.000|A:|H:1>",
    "[PRB:-20.000,-20.000,-20.044:1]",
    "$110=500.000",
    "X:100.00 Y:50.00 Z:60.00 A:90.00 B:-45.00 Count X:2000 Y:1000 Z:2400 A:400 B:-200",
    "Resend: 12",
    "Min:  X0.00 Y0.00 Z0.00 A-720.00   Max:  X400.00 Y400.00 Z60.00 A720.00",
    "z_probe: TRIGGERED",
    "echo:i2c-reply: from:109 bytes:1 data:F3",
    "V:1234 C:1",
]
cuts = st.lists(st.integers(0, 400), max_size=12)
frames = st.builds(
    Packet, st.integers(0, 255), st.sampled_from([0, 1, 3]), st.binary(max_size=40) | st.just(b"\xaa" * 5)
)


def fed(splitter, data, at):
    ends = [0, *sorted(at), max(len(data), 400)]
    return [item for start, end in itertools.pairwise(ends) for item in splitter.feed(data[start:end])]


@given(st.lists(st.sampled_from(LINES)), st.sampled_from(["\n", "\r\n", "\r\n\r\n"]), cuts)
def test_lines_are_the_same_however_they_are_cut(lines, ending, at):
    assert fed(LineSplitter(), "".join(line + ending for line in lines).encode() + b"unfinished", at) == lines


def test_an_endless_line_is_cut_short():
    splitter = LineSplitter()
    for _ in range(100):
        splitter.feed(b"x" * 10_000)
    assert [len(line) for line in splitter.feed(b"\nok\n")] == [1024, 2]


@pytest.mark.parametrize("line", LINES)
@given(
    at=st.integers(0, 100), gone=st.integers(0, 5), noise=st.binary(max_size=8) | st.sampled_from([b"nan", b"1e999"])
)
def test_a_damaged_line_never_crashes_a_parser_or_gives_a_number_that_is_not_finite(line, at, gone, noise):
    at %= len(line)
    lines = LineSplitter().feed(line[:at].encode() + noise + line[at + gone :].encode() + b"\n")
    numbers = [*marlin.position(lines).values(), *itertools.chain(*marlin.soft_limits(lines).values())]
    numbers += [marlin.i2c_byte(lines) or 0, marlin.converter_value(lines) or 0, *marlin.endstops(lines).values()]
    for text in lines:
        numbers += getattr(reply := grbl.parse(text), "position", ())
        assert isinstance(reply, grbl.Ok) == (text == "ok")
        assert text.isascii() or marlin.kind_of(text) is marlin.LineKind.GARBLED
    assert all(map(math.isfinite, numbers))


def test_a_status_report_is_read_and_unknown_fields_are_ignored():
    assert grbl.parse(LINES[3]) == grbl.Status("Hold:0", (-24.248, -20, -5, 90), False, (1, 2, 3, 0), "PZ")


def test_a_position_is_the_target_not_the_step_counts():
    assert marlin.position(LINES) == {"X": 100, "Y": 50, "Z": 60, "A": 90, "B": -45}


@given(st.lists(frames), cuts)
def test_frames_are_the_same_however_they_are_cut(sent, at):
    assert fed(PacketSplitter(), b"".join(frame.encoded() for frame in sent), at) == sent


@given(frames, st.integers(3, 100), st.integers(1, 255))
def test_a_frame_with_a_damaged_byte_is_dropped_and_the_stream_recovers(frame, at, flip):
    data, good = bytearray(frame.encoded()), Packet(10, 0, b"good")
    data[3 + at % (len(data) - 3)] ^= flip
    found = PacketSplitter().feed(bytes(data) + good.encoded() * 30)
    assert found[-1] == good
    assert frame not in found


@given(st.binary(max_size=400), cuts)
def test_noise_gives_the_same_frames_however_it_is_cut(noise, at):
    data = noise.replace(b"\x01", b"\xaa\xaa")
    assert fed(PacketSplitter(), data, at) == PacketSplitter().feed(data)
