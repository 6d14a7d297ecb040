"""Compares a Grbl's configuration with the rig file. No I/O."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping

from jigcell.config import Rig
from jigcell.drivers.grbl.settings import Configuration
from jigcell.drivers.interfaces import Check

_OVERSHOOT_SPRING = 0.5
"""The share of the spring's travel that a probing move may use after contact."""
_PULL_OFF_MM = 0.05
"""Allows for rounding where the workspace ends exactly at the travel's end."""
_INVALID_CONFIGURATION = re.compile(r"config|critical|\bpin|gpio|ignored key", re.IGNORECASE)


def review_configuration(rig: Rig, firmware: Configuration) -> Iterator[Check]:
    if not any(axis.travel_mm.value for axis in firmware.axes.values()):
        yield Check("warning", "The firmware does not tell its settings. Check its homing order and travel yourself.")
        return
    yield from _review_homing(rig, firmware)
    yield from _review_travel(rig, firmware)
    yield from _review_speeds(rig, firmware)
    if not all(firmware.axes[letter].stays_energised for letter in rig.arm.driven_letters):
        text = "The firmware lets the motors go after each move, so the nozzle's spring can push an axis out of place."
        yield Check("problem", f"{text} {firmware.remedies['motors']}.")


def review_servo(rig: Rig, settings: Mapping[int, float]) -> Iterator[Check]:
    if ends := rig.arm.servo_s:
        if settings.get(32):
            yield Check("problem", "Laser mode switches the servo off between moves. Set $32=0.")
        if max(ends) > settings.get(30, math.inf):
            yield Check("problem", f"arm.servo_s goes beyond the top spindle speed, $30={settings[30]:g}. Lower it.")


def review_startup_log(lines: Iterable[str]) -> Iterator[Check]:
    """FluidNC forgets at the first reset that its configuration is invalid, and then runs without what failed."""
    errors = [found[1].strip()[:120] for line in lines if (found := re.match(r"\[MSG:(?:ERR|FATAL):([^\]]*)", line))]
    if invalid := [error for error in errors if _INVALID_CONFIGURATION.search(error)]:
        text = f"FluidNC's configuration is invalid: {invalid[0]!a}."
        yield Check("problem", f"{text} Correct config.yaml, and restart the board.")
    elif errors:
        yield Check("warning", f"FluidNC reported an error when it started: {errors[0]!a}. Send it $SS to see all.")


def top_probing_speed_mm_s(rig: Rig, firmware: Configuration) -> float:
    """The speed v at which the overshoot, v * lag + v^2 / 2a, uses up its share of the spring."""
    acceleration = firmware.axes[rig.arm.axes.z].acceleration_mm_s2.value or rig.arm.acceleration_mm_s2
    lag_s, overshoot_mm = firmware.probe_lag_s, _OVERSHOOT_SPRING * rig.nozzle.spring_travel_mm
    return acceleration * (math.sqrt(lag_s**2 + 2 * overshoot_mm / acceleration) - lag_s)


def _review_homing(rig: Rig, firmware: Configuration) -> Iterator[Check]:
    letters, remedies = rig.arm.axes, firmware.remedies
    z = firmware.axes[letters.z]
    if not z.homing_pass or not all(firmware.axes[letter].homing_pass for letter in (letters.x, letters.y)):
        yield Check("problem", f"The firmware does not home all of x, y and z. {remedies['homing']}.")
    others = [axis.homing_pass for axis in firmware.axes.values() if axis is not z and axis.homing_pass]
    if z.homing_pass and z.homing_pass >= min(others, default=math.inf):
        text = "Homing would drag the nozzle, as it does not start with z alone."
        yield Check("problem", f"{text} {remedies['homing_order']}.")
    if z.homing_pass and not z.homes_upwards:
        yield Check("problem", f"Homing would drive z down, into the table. {remedies['homing_direction']}.")


def _review_travel(rig: Rig, firmware: Configuration) -> Iterator[Check]:
    arm = rig.arm
    if not all(firmware.axes[letter].soft_limits for letter in arm.axes.letters[:3]):
        text = "Soft limits are off, so only the rig file guards the travel."
        yield Check("warning", f"{text} {firmware.remedies['soft_limits']}.")
    for letter, (key, (low, high)) in zip(arm.driven_letters, arm.workspace.spans.items(), strict=False):
        axis = firmware.axes[letter]
        least, most = axis.range_mm or (low, high)
        if least - _PULL_OFF_MM <= low and high <= most + _PULL_OFF_MM:
            continue
        text = f"arm.workspace.{key} is {low:g} to {high:g}, but after homing {letter} runs from {least:g} to {most:g}."
        remedy = f"Correct the workspace, or {axis.travel_mm.name} if that is not the real travel."
        if key == "turn_deg":
            if axis.soft_limits:
                remedy = f"Switch the soft limits of {letter} off, or make the workspace fit."
                yield Check("problem", f"{text} A turn beyond that would raise an alarm. {remedy}")
        elif high <= least or low >= most:
            yield Check("problem", f"{text} Write the workspace in machine coordinates (MPos), and mind their sign.")
        elif axis.soft_limits:
            yield Check("warning", f"{text} {remedy}")
        else:
            yield Check("problem", f"{text} Nothing would stop the axis at its end. {remedy}")


def _review_speeds(rig: Rig, firmware: Configuration) -> Iterator[Check]:
    arm = rig.arm
    for name, key in (("x", "speed_mm_s"), ("y", "speed_mm_s"), ("z", "z_speed_mm_s")):
        limit = firmware.axes[getattr(arm.axes, name)].speed_mm_min
        if limit.value and getattr(arm, key) > limit.value / 60 + 0.1:
            yield Check("warning", f"{limit.name} limits {name} to {limit.value / 60:.0f} mm/s, less than arm.{key}.")
    if arm.sensing == "probe" and arm.press_speed_mm_s > (top := top_probing_speed_mm_s(rig, firmware)):
        text = "At arm.press_speed_mm_s the nozzle would run on past contact by over half its spring's travel"
        yield Check("warning", f"{text}, so presses are slowed to {top:.1f} mm/s. Lower it to that.")
