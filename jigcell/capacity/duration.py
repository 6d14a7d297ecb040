"""How long a run takes, from the machine's speeds and the moves that each piece needs."""

import math
from dataclasses import dataclass

from jigcell.capacity.estimate import Estimate
from jigcell.config import Rig
from jigcell.drivers.interfaces import move_time_s

# These values were fitted to simulated runs of printed cardboard. See docs/loads.md.
VACUUM_S = 0.3
"""How long the vacuum takes to hold or let go, until calibration has measured it."""
_PICTURE_S, _RUN_UP_MM, _SLOW_MM = 0.15, 1.0, 2.5
_HOMING_S = 8.0
_VIEWS_PER_PIECE, _VIEW_STEP_MM = 1.6, 70.0
_MEAN_DISTANCE = 0.42
"""Between two places on the table, as a share of the side of a square of the same area."""
_DUG_SHARE = 0.6
"""So many of the stacked pieces have to be moved off another."""


@dataclass(frozen=True)
class Duration:
    loading_s: float
    """Until the last load has been laid out."""
    total_s: float


def duration(rig: Rig, run: Estimate, vacuum_s: float = VACUUM_S) -> Duration:
    """For a puzzle that is solved by sight. Poor outlines and faults take longer. Waits for the owner are left out."""
    arm, areas = rig.arm, (*rig.table.supply, rig.table.assembly)
    area_mm2 = sum(math.prod(area.size_mm) for area in areas)

    def hop_s(distance_mm: float) -> float:
        return sum(move_time_s(mm, arm.speed_mm_s, arm.acceleration_mm_s2) for mm in (distance_mm, _RUN_UP_MM))

    lift_s = move_time_s(arm.safe_z_mm - rig.table.z_mm, arm.z_speed_mm_s, arm.acceleration_mm_s2)
    press_s = 2 * lift_s + _SLOW_MM / arm.press_speed_mm_s
    beside_s = hop_s(math.hypot(*rig.camera.centre_mm)) if rig.camera.mount == "head" else hop_s(area_mm2**0.5)
    look_s, travel_s = _PICTURE_S + beside_s, hop_s(_MEAN_DISTANCE * area_mm2**0.5)
    carry_s = 2 * (travel_s + press_s + max(vacuum_s, rig.vacuum.grip_s)) + look_s
    # Without a switch, two more pictures show whether the piece lies flat, and it is always pressed home.
    place_s = carry_s + 2 * look_s + press_s + (4 * look_s + press_s) * (arm.sensing == "camera")
    view_s = _PICTURE_S + hop_s(_VIEW_STEP_MM)
    views = area_mm2 / math.prod(
        side / rig.camera.px_per_mm - run.puzzle.spacing_mm for side in rig.camera.resolution_px
    )
    sizes, moved = run.load_sizes, 0 if not run.stacked else run.stacked + min(run.supply_spots, run.pieces) // 10

    def loads_s(count: int, stored: int) -> float:
        return count * (_HOMING_S + views * view_s) + _VIEWS_PER_PIECE * view_s * sum(sizes[:count]) + stored * carry_s

    digging_s = run.stacked * (_DUG_SHARE * carry_s + look_s + travel_s / 2)
    return Duration(
        loading_s=loads_s(len(sizes) - 1, moved - sizes[-1]) if len(sizes) > 1 else 0.0,
        total_s=loads_s(len(sizes), moved) + digging_s + run.pieces * place_s,
    )
