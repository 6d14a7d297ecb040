"""Brings the lid into the pieces' light, by regression on the pieces whose places are known."""

import cv2
import numpy as np

from jigcell.geometry.curves import Curve
from jigcell.matching.sides import Floats
from jigcell.vision.raster import Float32Array

# Chosen by trial on the development seeds of benchmarks/lid.py.
_ROBUST_ROUNDS = 4
_LOCAL_SLOTS = 1.3
"""The sigma of the neighbourhood that a local correction is fitted to."""
_LOCAL_PRIOR, _GAIN_PRIOR = 0.3, 60.0
"""Pull a local correction towards none: a weight in pieces, and the variance that its gain needs, in CIELAB units."""


def relit(
    image: Float32Array, grid: Curve, seen: Float32Array, wanted: Float32Array, weights: Float32Array, slots: Curve
) -> Float32Array:
    """Map the lid's colours to the pieces': by one polynomial, then by a local gain and offset for shade and glare.

    `grid` has each pixel's position in slots. The others have a row for each known piece: its samples on the lid and
    on its face, their weights, which sum to 1, and its slot.
    """
    terms, trust = _colour_terms(seen).reshape(weights.size, -1).astype(np.float64), weights.ravel().astype(np.float64)
    for _ in range(_ROBUST_ROUNDS):
        weighted = terms.T * trust
        ridge = 1e-4 * trust.sum() * np.eye(terms.shape[1])
        transform = np.linalg.solve(weighted @ terms + ridge, weighted @ wanted.reshape(-1, 3))
        fitted = (terms @ transform).reshape(wanted.shape)
        squares = ((fitted - wanted) ** 2).sum(axis=2)
        trust = (weights / (1 + squares / (4 * np.median(squares[weights > 0]) + 1e-6))).ravel()
    step = max(1, round(0.5 / (grid[0, 1] - grid[0, 0]).real))
    nearness = np.exp(-0.5 * (np.abs(grid[step // 2 :: step, step // 2 :: step, None] - slots) / _LOCAL_SLOTS) ** 2)
    correction = _local_correction(fitted, wanted - fitted, trust.reshape(weights.shape), nearness)
    gain, offset = (cv2.resize(each, image.shape[1::-1]) for each in correction)
    return np.asarray((_colour_terms(image) @ transform.astype(np.float32)) * gain + offset, np.float32)


def _local_correction(colours: Floats, errors: Floats, weights: Floats, nearness: Floats) -> tuple[Floats, Floats]:
    """Each channel's gain and offset by locally weighted regression. `nearness` is (rows, columns, known pieces)."""
    total = (nearness @ weights.sum(axis=1))[..., None]
    colour, error, square, product = (
        nearness @ np.einsum("np,npc->nc", weights, values) / (total + 1e-12)
        for values in (colours, errors, colours**2, colours * errors)
    )
    share = total / (total + _LOCAL_PRIOR)
    slope = (product - colour * error) / (square - colour**2 + _GAIN_PRIOR)
    return 1 + share * slope, share * (error - slope * colour)


def _colour_terms(lab: Float32Array) -> Float32Array:
    light, a, b = np.moveaxis(lab, -1, 0) / 50
    terms = [np.ones_like(light), light, a, b, light * light, light * a, light * b, a * a / 2, a * b / 2, b * b / 2]
    return np.stack(terms, axis=-1, dtype=np.float32)
