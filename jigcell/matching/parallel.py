"""Runs array work on several threads, in blocks that fit the cache."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")
_MAX_THREADS = 4
"""Assumed: with more threads, the work is limited by memory bandwidth."""


def in_blocks(work: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """Call `work` on consecutive slices of `size` out of `count` items. With no items, it gets one empty slice."""
    blocks = [slice(start, start + size) for start in range(0, max(count, 1), size)]
    if len(blocks) < 4:
        return [work(block) for block in blocks]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        return list(pool.map(work, blocks))
