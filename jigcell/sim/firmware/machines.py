"""Builds the emulated board that a rig file describes."""

import math
import re
from dataclasses import replace
from importlib.metadata import entry_points
from typing import Any

from jigcell.config import InputError, Rig
from jigcell.drivers import Clock
from jigcell.sim.firmware.board import Board, EmulatedPort
from jigcell.sim.firmware.dobot import DobotBoard, DobotMachine
from jigcell.sim.firmware.fluidnc import FluidNcBoard
from jigcell.sim.firmware.frame import PrinterFrame
from jigcell.sim.firmware.grbl import GrblBoard, GrblMachine
from jigcell.sim.firmware.klipper import KlipperBoard
from jigcell.sim.firmware.marlin import MarlinBoard, MarlinMachine
from jigcell.sim.firmware.motors import Mechanism
from jigcell.sim.firmware.printer import PrinterBoard

_E_STEPS_PER_MM, _PRINTER_Z_MM_S2 = 93, 100.0  # An Ender-3's.


def grbl_board(rig: Rig, mechanism: Mechanism) -> Board:
    """grblHAL with a rotary axis, or stock Grbl if the rig has a servo. It homes to the workspace's top corner.

    The rig file's `arm.options` may say `firmware: fluidnc`. A workspace with positive coordinates needs FluidNC too.
    """
    arm, space = rig.arm, rig.arm.workspace
    spans = space.x_mm, space.y_mm, space.z_mm
    speeds = _speeds(rig)
    letters = arm.driven_letters
    # Grbl's $ settings: motors always on, machine positions in mm, soft limits and homing on, laser mode off.
    settings: dict[int, float] = {1: 255, 10: 1, 13: 0, 20: 1, 22: 1, 23: 0, 32: 0}
    settings |= {25: 30 * arm.speed_mm_s, 30: max(arm.servo_s or [1000])}
    if not arm.servo_s:
        x, y, z = (1 << sorted(letters, key="XYZABCUVW".index).index(letter) for letter in letters[:3])
        settings |= {44: z, 45: x | y}
    for index, letter in enumerate(sorted(letters, key="XYZABCUVW".index)):
        axis = letters.index(letter)
        settings[110 + index] = 60 * speeds[axis]
        settings[120 + index] = arm.acceleration_mm_s2 if axis < 3 else arm.turn_acceleration_deg_s2
        settings[130 + index] = max(map(abs, spans[axis])) + 1 if axis < 3 else 0
    wired = " ".join(rig.vacuum.on_commands)
    machine = GrblMachine(
        hal=not arm.servo_s,
        settings=settings,
        home=tuple(high for _, high in spans),
        letters=arm.axes.letters,
        vacuum_output="S" if re.search(r"M0?[34](?!\d)", wired) else "M" if re.search(r"M0?7(?!\d)", wired) else "F",
        servo=(arm.servo_s, space.turn_deg) if arm.servo_s else None,
    )
    if arm.options.get("firmware") == "fluidnc" or any(high > 0 for _, high in spans):
        return FluidNcBoard(replace(machine, hal=False, axis_count=len(letters)), mechanism, _fluidnc_config(rig))
    return GrblBoard(machine, mechanism)


def _fluidnc_config(rig: Rig) -> dict[str, float | bool]:
    arm, space = rig.arm, rig.arm.workspace
    config: dict[str, float | bool] = {"stepping/idle_ms": 255, "stepping/segments": 12, "report_inches": False}
    spans = space.spans.values()
    for axis, (letter, speed, (low, high)) in enumerate(zip(arm.axes.letters, _speeds(rig), spans, strict=True)):
        values: dict[str, float | bool] = {
            "max_rate_mm_per_min": 60 * speed,
            "acceleration_mm_per_sec2": arm.acceleration_mm_s2 if axis < 3 else arm.turn_acceleration_deg_s2,
            "max_travel_mm": high - low + 1,
            "soft_limits": axis < 3,
        }
        if axis < 3:
            values |= {"homing/cycle": 1 if axis == 2 else 2, "homing/mpos_mm": high, "homing/positive_direction": True}
        config |= {f"axes/{letter.lower()}/{key}": value for key, value in values.items()}
    return config


