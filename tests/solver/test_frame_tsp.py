from itertools import permutations

import numpy as np
import pytest

from jigcell.solver.costs import ALMOST_INFINITY
from jigcell.solver.frame_tsp import rectangle_tours


def random_frame(count, seed, corners=4):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((count, count)) < 0.1, ALMOST_INFINITY, 30 * rng.random((count, count)))
    np.fill_diagonal(values, ALMOST_INFINITY)
    return values, rng.permutation(count) < corners


def cost_of(values, tour):
    return sum(values[a, b] for a, b in zip(tour, (*tour[1:], tour[0]), strict=True))


def side_lengths(tour, is_corner):
    return np.diff([*np.flatnonzero(is_corner[list(tour)]), len(tour)]).tolist()


def brute_force(values, is_corner, height=None):
    first, *corners = np.flatnonzero(is_corner)
    edges, half = np.flatnonzero(~is_corner), len(values) // 2
    costs = []
    for across in range(1, half) if height is None else {height - 1, half - height + 1}:
        for order in permutations(corners):
            for tour in map(list, permutations(edges)):
                for position, corner in zip((0, across, half, half + across), (first, *order), strict=True):
                    tour.insert(position, corner)
                costs.append(cost_of(values, tour))
    return min(costs)


@pytest.mark.parametrize(("count", "height"), [(4, None), (6, None), (8, None), (8, 3), (10, None), (10, 2)])
@pytest.mark.parametrize("seed", range(5))
def test_the_tour_is_as_cheap_as_brute_force_finds(count, height, seed, monkeypatch):
    # A beam of width 1 is seldom right, which leaves the answer to branch and bound.
    monkeypatch.setattr("jigcell.solver.frame_tsp.KBEST", 1)
    values, is_corner = random_frame(count, seed)
    tours = rectangle_tours(values, is_corner, 60, height)
    assert tours.exact
    assert tours.cost == pytest.approx(cost_of(values, tours.cycles[0]))
    assert tours.cost == pytest.approx(brute_force(values, is_corner, height))


@pytest.mark.parametrize("seed", range(3))
def test_past_the_deadline_the_heuristic_still_closes_a_good_rectangle(seed):
    values, is_corner = random_frame(86, seed)
    tours = rectangle_tours(values, is_corner, 0)
    [tour] = tours.cycles
    assert not tours.exact
    assert sorted(tour) == list(range(86))
    assert side_lengths(tour, is_corner)[:2] == side_lengths(tour, is_corner)[2:]
    assert tours.cost < 86 * 1.5, "a random tour pays 15 a join, and the cheapest assignment about 0.6"


def test_eight_corners_make_two_rectangles():
    values, is_corner = random_frame(12, 0, corners=8)
    tours = rectangle_tours(values, is_corner, 60)
    assert sorted(piece for cycle in tours.cycles for piece in cycle) == list(range(12))
    for cycle in tours.cycles:
        a, b, c, d = side_lengths(cycle, is_corner)
        assert (a, b) == (c, d)
