"""One photo's pieces, and what else was found in it and why it was turned down."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import compress
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from jigcell.config.errors import InputError
from jigcell.geometry.curves import Points, centroid, resample, signed_area
from jigcell.vision.blobs import ONE_PIECE_ELONGATION, elongation, typical_size
from jigcell.vision.corners import NotAPiece, corner_cost, split_into_sides
from jigcell.vision.drawing import encoded
from jigcell.vision.edges import edge_colours, edge_contrast, snap_to_edge
from jigcell.vision.files import read_photo
from jigcell.vision.markers import FEWEST, covers, find_markers, levelling, warped
from jigcell.vision.piece import Piece, SideKind
from jigcell.vision.raster import Image
from jigcell.vision.segment import Outline, TooManyOutlines, find_outlines
from jigcell.vision.touching import AREAS, has_notch, is_single, split_touching

MOST_PIECES = 20_000
SIZES = (0.62, 2.2)
"""The least and the most of the typical size, the root of the area, that a piece may have."""
FAINTEST = 0.1
"""An outline with less than this share of the others' contrast is a stain or a patch of light."""
WORST_LARGE = 4.5
"""An oversized shape whose corners cost more than this is a heap."""
GRAZE = 0.45
"""A piece is still used if the frame clips no more of its outline than this share of its size: a tab's tip."""
PREVIEW_PIECE_PX = 200
PREVIEW_PX = 4000


class Reason(StrEnum):
    CUT_OFF = "cut off by the frame"
    CLUMP = "touching or overlapping"
    SMALL = "too small"
    LARGE = "too large"
    SHAPE = "not a piece's shape"
    FAINT = "no clear edge"
    MARKER = "marker"
    SEEN_BETTER = "seen better in another photo"
    REPEATED = "repeated photo"


HARMLESS = {Reason.MARKER, Reason.SEEN_BETTER, Reason.REPEATED}
"""Reasons that lose no piece."""


@dataclass(frozen=True, eq=False)
class Detection:
    """A piece in a photo."""

    piece: Piece
    """As it would look from straight above."""
    outline_px: Points
    """Where each point of the piece's outline is in the photo as displayed."""
    image: str
    clipped: bool = False
    """It grazes the frame."""
    split: bool = False
    """It touched another piece."""

    @property
    def x(self) -> float:
        return float(centroid(self.outline_px)[0])

    @property
    def y(self) -> float:
        return float(centroid(self.outline_px)[1])


@dataclass(frozen=True, eq=False)
class Reject:
    outline_px: Points
    reason: Reason


@dataclass(frozen=True, eq=False)
class Photo:
    name: str
    size_px: tuple[int, int]
    """Width and height as displayed."""
    sightings: list[Detection]
    rejects: list[Reject]
    preview: bytes | None = field(repr=False)
    """A JPEG of the photo at `preview_scale`; None for silhouettes, which their outlines show as well."""
    preview_scale: float
    levelled: bool = False
    """Markers gave the camera's tilt."""

    def without(self, unwanted: list[Detection], reason: Reason) -> "Photo":
        kept = [sighting for sighting in self.sightings if sighting not in unwanted]
        return replace(self, sightings=kept, rejects=self.rejects + [Reject(s.outline_px, reason) for s in unwanted])


def detect_pieces(path: Path, name: str, page: int | None = None) -> Photo:
    """Read a photo and sort everything in it into pieces and rejects."""
    image = read_photo(path, page)
    try:
        outlines = find_outlines(image, MOST_PIECES)
    except TooManyOutlines:
        raise InputError(f"{name} holds over {MOST_PIECES:,} pieces, the limit. Solve one puzzle at a time.") from None
    drawn = bool(outlines) and outlines[0].colours is None
    markers = find_markers(image) if outlines and not drawn else np.empty((0, 4, 2))
    level = levelling(markers)
    view = _View(image, name, np.eye(3) if level is None else level)
    rejects = [Reject(marker, Reason.MARKER) for marker in markers] if len(markers) >= FEWEST else []
    outlines = [o for o in outlines if not any(covers(reject.outline_px, o.points_px) for reject in rejects)]
    if drawn and len(outlines) == 1 and (np.ptp(outlines[0].points_px, axis=0) > np.array(image.shape[::-1]) - 3).all():
        outlines = [replace(outlines[0], frame_contact_px=0)]  # A mask cropped to its piece.

    if not drawn:
        contrasts = [edge_contrast(image, outline.points_px) for outline in outlines]
        faint = np.less(contrasts, max(FAINTEST * np.percentile([0, *contrasts], 75), 3))
        rejects += [Reject(resample(o.points_px, 512, closed=True), Reason.FAINT) for o in compress(outlines, faint)]
        outlines = list(compress(outlines, ~faint))

    candidates = [view.sighting(outline) for outline in outlines]
    whole = [c.piece.outline for c in candidates if c and not c.clipped] or [o.points_px for o in outlines]
    size = typical_size(whole) if whole else float(max(image.shape))
    sightings = []
    for outline, candidate in zip(outlines, candidates, strict=True):
        verdict = view.judge(outline, candidate, size, few=len(whole) < 3)
        if isinstance(verdict, Reason):
            rejects.append(Reject(resample(outline.points_px, 512, closed=True), verdict))
        else:
            sightings += verdict

    scale = min(1.0, PREVIEW_PIECE_PX / size if sightings else 1500 / max(image.shape), PREVIEW_PX / max(image.shape))
    preview = None if drawn else encoded(_resized(image, scale), ".jpg")
    return Photo(name, (image.shape[1], image.shape[0]), sightings, rejects, preview, scale, level is not None)


