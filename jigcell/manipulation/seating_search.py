"""The seating search: where to press a piece first, the rings of offsets if it rides up, and when to re-seat it.

This module only chooses poses, and `insertion` presses at them. The capture range (`cell.capture_mm` and
`cell.capture_deg` in the rig file) is the largest error from which a pressed piece still slides into its seat.
"""

import cmath
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from jigcell.config.table import CellSettings
from jigcell.events import Join
from jigcell.geometry import Pose, degrees
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.matching import COST_CAP, Matches
from jigcell.matching.registration import Fit, fit_against
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.pose_refinement import PoseEstimate
from jigcell.solver import Placement, optimize_poses

# These values are assumed, and tested only in the simulator.
_RING_SPACING = 1.35
"""The distance between rings, in capture ranges. It is small enough that every point is within range of an offset."""
_MAX_RELIABLE_COST = COST_CAP - 4
"""A join that costs more is wrong, or has a side that was split at the wrong corner."""
_MAX_TURN_CORRECTION_DEG = 2.5
"""The most by which the pose graph may turn a piece away from the fit to its one neighbour."""
_LONG_SLIDE, _UNUSUAL_SLIDE = 0.75, 4.0
"""Re-seat a piece that slid more than this share of the capture range, or this multiple of the median slide."""
_MAX_RESEATS, _RESEAT_OVERSHOOT = 3, 0.3
"""A re-seat goes on in the direction of the last slide, by this share of it."""
_MIN_EXPOSED = 0.15
"""A piece with less of its outline beside bare table is enclosed, and is not re-seated."""
_OFFSET_PRIOR_WEIGHT, _OFFSET_FORGETTING = 0.1, 0.6
"""The placing offset's fit: the weight of the prior that it is zero, and the forgetting factor per measurement."""
_MIN_CHORD, _MAX_SLIP_DEG = 0.7, 0.7
"""Measuring that offset needs |1 - rotation| above the first (about 40 degrees), and less slip than the second."""


@dataclass(frozen=True)
class PlacementTask:
    """A piece to place, and the joins that placing it will test."""

    piece: int
    joins: tuple[Join, ...]
    window: tuple[Placement, ...]
    """The planned placements round the piece's slot, its own included."""
    start: Pose | None = None
    """Where the piece goes, if it is the first of its puzzle."""
    sure: bool = False
    """Whether the solver is sure of the placement, so that fewer checks are needed."""
    operator_confirmed: bool = False
    """The operator says that the piece belongs there, so the camera cannot reject it."""


class SeatingSearch:
    def __init__(self, inventory: PieceInventory, settings: CellSettings) -> None:
        self._inventory, self._settings = inventory, settings
        self.offset = PlacingOffset()
        self._slides: deque[float] = deque(maxlen=30)

    def rings(self, task: PlacementTask, matches: Matches) -> list[list[Pose]]:
        """The poses to press at, in order. Ring 0 is the best pose alone. Ring n has two turns and 6n shifts."""
        if task.start is not None:
            return [[task.start]]
        joins = reliable_joins(task.joins, matches) or task.joins
        pivot = complex(np.mean([side_curve(matches, side).mean() for side, _ in joins]))
        best = fitted = _fit_to_neighbours(joins, matches, self._inventory).pose
        if len(joins) == 1:
            # One side fixes the angle poorly. The pose graph of the window also uses the joins that are still to come.
            graph, neighbour = optimize_poses(matches, task.window), joins[0][1] // 4
            turn = self._inventory.poses[neighbour].turn * graph[task.piece].turn / graph[neighbour].turn
            if abs(correction_deg := degrees(turn / fitted.turn)) < _MAX_TURN_CORRECTION_DEG:
                best = fitted.moved(0j, correction_deg, pivot)
        step_mm, step_deg = _RING_SPACING * self._settings.capture_mm, _RING_SPACING * self._settings.capture_deg
        rings = [[best]]
        for ring in range(1, self._settings.search_rings + 1):
            shifts = [cmath.rect(ring * step_mm, math.tau * n / (6 * ring)) for n in range(6 * ring)]
            turned = [best.moved(0j, sign * ring * step_deg, pivot) for sign in (1, -1)]
            rings.append([*turned, *(best.moved(shift) for shift in shifts)])
        if len(rings) > 1:
            rings[1].insert(0, fitted)
        return rings

    def reseat(
        self, task: PlacementTask, target: Pose, found: PoseEstimate, press: Callable[[Pose, Pose], PoseEstimate]
    ) -> PoseEstimate:
        """Seat a piece again if it may have stopped short, because a strained join would bend the rest of the frame.

        The piece was pressed at `target`. `press` picks it from one pose, seats it at another, and measures it.
        """
        limit = min(max(_UNUSUAL_SLIDE * median(self._slides or [0]), _LONG_SLIDE / 2), _LONG_SLIDE)
        self._slides.append(self.slide(target, found.pose))
        forced = self.offset.recently_searched
        for _ in range(_MAX_RESEATS if task.joins else 0):
            enclosed = found.exposed_fraction < _MIN_EXPOSED
            if enclosed or (not forced and self.slide(target, found.pose) < limit):
                break
            overshoot = 0.0 if forced else _RESEAT_OVERSHOOT
            slid_mm, turned_deg = found.pose.position - target.position, degrees(found.pose.turn / target.turn)
            target, forced = found.pose.moved(overshoot * slid_mm, overshoot * turned_deg), False
            found = press(found.pose, target)
        return found

    def note_seated(self, task: PlacementTask, ring: int, target: Pose, landed: Pose) -> None:
        """Record the signs of a placing offset: a piece that needed the search, or a first piece that landed badly."""
        if not task.joins and self.slide(target, landed) > _LONG_SLIDE / 2:
            self.offset.suspect()  # No neighbour pushed the piece, so the error is the arm's.
        self.offset.searched.append(ring > 0)

    def slide(self, target: Pose, landed: Pose) -> float:
        """How far a piece landed from its target, in capture ranges."""
        slid_mm, turned_deg = target.distance_to(landed)
        return max(slid_mm / self._settings.capture_mm, turned_deg / self._settings.capture_deg)


