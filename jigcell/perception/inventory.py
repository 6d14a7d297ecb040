"""Every known piece, where it is believed to be, and the free space between pieces. Only events change it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import shapely
from scipy.spatial import KDTree

from jigcell import events
from jigcell.config.table import Area
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve, as_curve, as_points
from jigcell.perception.piece_model import PieceModel
from jigcell.perception.stacks import SQUARELY_MM, Stacks
from jigcell.solver import Verdict

_GRID_MM, _OVERHANG = 3.0, 0.15
"""The spacing of candidate free spots, and the share of its radius by which a piece may overhang an area. Assumed."""


class PieceInventory:
    """Each piece is in exactly one of `poses`, `unlocated` and `lost`."""

    def __init__(self) -> None:
        self.shapes: list[PieceModel] = []
        self.poses: dict[int, Pose] = {}
        self.placed: set[int] = set()
        """The pieces in `poses` that are part of a puzzle."""
        self.unlocated: dict[int, list[Pose]] = {}
        """The pieces on the nozzle or missing. Each has the poses to search: where it was, then where it was going."""
        self.lost: set[int] = set()
        self.last_sought: dict[int, list[Pose]] = {}
        """Where each piece was looked for before it was given up as lost."""
        self.set_aside: dict[int, str] = {}
        """The pieces that the run goes on without, each with the reason."""
        self.obstacles: list[shapely.Polygon] = []
        """The outlines of everything on the table that is not a single piece."""
        self.learnt = events.SeatingLearnt()
        """What the run has found out about how these pieces seat."""
        self.stacks = Stacks()
        self.in_loads = self.more_to_come = False
        """Whether the pieces come in loads, and whether some are still in the box and have not been seen."""
        self.expected: int | None = None
        """How many pieces the box says that it has."""
        self._joined: defaultdict[int, set[int]] = defaultdict(set)
        self._centres: Curve = np.empty(0, np.complex128)
        self._max_radius_mm = 0.0

    def apply(self, event: events.Event) -> None:
        self.stacks.apply(event)
        self._note_loads(event)
        match event:
            case events.PieceFound(piece=piece, pose=pose):
                self._set_shape(piece, PieceModel.from_event(event))
                self._set_pose(piece, pose)
            case events.PieceLocated(piece=piece, pose=pose) | events.PieceStacked(piece=piece, pose=pose):
                self._set_pose(piece, pose)
            case events.PieceMoving(piece=piece, to=to) | events.PieceUnlocated(piece=piece, to=to):
                self._unlocate(piece, to)
            case events.PieceLost(piece=piece):
                self.last_sought[piece] = self.unlocated.pop(piece)
                self.lost.add(piece)
            case events.VerdictGiven(piece=piece, verdict=Verdict.CORRECT):
                self.placed.add(piece)
                for other in self.placed.intersection(side // 4 for _, side in event.joins):
                    self._joined[piece].add(other)
                    self._joined[other].add(piece)
            case events.SectionMoved(piece=piece, pose=pose):
                motion = pose.after(self.poses[piece].inverse())
                for other in self.section(piece):
                    self._set_pose(other, motion.after(self.poses[other]))
            case events.SeatingLearnt():
                self.learnt = self.learnt.model_copy(update=event.model_dump(exclude_unset=True))
            case events.PieceSetAside(piece=piece, reason=reason):
                self.set_aside[piece] = reason
            case events.ObstaclesSeen(outlines_mm=outlines):
                self.obstacles = [shapely.Polygon(outline) for outline in outlines]

    def _note_loads(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted):
            self.in_loads = self.more_to_come = event.loads
            self.expected = math.prod(event.box_size) if event.box_size else event.box_pieces
        elif isinstance(event, events.LoadAnswered):
            self.more_to_come &= event.answer == "more"

    @property
    def loose(self) -> set[int]:
        """The pieces that lie on the table, and are neither placed nor set aside."""
        return self.poses.keys() - self.placed - self.set_aside.keys()

    def section(self, piece: int) -> set[int]:
        """A placed piece and all that are joined to it, directly or through others. They move as one body."""
        found, waiting = {piece}, [piece]
        while waiting:
            new = self._joined[waiting.pop()] - found
            found |= new
            waiting += new
        return found

    def near(self, point: complex, within_mm: float) -> list[int]:
        """The pieces on the table that may reach to within that distance of a point, the nearest first."""
        distances = np.abs(self._centres - point)
        found = np.flatnonzero(distances < within_mm + self._max_radius_mm)
        return [int(piece) for piece in found[np.argsort(distances[found], kind="stable")]]

    def footprint(self, piece: int) -> shapely.Polygon:
        return self.shapes[piece].footprint(self.poses[piece])

    def beside(self, piece: int, pose: Pose, within_mm: float) -> list[int]:
        """The other pieces that would be within that distance of this one, if it lay at that pose."""
        shape = self.shapes[piece]
        footprint = shape.footprint(pose)
        near = self.near(pose.position, shape.radius_mm + within_mm)
        return [other for other in near if other != piece and footprint.dwithin(self.footprint(other), within_mm)]

    def top_at(self, point: complex) -> int | None:
        """The highest loose piece that covers a point."""
        spot = shapely.Point(point.real, point.imag)
        under = (piece for piece in self.near(point, 0) if piece not in self.placed)
        # A piece can bridge the blanks of a stack's top.
        outlines = ((p, self.footprint(p).convex_hull if p in self.stacks else self.footprint(p)) for p in under)
        return max((p for p, outline in outlines if outline.contains(spot)), key=self.stacks.level, default=None)

    def may_be_stacked(self, piece: int) -> bool:
        """Whether it is in a stack, or a missing piece may have been left on it."""
        hints = (hint.position for each in self.unlocated.values() for hint in each) if self.in_loads else ()
        covered = piece in self.poses and any(abs(hint - self.poses[piece].position) < SQUARELY_MM for hint in hints)
        return piece in self.stacks or (covered and piece not in self.placed)

    def height_at(self, point: complex) -> int:
        """How many loose pieces lie at a point."""
        return 0 if (top := self.top_at(point)) is None else self.stacks.level(top) + 1

    def tallest_stack(self, point: complex, within_mm: float) -> int:
        """The height of the tallest stack that may reach to within that distance of a point, or 0."""
        return max((self.stacks.level(p) + 1 for p in self.near(point, within_mm) if p in self.stacks), default=0)

    def free_spots(self, areas: Sequence[Area], near: complex, radius_mm: float, ignore: int = -1) -> Iterator[complex]:
        """Points in the areas with nothing but the piece `ignore` within the radius, the nearest first."""
        grid = _grid_within(tuple(areas), math.ceil((1 - _OVERHANG) * radius_mm))
        grid = grid[np.argsort(np.abs(grid - near), kind="stable")]
        # Test the points in growing batches, because one of the nearest is usually free.
        for spots in filter(len, np.split(grid, [500, 5_000, 50_000])):
            others = [piece for piece in self.near(near, abs(spots[-1] - near) + radius_mm) if piece != ignore]
            taken = [self.poses[piece](self.shapes[piece].ring[::3]) for piece in others]
            for obstacle in self.obstacles:
                left, bottom, right, top = obstacle.bounds
                taken.append(_grid(Area(x_mm=(left, right), y_mm=(bottom, top))))
                taken.append(as_curve(np.array(obstacle.exterior.coords)))
            if taken:
                index = KDTree(as_points(np.concatenate(taken)))
                spots = spots[np.isinf(index.query(as_points(spots), distance_upper_bound=radius_mm)[0])]
            yield from spots.tolist()

    def _unlocate(self, piece: int, to: Sequence[Pose]) -> None:
        was = [self.poses.pop(piece)] if piece in self.poses else self.unlocated.get(piece, [])
        self.unlocated[piece] = [*was, *to]
        self.placed.discard(piece)
        for other in self._joined.pop(piece, ()):
            self._joined[other].discard(piece)
        self.lost.discard(piece)
        self._centres[piece] = np.inf

    def _set_shape(self, piece: int, shape: PieceModel) -> None:
        if piece == len(self.shapes):
            self.shapes.append(shape)
            self._centres = np.append(self._centres, np.inf)
        self.shapes[piece] = shape
        self._max_radius_mm = max(self._max_radius_mm, shape.radius_mm)

    def _set_pose(self, piece: int, pose: Pose) -> None:
        self.poses[piece] = pose
        self._centres[piece] = pose.position
        self.unlocated.pop(piece, None)
        self.lost.discard(piece)


@lru_cache(maxsize=32)
def _grid_within(areas: tuple[Area, ...], inset_mm: int) -> Curve:
    """Areas that touch count as one."""
    region = shapely.union_all([shapely.box(*area.bounds) for area in areas]).buffer(-inset_mm, join_style="mitre")
    grid = np.concatenate([_grid(area) for area in areas])
    return np.asarray(grid[shapely.intersects_xy(region, grid.real, grid.imag)], np.complex128)


def _grid(area: Area) -> Curve:
    xs, ys = (np.arange(low, high, _GRID_MM) for low, high in (area.x_mm, area.y_mm))
    return np.asarray((xs + 1j * ys[:, None]).ravel(), np.complex128)
