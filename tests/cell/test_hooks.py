"""A user's own matcher and verdict rule, passed to `Cell` and `RobotManipulator`."""

from contextlib import closing

import numpy as np
import pytest

from jigcell.calibration import Calibration, Station
from jigcell.cell import Cell, Journal, RunState, summarise
from jigcell.config import InputError
from jigcell.drivers import open_arm
from jigcell.events import RunStarted
from jigcell.manipulation import RobotManipulator
from jigcell.manipulation.verdict_rule import default_verdict_rule
from jigcell.solver import Verdict
from tests.cells import Run, world_of


def assemble_with(folder, matcher=None, verdict_rule=default_verdict_rule):
    world, run_state = world_of((2, 2)), RunState()
    arm = open_arm(world.rig, world.port, world.clock)
    station = Station(world.rig, arm, world.camera, Calibration.nominal(world.rig))
    with closing(Journal(folder, world.clock.now_s)) as journal:
        journal.listeners.append(run_state.apply)
        robot = RobotManipulator(
            station, run_state.inventory, journal.write, lambda *_: None, verdict_rule=verdict_rule
        )
        cell = Cell(robot, journal, run_state, world.rig.cell, matcher=matcher)
        cell.run(RunStarted())
    return Run(world, folder, summarise(run_state, cell.stopped_by, 0.0))


def test_the_plan_is_made_with_the_matchers_costs(tmp_path_factory):
    def one_nat_cheaper(matches):
        pairs, costs = matches.candidate_pairs()
        return matches.with_costs(pairs, costs - 1)

    usual, own = (assemble_with(tmp_path_factory.mktemp("run"), matcher) for matcher in (None, one_nat_cheaper))
    assert own.whole
    assert own.records("plan")[0]["cost"] == pytest.approx(usual.records("plan")[0]["cost"] - 4, abs=0.01)


def test_a_matcher_that_returns_something_else_is_refused(tmp_path):
    with pytest.raises(InputError, match="must return a Matches"):
        assemble_with(tmp_path, matcher=lambda matches: np.zeros((16, 16)))


def test_the_rule_judges_each_seated_piece_from_its_seams(tmp_path):
    seen = []
    run = assemble_with(tmp_path, verdict_rule=lambda seams: seen.append(seams) or Verdict.CORRECT)
    assert run.whole
    assert [len(seams.joins) for seams in seen] == [0, 1, 1, 2]
    recorded = [(record["piece"], record["gap_mm"]) for record in run.records("verdict")]
    assert [(seams.piece, round(seams.gap_mm, 3)) for seams in seen] == recorded


@pytest.mark.parametrize("verdict", [Verdict.UNDECIDABLE, Verdict.INCORRECT])
def test_a_rule_that_accepts_nothing_stops_the_run_and_is_named(verdict, tmp_path):
    run = assemble_with(tmp_path, verdict_rule=lambda seams: verdict)
    assert (run.summary["status"], run.summary["placed"], run.world.mechanism.held) == ("stopped", 0, None)
    assert "the verdict rule rejected it" in run.summary["to_do"][0]


@pytest.mark.parametrize("verdict", [Verdict.UNDECIDABLE, Verdict.INCORRECT])
def test_a_rule_that_accepts_no_join_ends_the_run_incomplete(verdict, tmp_path):
    run = assemble_with(tmp_path, verdict_rule=lambda seams: verdict if seams.joins else Verdict.CORRECT)
    assert run.summary["status"] == "incomplete"
    assert run.summary["placed"] <= 1
    assert run.summary["verdicts"][verdict] > 0
    assert (run.world.mechanism.held, run.world.mechanism.collisions) == (None, 0)
