"""The first release's `controller.solver`. See compat/README.md."""

from collections.abc import Sequence

from _jigcell_aliases import with_old_parameters
from controller.matching import Matches, Motion
from jigcell import solver
from jigcell.solver import (
    ALMOST_INFINITY,
    KBEST,
    SURE,
    Frame,
    FrameMatrix,
    Layout,
    Placement,
    Solution,
    Strategy,
    Verdict,
    joins_of,
)
from jigcell.solver import JoinVerdict as Finding
from jigcell.solver import Slot as Place

fill_interior = with_old_parameters(solver.fill_interior, findings="verdicts")
frame_matrix = with_old_parameters(solver.frame_matrix, findings="verdicts")
propose_frames = with_old_parameters(solver.propose_frames, findings="verdicts")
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
