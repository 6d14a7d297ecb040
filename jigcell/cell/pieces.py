"""From the shapes in the stock to the scores of their sides."""

from collections import Counter

import numpy as np

from jigcell.matching import TYPICAL, Matches, match, mate_scores
from jigcell.perception import PieceInventory
from jigcell.solver import solve
from jigcell.vision.corners import NotAPiece, split_into_sides

FACE_DOWN = "it lies face down"

# In nats a side.
_FITS = TYPICAL + 6
_BETTER = 5.0


def match_inventory(inventory: PieceInventory) -> Matches:
    return match([split_into_sides(shape.points, shape.colours) for shape in inventory.shapes])


def face_down(matches: Matches, absent: frozenset[int]) -> dict[int, bool]:
    """The pieces that fit badly where their mirror images would fit well, and whether each has no place at all."""
    solution = solve(matches, absent=absent)
    good = Counter(side // 4 for join, cost in solution.joins.items() if cost < _FITS for side in join)
    suspects = (piece for piece in range(len(matches.pieces)) if good[piece] < 2 and piece not in absent)
    return {piece: piece in solution.strays for piece in suspects if _mirrored(matches, piece)}


def _mirrored(matches: Matches, piece: int) -> bool:
    seen = matches.pieces[piece]
    try:
        mirror = split_into_sides(seen.outline * (1, -1), seen.colours)
    except NotAPiece:
        return False
    as_seen, turned_over = (mate_scores(matches, each, [piece]) for each in (seen, mirror))
    if np.isnan(as_seen).all() or np.isnan(turned_over).all():
        return False
    # Medians, because a side's mate may be missing.
    return bool(np.nanmedian(turned_over) < min(_FITS, np.nanmedian(as_seen) - _BETTER))
