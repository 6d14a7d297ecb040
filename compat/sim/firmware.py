"""The first release's `sim.firmware`. See compat/README.md."""

from jigcell.sim.firmware import Board, EmulatedPort, emulate

__all__ = ["Board", "EmulatedPort", "emulate"]
