"""Emulates a Dobot Magician, with the quirks recorded from Dobot's own virtual arm."""

import math
import struct
from collections import deque
from dataclasses import dataclass
from functools import partial

from jigcell.config.arm import Switch, VacuumSensor
from jigcell.drivers.dobot.packets import QUEUE, READ, Command, Packet, PacketSplitter
from jigcell.sim.firmware.board import Board, vacuum_reading
from jigcell.sim.firmware.motors import Counts, Mechanism, interpolate

_NONE_YET, _BUSY = 2**64 - 1, 2**64 - 2  # The queue index before any command has run, and while one runs.
_OUT_OF_REACH, _WRIST_LIMIT = 0x22, 0x46  # Alarm codes.
_BASE_DEG, _WRIST_DEG = 125.0, 150.0  # Joint limits, as a ROS driver for the Magician has them.
_JOINT_SPEEDS, _QUEUE_SPACE = 80, 247  # Commands that the driver never sends.
_SETTINGS = {Command.HOME_POSE, _JOINT_SPEEDS, Command.SPEEDS, Command.SPEED_RATIOS, Command.PIN_FUNCTION}
_PULLED_TO = {5: 1, 6: 0}  # The level of an open input, by the pin's function: pulled up or pulled down.
# All assumed.
_HOMING_S = 15.0
_SAMPLES = 50  # How many points of a move are checked against the reach.
_PARTIAL_PACKET_S = 0.1  # A packet that stops halfway for this long is dropped.


@dataclass(frozen=True)
class DobotMachine:
    radius_mm: tuple[float, float] = (150.0, 320.0)
    switch: Switch | None = None
    sensor: VacuumSensor | None = None


