"""The comparison of a picture with the pieces' faces, on printed pieces. The simulator's own are plain."""

import json

import cv2
import numpy as np
import pytest

from jigcell.calibration import Calibration, View
from jigcell.config.table import Area
from jigcell.events import event_from_json
from jigcell.geometry import Pose
from jigcell.geometry.curves import as_points
from jigcell.perception import PieceModel
from jigcell.perception.anomalies import TopView
from jigcell.perception.mosaic import PORTRAIT_PX_PER_MM, portrait_half_px, portrait_outline, rectified
from jigcell.perception.piece_model import Face
from tests.cells import world_of

TOP_MM, GREEN = 2.0, (50, 130, 40)


@pytest.fixture(scope="module")
def world():
    return world_of((2, 2))


def photo(world, pose, light=1.0, levels=(60, 250)):
    """A piece printed with 4 mm squares of random colours, on a green mat."""
    calibration, outline = Calibration.nominal(world.rig), world.bodies[0].seen
    width, height = calibration.lens.resolution_px
    mask = np.zeros((height, width), np.uint8)
    cv2.fillPoly(mask, [np.rint(as_points(calibration.to_pixels(pose(outline), 0j, TOP_MM))).astype(np.int32)], 1)
    rows, cols = np.nonzero(mask)
    squares = (as_points((calibration.to_table(cols + 1j * rows, 0j, TOP_MM) - pose.position) / pose.turn) // 4).T
    image = np.full((height, width, 3), GREEN, np.uint8)
    image[rows, cols] = np.random.default_rng(1).integers(*levels, (20, 20, 3))[tuple(squares.astype(int))]
    return View((light * image).astype(np.uint8), calibration, 0j)


def model(world, keep_face=True, levels=(60, 250)):
    first, plain = Pose(40 + 0j), PieceModel(world.bodies[0].seen, None)
    half_px = portrait_half_px(plain)
    corner = first.moved((-1 + 1j) * half_px / PORTRAIT_PX_PER_MM)
    picture = rectified(photo(world, first, levels=levels), corner, PORTRAIT_PX_PER_MM, (2 * half_px + 1,) * 2, TOP_MM)
    face = Face.from_portrait(picture, portrait_outline(plain), PORTRAIT_PX_PER_MM)
    fields = json.loads(json.dumps(PieceModel(plain.outline, None, GREEN, 80.0, (), face).to_event(0, first).to_json()))
    if not keep_face:
        del fields["face"]
    return PieceModel.from_event(event_from_json(fields))


def patches(view, *pieces):
    return TopView(view, Area(x_mm=(-10, 90), y_mm=(-45, 45)), TOP_MM).anomalies(pieces, pieces[0][0], [])


@pytest.mark.parametrize("keep_face", [True, False], ids=["new journal", "old journal"])
@pytest.mark.parametrize("turn", [0.4, 2.0, 4.5])
def test_a_printed_piece_is_recognised_at_another_angle_and_in_less_light(world, turn, keep_face):
    pose = Pose(50 - 8j, np.exp(1j * turn))
    assert patches(photo(world, pose, light=0.75), (model(world, keep_face), pose.moved(0.3))) == []


def test_an_object_on_a_printed_piece_is_found(world):
    pose = Pose(50 - 8j, np.exp(2j))
    view = photo(world, pose)
    middle = view.calibration.to_pixels(np.array([pose.position]), 0j, TOP_MM)[0]
    cv2.circle(view.image, (round(middle.real), round(middle.imag)), 45, (20, 20, 160), cv2.FILLED)
    (patch,) = patches(view, (model(world), pose))
    assert abs(patch.middle - pose.position) < 3


def test_a_light_piece_under_a_dark_one_is_no_object(world):
    dark, light = (20, 40), (230, 240)
    top, under = Pose(50 - 8j), Pose(56 - 8j, np.exp(2.4j))
    view, over = photo(world, under, levels=light), photo(world, top, levels=dark).image
    hidden = (over != GREEN).any(axis=2)
    view.image[hidden] = over[hidden]
    assert patches(view, (model(world, levels=dark), top), (model(world, levels=light), under)) == []
    assert patches(view, (model(world, levels=dark), top)) != []
