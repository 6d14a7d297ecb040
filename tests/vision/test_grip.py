import numpy as np
import pytest
import shapely

from jigcell.geometry.curves import as_points
from jigcell.manipulation.pick_and_place import grip_point
from tests.scenes import scatter

HORSESHOE = np.array([(0, 0), (30, 0), (30, 30), (20, 30), (20, 10), (10, 10), (10, 30), (0, 30)], float)


def test_the_cup_lies_wholly_on_every_piece():
    for ring in scatter(4, 6, piece_px=25).rings:
        outline = as_points(ring)
        assert shapely.Polygon(outline).contains(shapely.Point(grip_point(outline, 3.0)).buffer(3.3))


def test_the_centroid_is_used_where_there_is_room():
    assert grip_point(np.array([(0, 0), (20, 0), (20, 30), (0, 30)], float), 3.0) == pytest.approx((10, 15))


def test_a_centroid_off_the_piece_is_not_used():
    assert shapely.Polygon(HORSESHOE).contains(shapely.Point(grip_point(HORSESHOE, 3.0)).buffer(3.3))


def test_a_piece_narrower_than_the_cup_has_no_grip_point():
    assert grip_point(HORSESHOE, 6.0) is None
