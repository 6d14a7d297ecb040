"""A piece as the matcher sees it: an outline cut at its four corners into flat sides, tabs and blanks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve, Points, arc_lengths, as_curve, as_points, signed_area, unit

MAX_PIECES = 20_000
"""The most pieces in one job: twice the largest that is benchmarked."""

OUTLINE_POINTS = 512
GUESSED_RELIABILITY = 0.15
"""Below this `Piece.reliability`, the edge was not really seen."""
MAX_FLAT_AMPLITUDE = 0.035
"""The largest `peak_to_peak` of a flat side. Real ones reach 0.01, worn ones 0.03, and tabs start near 0.045."""

# Chosen by trial on real and generated cuts. The costs are those of `corner_cost`.
_MAX_PEAKS = 14
_MAX_CORNER_COST = 12.0
_MAX_EXTRA_COST = 4.0
_ARM = 0.09
"""How far from a corner the outline's direction is measured on each side (its two arms), in piece sizes."""


class SideKind(IntEnum):
    BLANK = -1
    FLAT = 0
    TAB = 1


SideKinds = tuple[SideKind, SideKind, SideKind, SideKind]


class BuiltCell(NamedTuple):
    """Where a piece lies in a section that is already built. Rows and columns count from the section's top left."""

    section: int
    row: int
    col: int


@dataclass(frozen=True, eq=False)
class Piece:
    """Lengths are in one unit for all pieces: pixels for photos, and millimetres in the robot cell."""

    outline: Points
    """Evenly spaced, not closed, with positive signed area: clockwise when y points down."""
    corners: tuple[int, int, int, int]
    """Ascending indices into the outline. Side k runs from corner k to corner k + 1."""
    kinds: SideKinds
    colours: NDArray[np.float32] | None = None
    """CIELAB (L from 0 to 100) just inside each outline point."""
    reliability: NDArray[np.float32] | None = None
    """For each outline point, from 0 where the edge was guessed to 1 where it was plain to see."""
    inner_colours: NDArray[np.float32] | None = None
    """As `colours`, but further in. Together they show which way the picture runs at the edge."""
    built: BuiltCell | None = None
    """Set if the piece was cut out of a photo of a built section. See `built_piece`."""

    def side_indices(self, side: int) -> NDArray[np.intp]:
        """The outline indices of a side, both corners included."""
        count = len(self.outline)
        start, end = self.corners[side % 4], self.corners[(side + 1) % 4]
        return (start + np.arange((end - start) % count + 1)) % count

    def side(self, side: int) -> Points:
        return self.outline[self.side_indices(side)]


class NotAPiece(Exception):
    """The outline has no four corners. The message says why, in a few words."""


def split_into_sides(
    outline: Points,
    colours: NDArray[np.float32] | None = None,
    inner_colours: NDArray[np.float32] | None = None,
    reliability: NDArray[np.float32] | None = None,
) -> Piece:
    """Find the corners and side kinds of an outline of any unit, spacing and direction. The rest are for each point."""
    ring, (colours, reliability, inner_colours) = _resample_outline(outline, (colours, reliability, inner_colours))
    quads, costs = _ranked_quads(ring)
    if not len(quads) or costs[0] > _MAX_CORNER_COST:
        raise NotAPiece("no four corners")
    corners = _refine_corners(ring, quads[0])
    return Piece(as_points(ring), corners, _kinds(ring, corners), colours, reliability, inner_colours)


def built_piece(
    outline: Points,
    built: BuiltCell,
    colours: NDArray[np.float32] | None = None,
    inner_colours: NDArray[np.float32] | None = None,
    reliability: NDArray[np.float32] | None = None,
) -> Piece:
    """A cell of a built section, whose outline has x along the section's columns and y down its rows.

    Each side has a quarter of the points, so the corners need no search. Side 0 faces up, 1 right, 2 down and 3 left.
    A side against another cell is made up: it is a straight line, and `match` gives it its kind.
    """
    quarter = len(outline) // 4
    corners = 0, quarter, 2 * quarter, 3 * quarter
    return Piece(outline, corners, _kinds(as_curve(outline), corners), colours, reliability, inner_colours, built)


def corner_cost(piece: Piece) -> float:
    """How far the outline's best four corners are from a typical piece's. A true piece costs about 1."""
    return float(_ranked_quads(as_curve(piece.outline))[1][0])


