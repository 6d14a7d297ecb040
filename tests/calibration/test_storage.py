import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from jigcell.calibration import load_calibration, save_calibration
from jigcell.calibration.fitting import fit
from jigcell.calibration.storage import load_draft
from jigcell.config import InputError
from tests.calibration.rigs import rig_of
from tests.drivers.bench import changed

SAMPLES = Path(__file__).parent / "samples"
SAMPLE = SAMPLES / "calibration-1.json"
RIG = rig_of("grbl")


def test_format_1_is_read_and_written_back_the_same(tmp_path):
    calibration = load_calibration(SAMPLE, RIG)
    assert calibration.thickness_mm == pytest.approx(2, abs=0.05)
    save_calibration(calibration, tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(SAMPLE.read_text())


def test_a_format_1_draft_can_be_fitted_again():
    draft = load_draft(SAMPLES / "calibration-1.draft.json", RIG)
    again = fit(RIG, draft.calibration, draft.evidence)
    assert again.axis_scale == pytest.approx(draft.calibration.axis_scale, abs=3e-4)
    assert again.lens.px_per_mm == pytest.approx(draft.calibration.lens.px_per_mm, rel=0.003)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_on_windows_is_the_same(tmp_path, encoding):
    (tmp_path / "c.json").write_bytes(SAMPLE.read_text().replace("\n", "\r\n").encode(encoding))
    assert load_calibration(tmp_path / "c.json", RIG) == load_calibration(SAMPLE, RIG)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2}, "format 2"),
        ({"accuracy": None}, "not been verified"),
        ({"references": None}, "not been verified"),
        ({"thickness_mm": float("nan")}, "damaged .thickness_mm"),
        ({"turn_scale": 0}, "damaged"),
        ({"lense": 1}, "damaged .lense"),
        ({"surface": {"centre_mm": [0, 0], "size_mm": [1, 1], "terms_mm": [0]}}, "damaged .surface"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, complaint):
    (tmp_path / "c.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    with pytest.raises(InputError, match=complaint):
        load_calibration(tmp_path / "c.json", RIG)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"camera": {"resolution_px": (640, 480)}}, r"resolution_px \[1120, 840\], but the rig file has \[640, 480\]"),
        ({"arm": {"safe_z_mm": -15}}, "safe_z_mm"),
        ({"table": {"fiducials_mm": [(-795, -790), (-58, -90)]}}, "measured less of the table"),
    ],
)
def test_a_calibration_of_another_rig_is_refused(change, complaint):
    with pytest.raises(InputError, match=complaint):
        load_calibration(SAMPLE, changed(RIG, **change))


def test_a_missing_calibration_names_the_command(tmp_path):
    with pytest.raises(InputError, match=r"no calibration.* Run jigcell calibrate"):
        load_calibration(tmp_path / "none.json", RIG)


def test_a_full_disk_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    calibration, path = load_calibration(SAMPLE, RIG), tmp_path / "c.json"
    save_calibration(calibration, path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        save_calibration(replace(calibration, thickness_mm=3), path)
    assert load_calibration(path, RIG) == calibration
    assert list(tmp_path.iterdir()) == [path]


def test_format_1_gives_the_transforms_that_it_was_stored_with():
    calibration, pixels = load_calibration(SAMPLE, RIG), np.array([0, 560 + 420j, 1119 + 839j])
    released = np.array([-447.196954 - 245.788693j, -365.293472 - 303.866434j, -284.262682 - 361.317180j])
    points = calibration.to_table(pixels, -400 - 300j, 2.0)
    assert points == pytest.approx(released, abs=1e-5)
    assert calibration.to_pixels(points, -400 - 300j, 2.0) == pytest.approx(pixels, abs=0.01)
    assert calibration.to_table(pixels[:0], 0j, 2.0).shape == (0,)
