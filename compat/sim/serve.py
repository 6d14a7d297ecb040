"""The first release's `sim.serve`. See compat/README.md."""

from jigcell.sim.serve import Server

__all__ = ["Server"]
