"""A mistaken mark or skip, and taking it back."""

import time
from contextlib import closing

import pytest

from jigcell import events
from jigcell.cell import Cell, Journal, RunState, read_journal, summarise
from jigcell.cell.operator import Operator, OperatorCommand
from jigcell.cell.replay import replay
from tests.cell.blind_arm import BlindArm
from tests.cells import world_of


class Resumable(BlindArm):
    def take_inventory(self, progress):
        if not self.inventory.shapes:
            super().take_inventory(progress)


class Meddler(Operator):
    """Gives orders about the latest test, once five pieces are placed."""

    def __init__(self, run_state, *answers):
        self.run_state, self.answers = run_state, list(answers)

    def pending_commands(self):
        while self.answers and len(self.run_state.inventory.placed) == 5:
            latest = self.run_state.trials[-1]
            yield OperatorCommand(self.answers.pop(0), latest.piece, latest.number)


@pytest.fixture
def work(tmp_path):
    """Runs or resumes one puzzle, and returns the cell, its state and the summary."""
    world, run_state = world_of((3, 3)), RunState()
    with closing(Journal(tmp_path, time.monotonic, resume=False)) as journal:
        journal.listeners.append(run_state.apply)
        arm = Resumable(world, journal, run_state)

        def run(*answers, policy=None):
            cell = Cell(arm, journal, run_state, world.rig.cell, Meddler(run_state, *answers))
            cell.run(None if journal.events else events.RunStarted(command="run", policy=policy))
            return cell, run_state, summarise(run_state, cell.stopped_by, 0) | {"picks": world.mechanism.picks}

        yield run


@pytest.mark.parametrize("policy", ["beliefs", "frame-first"])
def test_a_mistaken_mark_is_named_until_it_is_undone(work, policy, tmp_path):
    work("incorrect", policy=policy)
    cell, run_state, summary = work()
    (mark,) = run_state.marks
    assert summary["to_do"][0].startswith(f"The operator marked piece {mark.piece} incorrect beside")
    assert "damage" not in " ".join(summary["to_do"])
    for _ in range(2):
        cell.apply_command(OperatorCommand("unmark", mark.piece, mark.number))
    summary = work()[2]
    assert (summary["status"], summary["orders"]) == ("complete", {"marks": 1, "skips": 0, "undone": 1})
    assert not any(decision.differences for decision in replay(read_journal(tmp_path)))


@pytest.mark.parametrize("orders", [("incorrect", "unmark"), ("skip", "retry"), ("incorrect", "correct", "unmark")])
def test_an_order_that_is_undone_at_once_lifts_nothing(work, orders):
    _, run_state, summary = work(*orders)
    assert (summary["status"], summary["picks"], run_state.marks) == ("complete", 9, [])
    assert [trial.verdict for trial in run_state.active_verdicts.values()] == ["correct"] * 12


def test_a_skipped_piece_is_not_blamed(work):
    summary = work("skip")[2]
    assert "was skipped by the operator. To place it, undo the skip" in summary["to_do"][0]
    assert not {"damage", "dirt"} & set(" ".join(summary["to_do"]).replace(",", " ").replace(".", " ").split())
