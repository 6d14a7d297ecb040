import cmath
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jigcell.calibration.model import TablePoint
from jigcell.calibration.station import CameraMoved
from jigcell.drivers import RigFault
from tests.calibration.rigs import homed


@pytest.mark.parametrize("kind", ["grbl", "fixed"])
def test_homing_error_is_removed_in_all_three_axes(kind):
    place, station = homed(kind)
    point, cups, heights, shifts = TablePoint(*place.sim.rig.table.assembly.centre_mm), [], [], []
    for _ in range(15):
        station.home()
        station.hover(point, 0)
        cups.append(place.sim.mechanism.cup)
        heights.append(station.table_z_mm(point) - place.sim.mechanism.contact_z_mm())
        shifts.append(station.positioner.shift_mm)
    assert np.std(shifts) > 0.2
    assert np.std(cups) < 0.035
    assert np.sqrt(np.mean(np.square(heights))) < 0.06  # Each holds two touches' noise. Homing's own is 0.29.


@pytest.mark.parametrize(("kind", "bumps"), [("grbl", 8), ("marlin", 2), ("fixed", 4), ("dobot", 1)])
def test_a_camera_moved_by_a_millimetre_is_caught_before_anything_is_touched(kind, bumps):
    place, station = homed(kind)
    mounted, before = place.sim.camera.offset_mm, place.sim.world_report()["pieces"]
    for bump in range(bumps):
        place.sim.camera.offset_mm = mounted + cmath.rect(1, cmath.tau * bump / bumps)
        with pytest.raises(CameraMoved, match=r"moved by (0\.[7-9]|1\.[0-3]) mm .* jigcell calibrate"):
            station.home()
    assert place.sim.world_report()["pieces"] == before
    assert place.sim.mechanism.picks == 0


@pytest.mark.parametrize(("roll_deg", "zoom", "complaint"), [(0.5, 1, "turned by 0.5"), (0, 1.005, "height or focus")])
def test_a_head_camera_turned_or_raised_is_caught(roll_deg, zoom, complaint):
    place, station = homed()
    optics = place.sim.camera.optics
    rotation = optics.rotation @ Rotation.from_euler("z", roll_deg, degrees=True).as_matrix()
    place.sim.camera.optics = replace(optics, rotation=rotation, focal_px=zoom * optics.focal_px)
    with pytest.raises(CameraMoved, match=complaint):
        station.home()


@pytest.mark.parametrize("kind", ["grbl", "fixed"])
def test_pieces_dropped_on_fiducials_are_not_touched_and_matter_only_when_all_are_hidden(kind):
    place, station = homed(kind)
    *others, last = zip(place.sim.bodies, place.sim.table.prints, strict=False)
    for body, sticker in others:
        body.position = sticker.position
    station.home()
    assert last[1].margin_mm(place.sim.mechanism.cup) > 5
    last[0].position = last[1].position
    with pytest.raises(RigFault, match="cannot see any fiducial") as raised:
        station.home()
    assert not isinstance(raised.value, CameraMoved)


def test_a_fiducial_that_has_slipped_stops_the_run():
    place, station = homed()
    prints = place.sim.table.prints
    prints[0] = replace(prints[0], position=prints[0].position + 1)
    with pytest.raises(RigFault, match=r"fiducials disagree by (0\.9|1\.[01]) mm"):
        station.home()


def test_a_longer_nozzle_stops_the_run():
    place, station = homed()
    place.sim.table.z_mm += 2.5
    place.sim.camera._lens_z_mm += 2.5
    with pytest.raises(RigFault, match="known height"):
        station.home()
