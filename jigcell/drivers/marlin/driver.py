"""Drives a Marlin, and reads the LumenPnP's vacuum sensors. Marlin's `ok` means neither success nor arrival."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from jigcell.config import Rig
from jigcell.config.arm import VacuumSensor
from jigcell.config.commands import is_known_safe
from jigcell.drivers.errors import NeedsOperator, RigFault
from jigcell.drivers.gcode import UnknownCommand, axis_words, feed_word, slow_boot
from jigcell.drivers.interfaces import ArmPose, Check, move_time_s
from jigcell.drivers.lift import Lift, would_drag
from jigcell.drivers.link import Link
from jigcell.drivers.marlin.replies import (
    converter_value,
    endstops,
    firmware_name,
    i2c_byte,
    position,
    soft_limits,
    soft_limits_on,
    step_counts,
)
from jigcell.drivers.marlin.session import MarlinSession

_SHORT_MM = 1.0
"""A shorter move is made apart from its turn."""
_REPORTED = 0.006
"""M114 rounds to two decimals."""
_DETOURS = ((0.25, 2.0), (1.0, 6.0), (2.0, 15.0))
"""In mm and degrees, tried in this order. The first is over MIN_STEPS_PER_SEGMENT (6) on every LumenPnP axis."""
_IDLE_TIMEOUT_S = 120
"""Marlin's default for releasing idle motors. The value in force cannot be read."""
_TIME_ALLOWANCE = 3
"""A firmware that sends no keep-alive may take this many times as long as the rig file's speeds would."""


