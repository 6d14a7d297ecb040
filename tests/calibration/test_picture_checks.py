import itertools

import cv2
import numpy as np
import pytest

from jigcell.calibration.boards import TARGET
from jigcell.calibration.evidence import CalibrationRefused
from jigcell.calibration.first_look import find_target
from jigcell.calibration.picture_checks import check_light, check_mat, sharpness


def photo(levels):
    noise = np.random.default_rng(0).normal(0, 2, (720, 960))
    return (levels + noise).clip(0, 255).astype(np.uint8)


def target(blur_px=0.5, gain=0.8):
    return photo(10 + gain * cv2.GaussianBlur(TARGET.image(6)[:720, :960], (0, 0), blur_px))


def test_the_focus_meter_falls_with_blur_and_ignores_brightness():
    readings = [sharpness(target(blur_px)) for blur_px in (0.5, 1, 2, 4)]
    assert all(sharp > 1.15 * blurred for sharp, blurred in itertools.pairwise(readings))
    assert sharpness(target(1, gain=0.4)) == pytest.approx(readings[1], abs=0.05)
    assert sharpness(photo(90)) == 0


@pytest.mark.parametrize(
    ("image", "words"),
    [(photo(0), "lens cap"), (target(gain=1.2), "pure white"), (target(gain=0.2), "Add light"), (target(), "good")],
)
def test_the_light_is_judged_with_a_remedy(image, words):
    check = check_light(image, paper=True)
    assert words in check.text
    assert (check.level == "ok") == (words == "good")


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        (90, ["ok", "ok"]),
        (20, ["ok", "ok"]),
        (np.linspace(40, 200, 960), ["warning", "ok"]),
        (90 + 80 * (np.arange(960) % 60 < 8), ["ok", "warning"]),
    ],
)
def test_uneven_light_and_a_patterned_mat_are_told_apart(levels, expected):
    assert [check.level for check in check_mat(photo(levels))] == expected


@pytest.mark.parametrize("px_per_mm", [4, 10, 24])
def test_the_target_gives_the_scale_of_an_unknown_camera(px_per_mm):
    board = TARGET.image(px_per_mm)
    scale, middle = find_target(board[:1440, :1920])
    assert scale == pytest.approx(px_per_mm, rel=0.01)
    assert abs(middle - complex(*board.shape[::-1]) / 2) < px_per_mm
    with pytest.raises(CalibrationRefused, match="does not see the target"):
        find_target(photo(90))
