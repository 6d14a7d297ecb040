"""Builds the board that a rig file describes."""

import re

from config import Rig
from sim.firmware.dobot import DobotBoard, DobotMachine
from sim.firmware.grbl import GrblBoard, GrblMachine
from sim.firmware.marlin import MarlinBoard, MarlinMachine
from sim.mechanism import Mechanism


def grbl_board(rig: Rig, mechanism: Mechanism) -> GrblBoard:
    """grblHAL with a rotary axis, or stock Grbl if the rig has a servo. It homes to the workspace's top corner."""
    arm, space = rig.arm, rig.arm.workspace
    spans = space.x_mm, space.y_mm, space.z_mm
    speeds = _speeds(rig)
    letters = arm.axes.letters[: 3 if arm.servo_s else 4]
    settings: dict[int, float] = {10: 1, 13: 0, 22: 1, 25: 30 * arm.speed_mm_s, 30: max(arm.servo_s or [1000]), 32: 0}
    settings[20] = all(high <= 0 for _, high in spans)
    for slot, letter in enumerate(sorted(letters, key="XYZABCUVW".index)):
        axis = letters.index(letter)
        settings[110 + slot] = 60 * speeds[axis]
        settings[120 + slot] = arm.acceleration_mm_s2 if axis < 3 else arm.turn_acceleration_deg_s2
        settings[130 + slot] = max(map(abs, spans[axis])) + 1 if axis < 3 else 0
    wired = " ".join(rig.vacuum.on_commands)
    machine = GrblMachine(
        hal=not arm.servo_s,
        settings=settings,
        home=tuple(high for _, high in spans),
        letters=arm.axes.letters,
        vacuum_output="S" if re.search(r"M0?[34](?!\d)", wired) else "M" if re.search(r"M0?7(?!\d)", wired) else "F",
        servo=(arm.servo_s, space.turn_deg) if arm.servo_s else None,
    )
    return GrblBoard(machine, mechanism)


def marlin_board(rig: Rig, mechanism: Mechanism) -> MarlinBoard:
    """Built like a LumenPnP, with a switch and probing only if the rig senses that way."""
    arm, space = rig.arm, rig.arm.workspace
    outputs = {
        (int(found[1]), int(found[2] or 0))
        for line in rig.vacuum.on_commands
        if (found := re.match(r"M(106|42)(?!\d)(?:.*P(\d+))?", line))
    }
    machine = MarlinMachine(
        limits=(space.x_mm, space.y_mm, (min(space.z_mm[0], 0), space.z_mm[1]), space.turn_deg),
        home=(space.x_mm[0], space.y_mm[0], arm.safe_z_mm),
        power_up=(space.x_mm[0], space.y_mm[0], min(space.z_mm[0], 0), space.turn_deg[1]),
        speeds=_speeds(rig),
        accelerations=(*[arm.acceleration_mm_s2] * 3, arm.turn_acceleration_deg_s2),
        letters=arm.axes.letters,
        endstop=None if arm.sensing == "camera" else arm.switch.endstop,
        probing=arm.sensing == "probe",
        vacuum_outputs=frozenset(outputs) or MarlinMachine.vacuum_outputs,
        sensor=rig.vacuum.sensor,
    )
    return MarlinBoard(machine, mechanism)


def dobot_board(rig: Rig, mechanism: Mechanism) -> DobotBoard:
    switch = rig.arm.switch if rig.arm.sensing == "switch" else None
    return DobotBoard(DobotMachine(switch=switch, sensor=rig.vacuum.sensor), mechanism)


def _speeds(rig: Rig) -> tuple[float, ...]:
    return rig.arm.speed_mm_s, rig.arm.speed_mm_s, rig.arm.z_speed_mm_s, rig.arm.turn_speed_deg_s
