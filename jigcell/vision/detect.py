"""Sorts the outlines in one photo into pieces and rejects, with a reason for each reject."""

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
from jigcell.vision.colours import INNER_DEPTHS, OUTER_DEPTHS, edge_colours
from jigcell.vision.drawing import encoded
from jigcell.vision.edges import edge_contrast, snap_to_edge
from jigcell.vision.files import read_photo
from jigcell.vision.markers import MIN_MARKERS, covers, find_markers, rectifying_homography, warped
from jigcell.vision.outlining import outline_photo
from jigcell.vision.piece import MAX_PIECES, NotAPiece, Piece, SideKind, corner_cost, split_into_sides
from jigcell.vision.raster import Float32Array, Image
from jigcell.vision.segment import Outline, TooManyOutlines
from jigcell.vision.touching import (
    AREA_RANGE,
    has_notches,
    has_two_knobs_on_a_side,
    is_single,
    shape_cost,
    split_touching,
)

# A piece's size is the square root of its area. Chosen by trial on the photo sets of docs/photos.md.
SIZE_RANGE = (0.62, 2.2)
"""The limits of a piece's size, as multiples of the photo's typical size."""
MIN_CONTRAST = 0.1
"""An outline with less than this share of the others' contrast is a stain or a patch of light."""
MAX_FAINT_GUESSED_SHARE = 0.4
"""Unless it is a face of whose outline no more than this share was guessed."""
MAX_LARGE_CORNER_COST, MAX_NOTCHED_CORNER_COST = 5.0, 2.0
"""An oversized shape with a higher `corner_cost` is a heap of pieces. The second is for one with sharp notches."""
MAX_BLOCK_CORNER_COST = 2.5
MAX_DIVISION_COST = 7.0
"""Seams that leave parts with a higher `shape_cost` are lines in the print."""
MAX_CLIPPED = 0.45
"""A piece is still used if the image's border clips at most this length, in piece sizes. That is a tab's tip."""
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
"""The reasons for which a reject does not mean a lost piece."""


@dataclass(frozen=True, eq=False)
class Detection:
    """A piece in a photo."""

    piece: Piece
    """The piece as it would look from straight above."""
    outline_px: Points
    """Where each point of the piece's outline is in the photo as displayed."""
    image: str
    clipped: bool = False
    """Whether the image's border clips a little of the piece."""
    split: bool = False
    """Whether the piece was split from another that it touched."""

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
    detections: list[Detection]
    rejects: list[Reject]
    preview: bytes | None = field(repr=False)
    """A JPEG of the photo at `preview_scale`. None for a mask, which can be redrawn from its outlines."""
    preview_scale: float
    levelled: bool = False
    """Whether the camera's tilt was removed by markers."""
    surface_lab: tuple[float, float, float] | None = None
    """The background's mean colour, in CIELAB. None for a mask."""

    def without(self, unwanted: list[Detection], reason: Reason) -> "Photo":
        kept = [detection for detection in self.detections if detection not in unwanted]
        return replace(self, detections=kept, rejects=self.rejects + [Reject(s.outline_px, reason) for s in unwanted])


