"""Finds the lines between a section's columns and rows. Real cuts space them unevenly.

Edges and seams lie on the lines, and knobs midway between them. For each pitch, the Viterbi algorithm finds the lines
that best explain all three.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d

from jigcell.vision.built.knobs import PIECE_PER_KNOB, off_knobs
from jigcell.vision.built.view import View

Floats = NDArray[np.float64]

_BIN_PX = 3
_PITCHES = np.geomspace(0.6, 1.65, 35)
"""The pitches that are tried, as multiples of the size that the knobs suggest."""
# Standard deviations, in piece sizes or as logarithms. Measured roughly on five real cuts.
_PITCH_SPREAD, _SPACING_SPREAD, _EDGE_SPREAD, _KNOB_SPREAD = 0.22, 0.11, 0.09, 0.1
# Chosen by trial on the development seeds of benchmarks/built.py.
_SPACINGS = (0.6, 1.5)
_INLIER_ODDS = 9.0
_EDGE_SHARE = 0.4
"""The share of a side that is clear of its knob. So much edge is one observation."""
_MIN_SEAM = 0.36
"""In piece sizes. A shorter stretch of seam may be the flank of a knob."""
_SEAM_MASS_PX = 4.0
"""For each pixel of its length, a seam counts as much as an edge if its valley has this cross section."""


class _Evidence(NamedTuple):
    """Numbers of observations in each bin along one axis."""

    on_lines: Floats
    midway: Floats
    first: int
    last: int
    """The bins at which the section's body begins and ends."""


def grid_lines(view: View, knob_px: float) -> tuple[Floats, Floats] | None:
    """The x of each line between columns, and the y of each between rows. The outermost lines are included."""
    piece_px, body, found = PIECE_PER_KNOB * knob_px, view.body(), []
    for axis in (0, 1):
        evidence = _evidence(view, np.asarray(body.sum(axis=axis), np.float64), axis, piece_px)
        fits = [_best_lines(evidence, ratio * piece_px / _BIN_PX, piece_px / _BIN_PX) for ratio in _PITCHES]
        nats = np.array([fit[0] for fit in fits]) - 0.5 * (np.log(_PITCHES) / _PITCH_SPREAD) ** 2
        if not np.isfinite(nats.max()):
            return None
        found.append((fits[nats.argmax()][1] + 0.5) * _BIN_PX)
    return found[0], found[1]


def _evidence(view: View, widths_px: Floats, axis: int, piece_px: float) -> _Evidence:
    """`widths_px` is how much of the body lies at each pixel along the axis."""
    across = 1j**-axis

    def binned(at_px: Floats, weights: Floats | None = None) -> Floats:
        return np.bincount((at_px / _BIN_PX).astype(int), weights, len(widths_px) // _BIN_PX + 1).astype(np.float64)

    # Print that looks like a seam is taken to be spread evenly.
    seen = view.seams[1].T if axis else view.seams[0]
    straight = cv2.morphologyEx(
        cv2.dilate(seen, np.ones((1, 3))), cv2.MORPH_OPEN, np.ones((round(_MIN_SEAM * piece_px), 1))
    )
    seams = straight.sum(axis=0, dtype=np.float64)
    seams -= widths_px * seams.sum() / max(widths_px.sum(), 1)
    lengths_px, middles = binned(np.arange(len(seams), dtype=np.float64), seams / _SEAM_MASS_PX), []
    for edge in view.edges:
        ring = edge.ring * across
        steps = (np.roll(ring, -5) - np.roll(ring, 5)) / 10
        along = off_knobs(len(ring), edge.knobs) & (np.abs(steps.imag) > 2 * np.abs(steps.real))
        lengths_px += binned(ring.real[along], np.abs(steps[along]))
        necks = [(ring[knob.start], ring[knob.end % len(ring)]) for knob in edge.knobs]
        middles += [(a + b).real / 2 for a, b in necks if abs((a - b).real) > abs((a - b).imag)]
    covered = np.flatnonzero(widths_px > _EDGE_SHARE * piece_px) // _BIN_PX
    first, last = (int(covered[0]), int(covered[-1])) if len(covered) else (0, 0)
    return _Evidence(lengths_px / (_EDGE_SHARE * piece_px), binned(np.array(middles)), first, last)


def _best_lines(evidence: _Evidence, pitch: float, size: float) -> tuple[float, Floats]:
    """The log likelihood ratio of the best lines at about this pitch, and their bins."""
    on_line, midway = (
        _nats(evidence.on_lines, pitch, _EDGE_SPREAD * size),
        _nats(evidence.midway, pitch, _KNOB_SPREAD * size),
    )
    steps = np.arange(round(_SPACINGS[0] * pitch), round(_SPACINGS[1] * pitch) + 1)
    penalties, bins = 0.5 * (np.log(steps / pitch) / _SPACING_SPREAD) ** 2, np.arange(len(on_line))
    starts = np.abs(bins - evidence.first) < 0.4 * pitch
    total, before = np.where(starts, on_line, -np.inf), np.full(len(bins), -1)
    # No line depends on another within the shortest step, so that many bins are done at once.
    for low in range(evidence.first + round(0.4 * pitch) + 1, len(bins), steps[0]):
        block = bins[low : low + steps[0]]
        sources = np.maximum(block[:, None] - steps, 0)
        options = total[sources] + midway[(sources + block[:, None]) // 2] - penalties
        total[block] = on_line[block] + options.max(axis=1)
        before[block] = sources[np.arange(len(block)), options.argmax(axis=1)]
    total[(np.abs(bins - evidence.last) > 0.4 * pitch) | starts] = -np.inf
    lines = [int(total.argmax())]
    while before[lines[-1]] >= 0:
        lines.append(before[lines[-1]])
    return float(total.max()), np.array(lines[::-1], np.float64)


def _nats(counts: Floats, pitch: float, spread: float) -> Floats:
    """For each bin, what the observations near it gain if they belong there, rather than anywhere.

    Anywhere is within one pitch, so lines that are twice as dense gain less from each observation.
    """
    offsets = np.arange(-int(pitch / 2), int(pitch / 2) + 1)
    density = pitch * np.exp(-0.5 * (offsets / spread) ** 2) / (spread * np.sqrt(2 * np.pi))
    return np.asarray(convolve1d(counts, np.log1p(_INLIER_ODDS * density), mode="constant"), np.float64)
