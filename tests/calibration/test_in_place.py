"""Recalibrating a bumped camera with pieces all over the table."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely.affinity
from scipy.spatial.transform import Rotation

from jigcell.app.assembly import Hardware, run_cell
from jigcell.app.frontend import Frontend
from jigcell.app.world import true_errors
from jigcell.calibration import CalibrationRefused, load_calibration, save_calibration
from jigcell.calibration.fitting import fit
from jigcell.calibration.in_place import recalibrate
from jigcell.calibration.storage import load_draft, save_draft
from jigcell.config import InputError, save_rig
from jigcell.config.calibration import Step
from jigcell.drivers import open_arm
from jigcell.events import RunStarted, VerdictGiven
from jigcell.geometry import Pose, rotation
from jigcell.geometry.curves import as_curve
from jigcell.sim.table import ForeignObject
from tests.calibration.rigs import SEED, Filtered, calibrated, homed, rig_of
from tests.drivers.bench import changed

SUPPLY = rig_of("grbl").table.supply[0]
CORNER = complex(SUPPLY.x_mm[0], SUPPLY.y_mm[0]) + 35 + 35j
SMALL_SUPPLY = [{"x_mm": (SUPPLY.x_mm[0], SUPPLY.x_mm[0] + 265), "y_mm": (SUPPLY.y_mm[0], SUPPLY.y_mm[0] + 120)}]
"""The corner of the supply area that `crowded` fills. Searching only that is quicker."""


def bump(camera, shift_mm=3 - 2j, turn_deg=(1.0, -0.8, 1.5), rise_mm=1.5):
    rotated = camera.optics.rotation @ Rotation.from_rotvec(turn_deg, degrees=True).as_matrix()
    camera.optics = replace(camera.optics, rotation=rotated)
    camera.offset_mm += shift_mm
    camera._lens_z_mm += rise_mm


def crowded(kind="grbl"):
    """Stacks of four and two, two pieces that touch, and the last body alone, after a bump."""
    place, _ = homed(kind)
    spots = [(0, 0), (0, 1), (0, 2), (0, 3), (50, 0), (50, 1), (50j, 0), (29 + 50j, 0), (95 + 45j, 0)]
    for n, (body, (spot, level)) in enumerate(zip(place.sim.bodies, spots, strict=True)):
        body.place(Pose(CORNER + spot, rotation(40 * n)), level)
    bump(place.sim.camera)
    return place


def recalibrated(place, camera=None, **sections):
    rig = changed(place.sim.rig, table={"supply": SMALL_SUPPLY}, **sections)
    return recalibrate(rig, place.arm, camera or place.sim.camera, calibrated()[0].calibration)


def corners(place):
    return np.array([body.on_table(body.corners) for body in place.sim.bodies])


def descents(place):
    """A list that gains the cup's true position whenever the nozzle leaves safe height."""
    head, found = place.sim.mechanism, []
    move_to = head.move_to

    def noting(pose):
        move_to(pose)
        if pose.z_mm < place.sim.rig.arm.safe_z_mm - 0.01:
            found.append(head.cup)

    head.move_to = noting
    return found


def on_fiducial(place, cup):
    return any(sticker.margin_mm(cup) > 3 for sticker in place.sim.table.prints)


def test_only_a_fiducial_and_the_lone_piece_are_touched_and_placing_is_exact_again():
    place, old = crowded(), calibrated()[0].calibration
    before, cups, lone = corners(place), descents(place), place.sim.bodies[-1]
    new = recalibrated(place).calibration
    assert place.sim.mechanism.picks > 0
    assert all(on_fiducial(place, cup) or abs(cup - lone.position) < 8 for cup in cups)
    assert np.array_equal(corners(place)[:-1], before[:-1])
    assert np.abs(corners(place) - before).max() < 0.15
    for then, now in zip(old.references.fiducials, new.references.fiducials, strict=True):
        assert np.abs(new.sticker_on_table(now) - old.sticker_on_table(then)).max() < 0.001
    assert new.lens.height_mm - old.lens.height_mm == pytest.approx(1.5, abs=0.2)
    assert true_errors(place.sim, place.arm, new, SEED, moves=8)["placement_error_mm"]["max"] < 0.12
    assert place.sim.mechanism.collisions == 0


def test_with_no_piece_safe_to_turn_the_fiducials_alone_give_the_offset():
    place, old = crowded(), calibrated()[0].calibration
    footprint = place.sim.bodies[-1].footprint()
    swept = shapely.affinity.rotate(footprint, 180, "centroid").buffer(2) - footprint.buffer(2.5)
    in_the_way = shapely.geometry.polygon.orient(max(shapely.get_parts(swept), key=lambda part: part.area))
    place.sim.table.objects.append(ForeignObject(as_curve(shapely.get_coordinates(in_the_way.exterior)), 1.0, 130))
    cups, result = descents(place), recalibrated(place)
    assert result.piece_at is None
    assert all(on_fiducial(place, cup) for cup in cups)
    assert abs(complex(*result.calibration.camera_mm) - complex(*old.camera_mm) - (3 - 2j)) < 0.3


