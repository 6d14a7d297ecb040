"""Moved to `jigcell.sim.cut`."""

from jigcell.sim.cut import cut_puzzle  # noqa: F401
