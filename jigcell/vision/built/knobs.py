"""Finds the tabs and blanks along an edge, at any scale. They give the pieces' size, and mark the middles of sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve

PIECE_PER_KNOB = 4.3
"""A piece's size over a knob's, both as roots of areas. Nine real puzzles measured 3.8 to 4.8."""
# Chosen by trial on the development seeds of benchmarks/built.py.
_MIN_ARC_POINTS, _MAX_ARC_POINTS, _ARC_STEP = 18, 900, 1.1
_MIN_SCORE = 0.38
"""Roundness, times the share of the arc that is a detour. Real knobs measured 0.46 to 0.7."""
_MIN_NECK = 0.08
"""As a share of the arc. Anything narrower is a speck that touches the edge."""
_CHORDS, _MAX_BEND_RAD = 16, 1.45
"""An arc that bends more between next-but-one chords is the ear round a piece's corner, between two knobs."""
_MAX_SLANT_RAD = 0.5
_SIZE_RANGE = (0.6, 1.5)
_ALIKE = 0.15
"""The standard deviation of the logarithm of one puzzle's knob sizes."""
_SHOULDER = 0.15
"""Beside its neck, a knob bends the edge for this share of its own arc."""


@dataclass(frozen=True)
class Knob:
    """The arc of a ring from one side of a neck to the other. Its indices may run past the ring's end."""

    start: int
    end: int
    size: float
    """The root of its area."""
    score: float


def find_knobs(ring: Curve, size: float | None = None, upright: bool = False) -> list[Knob]:
    """The round, narrow-necked arcs of an evenly spaced ring that do not overlap; if given, only of about this size.

    If the grid is `upright`, their necks must lie along its axes.
    """
    count, twice = len(ring), np.tile(ring - ring.mean(), 2)
    spacing = float(np.abs(np.diff(ring)).mean())
    swept = np.append(0, np.cumsum((twice[:-1].conj() * twice[1:]).imag))
    found, span = [], _MIN_ARC_POINTS
    while span < min(_MAX_ARC_POINTS, count / 3):
        first, last, arc = twice[:count], twice[span : span + count], span * spacing
        areas = np.abs(swept[span : span + count] - swept[:count] + (last.conj() * first).imag) / 2
        necks, sizes = np.abs(last - first), np.sqrt(areas)
        scores = 4 * np.pi * areas / (arc + necks) ** 2 * (1 - necks / arc) * (necks > _MIN_NECK * arc)
        if size:
            scores *= (sizes > _SIZE_RANGE[0] * size) & (sizes < _SIZE_RANGE[1] * size)
        if upright:
            scores *= np.abs(np.angle((last - first) ** 4)) < 4 * _MAX_SLANT_RAD
        peaks = np.flatnonzero((scores > _MIN_SCORE) & (scores >= np.roll(scores, 1)) & (scores > np.roll(scores, -1)))
        if not upright:
            chords = np.diff(twice[peaks[:, None] + np.linspace(0, span, _CHORDS + 1).astype(int)])
            peaks = peaks[np.abs(np.angle(chords[:, 2:] * chords[:, :-2].conj())).max(axis=1) < _MAX_BEND_RAD]
        found += [Knob(k, k + span, float(sizes[k]), float(scores[k])) for k in peaks.tolist()]
        span = int(span * _ARC_STEP) + 1
    taken, kept = np.zeros(count, bool), []
    for knob in sorted(found, key=lambda knob: -knob.score):
        if not taken[at := np.arange(knob.start, knob.end) % count].any():
            taken[at] = True
            kept.append(knob)
    return kept


def usual_size(knobs: Sequence[Knob]) -> float:
    """The mode of the knobs' sizes. Large and clear ones count for more, since print makes many small ones."""
    logs = np.log([knob.size for knob in knobs])
    weights = np.array([knob.size * (knob.score - _MIN_SCORE) for knob in knobs])
    tried = np.arange(logs.min(), logs.max() + _ALIKE / 4, _ALIKE / 4)
    return float(np.exp(tried[(np.exp(-0.5 * ((tried[:, None] - logs) / _ALIKE) ** 2) @ weights).argmax()]))


def off_knobs(count: int, knobs: Sequence[Knob]) -> NDArray[np.bool_]:
    """Which of a ring's points are on no knob and no knob's shoulder. They follow the grid's lines."""
    off = np.ones(count, bool)
    for knob in knobs:
        shoulder = round(_SHOULDER * (knob.end - knob.start))
        off[np.arange(knob.start - shoulder, knob.end + shoulder) % count] = False
    return off
