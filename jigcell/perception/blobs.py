"""Segments pictures into blobs in table coordinates. A blob may be a piece, a clump of pieces or another object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from jigcell.calibration import View
from jigcell.geometry import Pose
from jigcell.geometry.curves import Points, as_curve, as_points, centroid, signed_area
from jigcell.perception.mosaic import PORTRAIT_PX_PER_MM, portrait, portrait_outline
from jigcell.perception.piece_model import Face, PieceModel
from jigcell.perception.pose_refinement import appearance
from jigcell.vision.multiview import most_central
from jigcell.vision.piece import NotAPiece, split_into_sides
from jigcell.vision.raster import Image
from jigcell.vision.segment import find_outlines

_MIN_AREA_MM2 = 30.0
"""A smaller blob, or remainder of one, is taken for dust. Assumed."""


@dataclass(frozen=True, eq=False)
class Blob:
    outline_mm: Points
    """With positive signed area."""
    centre: complex
    off_axis_mm: float
    cut_off: bool
    shape: PieceModel | None
    """None unless the blob has the four corners of a piece, and is small enough to be one."""
    portrait: Image | None

    @cached_property
    def area_mm2(self) -> float:
        return signed_area(self.outline_mm)

    @cached_property
    def footprint(self) -> shapely.Polygon:
        whole = shapely.Polygon(self.outline_mm).simplify(0.1).buffer(0)
        return shapely.Polygon(max(shapely.get_parts(whole), key=lambda part: part.area).exterior)


def blobs_in(view: View, height_mm: float, largest_mm: float, wanted: Callable[[complex], bool]) -> list[Blob]:
    """The blobs in a picture whose centres pass the test `wanted`."""
    blobs = []
    for outline in find_outlines(view.image):
        ring = as_points(view.calibration.to_table(as_curve(outline.points_px), view.arm, height_mm))
        order = slice(None, None, 1 if signed_area(ring) > 0 else -1)
        ring = ring[order]
        if signed_area(ring) < _MIN_AREA_MM2 or not wanted(centre := complex(*centroid(ring))):
            continue
        shape = picture = None
        if not outline.cut_off and np.ptp(ring, axis=0).max() <= largest_mm:
            colours = None if outline.colours is None or view.image.ndim == 2 else outline.colours[order]
            try:
                piece = split_into_sides(ring - (centre.real, centre.imag), colours)
            except NotAPiece:
                pass
            else:
                shape = appearance(view, PieceModel(as_curve(piece.outline), piece.colours), Pose(centre), height_mm)
                picture = portrait(view, shape, Pose(centre), height_mm)
                shape = replace(shape, face=Face.from_portrait(picture, portrait_outline(shape), PORTRAIT_PX_PER_MM))
        blobs.append(Blob(ring, centre, abs(centre - complex(*view.axis)), outline.cut_off, shape, picture))
    return blobs


def deduplicate(by_view: Sequence[Sequence[Blob]]) -> list[Blob]:
    """Keep one blob for each object that several pictures show: a whole one if possible, and the most central."""
    blobs = [blob for found in by_view for blob in found]
    views = np.array([number for number, found in enumerate(by_view) for _ in found], np.intp)
    centres = as_points(np.array([blob.centre for blob in blobs], np.complex128))
    off_axis_mm = np.array([blob.off_axis_mm + 1e3 * blob.cut_off for blob in blobs])
    best = [blobs[index] for index in most_central(centres, off_axis_mm, views, same_within=3.0)]
    kept = [blob for blob in best if not blob.cut_off]
    for blob in (blob for blob in best if blob.cut_off):
        # Pieces that barely touch can be one blob in one picture and two in another.
        near = [other.footprint for other in kept if abs(other.centre - blob.centre) < 200]
        if blob.footprint.difference(shapely.union_all(near)).area > _MIN_AREA_MM2:
            kept.append(blob)
    return kept
