"""Measures how well the picture continues across a seam.

As in Gallagher's Mahalanobis gradient compatibility (MGC, "Jigsaw puzzles with pieces of unknown orientation", 2012),
a step in colour is judged against the gradients beside it. Here those gradients are local, lines are followed to the
cut at their own slant, and errors have a Cauchy distribution, so that a glint costs little.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from jigcell.vision.colours import LIGHTNESS_WEIGHT
from jigcell.vision.raster import Float32Array

# Colours are CIELAB, and lengths are in a side's samples. Chosen by trial on the printed sets of docs/solver.md.
_NOISE = np.array([1.6, 1, 1], np.float32)
"""The step in colour that is expected across a true seam in plain print."""
_GRADIENT_SHARE = 0.5
_LINE_REACH = 1.3
"""From the outer colours to the cut, as a multiple of the way from the inner colours to the outer ones."""
_MAX_LINE_SHIFT = 4.0
_MEAN_STEP_SHARE = 0.55
"""The share of a seam's mean step that is put down to the light, and left out of the steps at each point."""
COLOUR_CUES = ("colour step", "colour gradient", "colour inside", "colour detail")


def print_features(outer: Float32Array, inner: Float32Array) -> Float32Array:
    """(sides, samples, 9): the colour continued to the cut, its share of the expected step, and the inner colour."""
    along = np.gradient(gaussian_filter1d(outer + inner, 1.0, axis=1), axis=1) / 2
    # Lucas-Kanade flow: how far along the side a line moves between the inner colours and the outer ones.
    moved, strength = (gaussian_filter1d((along * other).sum(axis=2), 2.0, axis=1) for other in (inner - outer, along))
    count = outer.shape[1]
    shifts = np.clip(-_LINE_REACH * moved / (strength + 3), -_MAX_LINE_SHIFT, _MAX_LINE_SHIFT)
    at = np.clip(np.arange(count, dtype=np.float32) + shifts, 0, count - 1.01)[..., None]
    before, after = (np.take_along_axis(outer, at.astype(np.intp) + step, axis=1) for step in (0, 1))
    gradients = gaussian_filter1d(np.abs(np.gradient(outer, axis=1)) + np.abs(outer - inner) / 2, 1.5, axis=1)
    parts = before + at % 1 * (after - before), _NOISE / 2 + _GRADIENT_SHARE * gradients, inner
    return np.concatenate(parts, axis=2, dtype=np.float32)


def colour_cues(mine: Float32Array, theirs: Float32Array) -> Float32Array:
    """(pairs, COLOUR_CUES) from the `print_features` of the points that face each other. Lower is better."""
    mine, theirs = (np.ascontiguousarray(each.transpose(2, 0, 1)) for each in (mine, theirs))
    weights = 1 / (mine[3:6] + theirs[3:6])
    shares = weights / weights.sum(axis=2, keepdims=True)

    def mean(values: Float32Array) -> Float32Array:
        return np.asarray(np.einsum("cps,cps->cp", values, shares)[..., None])

    def surprise(squares: NDArray[np.floating]) -> Float32Array:
        """The mean negative log likelihood of steps of these squared sizes."""
        scaled = 1 + squares * weights * weights
        return np.asarray(np.log(scaled[0] * scaled[1] * scaled[2]).mean(axis=1) / 3, np.float32)

    steps, inner_steps = mine[:3] - theirs[:3], mine[6:] - theirs[6:]
    mean_step = mean(steps)
    cues = {
        "colour step": np.log1p(np.linalg.norm(mean_step[..., 0].T * LIGHTNESS_WEIGHT, axis=1)),
        "colour gradient": surprise(np.square(steps - _MEAN_STEP_SHARE * mean_step)),
        "colour inside": surprise(np.square(inner_steps - _MEAN_STEP_SHARE * mean(inner_steps))),
        # Agreement means more where unrelated sides would differ more.
        "colour detail": -surprise(np.square(mine[:3] - mean(mine[:3])) + np.square(theirs[:3] - mean(theirs[:3]))),
    }
    return np.stack([cues[name] for name in COLOUR_CUES], axis=1)
