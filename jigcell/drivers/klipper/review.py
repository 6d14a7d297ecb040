"""Reads printer.cfg's settings as limits, and compares them with the rig file. No I/O."""

from collections.abc import Iterator

from jigcell.config import Rig
from jigcell.config.loading import KLIPPER_CONFIG
from jigcell.drivers.interfaces import Check
from jigcell.drivers.klipper.replies import Settings
from jigcell.drivers.printers import Point, PrinterLimits, review_homing_spot, review_limits

TURN, SWITCH, VACUUM = "manual_stepper jigcell_turn", "gcode_button jigcell_contact", "output_pin jigcell_vacuum"
ADD_CONFIG = (
    f"Copy {KLIPPER_CONFIG} to the folder of printer.cfg, set its pins, add the line [include jigcell.cfg] to "
    "printer.cfg, and restart Klipper."
)
_STILL_BEDS = ("corexy", "hybrid_corexy")
_BOXES = ("cartesian", "corexz", "hybrid_corexz", *_STILL_BEDS)
"""The kinematics whose travel is a box, set in [stepper_x], [stepper_y] and [stepper_z]."""
_OWN_HOMING = ("homing_override", "gcode_macro g28")


def unusable(settings: Settings) -> str | None:
    """Why no rig file could make this Klipper work now."""
    status, kinematics = settings["status"], settings["printer"].get("kinematics")
    if kinematics not in _BOXES:
        return f"jigcell cannot drive Klipper's {kinematics} kinematics. Use a Cartesian, CoreXY or CoreXZ printer."
    if not status.get("reports_extra_axes"):
        return "This Klipper is too old to report the turn. Update it to one of November 2025 or later."
    if status.get("job") in ("printing", "paused"):
        return "Klipper has a print under way. Let it finish, or cancel it."
    return None


def bed_may_move(settings: Settings) -> bool:
    return settings["printer"].get("kinematics") not in _STILL_BEDS


def homes_by_stalling(settings: Settings) -> bool:
    return any("virtual_endstop" in settings[f"stepper_{axis}"].get("endstop_pin", "") for axis in "xy")


def limits_of(settings: Settings) -> PrinterLimits:
    printer, rails = settings["printer"], {axis: settings[f"stepper_{axis}"] for axis in "xyz"}
    homes_down = not rails["z"].get("homing_positive_dir")
    return PrinterLimits(
        {f"{axis}_mm": (rail.get("position_min", 0.0), rail["position_max"]) for axis, rail in rails.items()},
        printer["max_velocity"],
        printer.get("max_z_velocity"),
        printer["max_accel"],
        homes_down,
        _homing_spot(settings) if homes_down else None,
        # It hops at each G28 until z is homed: once for x and y, and once for z.
        hops_mm=2 * settings.get("safe_z_home", {}).get("z_hop", 0.0),
    )


def review_settings(rig: Rig, settings: Settings) -> Iterator[Check]:
    limits = limits_of(settings)
    yield from review_limits(rig, limits)
    if limits.homes_down:
        remedy = "set home_xy_position under [safe_z_home] in printer.cfg to a bare corner"
        yield review_homing_spot(rig, limits.z_home_mm or rig.arm.z_home_mm, remedy)
    for name in _OWN_HOMING:
        if settings.get(name, {}).get("heats"):
            yield Check("problem", f"[{name}] in printer.cfg sets a heater. Take that out of it.")
    yield from _review_sections(rig, settings)


def _review_sections(rig: Rig, settings: Settings) -> Iterator[Check]:
    restore = f"Take it from {KLIPPER_CONFIG}"
    if TURN not in settings:
        yield Check("problem", f"printer.cfg has no [{TURN}], which turns the nozzle. {restore}.")
    elif settings[TURN].get("rotation_distance") != 360:
        yield Check("warning", f"[{TURN}] may not count in degrees. Give it rotation_distance: 360, and gear_ratio.")
    if not settings.get("force_move", {}).get("enable_force_move"):
        yield Check("problem", "The nozzle cannot be lifted before homing. Set enable_force_move under [force_move].")
    if rig.arm.sensing != "camera" and SWITCH not in settings:
        yield Check("problem", f"printer.cfg has no [{SWITCH}]. {restore}, or write sensing: camera.")
    if not (rig.vacuum.on_commands or VACUUM in settings or "fan" in settings):
        yield Check("problem", f"printer.cfg has no [fan] to switch the vacuum. Add one, or [{VACUUM}].")


def _homing_spot(settings: Settings) -> Point | None:
    if any(name in settings for name in _OWN_HOMING):
        return None
    corner = (settings[f"stepper_{axis}"]["position_endstop"] for axis in "xy")
    x_mm, y_mm = settings.get("safe_z_home", {}).get("home_xy_position") or corner
    return x_mm, y_mm
