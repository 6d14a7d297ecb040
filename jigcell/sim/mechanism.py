"""Moved to `jigcell.sim.firmware.motors`."""

from jigcell.sim.firmware.motors import Mechanism

__all__ = ["Mechanism"]
