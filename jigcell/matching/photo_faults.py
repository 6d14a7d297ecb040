"""Detects pieces that were photographed twice, or as mirror images: face down, or in a flipped photo."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from jigcell.geometry.curves import as_points, unit
from jigcell.matching.candidates import non_flat_sides
from jigcell.matching.matches import MIN_MATES, Matches, match
from jigcell.matching.mate_search import nearest_mates
from jigcell.matching.sides import Floats, Ids, Sides
from jigcell.matching.table import NEUTRAL, TYPICAL, best_mates

MAX_TRUE_SCORE = 6.0
"""A join counts as true within two standard deviations (3 nats each) of a typical true join."""
MIN_VOTE_MARGIN = 3.0
"""A side votes only if one handedness beats the other by one standard deviation of true joins, in nats."""
# The limits below are assumed. benchmarks/not_whole.py checks those on votes.
MIN_NET_VOTES = 4
"""Votes for mirroring, minus those against. A join casts two votes, and one join alone may be wrong."""
MIN_VOTE_RATIO = 2
"""The votes for a mirror image must also be over this multiple of those against."""
MAX_DISSENT = 0.15
"""The share of all votes that may still be unsatisfied after mirroring. In poor photos, about half are."""
MAX_REMATCHED = 500
"""Only so many pieces are matched afresh for a second vote, to keep it to a few seconds."""
SAMPLE_STEP = 8
"""Every eighth sample of a side is compared: 16 a side, enough to follow a tab."""
MAX_DUPLICATE_DISTANCE = 4.0
"""Two views of a piece differ by at most this multiple of a true join's RMS gap. Uncertain corners add to it."""
MAX_SHARE_OF_RIVAL = 0.5
"""Two views must also be at least twice as alike as either is to any third piece, since dies repeat their shapes."""
MAX_COLOUR_CHANGE = 8.0
"""The median difference in colour round two views of a piece, in CIELAB units, once an even cast is removed."""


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


