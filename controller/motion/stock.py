"""Every piece that the cell knows, and where it believes each one is. Only journal records change it."""

from typing import Any, Protocol

import numpy as np
import shapely

from controller.motion.pose import Pose
from controller.motion.shape import Shape
from controller.vision.curves import Curve

Record = dict[str, Any]


class Recorder(Protocol):
    def __call__(self, kind: str, **fields: Any) -> None:
        """Write a record to the journal, and apply it to the stock."""


class Stock:
    """A piece is in one of `poses`, `astray` and `lost`."""

    def __init__(self) -> None:
        self.shapes: list[Shape] = []
        self.poses: dict[int, Pose] = {}
        self.placed: set[int] = set()
        """Those of `poses` that are part of a puzzle."""
        self.astray: dict[int, list[Pose]] = {}
        """The pieces in the air or unaccounted for, each with where it was and where it was going."""
        self.lost: set[int] = set()
        self.last_sought: dict[int, list[Pose]] = {}
        """Where each piece was looked for before it was given up as lost."""
        self.aside: dict[int, str] = {}
        """Why the cell is doing without a piece."""
        self.obstacles: list[shapely.Polygon] = []
        """Whatever else lies on the table."""
        self._centres: Curve = np.empty(0, np.complex128)
        self._reach_mm = 0.0

    def apply(self, record: Record) -> None:
        piece = record.get("piece", -1)
        match record["kind"]:
            case "found":
                self.shapes.append(Shape.read(record))
                self._centres = np.append(self._centres, np.inf)
                self._reach_mm = max(self._reach_mm, self.shapes[-1].radius_mm)
                self._lay(piece, Pose.read(record["pose"]))
            case "lies":
                self._lay(piece, Pose.read(record["pose"]))
            case "moving" | "astray":
                was = [self.poses.pop(piece)] if piece in self.poses else self.astray.get(piece, [])
                self.astray[piece] = was + [Pose.read(pose) for pose in record["to"]]
                self.placed.discard(piece)
                self.lost.discard(piece)
                self._centres[piece] = np.inf
            case "lost":
                self.last_sought[piece] = self.astray.pop(piece)
                self.lost.add(piece)
            case "verdict" if record["verdict"] == "correct":
                self.placed.add(piece)
            case "aside":
                self.aside[piece] = record["reason"]
            case "obstacles":
                self.obstacles = [shapely.Polygon(outline) for outline in record["outlines_mm"]]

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
        self.astray.pop(piece, None)
        self.lost.discard(piece)
