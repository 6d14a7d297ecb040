"""A vacuum that fails stops the cell and is named. No piece is blamed, and the run can be resumed."""

import pytest

from jigcell.manipulation import Fault
from jigcell.sim.head import Suction
from jigcell.sim.physics import RigErrors
from jigcell.sim.scenario import Scenario
from jigcell.sim.simulation import build_simulation, new_cuts
from tests.cells import SMALL_CAMERA, assemble, at_record, world_of
from tests.drivers.bench import changed


def with_probe():
    return world_of((2, 3))


def with_vacuum_sensor():
    return build_simulation(
        new_cuts([(2, 3)], 1), 1, rig=changed("marlin", camera=SMALL_CAMERA), rig_errors=RigErrors()
    )


def with_camera_only():
    return world_of((2, 3), sections={"arm": {"sensing": "camera"}})


def failing(world, suction, kind, number):
    return at_record(kind, number, lambda _: setattr(world.mechanism, "suction", suction))


def assert_stopped_and_resumable(run, placed):
    assert run.summary["status"] == "stopped"
    assert "Check the vacuum pump, the hose and the cup" in run.summary["to_do"][0]
    assert run.summary["faults"][Fault.NO_VACUUM] == 1
    assert run.summary["placed"] == placed
    assert run.summary["verdicts"] == {"correct": placed, "incorrect": 0, "undecidable": 0}
    assert run.records("aside") == run.records("lost") == []
    run.world.mechanism.suction = Suction.GOOD
    resumed = assemble(run.world, run.folder, resume=True)
    assert resumed.whole
    assert resumed.summary["status"] == "complete"
    assert resumed.summary["verdicts"]["correct"] == len(run.world.bodies)


@pytest.mark.parametrize(
    ("rig", "suction", "placed"),
    [
        (with_probe, Suction.DEAD_PUMP, 0),
        (with_probe, Suction.DEAD_PUMP, 5),
        (with_probe, Suction.LEAK, 3),
        (with_probe, Suction.LOST_CUP, 3),
        (with_vacuum_sensor, Suction.DEAD_PUMP, 3),
        (with_vacuum_sensor, Suction.LEAK, 0),
        (with_camera_only, Suction.DEAD_PUMP, 3),
    ],
)
def test_a_failed_vacuum_stops_the_cell_at_the_first_piece_that_it_fails_on(rig, suction, placed, tmp_path):
    world = rig()
    run = assemble(world, tmp_path, listener=failing(world, suction, "chosen", placed + 1))
    assert len(run.records("chosen")) == placed + 1
    assert_stopped_and_resumable(run, placed)


@pytest.mark.parametrize("placed", [3, 5])
def test_a_piece_that_a_dying_pump_drops_on_the_puzzle_is_not_given_up(placed, tmp_path, monkeypatch):
    world = with_probe()
    head, move = world.mechanism, world.mechanism.move_to

    def die_over_the_puzzle(pose):
        move(pose)
        if head.held and head.picks == placed + 1 and world.table.near(head.cup, 10):
            middle_y_mm = world.rig.table.assembly.centre_mm[1]
            if abs(head.cup.imag - middle_y_mm) < 25:
                head.suction = Suction.DEAD_PUMP
                monkeypatch.undo()

    monkeypatch.setattr(head, "move_to", die_over_the_puzzle)
    run = assemble(world, tmp_path)
    assert max(body.level for body in world.bodies) == 1
    assert_stopped_and_resumable(run, placed)


def test_a_dead_pump_is_named_when_pieces_cannot_be_pulled_apart(tmp_path):
    world = world_of((2, 3), scenario=Scenario(touching=1))
    world.mechanism.suction = Suction.DEAD_PUMP
    run = assemble(world, tmp_path)
    assert run.records("matched") == []
    assert_stopped_and_resumable(run, 0)


def test_one_piece_that_will_not_lift_is_not_blamed_on_the_vacuum(tmp_path, monkeypatch):
    world = world_of((2, 3), sections={"cell": {"retries": 0}})
    pinned = world.mechanism._pinned
    monkeypatch.setattr(world.mechanism, "_pinned", lambda body: body is world.bodies[1] or pinned(body))
    run = assemble(world, tmp_path)
    assert (run.summary["status"], run.summary["placed"]) == ("incomplete", 5)
    assert len(run.records("aside")) == 1
