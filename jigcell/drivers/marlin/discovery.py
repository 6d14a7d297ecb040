"""Reads a Marlin's travel and limits as rig-file values."""

from jigcell.config import Rig
from jigcell.drivers.errors import NeedsOperator
from jigcell.drivers.link import Link
from jigcell.drivers.machine import MARGINS_MM, Machine, inside, known, slowest, travel_notes
from jigcell.drivers.marlin.replies import endstops, firmware_name, position, soft_limits, stored_settings
from jigcell.drivers.marlin.session import MarlinSession

_TWO_NOZZLES = "The two nozzles share z, so only the lower half of its travel is used. Above that, the right one drops."
_NO_SWITCH = "The firmware shows no probe input, so the camera alone will judge the joins."


def describe(rig: Rig, link: Link) -> Machine:
    """`rig` is the profile, for its timeouts."""
    session = MarlinSession(link, rig.arm)
    session.start()
    name, axes = firmware_name(session.send("M115")), position(session.send("M114"))
    limits, stored = soft_limits(session.try_send("M211") or []), stored_settings(session.try_send("M503") or [])
    speeds, accelerations = stored.get("M203", {}), stored.get("M201", {})
    if not (turn := next((letter for letter in axes if letter in "ABCUVW"), None)):
        raise NeedsOperator(f"{name} has no axis that could turn the nozzle. Build it with a rotary one.")
    values: dict[str, object] = {
        f"arm.workspace.{key}": inside(limits[letter], margin_mm) if letter in limits else None
        for (key, margin_mm), letter in zip(MARGINS_MM.items(), "XYZ", strict=True)
    }
    notes = travel_notes(values)
    if {"A", "B"} <= set(axes) and "Z" in limits:
        values["arm.workspace.z_mm"] = [limits["Z"][0] + MARGINS_MM["z_mm"], sum(limits["Z"]) / 2]
        notes.append(_TWO_NOZZLES)
    switched = "z_probe" in endstops(session.send("M119"))
    probes = switched and session.try_send("G38.3") is not None  # With no axis it does not move.
    values |= {
        "arm.axes": {"x": "X", "y": "Y", "z": "Z", "turn": turn},
        "arm.workspace.turn_deg": inside(limits[turn], 0) if turn in limits else None,
        "arm.speed_mm_s": slowest(speeds.get("X"), speeds.get("Y"), rig.arm.speed_mm_s),
        "arm.acceleration_mm_s2": slowest(accelerations.get("X"), accelerations.get("Y"), rig.arm.acceleration_mm_s2),
        "arm.z_speed_mm_s": slowest(speeds.get("Z"), rig.arm.z_speed_mm_s),
        "arm.press_speed_mm_s": slowest(speeds.get("Z"), rig.arm.press_speed_mm_s),
        "arm.turn_speed_deg_s": slowest(speeds.get(turn), rig.arm.turn_speed_deg_s),
        "arm.sensing": "probe" if probes else "switch" if switched else "camera",
        "vacuum.on_commands": list(rig.vacuum.on_commands),
        "vacuum.off_commands": list(rig.vacuum.off_commands),
    }
    return Machine(name, "marlin", known(values), (*notes, *[_NO_SWITCH] * (not switched)))