@dataclass(frozen=True, eq=False)
class _View:
    image: Image
    name: str
    level: NDArray[np.float64]
    """The homography from the photo to a view from straight above."""

    def sighting(self, outline: Outline) -> Detection | None:
        """The outline as one piece, if it has a piece's shape."""
        try:
            piece = split_into_sides(warped(outline.points_px, self.level), outline.colours)
        except NotAPiece:
            return None
        hull = cv2.contourArea(cv2.convexHull(piece.outline.astype(np.float32)))
        if signed_area(piece.outline) > 0.975 * hull or piece.kinds.count(SideKind.FLAT) == 4:
            return None
        return Detection(piece, self._as_shown(piece.outline), self.name, outline.cut_off)

    def judge(self, outline: Outline, candidate: Detection | None, size: float, few: bool) -> list[Detection] | Reason:
        """The pieces in an outline, or why there are none. With `few` in the photo, `size` may be a clump's own."""
        area = abs(signed_area(warped(outline.points_px, self.level))) / size**2
        contact = outline.frame_contact_px / size
        # A lone piece sets the size itself, so only its shape can show that it is two.
        long = elongation(outline.points_px) > ONE_PIECE_ELONGATION
        if not candidate or not is_single(candidate.piece, size) or (few and long):
            guesses = [size * np.sqrt(area / count) for count in (2, 3, 4)] if few and not contact else []
            for guess in [size, *guesses]:
                if parts := self._split(outline, guess, sure=area > AREAS[1]):
                    return parts
        if (
            candidate
            and area > AREAS[1]
            and (has_notch(outline.points_px) or corner_cost(candidate.piece) > WORST_LARGE)
        ):
            candidate = None
        if candidate and SIZES[0] ** 2 < area < SIZES[1] ** 2 and (not contact or (contact < GRAZE and area > 0.7)):
            return [candidate]
        if area > 16:
            return Reason.LARGE
        if contact:
            return Reason.CUT_OFF if contact < 2.5 else Reason.SHAPE
        if area < SIZES[0] ** 2:
            return Reason.SMALL
        return Reason.CLUMP if area > AREAS[1] else Reason.SHAPE

    def _as_shown(self, levelled: Points) -> Points:
        return warped(levelled, np.asarray(np.linalg.inv(self.level), np.float64))

    def _split(self, outline: Outline, size: float, sure: bool) -> list[Detection]:
        gaps = [warped(gap, self.level) for gap in outline.gaps_px]
        last = np.array(self.image.shape[1::-1]) - 2
        sightings = []
        for part in split_touching(warped(outline.points_px, self.level), gaps, size, sure):
            ring = self._as_shown(part)
            if outline.surface is not None:
                ring = snap_to_edge(self.image, ring, outline.surface, size)
            on_frame = ((ring < 1) | (ring > last)).any(axis=1)
            contact_px = float(np.linalg.norm(ring - np.roll(ring, 1, axis=0), axis=1)[on_frame].sum())
            colours = None if outline.colours is None else edge_colours(self.image, ring)
            sighting = self.sighting(Outline(ring, contact_px, colours))
            if not sighting or contact_px > GRAZE * size:
                return []
            sightings.append(replace(sighting, split=True))
        return sightings


def _resized(image: Image, scale: float) -> Image:
    if scale == 1:
        return image
    method = cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA
    scale = max(scale, 1 / min(image.shape[:2]))
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=method), np.uint8)
