"""Finding a height by touch, with whatever sensor the rig has."""

import numpy as np

from config import Rig
from drivers import SafeArm

_VACUUM_STEP_MM = 0.1


def has_switch(rig: Rig) -> bool:
    return rig.arm.sensing != "camera"


def feel_table(rig: Rig, arm: SafeArm, expected_z_mm: float, doubt_mm: float) -> float | None:
    """The z at which the empty cup meets what is under it, or None if the rig cannot tell. The nozzle rises again."""
    z_mm = None
    if has_switch(rig):
        z_mm = arm.press(expected_z_mm, expected_z_mm + doubt_mm)
    elif rig.vacuum.sensor:
        z_mm = _until_sealed(rig, arm, expected_z_mm, min(doubt_mm, rig.nozzle.spring_travel_mm / 2))
    arm.rise()
    return z_mm


def _until_sealed(rig: Rig, arm: SafeArm, expected_z_mm: float, doubt_mm: float) -> float | None:
    """Works on a smooth sticker, though not on a mat that leaks."""
    top_mm = min(expected_z_mm + doubt_mm, rig.arm.safe_z_mm)
    floor_mm = max(expected_z_mm - doubt_mm, rig.arm.workspace.z_mm[0])
    sealed_at = None
    arm.grip()
    for z_mm in np.arange(top_mm, floor_mm, -_VACUUM_STEP_MM).tolist():
        arm.jog_z(z_mm)
        if arm.holding():
            # A seal at the very first step says only that the table is at least this high.
            sealed_at = z_mm + _VACUUM_STEP_MM / 2 if z_mm < top_mm else None
            break
    arm.release()
    return sealed_at
