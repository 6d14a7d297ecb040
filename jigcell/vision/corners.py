"""Finds a piece's four corners, and tells flat sides from tabs and blanks."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import shapely
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve, Points, arc_lengths, as_curve, as_points, signed_area, unit
from jigcell.vision.piece import Piece, SideKind

OUTLINE_POINTS = 512
FLAT_BELOW = 0.035
"""A flat side's `relief`. Real flat sides stay under 0.01 and worn ones under 0.03; shallow tabs start near 0.045."""

_CANDIDATES = 14
_WORST_COST = 12.0
_MOST_WORSE = 4.0
_ARM = 0.09
"""How far from a corner its two arms are measured, in piece sizes."""


class NotAPiece(Exception):
    """The outline has no four corners. The message says why, in a few words."""


def split_into_sides(outline: Points, colours: NDArray[np.float32] | None = None) -> Piece:
    """The piece with this outline, which may have any unit, spacing and direction. `colours` go with its points."""
    ring, colours = _even_ring(outline, colours)
    quads, costs = _ranked_quads(ring)
    if not len(quads) or costs[0] > _WORST_COST:
        raise NotAPiece("no four corners")
    corners = _sharpened(ring, quads[0])
    return Piece(as_points(ring), corners, _kinds(ring, corners), colours)


def corner_cost(piece: Piece) -> float:
    """How unlike a piece's the outline's best corners are: about 1 for a true piece."""
    return float(_ranked_quads(as_curve(piece.outline))[1][0])


def other_corners(piece: Piece, count: int) -> list[tuple[Piece, float]]:
    """Up to `count` other choices of corners, the likeliest first, each with how much worse than the best it looks."""
    ring = as_curve(piece.outline)
    quads, costs = _ranked_quads(ring)
    choices = (
        (_sharpened(ring, quad), float(cost - costs[0])) for quad, cost in zip(quads[: count + 1], costs, strict=False)
    )
    return [
        (replace(piece, corners=corners, kinds=_kinds(ring, corners)), worse)
        for corners, worse in choices
        if corners != piece.corners and worse < _MOST_WORSE
    ][:count]


def relief(sides: Curve) -> NDArray[np.float64]:
    """How far each side rises and falls about its own line, as a share of its length.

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

    Which way a side bulges will not do, because a blank may lie on the crest of a wave.
    """
    step = sides.shape[-1] // 32
    steps = np.diff(sides[..., 2 * step : -2 * step : step])
    heading = np.unwrap(np.angle(steps[..., 1:] + steps[..., :-1]))
    convex = (heading - np.minimum.accumulate(heading, axis=-1)).max(axis=-1)
    concave = (np.maximum.accumulate(heading, axis=-1) - heading).max(axis=-1)
    return np.asarray(convex - concave, np.float64)


def side_kinds(flat: NDArray[np.bool_], knobs: NDArray[np.float64]) -> list[SideKind]:
    return [SideKind(kind) for kind in np.where(flat, 0, np.where(knobs > 0, 1, -1)).tolist()]


def _even_ring(outline: Points, colours: NDArray[np.float32] | None) -> tuple[Curve, NDArray[np.float32] | None]:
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
    if colours is not None:
        colours = np.stack([np.interp(at, along, channel) for channel in colours[order].T], 1).astype(np.float32)
    return np.asarray(np.interp(at, along, ring), np.complex128), colours


def _without_loops(outline: Points) -> NDArray[np.intp]:
    """The indices of the points to keep. An outline moved inwards crosses itself at a sharp corner, and hides it."""
    every = np.arange(len(outline))
    if shapely.is_simple(shapely.linearrings(outline)):
        return every
    body = max(shapely.get_parts(shapely.make_valid(shapely.Polygon(outline))), key=lambda part: part.area)
    kept = every[np.isin(as_curve(outline), as_curve(shapely.get_coordinates(body)))]
    return kept if 2 * len(kept) > len(outline) else every


def _size(ring: Curve) -> tuple[float, float]:
    """The root of the area, in the ring's unit and in points along it."""
    size = float(np.sqrt(abs(np.vdot(ring[:-1] - ring[0], ring[1:] - ring[0]).imag) / 2))
    return size, size * (len(ring) - 1) / float(np.abs(ring[1:] - ring[:-1]).sum())


