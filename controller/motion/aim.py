"""Where to press a piece, from where its neighbours really lie, and what else to try if it rides up."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from config.table import CellSettings
from controller.matching import MISFIT, Matches, fit_against
from controller.motion.pose import Pose, degrees
from controller.motion.stock import Stock
from controller.solver import Placement, lay_out
from controller.vision.curves import Curve, as_curve, as_points, outward_normals, resample_curve

Join = tuple[int, int]
"""The id of a side of the piece being placed, and that of its neighbour's."""

_STEP = 1.35
"""The spacing of offsets, in capture ranges: their ranges then leave no spot between them."""
_SAMPLES = 64
_MISLEADING = MISFIT - 4
"""A join that scores worse is wrong, or has a side that was cut at the wrong corner."""
_MOST_STRAIGHTENING_DEG = 2.5


@dataclass(frozen=True)
class Job:
    """A piece to be placed, and so its joins to be tested."""

    piece: int
    joins: tuple[Join, ...]
    window: tuple[Placement, ...]
    """The plan round the place, the piece itself included."""
    start: Pose | None = None
    """Where the first piece of a puzzle goes."""
    sure: bool = False
    vouched: bool = False
    """The operator says that it belongs there, so what the camera makes of it does not count."""


def aims(job: Job, matches: Matches, stock: Stock, settings: CellSettings) -> list[list[Pose]]:
    """The best aim, then rings of offsets round it."""
    if job.start is not None:
        return [[job.start]]
    job = replace(job, joins=guiding(job.joins, matches) or job.joins)
    best = _by_window(job, matches, stock)
    pivot = _pivot(job, matches)
    step_mm, step_deg = _STEP * settings.capture_mm, _STEP * settings.capture_deg
    rings = [[best]]
    for ring in range(1, settings.search_rings + 1):
        shifts = [cmath.rect(ring * step_mm, math.tau * n / (6 * ring)) for n in range(6 * ring)]
        turned = [best.nudged(0j, way * ring * step_deg, pivot) for way in (1, -1)]
        rings.append([*turned, *(best.nudged(shift) for shift in shifts)])
    if len(rings) > 1:
        rings[1].insert(0, _by_neighbours(job, matches, stock)[0])
    return rings


def misfit_mm(job: Job, matches: Matches, stock: Stock) -> float:
    """How much worse the piece fits its neighbours as they lie than it would fit each one alone, as an RMS gap."""
    if len(job.joins) < 2 or len((job := replace(job, joins=guiding(job.joins, matches))).joins) < 2:
        return 0.0
    alone = [_by_neighbours(Job(job.piece, (join,), ()), matches, stock)[1] for join in job.joins]
    return math.sqrt(max(_by_neighbours(job, matches, stock)[1] ** 2 - float(np.mean(np.square(alone))), 0))


def gaps_mm(join: Join, pose: Pose, matches: Matches, stock: Stock) -> tuple[float, float]:
    """The widest and the RMS gap along a seam, with the piece at that pose.

    Each side is held against the other piece's whole outline, and the better counts: one may have a corner wrong.
    """
    mine, theirs = (join[0], pose), (join[1], stock.poses[join[1] // 4])
    return min(_gaps_mm(*mine, *theirs, matches), _gaps_mm(*theirs, *mine, matches))


def guiding(joins: Sequence[Join], matches: Matches) -> tuple[Join, ...]:
    """The joins whose sides fit well enough to aim by."""
    costs = matches.table.cost(*np.array(joins, np.intp).reshape(-1, 2).T)
    return tuple(join for join, cost in zip(joins, costs, strict=True) if cost < _MISLEADING)


def _gaps_mm(side: int, pose: Pose, other_side: int, other_pose: Pose, matches: Matches) -> tuple[float, float]:
    points = resample_curve(pose(_side(matches, side)), _SAMPLES)[4:-4]  # Real corners are rounded.
    ring = other_pose(as_curve(matches.pieces[other_side // 4].outline))
    nearest = np.abs(points[:, None] - ring).argmin(axis=1)
    normals = as_curve(outward_normals(as_points(ring)))[nearest]
    gaps = ((points - ring[nearest]) * normals.conj()).real + 2 * matches.bias
    return float(np.convolve(gaps, np.ones(3) / 3, "valid").max()), float(np.sqrt(np.mean(gaps**2)))


def _side(matches: Matches, side: int) -> Curve:
    return as_curve(matches.pieces[side // 4].side(side % 4))


def _by_neighbours(job: Job, matches: Matches, stock: Stock) -> tuple[Pose, float]:
    mine = [as_points(_side(matches, side)) for side, _ in job.joins]
    theirs = [as_points(stock.poses[side // 4](_side(matches, side))) for _, side in job.joins]
    fit = fit_against(mine, theirs, matches.bias, matches.whitener)
    return Pose(fit.shift, fit.turn), fit.rms


def _by_window(job: Job, matches: Matches, stock: Stock) -> Pose:
    """One side's errors would turn a piece too far. The joins that it has yet to make hold it straight."""
    fitted = _by_neighbours(job, matches, stock)[0]
    if len(job.joins) > 1:
        return fitted
    motions, neighbour = lay_out(matches, job.window), job.joins[0][1] // 4
    turn_deg = degrees(stock.poses[neighbour].turn * motions[job.piece].turn / motions[neighbour].turn / fitted.turn)
    return fitted.nudged(0j, turn_deg, _pivot(job, matches)) if abs(turn_deg) < _MOST_STRAIGHTENING_DEG else fitted


def _pivot(job: Job, matches: Matches) -> complex:
    return complex(np.mean([_side(matches, mine).mean() for mine, _ in job.joins]))
