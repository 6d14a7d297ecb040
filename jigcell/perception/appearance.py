"""Reads a piece's appearance from its portrait: its colours, how well its edge shows, and the print to track it by."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from jigcell.geometry.curves import Curve, as_points, unit
from jigcell.perception.mosaic import PORTRAIT_PX_PER_MM, portrait_half_px, portrait_outline
from jigcell.perception.piece_model import PRINT_SAMPLES, PRINT_STEP_MM, Face, PieceModel, PrintLines
from jigcell.perception.search_lines import INNER_MM, MIN_CONTRAST, OUTER_MM, correlations
from jigcell.vision.colours import INNER_DEPTHS, edge_colours
from jigcell.vision.raster import Float32Array, Image, colour_norm, disc, sample

# These values are assumed, and tested only in the simulator.
_MIN_TYPICAL_CONTRAST = 45.0
"""A piece that is mostly camouflaged is given this contrast, so that the mat's own grain still counts as mat."""
_PRINT_INSET_MM, _PRINT_CELLS, _MAX_PRINT_LINES = 1.6, 12, 40
"""Print lines keep clear of the rounded edge, and are spread by taking one from each cell of a grid this wide."""
_MIN_PRINT_STEP = 22.0
"""In grey levels along the line."""
_MAX_SELF_SIMILARITY = 0.94
"""A line that matches itself better than this when shifted, as a smooth ramp does, says little about position."""


def with_appearance(model: PieceModel, portrait_of: Callable[[int], Image]) -> PieceModel:
    """The model with its appearance, from a piece that lies alone. `portrait_of` takes the picture's half width."""
    half_px = portrait_half_px(model)
    margin_px = round(OUTER_MM * PORTRAIT_PX_PER_MM)
    wide = portrait_of(half_px + margin_px)
    portrait, outline_px = wide[margin_px:-margin_px, margin_px:-margin_px], portrait_outline(model)

    def colours_at(points: Curve) -> Float32Array:
        return sample(wide, as_points(points.conj() * PORTRAIT_PX_PER_MM) + half_px + margin_px)

    mat = np.atleast_1d(np.median(colours_at(model.ring[None] + OUTER_MM * model.normals)[0], axis=0))
    inner = colour_norm(colours_at(model.ring[None] + INNER_MM * model.normals) - mat.astype(np.float32))[0]
    contrast = max(float(np.median(inner)), 1.0 if model.is_plain else _MIN_TYPICAL_CONTRAST)
    model = replace(
        model,
        mat=tuple(mat.tolist()),
        contrast=contrast,
        low_contrast=tuple(np.flatnonzero(inner < 1.5 * MIN_CONTRAST * contrast).tolist()),
        face=Face.from_portrait(portrait, outline_px, PORTRAIT_PX_PER_MM),
    )
    backwards = as_points(outline_px[::-1])  # The portrait has y down, which reverses the outline's direction.
    if not model.is_plain:
        lines = _print_lines(portrait, outline_px, colours_at)
        model = replace(model, inner_colours=edge_colours(portrait, backwards, INNER_DEPTHS)[::-1], print_lines=lines)
    return (
        model if model.is_plain and wide.ndim == 2 else replace(model, colours=edge_colours(portrait, backwards)[::-1])
    )


def _print_lines(portrait: Image, outline_px: Curve, colours_at: Callable[[Curve], Float32Array]) -> PrintLines | None:
    """Short lines across the sharpest edges in the print, each with its profile in the channel that changes most."""
    inside = cv2.fillPoly(np.zeros(portrait.shape[:2], np.uint8), [np.rint(as_points(outline_px)).astype(np.int32)], 1)
    inside = cv2.erode(inside, disc(_PRINT_INSET_MM * PORTRAIT_PX_PER_MM))
    smooth = cv2.GaussianBlur(portrait, (0, 0), 1.2)
    across, down = (np.atleast_3d(cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx)) for dx in (1, 0))
    strengths = across**2 + down**2
    cell = len(portrait) // _PRINT_CELLS
    strength = (np.maximum.reduce(cv2.split(strengths)) * inside)[: cell * _PRINT_CELLS, : cell * _PRINT_CELLS]
    blocks = strength.reshape(_PRINT_CELLS, cell, _PRINT_CELLS, cell).swapaxes(1, 2).reshape(_PRINT_CELLS**2, -1)
    cells = np.argsort(-blocks.max(axis=1), kind="stable")[: max(np.count_nonzero(blocks.max(axis=1)), 1)]
    rows, cols = cell * np.array(np.divmod(cells, _PRINT_CELLS)) + np.divmod(blocks[cells].argmax(axis=1), cell)
    channels = strengths[rows, cols].argmax(axis=1)
    points = ((cols + 1j * rows) - (len(portrait) // 2) * (1 + 1j)).conj() / PORTRAIT_PX_PER_MM
    directions = unit((across - 1j * down)[rows, cols, channels].astype(np.complex128))
    shift = 3
    offsets_mm = PRINT_STEP_MM * (np.arange(PRINT_SAMPLES + 2 * shift) - PRINT_SAMPLES // 2 - shift)
    longer = np.atleast_3d(colours_at(points[:, None] + directions[:, None] * offsets_mm))[
        np.arange(len(points)), :, channels
    ]
    profiles = longer[:, shift:-shift]
    sharp = correlations(longer, profiles)[0][:, [0, -1]].max(axis=1) < _MAX_SELF_SIMILARITY
    kept = np.flatnonzero(sharp & (np.ptp(profiles, axis=1) > _MIN_PRINT_STEP) & (inside[rows, cols] > 0))
    kept = kept[:_MAX_PRINT_LINES]
    return PrintLines(points[kept], directions[kept], channels[kept], profiles[kept]) if len(kept) else None
