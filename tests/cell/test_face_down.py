import numpy as np
import pytest

from jigcell.cell.face_down import FaceDown, find_face_down
from jigcell.cell.two_colouring import two_colour
from jigcell.matching import match
from jigcell.sim.cut import cut_puzzle
from jigcell.sim.scenario import Scenario
from tests.boxes import box_of, mirrored, new_box, without
from tests.cells import assemble, world_of
from tests.face_down import CARD, laid_out, picture_for


def found_in(box, slots, picture=None):
    """The numbers of the pieces in these slots, and the finding when they lie face down."""
    down = frozenset(number for number, known in enumerate(box) if known.slot[1:] in slots)
    return down, find_face_down(match(laid_out(box, down, picture)))


def only(down):
    return FaceDown(down, frozenset(), ())


@pytest.mark.parametrize(
    ("size", "slots", "missing"),
    [
        ((2, 2), [], []),
        ((2, 2), [(0, 0)], []),
        ((3, 4), [(0, 0), (0, 1), (1, 0), (1, 1), (2, 3)], []),
        ((4, 6), [(0, 1), (1, 0), (2, 3)], [(2, 4), (3, 0)]),
        ((4, 6), [], [(0, 1), (2, 2), (2, 4)]),
        ((7, 10), [(3, 4), (6, 9)], []),
    ],
)
def test_the_face_down_pieces_are_named_and_no_others(size, slots, missing):
    down, found = found_in(without(new_box(*size), *missing), slots)
    assert found == only(down)


@pytest.mark.parametrize("slots", [[(0, 0), (0, 1)], [(0, 0), (1, 1)]])
def test_on_blank_card_neither_half_is_named(slots):
    down, found = found_in(new_box(2, 2), slots)
    assert not found.sure | found.suspects
    assert [set(tie) for tie in found.ties] == [{down, frozenset(range(4)) - down}]


def test_print_shows_which_pieces_are_face_up_even_if_most_are_not():
    cut = cut_puzzle(3, 3, np.random.default_rng(0))
    slots = [(0, 0), (0, 2), (1, 0), (1, 1), (1, 2), (2, 1)]
    down, found = found_in(box_of(cut), slots, picture_for(cut, np.random.default_rng(0)))
    assert found == only(down)


@pytest.mark.parametrize("slots", [[], [(0, 2), (4, 4)]])
def test_an_area_of_the_picture_that_looks_like_card_is_not_named(slots):
    cut = cut_puzzle(6, 5, np.random.default_rng(1))
    picture = picture_for(cut, np.random.default_rng(1))
    picture[: len(picture) * 6 // 10] = CARD
    down, found = found_in(box_of(cut), slots, picture)
    assert found == only(down)


def test_a_piece_of_another_puzzle_is_not_named():
    assert found_in([*without(new_box(3, 4), (1, 1)), *new_box(3, 4, seed=1)[:2]], [])[1].reasons() == {}


@pytest.mark.parametrize("seed", range(3))
def test_poor_outlines_set_no_piece_aside(seed):
    found = found_in(new_box(4, 6, noise_mm=0.3, seed=seed), [])[1]
    assert (found.sure, found.ties) == (frozenset(), ())


def test_the_old_view_of_a_piece_that_was_turned_over_is_ignored():
    box = new_box(2, 3)
    assert find_face_down(match([known.piece for known in (*box, mirrored(box[0]))]), lost={6}).reasons() == {}


def test_several_weak_links_outvote_one_that_is_wrong():
    links = [(0, 1, 20), (1, 2, 20), (0, 3, -6), (1, 3, -6), (2, 3, 3), (3, 4, 5)]
    assert [sorted(map(sorted, cluster)) for cluster in two_colour(range(5), links, 8)] == [[[0, 1, 2], [3]], [[], [4]]]


def test_the_summary_lists_both_halves_and_the_arm_leaves_them(tmp_path):
    world = world_of((2, 2), seed=904, scenario=Scenario(face_down=2))
    summary = assemble(world, tmp_path).summary
    assert (summary["status"], world.mechanism.picks, len(summary["to_do"])) == ("incomplete", 0, 4)
    assert all(line.startswith("Check piece") and "other way up from pieces" in line for line in summary["to_do"])
