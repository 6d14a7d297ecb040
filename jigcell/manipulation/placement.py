"""Where to press a piece, from where its neighbours really lie, and what else to try if it rides up."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jigcell.config.table import CellSettings
from jigcell.events import Join
from jigcell.geometry import Pose, degrees
from jigcell.geometry.curves import Curve, as_curve, as_points, outward_normals, resample_curve
from jigcell.matching import COST_CAP, Matches, fit_against
from jigcell.perception.inventory import PieceInventory
from jigcell.solver import Placement, optimize_poses

_STEP = 1.35
"""The spacing of offsets, in capture ranges: their ranges then leave no spot between them."""
_SAMPLES = 64
_MISLEADING = COST_CAP - 4
"""A join that scores worse is wrong, or has a side that was cut at the wrong corner."""
_MOST_STRAIGHTENING_DEG = 2.5


@dataclass(frozen=True)
class PlacementTask:
    """A piece to be placed, and so its joins to be tested."""

    piece: int
    joins: tuple[Join, ...]
    window: tuple[Placement, ...]
    """The plan round the place, the piece itself included."""
    start: Pose | None = None
    """Where the first piece of a puzzle goes."""
    sure: bool = False
    operator_confirmed: bool = False
    """The operator says that it belongs there, so what the camera makes of it does not count."""


def search_poses(
    task: PlacementTask, matches: Matches, inventory: PieceInventory, settings: CellSettings
) -> list[list[Pose]]:
    """The best aim, then rings of offsets round it."""
    if task.start is not None:
        return [[task.start]]
    task = replace(task, joins=reliable_joins(task.joins, matches) or task.joins)
    best = _by_window(task, matches, inventory)
    pivot = _pivot(task, matches)
    step_mm, step_deg = _STEP * settings.capture_mm, _STEP * settings.capture_deg
    rings = [[best]]
    for ring in range(1, settings.search_rings + 1):
        shifts = [cmath.rect(ring * step_mm, math.tau * n / (6 * ring)) for n in range(6 * ring)]
        turned = [best.moved(0j, way * ring * step_deg, pivot) for way in (1, -1)]
        rings.append([*turned, *(best.moved(shift) for shift in shifts)])
    if len(rings) > 1:
        rings[1].insert(0, _by_neighbours(task, matches, inventory)[0])
    return rings


def misfit_mm(task: PlacementTask, matches: Matches, inventory: PieceInventory) -> float:
    """How much worse the piece fits its neighbours as they lie than it would fit each one alone, as an RMS gap."""
    if len(task.joins) < 2 or len((task := replace(task, joins=reliable_joins(task.joins, matches))).joins) < 2:
        return 0.0
    alone = [_by_neighbours(PlacementTask(task.piece, (join,), ()), matches, inventory)[1] for join in task.joins]
    return math.sqrt(max(_by_neighbours(task, matches, inventory)[1] ** 2 - float(np.mean(np.square(alone))), 0))


def gaps_mm(join: Join, pose: Pose, matches: Matches, inventory: PieceInventory) -> tuple[float, float]:
    """The widest and the RMS gap along a seam, with the piece at that pose.

    Each side is held against the other piece's whole outline, and the better counts: one may have a corner wrong.
    """
    mine, theirs = (join[0], pose), (join[1], inventory.poses[join[1] // 4])
    return min(_gaps_mm(*mine, *theirs, matches), _gaps_mm(*theirs, *mine, matches))


def reliable_joins(joins: Sequence[Join], matches: Matches) -> tuple[Join, ...]:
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


def _by_neighbours(task: PlacementTask, matches: Matches, inventory: PieceInventory) -> tuple[Pose, float]:
    mine = [as_points(_side(matches, side)) for side, _ in task.joins]
    theirs = [as_points(inventory.poses[side // 4](_side(matches, side))) for _, side in task.joins]
    fit = fit_against(mine, theirs, matches.bias, matches.whitener)
    return fit.pose, fit.rms


def _by_window(task: PlacementTask, matches: Matches, inventory: PieceInventory) -> Pose:
    """One side's errors would turn a piece too far. The joins that it has yet to make hold it straight."""
    fitted = _by_neighbours(task, matches, inventory)[0]
    if len(task.joins) > 1:
        return fitted
    motions, neighbour = optimize_poses(matches, task.window), task.joins[0][1] // 4
    turn_deg = degrees(
        inventory.poses[neighbour].turn * motions[task.piece].turn / motions[neighbour].turn / fitted.turn
    )
    return fitted.moved(0j, turn_deg, _pivot(task, matches)) if abs(turn_deg) < _MOST_STRAIGHTENING_DEG else fitted


def _pivot(task: PlacementTask, matches: Matches) -> complex:
    return complex(np.mean([_side(matches, mine).mean() for mine, _ in task.joins]))
