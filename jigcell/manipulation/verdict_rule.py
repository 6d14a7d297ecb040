"""The verdict on a piece that has seated flat. A piece that rides up at every offset is incorrect without this rule."""

from collections.abc import Callable
from dataclasses import dataclass

from jigcell.events import Join
from jigcell.solver import Verdict

_GAP_NOISES = 4.5
"""A gap is clear if it is wider than this many times a true seam's RMS gap. Chosen with benchmarks/sensing.py."""
_GAP_MARGIN_MM = 0.1
"""Added to that limit, for the clearance that a die leaves between true neighbours."""


@dataclass(frozen=True)
class SeamMeasurement:
    """What the camera measured along the seams between a seated piece and its placed neighbours."""

    piece: int
    joins: tuple[Join, ...]
    """Empty for a puzzle's first piece, whose gaps are then zero."""
    gap_mm: float
    """The widest gap along any of the seams."""
    seam_mm: float
    """The RMS gap along the worst seam."""
    noise_mm: float
    """The RMS gap of a typical seam in this run so far."""
    pose_sd_mm: float
    """The standard deviation of the piece's measured position."""
    operator_confirmed: bool
    """Whether the operator has said that the piece belongs here."""


VerdictRule = Callable[[SeamMeasurement], Verdict]


def default_verdict_rule(seams: SeamMeasurement) -> Verdict:
    """Correct, unless a seam has a gap that measuring errors cannot explain."""
    limit_mm = _GAP_NOISES * seams.noise_mm + _GAP_MARGIN_MM + 2 * seams.pose_sd_mm
    return Verdict.INCORRECT if seams.gap_mm > limit_mm and not seams.operator_confirmed else Verdict.CORRECT
