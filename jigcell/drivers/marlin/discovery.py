"""Reads a Marlin's travel and limits as rig-file values."""

from jigcell.config import Rig, load_profile
from jigcell.drivers.errors import NeedsOperator
from jigcell.drivers.link import Link
from jigcell.drivers.machine import MARGINS_MM, Machine, inside, known, slowest, travel_notes
from jigcell.drivers.marlin.printer import read_settings
from jigcell.drivers.marlin.replies import endstops, firmware_name, position, soft_limits, stored_settings
from jigcell.drivers.marlin.session import MarlinSession
from jigcell.drivers.printers import rig_values

_TWO_NOZZLES = "The two nozzles share z, so only the lower half of its travel is used. Above that, the right one drops."
_NO_SWITCH = "The firmware shows no input for a contact switch, so the camera alone will judge the joins."
_TURN = (
    "The motor on the extruder's socket must turn the nozzle, once in 3200 steps. For another motor or a gear, set "
    "arm.turn_steps. Leave the thermistors plugged in, or the firmware halts."
)


def describe(rig: Rig, link: Link) -> Machine:
    """`rig` is the profile, for its timeouts."""
    session = MarlinSession(link, rig.arm)
    session.start()
    name, axes = firmware_name(session.send("M115")), position(session.send("M114"))
    if turn := next((letter for letter in axes if letter in "ABCUVW"), None):
        return _with_rotary_axis(rig, session, name, "".join(axes), turn)
    if "E" not in axes:
        raise NeedsOperator(f"{name} has no axis that could turn the nozzle. Build it with a rotary one.")
    return _printer(load_profile("printer"), session, name)


def _printer(rig: Rig, session: MarlinSession, name: str) -> Machine:
    settings = read_settings(session)
    values, notes = rig_values(rig, settings.limits(), moving_bed=True)
    top_mm_s = settings.stored.get("M203", {}).get("E")
    turn_deg_s = top_mm_s and top_mm_s * (settings.e_steps_per_mm or 0) * 360 / rig.arm.turn_steps
    values["arm.turn_speed_deg_s"] = slowest(turn_deg_s, rig.arm.turn_speed_deg_s)
    values |= {"vacuum.on_commands": list(rig.vacuum.on_commands), "vacuum.off_commands": list(rig.vacuum.off_commands)}
    # A bed probe takes the z switch's place, and cannot share it.
    spare = ("filament",) if settings.has_bed_probe else ("z_min", "filament")
    if endstop := next((name for name in spare if name in settings.inputs), None):
        values["arm.switch.endstop"] = endstop
        notes.append(f"jigcell expects the contact switch on the input {endstop}, and the vacuum on the fan's output.")
    else:
        values["arm.sensing"] = "camera"
        notes.append(_NO_SWITCH)
    return Machine(name, "printer", values, (*notes, _TURN))


def _with_rotary_axis(rig: Rig, session: MarlinSession, name: str, axes: str, turn: str) -> Machine:
    limits, stored = soft_limits(session.try_send("M211") or []), stored_settings(session.try_send("M503") or [])
    speeds, accelerations = stored.get("M203", {}), stored.get("M201", {})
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
