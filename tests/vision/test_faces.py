"""Outlines of printed cardboard, on rendered photos whose true outlines are known."""

from dataclasses import replace

import numpy as np
import pytest

from jigcell.geometry.curves import as_curve
from jigcell.sim.cut import cut_puzzle
from jigcell.sim.photo import USUAL_CONDITIONS, Conditions, Shadow, photograph
from jigcell.sim.picture import generate_picture
from jigcell.vision.colours import has_print
from jigcell.vision.detect import Reason, detect_pieces
from jigcell.vision.face_map import can_map
from jigcell.vision.network import face_distances
from jigcell.vision.piece import GUESSED_RELIABILITY
from jigcell.vision.segment import find_outlines
from tests.scenes import Scene, laid_out, save

PIECE_PX = 120
OBLIQUE = Conditions(lean=0.03j, wall=(0.3, 0.38, 0.45))


@pytest.fixture
def detect(tmp_path):
    return lambda image: detect_pieces(save(tmp_path / "a.bmp", image), "a.bmp")


def photo_of(conditions, picture=None, seed=5):
    rng = np.random.default_rng(seed)
    picture = generate_picture(rng, 240, 360, PIECE_PX) if picture is None else picture
    (photo,) = photograph(cut_puzzle(2, 3, rng), picture, rng, PIECE_PX, conditions=conditions)
    return photo.image, Scene(photo.rings_px, [], photo.image.shape[1::-1])


def outlines(photo):
    return [detection.outline_px for detection in photo.detections]


@pytest.mark.parametrize("picture", [None, np.full((8, 8, 3), (130, 160, 180), np.uint8)], ids=["printed", "blank"])
def test_walls_and_shadows_are_left_out(detect, picture):
    image, scene = photo_of(OBLIQUE, picture)
    errors = scene.errors_px(outlines(detect(image)))
    steepest = scene.errors_px([outline.points_px for outline in find_outlines(image)])
    assert np.sqrt(np.mean(errors**2)) < min(0.7, 0.6 * np.sqrt(np.mean(steepest**2)))


def test_white_stripes_on_white_paper_do_not_cut_off_tabs(detect):
    stripes = np.where(np.arange(360)[:, None] // 30 % 2, np.uint8([235] * 3), np.uint8([150, 60, 20]))
    paper = replace(USUAL_CONDITIONS, surface=(0.92, 0.92, 0.92))
    image, scene = photo_of(paper, np.tile(stripes, (240, 1, 1)))
    photo = detect(image)
    assert len(photo.detections) == 6
    assert np.abs(scene.errors_px(outlines(photo))).max() < 0.04 * PIECE_PX


def test_an_edge_that_cannot_be_seen_is_marked_unreliable(detect):
    flat_light = Conditions(
        surface=(0.02,) * 3, parallax=0, shadows=(Shadow(depth=(0, 0, 0)),), glint=0, rim=0, light=0.01, print_grain=0
    )
    picture = generate_picture(np.random.default_rng(1), 240, 360, PIECE_PX) // 2 + 100
    picture[95:145] = 5
    image, scene = photo_of(flat_light, picture)
    found = detect(image).detections
    errors = np.concatenate(
        [[np.abs(np.concatenate(scene.rings) - z).min() for z in as_curve(d.outline_px)] for d in found]
    )
    guessed = np.concatenate([detection.piece.reliability for detection in found]) < GUESSED_RELIABILITY
    assert guessed[errors > 0.05 * PIECE_PX].mean() > 0.5
    assert guessed[errors < 0.02 * PIECE_PX].mean() < 0.15


def test_print_is_told_from_blank_card(detect):
    blank = np.full((8, 8, 3), (120, 150, 170), np.uint8)
    for picture, printed in ((None, True), (blank, False)):
        found = detect(photo_of(USUAL_CONDITIONS, picture)[0]).detections
        assert has_print([detection.piece.colours for detection in found]) == printed


def test_pieces_that_are_already_joined_are_taken_one_by_one(detect):
    image, scene = laid_out([[0, 1], [7, 8, 12, 13], [10, 15, 16], [2], [3], [4], [5], [6], [9]])
    photo = detect(image)
    assert (len(photo.detections), photo.rejects) == (15, [])
    assert np.median(np.abs(scene.errors_px(outlines(photo))), axis=1).max() < 1.5


def test_a_joined_pair_alone_in_its_photo_is_two_pieces(detect):
    assert len(detect(laid_out([[6, 7]])[0]).detections) == 2


def test_a_block_whose_seams_do_not_show_is_not_taken_for_one_piece(detect):
    image, _ = laid_out([[6, 7, 11, 12], [2], [3], [4], [5], [8]], replace(USUAL_CONDITIONS, seam=0))
    photo = detect(image)
    assert (len(photo.detections), [reject.reason for reject in photo.rejects]) in [(5, [Reason.CLUMP]), (9, [])]


@pytest.mark.parametrize("large", [6, 7])
def test_a_printed_piece_with_over_twice_the_usual_area_is_one_piece(detect, large):
    image, scene = laid_out([[large], [2], [3], [4], [5], [8]], zooms={0: 2.6**0.5})
    photo = detect(image)
    assert (len(photo.detections), photo.rejects) == (6, [])
    assert np.abs(scene.errors_px(outlines(photo))[0]).mean() < 1.5


def test_the_networks_tiles_leave_no_seams():
    image = np.tile(photo_of(USUAL_CONDITIONS)[0][:320, :400], (1, 2, 1))
    surface = np.full_like(image, np.median(image[:10], axis=(0, 1)))
    tiled, _ = face_distances(image, surface, np.ones(image.shape[:2], np.uint8))
    middle = np.s_[:, 208:592]
    whole, _ = face_distances(image[middle], surface[middle], np.ones((320, 384), np.uint8))
    near_edges = np.abs(whole[:, 64:-64]) < 3
    assert np.abs(tiled[middle] - whole)[:, 64:-64][near_edges].mean() < 0.1


def test_a_joined_piece_that_the_frame_cuts_off_is_not_taken(detect):
    image, scene = laid_out([[0, 1], [2], [3], [4], [5], [6]])
    left = int(min(ring.real.mean() for ring in scene.rings[:2]))
    photo = detect(image[:400, left:])
    assert not any(detection.clipped for detection in photo.detections)
    assert photo.rejects


def test_the_network_is_not_run_where_its_map_would_be_huge():
    corners = [np.array([[0.0, 0], [60, 60]]), np.array([[9000.0, 9000], [9060, 9060]])]
    assert (can_map(60, corners[:1]), can_map(60, corners), can_map(20, corners[:1])) == (True, False, False)


def test_a_piece_printed_in_the_surfaces_colour_is_not_taken_for_a_stain(detect):
    picture = np.full((240, 360, 3), (20, 20, 200), np.uint8)
    picture[:155, :155] = np.multiply(USUAL_CONDITIONS.surface, 255)
    photo = detect(photo_of(USUAL_CONDITIONS, picture)[0])
    assert (len(photo.detections), photo.rejects) == (6, [])
