import threading

import pytest

from jigcell.cell import RunState
from jigcell.cell.frame_first import FrameFirstPolicy
from jigcell.cell.plan import Plan
from jigcell.manipulation import PlacementTask
from jigcell.options import PolicyName
from jigcell.solver import Layout, Placement
from tests.cell.blind_arm import assemble_blind
from tests.cells import look_alikes


@pytest.mark.parametrize(("differing", "least_withdrawn"), [((1, 3), 0), ((2,), 2)])
def test_look_alikes_are_put_right_by_solving_again(differing, least_withdrawn, tmp_path):
    run = assemble_blind(look_alikes(differing), tmp_path, policy=PolicyName.FRAME_FIRST)
    assert run.whole
    assert run.summary["withdrawn"] >= least_withdrawn
    assert {record.get("by", "solver") for record in run.records("plan")} == {"solver"}
    assert len(run.records("plan")) == 1 + run.summary["verdicts"]["incorrect"] > 1


def test_queued_solves_for_failures_that_never_came_are_cancelled(monkeypatch):
    begun, go_on, last, solved = threading.Event(), threading.Event(), threading.Event(), []

    def slowly(findings, _):
        begun.set()
        go_on.wait(10)
        solved.append(findings.pending_failure.piece)
        if solved[-1] == 4:
            last.set()

    monkeypatch.setattr("jigcell.cell.frame_first.solve_again", slowly)
    policy = FrameFirstPolicy(None, None, None)
    for piece in range(1, 5):
        policy.expect_failure(RunState(), PlacementTask(piece, ((4 * piece, 0),), ()))
        assert begun.wait(10)
    go_on.set()
    assert last.wait(10)
    policy.close()
    assert solved == [1, 4]


def test_each_puzzle_keeps_only_its_largest_connected_part():
    strips = (Layout(1, 6, tuple(Placement(first + col, 0, col, 0) for col in range(6))) for first in (0, 6))
    plan = Plan(tuple(strips))
    assert plan.disconnected({0, 2, 3, 4, 11}) == {0}
    assert plan.disconnected({6, 7, 9, 10}) == {9, 10}
    assert plan.disconnected(set()) == set()
