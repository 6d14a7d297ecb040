"""Two searches for each side's nearest mates: by Schwartz-Sharir distance, and in a learned embedding.

For centred complex samples u and v, the least sum of squared distances over all rigid motions is
sum |u|^2 + sum |v|^2 - 2 |sum u conj(v)|. So Schwartz-Sharir on all pairs is one matrix product for each slide.
On printed pieces it is multiplied by the squared difference in colour, which is one more.

Large puzzles also use the embedding, which is faster and finds more true mates. Each side becomes a short vector,
whitened so that features on which true mates disagree, such as where a corner was found, count for little.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import unit
from jigcell.matching.parallel import in_blocks
from jigcell.matching.sides import SAMPLES, Floats, Ids, Sides, distinct_pairs
from jigcell.vision.colours import LIGHTNESS_WEIGHT

SLIDES = (0, -3, 3)
"""Offsets of one side along the other, in samples, to allow for misplaced corners. Chosen by trial."""
_WINDOW = np.arange(6, SAMPLES - 6, 4)
"""The samples that are compared. They leave room to slide, and skip the rounded corners."""
_BLOCK_ENTRIES = 200_000
"""Distances in one block: 0.8 MB of float32, assumed to fit a core's cache."""
# Chosen by trial on the large puzzles of docs/solver.md.
MIN_EMBEDDING_JOINS = 250
"""With fewer sure joins, the features' covariance cannot be estimated."""
_FEATURE_SAMPLES = np.arange(4, SAMPLES - 3, 5)
_COLOUR_BINS = 8
_DIMENSIONS = 28
_SHAPE_FLOOR, _COLOUR_FLOOR = 0.02, 1.5
"""Differences that are noise: as a share of the spread of a side's points, and in CIELAB."""

Embedding = tuple[NDArray[np.float32], NDArray[np.float32]]
"""Two (sides, dimensions) arrays: every side read as a tab, and as a blank."""


def windows(sides: Sides, ids: Ids, slide: int | Ids = 0, backwards: bool = False) -> NDArray[np.complex64]:
    """The compared samples of these sides, centred. Mating sides run in opposite directions, hence `backwards`."""
    at = _WINDOW + np.asarray(slide)[..., None]
    samples = sides.points[ids[:, None], SAMPLES - 1 - at if backwards else at]
    return np.asarray(samples - samples.mean(axis=1, keepdims=True))


def nearest_mates(sides: Sides, queries: Ids, targets: Ids, count: int) -> tuple[Ids, Ids]:
    """Pair each query side with its `count` nearest target sides. The result is as from `distinct_pairs`."""
    polarity = sides.polarity
    found = [
        _nearest(sides, queries[polarity[queries] == sign], targets[sign * polarity[targets] <= 0], count)
        for sign in (-1, 0, 1)
    ]
    return distinct_pairs(sides, *np.concatenate(found, axis=1))


def _nearest(sides: Sides, queries: Ids, targets: Ids, count: int) -> Ids:
    u, slid = windows(sides, queries), [windows(sides, targets, slide, backwards=True) for slide in SLIDES]
    mates = [(2 * v.conj().T, (np.abs(v) ** 2).sum(axis=1)) for v in slid]
    own_squares = (1 + _SHAPE_FLOOR**2) * (np.abs(u) ** 2).sum(axis=1, keepdims=True)
    colours = None if sides.colours is None else _colour_factors(sides.colours[queries], sides.colours[targets, ::-1])

    def distances(block: slice) -> NDArray[np.float32]:
        # A query's own sum of squares is the same against every target, so by shape alone it is left out.
        shape = reduce(np.minimum, (squares - np.abs(u[block] @ doubled) for doubled, squares in mates))
        return np.asarray(shape if colours is None else (shape + own_squares[block]) * (colours[0][block] @ colours[1]))

    return smallest_per_row(distances, queries, targets, count)


def _colour_factors(mine: NDArray[np.float32], theirs: NDArray[np.float32]) -> Embedding:
    """Two matrices whose product is the mean squared difference in colour of every pair, plus that of noise."""
    u, v = (_binned(colours, 2 * _COLOUR_BINS) * LIGHTNESS_WEIGHT for colours in (mine, theirs))
    # The mean colour counts half, because the light may differ between photos.
    u, v = ((each - each.mean(axis=1, keepdims=True) / 2).reshape(len(each), 6 * _COLOUR_BINS) for each in (u, v))
    left = np.column_stack([-2 * u, (u * u).sum(axis=1) + u.shape[1] * _COLOUR_FLOOR**2, np.ones(len(u), np.float32)])
    return left / u.shape[1], np.vstack([v.T, np.ones(len(v), np.float32), (v * v).sum(axis=1)])


def _binned(colours: NDArray[np.float32], bins: int) -> NDArray[np.float32]:
    return np.asarray(colours[:, 1:].reshape(len(colours), bins, (SAMPLES - 1) // bins, 3).mean(axis=2))


def smallest_per_row(rows: Callable[[slice], NDArray[np.float32]], queries: Ids, targets: Ids, count: int) -> Ids:
    """(2, pairs): each query with its `count` nearest targets. `rows` gives a block of the distance matrix."""
    count = min(count, len(targets))
    if not count or not len(queries):
        return np.empty((2, 0), np.intp)

    def search(block: slice) -> Ids:
        return targets[np.argpartition(rows(block), count - 1, axis=1)[:, :count]]

    nearest = np.concatenate(in_blocks(search, len(queries), max(32, _BLOCK_ENTRIES // len(targets))))
    return np.stack([np.repeat(queries, count), nearest.ravel()])


def learn_embedding(sides: Sides, a: Ids, b: Ids) -> Embedding:
    """Learn from the true joins (a, b), in which a is the tab."""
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
    # Keep the axes along which unrelated sides differ more than true mates do.
    projection = whitener @ (axes * np.sqrt(1 - 1 / np.maximum(variances, 1)))[:, -_DIMENSIONS:]
    return ((tabs - middle) @ projection).astype(np.float32), ((blanks - middle) @ projection).astype(np.float32)


def embedding_mates(embedding: Embedding, sides: Sides, queries: Ids, targets: Ids, count: int) -> tuple[Ids, Ids]:
    """As `nearest_mates`, but by distance in the embedding."""

    def search(sign: int) -> Ids:
        mine, theirs = embedding[::sign]
        rows = queries[(sides.tab_scores[queries] > 0) == (sign > 0)]
        columns = targets[sign * sides.polarity[targets] <= 0]
        u = np.column_stack([-2 * mine[rows], np.ones(len(rows), np.float32)])
        v = np.vstack([theirs[columns].T, (theirs[columns] ** 2).sum(axis=1)])
        return smallest_per_row(lambda block: u[block] @ v, rows, columns, count)

    return distinct_pairs(sides, *np.concatenate([search(1), search(-1)], axis=1))


def _features(sides: Sides, sign: int) -> Floats:
    """Points along each side, turned to be horizontal, and their colours. A `sign` of -1 reads the sides backwards."""
    samples = sides.points[:, ::sign][:, _FEATURE_SAMPLES]
    points = np.column_stack([samples, sides.ends[:, ::sign]]).astype(np.complex128)
    points *= unit((samples @ (_FEATURE_SAMPLES - _FEATURE_SAMPLES.mean())).conj())[:, None]
    features = [points.real, points.imag]
    if sides.colours is not None:
        features.append(_binned(sides.colours[:, ::sign], _COLOUR_BINS).reshape(len(sides), -1).astype(np.float64))
    return np.hstack(features)
