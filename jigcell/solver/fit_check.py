"""Checks that a layout's pieces really fit, since even a box that is not one whole puzzle has a best layout.

Each check gives a *misfit*: what was measured, divided by the most that is allowed. Above 1, the check has failed. The
limits were set on green-24, touching-48, backs-49a, tray-24, mat-24, the large sets and generated puzzles.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import as_points, unit
from jigcell.matching import COST_CAP, TYPICAL, Matches
from jigcell.matching.parallel import in_blocks
from jigcell.matching.photo_faults import scores_in_place
from jigcell.matching.registration import SAMPLE_INDICES
from jigcell.matching.sides import Floats, Ids
from jigcell.solver.layout import Layout, joins_of
from jigcell.solver.pose_graph import optimize_poses
from jigcell.solver.weak import connected_components

MAX_GAP_RATIO = 6.0
"""A seam may be this many times as wide as the layout's median seam. True seams reached 4.5 times."""
TYPICAL_GAP_RANGE = (0.0015, 0.015)
"""Bounds on the median seam, in side lengths. Flatbed scans gave 0.001, and the worst solvable photos 0.013."""
MAX_GAP = 0.05
"""No seam may be wider, in side lengths, however poor the photos. True seams reached 0.04."""
MAX_SPOILED_GAP = 0.1
"""The limit for a single bad seam between pieces whose other seams are good. Glare on one side gave 0.055."""
MIN_HOLDING_SEAMS = 2
"""Good seams that each of those pieces needs. One alone may be chance."""
GAP_NATS = 6.0
"""Converts the logarithm of a gap into nats. That logarithm spreads by about 0.5 where scores spread by 3."""
MAX_LINE_EXCESS = 7.0
"""Nats by which a long grid line's mean seam may be worse than the rest. True lines reached about 3/4 of the limit."""
SHORT_LINE_ALLOWANCE = 8.0
"""Nats divided by the number of seams on a line, and added to its limit, because a mean of few seams is noisy."""
PRINTED_LINE_FACTOR = 1.5
"""Raises that limit for print, whose scores vary with the picture. True lines reached 1.3, and false ones from 1.8."""
MAX_WORST_MARGIN = 6.0
"""Nats by which a line's worst seam may count for more than its second worst: two standard deviations of true joins."""
FAILED = 2.0
"""The misfit of what is simply impossible, such as tab against tab."""
CUT_OFF = 1.2
"""The misfit of pieces that fit each other but not the main part of the layout. It gives a confidence of 0.5."""
SEAMS_PER_BLOCK = 64
"""Keeps a block's table of point-to-point distances to about 1 MB."""


@dataclass(frozen=True)
class GridLine:
    """All the seams between one row and the next, or between one column and the next."""

    puzzle: int
    between_rows: bool
    after: int


@dataclass(frozen=True, eq=False)
class FitCheck:
    misfit: Floats = field(default_factory=lambda: np.zeros(0))
    """For each piece, the worst of its checks. It is 0 for a piece that is not placed."""
    bad_lines: tuple[GridLine, ...] = ()


@dataclass(frozen=True, eq=False)
class _LayoutSeams:
    """One row for each join of a layout, apart from those within built sections."""

    a: Ids
    b: Ids
    gaps: Floats
    """The median width of gap or overlap, as a share of a side's length. It ignores dust, dents and guessed edges."""
    between_rows: NDArray[np.bool_]
    """Whether one piece is above the other, and not beside it."""
    after: Ids
    """The row above the seam, or the column to its left."""


