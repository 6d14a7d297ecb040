"""The sides of all pieces, resampled into arrays that are indexed by side id: 4 * piece + side."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from jigcell.geometry.curves import Curve, arc_lengths, as_curve, side_normals, unit
from jigcell.matching.built import built_mates, sections_of
from jigcell.matching.colour import print_features
from jigcell.vision.piece import GUESSED_RELIABILITY, Piece, peak_to_peak, tab_score

Ids = NDArray[np.intp]
Floats = NDArray[np.float64]

# Chosen by trial on the benchmarks of docs/solver.md.
SAMPLES = 129
"""Points on each side, both corners included."""

_SMOOTHING_POINTS = 1.2
"""Sigma of the Gaussian that removes pixel noise from an outline."""
_MIN_TAB_SCORE_RAD, _MIN_GUESSED_TAB_SCORE_RAD = 0.5, 1.5
"""A side whose `tab_score` is nearer to 0 is neither clearly a tab nor clearly a blank. A guessed side needs more."""
_MAX_GUESSED_SHARE = 0.12
_MADE_UP_AMPLITUDE, _MADE_UP_TAB_SCORE_RAD = 0.3, 3.0
"""A made-up side is drawn straight, but counts as a typical tab if it faces right or down, and else as a blank."""
_BATCH = 32
"""Pieces that are resampled together. Assumed to fit a core's cache."""
_CORNER_LINE_SAMPLES = np.arange(4, 11)
"""The samples, counted from a corner, that lie on a straight line: past the rounding and before the tab."""


@dataclass(frozen=True, eq=False)
class Sides:
    points: NDArray[np.complex64]
    """(sides, SAMPLES), evenly spaced from corner to corner, relative to the side's centre."""
    normals: NDArray[np.complex64]
    centres: Curve
    """Where each side's centre is on its piece."""
    ends: NDArray[np.complex64]
    """(sides, 2): where the corners would be if they were not rounded, relative to the side's centre."""
    lengths: Floats
    amplitudes: Floats
    """Each side's `peak_to_peak`."""
    tab_scores: Floats
    colours: NDArray[np.float32] | None
    """(sides, SAMPLES, 3), or None for blank pieces."""
    print_features: NDArray[np.float32] | None
    reliability: NDArray[np.float32] | None
    """(sides, SAMPLES)"""
    sections: Ids
    """The built section that each side's piece is a cell of, or -1."""
    built_mates: Ids
    """Each side's mate in its section, or -1. A side that has one is made up, and its shape and colours say nothing."""

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def made_up(self) -> NDArray[np.bool_]:
        return self.built_mates >= 0

    def built_together(self, a: Ids, b: Ids) -> NDArray[np.bool_]:
        return np.asarray((self.built_mates[a] == b) & (self.built_mates[b] == a))

    def ruled_out(self, a: Ids, b: Ids) -> NDArray[np.bool_]:
        """Whether what is built keeps these pairs apart: one is joined already, or both are of one section."""
        together = (self.sections[a] >= 0) & (self.sections[a] == self.sections[b])
        return np.asarray((self.made_up[a] | self.made_up[b] | together) & ~self.built_together(a, b))

    @cached_property
    def guessed(self) -> NDArray[np.bool_]:
        """Whether enough of each side was guessed for its tab or blank to be in question."""
        if self.reliability is None:
            return np.zeros(len(self), np.bool_)
        return np.asarray((self.reliability < GUESSED_RELIABILITY).mean(axis=1) > _MAX_GUESSED_SHARE)

    @cached_property
    def polarity(self) -> NDArray[np.int8]:
        """1 for a clear tab, -1 for a clear blank, and 0 for a wavy or spoiled side that could be either."""
        clear = np.abs(self.tab_scores) > np.where(self.guessed, _MIN_GUESSED_TAB_SCORE_RAD, _MIN_TAB_SCORE_RAD)
        return np.asarray(np.sign(self.tab_scores) * clear, np.int8)

    def concatenate(self, other: "Sides") -> "Sides":
        """These sides, then the other ones. An optional array is kept only if both have it."""
        parts = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        joined: list[Any] = [None if any(part is None for part in both) else np.concatenate(both) for both in parts]
        return Sides(*joined)

    def tab_first(self, a: Ids, b: Ids) -> tuple[Ids, Ids]:
        """The same pairs, each ordered so that its more tab-like side is first. Seams are measured that way round."""
        swap = self.tab_scores[a] < self.tab_scores[b]
        return np.where(swap, b, a), np.where(swap, a, b)


def turned(side: Ids, quarters: int | Ids) -> Ids:
    """The side of the same piece that lies so many quarter turns further clockwise."""
    return np.asarray((side & ~3) | ((side + quarters) & 3))


