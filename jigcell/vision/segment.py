"""From a picture to the outlines of whatever lies on its background."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial import KDTree

from jigcell.geometry.curves import Points, signed_area
from jigcell.vision.background import Background, find_background
from jigcell.vision.blobs import holds_more_than
from jigcell.vision.colours import edge_colours
from jigcell.vision.edges import POINTS_PER_SIZE, remove_spurs, ring_of, snap_to_edge, with_spacing
from jigcell.vision.foreground import foreground
from jigcell.vision.piece import GUESSED_RELIABILITY
from jigcell.vision.raster import Float32Array, Image, Mask, rescaled, shrink

# A size is the square root of an area. These are assumed, and checked by benchmarks/photos.py.
_WORKING_PIECE_PX = 70  # Larger pieces are traced in a reduced copy, and only their edges are measured at full size.
MIN_SIZE_PX = 20  # Nothing of a smaller size is outlined.
DUST_SHARE = 0.25  # Nor is anything under this share of a piece's size.


@dataclass(frozen=True, eq=False)
class Outline:
    points_px: Points
    """Sub-pixel, with pixel centres at integers and positive signed area."""
    frame_contact_px: float
    """The length of outline that runs along the picture's border."""
    colours: Float32Array | None
    """CIELAB just inside each point; None for a silhouette."""
    gaps_px: tuple[Points, ...] = ()
    """Rings round the background that shows inside the outline, as between pieces that touch twice."""
    surface: Float32Array | None = None
    """The background's colour here, as the picture has it."""
    reliability: Float32Array | None = None
    """As `Piece.reliability`."""
    divisions: tuple[tuple["Outline", ...], ...] = ()
    """Ways in which seams divide it into pieces that touch or are joined."""

    @property
    def cut_off(self) -> bool:
        return self.frame_contact_px > 0

    @property
    def size_px(self) -> float:
        """The square root of the area."""
        return math.sqrt(abs(signed_area(self.points_px)))

    @property
    def guessed_share(self) -> float:
        return 0.0 if self.reliability is None else float(np.mean(self.reliability < GUESSED_RELIABILITY))

    def reliability_near(self, ring: Points) -> Float32Array:
        """The reliability of a ring that follows this outline. Where it departs, as across a cut, it is a guess."""
        apart_px, nearest = KDTree(self.points_px).query(ring)
        known = np.ones(len(ring)) if self.reliability is None else self.reliability[nearest]
        follows = apart_px < max(2.0, 0.015 * self.size_px)
        return np.asarray(np.where(follows, known, GUESSED_RELIABILITY / 2), np.float32)


class TooManyOutlines(Exception):
    """The picture holds more objects than the caller's limit."""


def find_outlines(image: Image, limit: float = math.inf) -> list[Outline]:
    """Outline everything bigger than dust on a plain background of any colour, from top to bottom.

    Raises `TooManyOutlines` if there are more than `limit`, before the slow work of measuring their edges.
    """
    if (outlines := silhouettes(image, limit)) is not None:
        return outlines
    background = find_background(image)
    piece_px = background.piece_px or min(image.shape[:2]) / 6
    return [snapped(image, outline, piece_px) for outline in rough_outlines(image, background, piece_px, limit)]


def silhouettes(image: Image, limit: float) -> list[Outline] | None:
    """The outlines in a picture that is a mask already, or None if it is a photo. Raises as `find_outlines` does."""
    if min(image.shape[:2]) < MIN_SIZE_PX:
        return []
    if holds_more_than(image, limit, MIN_SIZE_PX):
        raise TooManyOutlines
    mask = _as_mask(image)
    return None if mask is None else top_to_bottom(_outlines_in_mask(mask, limit))


def top_to_bottom(outlines: Iterable[Outline]) -> list[Outline]:
    return sorted(outlines, key=lambda outline: tuple(outline.points_px.mean(axis=0)[::-1]))


