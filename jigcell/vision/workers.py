"""Detects pieces in photos on all cores. Each worker process loads this module, so it imports little."""

import os
import signal
from collections.abc import Generator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import cv2
import loky

from jigcell.vision.detect import Photo, detect_pieces
from jigcell.vision.files import Page

# Assumed limits, which bound the memory in use.
MAX_WORKERS = 8
MEGAPIXELS_AT_ONCE = 200
PROCESSES_FROM = 100
"""From this many photos on, processes repay their start-up time, as the work is mostly Python's. Assumed."""


def detect_in_pages(pages: Sequence[Page], names: Sequence[str]) -> Generator[Photo, None, None]:
    """Yield the photos in order. Closing the generator cancels those not yet begun."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    largest_megapixels = max(1, *(page.megapixels for page in pages))
    workers = max(1, min(cores, MAX_WORKERS, int(MEGAPIXELS_AT_ONCE / largest_megapixels)))
    pool: Executor
    if workers > 1 and len(pages) >= PROCESSES_FROM:
        # Unlike multiprocessing, loky does not run the caller's script again in each worker.
        pool = loky.ProcessPoolExecutor(workers, initializer=_start_worker)
    else:
        pool = ThreadPoolExecutor(workers)
    files, indices = [page.path for page in pages], [page.index for page in pages]
    with pool:
        yield from pool.map(detect_pieces, files, names, indices, chunksize=max(1, int(24 / largest_megapixels)))


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    cv2.setNumThreads(1)
