"""Lays a layout's pieces out together, and measures what is left along each seam."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import as_points, unit
from jigcell.matching import Matches
from jigcell.matching.parallel import in_blocks
from jigcell.matching.registration import STATIONS
from jigcell.matching.sides import Floats, Ids
from jigcell.solver.layout import Layout, joins_of
from jigcell.solver.pose_graph import optimize_poses

SEAMS_PER_BLOCK = 64
"""Keeps a block's table of point-to-point distances to about 1 MB."""


@dataclass(frozen=True, eq=False)
class LaidSeams:
    """One row for each join of a layout."""

    a: Ids
    b: Ids
    gaps: Floats
    """The median width of gap or overlap, as a share of a side's length. The median ignores dust and small dents."""
    between_rows: NDArray[np.bool_]
    """Whether one piece is above the other, and not beside it."""
    after: Ids
    """The row above the seam, or the column to its left."""


def measure_layout(matches: Matches, layout: Layout) -> LaidSeams:
    """Each piece has one pose for all its seams, so joins that fit singly but not together show as gaps."""
    sides = matches.sides
    a, b = np.array(joins_of(layout.placements), np.intp).reshape(-1, 2).T
    turns, shifts = np.ones((2, len(matches.pieces)), np.complex128)
    for piece, motion in optimize_poses(matches, layout).items():
        turns[piece], shifts[piece] = motion.turn, motion.position
    turns = unit(turns)  # The sides already have their photo's scale.

    def median_gaps(block: slice) -> Floats:
        first, second = a[block], b[block]
        i, j = first // 4, second // 4
        # Both sides in the frame of the first.
        centres = (turns[j] * sides.centres[second] + shifts[j] - shifts[i]) / turns[i] - sides.centres[first]
        others = (sides.points[second] * (turns[j] / turns[i])[:, None] + centres[:, None]).astype(np.complex64)
        stations, normals = sides.points[first][:, STATIONS], sides.normals[first][:, STATIONS]
        # The squared distances, less each station's own square, are one matrix product.
        products = as_points(stations) @ as_points(2 * others).transpose(0, 2, 1)
        nearest = (np.abs(others)[:, None] ** 2 - products).argmin(axis=2)
        apart = np.take_along_axis(others, nearest, axis=1) - stations
        return np.asarray(np.median(np.abs((apart * normals.conj()).real), axis=1), np.float64)

    side_length = float(np.median(np.abs(sides.ends[:, 0] - sides.ends[:, 1])))
    gaps = np.concatenate(in_blocks(median_gaps, len(a), SEAMS_PER_BLOCK)) / side_length
    rows, cols = np.zeros((2, len(matches.pieces)), np.intp)
    for placement in layout.placements:
        rows[placement.piece], cols[placement.piece] = placement.row, placement.col
    between_rows = rows[a // 4] != rows[b // 4]
    after = np.where(between_rows, np.minimum(rows[a // 4], rows[b // 4]), np.minimum(cols[a // 4], cols[b // 4]))
    return LaidSeams(a, b, gaps, between_rows, after)
