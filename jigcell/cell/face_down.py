"""Finds the pieces that lie face down.

The doubtful pieces are matched again by shape, together with their mirror images. Each likely join then says that two
pieces lie the same way up or opposite ways, and two-colouring that graph splits them into two groups. Shape cannot tell
which group is face up. Print does, or else a clear majority.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from jigcell.cell.two_colouring import Cluster, Link, two_colour
from jigcell.matching import COST_CAP, NEUTRAL, Matches, match
from jigcell.matching.sides import Floats, Ids
from jigcell.matching.table import ScoreTable
from jigcell.solver.costs import Costs
from jigcell.solver.loops import join_beliefs
from jigcell.vision.colours import LIGHTNESS_WEIGHT
from jigcell.vision.piece import NotAPiece, Piece, split_into_sides

FACE_DOWN = "it lies face down"
PERHAPS_FACE_DOWN = "it may lie face down"
OTHER_WAY_UP = "it lies the other way up from"
"""The reasons for setting a piece aside. The last is followed by the numbers of other pieces."""

_FACE_UP = -1
"""The graph's node for face up. Evidence from colour links pieces to it."""

# Evidence and costs are in nats. Chosen by trial on generated puzzles; benchmarks/face_down.py checks them.
_SURE, _LIKELY = 8.0, 3.0
_PRINT_EVIDENCE, _CARD_EVIDENCE = 1000.0, -7.0
"""Print settles the matter. The colour of card does not, because a picture may have it too."""
_NO_JOIN_COST = 26.0
_LIKELY_JOIN, _SURE_JOIN = 0.1, 0.9
_MIN_DOUBTED, _MAX_DOUBTED = 30, 1000
"""The worst-fitting pieces are always doubted, because a nearly symmetric piece fits its slot face down."""
_MIN_LEAD, _MIN_LEAD_SHARE = 2, 0.15
"""A group is taken to be face up if it outnumbers the other by so many pieces, and by this share of both together."""
_MIN_CLUSTER_SHARE = 0.2
"""The majority in a smaller cluster of joined pieces means nothing: poor outlines make such clusters by chance."""
_FEW_UNLINKED, _MAX_UNLINKED_SHARE = 4, 0.05
"""With more pieces than both together outside the large clusters, the outlines are too poor to be sure of any."""
# Colours are CIELAB. These are assumed.
_MAX_PLAIN_VARIATION, _MIN_PRINT_VARIATION = 3.0, 6.0
_MIN_PRINTED_SHARE = 0.2
_CARD_COLOURS = (35, -4, 0), (85, 12, 28)
"""The least and greatest values for grey or brown card."""

Tie = tuple[frozenset[int], frozenset[int]]


@dataclass(frozen=True)
class FaceDown:
    sure: frozenset[int]
    suspects: frozenset[int]
    """Pieces that are likely to be face down, but are worth trying."""
    ties: tuple[Tie, ...]
    """Pairs of groups that lie opposite ways up, with nothing to show which of the two is face down."""

    def reasons(self) -> dict[int, str]:
        """Why each of these pieces would be set aside."""
        reasons = dict.fromkeys(self.suspects, PERHAPS_FACE_DOWN) | dict.fromkeys(self.sure, FACE_DOWN)
        for tie in self.ties:
            for group, others in (tie, tie[::-1]):
                reasons |= dict.fromkeys(group, f"{OTHER_WAY_UP} {_listed(sorted(others))}")
        return dict(sorted(reasons.items()))


def _listed(pieces: Sequence[int], limit: int = 5) -> str:
    *first, last = [*map(str, pieces[:limit]), *([f"{len(pieces) - limit} more"] if len(pieces) > limit else [])]
    return f"pieces {', '.join(first)} and {last}" if first else f"piece {last}"


