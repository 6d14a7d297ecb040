"""Serves a simulated rig to other processes: the firmware on a serial line, and the camera as a stream."""

from jigcell.sim.serve.server import Server

__all__ = ["Server"]
