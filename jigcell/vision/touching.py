"""Splitting the outline of pieces that touch.

Two pieces that meet leave a sharp notch on each side of the contact, where a die leaves only rounded ones.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve, Points, arc_lengths, as_curve, as_points, resample_curve, signed_area, unit
from jigcell.vision.corners import NotAPiece, corner_cost, split_into_sides
from jigcell.vision.piece import Piece

STEPS = 120
"""Points in a piece's size, the root of its area."""
ARM = 5
"""How many points away a notch's two arms are measured."""
MOST_PIECES = 12
LONGEST_CONTACT = 0.9
"""In piece sizes."""
AREAS = (0.5, 1.6)
"""The least and the most of a typical piece's area that a part may have."""
LARGEST_BODY = 1.35
"""The most of a typical piece's area that lies between one piece's corners."""
PLAIN_CONTACT = -0.3
"""The cost of a cut that is short and runs between sharp notches."""
PLAIN_CORNERS = 3.0
"""A part whose corners cost less is not cut further."""
CUT_WEIGHT, GAP_IGNORED = 4.0, 2.0
"""What a unit of a cut's cost and an unexplained gap are worth, in the corners' cost."""
CLOSE_SECOND = 0.4
"""Once a cut has worked, only those that cost no more than this above the cheapest are tried."""
TRIES = 80
"""How many cuts are tried for one outline before it is given up."""

Ring = tuple[Curve, NDArray[np.bool_]]
"""Points in piece sizes, and which of them lie on a cut."""
Choice = tuple[float, list[Curve]]
"""A cost, and the pieces' outlines; none at infinite cost."""


def split_touching(outline: Points, gaps: Sequence[Points], piece_size: float, sure: bool = True) -> list[Points]:
    """The outlines of the pieces in a clump, or none if it does not come apart into pieces of about that size.

    `gaps` are rings round the background enclosed by pieces that touch more than once. Unless it is `sure` to be
    more than one piece, the outline is cut only at a plain contact, and never between two deep blanks.
    """
    if signed_area(outline) > MOST_PIECES * piece_size**2:
        return []
    whole = _ring(outline / piece_size)
    opened = whole
    for gap in gaps:
        opened = _opened(opened, _ring(gap[::-1] / piece_size))
    # A gap may also be print in the background's colour, so the clump is tried without them too.
    most_cost = np.inf if sure else PLAIN_CONTACT
    rings = [whole] if opened is whole else [opened, whole]
    choices = [_apart(ring, iter(range(TRIES)), most_cost) for ring in rings]
    _, parts = min(choices, key=lambda choice: choice[0] + GAP_IGNORED * (choice is not choices[0]))
    return [as_points(part) * piece_size for part in parts]


def is_single(piece: Piece, piece_size: float) -> bool:
    """Two small pieces can have a large one's area, but their corners then lie much further apart."""
    body = signed_area(piece.outline[list(piece.corners)])
    return signed_area(piece.outline) < AREAS[1] * piece_size**2 and body < LARGEST_BODY * piece_size**2


def has_notch(outline: Points) -> bool:
    """Whether the outline turns inwards more sharply than a die cuts a piece of its size."""
    return bool((_notches(_ring(outline / np.sqrt(signed_area(outline))))[1] > 1.3).any())


def _ring(points: Points) -> Ring:
    closed = as_curve(np.vstack([points, points[:1]]))
    curve = resample_curve(closed, max(4 * ARM, round(arc_lengths(closed)[-1] * STEPS)) + 1)[:-1]
    return curve, np.zeros(len(curve), bool)


def _parts(ring: Ring, tries: Iterator[int], most_cost: float) -> Choice:
    """The ring as one piece if it looks like one, and otherwise cut further."""
    alone: Choice = (np.inf, [])
    if signed_area(as_points(ring[0])) < AREAS[1]:
        healed = _healed(ring)
        with suppress(NotAPiece):
            if is_single(piece := split_into_sides(as_points(healed)), 1.0):
                alone = corner_cost(piece), [healed]
    if alone[0] < PLAIN_CORNERS:
        return alone
    return min(alone, _apart(ring, tries, PLAIN_CONTACT if alone[1] else most_cost), key=lambda choice: choice[0])


def _apart(ring: Ring, tries: Iterator[int], most_cost: float) -> Choice:
    """The best way to cut the ring into pieces, judged by the cuts and by the corners that they leave."""
    best: Choice = (np.inf, [])
    cuts = _cuts(ring, most_cost)[:7]
    for (cost, start, end), _ in zip(cuts, tries, strict=False):
        if best[1] and cost > cuts[0][0] + CLOSE_SECOND:
            break
        first_cost, first = _parts(_closed(ring, start, end), tries, most_cost)
        second_cost, second = _parts(_closed(ring, end, start), tries, most_cost) if first else (np.inf, [])
        total = CUT_WEIGHT * (cost - PLAIN_CONTACT) + first_cost + second_cost
        if total < best[0]:
            best = total, first + second
    return best


