import cmath
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from jigcell.calibration.print_template import PrintTemplate
from jigcell.geometry import Pose

SIDE_PX, PX_PER_MM = 96, 4
CENTRE = Pose(12 + 12j)
OUTLINE = 8 * np.exp(2j * np.pi * np.arange(64) / 64)


def noisy_patch(picture, rng):
    grey = (picture + rng.normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8)
    return SimpleNamespace(faces=SimpleNamespace(image=np.dstack([grey] * 3)), corner=0j, px_per_mm=PX_PER_MM)


def test_the_noise_on_a_blank_face_never_matches_strong_edges():
    rng, blank = np.random.default_rng(1), np.full((SIDE_PX, SIDE_PX), 230.0)
    for _ in range(300):
        with_edges = blank.copy()
        for gap in rng.integers(0, SIDE_PX, (40, 2)):
            cv2.circle(with_edges, gap.tolist(), 4, 10, -1)
        template = PrintTemplate(noisy_patch(blank, rng), CENTRE, OUTLINE)
        assert template.align(noisy_patch(with_edges, rng), CENTRE) is None


def test_print_gives_the_pose_from_a_rough_guess():
    rng = np.random.default_rng(1)
    picture = 128 + cv2.GaussianBlur(rng.normal(0, 150, (SIDE_PX, SIDE_PX)), (0, 0), 2)
    template = PrintTemplate(noisy_patch(picture, rng), CENTRE, OUTLINE)
    found = template.align(noisy_patch(0.8 * picture, rng), Pose(CENTRE.position + 0.2, cmath.rect(1, 0.02)))
    assert found.position == pytest.approx(CENTRE.position, abs=0.02)
    assert found.turn == pytest.approx(1, abs=0.003)
