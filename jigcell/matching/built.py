"""What is known of built sections before any matching: the joins within them, their scale, and their borders."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jigcell.geometry.curves import signed_area
from jigcell.vision.piece import BuiltCell, Piece

# These are assumed, and checked by benchmarks/built.py.
_SAME_SCALE = 0.15
"""A rectified section whose cells differ from the loose pieces by less, as a logarithm, already has their scale."""
_BORDER_NATS = 12.0
_MAX_VOTE_NATS, _MIN_VOTES = 6.0, 3


def built_joins(pieces: Sequence[Piece]) -> list[tuple[int, int]]:
    """The joins between the cells of each built section, as side ids with the lower first."""
    at = {piece.built: index for index, piece in enumerate(pieces) if piece.built}
    if len(at) != sum(piece.built is not None for piece in pieces):
        raise ValueError("two pieces are the same cell of one section: number the sections of all photos apart")
    joins = []
    for (section, row, col), index in at.items():
        for side, beside in ((1, BuiltCell(section, row, col + 1)), (2, BuiltCell(section, row + 1, col))):
            if beside in at:
                a, b = 4 * index + side, 4 * at[beside] + (side + 2) % 4
                joins.append((min(a, b), max(a, b)))
    return sorted(joins)


def built_mates(pieces: Sequence[Piece]) -> NDArray[np.intp]:
    """For each side, its mate in its own section, or -1."""
    mates, joins = np.full(4 * len(pieces), -1), np.array(built_joins(pieces), np.intp).reshape(-1, 2)
    mates[joins] = joins[:, ::-1]
    return mates


def sections_of(pieces: Sequence[Piece]) -> NDArray[np.intp]:
    """For each piece, its section's number, or -1 if it is loose."""
    return np.array([piece.built.section if piece.built else -1 for piece in pieces], np.intp)


def rough_scales(pieces: Sequence[Piece], rectified: bool) -> NDArray[np.float64]:
    """The factor for each piece that makes the area between a section's corners typical of the loose pieces."""
    sections, scales = sections_of(pieces), np.ones(len(pieces))
    sizes = np.sqrt([max(signed_area(piece.outline[list(piece.corners)]), 1e-12) for piece in pieces])
    usual = np.median(sizes[sections == sections.min()])
    for section in np.unique(sections[sections >= 0]):
        factor = usual / np.median(sizes[sections == section])
        scales[sections == section] = 1 if rectified and abs(np.log(factor)) < _SAME_SCALE else factor
    return scales


def with_section_borders(pieces: Sequence[Piece], flatness: NDArray[np.float64]) -> NDArray[np.float64]:
    """The log odds of being flat, given that only a section's outermost line can be a border, and then all of it is."""
    sections, by_piece = sections_of(pieces), flatness.reshape(-1, 4).copy()
    for section in np.unique(sections[sections >= 0]):
        cells = np.flatnonzero(sections == section)
        _, rows, cols = np.array([pieces[cell].built for cell in cells.tolist()]).T
        for side, depths in enumerate((-rows, cols, rows, -cols)):
            outermost, others = cells[depths == depths.max()], cells[depths < depths.max()]
            by_piece[others, side] = -np.inf
            if len(outermost) >= _MIN_VOTES:
                is_border = by_piece[outermost, side].clip(-_MAX_VOTE_NATS, _MAX_VOTE_NATS).sum() > 0
                by_piece[outermost, side] = _BORDER_NATS if is_border else -np.inf
    return by_piece.ravel()
