"""Proposes the table's areas within what the nozzle reaches and the camera sees."""

import math
from collections.abc import Iterator

from jigcell.capacity import Puzzle, estimate, proposed_rig
from jigcell.config import Rig
from jigcell.config.section import Span
from jigcell.config.table import LARGEST_OVER_PITCH, Area

# All assumed.
_ASPECT = 1.4  # A puzzle's long side over its short one.
_MAX_PIECES, _MIN_PIECES, _FEWER = 2_000, 4, 0.93  # The counts that are tried.
_FIELD_SHARE = 0.88  # Of a picture, whose rim may be lost to tilt and distortion.
_HEAD_MM = 35.0  # A parked head hides so much round the nozzle from a fixed camera.


def proposed_table(rig: Rig, *, camera_known: bool = True) -> Rig | None:
    """The rig with the layout for the largest puzzle of its pieces. None if none fits, or the arm is jointed."""
    space = rig.arm.workspace
    usable = _usable(rig) if camera_known else Area(x_mm=space.x_mm, y_mm=space.y_mm)
    if usable is None:
        return None
    reach = space.model_copy(update={"x_mm": usable.x_mm, "y_mm": usable.y_mm})
    within = rig.model_copy(update={"arm": rig.arm.model_copy(update={"workspace": reach})})
    for puzzle in puzzles(rig):
        if (proposed := proposed_rig(within, puzzle)) and not estimate(proposed, puzzle).shortfall:
            return proposed
    return None


def puzzles(rig: Rig) -> Iterator[Puzzle]:
    """Puzzles of the rig's pieces, from the largest down."""
    pitch_mm, count = rig.pieces.largest_mm / LARGEST_OVER_PITCH, _MAX_PIECES
    while count >= _MIN_PIECES:
        short_mm = pitch_mm * math.sqrt(count / _ASPECT)
        yield Puzzle(count, (_ASPECT * short_mm, short_mm), rig.pieces.thickness_mm)
        count = min(round(count * _FEWER), count - 1)


def seen_mm(rig: Rig) -> tuple[Span, Span]:
    """The part of the table that the camera can see."""
    camera, space = rig.camera, rig.arm.workspace
    width, depth = (size / camera.px_per_mm for size in camera.resolution_px)
    quarters, rest = divmod(camera.roll_deg + 45, 90)
    width, depth = (depth, width) if quarters % 2 else (width, depth)
    skew = math.radians(abs(rest - 45))
    half = _FIELD_SHARE / 2 / (math.cos(skew) + max(width / depth, depth / width) * math.sin(skew))
    spans = (space.x_mm, space.y_mm) if camera.mount == "head" else ((0.0, 0.0), (0.0, 0.0))
    x_mm, y_mm = (
        (low + centre - half * size, high + centre + half * size)
        for (low, high), centre, size in zip(spans, camera.centre_mm, (width, depth), strict=True)
    )
    return x_mm, y_mm


def _usable(rig: Rig) -> Area | None:
    """The part that the nozzle reaches and the camera sees, in whole millimetres."""
    space = rig.arm.workspace
    (left, right), (bottom, top) = (
        (math.ceil(max(reach[0], seen[0])), math.floor(min(reach[1], seen[1])))
        for reach, seen in zip((space.x_mm, space.y_mm), seen_mm(rig), strict=True)
    )
    if rig.camera.mount == "fixed" and (park := rig.camera.park_mm) and bottom - _HEAD_MM < park[1] < top + _HEAD_MM:
        if park[0] < (left + right) / 2:
            left = max(left, math.ceil(park[0] + _HEAD_MM))
        else:
            right = min(right, math.floor(park[0] - _HEAD_MM))
    return Area(x_mm=(left, right), y_mm=(bottom, top)) if left < right and bottom < top else None