class PlacingOffset:
    """Estimates the error in the camera-to-nozzle offset, by recursive least squares.

    That error displaces a piece by `offset * (1 - rotation)`, where `rotation` is the piece's turn while carried.
    Neighbours hide it by guiding the piece into its seat, so it is measured by turning a piece on the bare table.
    """

    def __init__(self) -> None:
        self.searched: deque[bool] = deque(maxlen=4)
        """Whether each of the last few pieces needed more than ring 0."""
        self._weight, self._sum = _OFFSET_PRIOR_WEIGHT, 0j

    @property
    def recently_searched(self) -> bool:
        return any(self.searched)

    @property
    def measured(self) -> bool:
        return self._sum != 0

    def suspect(self) -> None:
        """Have the offset measured with the next piece that turns far enough."""
        self.searched.extend([True, True])

    def reset(self) -> None:
        """Start again after homing, because what was measured may have been lost steps."""
        if self.measured:
            self.suspect()
        self._weight, self._sum = _OFFSET_PRIOR_WEIGHT, 0j

    def worth_measuring(self, rotation: complex) -> bool:
        return sum(self.searched) >= 2 and abs(1 - rotation) > _MIN_CHORD

    def update(self, target: Pose, landed: Pose, rotation: complex) -> None:
        """Add the result of an uncorrected move to the bare table."""
        if landed.distance_to(target)[1] < _MAX_SLIP_DEG:
            error = landed.position - target.position
            self._weight = _OFFSET_FORGETTING * self._weight + abs(1 - rotation) ** 2
            self._sum = _OFFSET_FORGETTING * self._sum + (1 - rotation).conjugate() * error

    def corrected(self, target: Pose, rotation: complex) -> Pose:
        """Where to send a piece so that it arrives at the target."""
        return target.moved(-self._sum / self._weight * (1 - rotation))


def reliable_joins(joins: Sequence[Join], matches: Matches) -> tuple[Join, ...]:
    """The joins whose sides match well enough to compute a pose from."""
    costs = matches.table.cost(*np.array(joins, np.intp).reshape(-1, 2).T)
    return tuple(join for join, cost in zip(joins, costs, strict=True) if cost < _MAX_RELIABLE_COST)


def misfit_mm(task: PlacementTask, matches: Matches, inventory: PieceInventory) -> float:
    """How much worse the piece fits its neighbours as they lie than it would fit each one alone, as an RMS gap."""
    if len(task.joins) < 2 or len(joins := reliable_joins(task.joins, matches)) < 2:
        return 0.0
    alone = [_fit_to_neighbours([join], matches, inventory).rms for join in joins]
    return math.sqrt(max(_fit_to_neighbours(joins, matches, inventory).rms ** 2 - float(np.mean(np.square(alone))), 0))


def side_curve(matches: Matches, side: int) -> Curve:
    """The side with that id, in its piece's coordinates."""
    return as_curve(matches.pieces[side // 4].side(side % 4))


def _fit_to_neighbours(joins: Sequence[Join], matches: Matches, inventory: PieceInventory) -> Fit:
    """Register a piece's sides to its neighbours' sides where they were seen to lie, by point-to-line ICP."""
    own = [as_points(side_curve(matches, side)) for side, _ in joins]
    neighbours = [as_points(inventory.poses[side // 4](side_curve(matches, side))) for _, side in joins]
    return fit_against(own, neighbours, matches.bias, matches.whitener)
