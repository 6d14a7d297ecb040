"""Emulated firmwares, which the real drivers talk to byte by byte."""

from jigcell.sim.firmware.board import Board, EmulatedPort
from jigcell.sim.firmware.machines import emulate

__all__ = ["Board", "EmulatedPort", "emulate"]