def _as_mask(image: Image) -> Mask | None:
    """The mask, if the picture is one already: two grey levels, with mostly the background's on its border."""
    if image.ndim == 3 or np.count_nonzero(np.bincount(image[::16, ::16].ravel())) > 2:
        return None
    low, high = int(image.min()), int(image.max())
    frame = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    surface, piece = (low, high) if frame.mean() <= (low + high) / 2 else (high, low)
    mask = image != surface
    return np.asarray(mask).view(np.uint8) if np.count_nonzero(mask) == np.count_nonzero(image == piece) else None


def _outlines_in_mask(mask: Mask, limit: float) -> Iterator[Outline]:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    large = [contour for contour in contours if cv2.contourArea(contour) >= MIN_SIZE_PX**2]
    if len(large) > limit:
        raise TooManyOutlines
    for contour in large:
        size_px = np.sqrt(cv2.contourArea(contour))
        ring = with_spacing(ring_of(contour, max(1.5, size_px / 300)), max(1.0, size_px / POINTS_PER_SIZE))
        yield Outline(ring, frame_contact(contour, mask), None)


def rough_outlines(image: Image, background: Background, piece_px: float, limit: float) -> list[Outline]:
    """The outlines of all that differs from the background, to within a few pixels, and without colours."""
    factor = max(1, int(piece_px / _WORKING_PIECE_PX))
    mask = foreground(shrink(image, factor), background, piece_px / factor)
    min_px = max(MIN_SIZE_PX, DUST_SHARE * (background.piece_px or 0)) / factor
    blobs = list(_blobs(mask, min_px, background.seen))
    if len(blobs) > limit:
        raise TooManyOutlines
    outlines = []
    for contour, gaps in blobs:
        ring = rescaled(ring_of(contour), factor)
        surface = background.colour_at(ring.mean(axis=0) / image.shape[1::-1])
        gap_rings = tuple(rescaled(ring_of(gap), factor) for gap in gaps)
        outlines.append(Outline(ring, factor * frame_contact(contour, mask), None, gap_rings, surface))
    return top_to_bottom(outlines)


def snapped(image: Image, rough: Outline, piece_px: float) -> Outline:
    """A rough outline moved onto the steepest edge near it, with its colours."""
    ring = rough.points_px
    # An object that is mostly cut off cannot be matched, so a rough edge will do.
    if rough.frame_contact_px < piece_px and rough.surface is not None:
        ring = snap_to_edge(image, remove_spurs(ring, piece_px), rough.surface, piece_px)
    return replace(rough, points_px=ring, colours=edge_colours(image, ring))


def _blobs(mask: Mask, min_px: float, bare: Mask) -> Iterator[tuple[cv2.typing.MatLike, list[cv2.typing.MatLike]]]:
    """Each outermost blob and its holes. A blob round the background, such as a table round a mat, is looked into."""
    contours, tree = cv2.findContours(mask, cv2.RETR_TREE, cv2.CHAIN_APPROX_NONE)
    inside: dict[int, list[int]] = {}
    for index, contour in enumerate(contours):
        if cv2.contourArea(contour) > (min_px / 4) ** 2:
            inside.setdefault(int(tree[0, index, 3]), []).append(index)
    spots = np.argwhere(bare)[:, ::-1] * (mask.shape[1] / bare.shape[1])
    probes = spots[np.linspace(0, len(spots) - 1, 15).astype(int)].tolist()
    waiting = inside.get(-1, [])
    while waiting:
        index = waiting.pop()
        contour, holes = contours[index], inside.get(index, [])
        if holes and np.mean([cv2.pointPolygonTest(contour, probe, False) > 0 for probe in probes]) > 0.5:
            waiting += [blob for hole in holes for blob in inside.get(hole, [])]
        elif cv2.contourArea(contour) >= min_px**2:
            yield contour, [contours[hole] for hole in holes]


def frame_contact(contour: cv2.typing.MatLike, mask: Mask) -> float:
    x, y = contour.reshape(-1, 2).T
    return float(np.count_nonzero((x == 0) | (y == 0) | (x == mask.shape[1] - 1) | (y == mask.shape[0] - 1)))
