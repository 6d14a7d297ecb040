"""Works out why a solution is not complete, in terms that the user can act on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jigcell.matching import NEUTRAL, Matches
from jigcell.matching.photo_faults import better_mirrored, find_duplicates, mirror_votes, mirrored_groups
from jigcell.matching.sides import Ids
from jigcell.solver.confidence import SURE
from jigcell.solver.fit_check import GridLine
from jigcell.solver.grid import as_grid, facing, holes_of
from jigcell.solver.solution import Solution

MAX_VOTERS = 4000
"""Only so many sides vote, to keep the search to about a second. That is every side of 1,000 pieces."""
CLEAR_MIRROR_GAIN = 10.0
"""Nats by which a mirror image must beat a piece to be named ahead of other causes. Face-up pieces gained up to 7."""
MAX_MISSING_LINES = 2
"""With more bad or empty grid lines than one row and one column, the whole layout is assumed to be wrong."""
# The two shares are assumed. benchmarks/not_whole.py checks the first.
MIN_EMPTY_SHARE = 0.75
"""A row with this share of holes counts as missing, since the solver may move a loose piece into it."""
MIN_SURE_SHARE = 0.3
"""With a smaller share of the pieces surely placed, the layout is too poor to show which pieces are foreign."""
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
class MissingLine:
    """A row or a column is missing just after this grid line. `after` is -1 for one before the first."""

    line: GridLine
    closed_up: bool
    """Whether the layout has pushed the two parts together, and so has no holes for the missing pieces."""


@dataclass(frozen=True)
class ForeignPieces:
    """These pieces seem to be of another puzzle."""

    pieces: tuple[int, ...]


@dataclass(frozen=True)
class FewPiecesFit:
    """The pieces are of several puzzles, or their outlines are too poor to match."""


Cause = RepeatedPieces | MirroredPhotos | MirroredPieces | MissingLine | ForeignPieces | FewPiecesFit


def likely_causes(matches: Matches, solution: Solution, photos: Sequence[int]) -> list[Cause]:
    """The likely causes, given each piece's photo. There are none if the solution is complete or no cause shows."""
    if solution.complete:
        return []
    photo_of = np.array(photos, np.intp)
    pairs = find_duplicates(matches, photo_of, np.flatnonzero(solution.confidence < SURE))
    # Repeated and mirrored pieces spoil the layout around them, so they explain its other faults too.
    causes: list[Cause] = [RepeatedPieces(tuple(pairs))] if pairs else []
    causes += _mirrored(matches, solution, photo_of)
    return causes or list(_missing_lines(solution)) or list(_single_pieces(matches, solution))


def _mirrored(matches: Matches, solution: Solution, photos: Ids) -> Iterator[Cause]:
    least_sure_first = np.argsort(np.repeat(solution.confidence, 4), kind="stable")
    votes = mirror_votes(matches, least_sure_first[:MAX_VOTERS])
    flipped = mirrored_groups(votes, photos)
    if any(np.sum(photos == photo) > 1 for photo in flipped):
        yield MirroredPhotos(tuple(flipped))
        return
    pieces = _mirrored_in_layout(matches, solution, CLEAR_MIRROR_GAIN)
    pieces.update(mirrored_groups(votes, np.arange(len(photos))))
    if pieces := pieces & _unsure_pieces(solution):
        yield MirroredPieces(tuple(sorted(pieces)))


def _missing_lines(solution: Solution) -> Iterator[Cause]:
    """A missing row either stays open, as a row of holes, or is closed up, leaving a grid line that does not fit."""
    for puzzle, layout in enumerate(solution.layouts):
        if 2 * len(layout.placements) < layout.rows * layout.cols:
            continue  # With most slots empty, even the size of the grid is a guess.
        lines = [MissingLine(line, True) for line in solution.fit.bad_lines if line.puzzle == puzzle]
        holes = [hole for hole in solution.holes if hole.puzzle == puzzle]
        for between_rows, counts, length in (
            (True, Counter(hole.row for hole in holes), layout.cols),
            (False, Counter(hole.col for hole in holes), layout.rows),
        ):
            empty = [index for index in sorted(counts) if counts[index] >= MIN_EMPTY_SHARE * length]
            lines += [MissingLine(GridLine(puzzle, between_rows, index - 1), False) for index in empty]
        if len(lines) <= MAX_MISSING_LINES:
            yield from lines


def _unsure_pieces(solution: Solution) -> set[int]:
    return set(np.flatnonzero(solution.confidence < SURE).tolist())


def _single_pieces(matches: Matches, solution: Solution) -> Iterator[Cause]:
    """In an otherwise sound layout, find the pieces that fit better mirrored, and those with no good join."""
    if np.mean(solution.confidence >= SURE) < MIN_SURE_SHARE:
        yield FewPiecesFit()
        return
    good_joins = Counter(side // 4 for join, cost in solution.joins.items() if cost < NEUTRAL for side in join)
    if mirrored := _mirrored_in_layout(matches, solution, 0) & _unsure_pieces(solution):
        yield MirroredPieces(tuple(sorted(mirrored)))
    if foreign := [piece for piece in sorted(_unsure_pieces(solution) - mirrored) if not good_joins[piece]]:
        yield ForeignPieces(tuple(foreign))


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
