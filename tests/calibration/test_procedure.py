import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from jigcell.app.world import true_errors
from jigcell.calibration import Calibration, CalibrationRefused, Station
from jigcell.calibration.positioner import probe_table
from jigcell.calibration.procedure import RIG_STEPS
from jigcell.config import InputError
from jigcell.config.calibration import OperatorTask, Step, TaskReply
from jigcell.sim.head import Head
from tests.calibration.rigs import SEED, Filtered, calibrated, homed, rig_of, world
from tests.drivers.bench import bench, changed

KINDS = ["grbl", "grbl-servo", "fixed", "marlin", "no-sensor", "dobot"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_rig_places_accurately_and_reports_its_error(kind):
    outcome, _, _ = calibrated(kind)
    place = world(kind)
    truth = true_errors(place.sim, place.arm, outcome.calibration, SEED, moves=24)
    assert outcome.shortfall is None
    assert truth["placement_error_mm"]["p95"] <= (0.4 if kind == "dobot" else 0.1)
    assert truth["placement_error_deg"]["p95"] <= 0.2
    assert 0.5 < outcome.calibration.accuracy.p95_mm / truth["placement_error_mm"]["p95"] < 2
    assert place.sim.mechanism.collisions == 0


def test_the_rig_file_alone_misses_by_millimetres():
    place = world()
    truth = true_errors(place.sim, place.arm, Calibration.nominal(place.sim.rig), SEED, moves=8)
    assert truth["placement_error_mm"]["p95"] > 1


@pytest.mark.parametrize("kind", ["grbl", "fixed"])
def test_each_hidden_rig_error_is_measured(kind):
    outcome, _, place = calibrated(kind)
    found, rig_errors = outcome.calibration, place.sim.table.rig_errors
    assert found.axis_scale == pytest.approx(rig_errors.axis_scale, abs=3e-4)
    assert found.squareness_deg == pytest.approx(rig_errors.squareness_deg, abs=0.03)
    assert found.lens.radial[0] == pytest.approx(rig_errors.lens_radial[0], abs=0.015)
    assert abs(complex(*found.lens.tilt_deg) - rig_errors.camera_tilt_deg) < 0.2
    assert abs(complex(*found.runout_mm) - rig_errors.runout_mm) < 0.08
    assert found.backlash_mm == pytest.approx(rig_errors.backlash_mm, abs=0.04)
    assert found.backlash_deg == pytest.approx(rig_errors.backlash_deg, abs=0.06)
    assert found.thickness_mm == pytest.approx(place.sim.table.physics.thickness_mm, abs=0.04)


@pytest.mark.parametrize(("kind", "within_mm"), [("grbl", 0.1), ("fixed", 0.1), ("dobot", 0.16), ("marlin", 0.25)])
def test_the_height_map_holds_after_another_homing(kind, within_mm):
    place, station = homed(kind)
    assert place.height_misses_mm(station).max() < within_mm


def test_with_no_sensor_the_operator_jogs_to_the_fiducials():
    outcome, drafts, place = calibrated("no-sensor")
    assert len(drafts[Step.TABLE].evidence.jogs) == 3
    assert abs(complex(*outcome.calibration.runout_mm) - place.sim.table.rig_errors.runout_mm) < 0.25
    assert not calibrated("marlin")[1][Step.TABLE].evidence.jogs


def test_a_jog_into_the_table_is_refused_without_a_move():
    place, asked = world("no-sensor"), []

    def clumsy(request):
        asked.append(request.task)
        first_jog = request.task is OperatorTask.JOG and asked.count(OperatorTask.JOG) == 1
        return TaskReply(nudge_mm=(0, 0, -25)) if first_jog else place.operator(request)

    place.calibrate(operator=clumsy, draft=calibrated("no-sensor")[1][Step.FIDUCIALS], steps=[Step.TABLE])
    assert asked.count(OperatorTask.JOG_REFUSED) == 1
    assert place.sim.mechanism.collisions == 0


def test_the_table_is_left_as_it_was_with_the_fiducials_added():
    _, _, place = calibrated()
    assert place.sim.world_report()["pieces"] == world().sim.world_report()["pieces"]
    assert len(place.sim.table.bodies) == 9
    assert len(place.sim.table.prints) == len(place.sim.rig.table.fiducials_mm)
    assert place.sim.mechanism.collisions == 0


def test_verification_uses_points_that_the_fit_did_not():
    outcome, drafts, _ = calibrated()
    used = np.array([complex(*placed.arm_mm) for placed in drafts[Step.NOZZLE].evidence.rests])
    assert min(np.abs(used - move.goal).min() for move in outcome.trials) > 30


@pytest.mark.parametrize("kind", ["grbl", "fixed"])
def test_a_rig_built_quite_unlike_its_file_is_calibrated_all_the_same(kind, monkeypatch):
    """The picture is mirrored, on its side and in colour, the nozzle turns backwards, and the file is far out."""
    forwards = Head.turn.fget
    monkeypatch.setattr(Head, "turn", property(lambda head: forwards(head).conjugate()))
    place = world(kind)
    truth = place.sim.rig.camera
    drawn = {
        "resolution_px": truth.resolution_px[::-1],
        "centre_mm": np.add(truth.centre_mm, (14, -12)).tolist(),
        "px_per_mm": 1.25 * truth.px_per_mm,
    }
    rig = changed(place.sim.rig, camera=drawn, pieces={"thickness_mm": 1.6})
    camera = Filtered(place.sim.camera, lambda image: cv2.cvtColor(np.ascontiguousarray(image.T), cv2.COLOR_GRAY2BGR))
    found = place.calibrate(rig, camera).calibration
    assert found.lens.mirrored
    assert found.turn_scale == pytest.approx(-1, abs=0.002)
    assert found.thickness_mm == pytest.approx(2, abs=0.05)
    assert found.accuracy.p95_mm < 0.1
    Station(rig, place.arm, camera, found).home()
    assert max(sticker.margin_mm(place.sim.mechanism.cup) for sticker in place.sim.table.prints) > 8


def test_one_step_can_be_done_again_and_must_then_be_verified():
    _, drafts, _ = calibrated()
    place = world(runout_mm=0.6j)
    outcome = place.calibrate(draft=drafts[Step.BACKLASH], steps=[Step.NOZZLE])
    assert abs(complex(*outcome.calibration.runout_mm) - 0.6j) < 0.08
    assert outcome.calibration.accuracy is None
    assert outcome.calibration.steps == RIG_STEPS[:-1]


def test_new_fiducials_invalidate_the_steps_after_them():
    draft = calibrated()[1][Step.BACKLASH]
    with pytest.raises(InputError, match="verify needs table, nozzle, backlash first"):
        world().calibrate(draft=draft, steps=[Step.FIDUCIALS, Step.VERIFY])


def test_verification_fails_a_calibration_that_is_a_little_wrong():
    draft = calibrated()[1][Step.BACKLASH]
    x, y = draft.calibration.camera_mm
    wrong = replace(draft, calibration=replace(draft.calibration, camera_mm=(x + 0.2, y)))
    outcome = world().calibrate(draft=wrong, steps=[Step.VERIFY])
    assert "The trial moves missed by 0.4" in outcome.shortfall


@pytest.mark.parametrize("kind", ["grbl", "fixed"])
def test_a_target_printed_to_fit_the_page_is_refused_with_its_true_size(kind):
    with pytest.raises(CalibrationRefused, match=r"ruler is 14(3\.[5-9]|4\.[0-5]) mm long: print again at 100%"):
        world(kind, print_scale=0.96).calibrate()


def test_a_small_print_serves_once_its_ruler_is_given():
    place = world(print_scale=0.96)
    rig = changed(place.sim.rig, calibrating={"ruler_mm": 144})
    found = place.calibrate(rig, steps=[Step.LENS, Step.AXES]).calibration
    assert found.axis_scale == pytest.approx(place.sim.table.rig_errors.axis_scale, abs=3e-4)


def _creased(image):
    y, x = np.indices(image.shape, np.float32)
    return cv2.remap(image, x + 3 * np.sin(y / 40), y + 3 * np.sin(x / 50), cv2.INTER_LINEAR)


def _only(window):
    def masked(image):
        shown = np.full_like(image, 40)
        shown[window] = image[window]
        return shown

    return masked


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda image: cv2.GaussianBlur(image, (0, 0), 2.5), "blurred .* Focus the camera"),
        (_creased, "corners miss the lens's model .* Lay the target flat"),
        (_only(np.s_[:0]), "0 pictures show enough of the target"),
        (_only(np.s_[330:520]), "pictures show enough of the target .* not all in a line"),
        (_only(np.s_[:520, :520]), r"seen in only \d+% of the picture"),
    ],
)
def test_poor_pictures_of_the_target_are_refused_with_the_remedy(change, complaint):
    place = world()
    with pytest.raises(CalibrationRefused, match=complaint):
        place.calibrate(camera=Filtered(place.sim.camera, change))
    assert len(place.sim.table.bodies) == 9


