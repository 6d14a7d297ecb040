"""Works out why a solution is not complete, in terms that the user can act on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jigcell.matching import NEUTRAL, Matches
from jigcell.matching.photo_faults import (
    better_mirrored,
    find_duplicates,
    mirror_votes,
    mirrored_groups,
    mirrored_photos,
)
from jigcell.matching.sides import Ids
from jigcell.options import NO_HINTS, BoxHints
from jigcell.solver.census import BorderCensus, border_census, lacks_corners, lacks_tabs
from jigcell.solver.confidence import SURE
from jigcell.solver.grid import as_grid, facing, holes_of
from jigcell.solver.missing_lines import MissingLine, missing_lines
from jigcell.solver.solution import Solution
from jigcell.solver.sure_groups import NEARLY_FULL, SureGroups, sure_groups

MAX_VOTERS = 4000
"""Only so many sides vote, to keep the search to about a second. That is every side of 1,000 pieces."""
CLEAR_MIRROR_GAIN = 10.0
"""Nats by which a mirror image must beat a piece to be named ahead of other causes. Face-up pieces gained up to 7."""
# The limits below are assumed.
MIN_SURE_SHARE = 0.3
"""With a smaller share of the pieces surely placed, the layout is too poor to show which pieces are foreign."""
MAX_MISSING_SHARE = 0.15
"""With a larger share of a puzzle missing, the pieces are only a part of it. A box's count is rounded by less."""
FEW_MISSING = 4
"""So many holes need no explanation, even in a small puzzle."""
MANY_SPOILED = 4
MAX_HOLES_TRIED = 50
"""Leftover pieces are tried in only so many holes, to keep the search within a second or so."""


@dataclass(frozen=True)
class RepeatedPieces:
    """Each pair is one piece in two photos."""

    pairs: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class MirroredPhotos:
    """These photos are mirror images of the rest. Shapes cannot tell which of the two groups is the right way round."""

    photos: tuple[int, ...]


@dataclass(frozen=True)
class MirroredPieces:
    pieces: tuple[int, ...]


@dataclass(frozen=True)
class ForeignPieces:
    """These pieces seem to be of another puzzle."""

    pieces: tuple[int, ...]


@dataclass(frozen=True)
class PartOfPuzzle:
    missing: int | None = None
    """About how many pieces are missing, if the box's count or a closed frame says so."""


@dataclass(frozen=True)
class NoGrid:
    """The pieces do not have four corners and four neighbours each."""


@dataclass(frozen=True)
class NoTabs:
    """The pieces are tiles with straight or wavy sides, which are too much alike to match."""


@dataclass(frozen=True)
class PoorOutlines:
    """Most pieces cannot be placed, and the photos are at fault rather than the box."""

    box_seems_whole: bool


@dataclass(frozen=True)
class SpoiledPieces:
    """These pieces are not surely placed, and their edges did not show well."""

    pieces: tuple[int, ...]


@dataclass(frozen=True)
class LostPieces:
    """There are slots for things that the photos show, but that were not taken for pieces."""


@dataclass(frozen=True)
class FewPiecesFit:
    """The pieces do not have the corners and border of one puzzle, so they may be of several."""


Cause = (
    RepeatedPieces
    | MirroredPhotos
    | MirroredPieces
    | MissingLine
    | ForeignPieces
    | PartOfPuzzle
    | NoGrid
    | NoTabs
    | PoorOutlines
    | SpoiledPieces
    | LostPieces
    | FewPiecesFit
)


@dataclass(frozen=True)
class PhotoFaults:
    """What went wrong in finding the pieces."""

    spoiled: frozenset[int] = frozenset()
    """The pieces whose edges did not show well."""
    lost: int = 0
    """How many things were left out that may be pieces."""


NO_FAULTS = PhotoFaults()


