"""The seating search: where to press a piece first, the rings of offsets if it rides up, and when to re-seat it.

This module only chooses poses, and `insertion` presses at them. The capture range (`cell.capture_mm` and
`cell.capture_deg` in the rig file) is the largest error from which a pressed piece still slides into its seat. Those
are first guesses, which `learning` narrows.
"""

import cmath
import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, product
from statistics import median

import numpy as np

from jigcell.config.table import CellSettings
from jigcell.events import Join
from jigcell.geometry import Pose, degrees
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.geometry.pose import rigid_fit
from jigcell.manipulation.aim_error import Cover, CoverSearch, aim_error
from jigcell.matching import COST_CAP, Matches
from jigcell.matching.registration import Fit, fit_against
from jigcell.perception.inventory import PieceInventory
from jigcell.perception.pose_refinement import PoseEstimate
from jigcell.solver import Placement, optimize_poses

# These values are assumed, and tested only in the simulator.
_RING_SPACING = 1.35
"""The distance between rings, in capture ranges. It is small enough that every point is within range of an offset."""
_RETRY_SPACING = 0.7
"""A repeated search draws its rings closer by this factor."""
_MAX_RELIABLE_COST = COST_CAP - 4
"""A join that costs more is wrong, or has a side that was split at the wrong corner."""
_POOR_NOISE_MM = 0.075
"""With more `Matches.noise` than this, the aim's error is about as large as the capture range."""
_MIN_TO_TAMP = 0.5
"""A less likely piece that has seated against one neighbour will probably come out again."""
_OWN_GAP, _USUAL_GAP, _MAX_GAP_NOISES = 0.65, 1.1, 3.0
"""The error along a seam combines these multiples of the fit's RMS gap, up to a limit, and of `Matches.noise`."""
_SEATED_ERROR = 0.6
"""The share of that error which is left once a piece has seated with those joins."""
_OVERSHOOT, _SCATTER, _GOLDEN_ANGLE = 0.35, 0.35, 2.4
"""The first two are about half the play of a join, in capture ranges."""
_PLAY_MM, _NOISES_IN_PLAY = 0.06, 2.0
"""How far a seam may be moved towards the whole layout: its play, and for a lone join also this many outline errors."""
_ANCHOR_SIZES = 8.0
"""The layout is laid on the placed pieces within so many piece sizes of the slot, the nearer ones counting for more.

With only the nearest, the rows' direction wanders, and in a large puzzle they part until a piece no longer fits.
"""
_MAX_EXTRA_RINGS = 2
"""If the capture range is smaller than the rig file's, the rings are closer, and up to so many more are added."""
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
_SMALL_OFFSET_MM = 0.12
"""A measurement this close to the estimate shows that the searches had another cause, so the next one waits longer."""


@dataclass(frozen=True)
class PlacementTask:
    """A piece to place, and the joins that placing it will test."""

    piece: int
    joins: tuple[Join, ...]
    layout: tuple[Placement, ...]
    """The planned placements of the piece's puzzle, its own included. Empty if they are no guide to its pose."""
    start: Pose | None = None
    """Where the piece goes, if it is the first of its puzzle."""
    sure: bool = False
    """Whether the solver is sure of the placement, so that fewer checks are needed."""
    operator_confirmed: bool = False
    """The operator says that the piece belongs there, so the camera cannot reject it."""
    probability: float | None = None
    """That the placement is right, if the policy keeps such beliefs. An unlikely one gets few presses."""