def find_face_down(matches: Matches, lost: Collection[int] = ()) -> FaceDown:
    """The `lost` pieces are left out, since one may be an earlier view of a piece that has been turned over."""
    present = [piece for piece in range(len(matches.pieces)) if piece not in lost]
    links = _links(matches, present)
    firm, loose = (two_colour([_FACE_UP, *present], links, evidence) for evidence in (_SURE, _LIKELY))
    sure, ties = _split(firm, len(present))
    likely = frozenset() if _fragmented(loose, len(present)) else _split(loose, len(present))[0]
    if _fragmented(firm, len(present)):
        return FaceDown(frozenset(), sure | likely, ())
    return FaceDown(sure, likely.difference(sure, *(group for tie in ties for group in tie)), ties)


def _fragmented(clusters: Sequence[Cluster], piece_count: int) -> bool:
    sizes = (len(one) + len(other) for one, other in clusters)
    unlinked = sum(size for size in sizes if size < _MIN_CLUSTER_SHARE * piece_count)
    return unlinked > _FEW_UNLINKED + _MAX_UNLINKED_SHARE * piece_count


def _split(clusters: Sequence[Cluster], piece_count: int) -> tuple[frozenset[int], tuple[Tie, ...]]:
    """The face-down pieces of these clusters, and the ties."""
    down: set[int] = set()
    ties: list[Tie] = []
    for groups in clusters:
        fewer, more = sorted(groups, key=len)
        count = len(fewer) + len(more)
        if _FACE_UP in fewer or _FACE_UP in more:
            down |= more if _FACE_UP in fewer else fewer
        elif fewer and count >= _MIN_CLUSTER_SHARE * piece_count:
            # Pieces outside the cluster may all side with the fewer, so a narrow lead must allow for them.
            lead = len(more) - len(fewer) - min(piece_count - count, _MIN_LEAD)
            if lead >= max(_MIN_LEAD, _MIN_LEAD_SHARE * count):
                down |= fewer
            else:
                ties.append((frozenset(fewer), frozenset(more)))
    return frozenset(down), tuple(ties)


def _links(matches: Matches, present: Sequence[int]) -> list[Link]:
    """All the evidence, from joins and from colour."""
    printed, card = _printed_and_card(matches.pieces, present)
    links = [*_join_links(matches, present, printed), *((_FACE_UP, piece, _PRINT_EVIDENCE) for piece in printed)]
    # Card counts once for a group of joined pieces, or a large grey area of the picture would outweigh its joins.
    clusters = two_colour([_FACE_UP, *present], links, _SURE)
    groups = (group for one, other in clusters if _FACE_UP not in one | other for group in (one, other))
    return links + [(_FACE_UP, min(group), _CARD_EVIDENCE) for group in groups if group and group <= card]