@pytest.mark.parametrize(
    ("skipped", "step", "complaint"),
    [
        (OperatorTask.LAY_PIECE, Step.NOZZLE, "sees no test piece"),
        (OperatorTask.PREPARE, Step.FIDUCIALS, "sees no fiducial at x"),
    ],
)
def test_an_operator_task_left_undone_is_named(skipped, step, complaint):
    place, before = world(), RIG_STEPS[RIG_STEPS.index(step) - 1]
    with pytest.raises(CalibrationRefused, match=complaint):
        place.calibrate(
            operator=lambda request: TaskReply() if request.task is skipped else place.operator(request),
            draft=calibrated()[1][before],
            steps=[step],
        )


def test_a_dead_vacuum_is_refused(monkeypatch):
    monkeypatch.setattr(Head, "set_vacuum", lambda *_: None)
    with pytest.raises(CalibrationRefused, match=r"does not carry the test piece.* check the vacuum"):
        world().calibrate(draft=calibrated()[1][Step.TABLE], steps=[Step.NOZZLE])


def test_with_no_switch_a_wrong_camera_height_is_not_taken_for_thick_pieces():
    rig = changed(rig_of("marlin"), camera={"height_mm": 360})
    with pytest.raises(CalibrationRefused, match=r"mm thick, not 2\. Measure .* camera\.height_mm"):
        world("marlin").calibrate(rig)


