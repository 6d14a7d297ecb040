"""Moved to `jigcell.sim.camera`."""

from jigcell.sim.camera import coverage  # noqa: F401
