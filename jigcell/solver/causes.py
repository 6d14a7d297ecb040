"""Works out why a solution is not complete, in terms of what the user can put right."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jigcell.matching import NEUTRAL, Matches
from jigcell.matching.duplicates import find_duplicates
from jigcell.matching.mirror import mirror_votes
from jigcell.matching.sides import Ids
from jigcell.solver.confidence import SURE
from jigcell.solver.fit_check import GridLine
from jigcell.solver.mirrored import mirrored_groups, mirrored_in_layout
from jigcell.solver.solution import Solution

MAX_VOTERS = 4000
"""Only so many sides vote, to keep the search to about a second. That is every side of 1,000 pieces."""
CLEAR_MIRROR_GAIN = 10.0
"""Nats by which a mirror image must beat a piece to be named ahead of other causes. Face-up pieces gained up to 7."""
MAX_MISSING_LINES = 2
"""A layout with more bad or empty grid lines than a row and a column is taken to be wrong throughout."""
MIN_EMPTY_SHARE = 0.75
"""A row counts as missing from this share of holes up, since the solver may move a loose piece into it."""
MIN_SURE_SHARE = 0.3
"""With a smaller share of the pieces surely placed, the layout is too poor to show which pieces are foreign."""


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
    """`photos` has each piece's photo. The list is empty if the solution is complete, or no known cause shows."""
    if solution.complete:
        return []
    photo_of = np.array(photos, np.intp)
    # Repeated and mirrored pieces wreck the layout round them, so they explain whatever else is wrong with it.
    causes = [*_repeated(matches, solution, photo_of), *_mirrored(matches, solution, photo_of)]
    return causes or list(_missing_lines(solution)) or list(_single_pieces(matches, solution))


def _repeated(matches: Matches, solution: Solution, photos: Ids) -> Iterator[Cause]:
    if pairs := find_duplicates(matches, photos, np.flatnonzero(solution.confidence < SURE)):
        yield RepeatedPieces(tuple(pairs))


def _mirrored(matches: Matches, solution: Solution, photos: Ids) -> Iterator[Cause]:
    least_sure_first = np.argsort(np.repeat(solution.confidence, 4), kind="stable")
    votes = mirror_votes(matches, least_sure_first[:MAX_VOTERS])
    flipped = mirrored_groups(votes, photos)
    if any(np.sum(photos == photo) > 1 for photo in flipped):
        yield MirroredPhotos(tuple(flipped))
        return
    pieces = mirrored_in_layout(matches, solution, CLEAR_MIRROR_GAIN)
    pieces.update(mirrored_groups(votes, np.arange(len(photos))))
    if pieces := pieces & _not_sure(solution):
        yield MirroredPieces(tuple(sorted(pieces)))


def _missing_lines(solution: Solution) -> Iterator[Cause]:
    """A missing row either stays open, as a row of holes, or is closed up, leaving a grid line that does not fit."""
    for puzzle, layout in enumerate(solution.layouts):
        if 2 * len(layout.placements) < layout.rows * layout.cols:
            continue  # With most places empty, even the size of the grid is a guess.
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


def _not_sure(solution: Solution) -> set[int]:
    return set(np.flatnonzero(solution.confidence < SURE).tolist())


def _single_pieces(matches: Matches, solution: Solution) -> Iterator[Cause]:
    """In a layout that is otherwise sound: pieces that fit any better mirrored, and pieces with no good join."""
    if np.mean(solution.confidence >= SURE) < MIN_SURE_SHARE:
        yield FewPiecesFit()
        return
    good_joins = Counter(side // 4 for join, cost in solution.joins.items() if cost < NEUTRAL for side in join)
    if mirrored := mirrored_in_layout(matches, solution, 0) & _not_sure(solution):
        yield MirroredPieces(tuple(sorted(mirrored)))
    if foreign := [piece for piece in sorted(_not_sure(solution) - mirrored) if not good_joins[piece]]:
        yield ForeignPieces(tuple(foreign))
