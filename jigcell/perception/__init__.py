"""Measures where pieces lie, with the rig's camera. Lengths are millimetres on the table, and points are x + iy."""

from jigcell.perception.inventory import PieceInventory
from jigcell.perception.piece_model import PieceModel

__all__ = ["PieceInventory", "PieceModel"]
