from collections import Counter

import pytest

from jigcell.cell import read_journal
from jigcell.cell.replay import replay
from jigcell.config import InputError
from jigcell.options import PolicyName
from jigcell.sim.faults import FaultKind
from tests.cells import assemble, at_record, look_alikes, world_of

LEFT_AND_RIGHT, INNER = (1, 3), (2,)


@pytest.fixture(scope="module")
def corrected(tmp_path_factory):
    return assemble(look_alikes(LEFT_AND_RIGHT), tmp_path_factory.mktemp("corrected"))


def test_a_right_proposal_takes_one_pick_and_one_press_a_piece(tmp_path):
    run = assemble(world_of((3, 4)), tmp_path)
    assert run.whole
    assert run.summary["status"] == "complete"
    assert (run.summary["pieces"], run.summary["placed"], run.summary["frame_rounds"]) == (12, 12, 1)
    assert run.summary["verdicts"] == {"correct": 12, "incorrect": 0, "undecidable": 0}
    assert run.world.mechanism.picks == 12
    first, capture_trial, *others = (record["presses"] for record in run.records("verdict"))
    assert [first, *others] == [1] * 11
    assert run.world.mechanism.presses == 11 + capture_trial
    tested = [record["state"] for record in run.records("state") if record["state"].startswith("testing")]
    assert tested == ["testing_frame"] * 10 + ["testing_interior"] * 2


def test_a_wrong_first_frame_fails_without_feedback(tmp_path):
    run = assemble(look_alikes(LEFT_AND_RIGHT), tmp_path, feedback=False)
    assert not run.whole
    assert (run.summary["status"], run.summary["frame_rounds"]) == ("incomplete", 1)
    assert run.summary["verdicts"]["incorrect"] >= 1


def test_a_wrong_first_frame_is_corrected_by_feedback(corrected):
    assert corrected.whole
    assert corrected.summary["status"] == "complete"
    assert corrected.summary["verdicts"]["incorrect"] >= 1
    assert corrected.summary["frame_rounds"] >= 2


def test_a_wrong_join_that_seats_is_taken_out_again(tmp_path):
    run = assemble(look_alikes(INNER), tmp_path)
    assert run.whole
    assert run.summary["status"] == "complete"
    assert run.summary["withdrawn"] >= 2
    assert sum(len(record["lift"]) for record in run.records("plan")) == 2


def test_without_withdrawal_a_wrong_join_that_seats_stays(tmp_path):
    run = assemble(look_alikes(INNER), tmp_path, withdrawal=False)
    assert not run.whole
    assert (run.summary["status"], run.summary["withdrawn"]) == ("incomplete", 0)


@pytest.mark.parametrize(("policy", "bans_withdrawn"), [(PolicyName.BELIEFS, 0), (PolicyName.FRAME_FIRST, 1)])
def test_a_true_join_that_failed_once_is_tried_again(policy, bans_withdrawn, tmp_path):
    world = world_of((3, 3))
    usual = world.table.physics

    def refuse_every_piece(record):
        world.table.physics = type(usual)(overlap_mm=-1)

    stiffen = at_record("chosen", 4, refuse_every_piece)

    def listener(record):
        stiffen(record)
        if record["kind"] == "verdict":
            world.table.physics = usual

    run = assemble(world, tmp_path, listener=listener, policy=policy)
    assert run.whole
    assert (run.summary["verdicts"]["incorrect"], run.summary["withdrawn"]) == (1, bans_withdrawn)


def test_a_piece_that_cannot_be_picked_is_set_aside_and_the_rest_is_finished(tmp_path):
    world, glued = world_of((3, 3)), []

    def listener(record):
        if record["kind"] == "chosen":
            glued[:] = glued or ([record["piece"]] if record["joins"] else [])
            world.mechanism.due[:] = [FaultKind.MISSED_PICK] * (record["piece"] in glued)

    run = assemble(world, tmp_path, listener=listener)
    assert (run.summary["status"], run.summary["placed"]) == ("incomplete", 8)
    assert run.summary["verdicts"] == {"correct": 8, "incorrect": 0, "undecidable": 6}
    assert f"Piece {glued[0]}, at x " in run.summary["to_do"][0]
    assert len(run.records("asked")) == 1


def test_intermixed_puzzles_are_built_side_by_side(tmp_path):
    run = assemble(world_of((2, 3), (3, 3)), tmp_path)
    assert run.whole
    assert run.summary["status"] == "complete"
    assert Counter((each["rows"], each["cols"]) for each in run.summary["puzzles"]) == {(2, 3): 1, (3, 3): 1}


def test_a_puzzle_too_large_for_the_table_is_refused_before_a_pick(tmp_path):
    area = world_of((3, 3)).rig.table.assembly
    narrow = {"x_mm": area.x_mm, "y_mm": (area.y_mm[0], area.y_mm[0] + 70)}
    world = world_of((3, 3), sections={"table": {"assembly": narrow}})
    with pytest.raises(InputError, match="does not fit the assembly area"):
        assemble(world, tmp_path)
    assert world.mechanism.picks == 0


def test_replay_makes_the_same_decisions(corrected):
    decisions = list(replay(read_journal(corrected.folder)))
    assert Counter(decision.recorded.kind for decision in decisions)["plan"] >= 2
    assert not any(decision.differences for decision in decisions)


def test_replay_notices_a_decision_that_the_evidence_does_not_give(corrected):
    records = read_journal(corrected.folder)
    at = [n for n, event in enumerate(records) if event.kind == "chosen"][3]
    records[at] = records[at].model_copy(update={"piece": records[at].piece + 1})
    assert [decision.differences for decision in replay(records) if decision.differences] == [["piece"]]
