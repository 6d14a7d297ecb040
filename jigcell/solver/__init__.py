"""Turns the costs of joins, and the verdicts on them, into layouts. A position in a layout is called a slot."""

from jigcell.solver.causes import likely_causes
from jigcell.solver.costs import Verdict
from jigcell.solver.layout import Layout, Placement, Slot
from jigcell.solver.pose_graph import optimize_poses
from jigcell.solver.solution import Solution, solve

__all__ = ["Layout", "Placement", "Slot", "Solution", "Verdict", "likely_causes", "optimize_poses", "solve"]
