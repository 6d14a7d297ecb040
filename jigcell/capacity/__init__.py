"""What a table can hold: whether a boxed puzzle fits a rig, in how many loads, and how to lay the table out for it."""

from jigcell.capacity.estimate import Estimate, Puzzle, estimate, stack_limit
from jigcell.capacity.layout import proposed_rig

__all__ = ["Estimate", "Puzzle", "estimate", "proposed_rig", "stack_limit"]
