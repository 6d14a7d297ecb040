"""Finds the tabs and blanks along an edge, at any scale. They give the pieces' size, and mark the middles of sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import Curve

PIECE_PER_KNOB = 3.6
"""A piece's size over a knob's, both as roots of areas. Measured on five real cuts and on generated ones."""
# Chosen by trial on the development seeds of benchmarks/built.py.
_MIN_ARC_POINTS, _MAX_ARC_POINTS, _ARC_STEP = 18, 900, 1.1
_MIN_SCORE = 0.45
"""Roundness, times the share of the arc that is a detour. A knob has about 0.7, and the ear between two blanks less."""
_MIN_NECK = 0.08
"""As a share of the arc. Anything narrower is a speck that touches the edge."""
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


def find_knobs(ring: Curve, size: float | None = None) -> list[Knob]:
    """The round, narrow-necked arcs of an evenly spaced ring that do not overlap; if given, only of about this size."""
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
        peaks = np.flatnonzero((scores > _MIN_SCORE) & (scores >= np.roll(scores, 1)) & (scores > np.roll(scores, -1)))
        found += [Knob(k, k + span, float(sizes[k]), float(scores[k])) for k in peaks.tolist()]
        span = int(span * _ARC_STEP) + 1
    taken, kept = np.zeros(count, bool), []
    for knob in sorted(found, key=lambda knob: -knob.score):
        if not taken[at := np.arange(knob.start, knob.end) % count].any():
            taken[at] = True
            kept.append(knob)
    return kept


def usual_size(knobs: Sequence[Knob]) -> float:
    """The mode of the knobs' sizes. Large and clear ones count for more, since specks and print make many small ones."""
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