def better_mirrored(matches: Matches, joins: list[tuple[int, int]], min_gain: float) -> set[int]:
    """The pieces in two or more of these joins whose mirror images fit well, and better by `min_gain` nats."""
    if not joins:
        return set()
    as_seen, mirrored = scores_in_place(matches, *np.transpose(joins))
    counts = np.bincount(np.ravel(joins) // 4, minlength=len(matches.pieces))
    better = (counts > 1) & (mirrored < MAX_TRUE_SCORE * counts) & (as_seen - mirrored > min_gain)
    return set(np.flatnonzero(better).tolist())


def mirror_votes(matches: Matches, voters: Ids) -> MirrorVotes:
    """Let each of these sides vote on whether it finds a better mate as it was seen, or mirrored."""
    count, sides = len(matches.sides), _with_mirror_images(matches.sides)
    joining = non_flat_sides(matches.sides)
    voters = np.intersect1d(voters, joining)
    a, b = nearest_mates(sides, voters + count, joining, MIN_MATES)
    apart = (a % count) // 4 != (b % count) // 4
    a, b = a[apart], b[apart]
    scores = matches.scores(sides, a, b)
    mirrored_mates, pairs = (best[voters + count, 0] for best in best_mates(a, b, scores, len(sides), 1))
    mirrored_scores = np.append(scores, np.inf)[pairs]

    first_choices = [next(iter(matches.table.mates[side].items()), (side, NEUTRAL)) for side in voters.tolist()]
    seen_mates = np.array([mate for mate, _ in first_choices], np.intp)
    seen_scores = np.array([cost for _, cost in first_choices]) - TYPICAL

    mirrored = mirrored_scores < seen_scores
    clear = np.abs(mirrored_scores - seen_scores) > MIN_VOTE_MARGIN
    clear &= np.minimum(mirrored_scores, seen_scores) < MAX_TRUE_SCORE
    return MirrorVotes(voters[clear] // 4, np.where(mirrored, mirrored_mates, seen_mates)[clear] // 4, mirrored[clear])


def mirrored_photos(matches: Matches, votes: MirrorVotes, photos: Ids) -> list[int]:
    """The photos that are mirror images of the rest.

    Matching evens out the photos' light and scale across their joins. A mirrored photo has no true join with the rest,
    so its corrections are wrong and silence the votes. Photos that no votes link are therefore matched afresh by shape.
    """
    flipped = mirrored_groups(votes, photos)
    if flipped or _all_linked(votes, photos):
        return flipped
    chosen = np.arange(0, len(photos), math.ceil(len(photos) / MAX_REMATCHED))
    by_shape = match([replace(matches.pieces[n], colours=None) for n in chosen], photos=photos[chosen].tolist())
    return mirrored_groups(mirror_votes(by_shape, np.arange(len(by_shape.sides))), photos[chosen])


def _all_linked(votes: MirrorVotes, photos: Ids) -> bool:
    """Whether enough votes tie together, as they were seen, all the photos of several pieces."""
    sizes = np.bincount(photos)
    ends = np.sort([photos[votes.piece], photos[votes.mate]], axis=0)
    net = coo_array((np.where(votes.mirrored, -1, 1), tuple(ends)), (len(sizes),) * 2).tocsr()
    labels = csgraph.connected_components(net >= MIN_NET_VOTES, directed=False)[1]
    return len(set(labels[sizes >= MIN_NET_VOTES])) < 2


def _with_mirror_images(sides: Sides) -> Sides:
    """The sides, followed by the mirror image of each. Those run backwards, so that outlines stay clockwise."""
    mirror_images = replace(
        sides,
        points=sides.points[:, ::-1].conj(),
        normals=sides.normals[:, ::-1].conj(),
        centres=sides.centres.conj(),
        ends=sides.ends[:, ::-1].conj(),
        colours=None if sides.colours is None else sides.colours[:, ::-1],
        print_features=None if sides.print_features is None else sides.print_features[:, ::-1],
        reliability=None if sides.reliability is None else sides.reliability[:, ::-1],
    )
    return sides.concatenate(mirror_images)


def mirrored_groups(votes: MirrorVotes, group_of: Ids) -> list[int]:
    """The groups of pieces to mirror so that most votes are satisfied. A group is a photo or one piece."""
    sizes = np.bincount(group_of)
    ends = np.stack([group_of[votes.piece], group_of[votes.mate]])
    across = ends[0] != ends[1]
    flipped = _spanning_forest_guess(ends[:, across], votes.mirrored[across], len(sizes))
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
    # Mirroring all the other groups instead would satisfy the same votes. The smaller part is the likelier mistake.
    if 2 * sizes[flipped].sum() > sizes.sum():
        flipped = ~flipped & (sizes > 0)
    return [int(group) for group in np.flatnonzero(flipped)]


def _spanning_forest_guess(ends: Ids, mirrored: NDArray[np.bool_], count: int) -> NDArray[np.bool_]:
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


def find_duplicates(matches: Matches, photos: Ids, suspects: Ids) -> list[tuple[int, int]]:
    """Pairs of pieces in different photos that have the same outline. At least one of each pair is a suspect."""
    sides = matches.sides
    if len(matches.pieces) < 2:
        return []
    outlines = (sides.points[:, :-1:SAMPLE_STEP] + sides.centres[:, None]).reshape(len(matches.pieces), 4, -1)
    # Each outline is listed four times, starting from each corner, and turned to match a circle that starts there.
    rings = np.stack([np.roll(outlines, -k, axis=1) for k in range(4)], axis=1).reshape(len(sides), -1)
    rings -= rings.mean(axis=1, keepdims=True)
    length = rings.shape[1]
    rings *= unit(rings @ np.exp(-2j * np.pi * np.arange(length) / length)).conj()[:, None]
    shapes = as_points(rings).reshape(len(rings), -1) / np.sqrt(length)

    # A piece's own four listings may all come before the two nearest other pieces.
    distances, nearest = map(np.asarray, KDTree(shapes).query(shapes[4 * suspects], 6))
    pairs = set()
    for piece, apart, listings in zip(suspects.tolist(), distances, nearest, strict=True):
        apart, listings = apart[listings // 4 != piece], listings[listings // 4 != piece]
        twin, turn = divmod(int(listings[0]), 4)
        rival = apart[listings // 4 != twin].min(initial=np.inf)
        alike = apart[0] < min(MAX_DUPLICATE_DISTANCE * matches.noise, MAX_SHARE_OF_RIVAL * rival)
        if alike and photos[twin] != photos[piece] and not _differ_in_print(sides, piece, twin, turn):
            pairs.add((min(piece, twin), max(piece, twin)))
    return sorted(pairs)


def _differ_in_print(sides: Sides, piece: int, twin: int, turn: int) -> bool:
    """Whether the colours round two outlines differ by more than light can explain. `turn` is the twin's first side."""
    if sides.colours is None:
        return False
    own, other = (sides.colours[4 * n + (np.arange(4) + k) % 4].reshape(-1, 3) for n, k in ((piece, 0), (twin, turn)))
    return bool(np.median(np.linalg.norm(own - other - np.median(own - other, axis=0), axis=1)) > MAX_COLOUR_CHANGE)