class Marlin:
    """Implements `Arm`, `ReportsPosition` and `RestoresSettings`."""

    _usual_vacuum_on: tuple[str, ...] = ("M106", "M106 P1 S255")
    _usual_vacuum_off: tuple[str, ...] = ("M107", "M107 P1")

    def __init__(self, rig: Rig, link: Link) -> None:
        self._rig, self._arm, self._link = rig, rig.arm, link
        self._session = MarlinSession(link, rig.arm)
        self._letters = rig.arm.axes.letters
        self._at = ArmPose(0, 0, 0, 0)
        self._step_counts: str | None = None
        self._turn_units_per_deg = 1.0
        self._lift = Lift(link, rig.arm, "Marlin", rig.nozzle.spring_travel_mm + 2 * rig.pieces.thickness_mm)
        self._restorers: dict[str, None] = {}
        """The commands that undo what homing has set, in order."""

    def connect(self) -> str:
        self._session.start()
        self._session.try_send("M999 S1")  # Leaves the stopped state, in which moves are skipped.
        return firmware_name(self._session.send("M115"))

    def review(self) -> Iterator[Check]:
        arm, session = self._arm, self._session
        if session.slow_boot_s:
            yield slow_boot(session.slow_boot_s)
        axes = position(session.send("M114"))
        if missing := [letter for letter in self._letters if letter not in axes]:
            yield Check("problem", f"The firmware has no {missing[0]} axis, only {''.join(axes)}. Correct arm.axes.")
        yield from self._review_limits()
        for command in filter(is_known_safe, arm.start_commands):  # The others wait for homing: they might move.
            if session.try_send(command) is None:
                yield Check("warning", f"The firmware does not know {command}. Correct arm.start_commands.")
        if arm.sensing != "camera":
            yield from self._review_switch()
        if self._rig.vacuum.sensor:
            yield self._review_sensor()

    def home(self) -> ArmPose:
        self._prepare()
        self.set_vacuum(False)
        self._link.wait(self._link.release_s)
        self._home_axes()
        self._at = self.position()
        return self._at

    def move(self, target: ArmPose, speed_mm_s: float) -> ArmPose:
        start, self._at = self._at, target
        if 0 < start.distance_mm(target) < _SHORT_MM and target.turn_deg != start.turn_deg:
            # Marlin reads the feed as the turn's if no linear axis takes a step, so a slow one could last hours.
            unturned = replace(target, turn_deg=start.turn_deg)
            self._move_exactly(start, unturned, speed_mm_s)
            start = unturned
        return self._move_exactly(start, target, speed_mm_s)

    def position(self) -> ArmPose:
        answer = self._session.send("M114")
        axes, self._step_counts = position(answer), step_counts(answer)
        if not set(self._letters) <= set(axes):
            raise RigFault("The firmware's position report was missing or garbled. Check the cable.")
        x_mm, y_mm, z_mm, turn = (axes[letter] for letter in self._letters)
        return ArmPose(x_mm, y_mm, z_mm, turn / self._turn_units_per_deg)

    def probe(self, z_mm: float, speed_mm_s: float) -> tuple[float | None, ArmPose]:
        command = f"G38.3 {self._arm.axes.z}{z_mm:.3f} {feed_word(speed_mm_s)}"
        self._session.send(command, _TIME_ALLOWANCE * (self._at.z_mm - z_mm) / speed_mm_s)
        rest = self.position()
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
        usual = self._usual_vacuum_on if on else self._usual_vacuum_off
        commands = (vacuum.on_commands if on else vacuum.off_commands) or usual
        if not (on or self._session.started):  # Closing, after a halt.
            self._session.send_unconfirmed(commands)
            return
        for command in commands:
            self._session.send(command, self._arm.reply_timeout_s if command.startswith("G") else 0)

    def vacuum_reading(self) -> float | None:
        sensor = self._rig.vacuum.sensor
        try:
            return read_vacuum(sensor, self._session, self._link) if sensor else None
        except UnknownCommand:
            return None

    def halt(self) -> None:
        self._session.halt()

    def restore_settings(self) -> None:
        commands, self._restorers = list(self._restorers), {}
        if self._session.started:
            for command in commands:
                self._session.try_send(command)
        elif commands:
            self._session.send_unconfirmed(commands)

    def _move_exactly(self, start: ArmPose, target: ArmPose, speed_mm_s: float) -> ArmPose:
        """Marlin drops a move of only a few steps, yet reports arrival. Its step counts show that nothing moved.

        Such a target is then approached from further off.
        """
        reported, stepped = self._run(start, target, speed_mm_s)
        if stepped or math.dist(self._in_units(reported).values, self._in_units(target).values) > 2 * _REPORTED:
            return reported
        for detour_mm, detour_deg in _DETOURS:
            via = self._detour(start, target, detour_mm, detour_deg)
            self._run(target, via, speed_mm_s)
            reported, stepped = self._run(via, target, speed_mm_s)
            if stepped:
                return reported
        raise NeedsOperator("The firmware takes moves, but counts no steps. Check its steps per unit (M92).")

    def _detour(self, start: ArmPose, target: ArmPose, detour_mm: float, detour_deg: float) -> ArmPose:
        """Behind the start, so that the backlash stays taken up; but above it in z, and inside the workspace."""
        spans = self._arm.workspace.spans.values()
        values = list(target.values)
        for axis, (was, to, (low, high)) in enumerate(zip(start.values, target.values, spans, strict=True)):
            if to != was:
                size = detour_deg if axis == 3 else detour_mm
                above, below = max(was, to) + size, min(was, to) - size
                preferred = (above, below) if axis == 2 or to < was else (below, above)
                values[axis] = next((value for value in preferred if low <= value <= high), to)
        return ArmPose(*values)

    def _run(self, start: ArmPose, target: ArmPose, speed_mm_s: float) -> tuple[ArmPose, bool]:
        """One G1, waited for. Returns the reported position, and False if the motors are known to have stood still."""
        length_mm = start.distance_mm(target)
        turn_s = abs(target.turn_deg - start.turn_deg) / self._arm.turn_speed_deg_s
        turn_feed = self._arm.turn_speed_deg_s * self._turn_units_per_deg
        feed = length_mm / max(length_mm / speed_mm_s, turn_s) if length_mm else turn_feed
        counts_before = self._step_counts
        if words := axis_words(self._letters, self._in_units(start), self._in_units(target)):
            self._session.send(f"G1 {words} {feed_word(feed)}")
        lasts_s = move_time_s(length_mm, speed_mm_s, self._arm.acceleration_mm_s2) + turn_s
        self._session.send("M400", _TIME_ALLOWANCE * lasts_s)
        return self.position(), not words or self._has_stepped(start, target, counts_before)

    def _has_stepped(self, start: ArmPose, target: ArmPose, counts_before: str | None) -> bool:
        return self._step_counts is None or self._step_counts != counts_before

    def _in_units(self, pose: ArmPose) -> ArmPose:
        """With the turn as the firmware counts it."""
        return replace(pose, turn_deg=pose.turn_deg * self._turn_units_per_deg)

    def _prepare(self) -> None:
        for command in ("G21", "G90"):
            self._session.send(command)
        self._session.send("M400", self._arm.motion_timeout_s)
        for command in self._arm.start_commands:
            if not is_known_safe(command):
                self._session.try_send(command)
        self._restorers[f"M84 S{_IDLE_TIMEOUT_S}"] = None
        self._session.try_send("M84 S0")  # Or else the motors let go after two idle minutes.
        self._session.try_send(f"M204 T{self._arm.acceleration_mm_s2:.0f}")

    def _home_axes(self) -> None:
        self._lift_clear()
        self._session.send("G28", self._arm.motion_timeout_s)
        self._lift.forget()

    def _lift_clear(self) -> float | None:
        """G28 often starts with x and y, so first lift the nozzle. Returns the z wanted, if the firmware kept still."""
        here = reached = self.position()
        if (top_mm := self._lift.plan(here.z_mm)) is not None:
            reached, _ = self._run(here, here.at_z(top_mm), min(self._arm.press_speed_mm_s, self._arm.z_speed_mm_s))
        if self._arm.sensing != "camera" and self.touching():
            raise would_drag()
        return top_mm if reached.z_mm == here.z_mm else None

    def _review_limits(self) -> Iterator[Check]:
        answer = self._session.try_send("M211") or []
        limits, enforced = soft_limits(answer), soft_limits_on(answer)
        if not enforced:
            yield Check("warning", "Soft endstops are off, so only the rig file guards the travel. Send M211 S1.")
        for letter, (key, (low, high)) in zip(self._letters, self._arm.workspace.spans.items(), strict=True):
            least, most = limits.get(letter, (low, high))
            if low >= least and high <= most:
                continue
            remedy = f"Make arm.workspace.{key} fit."
            if enforced:
                level: Literal["problem", "warning"] = "problem" if high <= least or low >= most else "warning"
                yield Check(level, f"The firmware cuts {letter} moves short outside {least:g} to {most:g}. {remedy}")
            elif key != "turn_deg":
                yield Check(
                    "problem", f"Nothing would stop {letter} outside its travel, {least:g} to {most:g}. {remedy}"
                )

    def _review_switch(self) -> Iterator[Check]:
        name, inputs = self._arm.switch.endstop, endstops(self._session.send("M119"))
        if name not in inputs:
            text = f"The firmware has no input {name}, only {', '.join(inputs)}."
            yield Check("problem", f"{text} Correct arm.switch.endstop, or write sensing: camera.")
        elif inputs[name]:
            yield Check("warning", "The contact switch is closed. If the nozzle is in the air, check its wiring.")
        if self._arm.sensing == "probe" and self._session.try_send("G38.3") is None:  # With no axis it does not move.
            yield Check("problem", "The firmware was built without G38_PROBE_TARGET. Write sensing: switch.")

    def _review_sensor(self) -> Check:
        if (reading := self.vacuum_reading()) is None:
            return Check("warning", "The vacuum sensor does not answer. Check its cable, or correct vacuum.sensor.")
        return Check("ok", f"The vacuum sensor reads {reading:.0f}.")


# The LumenPnP's I2C pressure sensor, as Opulo's own software reads it.
_COMMAND_REGISTER, _CONVERT = 48, 27
_PRESSURE_REGISTERS = (6, 7, 8)
_CONVERSION_S = 0.03


def read_vacuum(sensor: VacuumSensor, session: MarlinSession, link: Link) -> float | None:
    """None if the sensor does not answer."""
    if sensor.kind == "m3426":
        return converter_value(session.send(f"M3426 G{sensor.gain} C{sensor.channel} I1 A{sensor.i2c_address}"))
    session.send(f"M260 A{sensor.multiplexer_address} B{sensor.channel} S1")
    for words in (f"A{sensor.i2c_address}", f"B{_COMMAND_REGISTER}", f"B{_CONVERT}", "S1"):
        session.send(f"M260 {words}")
    link.wait(_CONVERSION_S)
    count = bytearray()
    for register in _PRESSURE_REGISTERS:
        session.send(f"M260 A{sensor.i2c_address} B{register} S1")
        if (byte := i2c_byte(session.send(f"M261 A{sensor.i2c_address} B1 S1"))) is None:
            return None
        count.append(byte)
    return int.from_bytes(count, "big", signed=True)
