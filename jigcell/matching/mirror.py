"""Evidence that pieces were seen as mirror images: they lay face down, or their photo was flipped."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from jigcell.matching.candidates import joining_sides
from jigcell.matching.matches import Matches
from jigcell.matching.schwartz_sharir import nearest_mates
from jigcell.matching.sides import Floats, Ids, Sides
from jigcell.matching.table import NEUTRAL, TYPICAL, best_mates

MATES_TRIED = 12
"""Mates measured for each mirrored side. It is the number that the matcher starts with."""
MAX_VOTE_SCORE = 6.0
"""A side votes only if its best join is within two standard deviations (3 nats each) of a typical true join."""
MIN_VOTE_LEAD = 3.0
"""A side votes only if one way round beats the other by one standard deviation of true joins, in nats."""


@dataclass(frozen=True, eq=False)
class MirrorVotes:
    """One row for each side that has a clear best mate."""

    piece: Ids
    mate: Ids
    """The piece that the best mate is on."""
    mirrored: NDArray[np.bool_]
    """Whether that join needs one of the two pieces to be mirrored."""


def scores_in_place(matches: Matches, a: Ids, b: Ids) -> tuple[Floats, Floats]:
    """For each piece, the total score of its joins among (a, b): as it was seen, and with its mirror image there.

    The mirror image takes the best of its four orientations. It scores infinity if none is possible.
    """
    count, sides = len(matches.pieces), _with_mirror_images(matches.sides)
    own, neighbour = np.append(a, b), np.append(b, a)
    pieces = own // 4
    as_seen = np.bincount(pieces, np.tile(matches.scores(sides, a, b), 2), count)
    mirrored = np.full(count, np.inf)
    for turn in range(4):
        # Mirroring reverses the order of a piece's sides.
        facing = len(matches.sides) + 4 * pieces + (turn - own) % 4
        clashes = np.bincount(pieces, sides.polarity[facing] * sides.polarity[neighbour] > 0, count)
        tried = clashes[pieces] == 0
        totals = np.bincount(pieces[tried], matches.scores(sides, facing[tried], neighbour[tried]), count)
        mirrored[pieces[tried]] = np.minimum(mirrored, totals)[pieces[tried]]
    return np.asarray(as_seen, np.float64), mirrored


def mirror_votes(matches: Matches, voters: Ids) -> MirrorVotes:
    """Whether each of these sides finds a better mate as it was seen, or mirrored."""
    count, sides = len(matches.sides), _with_mirror_images(matches.sides)
    joining = joining_sides(matches.sides)
    voters = np.intersect1d(voters, joining)
    a, b = nearest_mates(sides, voters + count, joining, MATES_TRIED)
    apart = (a % count) // 4 != (b % count) // 4
    a, b = a[apart], b[apart]
    scores = matches.scores(sides, a, b)
    mirrored_mates, pairs = (best[voters + count, 0] for best in best_mates(a, b, scores, len(sides), 1))
    mirrored_scores = np.append(scores, np.inf)[pairs]

    first_choices = [next(iter(matches.table.mates[side].items()), (side, NEUTRAL)) for side in voters.tolist()]
    seen_mates = np.array([mate for mate, _ in first_choices], np.intp)
    seen_scores = np.array([cost for _, cost in first_choices]) - TYPICAL

    mirrored = mirrored_scores < seen_scores
    clear = np.abs(mirrored_scores - seen_scores) > MIN_VOTE_LEAD
    clear &= np.minimum(mirrored_scores, seen_scores) < MAX_VOTE_SCORE
    return MirrorVotes(voters[clear] // 4, np.where(mirrored, mirrored_mates, seen_mates)[clear] // 4, mirrored[clear])


def _with_mirror_images(sides: Sides) -> Sides:
    """The sides, followed by the mirror image of each. Those run backwards, so that outlines stay clockwise."""
    mirror_images = replace(
        sides,
        points=sides.points[:, ::-1].conj(),
        normals=sides.normals[:, ::-1].conj(),
        centres=sides.centres.conj(),
        ends=sides.ends[:, ::-1].conj(),
        colours=None if sides.colours is None else sides.colours[:, ::-1],
    )
    return sides.followed_by(mirror_images)
