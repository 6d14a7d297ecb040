"""From a planned placement to picks, presses and a verdict, and recovery from what goes wrong on the way."""

from jigcell.manipulation.faults import Fault, NeedsAttention
from jigcell.manipulation.insertion import InsertionResult
from jigcell.manipulation.manipulator import Manipulator, RobotManipulator
from jigcell.manipulation.placement import PlacementTask, misfit_mm, reliable_joins

__all__ = [
    "Fault",
    "InsertionResult",
    "Manipulator",
    "NeedsAttention",
    "PlacementTask",
    "RobotManipulator",
    "misfit_mm",
    "reliable_joins",
]
