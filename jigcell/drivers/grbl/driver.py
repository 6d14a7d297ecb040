"""Drives a Grbl in machine coordinates, whatever work offsets it has stored."""

import math
import re
from collections.abc import Iterator

from jigcell.config import Rig
from jigcell.drivers.errors import NeedsOperator, RigFault
from jigcell.drivers.gcode import NUMBER, axis_words, feed_word, garbled, slow_boot
from jigcell.drivers.grbl.replies import Message, Probe, Setting, Status, parse
from jigcell.drivers.grbl.review import review_configuration, review_servo, review_startup_log, top_probing_speed_mm_s
from jigcell.drivers.grbl.session import GrblSession
from jigcell.drivers.grbl.settings import Configuration, from_fluidnc, from_numbered
from jigcell.drivers.interfaces import ArmPose, Check, move_time_s
from jigcell.drivers.link import Link

_INCHES = 13
_REPORTS_PER_OFFSET = 32
"""The work offset comes in at least one status report of thirty."""


class Grbl:
    """Implements `Arm` and `ReportsPosition`."""

    def __init__(self, rig: Rig, link: Link) -> None:
        self._rig, self._arm, self._link = rig, rig.arm, link
        self._session = GrblSession(link, rig.arm)
        self._driven = rig.arm.driven_letters
        self._letters = self._options = ""
        self._top_probing_speed_mm_s = 0.0
        self._settings: dict[int, float] = {}
        self._at = ArmPose(0, 0, 0, 0)

    def connect(self) -> str:
        about = " ".join(reply.text for reply in self._session.start() if isinstance(reply, Message))
        family = self._session.family = next((name for name in ("FluidNC", "grblHAL") if name in about), "Grbl")
        self._settings = {
            int(reply.name): float(reply.value)
            for reply in self._session.send("$$")
            if isinstance(reply, Setting) and reply.name.isdigit() and re.fullmatch(NUMBER, reply.value)
        }
        named, count = re.search(r"\[AXS:\d:([A-Z]+)\]", about), len(self._session.status().position)
        self._letters = (named[1] if named else "XYZABCUVW")[:count]
        self._options = options[1] if (options := re.search(r"\[OPT:([^,\]]*)", about)) else ""
        if family == "FluidNC":  # It leaves $13 out of the list.
            self._settings[_INCHES] = self._fluidnc_value("report_inches") == "true"
        version = re.search(r"FluidNC (v[\w.-]+)", about) or re.search(r"\[VER:([^:\]]*)", about)
        return f"{family} {version[1] if version else ''} with axes {self._letters}"

    def review(self) -> Iterator[Check]:
        session = self._session
        if session.slow_boot_s:
            yield slow_boot(session.slow_boot_s)
        if session.was_editing:
            text = "FluidNC's line editing was on, which garbles its replies. It has been switched off."
            yield Check("warning", f"{text} Keep terminal programs off this port.")
        if session.family == "FluidNC":
            yield from review_startup_log(session.query("$SS") or [])
        if missing := [letter for letter in self._driven if letter not in self._letters]:
            remedy = "Correct arm.axes, or turn the nozzle with a servo: see jigcell init --machine grbl-servo"
            yield Check("problem", f"The firmware has no {missing[0]} axis. {remedy}.")
            return
        firmware = self.configuration()
        self._top_probing_speed_mm_s = top_probing_speed_mm_s(self._rig, firmware)
        yield from review_configuration(self._rig, firmware)
        yield from review_servo(self._rig, self._settings)
        pins = self._session.status().pins
        if limits := [letter for letter in pins if letter in self._letters]:
            yield Check("warning", f"The limit switch of {', '.join(limits)} is active. Check it, and $5.")
        if self._arm.sensing != "camera" and "P" in pins:
            yield Check("warning", "The contact switch is closed. If the nozzle is in the air, invert it with $6.")

    def configuration(self) -> Configuration:
        family, z = self._session.family, self._arm.axes.z
        if family == "FluidNC":
            return from_fluidnc(self._fluidnc_value, self._letters, z)
        return from_numbered(self._settings, family, self._letters, z, self._options)

    def home(self) -> ArmPose:
        # The reset in `connect` has switched the spindle and the coolant off. Until homed, G-code is locked out.
        self._link.wait(self._link.release_s)
        self._session.home()
        for command in ("G21 G90 G94", *self._arm.start_commands):
            self._session.send(command)
        self.set_vacuum(False)
        turn_deg = sum(self._arm.workspace.turn_deg) / 2
        if self._arm.servo_s:
            self._aim_servo(self._arm.servo_s, turn_deg)
            self._link.wait((self._arm.workspace.turn_deg[1] - turn_deg) / self._arm.turn_speed_deg_s)
        self._at = self._where(turn_deg)
        return self._at

    def move(self, target: ArmPose, speed_mm_s: float) -> ArmPose:
        start, self._at = self._at, target
        length_mm, turn_deg = start.distance_mm(target), abs(target.turn_deg - start.turn_deg)
        turn_s = turn_deg / self._arm.turn_speed_deg_s
        if self._arm.servo_s and turn_deg:
            self._aim_servo(self._arm.servo_s, target.turn_deg)
        turned_s = self._link.after(turn_s if self._arm.servo_s else 0)
        if words := axis_words(self._driven, start, target):
            if not self._arm.servo_s:  # Grbl's feed is along all axes at once, with degrees taken as millimetres.
                speed_mm_s = math.hypot(length_mm, turn_deg) / max(length_mm / speed_mm_s, turn_s)
            self._expect_motion(math.hypot(length_mm, 0 if self._arm.servo_s else turn_deg), speed_mm_s)
            self._session.send(f"G90 G53 G1 {words} {feed_word(speed_mm_s)}")
            self._session.send("G4 P0", moves=True)
        self._link.wait(turned_s - self._link.after(0))
        return self._where(target.turn_deg)

    def probe(self, z_mm: float, speed_mm_s: float) -> tuple[float | None, ArmPose]:
        speed_mm_s = min(speed_mm_s, self._top_probing_speed_mm_s)
        # Relative, because G53 does not apply to probing. G38.3, because a miss is then no alarm.
        command = f"G91 G38.3 {self._arm.axes.z}{z_mm - self._at.z_mm:.3f} {feed_word(speed_mm_s)}"
        self._expect_motion(self._at.z_mm - z_mm, speed_mm_s)
        results = [reply for reply in self._session.send(command, moves=True) if isinstance(reply, Probe)]
        if len(results) != 1:
            raise RigFault("The firmware gave no result for a probing move. Check the cable.")
        rest = self._where(self._at.turn_deg)
        self._at = self._at.at_z(rest.z_mm)
        return (self._pose(results[0].position, 0).z_mm if results[0].touched else None), rest

    def position(self) -> ArmPose:
        return self._where(self._at.turn_deg)

    def touching(self) -> bool:
        return "P" in self._session.status().pins

    def set_vacuum(self, on: bool) -> None:
        vacuum = self._rig.vacuum
        commands = (vacuum.on_commands or ["M8"]) if on else (vacuum.off_commands or ["M9"])
        if not (on or self._session.started):  # Closing, after a halt.
            self._session.send_unconfirmed(commands)
            return
        for command in commands:
            self._session.send(command)

    def vacuum_reading(self) -> float | None:
        return None

    def halt(self) -> None:
        self._session.halt()

    def _expect_motion(self, length: float, speed: float) -> None:
        """Twice the reckoned time, because the firmware's limits may be lower than the rig file's."""
        self._session.moving_until_s = self._link.after(2 * move_time_s(length, speed, self._arm.acceleration_mm_s2))

    def _fluidnc_value(self, path: str) -> str | None:
        if (lines := self._session.query(f"$/{path}")) is None:
            return None
        for reply in map(parse, lines):
            if isinstance(reply, Setting):
                return reply.value
        raise garbled(" ".join(lines))

    def _aim_servo(self, ends: tuple[float, float], turn_deg: float) -> None:
        low, high = self._arm.workspace.turn_deg
        self._session.send(f"M3 S{ends[0] + (ends[1] - ends[0]) * (turn_deg - low) / (high - low):.2f}")

    def _where(self, servo_deg: float) -> ArmPose:
        for _ in range(_REPORTS_PER_OFFSET):
            status = self._at_rest()
            if status.is_machine:
                return self._pose(status.position, servo_deg)
            if offset := self._session.offset:
                return self._pose(tuple(map(sum, zip(status.position, offset, strict=False))), servo_deg)
        raise NeedsOperator("The firmware reports work positions without their offset. Set $10=1.")

    def _at_rest(self) -> Status:
        """A report asked for during the move can arrive after its `ok`."""
        deadline_s = self._link.after(self._arm.reply_timeout_s)
        while (status := self._session.status()).state != "Idle":
            if not status.state.startswith(("Run", "Home")) or self._link.passed(deadline_s):
                raise NeedsOperator(f"The firmware is in state {status.state}, not Idle. Check its switches.")
            self._link.wait(0.01)
        return status

    def _pose(self, position: tuple[float, ...], servo_deg: float) -> ArmPose:
        if len(position) != len(self._letters):
            raise garbled(str(position))
        x, y, z, *turn = (position[self._letters.index(letter)] for letter in self._driven)
        scale = 25.4 if self._settings.get(_INCHES) else 1
        return ArmPose(x * scale, y * scale, z * scale, turn[0] if turn else servo_deg)
