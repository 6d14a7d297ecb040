"""Scores and verdicts to layouts."""

from controller.matching import Motion
from controller.options import Strategy
from controller.solver.beam import KBEST
from controller.solver.causes import likely_causes
from controller.solver.confidence import SURE
from controller.solver.findings import ALMOST_INFINITY, Finding, Verdict
from controller.solver.frames import fill_interior, propose_frames
from controller.solver.layout import Frame, Layout, Place, Placement, joins_of
from controller.solver.matrix import FrameMatrix, frame_matrix
from controller.solver.poses import lay_out
from controller.solver.solution import Solution, solve

__all__ = [
    "ALMOST_INFINITY",
    "KBEST",
    "SURE",
    "Finding",
    "Frame",
    "FrameMatrix",
    "Layout",
    "Motion",
    "Place",
    "Placement",
    "Solution",
    "Strategy",
    "Verdict",
    "fill_interior",
    "frame_matrix",
    "joins_of",
    "lay_out",
    "likely_causes",
    "propose_frames",
    "solve",
]
