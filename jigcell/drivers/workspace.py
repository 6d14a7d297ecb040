"""Checks poses against the workspace, and routes round the hole in a ring-shaped one."""

import cmath
import math

from jigcell.config.arm import Workspace
from jigcell.drivers.errors import Refused
from jigcell.drivers.interfaces import ArmPoint, ArmPose

_ROUNDING = 1e-6
_CHORD = 0.5
"""How far, in mm and in degrees, a straight leg may cut inside a ring's limits between two points that keep them."""
_SAMPLES = 8
"""How many points of a straight leg are checked against the ring."""
_MAX_HALVINGS = 6
"""A route has at most 2^6 legs. Half a turn of a Dobot's base along its inner limit needs about 32."""


def within(value: float, span: tuple[float, float], slack: float = _ROUNDING) -> bool:
    """False for NaN."""
    return span[0] - slack <= value <= span[1] + slack


def reaches(space: Workspace, point: ArmPoint, slack: float = _ROUNDING) -> bool:
    if not (within(point.x_mm, space.x_mm) and within(point.y_mm, space.y_mm)):
        return False
    return space.ring is None or (
        within(math.hypot(point.x_mm, point.y_mm), space.ring.radius_mm, slack)
        and within(_base_deg(space, point), space.ring.bearing_deg, slack)
    )


def nearest_in_box(space: Workspace, point: ArmPoint) -> ArmPoint:
    (left, right), (near, far) = space.x_mm, space.y_mm
    return ArmPoint(min(max(point.x_mm, left), right), min(max(point.y_mm, near), far))


def turn_range_deg(space: Workspace, point: ArmPoint) -> tuple[float, float]:
    base_deg = _base_deg(space, point)
    return space.turn_deg[0] + base_deg, space.turn_deg[1] + base_deg


def require_inside(space: Workspace, pose: ArmPose) -> None:
    if not (reaches(space, pose.point) and within(pose.z_mm, space.z_mm)):
        raise Refused(
            f"Refused to move to {pose}: it is outside arm.workspace. Check the rig file's areas and heights."
        )
    low, high = turn_range_deg(space, pose.point)
    if not within(pose.turn_deg, (low, high)):
        raise Refused(f"Refused to move to {pose}: there the nozzle turns only from {low:.1f} to {high:.1f} degrees.")


def route(space: Workspace, start: ArmPose, end: ArmPose, halvings: int = _MAX_HALVINGS) -> list[ArmPose]:
    """The ends of straight legs from start to end: one, unless it would cross a ring's hole or overturn the wrist."""
    if space.ring is None or _is_clear(space, start, end):
        return [end]
    if not halvings:
        raise Refused(f"Refused to move past {end}: no way there stays inside arm.workspace. Widen its x_mm and y_mm.")
    radius_mm = (math.hypot(start.x_mm, start.y_mm) + math.hypot(end.x_mm, end.y_mm)) / 2
    spot = cmath.rect(radius_mm, math.radians(_base_deg(space, start.point) + _base_deg(space, end.point)) / 2)
    middle = ArmPose(spot.real, spot.imag, end.z_mm, (start.turn_deg + end.turn_deg) / 2)
    return route(space, start, middle, halvings - 1) + route(space, middle, end, halvings - 1)


def _base_deg(space: Workspace, point: ArmPoint) -> float:
    return math.degrees(math.atan2(point.y_mm, point.x_mm)) if space.ring else 0.0


def _is_clear(space: Workspace, start: ArmPose, end: ArmPose) -> bool:
    here, way = complex(start.x_mm, start.y_mm), complex(end.x_mm - start.x_mm, end.y_mm - start.y_mm)
    nearest_base = min(max(-(here / way).real, 0), 1) if way else 1
    for part in (nearest_base, *(n / _SAMPLES for n in range(1, _SAMPLES + 1))):
        pose = ArmPose(*(a + part * (b - a) for a, b in zip(start.values, end.values, strict=True)))
        if not (
            reaches(space, pose.point, _CHORD) and within(pose.turn_deg, turn_range_deg(space, pose.point), _CHORD)
        ):
            return False
    return True