def likely_causes(
    matches: Matches,
    solution: Solution,
    photos: Sequence[int],
    hints: BoxHints = NO_HINTS,
    faults: PhotoFaults = NO_FAULTS,
) -> list[Cause]:
    """The likely causes, given each piece's photo. There are none if the solution is complete or no cause shows."""
    if solution.complete:
        return []
    groups, count = sure_groups(matches, solution), len(matches.pieces)
    if lacks_tabs(matches):
        return [NoTabs()]
    if not groups.credible and lacks_corners(matches):
        return [NoGrid()]
    photo_of = np.array(photos, np.intp)
    pairs = find_duplicates(matches, photo_of, np.flatnonzero(solution.confidence < SURE))
    # Repeated and mirrored pieces spoil the layout around them, so they explain its other faults too.
    causes: list[Cause] = [RepeatedPieces(tuple(pairs))] if pairs else []
    causes += _mirrored(matches, solution, photo_of)
    if causes:
        return causes

    expected = hints.size[0] * hints.size[1] if hints.size else hints.pieces
    census = border_census(matches, faults.spoiled, faults.lost)
    missing = None
    if expected and not _contradicted(expected, solution, groups, census, faults):
        missing = expected - count - faults.lost
    if lines := missing_lines(solution, missing, faults.lost):
        return list(lines)
    if part := _part_of_puzzle(solution, groups, census, faults, missing):
        return [part]
    unsure = _unsure_pieces(solution) - {p.piece for island in groups.islands for p in island.placements}
    if groups.credible and len(groups.loose) < (1 - MIN_SURE_SHARE) * count and len(unsure) < count:
        return list(_single_pieces(matches, solution, unsure, faults))
    if faults.lost > MAX_MISSING_SHARE * count:
        return [LostPieces()]
    whole = census.like_one_puzzle if missing is None else abs(missing) <= MAX_MISSING_SHARE * count
    if not whole and 2 * len(unsure & faults.spoiled) <= len(unsure):
        return [FewPiecesFit()]
    if 0 < len(unsure) < MIN_SURE_SHARE * count and unsure & faults.spoiled:
        return list(_single_pieces(matches, solution, unsure, faults))
    return [PoorOutlines(whole)]


def _contradicted(
    expected: int, solution: Solution, groups: SureGroups, census: BorderCensus, faults: PhotoFaults
) -> bool:
    """Whether a credible layout shows the box's count to be wrong: it needs more pieces, or closes with far fewer."""
    layouts, count = [solution.layouts[puzzle] for puzzle in groups.credible], len(solution.confidence)
    if not layouts:
        return False
    slots = sum(layout.rows * layout.cols for layout in layouts)
    if expected < (1 - MAX_MISSING_SHARE) * slots:
        return True
    if expected <= count + faults.lost and missing_lines(solution, None, faults.lost):
        return True
    closed = census.corners == 4 * len(layouts) and not solution.fit.bad_lines
    return closed and NEARLY_FULL * count <= slots < (1 - MAX_MISSING_SHARE) * expected


def _mirrored(matches: Matches, solution: Solution, photos: Ids) -> Iterator[Cause]:
    least_sure_first = np.argsort(np.repeat(solution.confidence, 4), kind="stable")
    votes = mirror_votes(matches, least_sure_first[:MAX_VOTERS])
    flipped = mirrored_photos(matches, votes, photos)
    if any(np.sum(photos == photo) > 1 for photo in flipped):
        yield MirroredPhotos(tuple(flipped))
        return
    pieces = _mirrored_in_layout(matches, solution, CLEAR_MIRROR_GAIN)
    pieces.update(mirrored_groups(votes, np.arange(len(photos))))
    if pieces := pieces & _unsure_pieces(solution):
        yield MirroredPieces(tuple(sorted(pieces)))


