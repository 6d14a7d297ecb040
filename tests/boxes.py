"""Boxes of loose pieces whose true slots are known, and how a solution compares with them."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from jigcell.geometry import Pose
from jigcell.geometry.curves import as_curve, as_points
from jigcell.matching import match
from jigcell.sim.body import outward_normals, with_outline_noise
from jigcell.sim.cut import cut_puzzle
from jigcell.solver import Placement, Slot
from jigcell.solver.layout import joins_of
from jigcell.vision.piece import Piece, split_into_sides

GRAIN_MM = 0.02
"""The pixel noise on top of the smooth outline noise. Without it, neighbours would share every tiny detail."""


@dataclass(frozen=True)
class KnownPiece:
    piece: Piece
    slot: Slot
    home: Pose | None = None
    """The pose that lays the piece in the solved puzzle."""


def box_of(cut, noise_mm=0.05, seed=0, puzzle=0, bias_mm=-0.03):
    """The cut's pieces as a camera would see them: shuffled, turned, and with errors in their outlines."""
    rng = np.random.default_rng(seed)
    box = []
    for index in rng.permutation(len(cut.pieces)):
        true = cut.pieces[index]
        ring = as_curve(true.outline_mm)
        home = Pose(ring.mean(), np.exp(2j * np.pi * rng.random()))
        ring = with_outline_noise((ring - home.position) / home.turn, noise_mm, rng)
        grain = gaussian_filter1d(rng.normal(size=len(ring)), 0.7, mode="wrap")
        ring += outward_normals(ring) * (bias_mm + GRAIN_MM * grain / grain.std())
        outline = as_points(np.roll(ring, rng.integers(len(ring))))
        box.append(KnownPiece(split_into_sides(outline), Slot(puzzle, true.row, true.col), home))
    return box


def new_box(rows, cols, noise_mm=0.05, seed=0, puzzle=0, bias_mm=-0.03):
    return box_of(cut_puzzle(rows, cols, np.random.default_rng(seed)), noise_mm, seed, puzzle, bias_mm)


def matched(box, *options):
    return match([known.piece for known in box], *options)


@cache
def matched_box(rows=5, cols=7):
    """A box and its matches, for tests that only read them."""
    box = new_box(rows, cols)
    return box, matched(box)


def without(box, *slots):
    return [known for known in box if known.slot[1:] not in slots]


def reshaped(known, change):
    """The piece with `change` applied to its outline, as x + iy."""
    return replace(known, piece=split_into_sides(as_points(change(as_curve(known.piece.outline))), known.piece.colours))


def mirrored(known):
    """The piece as a flipped photo would show it."""
    return reshaped(known, np.conj)


def true_joins(box, matches):
    placements = {}
    for number, (known, piece) in enumerate(zip(box, matches.pieces, strict=True)):
        corners = known.home(as_curve(piece.outline[list(piece.corners)]))
        top = int(np.argmin(np.abs(np.angle(np.roll(corners, -1) - corners))))
        placements.setdefault(known.slot.puzzle, []).append(Placement(number, *known.slot[1:], top))
    return sorted(join for puzzle in placements.values() for join in joins_of(puzzle))


def in_place(box, layouts):
    """How many pieces lie at their true row and column, with each layout in its best orientation."""
    right = Counter()
    for layout in layouts:
        for _ in range(4):
            layout = layout.turned()
            hits = (box[p.piece].slot for p in layout.placements if box[p.piece].slot[1:] == (p.row, p.col))
            right |= Counter(slot.puzzle for slot in hits)
    return right.total()
