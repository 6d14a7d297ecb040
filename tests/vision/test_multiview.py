import numpy as np

from jigcell.vision.multiview import most_central

CENTRES = np.array([(0, 0), (1, 0), (50, 0)], float)


def test_the_view_nearest_the_axis_stands_for_its_piece():
    assert most_central(CENTRES, np.array([9.0, 2.0, 30.0]), np.array([0, 1, 1]), 5) == [1, 2]


def test_two_things_in_one_photo_are_never_one_piece():
    assert most_central(CENTRES, np.array([9.0, 2.0, 30.0]), np.array([0, 0, 1]), 5) == [0, 1, 2]


def test_no_views_give_no_pieces():
    assert most_central(np.empty((0, 2)), np.empty(0), np.empty(0, np.intp), 5) == []
