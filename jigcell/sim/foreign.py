"""Moved to `jigcell.sim.table`."""

from jigcell.sim.table import ForeignObject  # noqa: F401