def marlin_board(rig: Rig, mechanism: Mechanism) -> Board:
    """A LumenPnP, with a contact switch and probing moves only if the rig's `arm.sensing` needs them."""
    arm, space = rig.arm, rig.arm.workspace
    machine = MarlinMachine(
        limits=(space.x_mm, space.y_mm, (min(space.z_mm[0], 0), space.z_mm[1]), space.turn_deg),
        home=(space.x_mm[0], space.y_mm[0], arm.safe_z_mm),
        power_up=(space.x_mm[0], space.y_mm[0], min(space.z_mm[0], 0), space.turn_deg[1]),
        speeds=_speeds(rig),
        accelerations=(*[arm.acceleration_mm_s2] * 3, arm.turn_acceleration_deg_s2),
        letters=arm.axes.letters,
        endstop=None if arm.sensing == "camera" else arm.switch.endstop,
        probing=arm.sensing == "probe",
        vacuum_outputs=_marlin_outputs(rig) or MarlinMachine.vacuum_outputs,
        sensor=rig.vacuum.sensor,
    )
    return MarlinBoard(machine, mechanism)


def printer_board(rig: Rig, mechanism: Mechanism) -> Board:
    """A stock printer with an Ender-3's steps, and a contact switch on the input that the rig file names."""
    arm, frame = rig.arm, PrinterFrame.of(rig)
    deg_per_mm = _E_STEPS_PER_MM * 360 / arm.turn_steps
    machine = MarlinMachine(
        limits=(*frame.travel, (-math.inf, math.inf)),
        home=frame.corner,
        power_up=(*frame.corner, 0.0),
        speeds=_speeds(rig),
        accelerations=(arm.acceleration_mm_s2, arm.acceleration_mm_s2, _PRINTER_Z_MM_S2, 1000 * deg_per_mm),
        letters="XYZE",
        endstop=None if arm.sensing == "camera" else arm.switch.endstop,
        probing=arm.sensing == "probe",
        vacuum_outputs=_marlin_outputs(rig) or frozenset({(106, 0)}),
        steps_per_unit=(80, 80, 400, arm.turn_steps / 360),
        deg_per_unit=deg_per_mm,
        start_delay_s=0.1,
    )
    return PrinterBoard(machine, mechanism, frame)


def _marlin_outputs(rig: Rig) -> frozenset[tuple[int, int]]:
    found = (re.match(r"M(106|42)(?!\d)(?:.*P(\d+))?", line) for line in rig.vacuum.on_commands)
    return frozenset((int(match[1]), int(match[2] or 0)) for match in found if match)


def klipper_board(rig: Rig, mechanism: Mechanism) -> Board:
    """A printer whose printer.cfg includes jigcell.cfg, and allows more than the rig file's speeds sideways."""
    arm, frame = rig.arm, PrinterFrame.of(rig)
    config: dict[str, dict[str, Any]] = {
        "printer": {
            "kinematics": "cartesian" if arm.moving_bed else "corexy",
            "max_velocity": max(arm.speed_mm_s, 300.0),
            "max_accel": max(arm.acceleration_mm_s2, 3000.0),
            "max_z_velocity": arm.z_speed_mm_s,
            "max_z_accel": _PRINTER_Z_MM_S2,
        },
        **{
            f"stepper_{axis}": {"position_min": low, "position_max": high, "position_endstop": low}
            for axis, (low, high) in zip("xyz", frame.travel, strict=True)
        },
        "idle_timeout": {"timeout": 600.0},
        "fan": {},
        "force_move": {"enable_force_move": True},
        "manual_stepper jigcell_turn": {"rotation_distance": 360.0},
        "status": {"job": "standby", "reports_extra_axes": True},
    }
    if arm.sensing != "camera":
        config["gcode_button jigcell_contact"] = {}
    if arm.z_home_mm:
        config["safe_z_home"] = {"home_xy_position": list(arm.z_home_mm), "z_hop": 0.0}
    return KlipperBoard(config, mechanism, frame)


def dobot_board(rig: Rig, mechanism: Mechanism) -> Board:
    switch = rig.arm.switch if rig.arm.sensing == "switch" else None
    return DobotBoard(DobotMachine(switch=switch, sensor=rig.vacuum.sensor), mechanism)


def _speeds(rig: Rig) -> tuple[float, ...]:
    return rig.arm.speed_mm_s, rig.arm.speed_mm_s, rig.arm.z_speed_mm_s, rig.arm.turn_speed_deg_s


_SHIPPED = {
    "grbl": grbl_board,
    "marlin": marlin_board,
    "dobot": dobot_board,
    "klipper": klipper_board,
    "printer": printer_board,
}


def emulate(rig: Rig, mechanism: Mechanism, clock: Clock) -> EmulatedPort:
    """Switch on the rig's firmware, and return its port. The entry point `jigcell.emulators` adds firmwares."""
    protocol = rig.arm.protocol
    build = _SHIPPED.get(protocol) or next(
        (entry.load() for entry in entry_points(group="jigcell.emulators", name=protocol)), None
    )
    if build is None:
        raise InputError(f"There is no emulator for the protocol {protocol!r}. Choose one of {', '.join(_SHIPPED)}.")
    return EmulatedPort(build(rig, mechanism), clock, rig.arm.baud)
