import numpy as np
import pytest

from jigcell.calibration.model import PixelPoints, TablePoint
from jigcell.drivers import Refused, RigFault
from tests.calibration.rigs import Filtered, calibrated, homed, world


def test_the_cup_lands_in_one_place_from_any_side_and_at_any_turn():
    place, station = homed()
    rng, (x, y), cups, turns = np.random.default_rng(0), place.sim.rig.table.assembly.centre_mm, [], []
    for distance in (0.03, 0.3, 30) * 10:
        turn = rng.uniform(-180, 180)
        station.hover(TablePoint(*rng.normal((x, y), distance)), turn + rng.normal(0, distance))
        station.hover(TablePoint(x, y), turn)
        cups.append(place.sim.mechanism.cup)
        turns.append(np.angle(place.sim.mechanism.turn / np.exp(1j * np.radians(turn)), deg=True))
    assert np.std(cups) < 0.06
    assert np.ptp(turns) < 0.05


def test_only_a_move_against_the_backlash_takes_a_run_up(monkeypatch):
    place, station = homed()
    x, y = place.sim.rig.table.assembly.centre_mm
    station.hover(TablePoint(x, y), 0)
    travels, travel = [], place.arm.travel
    monkeypatch.setattr(place.arm, "travel", lambda *goal: (travels.append(goal), travel(*goal)))
    station.hover(TablePoint(x + 0.1, y + 0.1), 0)
    assert len(travels) == 1
    station.hover(TablePoint(x, y + 0.2), 0)
    assert len(travels) == 3


@pytest.mark.parametrize("kind", ["grbl", "dobot"])
def test_whatever_it_says_it_reaches_it_can_hover_over(kind):
    place, station = homed(kind)
    inside = complex(*place.sim.rig.table.assembly.centre_mm)
    for way in np.exp(2j * np.pi * np.arange(8) / 8):
        near, far = 0, 1000
        while far - near > 1e-3:
            middle = inside + way * (near + far) / 2
            reached = station.reaches(TablePoint(middle.real, middle.imag))
            near, far = ((near + far) / 2, far) if reached else (near, (near + far) / 2)
        edge = TablePoint((inside + way * near).real, (inside + way * near).imag)
        for turn in np.linspace(*station.turn_range_deg(edge), 5)[::-1]:
            station.hover(edge, turn)
    pose = place.arm.pose
    with pytest.raises(Refused):
        station.hover(TablePoint(5000, 0), 0)
    assert place.arm.pose == pose


def test_a_view_maps_pixels_to_the_table_and_back_and_shows_its_whole_field():
    place, station = homed()
    point = TablePoint(*place.sim.rig.table.assembly.centre_mm)
    view, (width, height) = station.look(point), place.sim.rig.camera.resolution_px
    pixels = PixelPoints(np.random.default_rng(0).uniform(0, (width, height), (50, 2)))
    assert view.to_pixels(view.to_table(pixels, 2), 2) == pytest.approx(pixels, abs=0.02)
    corners = view.to_pixels(point + np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * station.field_mm / 2, 2)
    assert np.all((corners > -1) & (corners < (width, height)))


def test_a_point_beyond_the_cameras_reach_is_looked_at_from_as_near_as_may_be():
    place, station = homed()
    left = place.sim.rig.arm.workspace.x_mm[0]
    station.look(TablePoint(left, -400))
    assert place.arm.pose.x_mm == pytest.approx(left, abs=1)
    assert station.positioner.position.imag == pytest.approx(-400, abs=12)


def test_a_camera_at_another_resolution_is_a_fault():
    place = world()
    station = place.station(calibrated()[0].calibration)
    station.camera = Filtered(place.sim.camera, lambda image: image[::2, ::2])
    with pytest.raises(RigFault, match="560 x 420 pixels, not 1120 x 840"):
        station.home()
