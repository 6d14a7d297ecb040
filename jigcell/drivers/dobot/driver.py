"""Drives a Dobot Magician, which counts a move as done whether or not it arrived."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress

from jigcell.config import Rig
from jigcell.config.arm import ArmSettings
from jigcell.drivers.dobot.packets import QUEUE, READ, WRITE, Command, Packet, PacketSplitter, alarm_text
from jigcell.drivers.errors import NeedsOperator, RigFault
from jigcell.drivers.interfaces import ArmPoint, ArmPose, Check, move_time_s
from jigcell.drivers.link import Link
from jigcell.drivers.workspace import reaches, turn_range_deg

_STRAIGHT_LINE = 2
"""The move mode, from Dobot's protocol."""
_ANALOG_INPUT, _INPUT_PULLED_UP, _INPUT_PULLED_DOWN = 4, 5, 6
"""Pin functions. A plain digital input (3) would float while the switch is open."""
_POLL_S = (0.002, 0.05)
"""The shortest and longest time between polls of the queue: about one packet on the wire, and a tolerable delay."""
_HEALTH_CHECK_S = 0.5
"""How often the alarms and the pose are read during a move."""
_SAME_POSE = 0.02
"""In mm and degrees: a tenth of the arm's quoted repeatability."""


class Dobot:
    """Implements `Arm` and `ReportsPosition`."""

    def __init__(self, rig: Rig, link: Link) -> None:
        self._rig, self._arm, self._link = rig, rig.arm, link
        self._session = DobotSession(link, rig.arm)
        self._at = ArmPose(0, 0, 0, 0)
        self._home = ArmPoint(*rig.table.assembly.centre_mm)
        self._index: int | None = None
        """The queue index of the last command that finished."""
        self._speed_mm_s = 0.0
        self._first_poll_share = 1.0
        """The first poll comes after this share of a move's estimated time. It shrinks if the arm is faster."""

    def connect(self) -> str:
        self._index, self._speed_mm_s = None, 0.0
        self._session.read(Command.POSE, 16)
        self._session.write(Command.FORCE_STOP)  # An earlier program may have left it moving.
        self._session.write(Command.CLEAR_QUEUE)
        return self._session.firmware_name()

    def review(self) -> Iterator[Check]:
        if alarms := self._alarms():
            yield Check("warning", f"The arm has an alarm, which homing will clear: {alarms}.")
        if not reaches(self._arm.workspace, self._home):
            yield Check("problem", "Homing ends above the middle of table.assembly, which is out of reach. Move it.")
        if self._arm.sensing == "switch":
            switch = self._arm.switch
            self._set_pin(switch.pin, _INPUT_PULLED_DOWN if switch.closed_level else _INPUT_PULLED_UP)
            if self.touching():
                yield Check(
                    "warning", "The contact switch is closed. If it should not be, see arm.switch.closed_level."
                )
        if sensor := self._rig.vacuum.sensor:
            self._set_pin(sensor.channel, _ANALOG_INPUT)
            yield Check("ok", f"The vacuum sensor reads {self.vacuum_reading():.0f}.")

    def home(self) -> ArmPose:
        space, session = self._arm.workspace, self._session
        self.set_vacuum(False)
        self._link.wait(self._link.release_s)
        session.write(Command.ALARMS)
        session.write(Command.START_QUEUE)
        session.write(Command.SPEED_RATIOS, struct.pack("<2f", 100, 100))
        # Only the base's angle is unknown before homing, so a vertical lift is sound.
        self._at = self._where()
        if self._at.z_mm < self._arm.safe_z_mm - _SAME_POSE:
            lifted = self.move(self._at.at_z(self._arm.safe_z_mm), self._arm.press_speed_mm_s)
            if lifted.z_mm < self._arm.safe_z_mm - 1:
                raise NeedsOperator(
                    "The Dobot could not lift its nozzle. Hold its unlock button, and raise it by hand."
                )
        # Homing ends at a stored pose, which another program may have put below the table.
        turn_deg = sum(turn_range_deg(space, self._home)) / 2
        session.write(Command.HOME_POSE, struct.pack("<4f", self._home.x_mm, self._home.y_mm, space.z_mm[1], turn_deg))
        self._run(Command.HOME, bytes(4), self._arm.motion_timeout_s)
        self._at = self._settled(None)
        return self._at

    def move(self, target: ArmPose, speed_mm_s: float) -> ArmPose:
        arm, start, self._at = self._arm, self._at, target
        if speed_mm_s != self._speed_mm_s:
            limits = speed_mm_s, arm.turn_speed_deg_s, arm.acceleration_mm_s2, arm.turn_acceleration_deg_s2
            self._session.write(Command.SPEEDS, struct.pack("<4f", *limits))
            self._speed_mm_s = speed_mm_s
        lasts_s = max(
            move_time_s(start.distance_mm(target), speed_mm_s, arm.acceleration_mm_s2),
            move_time_s(abs(target.turn_deg - start.turn_deg), arm.turn_speed_deg_s, arm.turn_acceleration_deg_s2),
        )
        self._run(Command.MOVE, struct.pack("<B4f", _STRAIGHT_LINE, *target.values), lasts_s)
        return self._settled(target)

    def probe(self, z_mm: float, speed_mm_s: float) -> tuple[float | None, ArmPose]:
        raise RigFault("A Dobot has no probing move. Write sensing: switch, or camera.")

    def position(self) -> ArmPose:
        self._require_unchanged()
        return self._where()

    def touching(self) -> bool:
        switch = self._arm.switch
        return self._session.read(Command.DIGITAL_INPUT, 2, bytes([switch.pin]))[1] == switch.closed_level

    def set_vacuum(self, on: bool) -> None:
        """Not queued, which is in order because every move has been waited for."""
        self._require_unchanged()
        self._session.write(Command.SUCTION, bytes([1, on]))

    def vacuum_reading(self) -> float | None:
        if (sensor := self._rig.vacuum.sensor) is None:
            return None
        return int.from_bytes(self._session.read(Command.ANALOG_INPUT, 3, bytes([sensor.channel]))[1:], "little")

    def halt(self) -> None:
        self._index = None
        with suppress(RigFault):
            self._session.write(Command.FORCE_STOP)
            self._session.write(Command.CLEAR_QUEUE)

    def _run(self, command: Command, params: bytes, lasts_s: float) -> None:
        self._require_unchanged()
        index = self._session.queue(command, params)
        link, homing = self._link, command is Command.HOME
        due_s, limit_s = link.after(lasts_s), link.after(self._arm.motion_timeout_s)
        health_s, stalled_s, last = link.after(_HEALTH_CHECK_S), link.after(lasts_s + self._arm.reply_timeout_s), None
        share, self._first_poll_share = self._first_poll_share, max(self._first_poll_share / 2, 1 / 64)
        while not link.passed(limit_s):
            link.wait(min(max(share * (due_s - link.after(0)), _POLL_S[0]), _POLL_S[1]))
            # Nothing else is queued, so a higher index is one of the firmware's codes for "busy".
            if self._queue_index() == index:
                self._index = index
                return
            share = self._first_poll_share = min(4 * share, 1.0)
            if link.passed(health_s) and not homing:
                self._require_no_alarm()
                if (pose := self._where()) != last:
                    last, stalled_s = pose, max(stalled_s, link.after(self._arm.reply_timeout_s))
                elif link.passed(stalled_s):
                    raise RigFault("The Dobot took a move and has not made it. Check its light, and restart it.")
                health_s = link.after(_HEALTH_CHECK_S)
        raise NeedsOperator("The Dobot's move did not finish in time. Free the arm, or raise arm.motion_timeout_s.")

    def _settled(self, target: ArmPose | None) -> ArmPose:
        """The pose once it is the target's, or has stopped changing."""
        pose, deadline_s = self._where(), self._link.after(self._arm.reply_timeout_s)
        while not (target and math.dist(pose.values, target.values) < _SAME_POSE) and not self._link.passed(deadline_s):
            self._link.wait(_POLL_S[1])
            target, pose = pose, self._where()
        self._require_no_alarm()
        return pose

    def _require_unchanged(self) -> None:
        """There is no banner: a restart shows in the queue's index, and would leave the base's angle unknown."""
        if self._index is not None and self._queue_index() != self._index:
            self._index = None
            raise RigFault("The Dobot restarted, or another program is driving it. Check its power supply.")

    def _require_no_alarm(self) -> None:
        if alarms := self._alarms():
            fault = RigFault if alarms.endswith("(0x00)") else NeedsOperator  # Homing recovers from a restart.
            raise fault(f"The Dobot raised an alarm: {alarms}. Move it clear by hand, and check arm.workspace.")

    def _alarms(self) -> str:
        return alarm_text(self._session.read(Command.ALARMS, 16))

    def _queue_index(self) -> int:
        return int(struct.unpack("<Q", self._session.read(Command.QUEUE_INDEX, 8))[0])

    def _where(self) -> ArmPose:
        values = struct.unpack("<4f", self._session.read(Command.POSE, 16))
        if not all(map(math.isfinite, values)):
            raise RigFault("The Dobot reports a position that is not a number. Restart it.")
        return ArmPose(*values)

    def _set_pin(self, pin: int, function: int) -> None:
        self._session.try_send(Packet(Command.PIN_FUNCTION, WRITE, bytes([pin, function])))