class DobotBoard(Board):
    _received_s: float

    def __init__(self, machine: DobotMachine, mechanism: Mechanism) -> None:
        super().__init__(mechanism)
        self._machine = machine
        self._home: Counts = (240.0, 0.0, 145.0, 0.0)
        self.motors.home(self._home)
        self._boot()

    def receive(self, data: bytes) -> None:
        if self.now_s > self._received_s + _PARTIAL_PACKET_S:
            self._splitter = PacketSplitter()
        self._received_s = self.now_s
        for packet in self._splitter.feed(data):
            try:
                answer = self._answer(packet)
            except (struct.error, IndexError):
                continue
            if answer is not None:
                self._emit(Packet(packet.command, packet.control, answer).encoded())
            self._work()

    def raise_alarm(self, code: int) -> None:
        self._alarms |= 1 << code

    def _boot(self) -> None:
        """The two arm joints have sensors. The base has none, so its present bearing is taken as zero."""
        x, y, z, _ = self.motors.counts
        self.motors.forget(struct.unpack("<4f", struct.pack("<4f", math.hypot(x, y), 0, z, 0)))
        self._splitter, self._received_s = PacketSplitter(), self.now_s
        self._queue: deque[tuple[int, Packet]] = deque()
        self._issued, self._alarms = 1, 0
        self._index = self._under_way = _NONE_YET
        self._speeds: Counts = (100.0, 100.0, 100.0, 100.0)
        self._running, self._suction = False, bytes(2)
        self._pin_functions: dict[int, int] = {}
        self._levels: dict[int, int] = {}

    def _answer(self, packet: Packet) -> bytes | None:
        """The reply's parameters, or None for an unknown command, which gets no reply."""
        if packet.control == READ:
            return self._read(packet)
        if packet.control != QUEUE:
            return b"" if self._write(packet) else None
        if packet.command not in {Command.HOME, Command.SUCTION, Command.MOVE} | _SETTINGS:
            return None
        if packet.command == Command.MOVE:
            struct.unpack("<B4f", packet.params)
        self._issued += 1
        self._queue.append((self._issued, packet))
        return struct.pack("<Q", self._issued)

    def _read(self, packet: Packet) -> bytes | None:
        sensor = self._machine.sensor
        if packet.command == Command.POSE:
            x, y, z, turn = self.motors.live(self.now_s)
            base = math.degrees(math.atan2(y, x))
            return struct.pack("<8f", x, y, z, turn, base, 0, 0, turn - base)  # The two arm joints are not modelled.
        if packet.command == Command.DIGITAL_INPUT:
            return bytes([packet.params[0], self._level(packet.params[0])])
        if packet.command == Command.ANALOG_INPUT:
            reading = vacuum_reading(sensor, self._suction == b"\1\1", self.mechanism)
            pin = packet.params[0]
            return struct.pack("<BH", pin, max(reading, 0) if sensor and pin == sensor.channel else 0)
        return {
            Command.ALARMS: self._alarms.to_bytes(16, "little"),
            Command.SUCTION: self._suction,
            Command.QUEUE_INDEX: struct.pack("<Q", _BUSY if self._waiting else self._index),
            _QUEUE_SPACE: struct.pack("<Q", 500 - len(self._queue)),
        }.get(packet.command)

    def _level(self, pin: int) -> int:
        """A floating pin is assumed to keep the level that it last had."""
        switch = self._machine.switch
        if switch and pin == switch.pin and self.mechanism.touching:
            self._levels[pin] = switch.closed_level
        else:
            self._levels[pin] = _PULLED_TO.get(self._pin_functions.get(pin, 0), self._levels.get(pin, 0))
        return self._levels[pin]

    def _write(self, packet: Packet) -> bool:
        match packet.command:
            case Command.ALARMS:
                self._alarms = 0
            case Command.HOME_POSE:
                self._home = struct.unpack("<4f", packet.params)
            case Command.SUCTION:
                self._suction = packet.params
                self.mechanism.set_vacuum(packet.params == b"\1\1")
            case Command.SPEEDS:
                self._speeds = tuple(max(0.1, value) for value in struct.unpack("<4f", packet.params))
            case Command.PIN_FUNCTION:
                self._pin_functions[packet.params[0]] = packet.params[1]
            case Command.START_QUEUE:
                self._running = True
            case Command.FORCE_STOP:
                self.motors.halt(self.now_s)
                self._running, self._waiting, self._index = False, None, self._under_way
            case Command.CLEAR_QUEUE:
                self._queue.clear()
            case other:
                return other in _SETTINGS
        return True

    def _work(self) -> None:
        while self._running and self._queue and not self._waiting:
            self._under_way, packet = self._queue.popleft()
            if packet.command == Command.HOME:
                self._when_still(self._finish_homing, _HOMING_S)
            elif packet.command == Command.MOVE:
                self._move(struct.unpack("<B4f", packet.params)[1:])
            else:
                self._write(packet)
                self._finish(None)

    def _finish_homing(self) -> None:
        self.motors.drag_to(self._home)  # Assumes the worst: that it swings round without lifting.
        self.motors.home(self._home)
        self._finish(None)

    def _move(self, end: Counts) -> None:
        """Move in a straight line. A move that leaves the reach stops there, raises an alarm and counts as done."""
        start, reached, alarm = self.motors.counts, end, None
        for n in range(1, _SAMPLES + 1) if math.dist(start, end) > 1 else [_SAMPLES]:
            if alarm := self._limit_alarm(interpolate(start, end, n / _SAMPLES)):
                reached = interpolate(start, end, (n - 1) / _SAMPLES) if n > 1 else start
                break
        speed, turn_speed, acceleration, turn_acceleration = self._speeds
        speeds, accelerations = (*[speed] * 3, turn_speed), (*[acceleration] * 3, turn_acceleration)
        least_s = math.dist(start[:3], reached[:3]) / speed
        self.motors.queue(self.now_s, reached, least_s, speeds, accelerations, acceleration)
        self._when_still(partial(self._finish, alarm))

    def _limit_alarm(self, at: Counts) -> int | None:
        base = math.degrees(math.atan2(at[1], at[0]))
        nearest, furthest = self._machine.radius_mm
        if not (nearest <= math.hypot(at[0], at[1]) <= furthest and abs(base) <= _BASE_DEG and math.isfinite(at[2])):
            return _OUT_OF_REACH
        return None if abs(at[3] - base) <= _WRIST_DEG else _WRIST_LIMIT

    def _finish(self, alarm: int | None) -> None:
        self._index = self._under_way
        if alarm:
            self.raise_alarm(alarm)
