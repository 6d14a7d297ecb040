"""Splits the outline of pieces that touch. Lengths are in piece sizes: the square root of a piece's area.

Two pieces that touch leave a sharp notch on each side of the contact, whereas a die cuts only rounded ones.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve, Points, arc_lengths, as_curve, as_points, resample_curve, signed_area, unit
from jigcell.vision.piece import NotAPiece, Piece, corner_cost, split_into_sides

# Chosen by trial on touching-48 (see docs/photos.md) and on rendered photos.
POINTS_PER_SIZE = 120
NOTCH_SPAN = 5
"""How many points from a notch the outline's direction is measured on each side."""
MAX_CLUMP_PIECES = 12
MAX_CONTACT = 0.9
"""The longest contact that may be cut, in piece sizes."""
AREA_RANGE = (0.5, 1.6)
"""The limits of one piece's area, as multiples of the typical area."""
MAX_BODY_AREA = 1.35
"""The largest area between one piece's four corners, as a multiple of the typical area."""
CLEAR_CUT_COST = -0.3
"""The cost of a cut that is short and runs between sharp notches."""
GOOD_CORNER_COST = 3.0
"""A part with a lower `corner_cost` is not cut further."""
CUT_WEIGHT, IGNORED_GAP_COST = 4.0, 2.0
"""In units of `corner_cost`: the weight of a cut's cost, and the cost of leaving enclosed gaps unexplained."""
CUT_COST_MARGIN = 0.4
"""Once a cut has worked, only those that cost no more than this above the cheapest are tried."""
BLOCK_COST = 6.0
MIN_KNOB_DETOUR = 2.0
"""The way round a tab or a blank is at least this many times as long as the way across its neck."""
MAX_TRIES = 80
"""How many cuts are tried for one outline."""

_Ring = tuple[Curve, NDArray[np.bool_]]
"""The points of a closed curve, and which of them lie on a cut."""
_Split = tuple[float, list[Curve]]
"""A cost and the pieces' outlines. A failed split has infinite cost and no outlines."""


def split_touching(outline: Points, gaps: Sequence[Points], piece_size: float, sure: bool = True) -> list[Points]:
    """The outlines of the pieces in a clump, or none if it does not split into pieces of about that size.

    `gaps` are rings around the background enclosed by pieces that touch more than once. Unless the caller is `sure`
    that there are several pieces, the outline is cut only at a clear contact, and never between two deep blanks.
    """
    if signed_area(outline) > MAX_CLUMP_PIECES * piece_size**2:
        return []
    whole = _ring(outline / piece_size)
    opened = whole
    for gap in gaps:
        opened = _opened(opened, _ring(gap[::-1] / piece_size))
    # A gap may also be print in the background's colour, so the clump is tried without them too.
    max_cost = np.inf if sure else CLEAR_CUT_COST
    rings = [whole] if opened is whole else [opened, whole]
    choices = [_best_split(ring, iter(range(MAX_TRIES)), max_cost) for ring in rings]
    _, parts = min(choices, key=lambda choice: choice[0] + IGNORED_GAP_COST * (choice is not choices[0]))
    return [as_points(part) * piece_size for part in parts]


def is_single(piece: Piece, piece_size: float) -> bool:
    """Whether this is one piece. Two small ones can have a large one's area, but their corners lie further apart."""
    body = signed_area(piece.outline[list(piece.corners)])
    return signed_area(piece.outline) < AREA_RANGE[1] * piece_size**2 and body < MAX_BODY_AREA * piece_size**2


def has_notches(outline: Points) -> bool:
    """Whether the outline twice turns inwards more sharply than a die cuts a piece of its size, as at a contact."""
    return bool(np.count_nonzero(_notches(_ring(outline / np.sqrt(signed_area(outline))))[1] > 1.3) >= 2)


def shape_cost(piece: Piece) -> float:
    """The `corner_cost`, and much more for a shape that is several pieces joined."""
    return corner_cost(piece) + BLOCK_COST * has_two_knobs_on_a_side(piece)


