"""Shares a gantry's reach between the assembly area, the supply and the fiducials, for one puzzle."""

from typing import Any

from jigcell.capacity.estimate import MARGIN_MM, Puzzle, estimate
from jigcell.config import Rig
from jigcell.config.section import Span
from jigcell.config.table import FIDUCIAL_PAPER_MM, MAX_SUPPLY_AREAS, Area
from jigcell.drivers.printers import HOMING_SPOT_MM

# All assumed.
_EDGE_MM = 4.0  # Is left at the ends of travel, for homing's error and the run-up against backlash.
_FIDUCIAL_MM = 40.0  # The side of the square that a fiducial takes.
_SLACK_MM, _SLACK_SHARE = 4.0, 0.06  # On top of the least margins, for creep and an error in the box's figures.
_SLIVER_MM = 8.0  # A narrower strip goes to the assembly area.
_SAFE_HEIGHT_MM = 16.0  # Clears the highest stack of thick pieces.


def proposed_rig(rig: Rig, puzzle: Puzzle) -> Rig | None:
    """The rig with the table that holds the most. None if the finished puzzle leaves no room, or the arm is jointed.

    The puzzle is built in one corner, the fiducials take the other three, and the supply is the rest. All keep
    clear of the place where a printer homes z.
    """
    space = rig.arm.workspace
    if space.ring:
        return None
    sides_mm = [round(size + 2 * MARGIN_MM + max(2 * _SLACK_MM, _SLACK_SHARE * size)) for size in puzzle.size_mm]
    reach, spot = Area(x_mm=space.x_mm, y_mm=space.y_mm), rig.arm.z_home_mm
    hole = Area.around((round(spot[0]), round(spot[1])), HOMING_SPOT_MM + 1) if spot else None
    parts = [reach, *_parts_beside(reach, hole)] if hole and hole.overlaps(reach) else [reach]
    tables = filter(None, (_table(p.x_mm, p.y_mm, *sides) for p in parts for sides in (sides_mm, sides_mm[::-1])))
    settings = rig.model_dump()
    settings["arm"]["safe_z_mm"] = max(rig.arm.safe_z_mm, min(rig.table.z_mm + _SAFE_HEIGHT_MM, space.z_mm[1]))
    rigs = (Rig.model_validate(settings | {"table": settings["table"] | table}) for table in tables)
    clear = filter(None, (_clear_of(each, hole) if hole else each for each in rigs))
    return max(clear, key=lambda each: estimate(each, puzzle).supply_spots, default=None)


def _parts_beside(area: Area, hole: Area, *, apart: bool = False) -> list[Area]:
    """The rectangles left of, right of, below and above the hole. With `apart` they do not overlap each other."""
    (left, bottom, right, top), (x0, y0, x1, y1) = area.bounds, hole.bounds
    across = (max(left, x0), min(right, x1)) if apart else area.x_mm
    spans = [((left, x0), area.y_mm), ((x1, right), area.y_mm), (across, (bottom, y0)), (across, (y1, top))]
    return [Area(x_mm=xs, y_mm=ys) for xs, ys in spans if xs[0] < xs[1] and ys[0] < ys[1]]


def _clear_of(rig: Rig, hole: Area) -> Rig | None:
    """The rig with the hole cut out of its supply. None if the assembly area or a fiducial is in the way."""
    table = rig.table
    if any(map(hole.overlaps, (table.assembly, *(Area.around(at, FIDUCIAL_PAPER_MM) for at in table.fiducials_mm)))):
        return None
    parts = (_parts_beside(area, hole, apart=True) if hole.overlaps(area) else [area] for area in table.supply)
    supply = tuple(part for each in parts for part in each)[:MAX_SUPPLY_AREAS]
    return rig.model_copy(update={"table": table.model_copy(update={"supply": supply})}) if supply else None


def _table(x_mm: Span, y_mm: Span, width_mm: float, depth_mm: float) -> dict[str, Any] | None:
    (left, right), (bottom, top) = ((low + _EDGE_MM, high - _EDGE_MM) for low, high in (x_mm, y_mm))
    x, y, corner = left + width_mm, bottom + depth_mm, _FIDUCIAL_MM
    if x > right or y > top:
        return None
    x, y = (end - corner if 0 < end - corner - at < _SLIVER_MM else at for at, end in ((x, right), (y, top)))
    # A puzzle that takes the whole width or depth pushes a fiducial along the edge, to just beyond the assembly area.
    wide, deep = x > right - corner, y > top - corner
    if wide and deep:
        return None
    low_y, left_x = y if wide else bottom, x if deep else left
    stickers = [(right - corner, low_y), (right - corner, top - corner), (left_x, top - corner)]
    strips = [
        ((x, right - corner), (bottom, min(y, top - corner))),
        ((right - corner, right), (low_y + corner, top - corner)),
        ((left_x, right - corner), (y, top - corner)),
        ((left_x + corner, right - corner), (top - corner, top)),
    ]
    supply = [{"x_mm": xs, "y_mm": ys} for xs, ys in strips if xs[1] > xs[0] and ys[1] > ys[0]]
    if not supply or min(top - low_y, right - left_x) < 3 * corner:
        return None
    return {
        "assembly": {"x_mm": (left, x), "y_mm": (bottom, y)},
        "supply": supply,
        "fiducials_mm": [(at_x + corner / 2, at_y + corner / 2) for at_x, at_y in stickers],
    }
