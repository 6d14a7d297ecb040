"""Blobs: the things on the table, each from all the views that show it. A blob may be a piece, a clump or an object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
import shapely

from jigcell.calibration import View
from jigcell.geometry import Pose
from jigcell.geometry.curves import Points, as_curve, centroid, signed_area
from jigcell.perception.appearance import with_appearance
from jigcell.perception.mosaic import PORTRAIT_PX_PER_MM, rectified
from jigcell.perception.piece_model import PieceModel
from jigcell.perception.scene import PieceKind
from jigcell.perception.tracing import Trace, fused
from jigcell.vision.piece import NotAPiece, split_into_sides
from jigcell.vision.raster import Image

# These values are assumed, and tested only in the simulator.
_MIN_AREA_MM2 = 30.0
"""A smaller blob, or remainder of one, is taken for dust."""
_SAME_CENTRE_MM, _SAME_OVERLAP = 3.0, 0.5
"""Two views show one thing if their centres are this close, or if both are piece-sized and overlap so much."""
_PIECE_AREAS = (0.15, 1.5)
"""In typical pieces' areas: from a fragment of a camouflaged piece to the largest piece."""
_MIN_VIEW_AREA = 0.75
"""A view with less than this share of the largest view's area has missed too much to be merged."""
_DOUBTFUL_VARIANCE, _MAX_DOUBTFUL_SHARE = 2.0, 0.015
"""An outline is doubtful if more than the second of it has a variance above the first."""
_MAX_OVERSIZE = 1.4
"""A piece may be this much longer than the longest that was measured before the survey."""
_PHOTO_MARGIN_MM = 3.0


@dataclass(frozen=True, eq=False)
class Blob:
    trace: Trace
    off_axis_mm: float
    photo: tuple[Image, complex] | None
    """An orthophoto, and the point at its top left. None if the blob is cut off, or too large to be a piece."""

    @property
    def outline_mm(self) -> Points:
        return self.trace.ring

    @property
    def cut_off(self) -> bool:
        return self.trace.cut_off

    @cached_property
    def centre(self) -> complex:
        return complex(*centroid(self.outline_mm))

    @cached_property
    def area_mm2(self) -> float:
        return signed_area(self.outline_mm)

    @cached_property
    def footprint(self) -> shapely.Polygon:
        whole = shapely.Polygon(self.outline_mm).simplify(0.1).buffer(0)
        return shapely.Polygon(max(shapely.get_parts(whole), key=lambda part: part.area).exterior)

    @cached_property
    def doubtful_share(self) -> float:
        return 0.0 if self.trace.variance is None else float(np.mean(self.trace.variance > _DOUBTFUL_VARIANCE))

    @cached_property
    def shape(self) -> PieceModel | None:
        """None unless the blob has the four corners of a piece, and is small enough to be one."""
        if self.photo is None:
            return None
        ring, variance = self.outline_mm - (self.centre.real, self.centre.imag), self.trace.variance
        try:
            piece = split_into_sides(ring, reliability=None if variance is None else (1 / (1 + variance)).astype("f"))
        except NotAPiece:
            return None
        return with_appearance(PieceModel(as_curve(piece.outline), None, reliability=piece.reliability), self.portrait)

    def portrait(self, half_px: int) -> Image:
        """A square picture with the blob's centre in the middle."""
        assert self.photo
        image, top_left = self.photo
        middle = (self.centre - top_left).conjugate() * PORTRAIT_PX_PER_MM
        return np.asarray(cv2.getRectSubPix(image, (2 * half_px + 1,) * 2, (middle.real, middle.imag)), np.uint8)


def blobs_of(
    traces: Sequence[Trace], view: View, height_mm: float, kind: PieceKind, wanted: Callable[[complex], bool]
) -> list[Blob]:
    """The blobs of one picture whose centres pass the test `wanted`."""
    blobs = []
    for trace in traces:
        if signed_area(trace.ring) < _MIN_AREA_MM2 or not wanted(centre := complex(*centroid(trace.ring))):
            continue
        photo = None
        if not trace.cut_off and np.ptp(trace.ring, axis=0).max() <= _MAX_OVERSIZE * kind.largest_mm:
            low, high = trace.ring.min(axis=0) - _PHOTO_MARGIN_MM, trace.ring.max(axis=0) + _PHOTO_MARGIN_MM
            width, height = ((high - low) * PORTRAIT_PX_PER_MM).astype(int).tolist()
            corner = complex(low[0], high[1])
            photo = rectified(view, Pose(corner), PORTRAIT_PX_PER_MM, (width, height), height_mm), corner
        blobs.append(Blob(trace, abs(centre - complex(*view.axis)), photo))
    return blobs


