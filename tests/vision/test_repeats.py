"""A piece that is in several photos is used once, and pieces that only look alike are all kept."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from jigcell.sim.cut import cut_puzzle
from jigcell.sim.photo import Conditions, photograph
from jigcell.sim.picture import generate_picture
from jigcell.vision.dataset import find_pieces
from jigcell.vision.detect import Reason
from jigcell.vision.piece import split_into_sides
from jigcell.vision.repeats import merge_repeats
from jigcell.vision.visibility import CARDS, best_card, is_spoiled
from tests.scenes import save, scatter

CUT = cut_puzzle(2, 3, np.random.default_rng(0))
ON_PINK = Conditions(surface=(0.6, 0.3, 0.95))
DIM_ON_GREEN = Conditions(surface=(0.2, 0.8, 0.1), falloff=0.4, light=-0.2j)


def picture(seed):
    return generate_picture(np.random.default_rng(seed), 200, 300, sky_share=0)


def two_photos(folder, first, second):
    """Two photos of the cut with these prints, in other orders, turns, scales and light."""
    [a] = photograph(CUT, first, np.random.default_rng(1), 80, conditions=ON_PINK)
    [b] = photograph(CUT, second, np.random.default_rng(2), 110, conditions=DIM_ON_GREEN)
    return find_pieces([save(folder / "a.png", a.image), save(folder / "b.png", b.image)]), {"a.png": a, "b.png": b}


def test_printed_pieces_are_recognised_at_another_scale_turn_and_light(tmp_path):
    detections, photos = two_photos(tmp_path, picture(1), picture(1))

    def true_piece(view):
        photo = photos[view.image]
        return photo.pieces[np.argmin([abs(ring.mean() - complex(view.x, view.y)) for ring in photo.rings_px])]

    assert sorted(map(true_piece, detections.pieces)) == list(range(6))
    assert all(true_piece(view.kept) == true_piece(view.dropped) for view in detections.merged)


HORIZON = np.full((200, 300, 3), (200, 120, 60), np.uint8)
HORIZON[50:150] = 240


@pytest.mark.parametrize(
    ("first", "second"),
    [(picture(1), picture(2)), (HORIZON, HORIZON)],
    ids=["other prints", "white, with only a horizon"],
)
def test_two_puzzles_from_one_die_are_not_merged(tmp_path, first, second):
    assert len(two_photos(tmp_path, first, second)[0].pieces) == 12


def test_two_copies_of_one_printed_puzzle_are_not_merged_if_a_photo_shows_twins(tmp_path):
    image = scatter(2, 3, 80).photo((15, 15, 15), None)
    save(tmp_path / "a.png", np.hstack([image, image[:, :175]]))
    save(tmp_path / "b.png", np.hstack([image[:, 175:335], np.rot90(image[:, 335:], 2)]))
    assert len(find_pieces([tmp_path]).pieces) == 12


@pytest.mark.parametrize("as_mask", [False, True])
def test_blank_pieces_are_merged_where_two_photos_overlap(tmp_path, as_mask):
    scene = scatter(3, 4, 80)
    image = 255 * (scene.cover() > 0.5).astype(np.uint8) if as_mask else scene.photo()
    save(tmp_path / "a.png", image[:, :570])
    save(tmp_path / "b.png", np.rot90(image[:, 175:]).copy())
    detections = find_pieces([tmp_path])
    assert (len(detections.pieces), len(detections.merged)) == (12, 6)
    assert {reject.reason for photo in detections.photos for reject in photo.rejects} == {Reason.SEEN_BETTER}


def test_the_more_reliable_view_is_kept(tmp_path):
    [photo] = find_pieces([save(tmp_path / "a.png", scatter(2, 2, 80).photo((15, 15, 15), None))]).photos
    guessed = np.repeat(np.float32([0, 1]), [100, 412])
    views = [replace(v, piece=replace(v.piece, reliability=v.piece.reliability * guessed)) for v in photo.detections]
    poor = replace(photo, detections=views)
    for photos in ([photo, poor], [poor, photo]):
        assert {view.dropped for view in merge_repeats(photos)[1]} == set(views)


def test_a_piece_is_spoiled_by_print_of_the_surface_s_colour_along_a_tab_s_length():
    ring = scatter(2, 2).rings[0]
    piece = split_into_sides(np.column_stack([ring.real, ring.imag]))
    for black_points, spoiled in ((10, False), (80, True)):
        colours = np.repeat(np.float32([CARDS["black"], CARDS["red"]]), [black_points, 512 - black_points], axis=0)
        assert is_spoiled(replace(piece, colours=colours), CARDS["black"]) == spoiled
        assert not is_spoiled(replace(piece, colours=colours), CARDS["white"])


def test_the_advised_card_is_unlike_both_the_print_and_the_surface_that_failed():
    edges = cv2.cvtColor(np.float32([[(0.9, 0.9, 0.9), (0.2, 0.65, 0.2)]]), cv2.COLOR_BGR2Lab)[0]
    assert best_card(edges, []) == "black"
    assert best_card(edges, [CARDS["black"]]) in {"blue", "pink"}