def _notches(ring: Ring) -> tuple[NDArray[np.intp], NDArray[np.float64], Curve]:
    """Where the ring turns inwards most, by how many radians, and the direction in which each notch points."""
    curve = ring[0]
    ahead, behind = unit(np.roll(curve, -ARM) - curve), unit(curve - np.roll(curve, ARM))
    turn = -np.angle(ahead * behind.conj() * 1j) + np.pi / 2  # The quarter turn keeps a closed-up notch positive.
    around = turn.take(np.arange(len(curve))[:, None] + np.arange(-ARM, ARM + 1), mode="wrap")
    at = np.flatnonzero((around.argmax(axis=1) == ARM) & (turn > 0.3))
    return at, np.minimum(turn[at], 2.2), unit(behind - ahead)[at]


def _contact_costs(one: Ring, other: Ring) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """The notches of two rings, and how unlike a contact each pair is: short, between sharp notches, face to face."""
    (first, first_turn, first_way), (second, second_turn, second_way) = _notches(one), _notches(other)
    chords = other[0][second] - one[0][first, None]
    facing = np.minimum((unit(chords) * first_way[:, None].conj()).real, -(unit(chords) * second_way.conj()).real)
    costs = np.abs(chords) - 0.15 * (first_turn[:, None] + second_turn) - 0.15 * facing
    return first, second, np.where((facing > 0) & (np.abs(chords) < LONGEST_CONTACT), costs, np.inf)


def _cuts(ring: Ring, most_cost: float) -> list[tuple[float, int, int]]:
    """Pairs of points between which the ring may be cut, after their costs, the likeliest first."""
    curve, area = ring[0], signed_area(as_points(ring[0]))
    at, _, costs = _contact_costs(ring, ring)
    rows, cols = np.nonzero(np.isfinite(costs) & (at > at[:, None]))
    cuts = [*zip(costs[rows, cols].tolist(), at[rows].tolist(), at[cols].tolist(), strict=True), *_flush_cuts(ring)]
    swept = np.concatenate([[0], np.cumsum((curve[:-1].conj() * curve[1:]).imag)])

    def part(start: int, end: int) -> float:
        return float(swept[end] - swept[start] + (curve[end].conjugate() * curve[start]).imag) / 2

    return sorted(cut for cut in cuts if cut[0] < most_cost and AREAS[0] < part(*cut[1:]) < area - AREAS[0])


def _flush_cuts(ring: Ring) -> Iterator[tuple[float, int, int]]:
    """From each notch to the nearest edge ahead: pieces that meet flush leave no notch on the far side."""
    for at, turn, way in zip(*_notches(ring), strict=True):
        chords = (ring[0] - ring[0][at]) * way.conjugate()
        lengths = np.where(chords.real > np.abs(chords.imag) + 0.02, np.abs(chords), np.inf)
        far = int(lengths.argmin())
        if lengths[far] < LONGEST_CONTACT * min(turn / 1.5, 1) ** 2:
            yield float(lengths[far] - 0.15 * turn - 0.18), min(int(at), far), max(int(at), far)


def _chord(start: complex, end: complex) -> Ring:
    points = np.linspace(start, end, max(3, round(abs(end - start) * STEPS) + 1))[1:-1]
    return np.asarray(points, np.complex128), np.ones(len(points), bool)


def _arc(ring: Ring, start: int, end: int) -> Ring:
    """From one point to another, both included; all the way round if they are the same."""
    indices = (start + np.arange((end - start - 1) % len(ring[0]) + 2)) % len(ring[0])
    return ring[0][indices], ring[1][indices]


def _joined(*stretches: Ring) -> Ring:
    return np.concatenate([curve for curve, _ in stretches]), np.concatenate([cut for _, cut in stretches])


def _closed(ring: Ring, start: int, end: int) -> Ring:
    return _joined(_arc(ring, start, end), _chord(ring[0][end], ring[0][start]))


def _opened(ring: Ring, gap: Ring) -> Ring:
    """The ring, cut through one contact and led round the gap behind it."""
    outer, inner, costs = _contact_costs(ring, gap)
    if not costs.size or costs.min() > -0.1:
        return ring
    row, col = np.unravel_index(costs.argmin(), costs.shape)
    here, there = int(outer[row]), int(inner[col])
    mouth, back = ring[0][here], gap[0][there]
    return _joined(_arc(ring, here, here), _chord(mouth, back), _arc(gap, there, there), _chord(back, mouth))


def _healed(ring: Ring) -> Curve:
    """Replace each cut, and the blur that fills its notches, by a curve that continues the edge on both sides."""
    curve, cut = ring
    lost = cut.take(np.arange(len(cut))[:, None] + np.arange(-3, 4), mode="wrap").any(axis=1)
    if lost.all():
        return curve
    first_kept = int(lost.argmin())
    curve, lost = np.roll(curve, -first_kept), np.roll(lost, -first_kept)
    for before, last in np.flatnonzero(lost != np.roll(lost, -1)).reshape(-1, 2):
        far_start, start, end, far_end = curve.take([before - ARM, before, last + 1, last + 1 + ARM], mode="wrap")
        handle = min(0.4 * abs(end - start), 0.06)  # A long contact is a straight one.
        leaving, arriving = unit(np.array([start - far_start, far_end - end])) * handle
        t = np.linspace(0, 1, last - before + 2)[1:-1]
        curve[before + 1 : last + 1] = (
            (1 - t) ** 3 * start + 3 * t * (1 - t) * ((1 - t) * (start + leaving) + t * (end - arriving)) + t**3 * end
        )
    return curve