class SeatingSearch:
    def __init__(self, inventory: PieceInventory, settings: CellSettings) -> None:
        self._inventory, self._settings = inventory, settings
        self.offset = PlacingOffset()
        self.failures: Counter[tuple[int, tuple[Join, ...]]] = Counter()
        """How often a piece has ridden up at every offset, with those joins."""
        self._cover_search = CoverSearch()
        self._seats: defaultdict[tuple[int, tuple[Join, ...]], list[tuple[Pose, Pose]]] = defaultdict(list)
        """Where a piece was sent and where it seated, relative to its first neighbour."""
        self._slides: deque[float] = deque(maxlen=30)
        self._layout: tuple[Placement, ...] = ()
        self._layout_poses: dict[int, Pose] = {}

    def rings(self, task: PlacementTask, matches: Matches) -> list[list[Pose]]:
        """The poses to press at, in order. Ring 0 is the best pose alone. Ring n has two turns and 6n shifts.

        After a piece has ridden up at all of them, its next search lies between them, and turns it as it shifts it.
        """
        if task.start is not None:
            return [[task.start]]
        if by_probability := self.cover(task, matches):
            return [by_probability.poses[:1], by_probability.poses[1:]]
        failures, settings = self.failures[task.piece, task.joins], self._settings
        # A join that matches poorly may still have a sound part, so every second search aims by all of them.
        joins = task.joins if failures % 2 else reliable_joins(task.joins, matches) or task.joins
        pivot = complex(np.mean([side_curve(matches, side).mean() for side, _ in joins]))
        fitted = fit_to_neighbours(joins, matches, self._inventory).pose
        best = self._towards_layout(task, joins, matches, fitted)
        narrowing = min((self._inventory.learnt.capture_mm or math.inf) / settings.capture_mm, 1)
        count = min(round(settings.search_rings / narrowing), settings.search_rings + _MAX_EXTRA_RINGS)
        spacing = _RING_SPACING * narrowing * (_RETRY_SPACING if failures else 1)
        step_mm, step_deg = spacing * settings.capture_mm, spacing * settings.capture_deg
        rings = [[best]]
        for ring in range(1, count + 1):
            shifts = [cmath.rect(ring * step_mm, math.tau * n / (6 * ring) + failures) for n in range(6 * ring)]
            turns_deg = cycle((step_deg / 2, -step_deg / 2) if failures else (0.0,))
            turned = [best.moved(0j, sign * ring * step_deg, pivot) for sign in (1, -1)]
            rings.append([*turned, *(best.moved(shift, next(turns_deg), pivot) for shift in shifts)])
        if len(rings) > 1:
            # Where nothing centres a piece, a slight error in both place and angle would fall between the other poses.
            corners = product((1, -1, 1j, -1j), (1, -1)) if narrowing < 1 or self._inventory.learnt.gives_way else ()
            rings[1][:0] = [fitted, *(fitted.moved(way * step_mm / 2, s * step_deg / 2, pivot) for way, s in corners)]
        return rings

    def cover(self, task: PlacementTask, matches: Matches) -> Cover | None:
        """The search that replaces the rings if the outlines are poor or the piece is in doubt."""
        if not self.aims_by_probability(task, matches) or task.probability is None:
            return None
        repeat = self.failures[task.piece, task.joins]
        # A side may be spoiled, so every second search aims without the joins that match poorly.
        joins = (reliable_joins(task.joins, matches) if repeat % 2 else ()) or task.joins
        fit, measured_mm = fit_to_neighbours(joins, matches, self._inventory), self._inventory.learnt.capture_mm
        gap_mm = math.hypot(_OWN_GAP * min(fit.rms, _MAX_GAP_NOISES * matches.noise), _USUAL_GAP * matches.noise)
        seams = [side_curve(matches, side) for side, _ in task.joins]
        aim = self._beside_last_seat(task)
        error = aim_error(seams, gap_mm * (_SEATED_ERROR if aim else 1), measured_mm or self._settings.capture_mm)
        return self._cover_search.cover((task.piece, task.joins), aim or fit.pose, error, task.probability, repeat)

    def _beside_last_seat(self, task: PlacementTask) -> Pose | None:
        """Where to aim a piece that has seated with these joins before, so that it comes to rest elsewhere in its play.

        At first it stopped at the near edge of its play, so the middle lies further on in the direction that it slid.
        Later aims are scattered about that middle.
        """
        if not (seats := self._seats[task.piece, task.joins]):
            return None
        sent, landed = seats[0]
        slid = np.array([landed.position - sent.position, degrees(landed.turn / sent.turn)])
        shift_mm, turn_deg = slid * _OVERSHOOT / max(self.slide(sent, landed), _OVERSHOOT / 3)
        if len(seats) > 1:
            shift_mm += _SCATTER * self._settings.capture_mm * cmath.rect(1, _GOLDEN_ANGLE * len(seats))
            turn_deg += _SCATTER * self._settings.capture_deg * (-1) ** len(seats)
        return self._inventory.poses[task.joins[0][1] // 4].after(landed.moved(complex(shift_mm), turn_deg.real))

    def aims_by_probability(self, task: PlacementTask, matches: Matches) -> bool:
        searches = bool(task.joins) and self._settings.search_rings > 0
        return searches and task.probability is not None and (not task.sure or matches.noise > _POOR_NOISE_MM)

    def needs_tamping(self, task: PlacementTask, matches: Matches) -> bool:
        """Whether a piece that has just seated is worth a second pick, to close its seams."""
        likely = len(task.joins) > 1 or (task.probability or 0) > _MIN_TO_TAMP
        loose = self._inventory.learnt.gives_way and matches.noise > _POOR_NOISE_MM
        return likely and loose and self.aims_by_probability(task, matches)

    def _towards_layout(self, task: PlacementTask, joins: Sequence[Join], matches: Matches, fitted: Pose) -> Pose:
        """Move a pose that fits the neighbours, within its play, towards where the whole layout has the piece.

        The layout's pose graph also uses the joins that are still to come, so errors do not add up from piece to piece.
        """
        if not task.layout:
            return fitted
        if task.layout is not self._layout:
            graph = optimize_poses(matches, task.layout)
            self._layout = task.layout
            self._layout_poses = {piece: Pose(at.position, at.turn / abs(at.turn)) for piece, at in graph.items()}
        inventory, layout = self._inventory, self._layout_poses
        size_mm, section = inventory.shapes[task.piece].area_mm2 ** 0.5, inventory.section(joins[0][1] // 4)
        anchors = [p for p in inventory.near(fitted.position, _ANCHOR_SIZES * size_mm) if p in section and p in layout]
        if not anchors or task.piece not in layout:
            return fitted
        corners = size_mm / 2 * np.array([1, 1j, -1, -1j])
        planned, built = (np.concatenate([poses[p](corners) for p in anchors]) for poses in (layout, inventory.poses))
        wanted = rigid_fit(planned, built, np.abs(built - fitted.position) ** -2.0).after(layout[task.piece])
        seams = np.concatenate([side_curve(matches, side) for side, _ in joins])
        play_mm = _PLAY_MM + _NOISES_IN_PLAY * matches.noise * (len(joins) == 1)
        share = min(play_mm / max(float(np.abs(wanted(seams) - fitted(seams)).max()), 1e-9), 1)
        return fitted.moved(share * (wanted.position - fitted.position), share * degrees(wanted.turn / fitted.turn))

    def reseat(
        self, task: PlacementTask, target: Pose, found: PoseEstimate, press: Callable[[Pose, Pose], PoseEstimate]
    ) -> PoseEstimate:
        """Seat a piece again if it may have stopped short, because a strained join would bend the rest of the frame.

        Where pieces give way nothing is gained: a strain is eased by the pushes of later pieces.
        The piece was pressed at `target`. `press` picks it from one pose, seats it at another, and measures it.
        """
        limit = min(max(_UNUSUAL_SLIDE * median(self._slides or [0]), _LONG_SLIDE / 2), _LONG_SLIDE)
        self._slides.append(self.slide(target, found.pose))
        forced = self.offset.recently_searched
        for _ in range(_MAX_RESEATS if task.joins and not self._inventory.learnt.gives_way else 0):
            enclosed = found.exposed_fraction < _MIN_EXPOSED
            if enclosed or (not forced and self.slide(target, found.pose) < limit):
                break
            overshoot = 0.0 if forced else _RESEAT_OVERSHOOT
            slid_mm, turned_deg = found.pose.position - target.position, degrees(found.pose.turn / target.turn)
            target, forced = found.pose.moved(overshoot * slid_mm, overshoot * turned_deg), False
            found = press(found.pose, target)
        return found

    def note_seated(self, task: PlacementTask, matches: Matches, ring: int, target: Pose, landed: Pose) -> None:
        """Record the signs of a placing offset: a piece that needed the search, or a first piece that landed badly."""
        if self.aims_by_probability(task, matches):  # The outlines are a likelier cause than the machine.
            self._cover_search.note_seated(len(task.joins), ring == 0 and not self.failures[task.piece, task.joins])
            self._cover_search.forget((task.piece, task.joins))
            relative = self._inventory.poses[task.joins[0][1] // 4].inverse()
            self._seats[task.piece, task.joins].append((relative.after(target), relative.after(landed)))
            return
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
        self._false_alarms = self._rest = 0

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
        """Call this once for each placement."""
        self._rest -= 1
        return self._rest < 0 and sum(self.searched) >= 2 and abs(1 - rotation) > _MIN_CHORD

    def update(self, target: Pose, landed: Pose, rotation: complex) -> None:
        """Add the result of an uncorrected move to the bare table."""
        if landed.distance_to(target)[1] < _MAX_SLIP_DEG:
            error = landed.position - target.position
            if abs(error - self._sum / self._weight * (1 - rotation)) < _SMALL_OFFSET_MM:
                self._false_alarms += 1
                self._rest = 4**self._false_alarms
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
    alone = [fit_to_neighbours([join], matches, inventory).rms for join in joins]
    return math.sqrt(max(fit_to_neighbours(joins, matches, inventory).rms ** 2 - float(np.mean(np.square(alone))), 0))


def side_curve(matches: Matches, side: int) -> Curve:
    """The side with that id, in its piece's coordinates."""
    return as_curve(matches.pieces[side // 4].side(side % 4))


def fit_to_neighbours(joins: Sequence[Join], matches: Matches, inventory: PieceInventory) -> Fit:
    """Register a piece's sides to its neighbours' sides where they were seen to lie, by point-to-line ICP."""
    own = [as_points(side_curve(matches, side)) for side, _ in joins]
    neighbours = [as_points(inventory.poses[side // 4](side_curve(matches, side))) for _, side in joins]
    return fit_against(own, neighbours, matches.bias, matches.whitener)
