"""Matches the sides of the inventory's pieces, and finds the pieces that may lie face down."""

from collections import Counter

import numpy as np

from jigcell.config import InputError
from jigcell.matching import TYPICAL, Matcher, Matches, match, mate_scores
from jigcell.options import NO_HINTS, BoxHints
from jigcell.perception import PieceInventory
from jigcell.solver import solve
from jigcell.vision.piece import NotAPiece, split_into_sides

FACE_DOWN = "it lies face down"

_MAX_GOOD_COST, _MIRROR_MARGIN = TYPICAL + 6, 5.0
"""In nats: the highest cost of a good join, and the margin by which a mirror image must fit better. Assumed."""


def match_inventory(inventory: PieceInventory, matcher: Matcher | None = None) -> Matches:
    matches = match([shape.to_piece() for shape in inventory.shapes])
    matches = matcher(matches) if matcher else matches
    if not isinstance(matches, Matches) or len(matches.pieces) != len(inventory.shapes):
        raise InputError("The matcher's result is unusable. It must return a Matches for the pieces that it was given.")
    return matches


def face_down_suspects(matches: Matches, absent: frozenset[int], hints: BoxHints = NO_HINTS) -> dict[int, bool]:
    """The pieces that fit badly where their mirror images would fit well, each with whether it has no slot."""
    solution = solve(matches, absent=absent, hints=hints)
    good = Counter(side // 4 for join, cost in solution.joins.items() if cost < _MAX_GOOD_COST for side in join)
    suspects = (piece for piece in range(len(matches.pieces)) if good[piece] < 2 and piece not in absent)
    return {piece: piece in solution.strays for piece in suspects if _mirror_fits_better(matches, piece)}


def _mirror_fits_better(matches: Matches, piece: int) -> bool:
    seen = matches.pieces[piece]
    try:
        mirror = split_into_sides(seen.outline * (1, -1), seen.colours, seen.inner_colours, seen.reliability)
    except NotAPiece:
        return False
    as_seen, turned_over = (mate_scores(matches, each, [piece]) for each in (seen, mirror))
    if np.isnan(as_seen).all() or np.isnan(turned_over).all():
        return False
    # Use medians, because a side's mate may be missing.
    return bool(np.nanmedian(turned_over) < min(_MAX_GOOD_COST, np.nanmedian(as_seen) - _MIRROR_MARGIN))