def _join_links(matches: Matches, present: Sequence[int], printed: set[int]) -> Iterator[Link]:
    """The evidence from the sure joins as they were seen, and from matching the doubtful pieces with mirror images."""
    beliefs = join_beliefs(Costs(matches.table, absent=set(range(len(matches.pieces))).difference(present)))
    costs = matches.table.cost(*beliefs.joins.T)
    sure = (beliefs.probability > _SURE_JOIN) & (costs < NEUTRAL)
    joins, costs = beliefs.joins[sure], costs[sure]
    doubted = _doubted(matches.table, present, joins, costs)
    if printed.issuperset(doubted):
        rematched = set()
    else:  # Their neighbours close the loops, and link them to the rest.
        rematched = {*doubted, *(joins // 4)[np.isin(joins // 4, doubted).any(axis=1)].ravel().tolist()}
    # The second matching replaces the first, except beside print, where only the first could use colour.
    replaced = rematched - printed
    for (a, b), cost in zip((joins // 4).tolist(), costs.tolist(), strict=True):
        if a not in replaced or b not in replaced:
            yield a, b, _NO_JOIN_COST - cost
    yield from _mirror_links(matches.pieces, sorted(rematched))


def _doubted(table: ScoreTable, present: Sequence[int], joins: Ids, costs: Floats) -> list[int]:
    """The pieces with a side that is in none of these sure joins, and those that fit worst."""
    side_costs = np.where(table.flat, 0, COST_CAP)
    side_costs[joins] = costs[:, None]
    by_piece, joining = side_costs.reshape(-1, 4), ~table.flat.reshape(-1, 4)
    mean_cost, unjoined = by_piece.sum(axis=1) / np.maximum(joining.sum(axis=1), 1), by_piece.max(axis=1) >= COST_CAP
    worst_first = sorted(present, key=lambda piece: -mean_cost[piece])
    return [piece for rank, piece in enumerate(worst_first) if rank < _MIN_DOUBTED or unjoined[piece]][:_MAX_DOUBTED]


def _mirror_links(pieces: Sequence[Piece], chosen: Sequence[int]) -> Iterator[Link]:
    """Match the chosen pieces by shape, each as it was seen and mirrored."""
    views = {number: both for number in chosen if (both := _both_ways_up(pieces[number]))}
    if len(views) < 2:
        return
    numbers = list(views)
    table = match([view for both in views.values() for view in both], rectified=True).table
    beliefs = join_beliefs(Costs(table))
    # Views 2n and 2n + 1 are of one piece, so a side's id is 8 * piece + 4 * mirrored + side.
    likely = (beliefs.probability > _LIKELY_JOIN) & (beliefs.joins[:, 0] // 8 != beliefs.joins[:, 1] // 8)
    if not likely.any():
        return
    joins = beliefs.joins[likely]
    # Every join is found twice: once as its own mirror image.
    evidence = beliefs.probability[likely] * _margins(table, joins, beliefs.in_loop[likely]) / 2
    for (a, b), each in zip(joins.tolist(), evidence.tolist(), strict=True):
        yield numbers[a // 8], numbers[b // 8], -each if (a ^ b) & 4 else each


def _both_ways_up(piece: Piece) -> list[Piece]:
    """The piece and its mirror image, without colour, and with fresh corners: false joins may have moved them."""
    try:
        return [split_into_sides(piece.outline * (1, y), reliability=piece.reliability) for y in (1, -1)]
    except NotAPiece:
        return []


def _margins(table: ScoreTable, joins: Ids, in_loop: Floats) -> Floats:
    """By how much each join beats the same two pieces with one turned over.

    A join that closes no loop may be a chance match, so it must also beat its own runner-up, and a typical one.
    """
    rival = np.full(len(joins), _NO_JOIN_COST)
    runner_up = rival.copy()
    for own, other in (joins.T, joins.T[::-1]):
        turned_over = ((other & ~3) ^ 4)[:, None] + np.arange(4)
        rival = np.minimum(rival, table.cost(own[:, None], turned_over).min(axis=1))
        for row, (side, mate) in enumerate(zip(own.tolist(), other.tolist(), strict=True)):
            best_two = islice(table.mates[side].items(), 2)
            runner_up[row] = min([runner_up[row], *(cost for each, cost in best_two if each != mate)])
    by_chance = np.minimum(rival, np.minimum(runner_up, np.median(runner_up)))
    return np.asarray(np.maximum(in_loop * rival + (1 - in_loop) * by_chance - table.cost(*joins.T), 0))


def _printed_and_card(pieces: Sequence[Piece], present: Sequence[int]) -> tuple[set[int], set[int]]:
    """The pieces that clearly show print, and those that look like bare card. Both are empty for a blank puzzle."""
    printed, card = set(), set()
    for number in present:
        piece = pieces[number]
        colours = piece.colours if piece.inner_colours is None else piece.inner_colours
        if colours is None:
            continue
        usual = np.median(colours, axis=0)
        # A percentile, so that a glint, a wall or a letter on the back is not taken for print.
        variation = np.percentile(np.linalg.norm((colours - usual) * LIGHTNESS_WEIGHT, axis=1), 70)
        if variation > _MIN_PRINT_VARIATION:
            printed.add(number)
        elif variation < _MAX_PLAIN_VARIATION and (usual == np.clip(usual, *_CARD_COLOURS)).all():
            card.add(number)
    return (printed, card) if len(printed) >= _MIN_PRINTED_SHARE * len(present) else (set(), set())
