import numpy as np
import pytest

from jigcell.geometry import Pose, degrees, rotation
from jigcell.geometry.pose import affine_fit, rigid_fits, similarity, spread_across_line

POINTS = np.array([0, 10, 10 + 6j, 3 + 8j, -4 + 2j])


def test_a_pose_turns_from_x_towards_y_and_then_shifts():
    pose = Pose(5 + 1j, rotation(90))
    assert pose(2 + 0j) == pytest.approx(5 + 3j)
    assert pose.to_json() == [5, 1, 90]
    assert Pose.from_json([5, 1, 90]) == pose


def test_the_angle_between_two_poses_is_the_shorter_way_round():
    assert Pose(0j, rotation(175)).distance_to(Pose(3 + 4j, rotation(-175))) == pytest.approx((5, 10))


def test_similarity_and_affine_maps_are_recovered():
    assert similarity(POINTS, 7j + 2 * rotation(30) * POINTS) == pytest.approx(2 * rotation(30))
    assert affine_fit(POINTS, 7j + 2 * POINTS.real + (1 - 3j) * POINTS.imag) == pytest.approx((7j, 2, 1 - 3j))


def test_each_group_gets_its_own_rigid_fit_without_its_outliers():
    goal = np.concatenate([Pose(3j, rotation(20))(POINTS), Pose(50 + 0j, rotation(-100))(POINTS)])
    goal[2] += 30
    _, _, turns = rigid_fits(np.tile(POINTS, 2), goal, np.repeat([0, 1], 5), np.arange(10) != 2)
    assert [degrees(turn) for turn in turns] == pytest.approx([20, -100])


def test_collinear_points_have_no_spread():
    assert spread_across_line(np.arange(5) * (1 + 2j)) == pytest.approx(0, abs=1e-6)
    assert spread_across_line(np.array([-9 + 1j, -9 - 1j, 9 + 1j, 9 - 1j])) == pytest.approx(np.sqrt(4 / 3))
