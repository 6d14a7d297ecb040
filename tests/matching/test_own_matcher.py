"""The two methods with which a user's own matcher reads and changes the costs."""

import numpy as np
import pytest

from jigcell.config.errors import InputError
from jigcell.matching import COST_CAP, TYPICAL
from jigcell.solver import solve
from tests.boxes import in_place, matched, matched_box, new_box, true_joins


def test_candidate_pairs_lists_each_shortlisted_pair_once_with_its_cost():
    matches = matched_box()[1]
    pairs, costs = matches.candidate_pairs()
    shortlist = [((a, b), cost) for a, mates in enumerate(matches.table.mates) for b, cost in mates.items() if a < b]
    assert sorted(zip(map(tuple, pairs.tolist()), costs.tolist(), strict=True)) == sorted(shortlist)


def test_new_costs_hold_in_both_orders_and_the_rest_are_unchanged():
    matches = matched_box()[1]
    ids = np.arange(len(matches.sides))
    before = matches.table.cost(ids[:, None], ids)
    a, b = matches.candidate_pairs()[0][0]
    unlisted = next(side for side in ids if side // 4 != a // 4 and side not in matches.table.mates[a])
    changed = matches.with_costs([(a, b), (unlisted, a), (b, a)], [5, 1, 7])
    expected = before.copy()
    expected[[a, b, a, unlisted], [b, a, unlisted, a]] = 7, 7, 1, 1
    assert np.array_equal(changed.table.cost(ids[:, None], ids), expected)
    assert list(changed.table.mates[a])[:2] == [unlisted, b]
    for same in (matches, matches.with_costs([], [])):
        assert np.array_equal(same.table.cost(ids[:, None], ids), before)


def test_a_matcher_that_knows_more_solves_what_shape_alone_does_not():
    box = new_box(6, 8, 0.3, seed=3)
    matches = matched(box)
    assert in_place(box, solve(matches).layouts) < len(box)
    pairs, costs = matches.candidate_pairs()
    true = true_joins(box, matches)
    informed = matches.with_costs(pairs, np.maximum(costs, COST_CAP)).with_costs(true, [TYPICAL] * len(true))
    assert in_place(box, solve(informed).layouts) == len(box)


@pytest.mark.parametrize(
    ("pairs", "costs", "message"),
    [
        ([0, 5], [1], r"shape \(2,\)"),
        ([(0, 5)], [1, 2], r"costs \(2,\)"),
        ([(0, 5)], 1, r"costs \(\)"),
        ([(0, 5), (1,)], [1, 2], "not arrays of numbers"),
        ([(0, 5)], ["low"], "not arrays of numbers"),
        ([(0, 140)], [1], "from 0 to 139"),
        ([(-1, 5)], [1], "from 0 to 139"),
        ([(0.5, 5)], [1], "must be integers"),
        ([(0, 5), (4, 7)], [1, 1], "4 and 7 are of one piece"),
        ([(0, 5)], [np.nan], "NaN or infinite"),
        ([(0, 5)], [np.inf], "NaN or infinite"),
    ],
)
def test_bad_pairs_or_costs_are_refused(pairs, costs, message):
    with pytest.raises(InputError, match=message):
        matched_box()[1].with_costs(pairs, costs)
