"""The Schwartz-Sharir distance between all sides at once, and each side's nearest mates by it.

For centred complex samples u and v, the least sum of squared distances over all rigid motions is
sum |u|^2 + sum |v|^2 - 2 |sum u conj(v)|, so all pairs together are one matrix product for each slide.
"""

from functools import reduce

import numpy as np
from numpy.typing import NDArray

from jigcell.matching.parallel import least_in_rows
from jigcell.matching.sides import SAMPLES, Ids, Sides, distinct_pairs

SLIDES = (0, -3, 3)
"""Offsets of one side along the other, in samples. They allow for corners that were found a little off."""

_WINDOW = np.arange(6, SAMPLES - 6, 4)

Samples = NDArray[np.complex64]


def windows(sides: Sides, ids: Ids, slide: int | Ids = 0, backwards: bool = False) -> Samples:
    """Centred samples of these sides. A mate runs backwards."""
    at = _WINDOW + np.asarray(slide)[..., None]
    samples = sides.points[ids[:, None], SAMPLES - 1 - at if backwards else at]
    return np.asarray(samples - samples.mean(axis=1, keepdims=True))


def nearest_mates(sides: Sides, seekers: Ids, among: Ids, count: int) -> tuple[Ids, Ids]:
    """Pairs of sides: each seeker with its `count` nearest mates on other pieces. Each pair comes once, tab first."""
    groups = sides.polarity
    found = [
        _nearest(sides, seekers[groups[seekers] == group], among[group * groups[among] <= 0], count)
        for group in (-1, 0, 1)
    ]
    return distinct_pairs(sides, *np.concatenate(found, axis=1))


def _nearest(sides: Sides, seekers: Ids, among: Ids, count: int) -> Ids:
    u, slid = windows(sides, seekers), [windows(sides, among, slide, backwards=True) for slide in SLIDES]
    # A seeker's own sum of squares is the same against every mate, so it is left out.
    mates = [(2 * v.conj().T, (np.abs(v) ** 2).sum(axis=1)) for v in slid]

    def least(block: slice) -> NDArray[np.float32]:
        return np.asarray(reduce(np.minimum, (squares - np.abs(u[block] @ doubled) for doubled, squares in mates)))

    return least_in_rows(least, seekers, among, count)