def alternative_corners(piece: Piece, count: int) -> list[tuple[Piece, float]]:
    """Up to `count` other choices of corners, the likeliest first, each with its `corner_cost` above the best."""
    ring = as_curve(piece.outline)
    quads, costs = _ranked_quads(ring)
    choices = (
        (_refine_corners(ring, quad), float(cost - costs[0]))
        for quad, cost in zip(quads[: count + 1], costs, strict=False)
    )
    return [
        (replace(piece, corners=corners, kinds=_kinds(ring, corners)), extra_cost)
        for corners, extra_cost in choices
        if corners != piece.corners and extra_cost < _MAX_EXTRA_COST
    ][:count]


def peak_to_peak(sides: Curve) -> NDArray[np.float64]:
    """The amplitude of each side about its best-fit line, as a share of its length.

    The ends are left out, because real corners are rounded or crushed.
    """
    count = sides.shape[-1]
    trim = round(0.07 * count)
    start = sides[..., :1]
    local = (sides[..., trim : count - trim] - start) / (sides[..., -1:] - start)
    x, y = local.real - local.real.mean(axis=-1, keepdims=True), -local.imag
    off = y - x * (x * y).sum(axis=-1, keepdims=True) / np.maximum((x * x).sum(axis=-1, keepdims=True), 1e-30)
    return np.asarray(np.ptp(off, axis=-1))


def tab_score(sides: Curve) -> NDArray[np.float64]:
    """By how many radians each side's longest convex bend exceeds its longest concave one: positive for a tab.

    The direction of the bulge would be misleading, because a blank may lie on the crest of a wavy side.
    """
    step = sides.shape[-1] // 32
    steps = np.diff(sides[..., 2 * step : -2 * step : step])
    heading = np.unwrap(np.angle(steps[..., 1:] + steps[..., :-1]))
    convex = (heading - np.minimum.accumulate(heading, axis=-1)).max(axis=-1)
    concave = (np.maximum.accumulate(heading, axis=-1) - heading).max(axis=-1)
    return np.asarray(convex - concave, np.float64)


def side_kinds(flat: NDArray[np.bool_], tab_scores: NDArray[np.float64]) -> list[SideKinds]:
    """The four kinds of each piece, from arrays that are indexed by 4 * piece + side."""
    kinds = np.where(flat, 0, np.where(tab_scores > 0, 1, -1)).reshape(-1, 4).tolist()
    return [(SideKind(a), SideKind(b), SideKind(c), SideKind(d)) for a, b, c, d in kinds]


