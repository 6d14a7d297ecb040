import threading

from jigcell.cell import RunState
from jigcell.cell.planner import Planner
from jigcell.manipulation import PlacementTask


def test_plans_foreseen_for_failures_that_never_came_are_not_worked_out(monkeypatch):
    begun, go_on, last, solved = threading.Event(), threading.Event(), threading.Event(), []

    def slowly(evidence, _):
        begun.set()
        go_on.wait(10)
        solved.append(evidence.pending_failure.piece)
        if solved[-1] == 4:
            last.set()

    monkeypatch.setattr("jigcell.cell.planner.revise_beliefs", slowly)
    planner = Planner(None, None)
    for piece in range(1, 5):
        planner.foresee(RunState(), PlacementTask(piece, ((4 * piece, 0),), ()))
        assert begun.wait(10)
    go_on.set()
    assert last.wait(10)
    planner.close()
    assert solved == [1, 4]
