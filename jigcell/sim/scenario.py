"""Sets the table: sizes a gantry for its puzzles, scatters the pieces, and adds mistakes in laying them out."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely

from jigcell.capacity import Puzzle, proposed_rig
from jigcell.config import InputError, Rig
from jigcell.config.table import Area
from jigcell.geometry.curves import as_points
from jigcell.sim.body import Body
from jigcell.sim.cut import Cut

# All assumed.
_PIECE_GAP_MM = 4.0  # The least gap between scattered pieces.
_PUZZLE_MARGIN_MM = 15.0  # Free table round each puzzle.
_BORDER_MM = 80.0  # Workspace beyond the areas, for the camera's offset and the fiducials.
_LARGEST_OVER_PITCH = 1.9  # What an owner would measure across the largest piece, rounded up.
_FIXED_PX_PER_MM, _FIXED_MAX_PX = 8.0, 28e6  # A fixed camera's scale, and its largest sensor.


def sized_gantry(profile: Rig, cuts: Sequence[Cut], bodies: Sequence[Body], fixed_camera: bool) -> Rig:
    """The profile's machine with a table to suit: the assembly area, and a supply area along each of its long sides."""
    sizes = [sorted(cut.size_mm) for cut in cuts]
    pitch_mm = _pitch_mm(bodies)
    spots = math.ceil(1.05 * len(bodies)) + 2
    width = sum(long + 2 * _PUZZLE_MARGIN_MM for _, long in sizes)
    width = math.ceil(max(width, 1.3 * pitch_mm * math.sqrt(spots)) / pitch_mm) * pitch_mm
    depth = math.ceil(max(short for short, _ in sizes) + 2 * _PUZZLE_MARGIN_MM)
    rows = math.ceil(spots / round(width / pitch_mm))
    near, far = pitch_mm * (rows - rows // 2), pitch_mm * (rows // 2)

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
        rig["camera"] |= _fixed_camera(Area(x_mm=(left, right), y_mm=(bottom, top)))
    return Rig.model_validate(rig)


def hobby_gantry(profile: Rig, reach_mm: tuple[float, float], puzzle: Puzzle) -> Rig:
    """The profile's machine with that reach, and its table laid out as `jigcell plan` advises for the puzzle."""
    rig: dict[str, Any] = profile.model_dump()
    space = rig["arm"]["workspace"]
    for axis, size_mm in zip(("x_mm", "y_mm"), reach_mm, strict=True):
        space[axis] = (space[axis][1] - size_mm, space[axis][1])
    rig["pieces"]["largest_mm"] = round(_LARGEST_OVER_PITCH * puzzle.pitch_mm)
    if not (proposed := proposed_rig(Rig.model_validate(rig), puzzle)):
        raise InputError(
            f"A puzzle of {puzzle.size_mm[0]:.0f} x {puzzle.size_mm[1]:.0f} mm leaves no room for its loose pieces on "
            f"a table of {reach_mm[0]:g} x {reach_mm[1]:g} mm. Use a larger --table, or a smaller --size or --pitch."
        )
    return proposed


def _fixed_camera(area: Area) -> dict[str, Any]:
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


def _pitch_mm(bodies: Sequence[Body]) -> int:
    return math.ceil(2 * max(body.radius_mm for body in bodies) + _PIECE_GAP_MM)


def grid_spots(bodies: Sequence[Body], supply: Sequence[Area]) -> list[complex]:
    pitch_mm = _pitch_mm(bodies)
    return [
        complex(area.x_mm[0] + (i + 0.5) * pitch_mm, area.y_mm[0] + (j + 0.5) * pitch_mm)
        for area in supply
        for i, j in np.ndindex(*(int(size / pitch_mm + 1e-6) for size in area.size_mm))
    ]


def scatter(bodies: Sequence[Body], supply: Sequence[Area], rng: np.random.Generator) -> None:
    """Lay the pieces apart, in any order and at any angle, as a person spreads them out."""
    pitch_mm, spots = _pitch_mm(bodies), grid_spots(bodies, supply)
    if len(spots) < len(bodies):
        raise InputError(
            f"This rig's supply area holds {len(spots)} pieces of this size, and there are {len(bodies)}. "
            "Use a smaller puzzle, with --size or --pitch."
        )
    for body, spot in zip(bodies, rng.permutation(spots), strict=False):
        play_mm = (pitch_mm - _PIECE_GAP_MM) / 2 - body.radius_mm
        body.position = complex(spot + complex(*rng.uniform(-play_mm, play_mm, 2)))
        body.turn = cmath.rect(1, rng.uniform(0, math.tau))


@dataclass(frozen=True)
class Scenario:
    """Mistakes in laying out the pieces: some touch, lie face down or are missing."""

    touching: int = 0
    """The number of touching pairs."""
    face_down: int = 0
    missing: int = 0
    touching_share: float = 0.0
    """Further touching pairs, as a fraction of the number of pieces."""

    def apply(self, bodies: Sequence[Body], rng: np.random.Generator) -> list[Body]:
        """Change pieces that have just been scattered. Returns those that are on the table."""
        touching = self.touching + round(self.touching_share * len(bodies))
        if 2 * touching + self.face_down + self.missing >= len(bodies):
            raise InputError(f"There are only {len(bodies)} pieces. Ask for fewer touching, face down or missing.")
        spare = [bodies[index] for index in rng.permutation(len(bodies))]
        missing = [spare.pop() for _ in range(self.missing)]
        for body in (spare.pop() for _ in range(self.face_down)):
            body.cut, body.seen, body.corners = body.cut.conj()[::-1], body.seen.conj()[::-1], body.corners.conj()
            body.face_down = True
        for body in (spare.pop() for _ in range(touching)):
            other = min(spare, key=lambda other: abs(other.position - body.position))
            spare.remove(other)
            slide_until_touching(
                body, other.position, [each for each in bodies if each is not body and each not in missing]
            )
        return [body for body in bodies if body not in missing]


def slide_until_touching(body: Body, towards: complex, others: Sequence[Body]) -> None:
    """Push a piece until it meets another."""
    direction = (towards - body.position) / abs(towards - body.position)
    reach_mm = abs(towards - body.position) + body.radius_mm
    near = [other for other in others if abs(other.position - body.position) < reach_mm + other.radius_mm]
    rings = [shapely.LinearRing(as_points(other.on_table(other.cut))) for other in near]
    for _ in range(200):
        gap_mm = float(shapely.distance(shapely.LinearRing(as_points(body.on_table(body.cut))), rings).min())
        if gap_mm < 0.005:
            return
        body.position += direction * gap_mm
