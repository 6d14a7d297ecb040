"""Sizes a simulated rig for its puzzles, and scatters the pieces."""

import cmath
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jigcell.config import InputError, Rig
from jigcell.config.table import Area
from jigcell.sim.body import Body
from jigcell.sim.cut import Cut

_APART_MM = 4.0
_ROUND_PUZZLE_MM = 15.0
_BORDER_MM = 80.0
"""Workspace beyond the areas, for the camera's offset and the fiducials."""
_FIXED_PX_PER_MM = 8.0
_FIXED_MAX_PX = 28e6


def sized_gantry(profile: Rig, cuts: Sequence[Cut], bodies: Sequence[Body], fixed_camera: bool) -> Rig:
    """The profile's machine with a table to suit: the assembly area, and a supply area along each of its long sides."""
    sizes = [sorted(cut.size_mm) for cut in cuts]
    slot_mm = _slot_mm(bodies)
    slots = math.ceil(1.05 * len(bodies)) + 2
    width = sum(long + 2 * _ROUND_PUZZLE_MM for _, long in sizes)
    width = math.ceil(max(width, 1.3 * slot_mm * math.sqrt(slots)) / slot_mm) * slot_mm
    depth = math.ceil(max(short for short, _ in sizes) + 2 * _ROUND_PUZZLE_MM)
    rows = math.ceil(slots / round(width / slot_mm))
    near, far = slot_mm * (rows - rows // 2), slot_mm * (rows // 2)

    rig: dict[str, Any] = profile.model_dump()
    space = rig["arm"]["workspace"]
    right, top = space["x_mm"][1] - _BORDER_MM, space["y_mm"][1] - _BORDER_MM
    left, bottom = right - width, top - far - depth - near
    space["x_mm"], space["y_mm"] = (left - _BORDER_MM, right + _BORDER_MM), (bottom - _BORDER_MM, top + _BORDER_MM)
    strips = [(bottom, bottom + near), (top - far, top)][: 2 if far else 1]
    rig["table"] |= {
        "supply": [{"x_mm": (left, right), "y_mm": strip} for strip in strips],
        "assembly": {"x_mm": (left, right), "y_mm": (bottom + near, top - far)},
        "fiducials_mm": [(left - 22, bottom + 10), (right + 22, bottom + 10), (right + 22, top - 10)],
    }
    if fixed_camera:
        rig["camera"] |= _overhead(Area(x_mm=(left, right), y_mm=(bottom, top)))
    rig["pieces"]["largest_mm"] = slot_mm
    return Rig.model_validate(rig)


def _overhead(area: Area) -> dict[str, Any]:
    """A fixed camera that sees the whole area and the fiducials beside it, however it is tilted."""
    width, height = (1.22 * size + beside for size, beside in zip(area.size_mm, (104, 80), strict=True))
    resolution = [16 * math.ceil(size * _FIXED_PX_PER_MM / 16) for size in (width, height)]
    if math.prod(resolution) > _FIXED_MAX_PX:
        raise InputError("The table is too large for one fixed camera. Use a smaller puzzle, or the head camera.")
    return {
        "mount": "fixed",
        "resolution_px": resolution,
        "px_per_mm": _FIXED_PX_PER_MM,
        "height_mm": round(1.25 * max(width, height)),
        "centre_mm": area.centre_mm,
        "park_mm": (area.x_mm[0] - _BORDER_MM + 2, area.y_mm[1] + _BORDER_MM - 2),
    }


def _slot_mm(bodies: Sequence[Body]) -> int:
    return math.ceil(2 * max(body.radius_mm for body in bodies) + _APART_MM)


def scatter(bodies: Sequence[Body], supply: Sequence[Area], rng: np.random.Generator) -> None:
    """Lay the pieces apart, in any order and at any angle, as a person spreads them out."""
    slot_mm = _slot_mm(bodies)
    slots = [
        complex(area.x_mm[0] + (i + 0.5) * slot_mm, area.y_mm[0] + (j + 0.5) * slot_mm)
        for area in supply
        for i, j in np.ndindex(*(int(size / slot_mm + 1e-6) for size in area.size_mm))
    ]
    if len(slots) < len(bodies):
        raise InputError(
            f"This rig's supply area holds {len(slots)} pieces of this size, and there are {len(bodies)}. "
            "Use a smaller puzzle, such as --size 4x6."
        )
    for body, slot in zip(bodies, rng.permutation(slots), strict=False):
        play_mm = (slot_mm - _APART_MM) / 2 - body.radius_mm
        body.position = complex(slot + complex(*rng.uniform(-play_mm, play_mm, 2)))
        body.turn = cmath.rect(1, rng.uniform(0, math.tau))