@pytest.mark.parametrize("kind", ["grbl", "marlin", "no-sensor", "dobot"])
def test_a_table_that_is_higher_than_typed_is_met_gently_and_refused(kind):
    place, draft = world(kind), calibrated(kind)[1][Step.AXES]
    true_mm = place.sim.rig.table.z_mm
    space = place.sim.rig.arm.workspace
    space = space.model_copy(update={"z_mm": (true_mm - 12, space.z_mm[1])})
    typed = changed(place.sim.rig, table={"z_mm": true_mm - 6}, arm={"workspace": space})
    with pytest.raises(CalibrationRefused, match=r"mm above table\.z_mm") as refused:
        place.calibrate(typed, draft=draft, steps=[Step.FIDUCIALS, Step.TABLE])
    assert float(re.search(r"at z (\S+),", str(refused.value))[1]) == pytest.approx(true_mm, abs=2)
    assert place.sim.mechanism.collisions == 0


@pytest.mark.parametrize(
    "wrong", [{"address": 100}, {"open_reading": -3e6, "sealed_reading": -9e6}, "dead pump"], ids=str
)
def test_the_nozzle_does_not_descend_on_a_vacuum_reading_that_cannot_show_contact(wrong):
    rig = changed("marlin")
    sensor = rig.vacuum.sensor.model_dump() | ({} if wrong == "dead pump" else wrong)
    commands = {"on_commands": ["M106 P3"]} if wrong == "dead pump" else {}
    b = bench(rig, built_as=rig, vacuum={"sensor": sensor, **commands})
    b.arm.travel(b.piece)
    b.tap.sent.clear()
    assert probe_table(b.rig, b.arm, b.top_mm - 6, 2) is None
    assert b.tap.moves == []


def test_too_much_backlash_is_refused():
    with pytest.raises(CalibrationRefused, match=r"The backlash is .* 4\.\d degrees.* Tighten"):
        world(backlash_deg=4.5).calibrate(draft=calibrated()[1][Step.NOZZLE], steps=[Step.BACKLASH])


def test_fiducials_that_the_nozzle_cannot_touch_are_refused():
    rig = changed(rig_of("grbl"), table={"fiducials_mm": [(10, -700), (10, -100)]})
    with pytest.raises(CalibrationRefused, match="nozzle reaches no fiducial"):
        world(rig).calibrate(draft=calibrated()[1][Step.AXES], steps=[Step.FIDUCIALS])


def test_a_rig_without_fiducials_is_refused_before_it_moves():
    place = world()
    with pytest.raises(InputError, match=r"table\.fiducials_mm"):
        place.calibrate(changed(rig_of("grbl"), table={"fiducials_mm": []}))
    assert not place.arm.homed