def _part_of_puzzle(
    solution: Solution, groups: SureGroups, census: BorderCensus, faults: PhotoFaults, missing: int | None
) -> PartOfPuzzle | None:
    """By the box's count if it is known; else by the room in the layout, or by a lack of border pieces."""
    count = len(solution.confidence)
    if missing is not None:
        return PartOfPuzzle(missing) if missing > MAX_MISSING_SHARE * (count + missing) else None
    layouts = [solution.layouts[puzzle] for puzzle in groups.credible]
    slots = sum(layout.rows * layout.cols for layout in layouts)
    room = slots - count - faults.lost
    if room > max(MAX_MISSING_SHARE * slots, FEW_MISSING):
        return PartOfPuzzle(room if census.corners == 4 * len(layouts) else None)
    well_seen = 2 * len(faults.spoiled) < count
    return PartOfPuzzle() if census.like_a_part and well_seen and (room > FEW_MISSING or not layouts) else None


def _unsure_pieces(solution: Solution) -> set[int]:
    return set(np.flatnonzero(solution.confidence < SURE).tolist())


def _single_pieces(matches: Matches, solution: Solution, unsure: set[int], faults: PhotoFaults) -> Iterator[Cause]:
    """In an otherwise sound layout, find the pieces that fit better mirrored, were seen badly, or have no good join."""
    good_joins = Counter(side // 4 for join, cost in solution.joins.items() if cost < NEUTRAL for side in join)
    if mirrored := _mirrored_in_layout(matches, solution, 0) & unsure:
        yield MirroredPieces(tuple(sorted(mirrored)))
    # A piece that is left over from a full layout has no slot to go to, however well it is photographed.
    surplus = set() if solution.holes else set(solution.strays)
    # Several strays with a hole each are hardly all foreign.
    unmatched = set(solution.strays) if 1 < len(solution.strays) <= len(solution.holes) else set()
    ill_fitting = {piece for piece in _blamed(solution, unsure, mirrored, faults) if good_joins[piece]}
    spoiled = (unsure & (faults.spoiled | unmatched) | ill_fitting) - mirrored - surplus
    foreign = {piece for piece in unsure - mirrored - spoiled if not good_joins[piece]}
    if len(spoiled) > MANY_SPOILED:  # In such photos, a piece with a slot but no good join is just one more.
        spoiled, foreign = spoiled | (foreign - surplus), foreign & surplus
    if spoiled:
        yield SpoiledPieces(tuple(sorted(spoiled)))
    if foreign:
        yield ForeignPieces(tuple(sorted(foreign)))
    if faults.lost and len(solution.holes) > len(solution.strays):
        yield LostPieces()


def _blamed(solution: Solution, unsure: set[int], explained: set[int], faults: PhotoFaults) -> set[int]:
    """Both pieces at each poor join of an unsure piece, unless one has far more poor joins and so is the culprit."""
    poor = [(a // 4, b // 4) for (a, b), cost in solution.joins.items() if cost >= NEUTRAL]
    poor = [pair for pair in poor if explained.isdisjoint(pair)]
    counts = Counter(piece for pair in poor for piece in pair)
    ends = (end for pair in poor if not unsure.isdisjoint(pair) for end in (pair, pair[::-1]))
    return {piece for piece, other in ends if piece in faults.spoiled or counts[other] < counts[piece] + 2}


def _mirrored_in_layout(matches: Matches, solution: Solution, min_gain: float) -> set[int]:
    """The pieces whose mirror images fit their slots, or a hole if they are left over, by `min_gain` nats better."""
    pieces = better_mirrored(matches, list(solution.joins), min_gain)
    grid = as_grid(solution.layouts)
    for hole in holes_of(grid)[: MAX_HOLES_TRIED if solution.strays else 0]:
        around = [(k, side) for k, side in enumerate(facing(grid, hole)) if side is not None and side >= 0]
        # A leftover has no orientation yet, so it is compared with its mirror image in all four.
        fitting = set(solution.strays)
        for turn in range(4):
            joins = [(4 * piece + (k + turn) % 4, side) for piece in fitting for k, side in around]
            fitting &= better_mirrored(matches, joins, min_gain)
        pieces |= fitting
    return pieces
