"""Scores and verdicts to layouts."""

from jigcell.options import Strategy
from jigcell.solver.beam import KBEST
from jigcell.solver.causes import likely_causes
from jigcell.solver.confidence import SURE
from jigcell.solver.frames import fill_interior, propose_frames
from jigcell.solver.layout import Frame, Layout, Place, Placement, joins_of
from jigcell.solver.matrix import FrameMatrix, frame_matrix
from jigcell.solver.pose_graph import optimize_poses
from jigcell.solver.solution import Solution, solve
from jigcell.solver.verdicts import ALMOST_INFINITY, JoinVerdict, Verdict

__all__ = [
    "ALMOST_INFINITY",
    "KBEST",
    "SURE",
    "Frame",
    "FrameMatrix",
    "JoinVerdict",
    "Layout",
    "Place",
    "Placement",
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
