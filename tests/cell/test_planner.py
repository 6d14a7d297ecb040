import threading

from jigcell.cell import RunState
from jigcell.cell.plan import Plan
from jigcell.cell.planner import Planner, _disconnected
from jigcell.manipulation import PlacementTask
from jigcell.solver import Layout, Placement


def test_queued_solves_for_failures_that_never_came_are_cancelled(monkeypatch):
    begun, go_on, last, solved = threading.Event(), threading.Event(), threading.Event(), []

    def slowly(beliefs, _):
        begun.set()
        go_on.wait(10)
        solved.append(beliefs.pending_failure.piece)
        if solved[-1] == 4:
            last.set()

    monkeypatch.setattr("jigcell.cell.planner.revise_beliefs", slowly)
    planner = Planner(None, None)
    for piece in range(1, 5):
        planner.presolve_failure(RunState(), PlacementTask(piece, ((4 * piece, 0),), ()))
        assert begun.wait(10)
    go_on.set()
    assert last.wait(10)
    planner.close()
    assert solved == [1, 4]


def test_each_puzzle_keeps_only_its_largest_connected_part():
    strips = (Layout(1, 6, tuple(Placement(first + col, 0, col, 0) for col in range(6))) for first in (0, 6))
    plan = Plan(tuple(strips))
    assert _disconnected(plan, {0, 2, 3, 4, 11}) == {0}
    assert _disconnected(plan, {6, 7, 9, 10}) == {9, 10}
    assert _disconnected(plan, set()) == set()