def has_two_knobs_on_a_side(piece: Piece) -> bool:
    """Whether some side has two tabs or blanks, as the sides of a block of joined pieces have."""
    for side in range(4):
        points = resample_curve(as_curve(piece.side(side)), 64)
        along = arc_lengths(points)
        starts, ends = np.nonzero(
            along - along[:, None] > MIN_KNOB_DETOUR * np.abs(points - points[:, None]) + along[3]
        )
        if len(starts) and starts.max() > ends.min():
            return True
    return False


def _ring(points: Points) -> _Ring:
    closed = as_curve(np.vstack([points, points[:1]]))
    curve = resample_curve(closed, max(4 * NOTCH_SPAN, round(arc_lengths(closed)[-1] * POINTS_PER_SIZE)) + 1)[:-1]
    return curve, np.zeros(len(curve), bool)


def _keep_or_split(ring: _Ring, tries: Iterator[int], max_cost: float) -> _Split:
    """The ring as one piece if it looks like one, and otherwise cut further."""
    alone: _Split = (np.inf, [])
    if signed_area(as_points(ring[0])) < AREA_RANGE[1]:
        healed = _bridge_cuts(ring)
        with suppress(NotAPiece):
            if is_single(piece := split_into_sides(as_points(healed)), 1.0):
                alone = corner_cost(piece), [healed]
    if alone[0] < GOOD_CORNER_COST:
        return alone
    return min(alone, _best_split(ring, tries, CLEAR_CUT_COST if alone[1] else max_cost), key=lambda choice: choice[0])


def _best_split(ring: _Ring, tries: Iterator[int], max_cost: float) -> _Split:
    """The best way to cut the ring into pieces, judged by the cuts and by the corners that they leave."""
    best: _Split = (np.inf, [])
    cuts = _cuts(ring, max_cost)[:7]
    for (cost, start, end), _ in zip(cuts, tries, strict=False):
        if best[1] and cost > cuts[0][0] + CUT_COST_MARGIN:
            break
        first_cost, first = _keep_or_split(_closed(ring, start, end), tries, max_cost)
        second_cost, second = _keep_or_split(_closed(ring, end, start), tries, max_cost) if first else (np.inf, [])
        total = CUT_WEIGHT * (cost - CLEAR_CUT_COST) + first_cost + second_cost
        if total < best[0]:
            best = total, first + second
    return best


def _notches(ring: _Ring) -> tuple[NDArray[np.intp], NDArray[np.float64], Curve]:
    """Where the ring turns inwards most, by how many radians, and the direction in which each notch points."""
    curve = ring[0]
    ahead, behind = unit(np.roll(curve, -NOTCH_SPAN) - curve), unit(curve - np.roll(curve, NOTCH_SPAN))
    turn = -np.angle(ahead * behind.conj() * 1j) + np.pi / 2  # The quarter turn keeps a closed-up notch positive.
    around = turn.take(np.arange(len(curve))[:, None] + np.arange(-NOTCH_SPAN, NOTCH_SPAN + 1), mode="wrap")
    at = np.flatnonzero((around.argmax(axis=1) == NOTCH_SPAN) & (turn > 0.3))
    return at, np.minimum(turn[at], 2.2), unit(behind - ahead)[at]


def _contact_costs(one: _Ring, other: _Ring) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """The notches of two rings, and a cost for each pair. Close, sharp notches that face each other cost least."""
    (first, first_turn, first_direction), (second, second_turn, second_direction) = _notches(one), _notches(other)
    chords = other[0][second] - one[0][first, None]
    facing = np.minimum(
        (unit(chords) * first_direction[:, None].conj()).real, -(unit(chords) * second_direction.conj()).real
    )
    costs = np.abs(chords) - 0.15 * (first_turn[:, None] + second_turn) - 0.15 * facing
    return first, second, np.where((facing > 0) & (np.abs(chords) < MAX_CONTACT), costs, np.inf)


