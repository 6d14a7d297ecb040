from pathlib import Path

import pytest
from transitions import MachineError

from jigcell.cell.states import FINAL, TRANSITIONS, State, StateMachine, Trigger, diagram


def test_the_docs_show_the_table_as_it_is():
    assert diagram() in (Path(__file__).parents[2] / "docs" / "cell.md").read_text(encoding="utf-8")


def test_every_state_is_reached_and_only_the_final_ones_have_no_way_out():
    reached = {State.HOMING}
    for _ in State:
        reached |= {target for sources, _, target in TRANSITIONS if reached.intersection(sources)}
    assert reached == set(State)
    assert set(State) - {source for sources, _, _ in TRANSITIONS for source in sources} == set(FINAL)


def test_only_the_inspection_leads_to_finished():
    assert [sources for sources, _, target in TRANSITIONS if target == State.FINISHED] == [(State.INSPECTING,)]


def test_a_trigger_out_of_turn_is_refused():
    machine = StateMachine()
    with pytest.raises(MachineError):
        machine.fire(Trigger.VERDICT)
    machine.fire(Trigger.HOMED)
    assert machine.state == State.PHOTOGRAPHING
