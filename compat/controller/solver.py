"""The first release's `controller.solver`. See compat/README.md."""

from collections.abc import Sequence

from _jigcell_aliases import with_old_parameters
from controller.matching import Matches, Motion
from jigcell import solver
from jigcell.options import Strategy
from jigcell.solver import Layout, Placement, Solution, Verdict, frames
from jigcell.solver import Slot as Place
from jigcell.solver.beam import KBEST
from jigcell.solver.confidence import SURE
from jigcell.solver.costs import ALMOST_INFINITY
from jigcell.solver.costs import JoinVerdict as Finding
from jigcell.solver.frames import FrameMatrix
from jigcell.solver.layout import Frame, joins_of

fill_interior = with_old_parameters(frames.fill_interior, findings="verdicts")
frame_matrix = with_old_parameters(frames.frame_matrix, findings="verdicts")
propose_frames = with_old_parameters(frames.propose_frames, findings="verdicts")
solve = with_old_parameters(solver.solve, findings="verdicts")


def lay_out(matches: Matches, layout: Layout | Sequence[Placement]) -> dict[int, Motion]:
    return {piece: Motion(pose.turn, pose.position) for piece, pose in solver.optimize_poses(matches, layout).items()}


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
    "propose_frames",
    "solve",
]