def _cuts(ring: _Ring, max_cost: float) -> list[tuple[float, int, int]]:
    """The possible cuts as (cost, start, end), cheapest first."""
    curve, area = ring[0], signed_area(as_points(ring[0]))
    at, _, costs = _contact_costs(ring, ring)
    rows, cols = np.nonzero(np.isfinite(costs) & (at > at[:, None]))
    cuts = [*zip(costs[rows, cols].tolist(), at[rows].tolist(), at[cols].tolist(), strict=True), *_flush_cuts(ring)]
    swept = np.concatenate([[0], np.cumsum((curve[:-1].conj() * curve[1:]).imag)])

    def part(start: int, end: int) -> float:
        return float(swept[end] - swept[start] + (curve[end].conjugate() * curve[start]).imag) / 2

    return sorted(cut for cut in cuts if cut[0] < max_cost and AREA_RANGE[0] < part(*cut[1:]) < area - AREA_RANGE[0])


def _flush_cuts(ring: _Ring) -> Iterator[tuple[float, int, int]]:
    """Cuts from each notch to the nearest edge ahead, since pieces that meet flush leave no notch on the far side."""
    for at, turn, direction in zip(*_notches(ring), strict=True):
        chords = (ring[0] - ring[0][at]) * direction.conjugate()
        lengths = np.where(chords.real > np.abs(chords.imag) + 0.02, np.abs(chords), np.inf)
        far = int(lengths.argmin())
        if lengths[far] < MAX_CONTACT * min(turn / 1.5, 1) ** 2:
            yield float(lengths[far] - 0.15 * turn - 0.18), min(int(at), far), max(int(at), far)


def _chord(start: complex, end: complex) -> _Ring:
    points = np.linspace(start, end, max(3, round(abs(end - start) * POINTS_PER_SIZE) + 1))[1:-1]
    return np.asarray(points, np.complex128), np.ones(len(points), bool)


def _arc(ring: _Ring, start: int, end: int) -> _Ring:
    """The stretch from one point to another, both included. It goes all the way round if they are the same."""
    indices = (start + np.arange((end - start - 1) % len(ring[0]) + 2)) % len(ring[0])
    return ring[0][indices], ring[1][indices]


def _joined(*stretches: _Ring) -> _Ring:
    return np.concatenate([curve for curve, _ in stretches]), np.concatenate([cut for _, cut in stretches])


def _closed(ring: _Ring, start: int, end: int) -> _Ring:
    return _joined(_arc(ring, start, end), _chord(ring[0][end], ring[0][start]))


def _opened(ring: _Ring, gap: _Ring) -> _Ring:
    """The ring with an enclosed gap spliced in, by a cut through one contact."""
    outer, inner, costs = _contact_costs(ring, gap)
    if not costs.size or costs.min() > -0.1:
        return ring
    row, col = np.unravel_index(costs.argmin(), costs.shape)
    here, there = int(outer[row]), int(inner[col])
    mouth, back = ring[0][here], gap[0][there]
    return _joined(_arc(ring, here, here), _chord(mouth, back), _arc(gap, there, there), _chord(back, mouth))


def _bridge_cuts(ring: _Ring) -> Curve:
    """Replace each cut, and the blur in its notches, by a cubic Bezier curve that continues the edge on both sides."""
    curve, cut = ring
    lost = cut.take(np.arange(len(cut))[:, None] + np.arange(-3, 4), mode="wrap").any(axis=1)
    if lost.all():
        return curve
    first_kept = int(lost.argmin())
    curve, lost = np.roll(curve, -first_kept), np.roll(lost, -first_kept)
    for before, last in np.flatnonzero(lost != np.roll(lost, -1)).reshape(-1, 2):
        far_start, start, end, far_end = curve.take(
            [before - NOTCH_SPAN, before, last + 1, last + 1 + NOTCH_SPAN], mode="wrap"
        )
        handle = min(0.4 * abs(end - start), 0.06)  # A long contact is a straight one.
        leaving, arriving = unit(np.array([start - far_start, far_end - end])) * handle
        t = np.linspace(0, 1, last - before + 2)[1:-1]
        curve[before + 1 : last + 1] = (
            (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * (start + leaving) + t * (end - arriving)) + t**3 * end
        )
    return curve
