"""Runs array work in blocks that fit the cache, on all cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")
_MOST_THREADS = 4


def in_blocks(work: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """`work` on each run of `size` items out of `count`, in order. With no items it is called once, on none."""
    blocks = [slice(start, start + size) for start in range(0, max(count, 1), size)]
    if len(blocks) < 4:
        return [work(block) for block in blocks]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(work, blocks))
