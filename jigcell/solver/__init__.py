"""Turns the costs of joins, and the verdicts on them, into layouts. A position in a layout is called a slot."""

from jigcell.options import Strategy
from jigcell.solver.beam import KBEST
from jigcell.solver.causes import likely_causes
from jigcell.solver.confidence import SURE
from jigcell.solver.costs import ALMOST_INFINITY, JoinVerdict, Verdict
from jigcell.solver.frames import FrameMatrix, fill_interior, frame_matrix, propose_frames
from jigcell.solver.layout import Frame, Layout, Placement, Slot, joins_of
from jigcell.solver.pose_graph import optimize_poses
from jigcell.solver.solution import Solution, solve

__all__ = [
    "ALMOST_INFINITY",
    "KBEST",
    "SURE",
    "Frame",
    "FrameMatrix",
    "JoinVerdict",
    "Layout",
    "Placement",
    "Slot",
    "Solution",
    "Strategy",
    "Verdict",
    "fill_interior",
    "frame_matrix",
    "joins_of",
    "likely_causes",
    "optimize_poses",
    "propose_frames",
    "solve",
]
