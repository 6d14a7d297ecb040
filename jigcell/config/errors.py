"""The error that every package raises for bad input, and a test for out-of-memory errors."""

import errno

_ALLOCATION_FAILURES = (
    "insufficient memory",  # OpenCV, libjpeg and Qhull
    "bad_alloc",  # C++ libraries
    "bad allocation",  # The same on Windows
    "out of memory",  # Pillow's decoders
    "can't start new thread",  # Python, with no room for the thread's stack
    "failed to map segment",  # The dynamic linker, during an import
    "paging file is too small",  # The same on Windows
    "cannot allocate memory",
)


class InputError(Exception):
    """Something the user gave cannot be used. The message is one line: the cause, then the remedy."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocation failed. Native libraries each report that with an exception of their own."""
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    if isinstance(error, InputError) or getattr(error, "filename", None):  # The words may be in a file's name.
        return False
    return any(words in str(error).lower() for words in _ALLOCATION_FAILURES)
