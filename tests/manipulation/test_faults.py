from dataclasses import replace

import numpy as np
import pytest

from jigcell.drivers import RigFault
from jigcell.drivers.cameras import CheckedCamera
from jigcell.manipulation import Fault as Noticed
from jigcell.sim.faults import FaultKind
from jigcell.sim.scenario import Scenario
from jigcell.sim.table import Print
from tests.cells import assemble, at_record, world_of

NOTICED_AS = {
    FaultKind.MISSED_PICK: Noticed.MISSED_PICK,
    FaultKind.SLIP: Noticed.SLIP,
    FaultKind.DROP: Noticed.DROP,
    FaultKind.STUCK: Noticed.STUCK,
    FaultKind.DRAGGED: Noticed.NEIGHBOUR_MOVED,
    FaultKind.KNOCKED: Noticed.NEIGHBOUR_MOVED,
    FaultKind.FALSE_HEIGHT: Noticed.FALSE_HEIGHT,
    FaultKind.LOST_STEPS: Noticed.LOST_STEPS,
    FaultKind.STALE_FRAME: Noticed.BAD_FRAME,
    FaultKind.BLACK_FRAME: Noticed.BAD_FRAME,
    FaultKind.CORRUPT_REPLY: Noticed.RIG,
    FaultKind.MISSING_REPLY: Noticed.RIG,
    FaultKind.REBOOT: Noticed.RIG,
}


@pytest.mark.parametrize("fault", FaultKind)
def test_each_fault_is_noticed_for_what_it_is_and_recovered_from(fault, tmp_path):
    world = world_of((2, 3))
    run = assemble(world, tmp_path, listener=at_record("chosen", 4, lambda _: world.mechanism.due.append(fault)))
    assert world.mechanism.injected == {fault: 1}
    assert run.whole
    assert run.summary["status"] == "complete"
    assert set(run.summary["faults"]) == {NOTICED_AS[fault]}
    assert run.summary["verdicts"]["incorrect"] == 0


def test_a_piece_that_rides_is_not_believed_to_be_seated_on_one_false_height(tmp_path):
    world = world_of((2, 3))
    faults = [FaultKind.SLIP, FaultKind.FALSE_HEIGHT]
    world.mechanism.fault_rng = np.random.default_rng(3)
    run = assemble(world, tmp_path, listener=at_record("chosen", 4, lambda _: world.mechanism.due.extend(faults)))
    assert set(world.mechanism.injected) == set(faults)
    assert run.whole


def test_the_inspection_finds_a_piece_that_moved_after_its_last_neighbour_came(tmp_path):
    world = world_of((2, 3))

    def shove(_):
        world.bodies[0].position += 1.5
        world.bodies[0].level = 1

    run = assemble(world, tmp_path, listener=at_record("verdict", 6, shove))
    assert [record["in_place"] for record in run.records("inspected")] == [False, True]
    assert run.whole


def test_touching_pieces_are_pulled_apart(tmp_path):
    run = assemble(world_of((3, 3), scenario=Scenario(touching=2)), tmp_path)
    assert run.whole
    assert (run.summary["pieces"], run.summary["faults"]) == (9, {Noticed.TOUCHING: 2})


def test_something_left_in_the_assembly_area_stops_the_cell_before_it_picks(tmp_path):
    world = world_of((2, 3))
    world.table.prints.append(Print(np.full((70, 90), 255, np.uint8), 1, complex(*world.rig.table.assembly.centre_mm)))
    run = assemble(world, tmp_path)
    assert run.summary["status"] == "stopped"
    assert "not a piece lies in the assembly area" in run.summary["to_do"][0]
    assert world.mechanism.picks == 0


def test_a_rig_that_keeps_failing_stops_the_cell(tmp_path):
    world = world_of((2, 2))

    def always(record):
        if record["kind"] == "chosen":
            world.port.reboot()

    run = assemble(world, tmp_path, listener=always)
    assert (run.summary["status"], run.summary["faults"]) == ("stopped", {Noticed.RIG: 7})


def test_a_camera_that_stays_black_is_a_fault():
    class Covered:
        def capture(self):
            return np.zeros((48, 64), np.uint8)

    with pytest.raises(RigFault, match="black frames"):
        CheckedCamera(Covered()).capture()


def test_a_switch_that_no_longer_closes_stops_the_cell(tmp_path, monkeypatch):
    world = world_of((2, 3))

    def cut_the_wire(_):
        monkeypatch.setattr(world.mechanism, "contact_z_mm", lambda: -1000.0)

    run = assemble(world, tmp_path, listener=at_record("chosen", 3, cut_the_wire))
    assert run.summary["status"] == "stopped"
    assert "the switch and its wiring" in run.summary["to_do"][0]
    assert run.summary["verdicts"] == {"correct": 2, "incorrect": 0, "undecidable": 0}


def test_steps_lost_in_height_are_corrected_by_homing(tmp_path):
    world = world_of((2, 3))

    def lose_steps(_):
        world.mechanism._homing_z += 4

    run = assemble(world, tmp_path, listener=at_record("chosen", 3, lose_steps))
    assert run.whole
    assert (run.summary["status"], run.summary["faults"]) == ("complete", {Noticed.RIG: 1})


def test_pieces_thicker_than_calibrated_are_measured_and_refute_nothing(tmp_path):
    world = world_of((2, 3))
    world.table.physics = replace(world.table.physics, thickness_mm=2.5)
    run = assemble(world, tmp_path)
    assert run.whole
    assert run.records("learnt")[0]["thickness_mm"] == pytest.approx(2.5, abs=0.06)
    assert run.summary["verdicts"]["incorrect"] == 0


def test_a_cup_too_large_for_the_pieces_is_not_blamed_on_the_puzzle(tmp_path):
    run = assemble(world_of((2, 2), sections={"nozzle": {"cup_diameter_mm": 24}}), tmp_path)
    assert ["cannot reach or hold" in line for line in run.summary["to_do"]] == [True] * 4


def test_steps_lost_under_the_first_piece_are_not_learnt_as_an_offset(tmp_path):
    world = world_of((3, 4))

    def lose_steps(_):
        world.mechanism._homing += 0.6j

    run = assemble(world, tmp_path, listener=at_record("moving", 1, lose_steps))
    assert run.whole
    assert run.summary["verdicts"]["incorrect"] == 0
    assert world.mechanism._homing == 0
    assert [record["presses"] for record in run.records("verdict")][-4:] == [1] * 4
