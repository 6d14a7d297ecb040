"""The Schwartz-Sharir distance between all sides at once, and each side's nearest mates by it."""

import numpy as np
from numpy.typing import NDArray

from controller.matching.blocks import in_blocks
from controller.matching.sides import SAMPLES, Ids, Sides

SLIDES = (0, -3, 3)
"""Offsets of one side along the other, in samples. They allow for corners that were found a little off."""

_WINDOW = np.arange(6, SAMPLES - 6, 4)
_BLOCK_ENTRIES = 300_000

Samples = NDArray[np.complex64]


def distances(u: Samples, v: Samples) -> NDArray[np.float32]:
    """The least sum of squared distances over all rigid motions, for each centred row of u against each of v."""
    squares = np.abs(u @ v.conj().T)
    squares *= -2
    squares += (np.abs(u) ** 2).sum(axis=1)[:, None]
    squares += (np.abs(v) ** 2).sum(axis=1)
    return np.asarray(squares, np.float32)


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


def distinct_pairs(sides: Sides, a: Ids, b: Ids) -> tuple[Ids, Ids]:
    a, b = np.minimum(a, b), np.maximum(a, b)
    swap = sides.knobs[a] < sides.knobs[b]
    keys = np.sort((np.where(swap, b, a) * len(sides) + np.where(swap, a, b))[a // 4 != b // 4])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return keys // len(sides), keys % len(sides)


def _nearest(sides: Sides, seekers: Ids, among: Ids, count: int) -> Ids:
    count = min(count, len(among))
    if not count or not len(seekers):
        return np.empty((2, 0), np.intp)
    u, slid = windows(sides, seekers), [windows(sides, among, slide, backwards=True) for slide in SLIDES]

    def search(block: slice) -> Ids:
        least = distances(u[block], slid[0])
        for v in slid[1:]:
            np.minimum(least, distances(u[block], v), out=least)
        return among[np.argpartition(least, count - 1, axis=1)[:, :count]]

    mates = np.concatenate(in_blocks(search, len(seekers), max(64, _BLOCK_ENTRIES // len(among))))
    return np.stack([np.repeat(seekers, count), mates.ravel()])