@dataclass(eq=False)
class Sightings:
    """The views of one thing. Only the best keeps its photo, to save memory."""

    best: Blob
    traces: list[Trace] = field(default_factory=list)

    def add(self, blob: Blob) -> None:
        self.traces.append(blob.trace)
        whole = self.best.area_mm2 > _MIN_VIEW_AREA * blob.area_mm2
        if _rank(blob) < _rank(self.best) or not (whole or blob.cut_off):
            self.best = blob
        self.__dict__.pop("merged", None)

    @cached_property
    def merged(self) -> Blob:
        whole = [trace for trace in self.traces if not trace.cut_off and trace.variance is not None]
        areas_mm2 = np.array([signed_area(trace.ring) for trace in whole])
        whole = [trace for trace, area in zip(whole, areas_mm2, strict=True) if area > _MIN_VIEW_AREA * areas_mm2.max()]
        if len(whole) < 2 or self.best.photo is None:
            return self.best
        return Blob(fused(whole), self.best.off_axis_mm, self.best.photo)


class BlobCollector:
    """Sorts the blobs of several pictures by the things that they show."""

    def __init__(self, kind: PieceKind) -> None:
        self.things: list[Sightings] = []
        self._kind = kind
        self._centres = np.empty(0, np.complex128)

    def add(self, blobs: Sequence[Blob]) -> None:
        """Add one picture's blobs."""
        for blob in blobs:
            near = np.flatnonzero(np.abs(self._centres - blob.centre) < self._kind.size_mm).tolist()
            thing = next((self.things[index] for index in near if self._same(self.things[index].best, blob)), None)
            if thing is None:
                self.things.append(thing := Sightings(blob))
                self._centres = np.append(self._centres, blob.centre)
            thing.add(blob)

    def is_doubtful(self, thing: Sightings) -> bool:
        """Whether it may be a piece whose outline would gain from more views."""
        if self._kind.plain or thing.best.cut_off or not self._piece_sized(thing.best):
            return False
        return thing.merged.doubtful_share > _MAX_DOUBTFUL_SHARE or thing.merged.shape is None

    def blobs(self) -> list[Blob]:
        """One for each thing. One that is cut off is left out if whole ones cover it."""
        merged = sorted((thing.merged for thing in self.things), key=lambda blob: -blob.area_mm2 * (not blob.cut_off))
        kept: set[Blob] = set()
        for blob in merged:
            # Pieces that barely touch can be one blob in one picture and two in another. So can a camouflaged piece.
            if blob.cut_off or blob.area_mm2 < _MIN_VIEW_AREA * self._kind.size_mm**2:
                near = [other.footprint for other in kept if abs(other.centre - blob.centre) < 200]
                if blob.footprint.difference(shapely.union_all(near)).area <= _MIN_AREA_MM2 and near:
                    continue
            kept.add(blob)
        return [thing.merged for thing in self.things if thing.merged in kept]

    def _same(self, one: Blob, other: Blob) -> bool:
        if abs(one.centre - other.centre) < _SAME_CENTRE_MM:
            return True
        if one.cut_off or other.cut_off or not (self._piece_sized(one) and self._piece_sized(other)):
            return False
        return bool(
            one.footprint.intersection(other.footprint).area > _SAME_OVERLAP * min(one.area_mm2, other.area_mm2)
        )

    def _piece_sized(self, blob: Blob) -> bool:
        return _PIECE_AREAS[0] < blob.area_mm2 / self._kind.size_mm**2 < _PIECE_AREAS[1]


def _rank(blob: Blob) -> tuple[bool, bool, float]:
    return blob.cut_off, blob.doubtful_share > _MAX_DOUBTFUL_SHARE, blob.off_axis_mm


def solidity(outline: shapely.Polygon) -> float:
    """The share of its convex hull that an outline fills. A piece with tabs or blanks fills about 0.7 to 0.9."""
    return float(outline.area / outline.convex_hull.area)
