"""Matches the sides of the inventory's pieces."""

from jigcell.config import InputError
from jigcell.matching import Matcher, Matches, match
from jigcell.perception import PieceInventory


def match_inventory(inventory: PieceInventory, matcher: Matcher | None = None) -> Matches:
    matches = match([shape.to_piece() for shape in inventory.shapes], rectified=True)
    matches = matcher(matches) if matcher else matches
    if not isinstance(matches, Matches) or len(matches.pieces) != len(inventory.shapes):
        raise InputError("The matcher's result is unusable. It must return a Matches for the pieces that it was given.")
    return matches
