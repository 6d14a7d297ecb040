"""A quicker and sharper search for mates in large puzzles, learned from their own sure joins.

Each side becomes a short vector in which the differences across true joins are about 1 in every direction. What true
mates disagree on, such as where a corner was found, then counts for little, and what they share counts for much.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import unit
from jigcell.matching.parallel import least_in_rows
from jigcell.matching.sides import SAMPLES, Floats, Ids, Sides, distinct_pairs

FEWEST_JOINS = 250
"""Fewer cannot show how this many features vary together."""

_AT = np.arange(4, SAMPLES - 3, 5)
_COLOUR_BINS = 8
_DIMENSIONS = 28


@dataclass(frozen=True, eq=False)
class Embedding:
    as_tab: NDArray[np.float32]
    as_blank: NDArray[np.float32]
    """(sides, dimensions)"""


def learn_embedding(sides: Sides, a: Ids, b: Ids) -> Embedding:
    """From true joins, tab first."""
    tabs, blanks = _features(sides, 1), _features(sides, -1)
    blanks += np.median(tabs[a] - blanks[b], axis=0)
    errors = tabs[a] - blanks[b]
    scale = 1 / (np.abs(errors).mean(axis=0) + 1e-9 * np.median(sides.lengths))
    errors *= scale
    kept, axes = errors, np.eye(len(scale))
    for _ in range(3):
        variances, axes = np.linalg.eigh(kept.T @ kept / len(kept))
        axes /= np.sqrt(np.maximum(variances, 0) + 0.002)
        sizes = np.linalg.norm(errors @ axes, axis=1, keepdims=True) + 1e-9
        kept = errors * np.minimum(1, np.median(sizes) / sizes)
    whitener, middle = scale[:, None] * axes, tabs[a].mean(axis=0)
    spread = (tabs[a] - middle) @ whitener
    variances, axes = np.linalg.eigh(2 * spread.T @ spread / len(a))
    # Along an axis on which strangers differ no more than mates do, a difference says nothing.
    telling = whitener @ (axes * np.sqrt(1 - 1 / np.maximum(variances, 1)))[:, -_DIMENSIONS:]
    return Embedding(((tabs - middle) @ telling).astype(np.float32), ((blanks - middle) @ telling).astype(np.float32))


def likeliest_mates(embedding: Embedding, sides: Sides, seekers: Ids, among: Ids, count: int) -> tuple[Ids, Ids]:
    """As `nearest_mates`, but by distance in the embedding."""
    polarity = sides.polarity
    found = [
        _search(
            mine, theirs, seekers[(sides.knobs[seekers] > 0) == (way > 0)], among[way * polarity[among] <= 0], count
        )
        for way, mine, theirs in ((1, embedding.as_tab, embedding.as_blank), (-1, embedding.as_blank, embedding.as_tab))
    ]
    return distinct_pairs(sides, *np.concatenate(found, axis=1))


def _search(mine: NDArray[np.float32], theirs: NDArray[np.float32], seekers: Ids, among: Ids, count: int) -> Ids:
    u = np.column_stack([-2 * mine[seekers], np.ones(len(seekers), np.float32)])
    v = np.vstack([theirs[among].T, (theirs[among] ** 2).sum(axis=1)])
    return least_in_rows(lambda block: u[block] @ v, seekers, among, count)


def _features(sides: Sides, way: int) -> Floats:
    """Points along each side, laid level, and the colours beside them. With `way` -1 it is read backwards."""
    samples = sides.points[:, ::way][:, _AT]
    points = np.column_stack([samples, sides.ends[:, ::way]]).astype(np.complex128)
    points *= unit((samples @ (_AT - _AT.mean())).conj())[:, None]
    features = [points.real, points.imag]
    if sides.colours is not None:
        bins = sides.colours[:, ::way][:, 1:].reshape(len(sides), _COLOUR_BINS, -1, 3)
        features.append(bins.mean(axis=2, dtype=np.float64).reshape(len(sides), -1))
    return np.hstack(features)
