"""Packs the puzzles into the assembly area, as rectangles on shelves."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from jigcell.capacity.estimate import MARGIN_MM
from jigcell.config import InputError
from jigcell.config.table import Area
from jigcell.geometry import Pose
from jigcell.geometry.curves import as_curve
from jigcell.matching import Matches
from jigcell.solver import Layout, optimize_poses

_MAX_EXHAUSTIVE = 6
"""With more puzzles than this, all are turned alike. It only bounds the search time."""


def upright_poses(matches: Matches, layout: Layout) -> tuple[dict[int, Pose], complex]:
    """Each piece's pose, with the layout upright and centred on zero, and the layout's width + i height."""
    poses = optimize_poses(matches, layout)
    slots = np.array([complex(p.col - (layout.cols - 1) / 2, p.row - (layout.rows - 1) / 2) for p in layout.placements])
    positions = np.array([poses[p.piece].position for p in layout.placements])
    # A grid fitted to the pieces gives the centre and the orientation, even where the border has holes.
    middle, across, down = np.linalg.lstsq(np.column_stack([np.ones(len(slots)), slots.real, slots.imag]), positions)[0]
    x_axis = across * layout.cols**2 - 1j * down * layout.rows**2
    upright = complex(x_axis.conjugate() / abs(x_axis)) if abs(x_axis) else 1 + 0j
    poses = {piece: Pose(complex(upright * (p.position - middle)), upright * p.turn) for piece, p in poses.items()}
    outlines = np.concatenate([pose(as_curve(matches.pieces[piece].outline)) for piece, pose in poses.items()])
    return poses, 2 * complex(np.abs(outlines.real).max(), np.abs(outlines.imag).max())


def pack(sizes_mm: Sequence[complex], area: Area | None, upright: bool = False) -> list[Pose] | None:
    """A site for each puzzle, in rows along either axis, with the most room to spare; None if they do not fit.

    With `upright`, no puzzle is turned unless they would not fit otherwise.
    """
    if area is None:
        return [Pose(1.2 * sum(size.real for size in sizes_mm[:n]) + size.real / 2) for n, size in enumerate(sizes_mm)]
    count, best, best_spare_mm = len(sizes_mm), None, 2 * MARGIN_MM
    choices = product((False, True), repeat=count) if count <= _MAX_EXHAUSTIVE else [[False] * count, [True] * count]
    for turned, along_y, per_line in product(choices, (False, True), range(count, 0, -1)):
        if upright and any(turned) and best and all(site.turn == 1 for site in best):
            break
        sizes = [_swapped(size, turn != along_y) for size, turn in zip(sizes_mm, turned, strict=True)]
        lines = [sizes[start : start + per_line] for start in range(0, count, per_line)]
        centres, spare_mm = _spread(lines, _swapped(complex(*area.size_mm), along_y))
        if spare_mm > best_spare_mm:
            corner, best_spare_mm = complex(area.x_mm[0], area.y_mm[0]), spare_mm + 1e-6
            best = [Pose(corner + _swapped(c, along_y), 1j if t else 1) for c, t in zip(centres, turned, strict=True)]
    return best if count else []


def too_large(sizes_mm: Sequence[complex], area: Area, doubtful: bool) -> InputError:
    needed = " and ".join(f"{size.real:.0f} x {size.imag:.0f}" for size in sizes_mm)
    doubt = " If that is not its size, the outlines are too poor to solve: check the focus and the light."
    return InputError(
        f"A puzzle of {needed} mm does not fit the assembly area of {area.size_mm[0]:.0f} x {area.size_mm[1]:.0f} mm. "
        f"Enlarge table.assembly, or use a smaller puzzle.{doubt if doubtful else ''}"
    )


def _swapped(size: complex, swap: bool) -> complex:
    return complex(size.imag, size.real) if swap else size


def _spread(lines: Sequence[Sequence[complex]], room: complex) -> tuple[list[complex], float]:
    """The centres of rectangles spread evenly in lines along x, and the least spare room that any has."""
    ys, spare_mm = _along([max(size.imag for size in line) for line in lines], room.imag)
    centres = []
    for y, line in zip(ys, lines, strict=True):
        xs, spare_x_mm = _along([size.real for size in line], room.real)
        centres += [complex(x, y) for x in xs]
        spare_mm = min(spare_mm, spare_x_mm)
    return centres, spare_mm


def _along(lengths: Sequence[float], room: float) -> tuple[list[float], float]:
    spare = (room - sum(lengths)) / len(lengths)
    return [sum(lengths[:n]) + (n + 0.5) * spare + length / 2 for n, length in enumerate(lengths)], spare
