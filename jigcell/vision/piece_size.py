"""Finds how large the pieces in a photo are, which the network must be told. A size is the square root of an area."""

import numpy as np

from jigcell.geometry.curves import Points, signed_area
from jigcell.vision.background import Background
from jigcell.vision.blobs import ONE_PIECE_ELONGATION, elongation, typical_size
from jigcell.vision.face_map import can_map, map_faces
from jigcell.vision.faces import trace_faces
from jigcell.vision.piece import NotAPiece, split_into_sides
from jigcell.vision.raster import Float32Array, Image
from jigcell.vision.segment import Outline
from jigcell.vision.touching import has_two_knobs_on_a_side, shape_cost

# Chosen by trial on rendered photos and the photo sets.
ALIKE = 0.22
"""How far a single piece's size usually is from the typical size, at most. A pair's is 0.41 above it."""
_MIN_ALIKE, _MIN_ALIKE_SHARE = 4, 0.06
"""A size is common if this many objects have it, and they have this share of all the objects' area."""
_GUESS_RATIOS = (1.4, 1.0, 0.68, 0.45)
"""Sizes to try, relative to the largest object's. It may be a fragment of a piece, or a block of several."""
_MAX_HOLE_RATIO = 1.6
"""The hole that a piece and its shadow make in the smooth surface is at most this much larger than the piece."""
_MAX_OBJECTS_TRIED = 8
_CLEAR_SHAPE_COST = 2.0
"""An object with a lower `shape_cost` is a piece."""


def piece_size(image: Image, background: Background, rings: list[Points]) -> float:
    """The size of a piece, given rough outlines. Where those leave it in doubt, the network tries several sizes."""
    rings = sorted(rings, key=_size)
    sizes_px, usual_px = np.array([_size(ring) for ring in rings]), typical_size(rings)
    smallest_px = _smallest_common(sizes_px)
    if smallest_px is None:
        if _shape_cost(rings[-1]) < _CLEAR_SHAPE_COST and elongation(rings[-1]) < ONE_PIECE_ELONGATION:
            return max(usual_px, (1 - ALIKE) * float(sizes_px[-1]))
        guesses_px = [ratio * sizes_px[-1] for ratio in _GUESS_RATIOS]
        rings = rings[sizes_px.searchsorted(sizes_px[-1] / 4) :]
    else:
        # Small objects may be single pieces among groups, or else fragments of pieces.
        guesses_px = [usual_px]
        if smallest_px < (1 - ALIKE) * usual_px:
            guesses_px.append(smallest_px)
        elif all(_is_block(rings[k]) for k in np.argsort(abs(sizes_px - usual_px))[:_MIN_ALIKE]):
            guesses_px += [ratio * usual_px for ratio in _GUESS_RATIOS if ratio != 1]
    if background.piece_px and background.piece_px > _MAX_HOLE_RATIO * max(guesses_px):
        guesses_px.append(background.piece_px)
    tried = rings[:: -1 - (len(rings) - 1) // _MAX_OBJECTS_TRIED]
    guesses_px = [guess_px for guess_px in guesses_px if can_map(guess_px, tried)]
    if len(guesses_px) < 2:
        return usual_px
    return max(_seen_at(image, background.colour, guess_px, tried) for guess_px in guesses_px)[1] or usual_px


def _smallest_common(sizes_px: np.ndarray) -> float | None:
    areas = np.append(0, np.cumsum(sizes_px**2))
    first, last = np.arange(len(sizes_px)), sizes_px.searchsorted(sizes_px * (1 + ALIKE))
    common = np.flatnonzero((last - first >= _MIN_ALIKE) & (areas[last] - areas[first] > _MIN_ALIKE_SHARE * areas[-1]))
    if not len(common):
        return None
    size_px = sizes_px[(common[0] + last[common[0]]) // 2]
    return float(np.median(sizes_px[np.abs(sizes_px / size_px - 1) < ALIKE]))


def _seen_at(image: Image, surface: Float32Array, guess_px: float, rings: list[Points]) -> tuple[float, float]:
    """How well the network explains the objects as pieces at this scale, and those pieces' size, or 0 without any."""
    total, pieces = 0.0, []
    for face in trace_faces(map_faces(image, surface, guess_px, rings)):
        readings = [(sum(map(_evidence, parts)), parts) for parts in ((face,), *face.divisions)]
        evidence, parts = max(readings, key=lambda reading: reading[0])
        total += evidence
        pieces += [part.points_px for part in parts] if evidence else []
    return total, typical_size(pieces) if pieces else 0.0


def _evidence(face: Outline) -> float:
    """The face's area, discounted for a guessed outline and for a shape unlike a piece's."""
    return 0.0 if face.cut_off else face.size_px**2 * (1 - face.guessed_share) / (3 + _shape_cost(face.points_px))


def _shape_cost(ring: Points) -> float:
    try:
        return shape_cost(split_into_sides(ring))
    except NotAPiece:
        return np.inf


def _is_block(ring: Points) -> bool:
    try:
        return has_two_knobs_on_a_side(split_into_sides(ring))
    except NotAPiece:
        return False


def _size(ring: Points) -> float:
    return float(np.sqrt(abs(signed_area(ring))))
