import numpy as np
import pytest
from scipy.spatial import KDTree

from jigcell.geometry import Pose, icp, rotation
from jigcell.geometry.curves import as_curve, as_points, outward_normals

ANGLES = np.linspace(0, 2 * np.pi, 600, endpoint=False)
RING = (12 + 3 * np.cos(3 * ANGLES) + 2 * np.sin(2 * ANGLES)) * np.exp(1j * ANGLES)
NORMALS = as_curve(outward_normals(as_points(RING)))
TRUTH = Pose(40 - 25j, rotation(70))
GUESS = TRUTH.moved(0.6 - 0.5j, 3)
LIGHT = np.full(5, 1e-6)


def aligned(seen, ranges=(np.inf,) * 6, unknowns=3, **options):
    return icp.align(GUESS, RING, NORMALS, KDTree(as_points(seen)), ranges, LIGHT[:unknowns], **options)


def test_the_jacobian_matches_finite_differences():
    small = 1e-7
    moved = [RING + small, RING + 1j * small, RING * np.exp(1j * small), RING + small * NORMALS, RING * np.exp(small)]
    expected = np.stack([((each - RING) * NORMALS.conj()).real / small for each in moved], axis=-1)
    assert icp.jacobian(RING, NORMALS) == pytest.approx(expected, abs=1e-5)


def test_a_rough_guess_converges_on_the_true_pose():
    assert max(aligned(TRUTH(RING)).pose.distance_to(TRUTH)) < 1e-3


def test_a_swollen_and_scaled_outline_is_measured_and_does_not_move_the_pose():
    fit = aligned(TRUTH(1.01 * RING + 0.1 * NORMALS), unknowns=5)
    assert max(fit.pose.distance_to(TRUTH)) < 0.01
    assert fit.unknowns[3:] == pytest.approx([0.1, 0.01], rel=0.05)
    assert np.std(fit.residuals) < 0.005


@pytest.mark.parametrize("defence", [{"robust": True}, {"ranges": (3, 2, 1, 0.5, 0.3, 0.3)}])
def test_a_crumb_against_the_edge_is_discounted(defence):
    seen = TRUTH(RING + 1.5 * NORMALS * (ANGLES < 0.5))
    assert aligned(seen).pose.distance_to(TRUTH)[0] > 0.05
    assert aligned(seen, **defence).pose.distance_to(TRUTH)[0] < 0.01


def test_with_nothing_in_range_the_pose_stays():
    assert aligned(TRUTH(RING) + 100, ranges=(1.0,)).pose == GUESS


def test_a_step_turns_about_its_pivot():
    pivot = 5 + 2j
    columns = icp.jacobian(TRUTH.turn * (RING - pivot), TRUTH.turn * NORMALS)[:, :3]
    pose = icp.step(TRUTH, columns, 0.02 * columns[:, 2], LIGHT[:3], pivot=pivot).pose
    assert pose(pivot) == pytest.approx(TRUTH(pivot))
    assert pose.turn / TRUTH.turn == pytest.approx(np.exp(0.02j))


def test_a_float32_batch_stays_float32_and_matches_least_squares():
    points, normals = (each.reshape(3, -1).astype(np.complex64) for each in (RING, NORMALS))
    jacobians, gaps = icp.jacobian(points, normals)[..., :3], np.random.default_rng(0).normal(size=points.shape)
    inverses, _ = icp.pseudo_inverse(jacobians, LIGHT[:3])
    assert inverses.dtype == np.float32
    for inverse, jacobian, row in zip(inverses, jacobians, gaps, strict=True):
        assert inverse @ row == pytest.approx(np.linalg.lstsq(jacobian, row)[0], abs=1e-3)
