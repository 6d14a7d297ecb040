"""Runs array work in blocks that fit the cache, on all cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")
_MOST_THREADS = 4
_BLOCK_ENTRIES = 200_000


def in_blocks(work: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """`work` on each run of `size` items out of `count`, in order. With no items it is called once, on none."""
    blocks = [slice(start, start + size) for start in range(0, max(count, 1), size)]
    if len(blocks) < 4:
        return [work(block) for block in blocks]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, blocks))


def least_in_rows(
    rows: Callable[[slice], NDArray[np.float32]], seekers: NDArray[np.intp], among: NDArray[np.intp], count: int
) -> NDArray[np.intp]:
    """(2, pairs): each seeker with its `count` nearest. `rows` gives the distances for a block of the seekers."""
    count = min(count, len(among))
    if not count or not len(seekers):
        return np.empty((2, 0), np.intp)

    def search(block: slice) -> NDArray[np.intp]:
        return among[np.argpartition(rows(block), count - 1, axis=1)[:, :count]]

    nearest = np.concatenate(in_blocks(search, len(seekers), max(32, _BLOCK_ENTRIES // len(among))))
    return np.stack([np.repeat(seekers, count), nearest.ravel()])
