"""An object on or against the built pieces stops the cell and is named. No piece is blamed or taken out."""

import re

import numpy as np
import pytest
import shapely

from jigcell.drivers import Stopped
from jigcell.manipulation import Fault
from jigcell.sim.physics import RigErrors
from jigcell.sim.simulation import build_simulation, new_cuts
from jigcell.sim.table import ForeignObject
from tests.cells import assemble, at_record, world_of

MAT, STEEL, SKIN, CARD = 42, 95, 150, 205


def block(centre, width_mm, depth_mm, top_mm, grey):
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
    return ForeignObject(centre + width_mm * corners.real + 1j * depth_mm * corners.imag, top_mm, grey)


def built(world):
    low, high = world.rig.table.assembly.y_mm
    return [body for body in world.table.bodies if low < body.position.imag < high]


def tool(grey):
    return lambda world: block(built(world)[-1].position, 90, 10, 8, grey)


def coin_on_top(world):
    return block(built(world)[0].position, 12, 12, 4, SKIN)


def hand(grey):
    return lambda world: block(built(world)[-1].position, 70, 70, 8, grey)


def sheet(world):
    """As thick as a piece, so that the piece pressed on it seems to ride on its neighbours."""
    return block(complex(*world.rig.table.assembly.centre_mm), 110, 80, 2, SKIN)


def laying(world, make, kind, number):
    return at_record(kind, number, lambda _: world.table.objects.append(make(world)))


def assert_stopped_and_resumable(run, placed):
    world, message = run.world, run.summary["to_do"][0]
    assert run.summary["status"] == "stopped"
    assert message.startswith("A foreign object")
    named = shapely.Point(*map(float, re.search(r"x (\S+), y (\S+) mm", message).groups()))
    assert world.table.objects[0].footprint.dwithin(named, 5)
    assert set(run.summary["faults"]) == {Fault.FOREIGN_OBJECT}
    assert run.summary["placed"] == placed
    assert run.summary["verdicts"] == {"correct": placed, "incorrect": 0, "undecidable": 0}
    assert run.records("aside") == run.records("lost") == []
    world.table.remove_objects()
    resumed = assemble(world, run.folder, resume=True)
    assert resumed.whole
    assert resumed.summary["status"] == "complete"
    assert resumed.summary["verdicts"]["correct"] == len(world.bodies)


@pytest.mark.parametrize(
    "make", [tool(STEEL), tool(CARD), coin_on_top, hand(SKIN), hand(MAT)], ids=["steel", "card", "coin", "hand", "mat"]
)
def test_an_object_laid_on_the_built_pieces_stops_the_cell_before_its_next_press(make, tmp_path):
    world = world_of((2, 3))
    run = assemble(world, tmp_path, listener=laying(world, make, "verdict", 4))
    assert (len(run.records("chosen")), world.mechanism.object_presses) == (5, 0)
    assert_stopped_and_resumable(run, 4)


def test_an_object_laid_on_the_finished_puzzle_fails_its_inspection(tmp_path):
    world = world_of((2, 3))
    assert_stopped_and_resumable(assemble(world, tmp_path, listener=laying(world, coin_on_top, "verdict", 6)), 6)


def test_an_object_that_arrives_while_a_piece_is_carried_is_not_pressed(tmp_path):
    world = world_of((2, 3))
    run = assemble(world, tmp_path, listener=laying(world, sheet, "moving", 4))
    assert world.mechanism.object_presses == 0
    assert_stopped_and_resumable(run, 3)


def test_an_object_that_arrives_after_the_last_picture_is_pressed_only_once(tmp_path, monkeypatch):
    world = world_of((2, 3))
    head, capture = world.mechanism, world.camera.capture

    def capture_then_lay():
        frame = capture()
        if head.held and head.picks == 4:
            world.table.objects.append(sheet(world))
            head._carry()  # The head works out again what is under it.
            monkeypatch.undo()
        return frame

    monkeypatch.setattr(world.camera, "capture", capture_then_lay)
    run = assemble(world, tmp_path)
    assert head.object_presses == 1
    assert_stopped_and_resumable(run, 3)


def test_an_object_laid_during_a_stop_stops_each_resume_until_it_is_gone(tmp_path):
    def stop(_):
        raise Stopped("Stopped by the operator.")

    world = world_of((2, 3))
    assemble(world, tmp_path, listener=at_record("verdict", 4, stop))
    world.table.objects.append(tool(STEEL)(world))
    for _ in range(2):
        run = assemble(world, tmp_path, resume=True)
    assert (world.mechanism.picks, world.mechanism.object_presses) == (4, 0)
    assert run.records("astray") == []
    assert_stopped_and_resumable(run, 4)


def test_an_object_as_large_as_a_piece_is_not_taken_for_one_at_the_start(tmp_path):
    world = world_of((2, 3))
    world.table.objects.append(block(complex(*world.rig.table.assembly.centre_mm), 25, 25, 6, CARD))
    run = assemble(world, tmp_path)
    assert "not a piece lies in the assembly area" in run.summary["to_do"][0]
    assert (run.summary["pieces"], world.mechanism.object_presses) == (6, 0)


def test_an_object_that_the_camera_cannot_see_is_found_by_touch(tmp_path):
    world = world_of((2, 3))
    world.table.objects.append(block(complex(*world.rig.table.assembly.centre_mm), 110, 80, 4, MAT))
    run = assemble(world, tmp_path)
    assert len(run.records("chosen")) == 1
    assert_stopped_and_resumable(run, 0)


def test_an_object_that_is_clear_of_the_work_does_not_stop_the_cell(tmp_path):
    world = world_of((2, 3))
    area = world.rig.table.assembly
    aside = block(complex(area.x_mm[0] - 5, area.centre_mm[1]), 10, 40, 4, SKIN)
    run = assemble(world, tmp_path, listener=laying(world, lambda _: aside, "verdict", 1))
    assert (run.summary["status"], run.summary["faults"]) == ("complete", {})


def test_what_moves_with_the_camera_is_not_an_object(tmp_path, monkeypatch):
    world = world_of((2, 3))
    capture = world.camera.capture

    def with_glare():
        frame = capture()
        frame[385:455, 250:320] = 255
        return frame

    listener = at_record("verdict", 1, lambda _: monkeypatch.setattr(world.camera, "capture", with_glare))
    assert assemble(world, tmp_path, listener=listener).summary["status"] == "complete"


def test_a_fixed_camera_finds_an_object_before_the_next_pick(tmp_path):
    world = build_simulation(new_cuts([(2, 2)], 1), 1, fixed_camera=True, rig_errors=RigErrors())
    run = assemble(world, tmp_path, listener=laying(world, tool(STEEL), "verdict", 2))
    assert (world.mechanism.picks, world.mechanism.object_presses) == (2, 0)
    assert_stopped_and_resumable(run, 2)
