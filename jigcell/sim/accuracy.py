"""Moved to `jigcell.sim.operator`."""

from jigcell.sim.operator import MOVES, placement_errors

__all__ = ["MOVES", "placement_errors"]
