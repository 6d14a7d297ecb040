"""The Magician's binary packets, and its alarms. No I/O."""

from dataclasses import dataclass
from enum import IntEnum

_HEADER = b"\xaa\xaa"
READ, WRITE, QUEUE = 0, 1, 3


class Command(IntEnum):
    VERSION = 2
    POSE = 10
    ALARMS = 20
    HOME_POSE = 30
    HOME = 31
    SUCTION = 62
    SPEEDS = 81
    SPEED_RATIOS = 83
    MOVE = 84
    PIN_FUNCTION = 130
    DIGITAL_INPUT = 133
    ANALOG_INPUT = 134
    START_QUEUE = 240
    FORCE_STOP = 242
    CLEAR_QUEUE = 245
    QUEUE_INDEX = 246


_ALARMS = [
    (range(0x01), "it has restarted"),
    (range(0x10, 0x13), "the target is out of reach"),
    (range(0x13, 0x16), "the move could not be planned"),
    (range(0x20, 0x23), "the move left its reach"),
    (range(0x30, 0x34), "a joint went too fast"),
    (range(0x40, 0x4A), "a joint is at its limit"),
    (range(0x50, 0x54), "a joint lost steps"),
]


@dataclass(frozen=True)
class Packet:
    command: int
    control: int
    params: bytes = b""

    def encoded(self) -> bytes:
        body = bytes([self.command, self.control]) + self.params
        return _HEADER + bytes([len(body)]) + body + bytes([-sum(body) % 256])


class PacketSplitter:
    """Whole, sound packets from bytes that arrive in any pieces. It reads by length, as a header can occur in data."""

    def __init__(self) -> None:
        self._buffer = b""

    def feed(self, data: bytes) -> list[Packet]:
        buffer, packets = self._buffer + data, []
        while (at := buffer.find(_HEADER)) >= 0:
            buffer = buffer[at:]
            if len(buffer) < 3 or len(buffer) < (size := buffer[2] + 4):
                break
            if size >= 6 and sum(buffer[3:size]) % 256 == 0:
                packets.append(Packet(buffer[3], buffer[4] & QUEUE, buffer[5 : size - 1]))
                buffer = buffer[size:]
            else:
                buffer = buffer[1:]
        self._buffer = buffer if at >= 0 else buffer[-1:]
        return packets


def alarm_text(bits: bytes) -> str:
    """Empty if none is set."""
    mask = int.from_bytes(bits, "little")
    return "; ".join(
        f"{next((text for codes, text in _ALARMS if code in codes), 'see the manual')} (0x{code:02X})"
        for code in range(mask.bit_length())
        if mask >> code & 1
    )
