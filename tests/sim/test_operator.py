import json

import numpy as np
import pytest

from jigcell.config.calibration import OperatorTask, TaskRequest
from jigcell.geometry.curves import as_points
from jigcell.sim.operator import placement_errors
from jigcell.sim.optics import true_optics
from jigcell.sim.physics import draw_rig_errors
from jigcell.sim.simulation import build_simulation, new_cuts
from tests.calibration.rigs import world


def test_tasks_asked_for_in_json_are_done_and_undone():
    cell = world()
    before, table = cell.sim.world_report()["pieces"], cell.sim.table
    for task in ("prepare", "lay_target", "lay_piece"):
        assert json.loads(cell.operator.answer(json.dumps({"chore": task}).encode())) == {"nudge_mm": None}
    assert (len(table.bodies), len(table.prints)) == (1, 4)
    cell.operator(TaskRequest(task=OperatorTask.PREPARE))  # As after a controller that was killed halfway.
    cell.operator(TaskRequest(task=OperatorTask.FINISH))
    assert (len(table.bodies), len(table.prints)) == (9, 3)
    assert cell.sim.world_report()["pieces"] == before
    with pytest.raises(ValueError, match="chore"):
        cell.operator.answer(b'{"chore": "solve it"}')


def test_the_placement_error_is_what_the_placer_truly_does():
    cell = world()

    class AlwaysOut:
        def home(self):
            pass

        def reaches(self, point):
            return True

        def note_goal(self, near):
            (self.body,) = cell.sim.table.bodies
            self.goal = self.body.position, self.body.turn

        def put_back(self, near):
            self.body.position, self.body.turn = self.goal[0] + 0.3j, self.goal[1] * 1j
            return True

    errors = placement_errors(cell.sim.rig, cell.operator, AlwaysOut(), 1, moves=10)
    assert errors["placement_error_mm"] == {"p95": 0.3, "max": 0.3, "moves": 10}
    assert errors["placement_error_deg"]["p95"] == 90


@pytest.mark.parametrize("size", [(2, 2), (4, 6), (6, 8)])
def test_a_simulated_fixed_camera_sees_every_fiducial_whatever_its_errors(size):
    rig = build_simulation(new_cuts([size], 1), 1, fixed_camera=True).rig
    corners = np.array([complex(*at) + 16 * (1 + 1j) * 1j**n for at in rig.table.fiducials_mm for n in range(4)])
    for seed in range(200):
        errors = draw_rig_errors(np.random.default_rng(seed))
        lens = complex(*rig.camera.centre_mm) + errors.camera_offset_mm
        pixels = as_points(true_optics(rig.camera, errors).project(corners - lens, rig.camera.height_mm))
        assert np.all((pixels > 0) & (pixels < rig.camera.resolution_px))
