"""Turns a planned placement into picks, presses and a verdict, and recovers from faults on the way.

Start at `insertion`, which runs one placement. `seating_search` decides where to press, and `verdict_rule` judges.
"""

from jigcell.manipulation.faults import Fault, NeedsAttention
from jigcell.manipulation.insertion import InsertionResult
from jigcell.manipulation.manipulator import Manipulator, RobotManipulator
from jigcell.manipulation.seating_search import PlacementTask

__all__ = ["Fault", "InsertionResult", "Manipulator", "NeedsAttention", "PlacementTask", "RobotManipulator"]