def move_fiducial(place):
    prints = place.sim.table.prints
    prints[1] = replace(prints[1], position=prints[1].position + 0.5)


def hide_fiducials(place):
    del place.sim.table.prints[1:]


def defocus(place):
    return Filtered(place.sim.camera, lambda image: cv2.GaussianBlur(image, (0, 0), 2.2))


def zoom(place):
    place.sim.camera.optics = replace(place.sim.camera.optics, focal_px=1.04 * place.sim.camera.optics.focal_px)


def knock_far(place):
    place.sim.camera.offset_mm += 12


@pytest.mark.parametrize(
    ("harm", "complaint"),
    [
        (move_fiducial, r"The fiducial at x .* has moved by 0\.[4-6] mm"),
        (hide_fiducials, "sees 1 of the"),
        (defocus, "blurred"),
        (zoom, "height, zoom or focus"),
        (knock_far, "moved by 15 mm"),
    ],
)
def test_what_a_bump_does_not_explain_is_refused_before_the_nozzle_comes_down(harm, complaint):
    place = crowded()
    cups = descents(place)
    with pytest.raises(CalibrationRefused, match=complaint):
        recalibrated(place, harm(place))
    assert not cups


def test_a_fixed_camera_is_refused():
    with pytest.raises(InputError, match="camera on the head"):
        recalibrate(rig_of("grbl"), None, None, replace(calibrated()[0].calibration, mount="fixed"))


@pytest.fixture
def command(jigcell, tmp_path, monkeypatch):
    """Runs the command on a simulated rig, with the calibration and its draft beside the rig file."""
    outcome, drafts, _ = calibrated()
    save_calibration(outcome.calibration, tmp_path / "calibration.json")
    save_draft(drafts[Step.BACKLASH], tmp_path / "calibration.draft.json")

    def run(sim, *flags, **sections):
        save_rig(changed(sim.rig, **sections), tmp_path / "rig.yaml")
        monkeypatch.setattr("jigcell.app.recalibrate.open_arm", lambda *_, **__: open_arm(sim.rig, sim.port, sim.clock))
        monkeypatch.setattr("jigcell.app.recalibrate.open_camera", lambda *_: sim.camera)
        return jigcell("calibrate", tmp_path / "rig.yaml", "--in-place", *flags)

    return run


def test_a_failed_verification_keeps_the_old_calibration_and_puts_the_piece_back(command, tmp_path):
    place, stored = crowded(), (tmp_path / "calibration.json").read_bytes()
    before = corners(place)
    status, _, complaint = command(place.sim, table={"supply": SMALL_SUPPLY}, calibrating={"tolerance_mm": 0.001})
    assert status == 2
    assert "trial turns missed" in complaint
    assert (tmp_path / "calibration.json").read_bytes() == stored
    assert np.abs(corners(place) - before).max() < 0.15


def test_other_flags_are_refused(command):
    status, _, complaint = command(calibrated()[2].sim, "--step", "lens")
    assert status == 2
    assert "nothing else" in complaint


def test_a_run_that_is_bumped_midway_is_recalibrated_and_resumed_to_a_whole_puzzle(command, tmp_path):
    sim, folder, verdicts = homed()[0].sim, tmp_path / "run", []
    rig = changed(sim.rig, table={"supply": SMALL_SUPPLY})
    for n, body in enumerate(sim.bodies):
        body.position = CORNER + 48 * complex(n % 5, n // 5)
    folder.mkdir()

    def run(start):
        arm = open_arm(rig, sim.port, sim.clock)

        def stop_midway(event):
            verdicts.extend([event] * isinstance(event, VerdictGiven))
            if start and len(verdicts) == 4:
                arm.stop()

        hardware = Hardware(rig, arm, sim.camera, sim.clock, load_calibration(tmp_path / "calibration.json", rig))
        return run_cell(folder, hardware, start, Frontend(), [stop_midway]).summary

    run(RunStarted(command="run"))
    assert 0 < sim.joins()[0] < sim.joins()[1]
    bump(sim.camera)
    assert "jigcell calibrate RIG.yaml --in-place" in str(run(None))
    status, printed, _ = command(sim, table={"supply": SMALL_SUPPLY})
    assert status == 0
    assert "back in its place" in printed
    assert run(None)["status"] == "complete"
    assert sim.joins() == (12, 12)
    assert sim.mechanism.collisions == 0

    # The draft's pictures now agree with the new pose, so a single step can still be repeated.
    draft, new = (
        load_draft(tmp_path / "calibration.draft.json", rig),
        load_calibration(tmp_path / "calibration.json", rig),
    )
    refitted = fit(rig, draft.calibration, draft.evidence)
    assert refitted.camera_mm == pytest.approx(new.camera_mm, abs=0.1)
    assert refitted.lens.roll_deg == pytest.approx(new.lens.roll_deg, abs=0.02)