def _measure_layout(matches: Matches, layout: Layout) -> _LayoutSeams:
    """Lay the pieces out with one pose each, so that joins which fit singly but not together show as gaps."""
    sides = matches.sides
    a, b = np.array([j for j in joins_of(layout.placements) if not sides.made_up[j[0]]], np.intp).reshape(-1, 2).T
    turns, shifts = np.ones((2, len(matches.pieces)), np.complex128)
    for piece, pose in optimize_poses(matches, layout).items():
        turns[piece], shifts[piece] = pose.turn, pose.position
    turns = unit(turns)  # The sides already have their photo's scale.

    def median_gaps(block: slice) -> Floats:
        first, second = a[block], b[block]
        i, j = first // 4, second // 4
        # Work in the coordinates of the first side.
        centres = (turns[j] * sides.centres[second] + shifts[j] - shifts[i]) / turns[i] - sides.centres[first]
        others = (sides.points[second] * (turns[j] / turns[i])[:, None] + centres[:, None]).astype(np.complex64)
        stations, normals = sides.points[first][:, SAMPLE_INDICES], sides.normals[first][:, SAMPLE_INDICES]
        # The squared distances, less each station's own square, are one matrix product.
        products = as_points(stations) @ as_points(2 * others).transpose(0, 2, 1)
        nearest = (np.abs(others)[:, None] ** 2 - products).argmin(axis=2)
        apart = np.take_along_axis(others, nearest, axis=1) - stations
        widths = np.abs((apart * normals.conj()).real)
        if sides.reliability is None:
            return np.asarray(np.median(widths, axis=1), np.float64)
        weights = np.minimum(sides.reliability[first][:, SAMPLE_INDICES], sides.reliability[second[:, None], nearest])
        return np.asarray(np.quantile(widths, 0.5, axis=1, weights=weights, method="inverted_cdf"), np.float64)

    side_length = float(np.median(np.abs(sides.ends[:, 0] - sides.ends[:, 1])))
    gaps = np.concatenate(in_blocks(median_gaps, len(a), SEAMS_PER_BLOCK)) / side_length
    rows, cols = np.zeros((2, len(matches.pieces)), np.intp)
    for placement in layout.placements:
        rows[placement.piece], cols[placement.piece] = placement.row, placement.col
    between_rows = rows[a // 4] != rows[b // 4]
    after = np.where(between_rows, np.minimum(rows[a // 4], rows[b // 4]), np.minimum(cols[a // 4], cols[b // 4]))
    return _LayoutSeams(a, b, gaps, between_rows, after)


def check_fit(matches: Matches, layouts: Sequence[Layout], confirmed: Mapping[int, int]) -> FitCheck:
    """Run all checks. `confirmed` maps sides to their mates by correct verdicts, and those joins are not checked."""
    misfit = np.zeros(len(matches.pieces))
    bad_lines: list[GridLine] = []
    for puzzle, layout in enumerate(layouts):
        seams = _measure_layout(matches, layout)
        joins = list(zip(seams.a.tolist(), seams.b.tolist(), strict=True))
        untried = np.array([confirmed.get(a) != b for a, b in joins], np.bool_)
        of_seams = _seam_misfits(matches, seams) * untried
        for line, on_line, of_line in _line_misfits(matches, seams, untried, puzzle):
            of_seams[on_line] = np.maximum(of_seams[on_line], of_line)
            if of_line > 1:
                bad_lines.append(line)
        good_joins = [join for join, value in zip(joins, of_seams, strict=True) if value <= 1]
        good_joins += [join for join in joins_of(layout.placements) if matches.sides.made_up[join[0]]]
        np.maximum.at(misfit, np.append(seams.a, seams.b) // 4, np.tile(of_seams, 2))

        misfit = np.maximum(misfit, _mirror_misfits(matches, seams, untried))
        for pieces, value in (
            (_not_flat_on_border(matches, layout), FAILED),
            (_cut_off(layout, good_joins), CUT_OFF),
        ):
            misfit[pieces] = np.maximum(misfit[pieces], value)
    misfit[matches.sides.sections[::4] >= 0] = 0  # A built piece is where it belongs, whatever is put beside it.
    return FitCheck(misfit, tuple(bad_lines))


def _typical_gap(gaps: Floats) -> float:
    """How wide a true seam is in photos of this quality."""
    return float(np.clip(np.median(gaps) if len(gaps) else 0, *TYPICAL_GAP_RANGE))


def _seam_misfits(matches: Matches, seams: _LayoutSeams) -> Floats:
    """The misfit of each seam by itself: a tab must meet a blank, and leave little gap or overlap."""
    polarity, flat = matches.table.polarity, matches.table.flat
    impossible = (polarity[seams.a] * polarity[seams.b] > 0) | (flat[seams.a] & flat[seams.b])
    limit = min(MAX_GAP_RATIO * _typical_gap(seams.gaps), MAX_GAP)
    bad = impossible | (seams.gaps > limit)
    # Glare or a shadow can spoil the outline of one whole side. Both pieces then still fit everywhere else.
    pieces = np.stack([seams.a, seams.b]) // 4
    bad_count, good_count = (
        np.bincount(pieces[:, kind].ravel(), minlength=len(matches.pieces)) for kind in (bad, ~bad)
    )
    held = ((bad_count[pieces] - bad == 0) & (good_count[pieces] - ~bad >= MIN_HOLDING_SEAMS)).all(axis=0)
    return np.asarray(np.maximum(seams.gaps / np.where(held, MAX_SPOILED_GAP, limit), FAILED * impossible))


def _line_misfits(
    matches: Matches, seams: _LayoutSeams, untried: NDArray[np.bool_], puzzle: int
) -> Iterator[tuple[GridLine, NDArray[np.bool_], float]]:
    """Each grid line, its seams and its misfit. Where a row is missing, every seam on the line is slightly poor."""
    costs = np.minimum((matches.before_lid or matches.table).cost(seams.a, seams.b), COST_CAP)
    for between_rows, after in sorted(set(zip(seams.between_rows.tolist(), seams.after.tolist(), strict=True))):
        on_line = (seams.between_rows == between_rows) & (seams.after == after)
        judged = on_line & untried
        if judged.sum() < 2 or on_line.all():
            continue
        ratios = np.clip(seams.gaps[judged] / _typical_gap(seams.gaps[~on_line]), 1 / MAX_GAP_RATIO, MAX_GAP_RATIO)
        usual_cost = max(float(np.median(costs[~on_line])), TYPICAL)
        excesses = np.sort(costs[judged] - usual_cost + GAP_NATS * np.log(ratios))
        # One spoiled outline must not fail its whole line.
        excesses[-1] = min(excesses[-1], excesses[-2] + MAX_WORST_MARGIN)
        limit = MAX_LINE_EXCESS + SHORT_LINE_ALLOWANCE / int(judged.sum())
        limit *= 1 if matches.sides.colours is None else PRINTED_LINE_FACTOR
        yield GridLine(puzzle, between_rows, after), judged, float(excesses.mean()) / limit


def _mirror_misfits(matches: Matches, seams: _LayoutSeams, untried: NDArray[np.bool_]) -> Floats:
    """For each piece, how much better its mirror image would fit in its slot."""
    count = len(matches.pieces)
    as_seen, mirrored = scores_in_place(matches, seams.a, seams.b)
    # The prior odds that a given one of n pieces is mirrored are 1 to n, so its mirror image must gain log n nats.
    misfits = (as_seen - mirrored) / np.log(count + 1)
    misfits[np.append(seams.a[~untried], seams.b[~untried]) // 4] = 0
    return np.asarray(np.clip(misfits, 0, FAILED))


def _not_flat_on_border(matches: Matches, layout: Layout) -> list[int]:
    """The pieces with a tab or a blank on the border. A side that may be a dented flat side passes."""
    return [
        p.piece
        for p in layout.placements
        for direction, outside in enumerate(
            (p.row == 0, p.col == layout.cols - 1, p.row == layout.rows - 1, p.col == 0)
        )
        if outside and np.isneginf(matches.table.flatness[p.side(direction)])
    ]


def _cut_off(layout: Layout, good_joins: Sequence[tuple[int, int]]) -> list[int]:
    """The pieces that no chain of good joins connects to the layout's largest part."""
    parts = connected_components((p.piece for p in layout.placements), ((a // 4, b // 4) for a, b in good_joins))
    return [piece for part in sorted(parts, key=len)[:-1] for piece in part]
