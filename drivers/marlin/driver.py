"""Drives a Marlin, whose `ok` means neither success nor arrival."""

import re
from collections.abc import Iterator

from config import Rig
from drivers.errors import RigFault
from drivers.gcode import axis_words, feed_word
from drivers.interfaces import Check
from drivers.link import Link
from drivers.marlin.replies import endstops, position, soft_limits
from drivers.marlin.sensors import read_vacuum
from drivers.marlin.session import Session, Unknown
from drivers.pose import ArmPose, move_time_s

_PUMP_AND_VALVE_ON, _PUMP_AND_VALVE_OFF = ("M106", "M106 P1 S255"), ("M107", "M107 P1")
_SHORT_MM = 1.0
_PATIENCE = 3
"""A firmware that sends no keep-alive may take this many times as long as the rig file's speeds would."""


class Marlin:
    """Implements `Arm`."""

    def __init__(self, rig: Rig, link: Link) -> None:
        self._rig, self._arm, self._link = rig, rig.arm, link
        self._session = Session(link, rig.arm)
        self._letters = rig.arm.axes.letters
        self._at = ArmPose(0, 0, 0, 0)

    def connect(self) -> str:
        self._session.start()
        self._session.offer("M999 S1")  # Leaves the stopped state, in which moves are skipped.
        found = re.search(
            r"FIRMWARE_NAME:(.*?)(?: \(| [A-Z_]+:|$)", "\n".join(self._session.send("M115")), re.MULTILINE
        )
        return found[1] if found else "an unnamed Marlin"

    def review(self) -> Iterator[Check]:
        arm, session = self._arm, self._session
        axes = position(session.send("M114"))
        if missing := [letter for letter in self._letters if letter not in axes]:
            yield Check("problem", f"The firmware has no {missing[0]} axis, only {''.join(axes)}. Correct arm.axes.")
        limits = soft_limits(session.offer("M211") or [])
        for letter, key in zip(self._letters, ("x_mm", "y_mm", "z_mm", "turn_deg"), strict=True):
            low, high = span = getattr(arm.workspace, key)
            least, most = limits.get(letter, span)
            if low < least or high > most:
                text = f"The firmware cuts {letter} moves short outside {least:g} to {most:g}."
                yield Check("warning", f"{text} Make arm.workspace.{key} fit.")
        for command in arm.start_commands:
            if session.offer(command) is None:
                yield Check("warning", f"The firmware does not know {command}. Correct arm.start_commands.")
        if arm.sensing != "camera":
            yield from self._review_switch()
        if self._rig.vacuum.sensor:
            yield self._review_sensor()

    def home(self) -> ArmPose:
        for command in ("G21", "G90"):
            self._session.send(command)
        self._session.send("M400", self._arm.motion_timeout_s)
        self._session.offer("M84 S0")  # Or else the motors let go after two idle minutes.
        self._session.offer(f"M204 T{self._arm.acceleration_mm_s2:.0f}")
        self.set_vacuum(False)
        self._link.wait(self._rig.vacuum.release_s)
        self._lift()
        self._session.send("G28", self._arm.motion_timeout_s)
        self._at = self._where()
        return self._at

    def move(self, target: ArmPose, speed_mm_s: float) -> ArmPose:
        start, self._at = self._at, target
        length_mm, turn_deg = start.distance_mm(target), abs(target.turn_deg - start.turn_deg)
        turn_s = turn_deg / self._arm.turn_speed_deg_s
        if length_mm >= _SHORT_MM:
            self._queue(start, target, length_mm / max(length_mm / speed_mm_s, turn_s))
        else:
            # Marlin reads the feed as the turn's if no linear axis takes a step, so a slow one could last hours.
            unturned = ArmPose(*target.values[:3], start.turn_deg)
            self._queue(start, unturned, speed_mm_s)
            self._queue(unturned, target, self._arm.turn_speed_deg_s)
        self._session.send(
            "M400", _PATIENCE * (move_time_s(length_mm, speed_mm_s, self._arm.acceleration_mm_s2) + turn_s)
        )
        return self._where()

    def probe(self, z_mm: float, speed_mm_s: float) -> tuple[float | None, ArmPose]:
        command = f"G38.3 {self._arm.axes.z}{z_mm:.3f} {feed_word(speed_mm_s)}"
        self._session.send(command, _PATIENCE * (self._at.z_mm - z_mm) / speed_mm_s)
        rest = self._where()
        self._at = self._at.at_z(rest.z_mm)
        # A hit and a miss get the same answer. It stops dead on contact, where the switch may flicker.
        return (rest.z_mm if rest.z_mm > z_mm + 0.05 or self.touching() else None), rest

    def touching(self) -> bool:
        closed = endstops(self._session.send("M119")).get(self._arm.switch.endstop)
        if closed is None:
            raise RigFault(f"The firmware did not report {self._arm.switch.endstop}. Check the cable.")
        return closed

    def set_vacuum(self, on: bool) -> None:
        vacuum = self._rig.vacuum
        commands = (vacuum.on_commands or _PUMP_AND_VALVE_ON) if on else (vacuum.off_commands or _PUMP_AND_VALVE_OFF)
        if not (on or self._session.started):  # Closing, after a halt.
            self._session.blurt(commands)
            return
        for command in commands:
            self._session.send(command, self._arm.reply_timeout_s if command.startswith("G") else 0)

    def vacuum_reading(self) -> float | None:
        sensor = self._rig.vacuum.sensor
        try:
            return read_vacuum(sensor, self._session, self._link) if sensor else None
        except Unknown:
            return None

    def halt(self) -> None:
        self._session.halt()

    def _queue(self, start: ArmPose, target: ArmPose, per_second: float) -> None:
        if words := axis_words(self._letters, start, target):
            self._session.send(f"G1 {words} {feed_word(per_second)}")

    def _lift(self) -> None:
        """G28 often starts with x and y. After a restart z reads wrong, so lift only enough to clear the pieces."""
        here = self._where()
        clear_mm = self._rig.nozzle.spring_travel_mm + 2 * self._rig.pieces.thickness_mm
        if here.z_mm < self._arm.safe_z_mm - 0.05:
            speed_mm_s = min(self._arm.press_speed_mm_s, self._arm.z_speed_mm_s)
            self._queue(here, here.at_z(min(here.z_mm + clear_mm, self._arm.safe_z_mm)), speed_mm_s)
            self._session.send("M400", _PATIENCE * clear_mm / speed_mm_s)

    def _where(self) -> ArmPose:
        axes = position(self._session.send("M114"))
        if not set(self._letters) <= set(axes):
            raise RigFault("The firmware's position report was missing or garbled. Check the cable.")
        return ArmPose(*(axes[letter] for letter in self._letters))

    def _review_switch(self) -> Iterator[Check]:
        name, inputs = self._arm.switch.endstop, endstops(self._session.send("M119"))
        if name not in inputs:
            text = f"The firmware has no input {name}, only {', '.join(inputs)}."
            yield Check("problem", f"{text} Correct arm.switch.endstop, or write sensing: camera.")
        elif inputs[name]:
            yield Check("warning", "The contact switch is closed. If the nozzle is in the air, check its wiring.")
        if self._arm.sensing == "probe" and self._session.offer("G38.3") is None:  # With no axis it does not move.
            yield Check("problem", "The firmware was built without G38_PROBE_TARGET. Write sensing: switch.")

    def _review_sensor(self) -> Check:
        if (reading := self.vacuum_reading()) is None:
            return Check("warning", "The vacuum sensor does not answer. Check its cable, or correct vacuum.sensor.")
        return Check("ok", f"The vacuum sensor reads {reading:.0f}.")
