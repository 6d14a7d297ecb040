"""Makes a lack of memory show as a Python exception, which can be reported."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.linalg import lu_factor

_MAX_THREADS = 8
_BUFFER_BYTES = 36 * 2**20
"""OpenBLAS needs one buffer of 32 MiB for each thread that is in it at a time."""


def reserve_blas_buffers() -> None:
    """Have OpenBLAS allocate its buffers now, before the photos fill the memory.

    It allocates them on first use and keeps them. If that fails, it ends the process itself, with exit status 1.
    """
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    matrix = np.eye(500)
    with ThreadPoolExecutor(threads) as pool:
        # NumPy and SciPy each have their own copy of OpenBLAS.
        for work in (lambda _: matrix @ matrix, lambda _: lu_factor(matrix)):
            list(pool.map(np.linalg.norm, [matrix] * threads))  # Starts the threads, whose stacks take memory too.
            np.empty(threads * _BUFFER_BYTES, np.uint8)  # Raises MemoryError if the buffers would not fit.
            list(pool.map(work, range(2 * threads)))
