"""What a Grbl, grblHAL or FluidNC is configured to do, in one form for all three. No I/O."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from jigcell.drivers.gcode import NUMBER

_ALWAYS_ON = 255
"""The idle delay that keeps the motors energised."""
_SEGMENT_S = 0.01
"""Each firmware prepares steps in segments of this length, and runs those already prepared after a probe trips."""
_SEGMENTS = {"Grbl": 5, "grblHAL": 5, "FluidNC": 12}
"""Grbl's and FluidNC's default are from their source. grblHAL's host build overshot by less than this."""
_FLUIDNC_PROBE_LATENCY_S = 0.03
"""FluidNC handles the probe in a task, not in the step interrupt. The longest delay seen on its host build."""
_HOMING_PASSES = range(44, 50)


@dataclass(frozen=True)
class ReportedValue:
    """A value, with the words that tell the owner where to change it. None if the firmware does not report it."""

    value: float | None
    name: str


@dataclass(frozen=True)
class Axis:
    speed_mm_min: ReportedValue
    acceleration_mm_s2: ReportedValue
    travel_mm: ReportedValue
    range_mm: tuple[float, float] | None
    """In machine coordinates; None if it is unknown or unbounded."""
    soft_limits: bool
    homing_pass: int | None
    """Counted from 1. None if homing does not move the axis."""
    homes_upwards: bool
    stays_energised: bool


@dataclass(frozen=True)
class Configuration:
    axes: Mapping[str, Axis]
    probe_lag_s: float
    """How long the axis keeps its speed after the switch closes."""
    remedies: Mapping[str, str]
    """How this firmware's owner sets `homing`, `homing_order`, `homing_direction`, `motors` and `soft_limits`."""
    pull_off_mm: float = 0.0
    """How far inside `range_mm` homing leaves an axis, clear of its switch."""


def from_numbered(settings: Mapping[int, float], family: str, letters: str, z: str, options: str) -> Configuration:
    """From the answer to `$$`. `options` are the build's flags in the answer to `$I`."""

    def bit(number: int, index: int) -> bool:
        return bool(int(settings.get(number, 0)) >> index & 1)

    passes = [int(settings[number]) for number in _HOMING_PASSES if settings.get(number)] or [0b100, 0b011]
    # With this option, homing makes the switch's end zero, so an axis that homes downwards counts up from there.
    origin_at_switch = "Z" in options or (family == "grblHAL" and bit(22, 3))
    axes = {}
    for index, letter in enumerate(letters):
        homing_pass = next((n for n, mask in enumerate(passes, 1) if mask >> index & 1 and bit(22, 0)), None)
        travel = settings.get(130 + index)
        low_to_high = None
        if travel and homing_pass:
            low_to_high = (0.0, travel) if origin_at_switch and bit(23, index) else (-travel, 0.0)
        speed, acceleration, length = (ReportedValue(settings.get(n + index), f"${n + index}") for n in (110, 120, 130))
        axes[letter] = Axis(
            speed,
            acceleration,
            length,
            range_mm=low_to_high,
            soft_limits=bit(20, 0),
            homing_pass=homing_pass,
            homes_upwards=not bit(23, index),
            stays_energised=settings.get(1, _ALWAYS_ON) == _ALWAYS_ON or (family == "grblHAL" and bit(37, index)),
        )
    z_mask = 1 << letters.index(z)
    remedies = {
        "homing": "Fit home switches, and set $22=1" + ", with every axis in $44 to $46" * (family == "grblHAL"),
        "homing_order": f"Set $44={z_mask}" if family == "grblHAL" else "Wire the vertical axis as Z",
        "homing_direction": f"Put its switch at the top, and set $23={int(settings.get(23, 0)) & ~z_mask}",
        "motors": "Set $1=255",
        "soft_limits": "Set $20=1",
    }
    return Configuration(axes, _SEGMENTS[family] * _SEGMENT_S, remedies, settings.get(27, 0.0))


def from_fluidnc(ask: Callable[[str], str | None], letters: str, z: str) -> Configuration:
    """`ask` returns the value at a path in FluidNC's configuration, or None if there is none."""

    def number(path: str) -> ReportedValue:
        text = ask(path) or ""
        return ReportedValue(float(text) if re.fullmatch(NUMBER, text) else None, path)

    always_on = number("stepping/idle_ms").value in (_ALWAYS_ON, None)
    axes = {}
    for letter in letters:
        path = f"axes/{letter.lower()}"
        travel, cycle = number(f"{path}/max_travel_mm"), number(f"{path}/homing/cycle").value
        upwards = cycle is None or ask(f"{path}/homing/positive_direction") != "false"
        home_mm = (cycle is not None and number(f"{path}/homing/mpos_mm").value) or 0.0
        low_to_high = None
        if travel.value:
            low_to_high = (home_mm - travel.value, home_mm) if upwards else (home_mm, home_mm + travel.value)
        axes[letter] = Axis(
            number(f"{path}/max_rate_mm_per_min"),
            number(f"{path}/acceleration_mm_per_sec2"),
            travel,
            range_mm=low_to_high,
            soft_limits=ask(f"{path}/soft_limits") == "true",
            homing_pass=int(cycle) if cycle and cycle > 0 else None,
            homes_upwards=upwards,
            stays_energised=always_on or ask(f"{path}/idle_disable") == "false",
        )
    segments = 0 if ask("probe/hard_stop") == "true" else number("stepping/segments").value or _SEGMENTS["FluidNC"]
    remedies = {
        "homing": "Fit home switches, and give each axis a homing cycle of 1 or more in config.yaml",
        "homing_order": f"In config.yaml, give {z.lower()} homing cycle 1, and the other axes cycle 2",
        "homing_direction": f"Put its switch at the top, and set axes/{z.lower()}/homing/positive_direction to true",
        "motors": "Set stepping/idle_ms to 255 in config.yaml",
        "soft_limits": "Set soft_limits to true for x, y and z in config.yaml",
    }
    return Configuration(axes, segments * _SEGMENT_S + _FLUIDNC_PROBE_LATENCY_S, remedies)
