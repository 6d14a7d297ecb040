"""Marks for tests that need what Windows lacks."""

import sys

import pytest

WINDOWS = sys.platform == "win32"
needs_pty = pytest.mark.skipif(WINDOWS, reason="Windows has no pseudo-terminal to type on")
needs_signals = pytest.mark.skipif(WINDOWS, reason="Windows cannot send a signal to one process")