def detect_pieces(path: Path, name: str, page: int | None = None) -> Photo:
    """Read a photo and sort everything in it into pieces and rejects."""
    image = read_photo(path, page)
    try:
        outlines, surface = outline_photo(image, MAX_PIECES)
    except TooManyOutlines:
        raise InputError(f"{name} holds over {MAX_PIECES:,} pieces, the limit. Solve one puzzle at a time.") from None
    is_mask = bool(outlines) and surface is None
    markers = find_markers(image) if outlines and not is_mask else np.empty((0, 4, 2))
    homography = rectifying_homography(markers)
    classifier = Classifier(image, is_mask, name, np.eye(3) if homography is None else homography)
    rejects = [Reject(marker, Reason.MARKER) for marker in markers] if len(markers) >= MIN_MARKERS else []
    outlines = [o for o in outlines if not any(covers(reject.outline_px, o.points_px) for reject in rejects)]
    lone_mask = is_mask and len(outlines) == 1
    if lone_mask and (np.ptp(outlines[0].points_px, axis=0) > np.array(image.shape[::-1]) - 3).all():
        outlines = [replace(outlines[0], frame_contact_px=0)]  # A mask cropped to its piece.

    if not is_mask:
        contrasts = [edge_contrast(image, outline.points_px) for outline in outlines]
        faint = np.less(contrasts, max(MIN_CONTRAST * np.percentile([0, *contrasts], 75), 3))
        # Print in the surface's colour has little contrast too, but the network sees its wall or bevel.
        faint &= np.array([o.reliability is None or o.guessed_share > MAX_FAINT_GUESSED_SHARE for o in outlines], bool)
        rejects += [Reject(resample(o.points_px, 512, closed=True), Reason.FAINT) for o in compress(outlines, faint)]
        outlines = list(compress(outlines, ~faint))

    divided = [classifier.divided(outline) for outline in outlines]
    detections = [detection for parts in divided for detection in parts]
    outlines = [outline for outline, parts in zip(outlines, divided, strict=True) if not parts]
    candidates = [classifier.as_piece(outline) for outline in outlines]
    whole = [c.piece.outline for c in detections + candidates if c and not c.clipped] or [o.points_px for o in outlines]
    size = typical_size(whole) if whole else float(max(image.shape))
    for outline, candidate in zip(outlines, candidates, strict=True):
        result = classifier.classify(outline, candidate, size, few=len(whole) < 3)
        if isinstance(result, Reason):
            rejects.append(Reject(resample(outline.points_px, 512, closed=True), result))
        else:
            detections += result

    photo = as_photo(image, name, detections, rejects, size, surface, is_mask)
    return replace(photo, levelled=homography is not None)


def as_photo(
    image: Image,
    name: str,
    detections: list[Detection],
    rejects: list[Reject],
    piece_px: float,
    surface: Float32Array | None,
    is_mask: bool = False,
) -> Photo:
    """What was found in an image, with a preview at a scale that suits pieces of this size."""
    scale = PREVIEW_PIECE_PX / piece_px if detections else 1500 / max(image.shape)
    scale = min(1.0, scale, PREVIEW_PX / max(image.shape))
    preview = None if is_mask else encoded(_resized(image, scale), ".jpg")
    surface_lab = None if surface is None else _lab(surface)
    return Photo(name, (image.shape[1], image.shape[0]), detections, rejects, preview, scale, surface_lab=surface_lab)


