import numpy as np
import pytest

from jigcell.geometry.curves import as_curve, as_points, centroid, resample, signed_area
from jigcell.sim.cut import cut_puzzle, load_cut
from jigcell.vision.piece import NotAPiece, SideKind, alternative_corners, split_into_sides, tab_score
from tests.boxes import box_of

CUT = cut_puzzle(4, 5, np.random.default_rng(0))


def corner_errors_mm(cut, noise_mm):
    for known in box_of(cut, noise_mm):
        true = cut.pieces[known.slot.row * cut.cols + known.slot.col]
        found = known.home(as_curve(known.piece.outline[list(known.piece.corners)]))
        yield np.abs(found[:, None] - as_curve(true.outline_mm[list(true.corners)])).min(axis=0).max()


@pytest.mark.parametrize("noise_mm", [0.05, 0.3])
def test_corners_are_found_on_noisy_outlines(noise_mm):
    assert max(corner_errors_mm(CUT, noise_mm)) < 0.4 + 4 * noise_mm


def test_corners_are_found_on_a_real_cut(data):
    assert max(corner_errors_mm(load_cut(data / "cuts" / "backs-208.json"), 0.15)) < 1.5


def test_border_sides_are_flat_and_every_tab_has_a_blank():
    kinds = [kind for piece in CUT.pieces for kind in split_into_sides(piece.outline_mm).kinds]
    assert [kinds.count(kind) for kind in (SideKind.FLAT, SideKind.TAB, SideKind.BLANK)] == [18, 31, 31]


def test_a_tab_sticks_out():
    piece = split_into_sides(CUT.pieces[6].outline_mm)
    reach = [np.linalg.norm(piece.side(side).mean(axis=0) - centroid(piece.outline)) for side in range(4)]
    assert (piece.kinds[np.argmax(reach)], piece.kinds[np.argmin(reach)]) == (SideKind.TAB, SideKind.BLANK)


def test_a_blank_on_the_crest_of_a_wave_is_still_a_blank():
    piece = split_into_sides(CUT.pieces[6].outline_mm)
    side = as_curve(resample(piece.side(piece.kinds.index(SideKind.BLANK)), 129))
    side = (side - side[0]) / (side[-1] - side[0])
    crest = side - 0.35j * np.sin(np.pi * side.real)
    assert crest.imag.max() + crest.imag.min() < 0
    assert tab_score(crest) < -0.5


def test_unit_and_direction_do_not_matter():
    outline = CUT.pieces[7].outline_mm
    plain, other = split_into_sides(outline), split_into_sides(40 * outline[::-1] + 1000)
    assert signed_area(other.outline) > 0
    corners = as_curve((other.outline[list(other.corners)] - 1000) / 40)
    assert np.abs(corners[:, None] - as_curve(plain.outline[list(plain.corners)])).min(axis=0).max() < 0.3


def test_alternative_corners_differ_and_come_in_order():
    piece = split_into_sides(CUT.pieces[6].outline_mm)
    others = alternative_corners(piece, 3)
    assert others
    assert piece.corners not in [other.corners for other, _ in others]
    assert [extra_cost for _, extra_cost in others] == sorted(extra_cost for _, extra_cost in others)


@pytest.mark.parametrize(
    "outline",
    [
        as_points(np.exp(2j * np.pi * np.arange(200) / 200)),
        np.array([[0, 0], [100, 0], [100, 1], [0, 1]], float),
        np.zeros((10, 2)),
        np.full((10, 2), np.nan),
        np.empty((0, 2)),
    ],
    ids=["coin", "hair", "point", "not numbers", "nothing"],
)
def test_what_is_not_a_piece_is_refused(outline):
    with pytest.raises(NotAPiece):
        split_into_sides(outline)