def _resample_outline(
    outline: Points, values: Sequence[NDArray[np.float32] | None]
) -> tuple[Curve, list[NDArray[np.float32] | None]]:
    if len(outline) < 4 or not np.isfinite(outline).all():
        raise NotAPiece("no outline")
    outline = np.asarray(outline, np.float64)
    area = signed_area(outline)
    order = _without_loops(outline)
    order = np.append(order, order[0])[:: 1 if area > 0 else -1]
    ring = as_curve(outline)[order]
    along = arc_lengths(ring)
    # A square's perimeter is 4 times the root of its area, and a piece with four deep blanks has about 9.
    if along[-1] >= 14 * np.sqrt(abs(area)):
        raise NotAPiece("too thin or ragged")
    at = np.arange(OUTLINE_POINTS) * (along[-1] / OUTLINE_POINTS)

    def resampled(each: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.apply_along_axis(lambda channel: np.interp(at, along, channel), 0, each[order]).astype(np.float32)

    return np.asarray(np.interp(at, along, ring), np.complex128), [v if v is None else resampled(v) for v in values]


def _without_loops(outline: Points) -> NDArray[np.intp]:
    """The indices of the points outside any self-crossing loop. An inset outline has such loops at sharp corners."""
    every = np.arange(len(outline))
    if shapely.is_simple(shapely.linearrings(outline)):
        return every
    body = max(shapely.get_parts(shapely.make_valid(shapely.Polygon(outline))), key=lambda part: part.area)
    kept = every[np.isin(as_curve(outline), as_curve(shapely.get_coordinates(body)))]
    return kept if 2 * len(kept) > len(outline) else every


def _size(ring: Curve) -> tuple[float, float]:
    """The piece's size (the square root of its area), in the ring's unit and in point spacings."""
    size = float(np.sqrt(abs(np.vdot(ring[:-1] - ring[0], ring[1:] - ring[0]).imag) / 2))
    return size, size * (len(ring) - 1) / float(np.abs(ring[1:] - ring[:-1]).sum())


@cache
def _quads(count: int) -> NDArray[np.intp]:
    return np.array(list(combinations(range(count), 4)), np.intp).reshape(-1, 4)


def _ranked_quads(ring: Curve) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Every choice of four curvature peaks as corners, cheapest first, and their costs."""
    size, size_points = _size(ring)
    arm = max(2, round(_ARM * size_points))
    index = np.arange(len(ring))
    turn = np.angle((ring[(index + arm) % len(ring)] - ring) * (ring - ring[index - arm]).conj())
    around = turn.take(index[:, None] + np.arange(-arm, arm + 1), mode="wrap")
    peaks = np.flatnonzero((around.argmax(axis=1) == arm) & (turn > 0.35))

    def at(offset: int) -> Curve:
        return ring.take(peaks + offset, mode="wrap")

    arriving, leaving = unit(at(-arm // 2) - at(-2 * arm)), unit(at(2 * arm) - at(arm // 2))
    # A corner turns all at once, whereas a tab goes on bending along both arms.
    bending = np.abs(np.angle((at(-arm // 2) - at(-arm)) * (at(-arm) - at(-2 * arm)).conj()))
    bending += np.abs(np.angle((at(2 * arm) - at(arm)) * (at(arm) - at(arm // 2)).conj()))
    tip = max(1, arm // 2)
    tip_turn = np.max([np.angle((at(k + tip) - at(k)) * (at(k) - at(k - tip)).conj()) for k in (-1, 0, 1)], axis=0)
    peak_costs = (np.maximum(1.3 - turn[peaks], 0) / 0.5) ** 2 + (np.maximum(1.3 - tip_turn, 0) / 0.4) ** 2
    peak_costs += (bending / 0.9) ** 2
    keep = np.sort(np.argsort(peak_costs, kind="stable")[:_MAX_PEAKS])
    peaks, peak_costs, arriving, leaving = peaks[keep], peak_costs[keep], arriving[keep], leaving[keep]

    chords = ring[peaks] - ring[peaks, None]
    misalignment = np.angle(chords * leaving[:, None].conj()) ** 2 + np.angle(chords * arriving.conj()) ** 2
    first = _quads(len(peaks))
    second = first[:, [1, 2, 3, 0]]
    edges = chords[first, second]
    lengths = np.maximum(np.abs(edges), 1e-9 * size)
    square = np.angle(edges[:, [1, 2, 3, 0]] * edges.conj() * -1j)
    area = np.abs(((edges[:, 0] + edges[:, 1]).conj() * (edges[:, 1] + edges[:, 2])).imag) / 2
    costs = (peak_costs[first] + misalignment[first, second] / 0.5**2 + (square / 0.35) ** 2).sum(axis=1) / 4
    costs += (np.log(np.maximum(area / size**2, 1e-9)) / 0.35) ** 2
    costs += np.log(lengths.max(axis=1) / lengths.min(axis=1)) ** 2
    order = np.argsort(costs, kind="stable")
    return peaks[first[order]], costs[order]


def _refine_corners(ring: Curve, quad: NDArray[np.intp]) -> tuple[int, int, int, int]:
    """Move each corner to the point that protrudes furthest between its two arms."""
    arm = max(2, round(_ARM * _size(ring)[1]))
    offsets = np.arange(-arm, arm + 1)
    near = ring.take(quad[:, None] + offsets, mode="wrap")
    outwards = unit(near[:, arm] - near[:, 0]) + unit(near[:, arm] - near[:, -1])
    reach = arm // 2
    protrusion = (near[:, arm - reach : arm + reach + 1] * outwards[:, None].conj()).real
    a, b, c, d = sorted(((quad + protrusion.argmax(axis=1) - reach) % len(ring)).tolist())
    return a, b, c, d


def _kinds(ring: Curve, corners: tuple[int, int, int, int]) -> SideKinds:
    at = np.linspace(corners, (*corners[1:], corners[0] + len(ring)), 64, axis=1)
    sides = ring.take(np.rint(at).astype(np.intp), mode="wrap")
    return side_kinds(peak_to_peak(sides) < MAX_FLAT_AMPLITUDE, tab_score(sides))[0]
