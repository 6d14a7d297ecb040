import json

import pytest

from config.calibration import Chore, Request
from sim.placement import placement_errors
from tests.calibration.rigs import world


def test_chores_asked_for_in_json_are_done_and_undone():
    place = world()
    before, table = place.sim.world_report()["pieces"], place.sim.table
    for chore in ("prepare", "lay_target", "lay_piece"):
        assert json.loads(place.operator.answer(json.dumps({"chore": chore}).encode())) == {"nudge_mm": None}
    assert (len(table.bodies), len(table.prints)) == (1, 4)
    place.operator(Request(chore=Chore.PREPARE))  # As after a controller that was killed halfway.
    place.operator(Request(chore=Chore.FINISH))
    assert (len(table.bodies), len(table.prints)) == (9, 3)
    assert place.sim.world_report()["pieces"] == before
    with pytest.raises(ValueError, match="chore"):
        place.operator.answer(b'{"chore": "solve it"}')


def test_the_placement_error_is_what_the_placer_truly_does():
    place = world()

    class AlwaysOut:
        def home(self):
            pass

        def reaches(self, point):
            return True

        def note_goal(self, near):
            (self.body,) = place.sim.table.bodies
            self.goal = self.body.position, self.body.turn

        def put_back(self, near):
            self.body.position, self.body.turn = self.goal[0] + 0.3j, self.goal[1] * 1j
            return True

    errors = placement_errors(place.sim.rig, place.operator, AlwaysOut(), 1, moves=10)
    assert errors["placement_error_mm"] == {"p95": 0.3, "max": 0.3, "moves": 10}
    assert errors["placement_error_deg"]["p95"] == 90
