import numpy as np
import pytest

from jigcell.calibration import Calibration, Station
from jigcell.calibration.model import TablePoint
from jigcell.drivers import open_arm
from jigcell.geometry import Pose
from jigcell.geometry.curves import as_curve, as_points, resample
from jigcell.perception import PieceModel
from jigcell.perception.appearance import with_appearance
from jigcell.perception.detection import detect_piece
from jigcell.perception.mosaic import PORTRAIT_PX_PER_MM, rectified
from jigcell.perception.pose_refinement import refine_pose
from tests.cells import world_of

TOP_MM = 2.0


class Table:
    def __init__(self, recolour=lambda image: image):
        self.world = world_of((2, 3))
        rig = self.world.rig
        self._station = Station(rig, open_arm(rig, self.world.port, self.world.clock), self, Calibration.nominal(rig))
        self._station.home()
        self._recolour = recolour
        self.body = self.world.bodies[0]
        self.shape = with_appearance(PieceModel(self.body.seen, None), self._portrait)

    def _portrait(self, half_px):
        corner = self.pose.after(Pose((-1 + 1j) * half_px / PORTRAIT_PX_PER_MM))
        return rectified(self.look(), corner, PORTRAIT_PX_PER_MM, (2 * half_px + 1,) * 2, TOP_MM)

    def capture(self):
        return self._recolour(self.world.camera.capture())

    @property
    def pose(self):
        return Pose(self.body.position, self.body.turn)

    def look(self):
        return self._station.look(TablePoint(self.body.position.real, self.body.position.imag))


def printed_on_green(grey):
    """Stripes of colour on the pieces, and a green mat."""
    card = np.clip((grey.astype(np.float32) - 35) / 130, 0, 1)[..., None]
    stripes = np.where((np.indices(grey.shape).sum(axis=0) // 40 % 2)[..., None], (40, 60, 220), (230, 200, 120))
    return (card * stripes + (1 - card) * (50, 130, 40)).astype(np.uint8)


@pytest.mark.parametrize("recolour", [lambda image: image, lambda image: 255 - image, printed_on_green])
def test_a_pose_is_measured_from_a_rough_guess_on_any_colours(recolour):
    table = Table(recolour)
    found = refine_pose(table.look(), table.shape, table.pose.moved(0.5 - 0.4j, 1.2), TOP_MM)
    assert found.seen
    assert found.exposed_fraction > 0.9
    assert found.pose.distance_to(table.pose)[0] < 0.04
    assert found.pose.distance_to(table.pose)[1] < 0.15


def test_a_piece_that_is_not_there_is_not_seen():
    table = Table()
    table.world.table.bodies.remove(table.body)
    assert not refine_pose(table.look(), table.shape, table.pose, TOP_MM).seen
    assert detect_piece(table.look(), table.shape, table.body.position, 20, [], TOP_MM) is None


def test_a_piece_that_lies_higher_looks_larger():
    table = Table()
    assert refine_pose(table.look(), table.shape, table.pose, TOP_MM).rise_mm == pytest.approx(0, abs=0.5)
    table.body.level = 1
    assert refine_pose(table.look(), table.shape, table.pose, TOP_MM).rise_mm == pytest.approx(2, abs=0.7)


def test_a_piece_is_found_on_top_of_another():
    table = Table()
    under = table.world.bodies[1]
    table.body.position, table.body.turn, table.body.level = under.position + 9 + 4j, np.exp(2j), 1
    known = [body.on_table(body.seen) for body in table.world.bodies[1:]]
    found = detect_piece(table.look(), table.shape, under.position, 45, known, TOP_MM)
    assert max(found.pose.distance_to(table.pose)) < 0.4


def test_a_shape_is_told_from_the_others_at_any_angle():
    bodies = world_of((3, 3)).bodies
    turned = Pose(40 - 7j, np.exp(0.9j))
    ring = as_curve(resample(as_points(turned(np.roll(bodies[4].seen, 101))), 160, closed=True))
    fits = [PieceModel(body.seen, None).register(ring) for body in bodies]
    assert fits[4][0] < 0.1
    assert max(fits[4][1].distance_to(turned)) < 0.2
    assert sorted(rms_mm for rms_mm, _ in fits)[1] > 0.3
