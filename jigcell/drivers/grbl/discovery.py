"""Reads a Grbl's, grblHAL's or FluidNC's travel and limits as rig-file values."""

from jigcell.config import Rig
from jigcell.drivers.grbl.driver import Grbl
from jigcell.drivers.grbl.review import top_probing_speed_mm_s
from jigcell.drivers.grbl.settings import Axis
from jigcell.drivers.link import Link
from jigcell.drivers.machine import MARGINS_MM, Machine, inside, known, slowest, travel_notes

_WIRING = (
    "The firmware cannot tell what is wired to it. jigcell expects the contact switch on the probe input, and the "
    "vacuum on the flood coolant output (M8)."
)
_SERVO = "The firmware has no rotary axis, so a servo on the spindle output must turn the nozzle. Check its sweep."


def describe(rig: Rig, link: Link) -> Machine:
    """`rig` is the profile, for its timeouts and its nozzle. Connecting resets the firmware."""
    driver = Grbl(rig, link)
    name, firmware = driver.connect(), driver.configuration()
    x, y, z = (firmware.axes[letter] for letter in "XYZ")
    values: dict[str, object] = {
        f"arm.workspace.{key}": axis.range_mm and inside(axis.range_mm, max(margin_mm, firmware.pull_off_mm))
        for (key, margin_mm), axis in zip(MARGINS_MM.items(), (x, y, z), strict=True)
    }
    values |= {
        "arm.speed_mm_s": slowest(_speed(x), _speed(y)),
        "arm.acceleration_mm_s2": slowest(x.acceleration_mm_s2.value, y.acceleration_mm_s2.value),
        "arm.z_speed_mm_s": slowest(_speed(z)),
        "arm.press_speed_mm_s": slowest(_speed(z), rig.arm.press_speed_mm_s, top_probing_speed_mm_s(rig, firmware)),
    }
    notes = [*travel_notes(values), _WIRING]
    if not (letter := next((letter for letter in firmware.axes if letter not in "XYZ"), None)):
        return Machine(name, "grbl-servo", known(values), (*notes, _SERVO))
    turn = firmware.axes[letter]
    values |= {
        "arm.axes": {"x": "X", "y": "Y", "z": "Z", "turn": letter},
        "arm.workspace.turn_deg": inside(turn.range_mm, 1) if turn.range_mm and turn.soft_limits else [-360, 360],
        "arm.turn_speed_deg_s": slowest(_speed(turn)),
    }
    return Machine(name, "grbl", known(values), tuple(notes))


def _speed(axis: Axis) -> float | None:
    return axis.speed_mm_min.value and axis.speed_mm_min.value / 60
