"""Finding a height by touch, with whatever sensor the rig has."""

import itertools
import math

import numpy as np

from jigcell.config import Rig
from jigcell.drivers import SafeArm

_VACUUM_STEP_MM = 0.1
"""The resolution of a height that is found by the cup's seal."""
_COARSE_STEP_SPRING = 0.2
"""The first search for a seal steps down by this share of the spring's travel."""


def has_switch(rig: Rig) -> bool:
    return rig.arm.sensing != "camera"


def feel_table(rig: Rig, arm: SafeArm, expected_z_mm: float, doubt_mm: float) -> float | None:
    """The z at which the empty cup meets what is under it, or None if the rig cannot tell. The nozzle rises again.

    The table may be higher than expected, so the whole way down from safe height is slow and sensed.
    """
    z_mm = None
    if has_switch(rig):
        z_mm = arm.press(expected_z_mm, rig.arm.safe_z_mm)
    elif rig.vacuum.sensor:
        spring_mm = rig.nozzle.spring_travel_mm
        floor_mm = max(expected_z_mm - min(doubt_mm, spring_mm / 2), rig.arm.workspace.z_mm[0])
        if coarse := _until_sealed(arm, rig.arm.safe_z_mm, floor_mm, _COARSE_STEP_SPRING * spring_mm):
            open_mm, sealed_mm = coarse
            fine = _until_sealed(arm, open_mm, max(sealed_mm - _VACUUM_STEP_MM, floor_mm), _VACUUM_STEP_MM)
            z_mm = sum(fine) / 2 if fine else None
    arm.rise()
    return z_mm


def _until_sealed(arm: SafeArm, top_mm: float, floor_mm: float, step_mm: float) -> tuple[float, float] | None:
    """The last height with the cup open, and the first with it sealed. A smooth sticker seals it; a mat may not."""
    heights = np.linspace(top_mm, floor_mm, math.ceil((top_mm - floor_mm) / step_mm - 1e-6) + 1).tolist()
    found = None
    arm.jog_z(top_mm)
    arm.grip()
    for above_mm, z_mm in itertools.pairwise(heights):
        arm.jog_z(z_mm)
        if arm.holding():
            found = above_mm, z_mm
            break
    arm.release()
    return found