def distinct_pairs(sides: Sides, a: Ids, b: Ids) -> tuple[Ids, Ids]:
    """The pairs sorted and tab first, without repeats, pairs within one piece, or pairs that are `ruled_out`."""
    a, b = sides.tab_first(np.minimum(a, b), np.maximum(a, b))
    keys = np.sort((a * len(sides) + b)[(a // 4 != b // 4) & ~sides.ruled_out(a, b)])
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], len(sides))


def sample_sides(
    pieces: Sequence[Piece], bias: float = 0.0, scales: Floats | None = None, printed: bool = True
) -> Sides:
    """Resample the pieces' sides. Each outline is first multiplied by its scale and moved inwards by `bias`."""
    curves, nearest = np.empty((len(pieces), 4, SAMPLES), np.complex128), np.empty((len(pieces), 4, SAMPLES), np.intp)
    factors = np.ones(len(pieces)) if scales is None else scales
    for _, alike in groupby(range(len(pieces)), lambda index: (index // _BATCH, len(pieces[index].outline))):
        batch = list(alike)
        curves[batch], nearest[batch] = _resample_sides([pieces[index] for index in batch], bias, factors[batch])
    colours = _along_sides([piece.colours for piece in pieces], nearest) if printed else None
    inner = _along_sides([piece.inner_colours for piece in pieces], nearest) if printed else None
    points = curves.reshape(-1, SAMPLES)
    corners = _sharp_corners(curves)
    centres = points.mean(axis=1)
    points -= centres[:, None]
    ends = np.stack([corners, np.roll(corners, -1, axis=1)], axis=-1).reshape(-1, 2) - centres[:, None]
    compact, mates = points.astype(np.complex64), built_mates(pieces)
    made_up_tabs = np.tile([-1, 1, 1, -1], len(pieces)) * _MADE_UP_TAB_SCORE_RAD
    return Sides(
        compact,
        side_normals(points).astype(np.complex64),
        centres,
        ends.astype(np.complex64),
        np.abs(np.diff(compact)).sum(axis=1, dtype=np.float64),
        np.where(mates < 0, peak_to_peak(points), _MADE_UP_AMPLITUDE),
        np.where(mates < 0, tab_score(points), made_up_tabs),
        colours,
        None if colours is None else print_features(colours, colours if inner is None else inner),
        _along_sides([piece.reliability for piece in pieces], nearest),
        sections_of(pieces).repeat(4),
        mates,
    )


def _along_sides(values: list[NDArray[np.float32] | None], nearest: Ids) -> NDArray[np.float32] | None:
    """Each piece's values at its sides' samples, or None unless all pieces have them."""
    if not values or any(each is None for each in values):
        return None
    rings = (gaussian_filter1d(each, 1.0, axis=0, mode="wrap") for each in values if each is not None)
    return np.concatenate([ring.take(at, 0, mode="wrap") for ring, at in zip(rings, nearest, strict=True)])


def _resample_sides(pieces: Sequence[Piece], bias: float, scales: Floats) -> tuple[Curve, Ids]:
    """The (pieces, 4, SAMPLES) samples of outlines of equal length, and the index of the point nearest to each."""
    outlines = gaussian_filter1d(np.stack([piece.outline for piece in pieces]), _SMOOTHING_POINTS, axis=1, mode="wrap")
    count, corners = outlines.shape[1], np.array([piece.corners for piece in pieces])
    first, rows = corners[:, :1], np.arange(len(pieces))[:, None]
    around = scales[:, None] * as_curve(outlines)[rows, (first + np.arange(-2, count + 3)) % count]
    # The closed rings are laid end to end, so that one interpolation serves them all.
    rings = (around[:, 2:-2] + 1j * bias * unit(around[:, 4:] - around[:, :-4])).ravel()
    along, starts = arc_lengths(rings), rows * (count + 1)
    stops = along[starts + np.column_stack([corners - first, np.full(len(pieces), count)])][..., None]
    at = stops[:, :-1] + np.diff(stops, axis=1) * (np.arange(SAMPLES) / (SAMPLES - 1))
    places = np.interp(at, along, np.arange(len(rings), dtype=np.float64))
    before = np.minimum(places.astype(np.intp), len(rings) - 2)
    samples = rings[before] + (places - before) * (rings[before + 1] - rings[before])
    return samples, np.ceil(places).astype(np.intp) + (first - starts)[..., None]


def _sharp_corners(curves: Curve) -> Curve:
    """The unrounded corner at the start of each side: where lines fitted to the two adjacent sides cross."""
    leaving, arriving = curves[..., _CORNER_LINE_SAMPLES], np.roll(curves[..., -1 - _CORNER_LINE_SAMPLES], 1, axis=1)
    slope = _CORNER_LINE_SAMPLES - _CORNER_LINE_SAMPLES.mean()
    out, back = unit(leaving @ slope), unit(arriving @ slope)
    sine = (out.conj() * back).imag
    between = arriving.mean(axis=-1) - leaving.mean(axis=-1)
    crossing = leaving.mean(axis=-1) + out * (between.conj() * back).imag / np.where(np.abs(sine) > 0.4, sine, 1)
    return np.asarray(np.where(np.abs(sine) > 0.4, crossing, curves[..., 0]))
