import numpy as np
import pytest

from jigcell.geometry.curves import as_curve, as_points, centroid, outward_normals, resample, signed_area

L_SHAPE = np.array([(0, 0), (4, 0), (4, 2), (2, 2), (2, 4), (0, 4)], float)


def test_points_and_curves_convert_both_ways():
    assert as_curve([(1, 2), (3, 4)]).tolist() == [1 + 2j, 3 + 4j]
    assert as_curve([]).shape == (0,)
    assert np.array_equal(as_points(as_curve(L_SHAPE)), L_SHAPE)


def test_area_changes_sign_with_direction_and_the_centroid_does_not():
    assert (signed_area(L_SHAPE), signed_area(L_SHAPE[::-1])) == (12, -12)
    assert centroid(L_SHAPE) == pytest.approx((5 / 3, 5 / 3))
    assert centroid(L_SHAPE[::-1]) == pytest.approx((5 / 3, 5 / 3))


def test_a_resampled_ring_is_evenly_spaced_all_the_way_round_with_normals_outwards():
    ring = resample(L_SHAPE, 16, closed=True)
    assert np.linalg.norm(ring - np.roll(ring, 1, axis=0), axis=1) == pytest.approx(1)
    assert outward_normals(ring)[2] == pytest.approx((0, -1))
