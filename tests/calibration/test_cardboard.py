"""Calibrating with a printed piece of unknown size, and a vacuum that takes its time."""

import json
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest

from jigcell.app.world import simulated_operator
from jigcell.calibration import Calibration, CalibrationRefused, Station, load_calibration, save_calibration
from jigcell.calibration.session import CalibrationPiece, CalibrationSession
from jigcell.calibration.steps.vacuum import shortest_dwell_s
from jigcell.config import InputError
from jigcell.config.calibration import Step, TaskRequest
from jigcell.drivers import open_arm
from jigcell.geometry import Pose, rotation
from jigcell.sim.physics import RigErrors
from jigcell.sim.simulation import build_simulation, new_cuts
from jigcell.sim.world_file import WorldFile
from tests.calibration.rigs import SEED, World, rig_of
from tests.calibration.test_storage import SAMPLE
from tests.drivers.bench import changed

RIG = rig_of("grbl")
GRIP_MARGINS_MM = []
"""How far inside the test piece the cup was at each grip of `calibrated`."""


def cardboard(pitch_mm=25.0, rig_errors=None, rig=RIG, **settings):
    file, cuts = WorldFile(**settings), new_cuts([(2, 2)], SEED, pitch_mm)
    sim = build_simulation(
        cuts, SEED, rig=rig, physics=file.physics(SEED), appearance=file.appearance(), rig_errors=rig_errors
    )
    return World(sim, open_arm(rig, sim.port, sim.clock), simulated_operator(sim, SEED))


@cache
def calibrated():
    place = cardboard()
    head, grip = place.sim.mechanism, place.arm.grip

    def noting_the_margin():
        GRIP_MARGINS_MM.append(max(body.margin_mm(head.cup) for body in place.sim.bodies if body in head.table.bodies))
        return grip()

    place.arm.grip = noting_the_margin
    return place.calibrate(), place


def exact_station(place):
    """A station on a rig that is built as drawn, and so needs no calibration. Also a point for the piece."""
    calibration = replace(Calibration.nominal(RIG), thickness_mm=place.sim.table.physics.thickness_mm)
    place.arm.home()
    return Station(RIG, place.arm, place.sim.camera, calibration), complex(*RIG.table.assembly.centre_mm)


def test_with_no_switch_distortion_that_is_not_modelled_does_not_change_the_pieces_thickness():
    place = cardboard(rig=rig_of("marlin"), thickness_mm=1.55)
    steps = [Step.LENS, Step.AXES, Step.FIDUCIALS, Step.TABLE, Step.NOZZLE]
    assert place.calibrate(steps=steps).calibration.thickness_mm == pytest.approx(1.55, abs=0.15)


def test_a_test_piece_that_is_too_narrow_is_asked_for_again():
    place, asked = cardboard(), []
    station, at = exact_station(place)

    def operator(request):
        asked.append(request.task)
        return place.operator(request)

    for cup_mm, times in ((4, 1), (24, 4)):
        station.rig = changed(RIG, nozzle={"cup_diameter_mm": cup_mm})
        session = SimpleNamespace(
            station=station, rig=station.rig, ask=lambda task, _: operator(TaskRequest(task=task))
        )
        station.positioner.approach(at)
        asked.clear()
        CalibrationSession._broad_piece(session, at)
        assert len(asked) == times


def test_a_printed_piece_gives_a_verified_calibration():
    outcome, place = calibrated()
    assert outcome.shortfall is None
    assert outcome.calibration.accuracy.p95_mm < 0.1
    assert outcome.calibration.thickness_mm == pytest.approx(place.sim.table.physics.thickness_mm, abs=0.04)
    assert place.sim.mechanism.collisions == 0


def test_a_piece_laid_off_centre_is_gripped_nearer_its_middle_after_turning():
    calibrated()
    assert min(GRIP_MARGINS_MM[-10:]) > GRIP_MARGINS_MM[0] + 0.3


def test_the_waits_are_a_little_longer_than_the_vacuum_needs():
    outcome, place = calibrated()
    true_s = place.sim.table.physics.vacuum_s
    assert max(RIG.vacuum.grip_s, RIG.vacuum.release_s) < true_s
    for measured_s in (outcome.calibration.grip_s, outcome.calibration.release_s):
        assert true_s <= measured_s < 1.25 * true_s


def test_one_lucky_carry_does_not_shorten_a_wait():
    tried = []

    def works(dwell_s):
        tried.append(dwell_s)
        return dwell_s >= 0.38 or len(tried) == 2

    assert 0.38 < shortest_dwell_s(0.03, 0.54, works) < 0.46


def test_the_measured_waits_are_saved_and_loaded(tmp_path):
    calibration = calibrated()[0].calibration
    save_calibration(calibration, tmp_path / "c.json")
    assert load_calibration(tmp_path / "c.json", RIG) == calibration


def test_a_file_without_waits_leaves_them_to_the_rig_file():
    calibration = load_calibration(SAMPLE, RIG)
    assert (calibration.grip_s, calibration.release_s) == (0, 0)


def test_a_file_with_an_absurd_wait_is_refused(tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | {"release_s": 300}))
    with pytest.raises(InputError, match=r"damaged .a wait"):
        load_calibration(tmp_path / "c.json", RIG)


@pytest.mark.parametrize(
    ("mat", "pitch_mm", "picture"),
    [
        *((mat, 25, "generated") for mat in ("black", "white", "blue", "pink")),
        ("green", 42, "generated"),
        ("green", 16, "generated"),
        ("green", 25, "none"),
    ],
)
def test_the_test_piece_is_found_and_followed(mat, pitch_mm, picture):
    place = cardboard(pitch_mm, RigErrors(), mat=mat, picture=picture)
    station, at = exact_station(place)
    body = place.operator.lay_piece(at)
    piece = CalibrationPiece(station, at + 6 - 4j)
    assert body.margin_mm(piece.first_pose.position) > 0.9 * body.margin_mm(at)
    on_body = body.pose.inverse().after(piece.first_pose)
    body.place(Pose(body.position + 9 + 5j, body.turn * rotation(130)), 0)
    miss_mm, miss_deg = piece.look(at, 0.5 - 0.5j)[0].distance_to(body.pose.after(on_body))
    assert miss_mm < 0.06
    assert miss_deg < 0.2


def test_a_bare_mat_is_not_taken_for_a_piece():
    place = cardboard(rig_errors=RigErrors())
    place.sim.table.bodies.clear()
    with pytest.raises(CalibrationRefused, match="sees no test piece"):
        CalibrationPiece(*exact_station(place))
