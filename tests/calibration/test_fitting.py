from dataclasses import replace

import numpy as np
import pytest

from jigcell.calibration import CalibrationRefused
from jigcell.calibration.fitting import fit
from jigcell.calibration.model import Surface
from jigcell.calibration.steps.table import fit_surface
from jigcell.config.calibration import Step
from tests.calibration.rigs import calibrated, rig_of


def _slipped(placement, by_px):
    def moved(point):
        return point[0] + by_px, point[1]

    sightings = [replace(s, centre_px=moved(s.centre_px), tip_px=moved(s.tip_px)) for s in placement.sightings]
    return replace(placement, sightings=tuple(sightings))


def test_misread_corners_a_stale_frame_and_a_slipped_piece_are_left_out():
    draft = calibrated()[1][Step.NOZZLE]
    clean, rng = draft.evidence, np.random.default_rng(0)
    lens = [
        replace(picture, pixels=(*map(tuple, rng.normal(picture.pixels[:4], 40)), *picture.pixels[4:]))
        for picture in clean.lens
    ]
    axes = [replace(clean.axes[0], arm_mm=clean.axes[1].arm_mm), *clean.axes[1:]]
    rests = [*clean.rests[:6], _slipped(clean.rests[6], 12), *clean.rests[7:]]
    found = fit(rig_of("grbl"), draft.calibration, replace(clean, lens=lens, axes=axes, rests=rests))
    # The slip is 1.7 mm. Leaving out its two carries, of 15, moves the fit by up to 0.04 mm.
    assert found.camera_mm == pytest.approx(draft.calibration.camera_mm, abs=0.05)
    assert found.axis_scale == pytest.approx(draft.calibration.axis_scale, abs=1e-4)
    assert found.lens.radial == pytest.approx(draft.calibration.lens.radial, abs=0.005)


def test_a_piece_that_slips_every_time_is_a_poor_fit():
    draft, rng = calibrated()[1][Step.NOZZLE], np.random.default_rng(0)
    rests = [_slipped(placement, rng.normal(0, 10)) for placement in draft.evidence.rests]
    with pytest.raises(CalibrationRefused, match=r"test piece misses the arm's moves .* vacuum"):
        fit(rig_of("grbl"), draft.calibration, replace(draft.evidence, rests=rests))


def _probed():
    across = np.linspace(-1, 1, 7)
    points = (across + 1j * across[:, None]).ravel()
    return 300 * points, 0.4 * points.real - 0.5 * np.abs(points) ** 2 + np.random.default_rng(0).normal(0, 0.02, 49)


def test_touches_on_stray_pieces_are_left_out_of_the_height_map():
    points, rises = _probed()
    strays = np.isin(np.arange(49), [3, 17, 24, 40]) * 2.0
    surface = fit_surface(Surface((0, 0), (600, 600)), points, rises + strays, 0.1)
    assert surface.rise_mm(points) == pytest.approx(rises, abs=0.08)
    assert surface.rise_mm(points[9]) == pytest.approx(surface.basis(points)[9] @ surface.terms_mm)


def test_a_lumpy_table_is_refused():
    points, rises = _probed()
    with pytest.raises(CalibrationRefused, match="flat and firm mat"):
        fit_surface(Surface((0, 0), (600, 600)), points, rises + np.random.default_rng(1).normal(0, 0.25, 49), 0.1)
