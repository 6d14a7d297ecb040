"""When the frame's tour fails, the search recovers from islands, and claims no more than it knows."""

from functools import cache

import numpy as np
import pytest

from jigcell.matching import TYPICAL
from jigcell.options import BoxHints
from jigcell.solver import solve
from jigcell.solver.confidence import SURE
from jigcell.solver.costs import Costs
from jigcell.solver.grid import as_grid, slot_at, slots_by_piece
from jigcell.solver.islands import Islands
from jigcell.solver.layout import joins_of
from jigcell.solver.loops import join_beliefs
from jigcell.solver.weak import join_set
from tests.boxes import in_place, matched_box, true_joins

ROWS, COLS = 8, 10


@cache
def puzzle():
    box, matches = matched_box(ROWS, COLS)
    return box, matches, set(true_joins(box, matches))


def blurred(lead, seed=0):
    """Matches in which a true join beats a chance one by only this many standard deviations."""
    _, matches, true = puzzle()
    pairs = matches.candidate_pairs()[0]
    wrong = np.array([pair not in true for pair in map(tuple, pairs.tolist())])
    return matches.with_costs(pairs, TYPICAL + 3 * (np.random.default_rng(seed).normal(size=len(pairs)) + lead * wrong))


def where(test):
    return [number for number, known in enumerate(puzzle()[0]) if test(known.slot.row, known.slot.col)]


def sizes(solution):
    return [(layout.rows, layout.cols) for layout in solution.layouts]


def test_loops_find_the_true_joins_where_many_first_choices_are_wrong():
    matches, true = blurred(2.5), puzzle()[2]
    assert sum(next(iter(matches.table.mates[a])) == b for a, b in true) < 0.75 * len(true)
    beliefs = join_beliefs(Costs(matches.table))
    believed = set(map(tuple, beliefs.joins[beliefs.probability > 0.5].tolist()))
    assert len(believed ^ true) < 0.05 * len(true)


def test_poor_scores_are_solved_without_a_frame():
    absent = where(lambda row, col: (row, col) in {(0, 0), (0, 5), (4, 4)})
    solution = solve(blurred(2.5), absent=absent)
    assert (sizes(solution), in_place(puzzle()[0], solution.layouts)) == ([(ROWS, COLS)], ROWS * COLS - 3)


def test_a_merge_sets_loose_a_piece_that_was_merged_wrongly():
    _, matches, true = puzzle()
    grid = as_grid(solve(matches).layouts)
    left, right = (
        {slot_at(0, r, c): grid[slot_at(0, r, c)] for r in range(7) for c in cols} for cols in ((0, 1), (2, 3))
    )
    left[slot_at(0, 3, 2)] = grid[slot_at(0, 7, 7)]
    islands = Islands(Costs(matches.table), [left, right])
    islands.merge_by_seams()
    assert [len(island) for island in islands.largest_first()] == [27, 1, 1]
    assert join_set(*islands.largest_first()) <= true


def test_a_piece_with_two_spoiled_sides_is_placed_by_the_others():
    box, matches, _ = puzzle()
    [piece] = where(lambda row, col: (row, col) == (3, 3))
    pairs = matches.candidate_pairs()[0]
    pairs = pairs[np.isin(pairs, [4 * piece, 4 * piece + 1]).any(axis=1)]
    solution = solve(matches.with_costs(pairs, np.full(len(pairs), 30)), absent=where(lambda row, col: row == col == 0))
    assert in_place(box, solution.layouts) == len(box) - 1
    assert solution.confidence[piece] > SURE


@pytest.mark.parametrize(
    "kept",
    [
        lambda row, col: row + col < 7,
        lambda row, col: 1 < row < 7 and 1 < col < 8,
        lambda row, col: np.random.default_rng([row, col]).random() < 1 / 3,
    ],
    ids=["corner", "middle", "scattered"],
)
def test_a_third_of_a_puzzle_gives_islands_and_no_rectangle(kept):
    _, matches, true = puzzle()
    present = where(kept)
    solution = solve(matches, absent=where(lambda row, col: not kept(row, col)))
    assert (solution.layouts, solution.strays) == ((), tuple(present))
    found = {join for island in solution.islands for join in joins_of(island.placements)}
    possible = {(a, b) for a, b in true if a // 4 in present and b // 4 in present}
    assert len(found - possible) < 0.1 * len(found)
    assert len(found) > 0.8 * len(possible)


@pytest.mark.parametrize(
    ("hints", "size"),
    [(BoxHints(), (8, 9)), (BoxHints(size=(10, 8)), (8, 10)), (BoxHints(pieces=82), (8, 10))],
    ids=["none", "size", "rounded count"],
)
def test_the_box_says_how_far_away_a_missing_border_is(hints, size):
    assert sizes(solve(puzzle()[1], absent=where(lambda _, col: col > 7), hints=hints)) == [size]


def test_the_pieces_of_a_frame_with_a_gap_are_enough_for_a_layout():
    absent = where(lambda row, col: (0 < row < ROWS - 1 and 0 < col < COLS - 1) or (row, col) == (0, 3))
    solution = solve(puzzle()[1], absent=absent)
    assert (sizes(solution), in_place(puzzle()[0], solution.layouts)) == ([(ROWS, COLS)], 31)


def test_the_pieces_overrule_a_wrong_box():
    solution = solve(puzzle()[1], absent=where(lambda row, col: row == col == 0), hints=BoxHints((9, 11), 100))
    assert sizes(solution) == [(ROWS, COLS)]


def test_guesses_are_never_sure_and_are_kept_only_for_an_arm():
    box, matches = matched_box(5, 7)
    pairs = matches.candidate_pairs()[0]
    matches = matches.with_costs(pairs, np.random.default_rng(0).normal(24, 3, len(pairs)))
    guessed = solve(matches)
    assert in_place(box, guessed.layouts) < 10 < len(slots_by_piece(as_grid(guessed.layouts)))
    assert guessed.confidence.max() < SURE
    assert solve(matches, keep_guesses=False).layouts == ()
