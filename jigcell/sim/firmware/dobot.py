"""A Dobot Magician, with the quirks recorded from Dobot's own virtual arm."""

import math
import struct
from collections import deque
from dataclasses import dataclass
from functools import partial

from jigcell.config.arm import Switch
from jigcell.config.vacuum import VacuumSensor
from jigcell.drivers.dobot.frames import QUEUE, READ, Frame, FrameSplitter
from jigcell.sim.firmware.board import Board
from jigcell.sim.firmware.motors import Counts
from jigcell.sim.firmware.sensors import vacuum_reading
from jigcell.sim.mechanism import Mechanism

_NONE_YET, _BUSY = 2**64 - 1, 2**64 - 2
_HOMING_S = 15.0
_OUT_OF_REACH, _WRIST_LIMIT = 0x22, 0x46
_BASE_DEG, _WRIST_DEG = 125.0, 150.0
_SAMPLES = 50
_STALE_S = 0.1
"""A frame that stops halfway for this long is dropped. Assumed."""
_SETTINGS = {30, 80, 81, 83, 130}
_PULLED_TO = {5: 1, 6: 0}
"""The level of an open input, by the pin's function."""


@dataclass(frozen=True)
class DobotMachine:
    radius_mm: tuple[float, float] = (150.0, 320.0)
    switch: Switch | None = None
    sensor: VacuumSensor | None = None


class DobotBoard(Board):
    _heard_s: float

    def __init__(self, machine: DobotMachine, mechanism: Mechanism) -> None:
        super().__init__(mechanism)
        self._machine = machine
        self._home: Counts = (240.0, 0.0, 145.0, 0.0)
        self.motors.home(self._home)
        self._boot()

    def receive(self, data: bytes) -> None:
        if self.now_s > self._heard_s + _STALE_S:
            self._splitter = FrameSplitter()
        self._heard_s = self.now_s
        for frame in self._splitter.feed(data):
            try:
                answer = self._answer(frame)
            except (struct.error, IndexError):
                continue
            if answer is not None:
                self._emit(Frame(frame.command, frame.control, answer).encoded())
            self._work()

    def raise_alarm(self, code: int) -> None:
        self._alarms |= 1 << code

    def _boot(self) -> None:
        """The two arm joints have sensors, but the base takes wherever it stands for straight ahead."""
        x, y, z, _ = self.motors.counts
        self.motors.forget(struct.unpack("<4f", struct.pack("<4f", math.hypot(x, y), 0, z, 0)))
        self._splitter, self._heard_s = FrameSplitter(), self.now_s
        self._queue: deque[tuple[int, Frame]] = deque()
        self._issued, self._index, self._under_way, self._alarms = 1, _NONE_YET, _NONE_YET, 0
        self._speeds: Counts = (100.0, 100.0, 100.0, 100.0)
        self._running, self._suction = False, bytes(2)
        self._pin_functions: dict[int, int] = {}
        self._levels: dict[int, int] = {}

    def _answer(self, frame: Frame) -> bytes | None:
        """None for a command that it does not know, which gets no reply."""
        if frame.control == READ:
            return self._read(frame)
        if frame.control != QUEUE:
            return b"" if self._write(frame) else None
        if frame.command not in {31, 62, 84} | _SETTINGS:
            return None
        if frame.command == 84:
            struct.unpack("<B4f", frame.params)
        self._issued += 1
        self._queue.append((self._issued, frame))
        return struct.pack("<Q", self._issued)

    def _read(self, frame: Frame) -> bytes | None:
        sensor = self._machine.sensor
        if frame.command == 10:
            x, y, z, turn = self.motors.live(self.now_s)
            base = math.degrees(math.atan2(y, x))
            return struct.pack("<8f", x, y, z, turn, base, 0, 0, turn - base)  # The two arm joints are not modelled.
        if frame.command == 133:
            return bytes([frame.params[0], self._level(frame.params[0])])
        if frame.command == 134:
            reading = vacuum_reading(sensor, self._suction == b"\1\1", self.mechanism)
            return struct.pack(
                "<BH", frame.params[0], max(reading, 0) if sensor and frame.params[0] == sensor.channel else 0
            )
        return {
            20: self._alarms.to_bytes(16, "little"),
            62: self._suction,
            246: struct.pack("<Q", _BUSY if self._waiting else self._index),
            247: struct.pack("<Q", 500 - len(self._queue)),
        }.get(frame.command)

    def _level(self, pin: int) -> int:
        """A floating pin is assumed to keep the level that it last had."""
        switch = self._machine.switch
        if switch and pin == switch.pin and self.mechanism.touching:
            self._levels[pin] = switch.closed_level
        else:
            self._levels[pin] = _PULLED_TO.get(self._pin_functions.get(pin, 0), self._levels.get(pin, 0))
        return self._levels[pin]

    def _write(self, frame: Frame) -> bool:
        match frame.command:
            case 20:
                self._alarms = 0
            case 30:
                self._home = struct.unpack("<4f", frame.params)
            case 62:
                self._suction = frame.params
                self.mechanism.set_vacuum(frame.params == b"\1\1")
            case 81:
                self._speeds = tuple(max(0.1, value) for value in struct.unpack("<4f", frame.params))
            case 130:
                self._pin_functions[frame.params[0]] = frame.params[1]
            case 240:
                self._running = True
            case 242:
                self.motors.halt(self.now_s)
                self._running, self._waiting, self._index = False, None, self._under_way
            case 245:
                self._queue.clear()
            case other:
                return other in _SETTINGS
        return True

    def _work(self) -> None:
        while self._running and self._queue and not self._waiting:
            self._under_way, frame = self._queue.popleft()
            if frame.command == 31:
                self._when_still(self._finish_homing, _HOMING_S)
            elif frame.command == 84:
                self._move(struct.unpack("<B4f", frame.params)[1:])
            else:
                self._write(frame)
                self._finish(None)

    def _finish_homing(self) -> None:
        self.motors.drag_to(self._home)  # Assumes the worst: that it swings round without lifting.
        self.motors.home(self._home)
        self._finish(None)

    def _move(self, end: Counts) -> None:
        """A line that leaves the reach is followed as far as it can be, and then counts as done."""
        start, reached, alarm = self.motors.counts, end, None
        for n in range(1, _SAMPLES + 1) if math.dist(start, end) > 1 else [_SAMPLES]:
            if alarm := self._limit(_between(start, end, n / _SAMPLES)):
                reached = _between(start, end, (n - 1) / _SAMPLES)
                break
        speed, turn_speed, acceleration, turn_acceleration = self._speeds
        speeds, accelerations = (*[speed] * 3, turn_speed), (*[acceleration] * 3, turn_acceleration)
        least_s = math.dist(start[:3], reached[:3]) / speed
        self.motors.queue(self.now_s, reached, least_s, speeds, accelerations, acceleration)
        self._when_still(partial(self._finish, alarm))

    def _limit(self, at: Counts) -> int | None:
        base = math.degrees(math.atan2(at[1], at[0]))
        nearest, furthest = self._machine.radius_mm
        if not (nearest <= math.hypot(at[0], at[1]) <= furthest and abs(base) <= _BASE_DEG and math.isfinite(at[2])):
            return _OUT_OF_REACH
        return None if abs(at[3] - base) <= _WRIST_DEG else _WRIST_LIMIT

    def _finish(self, alarm: int | None) -> None:
        self._index = self._under_way
        if alarm:
            self.raise_alarm(alarm)


def _between(start: Counts, end: Counts, part: float) -> Counts:
    return tuple(a + part * (b - a) for a, b in zip(start, end, strict=True)) if part else start
