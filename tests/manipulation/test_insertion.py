from dataclasses import replace

import pytest

from jigcell.cell.pieces import match_inventory
from jigcell.manipulation.seating_search import SeatingSearch
from jigcell.matching import match
from jigcell.sim.faults import FaultKind
from jigcell.sim.physics import RigErrors
from tests.cells import assemble, at_record, look_alikes, world_of


def test_a_short_wrist_sets_a_piece_down_and_grips_it_again(tmp_path):
    space = world_of((2, 3)).rig.arm.workspace.model_dump() | {"turn_deg": (-40, 40)}
    run = assemble(world_of((2, 3), sections={"arm": {"workspace": space}}), tmp_path)
    assert run.whole
    assert run.world.mechanism.picks > 6
    assert run.summary["faults"] == {}


def test_a_search_leaves_out_the_turns_that_the_wrist_lacks(tmp_path, monkeypatch):
    def with_a_wide_turn(self, task, matches):
        first, *others = rings(self, task, matches)
        return [[first[0].moved(0.5j), first[0].moved(0j, 100)], *others] if task.joins else [first]

    rings = SeatingSearch.rings
    monkeypatch.setattr(SeatingSearch, "rings", with_a_wide_turn)
    space = world_of((2, 2)).rig.arm.workspace.model_dump() | {"turn_deg": (-40, 40)}
    run = assemble(world_of((2, 2), sections={"arm": {"workspace": space}}), tmp_path)
    assert run.whole
    assert run.summary["faults"] == {}


def test_the_placing_offset_is_learnt(tmp_path):
    run = assemble(world_of((4, 5), rig_errors=RigErrors(camera_offset_mm=0.2 + 0.25j)), tmp_path)
    presses = [record["presses"] for record in run.records("verdict")]
    assert run.whole
    assert presses[-12:].count(1) >= 11  # Without the offset, every piece needs a search.
    assert run.world.mechanism.picks <= 26


@pytest.mark.parametrize("sensing", ["switch", "camera"])
def test_a_rig_without_a_probe_tells_wrong_joins_from_right_ones(sensing, tmp_path):
    sections = {"arm": {"sensing": sensing}, "cell": {"search_rings": 0}}
    run = assemble(look_alikes((1, 3), sections=sections), tmp_path)
    assert run.whole
    assert run.summary["status"] == "complete"
    assert run.summary["verdicts"]["incorrect"] >= 1


def test_the_camera_alone_notices_a_missed_pick(tmp_path):
    world = world_of((2, 2), sections={"arm": {"sensing": "camera"}})
    run = assemble(
        world, tmp_path, listener=at_record("chosen", 2, lambda _: world.mechanism.due.append(FaultKind.MISSED_PICK))
    )
    assert run.whole
    assert run.summary["faults"] == {"missed pick": 1}


def test_a_camera_that_cannot_tell_says_undecidable(tmp_path):
    far_off = {"resolution_px": (1120, 840), "px_per_mm": 7, "height_mm": 20_000}
    run = assemble(
        world_of((2, 2), sections={"arm": {"sensing": "camera"}, "camera": far_off, "cell": {"retries": 0}}), tmp_path
    )
    assert run.summary["status"] == "incomplete"
    assert run.summary["verdicts"]["incorrect"] == 0
    assert {record["reason"] for record in run.records("verdict") if record["joins"]} == {
        "the camera could not tell whether it lay flat"
    }


def test_a_piece_with_a_corner_in_the_wrong_place_is_positioned_by_its_other_sides(tmp_path, monkeypatch):
    def with_one_wrong(inventory, _):
        matches = match_inventory(inventory)
        middle = next(n for n, piece in enumerate(matches.pieces) if 0 not in piece.kinds)
        first, *others = matches.pieces[middle].corners
        pieces = list(matches.pieces)
        pieces[middle] = replace(pieces[middle], corners=(first + 30, *others))
        with monkeypatch.context() as patch:
            patch.setattr("jigcell.matching.matches.revised_corners", lambda given, *_: given)
            return match(pieces)

    monkeypatch.setattr("jigcell.cell.machine.match_inventory", with_one_wrong)
    run = assemble(world_of((3, 3)), tmp_path)
    assert run.whole
    assert run.summary["verdicts"]["incorrect"] == 0
