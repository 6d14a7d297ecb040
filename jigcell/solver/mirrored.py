"""Decides which photos and pieces are mirror images of the rest."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from jigcell.matching import Matches
from jigcell.matching.mirror import MirrorVotes, scores_in_place
from jigcell.matching.sides import Ids
from jigcell.solver.grid import as_board, facing, holes_of
from jigcell.solver.solution import Solution

MIN_NET_VOTES = 4
"""Votes for a mirror image, less those against. Both sides of a join vote, and one join may be of look-alikes."""
MIN_VOTE_RATIO = 2
"""The votes for a mirror image must also be over this multiple of those against."""
MAX_DISSENT = 0.15
"""The share of all votes that may still be unmet after mirroring. In poor photos, about half are."""
MAX_MIRRORED_SCORE = 6.0
"""A mirror image fits a place if its mean join is within two standard deviations (3 nats each) of a true join."""
MAX_HOLES_TRIED = 50
"""Leftover pieces are tried in only so many holes, to keep the search within a second or so."""


def mirrored_groups(votes: MirrorVotes, group_of: Ids) -> list[int]:
    """The groups of pieces to mirror so that most votes are met. A group is a photo or one piece."""
    sizes = np.bincount(group_of)
    ends = np.stack([group_of[votes.piece], group_of[votes.mate]])
    across = ends[0] != ends[1]
    flipped = _along_strongest_links(ends[:, across], votes.mirrored[across], len(sizes))
    while True:  # Mirror whichever group gains most, until none gains clearly.
        unmet = votes.mirrored ^ flipped[ends[0]] ^ flipped[ends[1]]
        in_favour = np.bincount(ends[:, across & unmet].ravel(), minlength=len(sizes))
        against = np.bincount(ends[:, across & ~unmet].ravel(), minlength=len(sizes))
        gains = np.where(in_favour > MIN_VOTE_RATIO * against, in_favour - against, 0)
        if gains.max() < MIN_NET_VOTES:
            break
        flipped[gains.argmax()] ^= True
    if unmet.sum() > MAX_DISSENT * len(unmet):
        return []
    # Mirroring every other group instead would meet the same votes. The smaller part is the likelier mistake.
    if 2 * sizes[flipped].sum() > sizes.sum():
        flipped = ~flipped & (sizes > 0)
    return [int(group) for group in np.flatnonzero(flipped)]


def _along_strongest_links(ends: Ids, mirrored: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
    """A first guess at the mirrored groups, from a maximum spanning forest of the net votes between pairs of groups.

    Several mirrored photos agree with each other, so mirroring any one of them alone would gain nothing.
    """
    net = Counter[tuple[int, int]]()
    for (first, second), vote in zip(np.sort(ends, axis=0).T.tolist(), mirrored.tolist(), strict=True):
        net[first, second] += 1 if vote else -1
    tree, flipped = np.arange(count), np.zeros(count, np.bool_)
    for (first, second), votes in sorted(net.items(), key=lambda link: -abs(link[1])):
        if abs(votes) >= MIN_NET_VOTES and tree[first] != tree[second]:
            joining = tree == tree[second]
            flipped[joining] ^= flipped[first] ^ flipped[second] ^ (votes > 0)
            tree[joining] = tree[first]
    return flipped


def mirrored_in_layout(matches: Matches, solution: Solution, min_gain: float) -> set[int]:
    """The placed pieces whose mirror images fit their places, and the leftovers whose mirror images fit a hole.

    A mirror image must beat the piece as it was seen by `min_gain` nats.
    """
    a, b = np.array(list(solution.joins), np.intp).reshape(-1, 2).T
    pieces = _better_mirrored(matches, a, b, min_gain)
    board = as_board(solution.layouts)
    for hole in holes_of(board)[: MAX_HOLES_TRIED if solution.strays else 0]:
        around = [(way, side) for way, side in enumerate(facing(board, hole)) if side is not None and side >= 0]
        # A leftover has no orientation yet, so it is compared with its mirror image in all four.
        fitting = set(solution.strays)
        for turn in range(4):
            joins = [(4 * piece + (way + turn) % 4, side) for piece in fitting for way, side in around]
            a, b = np.array(joins, np.intp).reshape(-1, 2).T
            fitting &= _better_mirrored(matches, a, b, min_gain)
        pieces |= fitting
    return pieces


def _better_mirrored(matches: Matches, a: Ids, b: Ids, min_gain: float) -> set[int]:
    if not len(a):
        return set()
    as_seen, mirrored = scores_in_place(matches, a, b)
    joins = np.bincount(np.append(a, b) // 4, minlength=len(matches.pieces))
    better = (joins > 1) & (mirrored < MAX_MIRRORED_SCORE * joins) & (as_seen - mirrored > min_gain)
    return set(np.flatnonzero(better).tolist())
