"""Estimates a run from the rig file and what the puzzle's box says, before any piece has been seen."""

import math
from dataclasses import dataclass

import shapely

from jigcell.config import Rig
from jigcell.config.table import Area

MARGIN_MM = 4.0
"""The least space that is left round each puzzle. Assumed."""
RESERVE = 2
"""So many spots of the supply are kept bare, for a piece that has failed a test or been dropped."""
_MAX_STACK, _MAX_BLIND_STACK = 4, 3
"""Assumed. Without a switch, an error in the pieces' thickness adds up in a stack until the cup misses its top."""
_HEADROOM_MM, _UNEVEN_MM = 0.5, 1.0
"""The space under a carried piece, and how much higher than `table.z_mm` parts of an unmeasured table may be."""
_SPACING, _GAP_MM, _PACKING = 1.52, 4.5, 0.8
"""Pieces that a person spreads lie so many pitches apart, plus a gap, and fill this share of a honeycomb's places."""
_SPARE_SHARE = 0.1
"""Of the stacks' places, for digging, and for pieces that are too large for some of them."""


@dataclass(frozen=True)
class Puzzle:
    pieces: int
    size_mm: tuple[float, float]
    thickness_mm: float

    @property
    def pitch_mm(self) -> float:
        return math.sqrt(math.prod(self.size_mm) / self.pieces)

    @property
    def spacing_mm(self) -> float:
        """The usual distance between neighbouring loose pieces."""
        return _SPACING * self.pitch_mm + _GAP_MM


@dataclass(frozen=True)
class Estimate:
    puzzle: Puzzle
    assembly_mm: tuple[float, float]
    supply_spots: int
    assembly_spots: int
    """How many loose pieces can be spread in each."""
    stack_limit: int

    @property
    def pieces(self) -> int:
        return self.puzzle.pieces

    @property
    def storable(self) -> int:
        """How many pieces the supply holds, in stacks."""
        stacked = (1 - _SPARE_SHARE) * self.stack_limit * (self.supply_spots - RESERVE)
        return max(self.supply_spots, int(stacked))

    @property
    def shortfall(self) -> str:
        """Why the puzzle does not fit. Empty if it does."""
        (short, long), (width, depth) = sorted(self.puzzle.size_mm), self.assembly_mm
        if short + 2 * MARGIN_MM >= min(width, depth) or long + 2 * MARGIN_MM >= max(width, depth):
            return (
                f"The finished puzzle, {long:.0f} x {short:.0f} mm, does not fit the assembly area of {width:.0f} x "
                f"{depth:.0f} mm with a margin of {MARGIN_MM:g} mm."
            )
        if self.pieces > self.storable:
            return (
                f"The supply holds about {self.storable} pieces of this size, in stacks of up to {self.stack_limit}, "
                f"and there are {self.pieces}."
            )
        return ""

    @property
    def load_sizes(self) -> list[int]:
        """The first load covers the whole table, and the others the assembly area."""
        first = min(self.supply_spots + self.assembly_spots, self.pieces)
        full, rest = divmod(self.pieces - first, max(self.assembly_spots, 1))
        return [first, *[self.assembly_spots] * full, *([rest] if rest else [])]

    @property
    def stacked(self) -> int:
        """How many pieces are laid on others."""
        return 0 if self.pieces <= self.supply_spots else self.pieces - self.supply_spots + RESERVE


def estimate(rig: Rig, puzzle: Puzzle) -> Estimate:
    return Estimate(
        puzzle,
        rig.table.assembly.size_mm,
        supply_spots=spots(rig.table.supply, puzzle.spacing_mm),
        assembly_spots=spots((rig.table.assembly,), puzzle.spacing_mm),
        stack_limit=stack_limit(rig, rig.table.z_mm + _UNEVEN_MM, puzzle.thickness_mm),
    )


def stack_limit(rig: Rig, table_z_mm: float, thickness_mm: float) -> int:
    """How many pieces a stack may have, so that a carried piece clears it even with a dropped one on top."""
    layers = int((rig.arm.safe_z_mm - table_z_mm - _HEADROOM_MM) / thickness_mm)
    return max(min(layers - 2, _MAX_BLIND_STACK if rig.arm.sensing == "camera" else _MAX_STACK), 1)


def spots(areas: tuple[Area, ...], spacing_mm: float) -> int:
    """About how many pieces a person spreads in the areas, by Oler's bound on the packing of discs."""
    boxes = [shapely.box(*area.bounds) for area in areas]
    centres = shapely.union_all(boxes).buffer(-(spacing_mm - _GAP_MM) / 2, join_style="mitre")
    parts = [part for part in shapely.get_parts(centres) if not part.is_empty]
    bound = sum(2 / math.sqrt(3) * part.area / spacing_mm**2 + part.length / (2 * spacing_mm) + 1 for part in parts)
    return round(_PACKING * bound)
