"""Proposes the table's areas within what the nozzle reaches, the camera sees, and a printer's homing leaves free."""

import math
from collections.abc import Iterator

from jigcell.capacity import Puzzle, estimate, proposed_rig
from jigcell.config import Rig
from jigcell.config.section import Span
from jigcell.config.table import LARGEST_OVER_PITCH, Area
from jigcell.drivers.printers import HOMING_SPOT_MM

# All assumed.
FIDUCIAL_MM = 15.0  # From a fiducial's middle to the edge of its paper.
_ASPECT = 1.4  # A puzzle's long side over its short one.
_MAX_PIECES, _MIN_PIECES, _FEWER = 2_000, 4, 0.93  # The counts that are tried.
_FIELD_SHARE = 0.88  # Of a picture, whose rim may be lost to tilt and distortion.
_HEAD_MM = 35.0  # A parked head hides so much round the nozzle from a fixed camera.
_MAX_SUPPLY_AREAS = 8  # The rig file's limit.


def proposed_table(rig: Rig, *, camera_known: bool = True) -> Rig | None:
    """The rig with the layout for the largest puzzle of its pieces. None if none fits, or the arm is jointed."""
    space = rig.arm.workspace
    usable = _usable(rig) if camera_known else Area(x_mm=space.x_mm, y_mm=space.y_mm)
    if usable is None:
        return None
    keep_out = _homing_square(rig)
    parts = [*_parts_beside(usable, keep_out), usable] if keep_out and _overlap(usable, keep_out) else [usable]
    rigs = [_with_reach(rig, part) for part in parts]
    for puzzle in puzzles(rig):
        laid_out = filter(None, (proposed_rig(each, puzzle) for each in rigs))
        for each in filter(None, (_clear_of(each, keep_out) if keep_out else each for each in laid_out)):
            if not estimate(each, puzzle).shortfall:
                return each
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


def square_round(point: tuple[float, float], half_mm: float) -> Area:
    return Area(x_mm=(point[0] - half_mm, point[0] + half_mm), y_mm=(point[1] - half_mm, point[1] + half_mm))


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


def _with_reach(rig: Rig, reach: Area) -> Rig:
    space = rig.arm.workspace.model_copy(update={"x_mm": reach.x_mm, "y_mm": reach.y_mm})
    return rig.model_copy(update={"arm": rig.arm.model_copy(update={"workspace": space})})


def _homing_square(rig: Rig) -> Area | None:
    spot = rig.arm.z_home_mm
    return square_round((round(spot[0]), round(spot[1])), HOMING_SPOT_MM + 1) if spot else None


def _overlap(one: Area, other: Area) -> bool:
    return all(max(a[0], b[0]) < min(a[1], b[1]) for a, b in ((one.x_mm, other.x_mm), (one.y_mm, other.y_mm)))


def _parts_beside(area: Area, hole: Area, *, apart: bool = False) -> list[Area]:
    """The rectangles left of, right of, below and above the hole. With `apart` they do not overlap each other."""
    (left, bottom, right, top), (x0, y0, x1, y1) = area.bounds, hole.bounds
    across = (max(left, x0), min(right, x1)) if apart else area.x_mm
    spans = [((left, x0), area.y_mm), ((x1, right), area.y_mm), (across, (bottom, y0)), (across, (y1, top))]
    return [Area(x_mm=xs, y_mm=ys) for xs, ys in spans if xs[0] < xs[1] and ys[0] < ys[1]]


def _clear_of(rig: Rig, hole: Area) -> Rig | None:
    """The rig with the hole cut out of its supply. None if the assembly area or a fiducial is in the way."""
    table = rig.table
    if any(_overlap(a, hole) for a in (table.assembly, *(square_round(at, FIDUCIAL_MM) for at in table.fiducials_mm))):
        return None
    parts = (_parts_beside(area, hole, apart=True) if _overlap(area, hole) else [area] for area in table.supply)
    supply = tuple(part for each in parts for part in each)[:_MAX_SUPPLY_AREAS]
    return rig.model_copy(update={"table": table.model_copy(update={"supply": supply})}) if supply else None
