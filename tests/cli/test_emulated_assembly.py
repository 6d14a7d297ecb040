"""The whole path: a real pseudo-terminal, OpenCV's real capture, calibration, and a run.

Grbl and Klipper go the same way in the setup page's test.
"""

import json
import math

import pytest

from jigcell.config import save_rig
from tests.cells import SMALL_CAMERA
from tests.drivers.bench import changed
from tests.emulator import emulating, world_in

QUICK = {
    "marlin": {"camera": SMALL_CAMERA},
    "dobot": {
        "camera": {"resolution_px": (2000, 1400), "px_per_mm": 5, "centre_mm": (210, 0)},
        "table": {
            "supply": [{"x_mm": (168, 266), "y_mm": (40, 140)}],
            "assembly": {"x_mm": (168, 288), "y_mm": (-90, 36)},
            "fiducials_mm": [(145, 140), (262, -122), (150, -135)],
        },
    },
}
"""Most of the time goes on the pictures, so they are small."""


@pytest.mark.parametrize("protocol", ["marlin", "dobot"])
def test_a_small_puzzle_is_assembled_on_an_emulated_rig(protocol, jigcell, tmp_path):
    save_rig(changed(protocol, **QUICK[protocol]), machine := tmp_path / "machine.yaml")
    with emulating(tmp_path / "rig", "--rig", machine, "--size", "2x2", "--speed", 1000) as rig:
        for command in ("calibrate", "run"):
            status, _, errors = jigcell(command, rig, "--out", tmp_path / command)
            assert status == 0, errors
        world = world_in(rig.parent)
        assert "jigcell run" in jigcell("doctor", rig)[1]
    assert json.loads((tmp_path / "run" / "summary.json").read_text())["status"] == "complete"
    assert world["collisions"] == 0
    assert all(piece["seated"] for piece in world["pieces"])
    corner_at_centre = {(0, 0): 2, (0, 1): 3, (1, 0): 1, (1, 1): 0}
    meeting = [piece["corners"][corner_at_centre[piece["row"], piece["col"]]] for piece in world["pieces"]]
    assert max(math.dist(meeting[0], corner) for corner in meeting) < 1
