"""Every piece that the cell knows, and where it believes each one is. Only events change it."""

import numpy as np
import shapely

from jigcell.events import (
    Event,
    ObstaclesSeen,
    PieceFound,
    PieceLocated,
    PieceLost,
    PieceMoving,
    PieceSetAside,
    PieceUnlocated,
    VerdictGiven,
)
from jigcell.geometry import Pose
from jigcell.geometry.curves import Curve
from jigcell.perception.piece_model import PieceModel
from jigcell.solver import Verdict


class PieceInventory:
    """A piece is in one of `poses`, `unlocated` and `lost`."""

    def __init__(self) -> None:
        self.shapes: list[PieceModel] = []
        self.poses: dict[int, Pose] = {}
        self.placed: set[int] = set()
        """Those of `poses` that are part of a puzzle."""
        self.unlocated: dict[int, list[Pose]] = {}
        """The pieces in the air or unaccounted for, each with where it was and where it was going."""
        self.lost: set[int] = set()
        self.last_sought: dict[int, list[Pose]] = {}
        """Where each piece was looked for before it was given up as lost."""
        self.set_aside: dict[int, str] = {}
        """Why the cell is doing without a piece."""
        self.obstacles: list[shapely.Polygon] = []
        """Whatever else lies on the table."""
        self._centres: Curve = np.empty(0, np.complex128)
        self._reach_mm = 0.0

    def apply(self, event: Event) -> None:
        match event:
            case PieceFound(piece=piece, pose=pose):
                self.shapes.append(PieceModel.from_event(event))
                self._centres = np.append(self._centres, np.inf)
                self._reach_mm = max(self._reach_mm, self.shapes[-1].radius_mm)
                self._lay(piece, pose)
            case PieceLocated(piece=piece, pose=pose):
                self._lay(piece, pose)
            case PieceMoving(piece=piece, to=to) | PieceUnlocated(piece=piece, to=to):
                was = [self.poses.pop(piece)] if piece in self.poses else self.unlocated.get(piece, [])
                self.unlocated[piece] = [*was, *to]
                self.placed.discard(piece)
                self.lost.discard(piece)
                self._centres[piece] = np.inf
            case PieceLost(piece=piece):
                self.last_sought[piece] = self.unlocated.pop(piece)
                self.lost.add(piece)
            case VerdictGiven(piece=piece, verdict=Verdict.CORRECT):
                self.placed.add(piece)
            case PieceSetAside(piece=piece, reason=reason):
                self.set_aside[piece] = reason
            case ObstaclesSeen(outlines_mm=outlines):
                self.obstacles = [shapely.Polygon(outline) for outline in outlines]

    def near(self, point: complex, within_mm: float) -> list[int]:
        """The pieces on the table that may reach to within that distance of a point, the nearest first."""
        distances = np.abs(self._centres - point)
        found = np.flatnonzero(distances < within_mm + self._reach_mm)
        return [int(piece) for piece in found[np.argsort(distances[found], kind="stable")]]

    def footprint(self, piece: int) -> shapely.Polygon:
        return self.shapes[piece].footprint(self.poses[piece])

    def beside(self, piece: int, pose: Pose, within_mm: float) -> list[int]:
        """The other pieces that would be within that distance of this one, were it to lie there."""
        shape = self.shapes[piece]
        footprint = shape.footprint(pose)
        near = self.near(pose.position, shape.radius_mm + within_mm)
        return [other for other in near if other != piece and footprint.dwithin(self.footprint(other), within_mm)]

    def _lay(self, piece: int, pose: Pose) -> None:
        self.poses[piece] = pose
        self._centres[piece] = pose.position
        self.unlocated.pop(piece, None)
        self.lost.discard(piece)