_TRIES = 4
"""For a read or a setting whose reply is lost. The tries share one `reply_timeout_s`."""


class DobotSession:
    """One request at a time. Packets have no sequence number, so a queued command is never sent again."""

    def __init__(self, link: Link, settings: ArmSettings) -> None:
        self._link, self._timeout_s = link, settings.reply_timeout_s

    def firmware_name(self) -> str:
        version = self.try_send(Packet(Command.VERSION, READ), 3)
        return f"Dobot {'.'.join(map(str, version[:3]))}" if version else "Dobot, of no stated version"

    def read(self, command: Command, size: int, params: bytes = b"") -> bytes:
        """The first `size` bytes of the answer."""
        return self._request_with_retries(Packet(command, READ, params), size)[:size]

    def write(self, command: Command, params: bytes = b"") -> None:
        """Only for commands that can safely run twice."""
        self._request_with_retries(Packet(command, WRITE, params), 0)

    def try_send(self, request: Packet, size: int = 0) -> bytes | None:
        """Try a command that some models ignore."""
        return self._request(request, size, self._timeout_s / _TRIES)

    def queue(self, command: Command, params: bytes) -> int:
        """Returns its index in the queue."""
        answer = self._request(Packet(command, QUEUE, params), 8, self._timeout_s)
        if answer is None:
            raise RigFault("The Dobot's answer to a move was missing or garbled. Check the cable and the power.")
        return int(struct.unpack_from("<Q", answer)[0])

    def _request_with_retries(self, request: Packet, size: int) -> bytes:
        for _ in range(_TRIES):
            if (answer := self.try_send(request, size)) is not None:
                return answer
        raise RigFault(
            f"The Dobot ignores command {request.command}. Check its power and cable, arm.port and arm.protocol."
        )

    def _request(self, request: Packet, size: int, timeout_s: float) -> bytes | None:
        self._link.read(0)  # Whatever is here answers something older.
        self._link.write(request.encoded())
        splitter, deadline_s = PacketSplitter(), self._link.after(timeout_s)
        while not self._link.passed(deadline_s):
            for packet in splitter.feed(self._link.read(deadline_s)):
                is_answer = (packet.command, packet.control) == (request.command, request.control)
                if is_answer and len(packet.params) >= size:
                    return packet.params
        return None
