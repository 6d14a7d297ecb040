import errno
import os

import numpy as np
import pytest

from jigcell.sim.faults import FaultKind
from jigcell.sim.scenario import Scenario
from jigcell.sim.table import Print
from tests.cells import assemble, at_record, world_of


class PowerCut(BaseException):
    pass


def cut_power(*_):
    raise PowerCut


def interrupted(world, folder, listener=None):
    with pytest.raises(PowerCut):
        assemble(world, folder, listener=listener)
    world.port.reboot()


@pytest.mark.parametrize(("kind", "number"), [("found", 4), ("moving", 3), ("lies", 5)])
def test_a_run_cut_off_after_any_record_is_finished_by_resuming(kind, number, tmp_path):
    world = world_of((2, 3))
    interrupted(world, tmp_path, at_record(kind, number, cut_power))
    run = assemble(world, tmp_path, resume=True)
    assert run.whole
    assert (run.summary["status"], run.summary["pieces"], run.summary["frame_rounds"]) == ("complete", 6, 1)
    assert run.summary["verdicts"]["correct"] == 6


def test_a_piece_that_fell_on_the_puzzle_in_a_power_cut_is_found(tmp_path, monkeypatch):
    world = world_of((3, 3))
    head, move = world.mechanism, world.mechanism.move_to

    def move_until_over_the_puzzle(pose):
        move(pose)
        if head.held and head.picks == 9 and len(world.table.near(head.cup, 10)) > 1:
            monkeypatch.undo()
            cut_power()

    monkeypatch.setattr(head, "move_to", move_until_over_the_puzzle)
    interrupted(world, tmp_path)
    assert max(body.level for body in world.bodies) == 1
    assert assemble(world, tmp_path, resume=True).whole


def test_resuming_believes_the_table_and_not_the_journal(tmp_path):
    world = world_of((2, 3))
    before = [(body.position, body.turn) for body in world.bodies]
    interrupted(world, tmp_path, at_record("verdict", 3, cut_power))
    for body, (position, turn) in zip(world.bodies, [*before[1:], before[0]], strict=True):
        body.position, body.turn = position, 1j * turn
    run = assemble(world, tmp_path, resume=True)
    assert run.whole
    assert (run.summary["status"], len(run.records("found"))) == ("complete", 6)


def test_something_left_in_the_assembly_area_stops_a_run_resumed_in_mid_move(tmp_path):
    world = world_of((2, 3))
    interrupted(world, tmp_path, at_record("moving", 1, cut_power))
    world.table.prints.append(Print(np.full((70, 90), 255, np.uint8), 1, complex(*world.rig.table.assembly.centre_mm)))
    run = assemble(world, tmp_path, resume=True)
    assert "not a piece lies in the assembly area" in run.summary["to_do"][0]
    assert len(run.records("chosen")) == 1


def test_in_colour_the_table_beside_a_puzzle_is_not_taken_for_an_object(tmp_path, monkeypatch):
    world = world_of((2, 3))
    grey = world.camera.capture
    monkeypatch.setattr(world.camera, "capture", lambda: (grey()[..., None] * (0.6, 0.9, 1)).astype(np.uint8))
    drop = at_record("chosen", 4, lambda _: world.mechanism.due.append(FaultKind.DROP))
    assert assemble(world, tmp_path, listener=drop).whole
    run = assemble(world, tmp_path, resume=True)
    assert (run.summary["status"], run.records("obstacles")) == ("complete", [])


def test_a_face_down_piece_is_placed_once_it_is_turned_over_and_a_missing_one_once_it_is_added(tmp_path):
    world = world_of((3, 4), scenario=Scenario(face_down=1, missing=1))
    first = assemble(world, tmp_path).summary
    assert (first["status"], first["pieces"], first["placed"]) == ("incomplete", 11, 10)
    assert first["to_do"][0].startswith("Turn over piece")
    assert "1 piece is missing" in first["to_do"][1]

    for body, as_cut in zip(world.bodies, world_of((3, 4)).bodies, strict=True):
        body.cut, body.seen, body.corners = as_cut.cut, as_cut.seen, as_cut.corners
        for cached in ("radius_mm", "shape", "edge"):
            vars(body).pop(cached, None)
    turned = assemble(world, tmp_path, resume=True).summary
    assert (turned["status"], turned["pieces"], turned["placed"]) == ("incomplete", 11, 11)
    assert "1 piece is missing" in turned["to_do"][0]

    (missing,) = [body for body in world.bodies if body not in world.table.bodies]
    world.table.bodies[:] = world.bodies
    run = assemble(world, tmp_path, resume=True)
    assert run.whole
    assert (run.summary["status"], run.summary["pieces"]) == ("complete", 12)
    (gap,) = turned["to_do_at_mm"][1]
    assert abs(complex(*gap) - missing.pose(missing.corners).mean()) < 3
    assert f"(at x {gap[0]:.0f}, y " in turned["to_do"][1]


def test_a_full_disk_stops_the_cell_before_it_moves_and_loses_nothing(tmp_path, monkeypatch):
    world = world_of((2, 2))

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    stopped = assemble(
        world, tmp_path, listener=at_record("chosen", 3, lambda _: monkeypatch.setattr(os, "fsync", full))
    )
    assert stopped.summary["status"] == "stopped"
    assert "Make room on the disk" in stopped.summary["to_do"][0]
    assert (world.mechanism.picks, world.mechanism.held) == (2, None)
    monkeypatch.undo()
    assert assemble(world, tmp_path, resume=True).whole
    assert world.mechanism.picks == 4
