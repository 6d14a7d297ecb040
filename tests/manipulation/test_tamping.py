"""What keeps a poorly outlined puzzle true as it is built: tamping, and long searches."""

from dataclasses import replace

import numpy as np
import pytest

from jigcell.cell.beliefs import policy
from jigcell.geometry import Pose
from jigcell.manipulation.aim_error import CoverSearch, aim_error
from jigcell.sim.simulation import new_cuts
from jigcell.sim.world_file import WorldFile
from tests.cells import assemble, world_of


def test_tamping_closes_the_seams_of_poorly_outlined_cardboard(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "_MIN_SURE_SHARE", 2)  # So small a puzzle is never guesswork otherwise.
    file = WorldFile(picture="none", capture_mm=0.3, snug_share=0)
    physics = replace(file.physics(1), vacuum_s=0.0, outline_noise_mm=0.2)
    run = assemble(world_of(cuts=new_cuts([(3, 3)], 1), physics=physics), tmp_path)
    assert run.whole
    assert run.world.mechanism.picks >= 9 + 4
    at = {(body.row, body.col): body for body in run.world.bodies}
    pairs = [(body, at[row + 1, col]) for (row, col), body in at.items() if row < 2]
    pairs += [(body, at[row, col + 1]) for (row, col), body in at.items() if col < 2]
    # A seam is 0.06 mm wide as it was cut, and as likely to open as to close.
    assert np.mean([abs(a.position - b.position) - abs(a.home - b.home) for a, b in pairs]) < -0.02


def test_a_sure_piece_gets_a_long_search_and_a_repeat_presses_elsewhere():
    piece = new_cuts([(2, 2)], 1)[0].pieces[0]
    side = piece.outline_mm[piece.corners[1] : piece.corners[2]] @ [1, 1j]
    search, error = CoverSearch(), aim_error([side], 0.4, 0.2)
    long_shot = search.cover("a", Pose(0j), error, 0.01, 0).poses
    first, again = (search.cover("b", Pose(0j), error, 1.0, repeat).poses for repeat in (0, 1))
    assert len(long_shot) <= 15
    assert len(first) >= 48
    assert first == search.cover("b", Pose(0j), error, 1.0, 0).poses
    assert {pose.position for pose in first} & {pose.position for pose in again} == {first[0].position}
    assert first[0].position == pytest.approx(0)