@dataclass(frozen=True, eq=False)
class Classifier:
    """Decides which outlines in one image are pieces."""

    image: Image
    is_mask: bool
    name: str
    homography: NDArray[np.float64]
    """The homography from the photo to a view from straight above."""

    def as_piece(self, outline: Outline) -> Detection | None:
        """The outline as one piece, if it has a piece's shape."""
        try:
            piece = split_into_sides(warped(outline.points_px, self.homography))
        except NotAPiece:
            return None
        hull = cv2.contourArea(cv2.convexHull(piece.outline.astype(np.float32)))
        if signed_area(piece.outline) > 0.975 * hull or piece.kinds.count(SideKind.FLAT) == 4:
            return None
        ring = self._to_photo(piece.outline)
        if not self.is_mask:
            outer, inner = (edge_colours(self.image, ring, depths) for depths in (OUTER_DEPTHS, INNER_DEPTHS))
            piece = replace(piece, colours=outer, inner_colours=inner, reliability=outline.reliability_near(ring))
        return Detection(piece, ring, self.name, outline.cut_off)

    def divided(self, outline: Outline) -> list[Detection]:
        """The pieces into which seams divide an outline, or none if it is likelier to be one piece, or a heap."""
        if not outline.divisions:
            return []
        whole = self.as_piece(outline)
        best: list[Detection] = []
        to_beat = min(MAX_DIVISION_COST, shape_cost(whole.piece) if whole else np.inf)
        for parts in outline.divisions:
            if any(part.frame_contact_px > MAX_CLIPPED * part.size_px for part in parts):
                continue
            pieces = [found for found in map(self.as_piece, parts) if found]
            if len(pieces) == len(parts) and (cost := _division_cost([found.piece for found in pieces])) < to_beat:
                best, to_beat = pieces, cost
        return [replace(found, split=True) for found in best]

    def classify(self, outline: Outline, single: Detection | None, size: float, few: bool) -> list[Detection] | Reason:
        """The pieces in an outline, or why there are none. `single` is its `as_piece`.

        If the photo has `few` outlines, `size` may be that of a clump.
        """
        area = abs(signed_area(warped(outline.points_px, self.homography))) / size**2
        contact = outline.frame_contact_px / size
        # A lone outline sets the typical size itself, so only its shape can show that it is two pieces.
        long = elongation(outline.points_px) > ONE_PIECE_ELONGATION
        large = single.piece if single and area > AREA_RANGE[1] else None
        if large and not contact and _is_block(large):
            return Reason.CLUMP
        may_be_several = not single or not is_single(single.piece, size) or (few and long)
        if may_be_several and not (large and _is_one_large_piece(large)):
            guesses = [size * np.sqrt(area / count) for count in (2, 3, 4)] if few and not contact else []
            for guess in [size, *guesses]:
                if parts := self._split(outline, guess, sure=area > AREA_RANGE[1]):
                    return parts
            single = None if large else single
        in_view = not contact or (contact < MAX_CLIPPED and area > 0.7)
        if single and in_view and SIZE_RANGE[0] ** 2 < area < SIZE_RANGE[1] ** 2:
            return [single]
        if area > 16:
            return Reason.LARGE
        if contact:
            return Reason.CUT_OFF if contact < 2.5 else Reason.SHAPE
        if area < SIZE_RANGE[0] ** 2:
            return Reason.SMALL
        return Reason.CLUMP if area > AREA_RANGE[1] else Reason.SHAPE

    def _to_photo(self, levelled: Points) -> Points:
        return warped(levelled, np.asarray(np.linalg.inv(self.homography), np.float64))

    def _split(self, outline: Outline, size: float, sure: bool) -> list[Detection]:
        gaps = [warped(gap, self.homography) for gap in outline.gaps_px]
        last = np.array(self.image.shape[1::-1]) - 2
        detections = []
        for part in split_touching(warped(outline.points_px, self.homography), gaps, size, sure):
            ring = self._to_photo(part)
            if outline.surface is not None:
                ring = snap_to_edge(self.image, ring, outline.surface, size)
            on_frame = ((ring < 1) | (ring > last)).any(axis=1)
            contact_px = float(np.linalg.norm(ring - np.roll(ring, 1, axis=0), axis=1)[on_frame].sum())
            detection = self.as_piece(Outline(ring, contact_px, None, reliability=outline.reliability_near(ring)))
            if not detection or contact_px > MAX_CLIPPED * size:
                return []
            detections.append(replace(detection, split=True))
        return detections


def _division_cost(pieces: list[Piece]) -> float:
    """How unlike pieces the parts of a group are: by their shapes, and by how much their bodies differ in area."""
    costs = [shape_cost(piece) for piece in pieces]
    bodies = [max(signed_area(piece.outline[list(piece.corners)]), 1) for piece in pieces]
    return float((np.mean(costs) + max(costs)) / 2 + (np.log(max(bodies) / min(bodies)) / 0.4) ** 2)


def _is_block(piece: Piece) -> bool:
    """Whether an oversized outline is a rectangle of joined pieces. Without its seams, any split would be wrong."""
    return (
        corner_cost(piece) < MAX_BLOCK_CORNER_COST and has_two_knobs_on_a_side(piece) and not has_notches(piece.outline)
    )


def _is_one_large_piece(piece: Piece) -> bool:
    """Whether an oversized outline is one piece, and not several that touch, overlap or are joined."""
    limit = MAX_NOTCHED_CORNER_COST if has_notches(piece.outline) else MAX_LARGE_CORNER_COST
    return corner_cost(piece) < limit and not has_two_knobs_on_a_side(piece)


def _resized(image: Image, scale: float) -> Image:
    if scale == 1:
        return image
    method = cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA
    scale = max(scale, 1 / min(image.shape[:2]))
    return np.asarray(cv2.resize(image, None, fx=scale, fy=scale, interpolation=method), np.uint8)


def _lab(colour: Float32Array) -> tuple[float, float, float]:
    bgr = np.full((1, 1, 3), colour / 255, np.float32)
    lightness, a, b = cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab).ravel().tolist()
    return lightness, a, b
