"""Compares a Grbl's numbered settings with the rig file. No I/O."""

from collections.abc import Iterator, Mapping

from config import Rig
from drivers.interfaces import Check

_HOMING_PASSES = range(44, 48)
_PROBE_LAG_S = 0.05
"""Steps already buffered still run after contact."""


def review_settings(rig: Rig, settings: Mapping[int, float], letters: str) -> Iterator[Check]:
    """A setting that the firmware does not list, as FluidNC does not list most, is passed over."""
    arm = rig.arm
    z = letters.index(arm.axes.z)
    if not int(settings.get(22, 1)) & 1:
        yield Check("problem", "Homing is off in the firmware. Fit home switches, and set $22=1.")
    if next(filter(None, map(settings.get, _HOMING_PASSES)), 1 << z) != 1 << z:
        yield Check("problem", f"Homing would drag the nozzle, as it does not start with z alone. Set $44={1 << z}.")
    if arm.servo_s and settings.get(32):
        yield Check("problem", "Laser mode switches the servo off between moves. Set $32=0.")
    if arm.servo_s and max(arm.servo_s) > settings.get(30, max(arm.servo_s)):
        yield Check("problem", f"arm.servo_s goes beyond the top spindle speed, $30={settings[30]:g}. Lower it.")
    if not settings.get(20, 1):
        yield Check("warning", "Soft limits are off, so only the rig file guards the travel. Set $20=1.")
    for name, speed_key in (("x", "speed_mm_s"), ("y", "speed_mm_s"), ("z", "z_speed_mm_s")):
        axis = letters.index(getattr(arm.axes, name))
        low, high = getattr(arm.workspace, f"{name}_mm")
        if max(-low, high) > (travel := settings.get(130 + axis, max(-low, high))):
            yield Check(
                "warning", f"arm.workspace.{name}_mm goes beyond the travel, ${130 + axis}={travel:g}. Make it smaller."
            )
        if getattr(arm, speed_key) > (top := settings.get(110 + axis, 1e9) / 60) + 0.1:
            yield Check("warning", f"${110 + axis} limits {name} to {top:.0f} mm/s, less than arm.{speed_key}.")
    braking_mm = arm.press_speed_mm_s**2 / (2 * (settings.get(120 + z) or arm.acceleration_mm_s2))
    braking_mm += arm.press_speed_mm_s * _PROBE_LAG_S
    if arm.sensing == "probe" and braking_mm > rig.nozzle.spring_travel_mm / 2:
        yield Check("warning", f"A press needs {braking_mm:.1f} mm to brake. Lower arm.press_speed_mm_s.")