@cache
def _fours(count: int) -> NDArray[np.intp]:
    return np.array(list(combinations(range(count), 4)), np.intp).reshape(-1, 4)


def _ranked_quads(ring: Curve) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Every choice of four peaks of curvature, cheapest first, and their costs."""
    size, size_points = _size(ring)
    arm = max(2, round(_ARM * size_points))
    index = np.arange(len(ring))
    turn = np.angle((ring[(index + arm) % len(ring)] - ring) * (ring - ring[index - arm]).conj())
    around = turn.take(index[:, None] + np.arange(-arm, arm + 1), mode="wrap")
    peaks = np.flatnonzero((around.argmax(axis=1) == arm) & (turn > 0.35))

    def at(offset: int) -> Curve:
        return ring.take(peaks + offset, mode="wrap")

    arriving, leaving = unit(at(-arm // 2) - at(-2 * arm)), unit(at(2 * arm) - at(arm // 2))
    # A corner does all its turning at once, where a knob goes on bending along both arms.
    bending = np.abs(np.angle((at(-arm // 2) - at(-arm)) * (at(-arm) - at(-2 * arm)).conj()))
    bending += np.abs(np.angle((at(2 * arm) - at(arm)) * (at(arm) - at(arm // 2)).conj()))
    tip = max(1, arm // 2)
    sudden = np.max([np.angle((at(k + tip) - at(k)) * (at(k) - at(k - tip)).conj()) for k in (-1, 0, 1)], axis=0)
    own = (np.maximum(1.3 - turn[peaks], 0) / 0.5) ** 2 + (np.maximum(1.3 - sudden, 0) / 0.4) ** 2
    own += (bending / 0.9) ** 2
    keep = np.sort(np.argsort(own, kind="stable")[:_CANDIDATES])
    peaks, own, arriving, leaving = peaks[keep], own[keep], arriving[keep], leaving[keep]

    chords = ring[peaks] - ring[peaks, None]
    askew = np.angle(chords * leaving[:, None].conj()) ** 2 + np.angle(chords * arriving.conj()) ** 2
    first = _fours(len(peaks))
    second = first[:, [1, 2, 3, 0]]
    edges = chords[first, second]
    lengths = np.maximum(np.abs(edges), 1e-9 * size)
    square = np.angle(edges[:, [1, 2, 3, 0]] * edges.conj() * -1j)
    area = np.abs(((edges[:, 0] + edges[:, 1]).conj() * (edges[:, 1] + edges[:, 2])).imag) / 2
    costs = (own[first] + askew[first, second] / 0.5**2 + (square / 0.35) ** 2).sum(axis=1) / 4
    costs += (np.log(np.maximum(area / size**2, 1e-9)) / 0.35) ** 2
    costs += np.log(lengths.max(axis=1) / lengths.min(axis=1)) ** 2
    order = np.argsort(costs, kind="stable")
    return peaks[first[order]], costs[order]


def _sharpened(ring: Curve, quad: NDArray[np.intp]) -> tuple[int, int, int, int]:
    """Moves each corner to the point that juts out furthest between its two arms."""
    arm = max(2, round(_ARM * _size(ring)[1]))
    offsets = np.arange(-arm, arm + 1)
    near = ring.take(quad[:, None] + offsets, mode="wrap")
    outwards = unit(near[:, arm] - near[:, 0]) + unit(near[:, arm] - near[:, -1])
    reach = arm // 2
    jut = (near[:, arm - reach : arm + reach + 1] * outwards[:, None].conj()).real
    return _ascending(quad + jut.argmax(axis=1) - reach, len(ring))


def _ascending(corners: Iterable[int], count: int) -> tuple[int, int, int, int]:
    a, b, c, d = sorted(int(corner) % count for corner in corners)
    return a, b, c, d


def _kinds(ring: Curve, corners: tuple[int, int, int, int]) -> tuple[SideKind, SideKind, SideKind, SideKind]:
    at = np.linspace(corners, (*corners[1:], corners[0] + len(ring)), 64, axis=1)
    sides = ring.take(np.rint(at).astype(np.intp), mode="wrap")
    a, b, c, d = side_kinds(relief(sides) < FLAT_BELOW, tab_score(sides))
    return a, b, c, d
